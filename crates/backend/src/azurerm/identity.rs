//! Tokens from Microsoft Entra ID, for an application, a managed identity or the Azure CLI's user.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value as Json, json};
use terrane_http::{
    Arguments, Client, Expiring, Request, Result, encode, failed, get_json_string, parse_json, read_text, run_program,
    tls,
};

use crate::jwt;

const METADATA_TIMEOUT: Duration = Duration::from_secs(30);

type Token = Expiring<String>;

/// Returns the argument `name`, or else the environment variable `ARM_<NAME>`.
pub fn get_setting(arguments: &Arguments, name: &str) -> Option<String> {
    arguments.text(name, &[&format!("ARM_{}", name.to_uppercase())])
}

fn get_flag(arguments: &Arguments, name: &str, default: bool) -> Result<bool> {
    arguments.flag_or(name, &[&format!("ARM_{}", name.to_uppercase())], default)
}

pub struct Identity<'a> {
    pub arguments: &'a Arguments,
    pub client: &'a Client,
    pub login_url: &'a str,
}

impl Identity<'_> {
    /// Uses the first configured authentication method, in Terraform's order. `resource` is a URL.
    pub fn fetch_token(&self, resource: &str) -> Result<Token> {
        let assertion = match (self.load_client_certificate()?, self.read_setting_or_file("client_secret", None)?) {
            (Some(pem), _) => Some(self.sign_assertion(&pem)?),
            (None, Some(secret)) => return self.fetch_application_token(resource, &[("client_secret", &secret)]),
            (None, None) => self.fetch_federated_token()?,
        };
        if let Some(assertion) = assertion {
            let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
            return self.fetch_application_token(
                resource,
                &[("client_assertion_type", kind), ("client_assertion", &assertion)],
            );
        }
        if get_flag(self.arguments, "use_msi", false)? {
            return self.fetch_managed_identity_token(resource);
        }
        if !get_flag(self.arguments, "use_cli", true)? {
            return Err(failed("no Azure credentials are set, and \"use_cli\" is false"));
        }
        let tenant = get_setting(self.arguments, "tenant_id").map(|id| format!("--tenant={id}"));
        let subscription = get_setting(self.arguments, "subscription_id").map(|id| format!("--subscription={id}"));
        let scope = format!("--scope={resource}/.default");
        let output =
            self.run_azure_cli(["get-access-token".into(), scope].into_iter().chain(tenant.or(subscription)))?;
        let oauth = json!({"access_token": output["accessToken"], "expires_on": output["expires_on"]});
        Expiring::from_oauth(&oauth)
    }

    pub fn get_subscription_id(&self) -> Result<String> {
        match get_setting(self.arguments, "subscription_id") {
            None if get_flag(self.arguments, "use_cli", true)? => {
                get_json_string(&self.run_azure_cli(["show".into()])?, "/id")
            }
            configured => configured.ok_or_else(|| failed("\"subscription_id\" (or ARM_SUBSCRIPTION_ID) is required")),
        }
    }

    fn run_azure_cli(&self, arguments: impl IntoIterator<Item = String>) -> Result<Json> {
        let mut command = Command::new("az");
        command.envs(self.arguments.environment.get("PATH").map(|path| ("PATH", path)));
        let output = run_program(command.arg("account").args(arguments).arg("--output=json"), "the Azure CLI, `az`,");
        parse_json(
            &output.map_err(|error| error.with_context("no other Azure credentials are set"))?,
            "the output of `az`",
        )
    }

    /// Returns the environment `variable` that AKS sets, if `use_aks_workload_identity` is true.
    fn get_workload_identity_variable(&self, variable: &str) -> Result<Option<String>> {
        let used = get_flag(self.arguments, "use_aks_workload_identity", false)?;
        Ok(self.arguments.environment.get(variable).filter(|_| used))
    }

    fn read_setting_or_file(&self, name: &str, default_path: Option<String>) -> Result<Option<String>> {
        let path = get_setting(self.arguments, &format!("{name}_file_path")).or(default_path);
        match (get_setting(self.arguments, name), path.map(read_text).transpose()?) {
            (Some(configured), Some(read)) if configured.trim() != read => {
                Err(failed(format!("\"{name}\" differs from what is in \"{name}_file_path\"")))
            }
            (configured, read) => Ok(read.or(configured)),
        }
    }

    fn get_client_id(&self) -> Result<Option<String>> {
        Ok(self.read_setting_or_file("client_id", None)?.or(self.get_workload_identity_variable("AZURE_CLIENT_ID")?))
    }

    /// Returns the client ID and the token endpoint.
    fn get_client_id_and_token_url(&self) -> Result<(String, String)> {
        let tenant =
            get_setting(self.arguments, "tenant_id").or(self.get_workload_identity_variable("AZURE_TENANT_ID")?);
        let (id, tenant) = (self.get_client_id()?.zip(tenant))
            .ok_or_else(|| failed("signing in as an application needs \"client_id\" and \"tenant_id\""))?;
        Ok((id, format!("{}/{}/oauth2/v2.0/token", self.login_url.trim_end_matches('/'), encode(&tenant))))
    }

    fn fetch_application_token(&self, resource: &str, credential_fields: &[(&str, &str)]) -> Result<Token> {
        let ((id, url), scope) = (self.get_client_id_and_token_url()?, format!("{resource}/.default"));
        let fields =
            [&[("grant_type", "client_credentials"), ("client_id", &id), ("scope", &scope)], credential_fields]
                .concat();
        Expiring::from_oauth(&self.client.send(&Request::new("POST", url).form(&fields))?.json("Microsoft Entra ID")?)
    }

    /// Returns the certificate and its key in PEM. Runs `openssl`, because PKCS #12 needs many legacy ciphers.
    fn load_client_certificate(&self) -> Result<Option<String>> {
        let archive =
            match ["client_certificate", "client_certificate_path"].map(|name| get_setting(self.arguments, name)) {
                [Some(text), _] => BASE64_STANDARD
                    .decode(text.split_whitespace().collect::<String>())
                    .map_err(|_| failed("\"client_certificate\" is not base64"))?,
                [None, Some(path)] => fs_err::read(path)?,
                [None, None] => return Ok(None),
            };
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&archive)?;
        let mut command = Command::new("openssl");
        command.args(["pkcs12", "-nodes", "-clcerts", "-passin", "env:PASSWORD", "-in"]).arg(file.path());
        command.env("PASSWORD", get_setting(self.arguments, "client_certificate_password").unwrap_or_default());
        let pem = run_program(&mut command, "`openssl pkcs12`, which unpacks the client certificate,")?;
        Ok(Some(String::from_utf8_lossy(&pem).into()))
    }

    fn sign_assertion(&self, pem: &str) -> Result<String> {
        let certificate = tls::certificates(pem).and_then(|all| all.into_iter().next());
        let certificate = certificate.ok_or_else(|| failed("the client certificate's archive holds no certificate"))?;
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.der()));
        let (id, url) = self.get_client_id_and_token_url()?;
        let claims = json!({"aud": url, "iss": id, "sub": id, "jti": uuid::Uuid::new_v4().to_string()});
        jwt::sign(json!({"x5t": thumbprint, "x5c": [BASE64_STANDARD.encode(certificate.der())]}), claims, pem)
    }

    /// Returns an OpenID Connect token from Azure Pipelines, the arguments or GitHub Actions.
    fn fetch_federated_token(&self) -> Result<Option<String>> {
        let arguments = self.arguments;
        if !get_flag(arguments, "use_oidc", false)? && !get_flag(arguments, "use_aks_workload_identity", false)? {
            return Ok(None);
        }
        let get_setting_or_variable =
            |name, variables: &[&str]| get_setting(arguments, name).or(arguments.environment.first(variables));
        let url =
            get_setting_or_variable("oidc_request_url", &["ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"]);
        let bearer =
            get_setting_or_variable("oidc_request_token", &["ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"]);
        let variables = ["ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"];
        let connection = get_setting_or_variable("ado_pipeline_service_connection_id", &variables);
        let configured = self
            .read_setting_or_file("oidc_token", self.get_workload_identity_variable("AZURE_FEDERATED_TOKEN_FILE")?)?;
        let (request, field) = match (url.zip(bearer), connection, configured) {
            (Some((url, bearer)), Some(connection), _) => {
                let request = Request::new("POST", url).bearer(&bearer).query("api-version", "7.1");
                (request.query("serviceConnectionId", &connection).json(&json!({})), "/oidcToken")
            }
            (Some((url, bearer)), None, None) => {
                let audience = (!url.contains("audience=")).then_some("api://AzureADTokenExchange");
                (Request::new("GET", url).bearer(&bearer).maybe_query("audience", audience), "/value")
            }
            (.., configured) => return Ok(configured),
        };
        get_json_string(&self.client.send(&request)?.json("the OIDC provider")?, field).map(Some)
    }

    fn fetch_managed_identity_token(&self, resource: &str) -> Result<Token> {
        let environment = &self.arguments.environment;
        let configured = get_setting(self.arguments, "msi_endpoint");
        // App Service and Container Apps have their own identity endpoint.
        let agent = environment.get("IDENTITY_ENDPOINT").zip(environment.get("IDENTITY_HEADER"));
        let request = match agent.filter(|(url, _)| configured.as_ref().is_none_or(|configured| configured == url)) {
            Some((url, secret)) => {
                Request::new("GET", url).query("api-version", "2019-08-01").header("x-identity-header", secret)
            }
            None => {
                let url = configured.or(environment.get("MSI_ENDPOINT"));
                let url = url.unwrap_or("http://169.254.169.254/metadata/identity/oauth2/token".into());
                Request::new("GET", url).query("api-version", "2018-02-01").header("metadata", "true")
            }
        };
        let request = request.query("resource", resource).maybe_query("client_id", self.get_client_id()?);
        let response = self.client.send(&request.to_metadata_service(METADATA_TIMEOUT))?;
        Expiring::from_oauth(&response.json("the managed identity service")?)
    }
}
