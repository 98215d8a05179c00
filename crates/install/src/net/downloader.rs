//! Configures the HTTP client for registries and downloads, and maps status codes to installation errors.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use terrane_config::LANGUAGE_VERSION;
use terrane_http::tls::Tls;
use terrane_http::{
    Body, Client, ClientOptions, Environment, HeaderMap, Proxies, RedirectPolicy, Request, Response, RetryPolicy,
    StatusCode,
};
use url::Url;

use super::without_secrets;
use crate::archive::MAX_BYTES;
use crate::error::{Error, Result, failed};
use crate::parallel::Progress;
use crate::settings::env_text;

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const DEFAULT_RETRY_COUNT: u32 = 3;
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

pub struct Downloader {
    client: Client,
    retry_policy: RetryPolicy,
}

pub struct GetRequest<'a> {
    pub url: &'a Url,
    /// Sent only to the origin of `url`.
    pub authorization: Option<&'a str>,
    /// A header that makes the request conditional.
    pub condition: Option<(&'a str, &'a str)>,
}

impl GetRequest<'_> {
    pub fn new(url: &Url) -> GetRequest<'_> {
        GetRequest { url, authorization: None, condition: None }
    }
}

pub struct Download<T> {
    /// The URL after redirects.
    pub url: Url,
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: T,
}

impl<T> Download<T> {
    fn from_response(response: Response<T>, request_url: &Url) -> Download<T> {
        Download {
            url: response.redirected_url.unwrap_or_else(|| request_url.clone()),
            status: StatusCode::from_u16(response.status).unwrap_or_default(),
            headers: response.headers,
            body: response.body,
        }
    }

    /// An empty header counts as missing.
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
    }
}

impl Download<Body> {
    fn receive_body<T>(self, receive: impl FnOnce(&mut Body) -> io::Result<T>) -> Result<Download<T>> {
        let Download { url, status, headers, mut body } = self;
        let body =
            receive(&mut body).map_err(|source| Error::Transfer { url: without_secrets(url.as_str()), source })?;
        Ok(Download { url, status, headers, body })
    }
}

impl Download<Vec<u8>> {
    pub fn parse_json<T: DeserializeOwned>(&self) -> Result<T> {
        let url = without_secrets(self.url.as_str());
        if self.body.is_empty() {
            return Err(failed!("{url} returned an empty response"));
        }
        serde_json::from_slice(&self.body)
            .map_err(|error| Error::wrap(format!("{url} did not return the expected JSON"), error))
    }
}

impl Downloader {
    pub fn from_environment() -> Downloader {
        let seconds = env_text("TF_REGISTRY_CLIENT_TIMEOUT").and_then(|text| text.parse::<u16>().ok());
        let timeout =
            Duration::from_secs(seconds.filter(|seconds| *seconds > 0).map_or(DEFAULT_TIMEOUT_SECONDS, u64::from));
        let options = ClientOptions {
            user_agent: format!("Terraform/{LANGUAGE_VERSION} Terrane/{}", env!("CARGO_PKG_VERSION")),
            connect_timeout: timeout,
            idle_timeout: Some(timeout),
            retries_unknown_host: false,
            decodes_url_credentials: true,
            redact_url: without_secrets,
        };
        let retry_count = env_text("TF_REGISTRY_DISCOVERY_RETRY").and_then(|text| text.parse().ok());
        let retry_policy = RetryPolicy {
            max_retries: retry_count.unwrap_or(DEFAULT_RETRY_COUNT),
            initial_delay: Duration::from_millis(200),
            delay_multiplier: 3,
            max_delay: Duration::from_secs(60),
        };
        let proxies = Proxies::from(&Environment::of_process());
        Downloader { client: Client::with_options(Tls::default(), proxies, options), retry_policy }
    }

    pub fn read_document(&self, request: &GetRequest) -> Result<Download<Vec<u8>>> {
        self.retry_policy.run(|| self.send_get(request)?.receive_body(read_document_body))
    }

    pub fn download_file(
        &self,
        request: &GetRequest,
        path: &Path,
        name: &str,
        progress: &Progress,
    ) -> Result<Download<()>> {
        let write_file = |body: &mut Body| {
            let bar = progress.bar(name, body.content_length());
            let mut file = io::BufWriter::with_capacity(1 << 18, fs_err::File::create(path)?);
            io::copy(&mut bar.wrap_read(body.get_reader(MAX_BYTES)), &mut file)?;
            file.flush()
        };
        self.retry_policy.run(|| self.send_get(request)?.receive_body(write_file))
    }

    /// Makes one attempt, follows no redirect, and returns a response with any status.
    pub fn post_form(&self, url: &Url, form: &[(&str, &str)]) -> Result<Download<Vec<u8>>> {
        let request = Request::new("POST", url.as_str()).header("accept", "application/json").form(form);
        Download::from_response(self.client.send_streaming(&request)?, url).receive_body(read_document_body)
    }

    fn send_get(&self, request: &GetRequest) -> Result<Download<Body>> {
        let credentials =
            request.authorization.iter().map(|value| ("authorization".into(), value.to_string())).collect();
        let mut http_request = Request::new("GET", request.url.as_str())
            .header("x-terraform-version", LANGUAGE_VERSION.to_string())
            .follow_redirects(RedirectPolicy::Always, credentials);
        if let Some((name, value)) = request.condition {
            http_request = http_request.header(name, value);
        }
        let response = Download::from_response(self.client.send_streaming(&http_request)?, request.url);
        check_status(&response, request)?;
        Ok(response)
    }
}

fn read_document_body(body: &mut Body) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    body.get_reader(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn check_status(response: &Download<Body>, request: &GetRequest) -> Result<()> {
    let status = response.status;
    if status.is_success() || (status == StatusCode::NOT_MODIFIED && request.condition.is_some()) {
        return Ok(());
    }
    let url = without_secrets(response.url.as_str());
    Err(match status.as_u16() {
        404 => Error::NotFound(format!("{url} responded with {status}")),
        401 | 403 if request.authorization.is_some() => Error::CredentialRejected { url, status },
        401 | 403 => Error::CredentialMissing { url, status },
        _ => {
            let seconds = response.get_header("retry-after").and_then(|text| text.parse().ok());
            Error::Status { url, status, retry_after: seconds.map(Duration::from_secs) }
        }
    })
}
