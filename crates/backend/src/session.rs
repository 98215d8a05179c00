//! One command's use of a state, from taking the lock to releasing it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use terrane_addr::AbsInstance;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_encryption::Cipher;
use terrane_state::{Edit, Intent, IntentId, State, StateSink};

use crate::recovery::{self, RecoveryFiles};
use crate::state_paths::StatePaths;
use crate::state_writer::{StateWriter, VersionSource, lock_ignoring_poison};
use crate::{Store, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Like `Read`, but objects may come without their attributes: enough to list addresses or outputs.
    Outline,
    /// Takes no lock and changes nothing.
    Read,
    /// For `plan`, `apply` and the commands that edit a state.
    Write,
    /// For `state push` and the destination of a migration. Tolerates the errors that replacing the state fixes.
    Overwrite,
}

impl Access {
    pub(crate) fn allows_writes(self) -> bool {
        matches!(self, Access::Write | Access::Overwrite)
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub access: Access,
    /// The directory of `errored.tfstate`.
    pub working_dir: &'a Path,
    /// `.terraform` or `TF_DATA_DIR`. Holds the journal of a remote state.
    pub data_dir: &'a Path,
    /// `-lock-timeout`, or `None` for `-lock=false`.
    pub lock: Option<Duration>,
    /// For the lock record: `OperationTypeApply`, `OperationTypePlan`, `state-rm` and so on.
    pub operation: &'a str,
    /// Polled while waiting for the lock.
    pub interrupted: &'a dyn Fn() -> bool,
    /// For the state and for every file that holds a part of it.
    pub cipher: Option<&'a Cipher>,
}

impl<'a> Request<'a> {
    /// Returns a request for the current directory, with a lock timeout of zero.
    pub fn new(access: Access, data_dir: &'a Path) -> Request<'a> {
        Request {
            access,
            working_dir: Path::new(""),
            data_dir,
            lock: Some(Duration::ZERO),
            operation: "",
            interrupted: &|| false,
            cipher: None,
        }
    }
}

/// Dropping a session finishes it, but discards the diagnostics of [`Session::finish`].
pub struct Session {
    initial_state: Arc<State>,
    exists: bool,
    has_conflict: bool,
    recovery_files: Mutex<RecoveryFiles>,
    writer: Arc<StateWriter>,
}

impl Session {
    /// Locks and reads the state, and recovers an interrupted run. May return warnings together with a session.
    pub fn open(mut store: Box<dyn Store>, request: Request<'_>) -> (Option<Session>, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let paths = StatePaths::new(&*store, &request);
        let cipher = request.cipher.cloned().unwrap_or_default();
        let mut held_lock = None;
        if request.access.allows_writes()
            && let Some(timeout) = request.lock
        {
            let result = lock::acquire(&mut *store, &request, &paths.journal, timeout, &mut diagnostics);
            let Some(acquired) = diagnostics.take(result) else { return (None, diagnostics) };
            held_lock = Some(acquired);
        }

        let result = recovery::load_state(&mut *store, &paths, &cipher, request.access, &mut diagnostics);
        let Some(loaded) = diagnostics.take(result) else {
            diagnostics.extend(held_lock.and_then(|held_lock| lock::release(&mut *store, &held_lock).err()));
            return (None, diagnostics);
        };
        let should_store = held_lock.is_some() && !loaded.recovery_files.can_defer;
        let session = Session {
            initial_state: loaded.state.clone(),
            exists: loaded.stored.exists || loaded.is_recovered,
            has_conflict: loaded.has_conflict,
            recovery_files: loaded.recovery_files.into(),
            writer: StateWriter::new(store, held_lock, paths, cipher, request.access, loaded.stored, loaded.state),
        };
        if should_store && let Err(error) = session.store_recovered_state() {
            diagnostics.push(Diagnostic::warning("The recovered state is not stored yet").detail(error.detail.clone()));
        }
        (Some(session), diagnostics)
    }

    /// The state as it was when the session opened; empty, with no lineage, if there was none.
    pub fn state(&self) -> &State {
        &self.initial_state
    }

    /// Whether there was a state when the session opened.
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// Whether `errored.tfstate` has objects that the state lacks. A session with [`Access::Write`] never does.
    pub fn has_conflict(&self) -> bool {
        self.has_conflict
    }

    /// Whether an apply or an edit has started in this session.
    pub fn is_modified(&self) -> bool {
        self.writer.is_modified()
    }

    /// Whether the current state has unresolved records. Does not copy the state.
    pub fn has_unresolved(&self) -> bool {
        self.writer.has_unresolved()
    }

    /// Stores the recovered state, if any, and removes the files that it was recovered from.
    pub fn store_recovered_state(&self) -> Result<(), Diagnostic> {
        let mut recovery_files = lock_ignoring_poison(&self.recovery_files);
        if recovery_files.is_empty() {
            return self.writer.check_writable();
        }
        self.writer.store_initial_state(|| recovery_files.clear())
    }

    /// Before the first change, stores the recovered state, because the new journal takes the path of the old one.
    fn prepare_change(&self) -> Result<(), Diagnostic> {
        if self.writer.is_modified() { Ok(()) } else { self.store_recovered_state() }
    }

    /// Stores `state` immediately, if it differs, with the session's lineage and next serial.
    pub fn replace(&self, state: State) -> Result<(), Diagnostic> {
        self.store_recovered_state()?;
        self.writer.replace(state, VersionSource::Session)
    }

    /// Stores `state` immediately with its own lineage and serial. Without `force`, rejects another lineage, a lower
    /// serial, and different content with the same serial. The unresolved creates of the stored state are always
    /// retained.
    pub fn push(&self, mut state: State, force: bool) -> Result<(), Diagnostic> {
        let current = self.current();
        state.inherit_unresolved(&current);
        if !force {
            check_successor(&current, &state)?;
        }
        self.store_recovered_state()?;
        self.writer.replace(state, VersionSource::PushedState)
    }

    /// Takes a snapshot immediately, as the background thread does a few seconds after each change.
    pub fn take_snapshot(&self) {
        self.writer.take_snapshot();
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.writer.clone())
    }

    /// Stores the state if it changed, removes the journal and unlocks. If the state cannot be stored, it goes to
    /// `errored.tfstate` and the journal stays.
    #[must_use]
    pub fn finish(self) -> Diagnostics {
        self.writer.finish()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.writer.finish();
    }
}

impl StateSink for Session {
    fn rebase(&self, state: &State, imported: &[AbsInstance]) -> Result<(), Diagnostic> {
        self.prepare_change()?;
        self.writer.rebase(state, imported)
    }

    fn record_intent(&self, intent: Intent) -> Result<IntentId, Diagnostic> {
        self.prepare_change()?;
        self.writer.record_intent(intent)
    }

    fn record(&self, completed_intent: Option<IntentId>, edits: Vec<Edit>) -> Result<(), Diagnostic> {
        self.prepare_change()?;
        self.writer.record_outcome(completed_intent, edits)
    }

    fn current(&self) -> State {
        self.writer.get_current_state()
    }
}

/// Ends a session from any thread, for a second Ctrl-C.
#[derive(Clone)]
pub struct Stopper(Arc<StateWriter>);

impl Stopper {
    /// Syncs the journal, then waits briefly for the store to save the state and release the lock. The process should
    /// exit next. The next command completes any remaining work.
    pub fn stop_now(&self) -> Diagnostics {
        self.0.stop_now()
    }
}

fn check_successor(current: &State, new: &State) -> Result<(), Diagnostic> {
    let detail = if current.is_empty() {
        return Ok(());
    } else if !current.lineage.is_empty() && !new.lineage.is_empty() && new.lineage != current.lineage {
        format!("Its lineage is {:?}, but that of the stored state is {:?}.", new.lineage, current.lineage)
    } else if new.serial < current.serial {
        format!("Its serial is {}, but the stored state has already reached {}.", new.serial, current.serial)
    } else if new.serial == current.serial && !new.same_content(current) {
        format!("It differs from the stored state, yet both have the serial {}.", new.serial)
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("Failed to write state")
        .detail(format!("The given state does not follow from the stored one. {detail}"))
        .help("Use -force to overwrite the stored state anyway."))
}
