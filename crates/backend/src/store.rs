//! The interface that each kind of backend implements.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use terrane_diagnostics::Diagnostic;
use terrane_encryption::Cipher;
use terrane_http::{RetryPolicy, Retryable};

use crate::LockInfo;
use crate::pg::ServerError;

/// The state of one workspace, and the list of the others. Every call blocks and makes one attempt.
pub trait Store: Send {
    /// Describes the location for messages. Contains no credentials.
    fn location(&self) -> String;

    /// Identifies this state among all that a working directory could use. Stable across runs.
    fn identity(&self) -> String;

    fn workspace(&self) -> &str;

    /// `None` only if the store says that there is no state. A denied or failed read is an error.
    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError>;

    /// Replaces the whole state or nothing. A store with conditional writes remembers the version that it last read
    /// or wrote, and fails with [`StoreError::Failed`] if that is no longer the current one.
    fn write(&mut self, state: &[u8]) -> Result<(), StoreError>;

    /// Fails immediately with [`StoreError::Locked`] if another process holds the lock.
    fn lock(&mut self, info: &LockInfo) -> Result<(), StoreError>;

    fn unlock(&mut self, info: &LockInfo) -> Result<(), StoreError>;

    /// Releases the lock of another process.
    fn force_unlock(&mut self, id: &str) -> Result<(), StoreError>;

    /// The default workspace, then the others in order.
    fn workspaces(&mut self) -> Result<Vec<String>, StoreError>;

    fn create_workspace(&mut self, name: &str) -> Result<(), StoreError>;

    /// Deletes the workspace with whatever state it has.
    fn delete_workspace(&mut self, name: &str) -> Result<(), StoreError>;

    fn retries(&self) -> Retries {
        Retries::default()
    }

    /// The file that holds the state, if it is local. The lock on such a file ends with its process.
    fn get_file_path(&self) -> Option<&Path> {
        None
    }

    /// Whether `other` holds the same state as this store.
    fn is_same_store(&self, other: &dyn Store) -> bool {
        match (self.get_file_path(), other.get_file_path()) {
            (Some(path), Some(other)) => crate::is_same_file(path, other),
            _ => self.identity() == other.identity(),
        }
    }

    /// The path of the journal, if it is not in the data directory.
    fn journal_path(&self) -> Option<PathBuf> {
        None
    }

    /// A file that holds the previous state, if the store keeps one.
    fn backup_path(&self) -> Option<PathBuf> {
        None
    }

    /// Makes the backup use `cipher` instead of being a copy, because the stored state's encryption is outdated.
    fn renew_backup_with(&mut self, _cipher: &Cipher) {}

    /// Whether the output differs from the input, so that even an unchanged state must be written.
    fn has_separate_output(&self) -> bool {
        false
    }
}

/// Each message is a clause that can follow a colon. It includes its source's message.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Has the holder's lock record, if the store returns one.
    #[error("the state is locked")]
    Locked(Option<Box<LockInfo>>),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] terrane_http::Error),
    #[error(transparent)]
    Encryption(#[from] terrane_encryption::Error),
    #[error(transparent)]
    Postgres(#[from] ServerError),
    #[error("the connection to PostgreSQL failed ({0})")]
    PostgresConnection(#[source] io::Error),
    #[error("TLS cannot be set up ({0})")]
    Tls(#[from] rustls::Error),
    /// A transient error that has no source.
    #[error("{0}")]
    Unavailable(String),
    /// A permanent error that has no source.
    #[error("{0}")]
    Failed(String),
}

impl Retryable for StoreError {
    fn is_transient(&self) -> bool {
        match self {
            StoreError::Unavailable(_) => true,
            StoreError::Http(error) => error.is_transient(),
            StoreError::Postgres(error) => error.is_transient(),
            // rustls reports a rejected certificate as `InvalidData`.
            StoreError::PostgresConnection(error) => error.kind() != io::ErrorKind::InvalidData,
            StoreError::Locked(_)
            | StoreError::Io(_)
            | StoreError::Encryption(_)
            | StoreError::Tls(_)
            | StoreError::Failed(_) => false,
        }
    }
}

impl From<StoreError> for Diagnostic {
    fn from(error: StoreError) -> Diagnostic {
        Diagnostic::error("Backend request failed").detail(format!("The backend returned an error: {error}."))
    }
}

/// The retry count and backoff for transient errors.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    /// The user's retry count. `None` selects the default for the operation.
    pub max: Option<u32>,
    pub wait_min: Duration,
    pub wait_max: Duration,
}

impl Default for Retries {
    fn default() -> Retries {
        Retries { max: None, wait_min: Duration::from_secs(1), wait_max: Duration::from_secs(30) }
    }
}

impl Retries {
    const DEFAULT_COUNT: u32 = 2;
    /// With the default waits, about half a minute.
    const WRITE_COUNT: u32 = 5;

    pub(crate) fn run<T>(self, attempt: impl FnMut() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let policy = RetryPolicy {
            max_retries: self.max.unwrap_or(Retries::DEFAULT_COUNT),
            initial_delay: self.wait_min,
            delay_multiplier: 2,
            max_delay: self.wait_max,
        };
        policy.run(attempt)
    }

    pub(crate) fn disabled() -> Retries {
        Retries { max: Some(0), ..Retries::default() }
    }

    /// Raises the default retry count, because a failed write costs more than a failed read.
    pub(crate) fn for_writes(self) -> Retries {
        Retries { max: self.max.or(Some(Retries::WRITE_COUNT)), ..self }
    }
}
