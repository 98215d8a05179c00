//! Encrypts states, plans and journals in OpenTofu's format. Never knows what the bytes mean or where they are kept.
//!
//! [`Encryption::configure`] evaluates the `encryption` block and `TF_ENCRYPTION` into a [`Cipher`] for each kind of
//! file. No key is derived or fetched until one is used, and then only once.

mod aes;
mod cipher;
mod command;
mod declarations;
mod envelope;
mod error;
mod keys;
mod lines;
mod method;
mod setup;
#[cfg(test)]
mod tests;

pub use cipher::{Cipher, Opened};
pub use envelope::{Label, is_encrypted};
pub use error::Error;
use error::Result;
pub use lines::LineSealer;
pub use setup::{ENVIRONMENT_VARIABLE, Encryption};
