//! Reads, decrypts and validates the state in a store.

use std::sync::Arc;

use terrane_diagnostics::Diagnostic;
use terrane_encryption::{Cipher, Label};
use terrane_state::{DecodeError, State};

use crate::{Access, Store};

const MAX_BLANK_BYTES: usize = 1024;

/// The contents of a store when a session opens.
pub struct StoredState {
    /// Empty if the store has no state.
    pub state: Arc<State>,
    pub exists: bool,
    /// Writing the state again would encrypt it with another method or key.
    pub has_outdated_encryption: bool,
}

/// With [`Access::Outline`], objects have no attributes.
pub fn read_state(store: &mut dyn Store, cipher: &Cipher, access: Access) -> Result<StoredState, Diagnostic> {
    let (file, has_outdated_encryption) = read_file(store, cipher)?;
    let state = file.map(|file| decode_state(&file, store, cipher, access)).transpose()?.flatten();
    Ok(StoredState { exists: state.is_some(), state: Arc::new(state.unwrap_or_default()), has_outdated_encryption })
}

/// Encrypts `encoded`, the encoding of `state`, and labels it with the lineage and serial.
pub fn encrypt_state(cipher: &Cipher, encoded: Vec<u8>, state: &State) -> Result<Vec<u8>, terrane_encryption::Error> {
    let label = Label { serial: state.serial, lineage: state.lineage.to_string() };
    cipher.seal(encoded, Some(label))
}

fn build_load_error(detail: String) -> Diagnostic {
    Diagnostic::error("Error loading state").detail(detail)
}

/// Returns the decrypted file, and whether its encryption is outdated.
fn read_file(store: &mut dyn Store, cipher: &Cipher) -> Result<(Option<Vec<u8>>, bool), Diagnostic> {
    let location = store.location();
    let result = store
        .retries()
        .run(|| tracing::debug_span!("read_state", location = %store.location()).in_scope(|| store.read()));
    let result =
        result.map_err(|error| build_load_error(format!("The state at {location} cannot be read: {error}.")))?;
    let opened = match result {
        Some(file) if cipher.encrypts() && is_blank(&file) => return Ok((Some(file), true)),
        Some(file) if !file.trim_ascii().is_empty() => cipher.open(file).map_err(|error| {
            build_load_error(format!("The state at {location} cannot be used: {error}. terrane has left it as it is.")).help(
                "To change how a state is encrypted, keep the method that it was written with in a `fallback` block \
                 until the next apply.",
            )
        })?,
        empty => return Ok((empty, false)),
    };
    if opened.outdated {
        store.renew_backup_with(cipher);
    }
    Ok((Some(opened.plain), opened.outdated))
}

/// Whether `file` is the empty state of a new workspace. It has no secrets and is equivalent to a deleted state, so it
/// is accepted unencrypted.
fn is_blank(file: &[u8]) -> bool {
    file.len() <= MAX_BLANK_BYTES && State::decode(file).is_ok_and(|state| state.same_content(&State::default()))
}

fn decode_state(bytes: &[u8], store: &dyn Store, cipher: &Cipher, access: Access) -> Result<Option<State>, Diagnostic> {
    let location = store.location();
    let result = if access == Access::Outline { State::decode_outline(bytes) } else { State::decode(bytes) };
    let error = match result {
        Ok(state) => return Ok(Some(state)),
        Err(error) => error,
    };
    let backup = store.backup_path().and_then(|path| {
        let file = std::fs::read(&path).ok()?;
        let instance_count = match cipher.open(file.clone()) {
            Err(_) if terrane_encryption::is_encrypted(&file) => return Some((path, "encrypted".into())),
            opened => State::decode_outline(&opened.map_or(file, |opened| opened.plain)).ok()?.instances().count(),
        };
        (instance_count > 0).then_some((path, instance_count.to_string()))
    });
    let restore_help = match (&error, backup) {
        (DecodeError::Empty, backup) if backup.is_none() || access == Access::Overwrite => return Ok(None),
        (DecodeError::Empty | DecodeError::Damaged(_), Some((path, instance_count))) => format!(
            "To restore it, copy `{}` over it: that is the state before the last change, with {instance_count} resource \
             instance(s).",
            path.display()
        ),
        (DecodeError::Damaged(_), None) => "To restore it, put an earlier copy in its place.".into(),
        _ => {
            let detail = format!("The state at {location} cannot be used: {error}.");
            return Err(Diagnostic::error("Unsupported state file format").detail(detail));
        }
    };
    Err(build_load_error(format!("The state at {location} is damaged: {error}. terrane has left it as it is."))
        .help(format!("{restore_help} To start afresh on purpose, forgetting every object, delete it.")))
}
