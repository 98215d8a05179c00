//! The errors of encryption, decryption and key providers.

use std::io;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is a clause without a full stop. It includes its source's message, and contains no key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    KeyService(#[from] terrane_http::Error),
    #[error("`{program}` failed: {source}")]
    Command { program: String, source: io::Error },
    #[error(transparent)]
    Encode(serde_json::Error),
    /// An error of the `method` or `key_provider` block at `address`.
    #[error("{address}: {source}")]
    Block { address: String, source: Box<Error> },
    #[error("{address}: {source}; the file has metadata for {stored_aliases:?}")]
    MissingKeyMetadata { address: String, stored_aliases: Vec<String>, source: Box<Error> },
    /// Has the error of each method that was tried.
    #[error("no configured method can decrypt it ({})", join_messages(.0))]
    AllMethodsFailed(Vec<Error>),
    /// Has no source: either there is none, or its message could quote a key or plaintext.
    #[error("{0}")]
    Failed(String),
}

fn join_messages(errors: &[Error]) -> String {
    errors.iter().map(Error::to_string).collect::<Vec<_>>().join("; ")
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error::Failed(message.into())
    }

    pub(crate) fn with_address(self, address: &str) -> Error {
        Error::Block { address: address.into(), source: Box::new(self) }
    }
}
