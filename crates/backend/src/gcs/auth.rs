//! Access tokens for Google Cloud, from an argument, a credentials file or the metadata server, with optional
//! impersonation.

use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_http::{
    Arguments, Cache, Client, Expiring, Request, Result, encode, failed, get_json_string, parse_json, read_text,
};

use crate::jwt;

const STORAGE_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_write";
const CLOUD_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

type Token = Expiring<String>;

pub struct Auth {
    arguments: Arguments,
    pub client: Client,
    /// The base URL of the IAM Credentials API.
    pub iam_url: String,
    /// The access token, and the quota project if the credentials have one.
    token: Cache<(String, Option<String>)>,
}

/// Reads the file at `text` if it exists, and otherwise returns `text`, as Terraform does for several arguments.
pub fn read_file_or_literal(arguments: &Arguments, text: String) -> Result<String> {
    let path = arguments.environment.path(&text);
    if path.exists() { read_text(path) } else { Ok(text) }
}

impl Auth {
    pub fn new(arguments: Arguments) -> Auth {
        let (client, iam_url) =
            (Client::from_environment(&arguments.environment), "https://iamcredentials.googleapis.com".into());
        Auth { arguments, client, iam_url, token: Cache::default() }
    }

    pub fn authorize<'a>(&self, request: Request<'a>) -> Result<Request<'a>> {
        let (token, project) = self.token.get(|| self.fetch_token())?;
        let project = self.arguments.environment.get("GOOGLE_CLOUD_QUOTA_PROJECT").or(project);
        Ok(request.bearer(&token).maybe_header("x-goog-user-project", project))
    }

    fn fetch_token(&self) -> Result<Expiring<(String, Option<String>)>> {
        let variables = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
        let account = self.arguments.text("impersonate_service_account", &variables);
        let (mut token, mut project) = match self.arguments.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
            Some(token) => (Expiring::never(token), None),
            None => match self.load_credentials()? {
                Some(file) => (self.exchange_credentials(&file)?, get_json_string(&file, "/quota_project_id").ok()),
                None => (self.fetch_metadata_token()?, None),
            },
        };
        if let Some(account) = account {
            let url =
                format!("{}/v1/projects/-/serviceAccounts/{}:generateAccessToken", self.iam_url, encode(&account));
            let delegates = json!(self.arguments.list("impersonate_service_account_delegates"));
            (token, project) = (self.impersonate_account(&token, &url, &delegates)?, None);
        }
        Ok(Expiring { value: (token.value, project), expires: token.expires })
    }

    fn load_credentials(&self) -> Result<Option<Json>> {
        let environment = &self.arguments.environment;
        let configured = self.arguments.text("credentials", &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"]);
        let directory = environment.get("CLOUDSDK_CONFIG").unwrap_or("~/.config/gcloud".into());
        let default_path = environment.path(&directory).join("application_default_credentials.json");
        let text = match (configured, environment.get("GOOGLE_APPLICATION_CREDENTIALS")) {
            (Some(configured), _) => read_file_or_literal(&self.arguments, configured)?,
            (None, Some(path)) => read_text(path)?,
            (None, None) if default_path.is_file() => read_text(default_path)?,
            (None, None) => return Ok(None),
        };
        parse_json(text.as_bytes(), "the Google credentials file, or the text given in its place,").map(Some)
    }

    fn request_oauth_token(&self, request: Request<'_>) -> Result<Token> {
        Expiring::from_oauth(&self.client.send(&request)?.json("Google's token service")?)
    }

    fn exchange_credentials(&self, file: &Json) -> Result<Token> {
        let field = |name: &str| get_json_string(file, &format!("/{name}"));
        let url = field("token_uri").or_else(|_| field("token_url")).unwrap_or(TOKEN_URL.into());
        let request = Request::new("POST", &url);
        let token = match field("type")?.as_str() {
            "service_account" => {
                let claims = json!({"iss": field("client_email")?, "scope": CLOUD_SCOPE, "aud": url});
                let assertion = jwt::sign(json!({"kid": file["private_key_id"]}), claims, &field("private_key")?)?;
                let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
                self.request_oauth_token(request.form(&[("grant_type", grant), ("assertion", &assertion)]))?
            }
            "authorized_user" | "external_account_authorized_user" => {
                let fields = [("grant_type", "refresh_token"), ("refresh_token", &field("refresh_token")?)];
                self.request_oauth_token(request.basic(&field("client_id")?, &field("client_secret")?).form(&fields))?
            }
            "external_account" => self.request_oauth_token(request.form(&self.build_federation_fields(file)?))?,
            "impersonated_service_account" => self.exchange_credentials(&file["source_credentials"])?,
            other => return Err(failed(format!("Google credentials of the type {other:?} are not supported"))),
        };
        match field("service_account_impersonation_url") {
            Ok(url) => self.impersonate_account(&token, &url, &file["delegates"]),
            Err(_) => Ok(token),
        }
    }

    fn build_federation_fields(&self, file: &Json) -> Result<Vec<(&'static str, String)>> {
        let mut fields = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".into()),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token".into()),
            ("scope", CLOUD_SCOPE.into()),
            ("audience", get_json_string(file, "/audience")?),
            ("subject_token_type", get_json_string(file, "/subject_token_type")?),
            ("subject_token", self.fetch_subject_token(&file["credential_source"])?),
        ];
        let project = get_json_string(file, "/workforce_pool_user_project").ok();
        fields.extend(project.map(|project| ("options", json!({"userProject": project}).to_string())));
        Ok(fields)
    }

    /// Fetches the external identity provider's token for workload identity federation.
    fn fetch_subject_token(&self, source: &Json) -> Result<String> {
        let text = match (source["file"].as_str(), source["url"].as_str(), source.get("environment_id")) {
            (Some(path), ..) => read_text(path)?,
            (None, Some(url), None) => {
                let headers = source["headers"].as_object().into_iter().flatten();
                let request = Request::new("GET", url);
                let request = headers.fold(request, |request, (name, text)| request.maybe_header(name, text.as_str()));
                String::from_utf8_lossy(&self.client.send(&request)?.check_status("the identity provider")?.body).into()
            }
            _ => return Err(failed("a credential_source other than a file or a URL is not supported")),
        };
        match source["format"]["subject_token_field_name"].as_str().filter(|_| source["format"]["type"] == "json") {
            Some(name) => get_json_string(&parse_json(text.as_bytes(), "the subject token")?, &format!("/{name}")),
            None => Ok(text.trim().into()),
        }
    }

    /// The token has the cloud-platform scope, so that it can impersonate another account.
    fn impersonate_account(&self, caller: &Token, url: &str, delegates: &Json) -> Result<Token> {
        let name =
            |account: &str| format!("projects/-/serviceAccounts/{}", account.rsplit('/').next().unwrap_or(account));
        let delegates: Vec<_> = delegates.as_array().into_iter().flatten().filter_map(Json::as_str).map(name).collect();
        let input = json!({"scope": [CLOUD_SCOPE, STORAGE_SCOPE], "delegates": delegates});
        let response =
            self.client.send(&Request::new("POST", url).bearer(&caller.value).json(&input))?.json("Google IAM")?;
        Ok(Expiring::at(get_json_string(&response, "/accessToken")?, response["expireTime"].as_str()))
    }

    fn fetch_metadata_token(&self) -> Result<Token> {
        let host = self.arguments.environment.get("GCE_METADATA_HOST").unwrap_or("169.254.169.254".into());
        let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        let request =
            Request::new("GET", url).header("metadata-flavor", "Google").to_metadata_service(METADATA_TIMEOUT);
        self.request_oauth_token(request).map_err(|error| {
            error.with_context("there are no Google credentials, which `gcloud auth application-default login` makes")
        })
    }
}
