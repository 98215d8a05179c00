//! An HTTP response, and accessors for its headers and its JSON or XML body.

use quick_xml::events::Event;
use serde_json::Value as Json;
use ureq::http::HeaderMap;
use url::Url;

use crate::{Error, Result};

const MAX_EXPLANATION_CHARS: usize = 500;

pub struct Response<B = Vec<u8>> {
    pub status: u16,
    pub headers: HeaderMap,
    /// The final URL, if the request was redirected.
    pub redirected_url: Option<Url>,
    pub body: B,
}

/// `subject` names the input in the error, which quotes none of it.
pub fn parse_json(bytes: &[u8], subject: &str) -> Result<Json> {
    serde_json::from_slice(bytes).map_err(|source| Error::InvalidJson { subject: subject.into(), source })
}

/// The string at a JSON pointer, which must be there.
pub fn get_json_string(json: &Json, pointer: &str) -> Result<String> {
    let text = json.pointer(pointer).and_then(Json::as_str);
    text.map(str::to_owned).ok_or_else(|| Error::MissingField(pointer[1..].into()))
}

impl<B> Response<B> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

impl Response {
    pub fn check_status(self, service: &str) -> Result<Response> {
        if self.is_success() { Ok(self) } else { Err(self.build_error(service)) }
    }

    /// Parses the body as JSON, or fails if the status is not 2xx.
    pub fn json(self, service: &str) -> Result<Json> {
        parse_json(&self.check_status(service)?.body, &format!("the response of {service}"))
    }

    /// The content of each XML element with this name.
    pub fn get_xml_elements(&self, name: &str) -> Result<Vec<String>> {
        let text = String::from_utf8_lossy(&self.body);
        let mut reader = quick_xml::Reader::from_str(&text);
        let mut contents = Vec::new();
        loop {
            match reader.read_event()? {
                Event::Start(start) if start.local_name().as_ref() == name => {
                    let content = reader.read_text(start.name())?;
                    contents.push(quick_xml::escape::unescape(&content).map_err(quick_xml::Error::from)?.into());
                }
                Event::Eof => return Ok(contents),
                _ => {}
            }
        }
    }

    pub fn find_xml_element(&self, name: &str) -> Option<String> {
        self.get_xml_elements(name).ok()?.into_iter().next()
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..)
    }

    /// Includes the service's message, from any of the error formats of the cloud APIs.
    pub fn build_error(&self, service: &str) -> Error {
        self.build_status_error(service, self.is_transient())
    }

    /// For an error code that the service documents as transient, whatever the status.
    pub fn build_transient_error(&self, service: &str) -> Error {
        self.build_status_error(service, true)
    }

    fn build_status_error(&self, service: &str, is_transient: bool) -> Error {
        let json: Json = serde_json::from_slice(&self.body).unwrap_or_default();
        let fields = ["/__type", "/error", "/error_description", "/error/message", "/message", "/Message"];
        let mut parts: Vec<_> = fields.iter().filter_map(|pointer| get_json_string(&json, pointer).ok()).collect();
        parts.extend(["Code", "Message"].iter().filter_map(|name| self.find_xml_element(name)));
        if parts.is_empty() && self.header("content-type").is_some_and(|kind| kind.starts_with("text/plain")) {
            parts.push(String::from_utf8_lossy(&self.body).into());
        }
        let explanation: String = parts.join(": ").chars().take(MAX_EXPLANATION_CHARS).collect();
        let explanation = explanation.replace(char::is_control, " ").trim().to_owned();
        Error::Status { service: service.into(), status: self.status, explanation, is_transient }
    }
}
