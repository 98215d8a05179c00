//! Writes `errored.tfstate` when the final write to the store fails.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use terrane_diagnostics::Diagnostic;
use terrane_encryption::Cipher;
use terrane_state::State;
use terrane_sys::files;

use crate::listing::format_list;
use crate::state_paths::StatePaths;
use crate::stored::encrypt_state;

/// Writes `state` to a private file and adds its path to `error`. Never prints the state, which has secrets.
pub fn write_errored_state(
    error: Diagnostic,
    state: &State,
    stored: &State,
    paths: &StatePaths,
    cipher: &Cipher,
) -> Diagnostic {
    let bytes = encrypt_state(cipher, state.encode_with_origin(Some(&paths.format_origin())), state);
    let fallback_path = std::env::temp_dir().join(StatePaths::ERRORED_STATE_FILE);
    let result = bytes.map_err(io::Error::other).and_then(|bytes| {
        write_new_file(&paths.errored_state, &bytes).or_else(|_| write_new_file(&fallback_path, &bytes))
    });
    let (outcome, help) = match result {
        Ok(path) if path == paths.errored_state => (
            format!("Nothing is lost: the new state is in `{}`.", path.display()),
            "Keep that file. Once the backend works again, the next plan or apply here stores it. From another \
             directory, use `terrane state push` on a copy."
                .to_owned(),
        ),
        Ok(path) => (
            format!("Nothing is lost: the new state is in `{}`.", path.display()),
            format!("Once the backend works again, store it with `terrane state push {}`.", path.display()),
        ),
        Err(error) => (
            format!(
                "It could not be written to `{}` either: {error}. The stored state lacks:{}",
                paths.errored_state.display(),
                format_list(state.objects_missing_from(stored).iter().map(|missing| &missing.addr))
            ),
            format!("Keep `{}`: the next plan or apply here recovers what it holds.", paths.journal.display()),
        ),
    };
    let detail = format!("{}\n\n{outcome}", error.detail);
    error.detail(detail).help(help)
}

/// Uses a random name if `path` exists, because that file may be the only record of another run.
fn write_new_file(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new()
        .prefix("errored-")
        .suffix(".tfstate")
        .tempfile_in(files::get_parent_directory(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    let written_path = match file.persist_noclobber(path) {
        Ok(_) => path.to_owned(),
        Err(error) => error.file.keep()?.1,
    };
    let _ = files::sync_parent_directory(path);
    Ok(written_path)
}
