//! A request builder that percent-encodes user input.

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use crate::RedirectPolicy;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATHS: &AsciiSet = &RESERVED.remove(b'/');

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Like [`encode`], but keeps slashes.
pub fn encode_path(text: &str) -> String {
    utf8_percent_encode(text, RESERVED_IN_PATHS).to_string()
}

/// As in a query or a form.
pub fn encode_pairs(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let pairs = pairs.iter().map(|(name, text)| format!("{}={}", encode(name.as_ref()), encode(text.as_ref())));
    pairs.collect::<Vec<_>>().join("&")
}

/// Returns the `Authorization` header for `pair`, which is `user:password`.
pub fn format_basic_auth(pair: impl AsRef<[u8]>) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

#[derive(Clone)]
pub struct Request<'a> {
    pub method: String,
    pub url: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Cow<'a, [u8]>,
    /// Headers that follow a redirect only if `redirect_policy` allows it.
    pub(crate) credential_headers: Vec<(String, String)>,
    pub(crate) redirect_policy: RedirectPolicy,
    pub(crate) metadata_timeout: Option<Duration>,
}

impl<'a> Request<'a> {
    pub fn new(method: &str, url: impl Into<String>) -> Request<'a> {
        Request {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Cow::default(),
            credential_headers: Vec::new(),
            redirect_policy: RedirectPolicy::Never,
            metadata_timeout: None,
        }
    }

    /// `credential_headers` go to the request's URL, and to the redirect targets that `policy` allows. All other
    /// headers go to every target.
    pub fn follow_redirects(self, policy: RedirectPolicy, credential_headers: Vec<(String, String)>) -> Self {
        Request { redirect_policy: policy, credential_headers, ..self }
    }

    pub fn query(mut self, name: &str, text: &str) -> Self {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url += &encode_pairs(&[(name, text)]);
        self
    }

    pub fn maybe_query(self, name: &str, text: Option<impl AsRef<str>>) -> Self {
        match text {
            Some(text) => self.query(name, text.as_ref()),
            None => self,
        }
    }

    pub fn header(mut self, name: &str, text: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), text.into()));
        self
    }

    pub fn maybe_header(self, name: &str, text: Option<impl Into<String>>) -> Self {
        match text {
            Some(text) => self.header(name, text),
            None => self,
        }
    }

    pub fn headers(self, headers: &[(&str, String)]) -> Self {
        headers.iter().fold(self, |request, (name, text)| request.header(name, text))
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn basic(self, user: &str, password: &str) -> Self {
        self.header("authorization", format_basic_auth(format!("{user}:{password}")))
    }

    pub fn body(self, content_type: &str, body: impl Into<Cow<'a, [u8]>>) -> Self {
        Request { body: body.into(), ..self.header("content-type", content_type) }
    }

    pub fn json(self, body: &Json) -> Self {
        self.body("application/json", body.to_string().into_bytes())
    }

    pub fn form(self, fields: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        self.body("application/x-www-form-urlencoded", encode_pairs(fields).into_bytes())
    }

    /// For an instance metadata service: bypasses the proxy and sets a total `timeout`, because most hosts have none.
    pub fn to_metadata_service(self, timeout: Duration) -> Self {
        Request { metadata_timeout: Some(timeout), ..self }
    }
}
