//! Loads the stored state and recovers an interrupted run from its journal and `errored.tfstate`. Never writes a state.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_addr::AbsInstance;
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics};
use terrane_encryption::{Cipher, Label};
use terrane_state::State;
use terrane_state::journal::Journal;
use terrane_sys::files::{self, ignore_not_found};

use crate::listing::format_list;
use crate::state_paths::StatePaths;
use crate::stored::{self, StoredState};
use crate::{Access, Store, journal_file};

pub struct LoadedState {
    pub stored: StoredState,
    /// The stored state with the recovered changes.
    pub state: Arc<State>,
    pub is_recovered: bool,
    /// `errored.tfstate` has objects that are missing from `state`.
    pub has_conflict: bool,
    pub recovery_files: RecoveryFiles,
}

/// The files of an earlier run. They may be cleared only after the store has the recovered state.
#[derive(Default)]
pub struct RecoveryFiles {
    files: Vec<RecoveryFile>,
    /// Another run has stored a state since, so a command that changes nothing does not write.
    pub can_defer: bool,
}

struct RecoveryFile {
    path: PathBuf,
    /// Whether the recovered state has all of the file's contents.
    is_applied: bool,
}

impl RecoveryFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    fn add_file(&mut self, path: &Path, is_applied: bool) {
        self.files.push(RecoveryFile { path: path.to_owned(), is_applied });
    }

    /// Removes the files that were applied completely, and renames the others to `*.unused`.
    pub fn clear(&mut self) -> io::Result<()> {
        for RecoveryFile { path, is_applied } in &self.files {
            if *is_applied {
                ignore_not_found(fs_err::remove_file(path))?;
            } else {
                let unused_path =
                    files::append_suffix(path, &format!(".{}.unused", jiff::Timestamp::now().as_second()));
                ignore_not_found(fs_err::rename(path, unused_path))?;
            }
        }
        self.files.clear();
        Ok(())
    }
}

pub fn load_state(
    store: &mut dyn Store,
    paths: &StatePaths,
    cipher: &Cipher,
    access: Access,
    diagnostics: &mut Diagnostics,
) -> Result<LoadedState, Diagnostic> {
    // In this order, a reader without a lock cannot miss both a journal and the state that is recovered from it.
    let journal = journal_file::read_abandoned(&paths.journal)
        .map_err(|error| build_unusable_file_error(&paths.journal, &error))?;
    let errored_file = ignore_not_found(std::fs::read(&paths.errored_state))
        .map_err(|error| build_unusable_file_error(&paths.errored_state, &error))?;
    // Recovery compares attributes, which an outline omits.
    let needs_recovery = journal.is_some() || errored_file.is_some();
    let read_access = if access == Access::Outline && needs_recovery { Access::Read } else { access };
    let stored = stored::read_state(store, cipher, read_access)?;

    let mut recovery = Recovery {
        paths,
        cipher,
        stored: &stored.state,
        state: None,
        replayed_from: None,
        recovery_files: RecoveryFiles::default(),
    };
    if let Some(bytes) = journal {
        recovery.recover_journal(bytes, diagnostics)?;
    }
    let mut has_conflict = false;
    if let Some(bytes) = errored_file
        && let Err(error) = recovery.recover_errored_state(bytes, diagnostics)
    {
        if access == Access::Write {
            return Err(error);
        }
        has_conflict = true;
        diagnostics.push(Diagnostic::warning(&error.summary).detail(&error.detail));
    }
    let Recovery { state, recovery_files, .. } = recovery;
    let recovered = state.filter(|state| !state.same_content(&stored.state));
    let is_recovered = recovered.is_some();
    let state = recovered.map_or(stored.state.clone(), Arc::new);
    Ok(LoadedState { stored, state, is_recovered, has_conflict, recovery_files })
}

fn build_unusable_file_error(path: &Path, reason: &dyn Display) -> Diagnostic {
    Diagnostic::error("Cannot recover an interrupted run")
        .detail(format!(
            "`{}` may list objects that are missing from the state, but it is unusable: {reason}.",
            path.display()
        ))
        .help("Review its contents, then move it to another path.")
}

fn build_decryption_error(path: &Path, reason: &terrane_encryption::Error) -> Diagnostic {
    build_unusable_file_error(path, reason)
        .help("Add the method that the interrupted run encrypted with, as a `fallback` block.")
}

struct Recovery<'a> {
    paths: &'a StatePaths,
    cipher: &'a Cipher,
    stored: &'a State,
    state: Option<State>,
    /// The serial at which the journal's run began, if no other run has stored a state since.
    replayed_from: Option<u64>,
    recovery_files: RecoveryFiles,
}

impl Recovery<'_> {
    fn recover_journal(&mut self, file: Vec<u8>, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let path = &self.paths.journal;
        let bytes = self.cipher.open_lines(file).map_err(|error| build_decryption_error(path, &error))?;
        let Some(journal) = Journal::decode(&bytes).map_err(|error| build_unusable_file_error(path, &error))? else {
            self.recovery_files.add_file(path, true);
            return Ok(());
        };
        if journal.damaged > 0 {
            diagnostics.push(Diagnostic::warning("The journal is damaged").detail(format!(
                "{} line(s) of `{}` cannot be read, as after a power cut. The state may lack what they recorded.",
                journal.damaged,
                path.display()
            )));
        }
        // The header's backend and workspace are not compared: the journal's path implies both, and it stays correct
        // when a local state is opened from another directory.
        let is_intact = journal.damaged == 0;
        let is_applied = if journal.continues(self.stored) {
            self.replay_journal(journal, diagnostics);
            true
        } else {
            self.record_untracked_creates(journal, diagnostics)
        };
        self.recovery_files.add_file(path, is_applied && is_intact);
        Ok(())
    }

    fn replay_journal(&mut self, journal: Journal, diagnostics: &mut Diagnostics) {
        self.replayed_from = Some(journal.header.serial);
        let state = journal.replay_over(self.stored.clone());
        if !state.same_content(self.stored) {
            self.use_recovered_state(state, "its journal", diagnostics);
        }
    }

    /// Increments the serial, so that a plan saved before the interrupted run is stale.
    fn use_recovered_state(&mut self, state: State, source: &str, diagnostics: &mut Diagnostics) {
        diagnostics.retain(|warning| !warning.has_code(DiagnosticCode::StateRecovered));
        let warning =
            Diagnostic::warning("Recovered the work of an interrupted run").with_code(DiagnosticCode::StateRecovered);
        diagnostics.push(warning.detail(format!(
            "An earlier command ended before it had stored its state. What it did was taken from {source}."
        )));
        self.state = Some(State { serial: self.stored.serial.saturating_add(1), ..state });
    }

    /// For a state that another run has stored: adds the journal's creates as unresolved records. Returns whether the
    /// stored state already accounts for all of them.
    fn record_untracked_creates(&mut self, journal: Journal, diagnostics: &mut Diagnostics) -> bool {
        let mut state = self.stored.clone();
        let added = state.merge_unresolved(journal.list_untracked_creates(self.stored));
        if state.unresolved == self.stored.unresolved {
            return true;
        }
        self.report_added_records(&self.paths.journal, &added, diagnostics);
        self.state = Some(state);
        self.recovery_files.can_defer = true;
        false
    }

    fn report_added_records(&self, source: &Path, added: &[AbsInstance], diagnostics: &mut Diagnostics) {
        if added.is_empty() {
            return;
        }
        diagnostics.push(Diagnostic::warning("The state has changed since an interrupted run").detail(format!(
            "Another command has replaced the state at {}, so `{}` was not applied to it. The interrupted run created \
             or was creating these objects, which the state lacks:{}",
            self.paths.location,
            source.display(),
            format_list(added.iter())
        )));
    }

    fn recover_errored_state(&mut self, file: Vec<u8>, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
        let path = &self.paths.errored_state;
        let may_be_newer = Label::of(&file).is_some_and(|Label { serial, lineage }| {
            self.stored.lineage.is_empty() || (lineage == self.stored.lineage && serial >= self.stored.serial)
        });
        let bytes = match self.cipher.open(file) {
            Ok(opened) => opened.plain,
            Err(error) if may_be_newer => return Err(build_decryption_error(path, &error)),
            Err(_) => return Ok(()),
        };
        // terrane writes `errored.tfstate` atomically, so a file that does not parse is from another program.
        let Ok((errored_state, origin)) = State::decode_with_origin(&bytes) else { return Ok(()) };
        let same_lineage = errored_state.lineage == self.stored.lineage;
        match origin {
            Some(origin) if origin == self.paths.format_origin() => {}
            // The state may have been migrated, or be addressed by another path.
            Some(_) if same_lineage => return self.check_no_missing_objects(&errored_state),
            // A file from Terraform or OpenTofu has no origin, and may have been handled long ago.
            None if same_lineage && errored_state.serial >= self.stored.serial => {
                return self.check_no_missing_objects(&errored_state);
            }
            _ => return Ok(()),
        }
        // A journal that begins at the file's serial or later is from a later run, in another working directory.
        let is_newer = errored_state.serial > self.replayed_from.unwrap_or(self.stored.serial);
        let is_applied = if errored_state.same_content(self.stored) {
            true
        } else if is_newer && (same_lineage || self.stored.lineage.is_empty()) {
            self.use_recovered_state(errored_state, &format!("`{}`", path.display()), diagnostics);
            self.recovery_files.can_defer = false;
            true
        } else {
            self.check_no_missing_objects(&errored_state)?;
            let added = self.state.get_or_insert_with(|| self.stored.clone()).inherit_unresolved(&errored_state);
            self.report_added_records(path, &added, diagnostics);
            self.recovery_files.can_defer |= !added.is_empty() && self.replayed_from.is_none();
            false
        };
        self.recovery_files.add_file(path, is_applied);
        Ok(())
    }

    fn check_no_missing_objects(&self, errored_state: &State) -> Result<(), Diagnostic> {
        let missing = errored_state.objects_missing_from(self.state.as_ref().unwrap_or(self.stored));
        if missing.is_empty() {
            return Ok(());
        }
        let path = self.paths.errored_state.display();
        Err(Diagnostic::error("errored.tfstate contains resources missing from the backend state")
            .detail(format!(
                "`{path}` is from a run that could not store its state. The state at {} may have changed since, so \
                 terrane does not choose between them. Continuing could create these objects a second time:{}",
                self.paths.location,
                format_list(missing.iter().map(|missing| &missing.addr))
            ))
            .help(format!(
                "If that file is right, store it with `terrane state push -force {path}`. If the stored state is, \
                 move the file away and import the objects that still exist."
            )))
    }
}
