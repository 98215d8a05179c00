//! The ciphers of a root module, from its `encryption` block and `TF_ENCRYPTION`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::sync::OnceLock;

use terrane_config::{Config, Early, EarlyInputs};
use terrane_diagnostics::Diagnostic;
use terrane_encryption::{Cipher, ENVIRONMENT_VARIABLE, Encryption, is_encrypted};
use terrane_syntax::Block;

use crate::{Assignment, RawVariableValues, Result, RootModule};

/// Shared with the reader of remote states, which is created before the encryption is evaluated.
#[derive(Default)]
pub(crate) struct EncryptionCell {
    configured: OnceLock<Encryption>,
    disabled: Encryption,
}

impl EncryptionCell {
    pub(crate) fn get(&self) -> &Encryption {
        self.configured.get().unwrap_or(&self.disabled)
    }
}

impl RootModule {
    /// The result encrypts nothing until [`RootModule::set_up_encryption`] has found a configuration.
    pub(crate) fn get_encryption(&self) -> &Encryption {
        self.encryption.get()
    }

    fn get_encryption_variable(&self) -> Cow<'_, str> {
        self.environment.variables.get(OsStr::new(ENVIRONMENT_VARIABLE)).map_or_default(|text| text.to_string_lossy())
    }

    /// Whether encryption is declared but not evaluated yet.
    pub fn is_encryption_pending(&self, config: &Config) -> bool {
        self.encryption.configured.get().is_none() && self.is_encryption_declared(config)
    }

    pub fn is_encryption_declared(&self, config: &Config) -> bool {
        !config.root().module.encryption.is_empty() || !self.get_encryption_variable().trim().is_empty()
    }

    /// The first `config` that declares encryption determines the keys of this root module.
    pub fn set_up_encryption(&self, config: &Config, variables: &[Assignment]) -> Result<()> {
        if !self.is_encryption_pending(config) {
            return Ok(());
        }
        self.with_static_inputs(variables, |inputs| self.configure_encryption(config, inputs))?
    }

    /// `values` can include answers to prompts.
    pub(crate) fn set_up_encryption_with_values(&self, config: &Config, values: &RawVariableValues<'_>) -> Result<()> {
        self.with_variable_values(&|| Ok(values), |inputs| self.configure_encryption(config, inputs))?
    }

    /// Prepares to read a file with `content`. An unencrypted file is usable even if the configuration has errors.
    pub fn set_up_encryption_for_file(&self, content: &[u8], variables: &[Assignment]) -> Result<()> {
        match self.with_root_config(|config| self.set_up_encryption(config, variables)) {
            Ok(result) => result,
            Err(errors) if is_encrypted(content) || !self.get_encryption_variable().is_empty() => Err(errors),
            Err(_) => Ok(()),
        }
    }

    fn configure_encryption(&self, config: &Config, inputs: EarlyInputs<'_>) -> Result<()> {
        let encryption = self.evaluate_encryption(config, inputs)?;
        self.encryption.configured.get_or_init(|| encryption);
        Ok(())
    }

    /// Evaluates the `encryption` blocks and `TF_ENCRYPTION`, without changing the keys of this root module.
    pub fn evaluate_encryption(&self, config: &Config, inputs: EarlyInputs<'_>) -> Result<Encryption> {
        evaluate_sources(config, &config.root().module.encryption, &self.get_encryption_variable(), inputs)
    }

    /// Evaluates only `text`, which has the syntax of `TF_ENCRYPTION`.
    pub fn evaluate_encryption_text(config: &Config, text: &str, inputs: EarlyInputs<'_>) -> Result<Encryption> {
        evaluate_sources(config, &[], text, inputs)
    }

    /// `summary` is that of the error.
    pub fn decrypt_state(&self, content: Vec<u8>, summary: &str) -> Result<Vec<u8>, Diagnostic> {
        decrypt_file(&self.get_encryption().state, content, summary)
    }
}

fn evaluate_sources(config: &Config, blocks: &[Block], text: &str, inputs: EarlyInputs<'_>) -> Result<Encryption> {
    let evaluator = Early::new(config, inputs, "Dynamic value in static context");
    Encryption::configure(blocks, text, inputs.context, &evaluator.scope(0))
}

pub(crate) fn decrypt_file(cipher: &Cipher, content: Vec<u8>, summary: &str) -> Result<Vec<u8>, Diagnostic> {
    match cipher.open(content) {
        Ok(opened) => Ok(opened.plain),
        Err(error) => Err(Diagnostic::error(summary).detail(format!("The file cannot be used: {error}."))),
    }
}
