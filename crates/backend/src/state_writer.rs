//! Persists a changing state: to the journal immediately, to the store in periodic snapshots, and in a final write.
//! Knows nothing of recovery: its session clears the files of earlier runs before the first change.

use std::io::{self, ErrorKind};
use std::sync::mpsc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use terrane_addr::AbsInstance;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_encryption::Cipher;
use terrane_http::Retryable;
use terrane_state::journal::{Fingerprint, Header, Record};
use terrane_state::{Edit, Intent, IntentId, JournaledState, State};
use terrane_sys::files::ignore_not_found;

use crate::errored_state::write_errored_state;
use crate::journal_file::JournalFile;
use crate::lock::{self, HeldLock};
use crate::lock_marker::LockMarker;
use crate::state_paths::StatePaths;
use crate::stored::{StoredState, encrypt_state};
use crate::{Access, Retries, Store, StoreError};

/// The delay from a change to the start of its snapshot. Leaves time to encode and send it within five seconds.
const SNAPSHOT_DELAY: Duration = Duration::from_secs(if cfg!(test) { 3600 } else { 3 });

/// How long a second Ctrl-C waits for the store.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Encoding an output recurses as deeply as its value is nested.
const STACK_BYTES: usize = 64 << 20;

/// Lock order: `storage`, then `working_state`. `working_state` is never locked during a call to the store.
pub struct StateWriter {
    paths: StatePaths,
    cipher: Cipher,
    access: Access,
    lock_marker: Option<Arc<LockMarker>>,
    working_state: Mutex<WorkingState>,
    /// Signals that `WorkingState::is_dirty` or `WorkingState::is_closed` was set.
    wakeup: Condvar,
    storage: Mutex<Storage>,
}

/// The in-memory state and its journal.
struct WorkingState {
    initial: Arc<State>,
    /// Created by the first change, so that a read-only command never copies the state.
    journaled: Option<JournaledState>,
    lineage: String,
    /// The serial of the last state that the store accepted.
    serial: u64,
    journal: Option<JournalFile>,
    /// The random prefix of each [`Intent::id`].
    run_id: String,
    intent_count: u64,
    is_dirty: bool,
    is_closed: bool,
    /// The permanent error of the last snapshot, if it had one.
    snapshot_error: Option<Diagnostic>,
}

/// The store, its lock and its known contents.
struct Storage {
    store: Box<dyn Store>,
    lock: Option<HeldLock>,
    /// The last state that the store accepted.
    saved: Arc<State>,
    /// The store may not hold `saved`: it has no state yet, its encryption is outdated, or a write returned an error
    /// but may have been applied.
    needs_write: bool,
    is_released: bool,
}

/// The source of the lineage and serial of a state that is passed to [`StateWriter::replace`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VersionSource {
    /// The session's lineage and next serial.
    Session,
    /// Those of the new state. As in Terraform, the serial is incremented if the stored content changes.
    PushedState,
}

/// A panic on one thread must not prevent another from saving the state.
pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WorkingState {
    fn get_or_init_journaled(&mut self) -> &mut JournaledState {
        self.journaled.get_or_insert_with(|| JournaledState::new(State::clone(&self.initial)))
    }

    fn copy_state(&self) -> State {
        self.journaled.as_ref().map_or_else(|| State::clone(&self.initial), JournaledState::snapshot)
    }

    fn get_or_init_lineage(&mut self) -> String {
        if self.lineage.is_empty() {
            self.lineage = uuid::Uuid::new_v4().to_string();
        }
        self.lineage.clone()
    }
}

impl StateWriter {
    /// `initial` is the state to start from: that of `stored`, or a recovered one.
    pub fn new(
        store: Box<dyn Store>,
        lock: Option<HeldLock>,
        paths: StatePaths,
        cipher: Cipher,
        access: Access,
        stored: StoredState,
        initial: Arc<State>,
    ) -> Arc<StateWriter> {
        let working_state = WorkingState {
            lineage: initial.lineage.clone(),
            serial: stored.state.serial,
            initial,
            journaled: None,
            journal: None,
            run_id: hex::encode(&uuid::Uuid::new_v4().as_bytes()[8..]),
            intent_count: 0,
            is_dirty: false,
            is_closed: false,
            snapshot_error: None,
        };
        let needs_write = !stored.exists || stored.has_outdated_encryption || store.has_separate_output();
        let lock_marker = lock.as_ref().and_then(|lock| lock.marker.clone());
        let storage = Storage { store, lock, saved: stored.state, needs_write, is_released: false };
        Arc::new(StateWriter {
            paths,
            cipher,
            access,
            lock_marker,
            working_state: working_state.into(),
            wakeup: Condvar::new(),
            storage: storage.into(),
        })
    }

    fn lock_working_state(&self) -> MutexGuard<'_, WorkingState> {
        lock_ignoring_poison(&self.working_state)
    }

    fn lock_writable_storage(&self) -> Result<MutexGuard<'_, Storage>, Diagnostic> {
        let storage = lock_ignoring_poison(&self.storage);
        if !self.access.allows_writes() || storage.is_released {
            return Err(build_closed_error());
        }
        Ok(storage)
    }

    pub fn check_writable(&self) -> Result<(), Diagnostic> {
        self.lock_writable_storage().map(drop)
    }

    pub fn get_current_state(&self) -> State {
        let working = self.lock_working_state();
        match &working.journaled {
            Some(journaled) => {
                State { lineage: working.lineage.clone(), serial: working.serial, ..journaled.snapshot() }
            }
            None => working.copy_state(),
        }
    }

    pub fn is_modified(&self) -> bool {
        self.lock_working_state().journaled.is_some()
    }

    pub fn has_unresolved(&self) -> bool {
        let working = self.lock_working_state();
        working.journaled.as_ref().map_or(!working.initial.unresolved.is_empty(), JournaledState::has_unresolved)
    }

    /// Stores the initial state if it is not the stored one, and then calls `cleanup`. No other thread can release
    /// the state lock until `cleanup` returns.
    pub fn store_initial_state(&self, cleanup: impl FnOnce() -> io::Result<()>) -> Result<(), Diagnostic> {
        let mut storage = self.lock_writable_storage()?;
        if !Arc::ptr_eq(&self.lock_working_state().initial, &storage.saved) {
            let retries = storage.store.retries();
            self.save_working_state(&mut storage, retries).map_err(|error| self.build_write_error(&error))?;
        }
        cleanup().map_err(|error| self.build_write_error(&error.into()))
    }

    pub fn rebase(self: &Arc<Self>, state: &State, imported: &[AbsInstance]) -> Result<(), Diagnostic> {
        let edits = self.lock_working_state().get_or_init_journaled().compute_rebase_edits(state, imported);
        self.record_outcome(None, edits)
    }

    /// Once this returns `Ok`, killing the process cannot lose the intent, so its operation may start.
    pub fn record_intent(self: &Arc<Self>, intent: Intent) -> Result<IntentId, Diagnostic> {
        let mut working = self.begin_change();
        if let Some(error) = &working.snapshot_error {
            return Err(error.clone());
        }
        if working.is_closed {
            return Err(build_closed_error());
        }
        working.intent_count += 1;
        let id = IntentId(working.intent_count);
        let record = Record::Intent(id, Intent { id: Some(format!("{}-{}", working.run_id, id.0).into()), ..intent });
        self.append_to_journal(&mut working, &record)?;
        self.apply_record(&mut working, record);
        Ok(id)
    }

    /// Applies `edits` even if the journal write fails, because a snapshot or the final write may still store them.
    pub fn record_outcome(
        self: &Arc<Self>,
        completed_intent: Option<IntentId>,
        edits: Vec<Edit>,
    ) -> Result<(), Diagnostic> {
        let mut working = self.begin_change();
        if completed_intent.is_none() && edits.is_empty() {
            return Ok(());
        }
        let record = Record::Outcome { settles: completed_intent, edits };
        let journal_result = self.append_to_journal(&mut working, &record);
        self.apply_record(&mut working, record);
        journal_result
    }

    /// Locks the working state and marks it as modified.
    fn begin_change(&self) -> MutexGuard<'_, WorkingState> {
        let mut working = self.lock_working_state();
        working.get_or_init_journaled();
        working
    }

    fn apply_record(&self, working: &mut WorkingState, record: Record) {
        working.get_or_init_journaled().apply(record);
        if !working.is_dirty {
            working.is_dirty = true;
            self.wakeup.notify_all();
        }
    }

    fn append_to_journal(self: &Arc<Self>, working: &mut WorkingState, record: &Record) -> Result<(), Diagnostic> {
        let result = match &mut working.journal {
            Some(journal) => journal.append(record),
            None if working.is_closed => return Err(build_closed_error()),
            None => self.start_journal(working).and_then(|journal| journal.append(record)),
        };
        result.map_err(|error| {
            let path = self.paths.journal.display();
            Diagnostic::error("Failed to write the journal").detail(match error.kind() {
                ErrorKind::AlreadyExists => format!("Another command is changing this state and is using `{path}`."),
                _ => format!("`{path}` cannot be written: {error}. No operation starts unless it is recorded there."),
            })
        })
    }

    fn start_journal<'a>(self: &Arc<Self>, working: &'a mut WorkingState) -> io::Result<&'a mut JournalFile> {
        let header = Header {
            backend: self.paths.backend.clone(),
            workspace: self.paths.workspace.clone(),
            lineage: working.get_or_init_lineage(),
            serial: working.serial,
        };
        let journal = JournalFile::create(&self.paths.journal, &header, &self.cipher)?;
        if let Some(marker) = &self.lock_marker {
            marker.require_journal()?;
        }
        self.spawn_thread("snapshots", StateWriter::run_snapshot_loop)?;
        Ok(working.journal.insert(journal))
    }

    fn spawn_thread(self: &Arc<Self>, name: &str, task: impl FnOnce(&StateWriter) + Send + 'static) -> io::Result<()> {
        let writer = self.clone();
        std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || task(&writer)).map(drop)
    }

    fn run_snapshot_loop(&self) {
        loop {
            let working =
                self.wakeup.wait_while(self.lock_working_state(), |working| !working.is_dirty && !working.is_closed);
            let working = working.unwrap_or_else(PoisonError::into_inner);
            let wait_result = self.wakeup.wait_timeout_while(working, SNAPSHOT_DELAY, |working| !working.is_closed);
            if wait_result.unwrap_or_else(PoisonError::into_inner).0.is_closed {
                return;
            }
            self.take_snapshot();
        }
    }

    /// After a transient error the apply continues with only the journal. A permanent error blocks new intents.
    pub fn take_snapshot(&self) {
        let mut storage = lock_ignoring_poison(&self.storage);
        if storage.is_released {
            return;
        }
        let result = self.save_working_state(&mut storage, Retries::disabled());
        let mut working = self.lock_working_state();
        working.is_dirty |= result.is_err();
        working.snapshot_error = match result {
            Ok(()) => None,
            Err(error) if error.is_transient() => None,
            Err(error) => Some(self.build_write_error(&error)),
        };
    }

    /// Stores the working state with the next serial, unless the store already has it.
    fn save_working_state(&self, storage: &mut Storage, retries: Retries) -> Result<(), StoreError> {
        let mut state = {
            let mut working = self.lock_working_state();
            working.is_dirty = false;
            State { lineage: working.get_or_init_lineage(), ..working.copy_state() }
        };
        let is_changed = !state.same_content(&storage.saved);
        if !is_changed && !storage.needs_write {
            return Ok(());
        }
        state.serial = storage.compute_next_serial(is_changed);
        self.write_to_store(storage, state, retries)
    }

    fn write_to_store(&self, storage: &mut Storage, state: State, retries: Retries) -> Result<(), StoreError> {
        let bytes = state.encode();
        let fingerprint = Record::Snapshot(Fingerprint::of(state.serial, &bytes));
        let bytes = encrypt_state(&self.cipher, bytes, &state)?;
        // Without the fingerprint, recovery attributes the snapshot to another run and only reports the missing
        // objects. A journal error is therefore no reason to skip the write.
        let journal =
            self.lock_working_state().journal.as_mut().map(|journal| (journal.append(&fingerprint), journal.file()));
        if let Some((Ok(()), file)) = journal {
            let _ = file.sync_data();
        }
        storage.needs_write = true;
        retries.run(|| {
            tracing::debug_span!("write_state", bytes = bytes.len()).in_scope(|| storage.store.write(&bytes))
        })?;
        storage.needs_write = false;
        let mut working = self.lock_working_state();
        working.lineage = state.lineage.clone();
        working.serial = state.serial;
        storage.saved = Arc::new(state);
        Ok(())
    }

    fn build_write_error(&self, error: &StoreError) -> Diagnostic {
        Diagnostic::error("Failed to save state")
            .detail(format!("The state at {} could not be written: {error}.", self.paths.location))
    }

    /// Stores `state` immediately. After an error, the working state is unchanged.
    pub fn replace(&self, mut state: State, version_source: VersionSource) -> Result<(), Diagnostic> {
        let mut storage = lock_ignoring_poison(&self.storage);
        let journaled = JournaledState::new(state.clone());
        let saved = &storage.saved;
        let is_changed = !state.same_content(saved);
        if version_source == VersionSource::Session || state.lineage.is_empty() {
            state.lineage = self.lock_working_state().get_or_init_lineage();
            state.serial = storage.compute_next_serial(is_changed);
        } else if is_changed && !saved.lineage.is_empty() {
            state.serial = state.serial.saturating_add(1);
        }
        if is_changed || storage.needs_write || state.lineage != saved.lineage || state.serial != saved.serial {
            let retries = storage.store.retries().for_writes();
            self.write_to_store(&mut storage, state, retries).map_err(|error| self.build_write_error(&error))?;
        }
        self.lock_working_state().journaled = Some(journaled);
        Ok(())
    }

    /// Stops the snapshot thread. Returns whether the working state was modified.
    fn close(&self) -> bool {
        let mut working = self.lock_working_state();
        working.is_closed = true;
        self.wakeup.notify_all();
        working.journaled.is_some()
    }

    /// The journal is removed only after the store has accepted the final state.
    pub fn finish(&self) -> Diagnostics {
        let is_modified = self.close();
        let mut diagnostics = Diagnostics::new();
        let mut storage = lock_ignoring_poison(&self.storage);
        if is_modified && !storage.is_released {
            let retries = storage.store.retries().for_writes();
            match self.save_working_state(&mut storage, retries) {
                Ok(()) => diagnostics.extend(self.remove_journal()),
                Err(error) => {
                    let state = State { serial: storage.saved.serial.saturating_add(1), ..self.get_current_state() };
                    let error = self.build_write_error(&error);
                    diagnostics.push(write_errored_state(error, &state, &storage.saved, &self.paths, &self.cipher));
                }
            }
        }
        self.lock_working_state().journal = None;
        diagnostics.extend(storage.release_lock());
        diagnostics
    }

    fn remove_journal(&self) -> Option<Diagnostic> {
        let _locked_journal = self.lock_working_state().journal.take()?;
        if let Some(marker) = &self.lock_marker {
            marker.clear_journal_requirement();
        }
        let error = ignore_not_found(fs_err::remove_file(&self.paths.journal)).err()?;
        Some(Diagnostic::warning("Failed to remove the journal").detail(format!("The state is stored, but {error}.")))
    }

    /// Keeps the journal open, because outcomes may be appended until the process exits.
    pub fn stop_now(self: &Arc<Self>) -> Diagnostics {
        let is_modified = self.close();
        let (sender, receiver) = mpsc::channel();
        let spawn_result = self.spawn_thread("stop", move |writer| {
            let mut storage = lock_ignoring_poison(&writer.storage);
            let is_saved = !is_modified
                || storage.is_released
                || writer.save_working_state(&mut storage, Retries::disabled()).is_ok();
            // Until the backend has the state, the lock blocks runs that do not have the journal.
            let _ = sender.send(is_saved && storage.release_lock().is_none());
        });
        let journal = self.lock_working_state().journal.as_ref().map(JournalFile::file);
        if let Some(file) = journal {
            let _ = file.sync_data();
        }
        if spawn_result.is_ok() && receiver.recv_timeout(STOP_TIMEOUT) == Ok(true) {
            return Diagnostics::new();
        }
        Diagnostic::warning("Stopped before the backend had everything")
            .detail("The next command in this directory recovers the rest from the journal and releases the lock.")
            .into()
    }
}

impl Storage {
    fn compute_next_serial(&self, is_changed: bool) -> u64 {
        self.saved.serial.saturating_add((is_changed || self.saved.lineage.is_empty()).into())
    }

    fn release_lock(&mut self) -> Option<Diagnostic> {
        self.is_released = true;
        let held_lock = self.lock.take()?;
        lock::release(&mut *self.store, &held_lock).err()
    }
}

fn build_closed_error() -> Diagnostic {
    Diagnostic::error("Failed to save state").detail("The state is not open for writing.")
}
