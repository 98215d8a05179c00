//! How one kind of file is protected: a method to write with, and others that may still be read.

use std::sync::Arc;

use crate::envelope::{Envelope, Label};
use crate::method::Method;
use crate::{Error, Result};

/// The default leaves files as they are.
#[derive(Clone, Default)]
pub struct Cipher {
    /// The primary method, then the fallbacks.
    methods: Arc<[Arc<Method>]>,
}

pub struct Opened {
    pub plain: Vec<u8>,
    /// The file may not be protected as the configuration now asks, so it is worth writing again.
    pub outdated: bool,
}

impl Cipher {
    pub(crate) fn new(methods: Vec<Arc<Method>>) -> Cipher {
        Cipher { methods: methods.into() }
    }

    fn primary(&self) -> Option<&Method> {
        self.methods.first().map(|method| &**method).filter(|method| !method.is_unencrypted())
    }

    /// Whether what it writes is encrypted.
    pub fn encrypts(&self) -> bool {
        self.primary().is_some()
    }

    /// Starts deriving the key to write with on another thread, while the caller derives the one to read with.
    pub fn prepare_to_seal(&self) {
        if let Some(keys) = self.primary().and_then(|method| method.keys.clone()) {
            let _ = std::thread::Builder::new().spawn(move || keys.prepare());
        }
    }

    /// Only a state has a `label`.
    pub fn seal(&self, plain: Vec<u8>, label: Option<Label>) -> Result<Vec<u8>> {
        let Some(method) = self.primary() else { return Ok(plain) };
        method.seal(plain).map_err(|error| error.with_address(&method.address))?.write(label)
    }

    pub fn open(&self, file: Vec<u8>) -> Result<Opened> {
        let Some(envelope) = Envelope::read(&file)? else {
            self.check_plain_is_allowed()?;
            return Ok(Opened { plain: file, outdated: self.encrypts() });
        };
        let mut failures = Vec::new();
        for (index, method) in self.methods.iter().enumerate().filter(|(_, method)| !method.is_unencrypted()) {
            match method.open(&envelope) {
                Ok(plain) => return Ok(Opened { plain, outdated: index > 0 || !method.is_current(&envelope.meta) }),
                Err(error) => failures.push(error.with_address(&method.address)),
            }
        }
        if failures.is_empty() {
            return Err(Error::new(
                "it is encrypted, and neither an `encryption` block nor TF_ENCRYPTION gives a method to decrypt it",
            ));
        }
        Err(Error::AllMethodsFailed(failures))
    }

    /// Gives a state file as the primary method would have written it.
    pub fn renew(&self, file: Vec<u8>) -> Result<Vec<u8>> {
        let plain = self.open(file)?.plain;
        let label = Label::of(&plain);
        self.seal(plain, label)
    }

    /// Anyone who can write the file could have put plain data there.
    pub(crate) fn check_plain_is_allowed(&self) -> Result<()> {
        if !self.encrypts() || self.methods.iter().any(|method| method.is_unencrypted()) {
            return Ok(());
        }
        Err(Error::new("it is not encrypted, and no `fallback` block names an `unencrypted` method"))
    }
}
