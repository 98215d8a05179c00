//! Why a download or a file operation failed, before the caller says which provider or module it was for.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_http::{Retryable, StatusCode};

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Each message is a clause that can follow a colon. It includes its source's message. URLs are without secrets.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] terrane_http::Error),
    #[error("{url} responded with {status}")]
    Status { url: String, status: StatusCode, retry_after: Option<Duration> },
    #[error("{url} responded with {status}, so its credential was refused")]
    CredentialRejected { url: String, status: StatusCode },
    #[error("{url} responded with {status}, and no credential is set for it (see \"terrane login\")")]
    CredentialMissing { url: String, status: StatusCode },
    #[error("the transfer of {url} was interrupted ({source})")]
    Transfer { url: String, source: io::Error },
    /// This registry, mirror or directory does not have the item, but another may.
    #[error("{0}")]
    NotFound(String),
    /// An error of a parser, an archive reader or a subprocess.
    #[error("{message} ({source})")]
    Wrapped { message: String, source: Source },
    #[error("{context}: {source}")]
    Context { context: String, source: Source },
    /// A memoized error that several threads report.
    #[error(transparent)]
    Shared(Arc<Error>),
    /// A permanent error that has no source.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        match self {
            Error::Http(error) => error.is_transient(),
            Error::Status { status, .. } => matches!(status.as_u16(), 408 | 429 | 500 | 502..=504),
            Error::Transfer { .. } => true,
            _ => false,
        }
    }

    fn get_retry_after(&self) -> Option<Duration> {
        match self {
            Error::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

impl Error {
    pub fn wrap(message: impl Into<String>, source: impl Into<Source>) -> Error {
        Error::Wrapped { message: message.into(), source: source.into() }
    }

    pub fn with_context(context: impl std::fmt::Display, source: impl Into<Source>) -> Error {
        Error::Context { context: context.to_string(), source: source.into() }
    }

    /// Makes `NotFound` a failure, for a file that a registry has listed. No other source is tried for it.
    pub fn disallow_not_found(self) -> Error {
        match self {
            Error::NotFound(message) => Error::Failed(message),
            other => other,
        }
    }

    pub fn explain(&self, summary: &str, what_failed: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(summary).detail(format!("{what_failed}: {self}."))
    }
}

macro_rules! failed {
    ($($message:tt)*) => { $crate::error::Error::Failed(format!($($message)*)) };
}
pub(crate) use failed;

/// Turns "not here" into `None`.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

pub fn all_or_errors<T>(results: Vec<Result<T, Diagnostic>>) -> Result<Vec<T>, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let values = results.into_iter().filter_map(|result| diagnostics.take(result)).collect();
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(values) }
}
