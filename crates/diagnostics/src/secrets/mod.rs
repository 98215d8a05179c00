//! Finds copies of sensitive strings in what is printed. [`Redactor`] holds the logic, and the functions here apply it
//! to the secrets of this process.

mod classify;
mod encoding;
mod fields;
mod patterns;
mod redactor;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use classify::{Context, Origin, looks_generated};
pub use redactor::{Matches, PLACEHOLDER, Redactor, SecretSubset};

/// The guard must be dropped before anything is logged, because the logger takes this lock.
pub fn lock_redactor() -> MutexGuard<'static, Redactor> {
    static REDACTOR: LazyLock<Mutex<Redactor>> = LazyLock::new(Mutex::default);
    REDACTOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Registers a secret that is not part of a value, such as a backend's password.
pub fn register(secret: &str) {
    lock_redactor().register(secret, Origin::Credential);
}

/// Replaces the secrets in free text.
pub fn redact(text: &str) -> Cow<'_, str> {
    redact_in(text, Context::FreeText)
}

pub fn redact_in(text: &str, context: Context) -> Cow<'_, str> {
    lock_redactor().redact(text, context)
}
