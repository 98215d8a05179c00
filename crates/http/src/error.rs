//! The errors of requests, responses and credential sources.

use std::io;
use std::process::ExitStatus;

use crate::Retryable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is a clause that can end a sentence. It includes its source's message, and contains no credentials.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the address is not a valid http or https URL")]
    InvalidUrl,
    #[error("the request cannot be sent ({0})")]
    InvalidRequest(#[from] ureq::http::Error),
    #[error("the request to {url} failed ({source})")]
    Transport { url: String, is_transient: bool, source: ureq::Error },
    #[error("{url} redirects to a location that is not an http or https URL")]
    InvalidRedirect { url: String },
    #[error("{url} redirects more than {limit} times")]
    TooManyRedirects { url: String, limit: usize },
    /// `explanation` is the service's own message, and may be empty.
    #[error("{service} responded with {status}{}", format_explanation(explanation))]
    Status { service: String, status: u16, explanation: String, is_transient: bool },
    #[error("{subject} is not JSON (line {})", source.line())]
    InvalidJson { subject: String, source: serde_json::Error },
    #[error("the response is not well-formed XML")]
    InvalidXml(#[from] quick_xml::Error),
    #[error("the field \"{0}\" is missing")]
    MissingField(String),
    #[error("{program} cannot be run ({source})")]
    Spawn { program: String, source: io::Error },
    #[error("{program} failed ({status})")]
    ProgramFailed { program: String, status: ExitStatus },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{context}, and {source}")]
    Context { context: &'static str, source: Box<Error> },
    #[error("{source}; {hint}")]
    Hint { hint: String, source: Box<Error> },
    /// A permanent error that has no source, such as an invalid setting.
    #[error("{0}")]
    Failed(String),
}

fn format_explanation(explanation: &str) -> String {
    if explanation.is_empty() { String::new() } else { format!(" ({explanation})") }
}

pub fn failed(message: impl Into<String>) -> Error {
    Error::Failed(message.into())
}

impl Error {
    /// Prefixes the message with the reason why the failed step was attempted.
    pub fn with_context(self, context: &'static str) -> Error {
        Error::Context { context, source: Box::new(self) }
    }

    /// Appends a remedy to the message of a permanent error.
    pub fn with_hint(self, hint: String) -> Error {
        if self.is_transient() { self } else { Error::Hint { hint, source: Box::new(self) } }
    }
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        match self {
            Error::Transport { is_transient, .. } | Error::Status { is_transient, .. } => *is_transient,
            Error::Context { source, .. } => source.is_transient(),
            _ => false,
        }
    }
}
