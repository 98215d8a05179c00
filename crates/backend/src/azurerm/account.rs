//! Finds a storage account's address, and authorizes requests to it by key, signature or token.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ring::hmac;
use serde_json::Value as Json;
use terrane_http::tls::Tls;
use terrane_http::{
    Arguments, Cache, Client, ClientOptions, Expiring, Proxies, Request, Response, Result, encode, failed,
    get_json_string, parse_address,
};

use super::identity::{Identity, get_setting};

const API_VERSION: &str = "2023-11-03";

/// The endpoints of one Azure cloud.
struct Cloud {
    login_url: String,
    manager_url: String,
    /// The audience of a token for Azure Resource Manager.
    manager_audience: String,
    storage_domain: String,
}

pub struct Account {
    arguments: Arguments,
    pub name: String,
    client: Client,
    cloud: OnceCell<Cloud>,
    url: Cache<String>,
    key: Cache<String>,
    token: Cache<String>,
}

fn get_builtin_cloud(arguments: &Arguments) -> Result<Cloud> {
    let (login, manager, storage) =
        match get_setting(arguments, "environment").map(|name| name.to_lowercase()).as_deref() {
            None | Some("public" | "global") => ("login.microsoftonline.com", "azure.com", "windows.net"),
            Some("china") => ("login.chinacloudapi.cn", "chinacloudapi.cn", "chinacloudapi.cn"),
            Some("usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod") => {
                ("login.microsoftonline.us", "usgovcloudapi.net", "usgovcloudapi.net")
            }
            Some(_) => return Err(failed("\"environment\" must be public, usgovernment or china")),
        };
    let manager_url = format!("https://management.{manager}");
    let (login_url, storage_domain) = (format!("https://{login}"), format!("core.{storage}"));
    Ok(Cloud { login_url, manager_audience: manager_url.clone(), manager_url, storage_domain })
}

impl Account {
    pub fn new(arguments: Arguments) -> Result<Account> {
        let name = arguments.required("storage_account_name", &[])?;
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(failed("\"storage_account_name\" can have only letters and digits"));
        }
        let mut options = ClientOptions::default();
        if let Some(seconds) = arguments.count("timeout_seconds", &["ARM_TIMEOUT_SECONDS"])? {
            options.idle_timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        }
        let client = Client::with_options(Tls::default(), Proxies::from(&arguments.environment), options);
        Ok(Account {
            arguments,
            name,
            client,
            cloud: OnceCell::new(),
            url: Cache::default(),
            key: Cache::default(),
            token: Cache::default(),
        })
    }

    fn get_cloud(&self) -> Result<&Cloud> {
        if let Some(cloud) = self.cloud.get() {
            return Ok(cloud);
        }
        let cloud = match self.arguments.text("metadata_host", &["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"]) {
            Some(host) if host.contains("://") => self.discover_cloud(host)?,
            Some(host) => self.discover_cloud(format!("https://{host}"))?,
            None => get_builtin_cloud(&self.arguments)?,
        };
        Ok(self.cloud.get_or_init(|| cloud))
    }

    fn discover_cloud(&self, url: String) -> Result<Cloud> {
        let request = Request::new("GET", format!("{url}/metadata/endpoints")).query("api-version", "2022-09-01");
        let metadata = self.client.send(&request)?.json("the \"metadata_host\"")?;
        let manager_url =
            get_json_string(&metadata, "/resourceManager").unwrap_or(url).trim_end_matches('/').to_owned();
        Ok(Cloud {
            login_url: get_json_string(&metadata, "/authentication/loginEndpoint")?,
            manager_audience: get_json_string(&metadata, "/authentication/audiences/0").unwrap_or(manager_url.clone()),
            manager_url,
            storage_domain: get_json_string(&metadata, "/suffixes/storage")?,
        })
    }

    fn get_identity(&self) -> Result<Identity<'_>> {
        Ok(Identity { arguments: &self.arguments, client: &self.client, login_url: &self.get_cloud()?.login_url })
    }

    /// Calls `action` on the storage account in Azure Resource Manager.
    fn call_resource_manager(&self, method: &str, action: &str) -> Result<Json> {
        let group = self.arguments.required("resource_group_name", &[]);
        let group = group.map_err(|error| error.with_context("the account's key or address has to be looked up"))?;
        let (cloud, identity) = (self.get_cloud()?, self.get_identity()?);
        let token = identity.fetch_token(&cloud.manager_audience)?;
        let group =
            format!("subscriptions/{}/resourceGroups/{}", encode(&identity.get_subscription_id()?), encode(&group));
        let url =
            format!("{}/{group}/providers/Microsoft.Storage/storageAccounts/{}{action}", cloud.manager_url, self.name);
        let request = Request::new(method, url).query("api-version", "2023-01-01").bearer(&token.value);
        self.client.send(&request)?.json("Azure Resource Manager")
    }

    /// Returns the URL of the blob service, without a trailing slash.
    pub fn get_blob_url(&self) -> Result<String> {
        self.url.get(|| {
            let url = if self.arguments.flag("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])? {
                get_json_string(&self.call_resource_manager("GET", "")?, "/properties/primaryEndpoints/blob")?
            } else {
                format!("https://{}.blob.{}", self.name, self.get_cloud()?.storage_domain)
            };
            Ok(Expiring::never(url.trim_end_matches('/').into()))
        })
    }

    pub fn send(&self, request: Request<'_>) -> Result<Response> {
        let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let mut request = request.header("x-ms-date", now).header("x-ms-version", API_VERSION);
        if let Some(key) = get_setting(&self.arguments, "access_key") {
            request = sign_shared_key(request, &self.name, &key)?;
        } else if let Some(signature) = get_setting(&self.arguments, "sas_token") {
            request.url.push(if request.url.contains('?') { '&' } else { '?' });
            request.url += signature.trim().trim_start_matches('?');
        } else if self.arguments.flag("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
            request =
                request.bearer(&self.token.get(|| self.get_identity()?.fetch_token("https://storage.azure.com"))?);
        } else {
            let fetch_key = || {
                get_json_string(&self.call_resource_manager("POST", "/listKeys")?, "/keys/0/value").map(Expiring::never)
            };
            request = sign_shared_key(request, &self.name, &self.key.get(fetch_key)?)?;
        }
        self.client.send(&request)
    }
}

/// The Shared Key scheme.
fn sign_shared_key<'a>(request: Request<'a>, account: &str, key: &str) -> Result<Request<'a>> {
    const HEADERS: &str = "content-encoding content-language content-length content-md5 content-type date
        if-modified-since if-match if-none-match if-unmodified-since range";
    let key = BASE64_STANDARD.decode(key.trim()).map_err(|_| failed("\"access_key\" is not base64"))?;
    let address = parse_address(&request.url).ok_or_else(|| failed("the account's address is not a URL"))?;
    let length = if request.body.is_empty() { String::new() } else { request.body.len().to_string() };
    let configured = request.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    let headers: BTreeMap<_, _> = configured.chain([("content-length", length.as_str())]).collect();
    let pairs = address.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let query: BTreeMap<_, _> =
        pairs.map(|(name, text)| (name, percent_decode_str(text).decode_utf8_lossy())).collect();

    let mut lines = vec![request.method.clone()];
    lines.extend(HEADERS.split_whitespace().map(|name| headers.get(name).copied().unwrap_or_default().into()));
    lines.extend(
        headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).map(|(name, text)| format!("{name}:{text}")),
    );
    lines.push(format!("/{account}{}", address.path()));
    lines.extend(query.iter().map(|(name, text)| format!("{name}:{text}")));
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), lines.join("\n").as_bytes());
    Ok(request.header("authorization", format!("SharedKey {account}:{}", BASE64_STANDARD.encode(signature))))
}
