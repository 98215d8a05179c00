//! Reads state files that the user names, outside any backend.

use std::path::Path;

use terrane_diagnostics::Diagnostic;
use terrane_state::{DecodeError, State};

use crate::{RootModule, map_to_diagnostic};

pub const READ_STATE_FAILED: &str = "Failed to read the state file";

impl RootModule {
    pub fn read_state_file(&self, path: &Path) -> Result<State, Diagnostic> {
        let content =
            fs_err::read(self.environment.resolve_path(path)).map_err(map_to_diagnostic(READ_STATE_FAILED))?;
        self.decode_state(&content, &path.display().to_string(), READ_STATE_FAILED)
    }

    /// Decodes a plain or encrypted state. An error has `summary`, and names `source_name`.
    pub fn decode_state(&self, content: &[u8], source_name: &str, summary: &str) -> Result<State, Diagnostic> {
        let decoded = match State::decode(content) {
            Err(DecodeError::Encrypted) => State::decode(&self.decrypt_state(content.to_vec(), summary)?),
            decoded => decoded,
        };
        decoded.map_err(|error| Diagnostic::error(summary).detail(format!("{source_name}: {error}")))
    }
}
