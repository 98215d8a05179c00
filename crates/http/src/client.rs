//! Sends a request and follows its redirects. Callers retry with a [`crate::RetryPolicy`], because the unit of a
//! retry is often more than one request.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tracing::Span;
use ureq::http::Uri;
use ureq::{Agent, Proxy};
use url::{Position, Url};

use crate::connection::build_agent;
use crate::redirect::resolve_location;
use crate::tls::Tls;
use crate::{Environment, Error, Proxies, Request, Response, Result, format_basic_auth};

const MAX_BODY_BYTES: u64 = 4 << 30;

/// The defaults suit a cloud API.
#[derive(Clone)]
pub struct ClientOptions {
    pub user_agent: String,
    pub connect_timeout: Duration,
    /// The timeout of each read and write.
    pub idle_timeout: Option<Duration>,
    /// Whether a host name that does not resolve is a transient error.
    pub retries_unknown_host: bool,
    /// Whether the user name and password in a URL are percent-decoded for basic authentication.
    pub decodes_url_credentials: bool,
    /// Formats a URL for an error message, without its secrets.
    pub redact_url: fn(&str) -> String,
}

impl Default for ClientOptions {
    fn default() -> ClientOptions {
        ClientOptions {
            user_agent: concat!("terrane/", env!("CARGO_PKG_VERSION")).into(),
            connect_timeout: Duration::from_secs(30),
            idle_timeout: Some(Duration::from_secs(120)),
            retries_unknown_host: true,
            decodes_url_credentials: false,
            redact_url: |url| parse_address(url).as_ref().map(origin).unwrap_or_default(),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    tls: Tls,
    proxies: Proxies,
    options: ClientOptions,
    /// Each agent has a connection pool.
    agents: Arc<Mutex<HashMap<Route, Agent>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<Proxy>,
    metadata_timeout: Option<Duration>,
}

/// A response body that has not been read.
pub struct Body {
    stream: ureq::Body,
    /// Closes with the body, so that the logged duration includes the transfer.
    span: Span,
}

impl Body {
    pub fn content_length(&self) -> Option<u64> {
        self.stream.content_length()
    }

    /// The reader fails if the body exceeds `max_bytes`.
    pub fn get_reader(&mut self, max_bytes: u64) -> impl Read {
        self.stream.with_config().limit(max_bytes).reader()
    }
}

impl Client {
    pub fn new(tls: Tls, proxies: Proxies) -> Client {
        Client::with_options(tls, proxies, ClientOptions::default())
    }

    pub fn with_options(tls: Tls, proxies: Proxies, options: ClientOptions) -> Client {
        Client { tls, proxies, options, agents: Arc::default() }
    }

    /// Uses the system's root certificates and the proxies of `environment`.
    pub fn from_environment(environment: &Environment) -> Client {
        Client::new(Tls::default(), Proxies::from(environment))
    }

    /// Sends `request` and reads the whole response. No status code is an error.
    pub fn send(&self, request: &Request<'_>) -> Result<Response> {
        let Response { status, headers, redirected_url, body: Body { stream, span } } = self.send_streaming(request)?;
        let url = redirected_url.as_ref().map_or(request.url.as_str(), Url::as_str);
        let body = stream.into_with_config().limit(MAX_BODY_BYTES).read_to_vec();
        let body = body.map_err(|error| self.build_transport_error(url, error))?;
        tracing::debug!(parent: &span, bytes = body.len());
        Ok(Response { status, headers, redirected_url, body })
    }

    /// Like [`Client::send`], but leaves the body to the caller.
    pub fn send_streaming(&self, request: &Request<'_>) -> Result<Response<Body>> {
        let policy = request.redirect_policy;
        let limit = policy.get_max_redirects();
        let mut redirected_url = None;
        for _ in 0..=limit {
            let url = redirected_url.as_ref().map_or(request.url.as_str(), Url::as_str);
            let sends_credentials =
                redirected_url.as_ref().is_none_or(|target| policy.allows_credentials(&request.url, target));
            let credentials = if sends_credentials { &request.credential_headers[..] } else { &[] };
            let response = self.send_once(request, url, credentials)?;
            if !policy.should_follow(&request.method, &response) {
                return Ok(Response { redirected_url, ..response });
            }
            let target = resolve_location(url, &response);
            redirected_url =
                Some(target.ok_or_else(|| Error::InvalidRedirect { url: (self.options.redact_url)(url) })?);
        }
        Err(Error::TooManyRedirects { url: (self.options.redact_url)(&request.url), limit })
    }

    fn send_once(&self, request: &Request<'_>, url: &str, credentials: &[(String, String)]) -> Result<Response<Body>> {
        let mut builder = ureq::http::Request::builder().method(request.method.as_str());
        for (name, value) in request.headers.iter().chain(credentials) {
            builder = builder.header(name, value);
        }
        let address = if self.options.decodes_url_credentials {
            let (address, authorization) = split_credentials(url).ok_or(Error::InvalidUrl)?;
            let has_authorization = builder.headers_ref().is_some_and(|headers| headers.contains_key("authorization"));
            if !has_authorization && let Some(authorization) = authorization {
                builder = builder.header("authorization", authorization);
            }
            address
        } else {
            parse_address(url).ok_or(Error::InvalidUrl)?
        };

        // The path and the query are not logged, because they can hold a signature or a token.
        let span = tracing::debug_span!("http", method = %request.method, origin = %origin(&address)).entered();
        let agent = self.get_agent(&address, request.metadata_timeout)?;
        let builder = builder.uri(address);
        let result = if request.body.is_empty() && !matches!(request.method.as_str(), "PUT" | "POST") {
            agent.run(builder.body(())?)
        } else {
            agent.run(builder.body(&*request.body)?)
        };
        let (head, stream) = result.map_err(|error| self.build_transport_error(url, error))?.into_parts();
        let status = head.status.as_u16();
        tracing::debug!(status);
        Ok(Response { status, headers: head.headers, redirected_url: None, body: Body { stream, span: span.exit() } })
    }

    fn get_agent(&self, address: &Uri, metadata_timeout: Option<Duration>) -> Result<Agent> {
        let proxy = if metadata_timeout.is_none() { self.proxies.for_address(address)? } else { None };
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(agents.entry(Route { proxy, metadata_timeout }).or_insert_with_key(|route| self.create_agent(route)).clone())
    }

    fn create_agent(&self, route: &Route) -> Agent {
        let config = Agent::config_builder()
            .user_agent(&self.options.user_agent)
            .allow_non_standard_methods(true)
            .proxy(route.proxy.clone())
            .timeout_global(route.metadata_timeout)
            .timeout_connect(Some(self.options.connect_timeout))
            .timeout_per_read(self.options.idle_timeout)
            .timeout_per_write(self.options.idle_timeout);
        build_agent(config, self.tls.clone())
    }

    fn build_transport_error(&self, url: &str, source: ureq::Error) -> Error {
        let is_transient = match &source {
            // Its message quotes the URL.
            ureq::Error::BadUri(_) => return Error::InvalidUrl,
            // rustls reports a rejected certificate as `InvalidData`.
            ureq::Error::Io(error) => error.kind() != ErrorKind::InvalidData,
            ureq::Error::Rustls(_) | ureq::Error::Tls(_) | ureq::Error::Http(_) | ureq::Error::BodyExceedsLimit(_) => {
                false
            }
            ureq::Error::HostNotFound => self.options.retries_unknown_host,
            _ => true,
        };
        Error::Transport { url: (self.options.redact_url)(url), is_transient, source }
    }
}

/// Returns `url` without its user name and password, and the `Authorization` header for them.
fn split_credentials(url: &str) -> Option<(Uri, Option<String>)> {
    let url = Url::parse(url).ok()?;
    let address = parse_address(&format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]))?;
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let authorization = (pair != ":").then(|| format_basic_auth(percent_decode_str(&pair).collect::<Vec<u8>>()));
    Some((address, authorization))
}

pub fn parse_address(text: &str) -> Option<Uri> {
    let address: Uri = text.parse().ok()?;
    (matches!(address.scheme_str(), Some("http" | "https")) && !address.host()?.is_empty()).then_some(address)
}

/// The scheme, host and port.
pub fn origin(address: &Uri) -> String {
    let authority = address.authority().map_or("", |authority| authority.as_str());
    format!("{}://{}", address.scheme_str().unwrap_or_default(), authority.rsplit('@').next().unwrap_or_default())
}
