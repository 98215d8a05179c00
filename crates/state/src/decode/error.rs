//! What reading a state or a journal can fail with.

use serde_json::error::Category;

use crate::FORMAT_VERSION;

/// Why some bytes are not a usable state. Never quotes a value, which could be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it is empty")]
    Empty,
    #[error("{0}")]
    Damaged(String),
    #[error("it has format version {0}, from Terraform 0.11 or older; one `apply` with a later Terraform upgrades it")]
    Old(u64),
    #[error("it has format version {0}, and terrane reads only version {FORMAT_VERSION}")]
    New(u64),
    #[error("it is encrypted")]
    Encrypted,
}

pub(crate) type Result<T> = std::result::Result<T, DecodeError>;

pub(crate) fn damaged<T>(reason: impl Into<String>) -> Result<T> {
    Err(DecodeError::Damaged(reason.into()))
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> DecodeError {
        let what = match error.classify() {
            Category::Eof => "it is cut off",
            Category::Data => "a field is missing, repeated or of the wrong kind",
            Category::Syntax | Category::Io => "it is not valid JSON",
        };
        DecodeError::Damaged(format!("{what} at line {}, column {}", error.line(), error.column()))
    }
}
