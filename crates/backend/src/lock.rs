//! The lock record, which is compatible with Terraform and OpenTofu, and lock acquisition and release.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_sys::host;
use terrane_sys::process::has_exited;
use uuid::Uuid;

use crate::lock_marker::{self, LockMarker};
use crate::{Request, Store, StoreError};

const INITIAL_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    /// Free text, in which terrane names its process and its run.
    pub info: String,
    pub who: String,
    pub version: String,
    pub created: String,
    pub path: String,
}

/// A lock that this process holds.
pub(crate) struct HeldLock {
    info: LockInfo,
    /// `None` for a local state, and if the marker cannot be written.
    pub marker: Option<Arc<LockMarker>>,
}

/// Equal in two processes only if a process ID refers to the same process in both.
fn compute_pid_namespace_digest() -> Option<String> {
    Some(hex::encode(&Sha256::digest(host::read_pid_namespace_id()?)[..16]))
}

impl LockInfo {
    pub(crate) fn new(operation: &str, run_id: Uuid) -> LockInfo {
        let user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_default();
        // Some stores replace the ID, so `info` repeats it.
        let process = compute_pid_namespace_digest()
            .map(|space| format!("terrane process {} in {space}, run {run_id}", std::process::id()));
        LockInfo {
            id: run_id.to_string(),
            operation: operation.into(),
            info: process.unwrap_or_default(),
            who: format!("{user}@{}", host::get_host_name()),
            version: terrane_state::TERRAFORM_VERSION.into(),
            created: jiff::Timestamp::now().to_string(),
            path: String::new(),
        }
    }

    /// Returns the JSON lock record, with `path` as the store's name for the locked state.
    pub(crate) fn encode_record(&self, path: &str) -> String {
        serde_json::to_string(&LockInfo { path: path.into(), ..self.clone() }).unwrap_or_default()
    }

    /// The holder's process ID and run ID, if it ran on this machine and has provably ended.
    fn find_dead_holder(&self) -> Option<(i32, Uuid)> {
        let (process, run_id) = self.info.strip_prefix("terrane process ")?.split_once(", run ")?;
        let (pid, space) = process.split_once(" in ")?;
        let (pid, run_id) = (pid.parse().ok()?, run_id.parse().ok()?);
        (compute_pid_namespace_digest()? == space && has_exited(pid)).then_some((pid, run_id))
    }

    /// Uses Terraform's layout, because scripts parse the ID from it.
    fn describe(&self) -> String {
        let fields = [
            ("ID:", &self.id),
            ("Path:", &self.path),
            ("Operation:", &self.operation),
            ("Who:", &self.who),
            ("Version:", &self.version),
            ("Created:", &self.created),
            ("Info:", &self.info),
        ];
        let lines = fields.map(|(name, text)| format!("\n  {name:<10} {}", text.replace(char::is_control, " ")));
        format!("Lock Info:{}", lines.concat())
    }
}

/// Fails with [`StoreError::Locked`] unless the stored `record` has this ID.
pub(crate) fn check_lock_id(record: &[u8], id: &str) -> Result<(), StoreError> {
    match serde_json::from_slice::<Box<LockInfo>>(record) {
        Ok(holder) if holder.id == id => Ok(()),
        holder => Err(StoreError::Locked(holder.ok())),
    }
}

/// Waits up to `timeout` for the lock. Breaks a dead holder's lock only if `journal` is that holder's journal: any
/// other run would create the holder's objects again.
pub(crate) fn acquire(
    store: &mut dyn Store,
    request: &Request<'_>,
    journal: &Path,
    timeout: Duration,
    diagnostics: &mut Diagnostics,
) -> Result<HeldLock, Diagnostic> {
    let started = Instant::now();
    let mut delay = INITIAL_DELAY;
    let mut broken_lock_id = None;
    let run_id = Uuid::new_v4();
    let marker =
        if store.get_file_path().is_some() { None } else { LockMarker::create(journal, run_id).ok().map(Arc::new) };
    let own_lock = HeldLock { info: LockInfo::new(request.operation, run_id), marker };
    loop {
        let holder = match store
            .retries()
            .run(|| tracing::debug_span!("lock_state").in_scope(|| store.lock(&own_lock.info)))
        {
            Ok(()) => break,
            // The response to an earlier attempt was lost.
            Err(StoreError::Locked(Some(holder))) if holder.id == own_lock.info.id => break,
            Err(StoreError::Locked(holder)) => holder,
            // The marker stays, because the store may have granted the lock without a response.
            Err(error) => {
                return Err(build_lock_error(format!("The state at {} cannot be locked: {error}.", store.location())));
            }
        };
        if let Some(holder) = holder.as_ref().filter(|holder| broken_lock_id.as_ref() != Some(&holder.id))
            && let Some((pid, holder_run_id)) = holder.find_dead_holder()
            && lock_marker::has_journal_of(journal, holder_run_id)
        {
            broken_lock_id = Some(holder.id.clone());
            if store.force_unlock(&holder.id).is_ok() {
                diagnostics.push(Diagnostic::warning("Released a lock whose holder is gone").detail(format!(
                    "The lock {} belonged to process {pid} on this machine, which ended without releasing it.",
                    holder.id.escape_debug()
                )));
                continue;
            }
        }
        let remaining = timeout.saturating_sub(started.elapsed());
        if remaining.is_zero() || !sleep_unless_interrupted(delay.min(remaining), request.interrupted) {
            if let Some(marker) = &own_lock.marker {
                marker.remove();
            }
            return Err(build_held_error(store, holder.as_deref()));
        }
        delay = (delay * 2).min(MAX_DELAY);
    }
    if own_lock.marker.is_some() {
        lock_marker::remove_stale_markers(journal);
    }
    Ok(own_lock)
}

/// Sleeps for `duration`. Returns `false` as soon as the user interrupts.
fn sleep_unless_interrupted(duration: Duration, interrupted: &dyn Fn() -> bool) -> bool {
    let started = Instant::now();
    while !interrupted() {
        match duration.checked_sub(started.elapsed()) {
            Some(remaining) => std::thread::sleep(remaining.min(INITIAL_DELAY)),
            None => return true,
        }
    }
    false
}

fn build_lock_error(detail: String) -> Diagnostic {
    Diagnostic::error("Error acquiring the state lock").detail(detail)
}

fn build_held_error(store: &dyn Store, holder: Option<&LockInfo>) -> Diagnostic {
    let who = holder.map_or("The backend does not say which.".into(), LockInfo::describe);
    let help = if store.get_file_path().is_none() && holder.and_then(LockInfo::find_dead_holder).is_some() {
        "The holder has ended, and its journal may list objects that the state lacks. Run `terrane plan` in the \
         holder's working directory to recover them and release the lock. If that journal is lost, use `terrane \
         force-unlock ID` and check for objects that the holder created."
    } else {
        "Wait for it to end, or let terrane wait with -lock-timeout=5m. The lock on a local file ends with its \
         process; release any other with `terrane force-unlock ID`, once you are sure that its holder is gone."
    };
    build_lock_error(format!("Another command holds the lock on the state at {}.\n\n{who}", store.location()))
        .help(help)
}

/// After a failure the marker stays, so that the next run in this directory releases the lock.
pub(crate) fn release(store: &mut dyn Store, held_lock: &HeldLock) -> Result<(), Diagnostic> {
    store.retries().run(|| tracing::debug_span!("unlock_state").in_scope(|| store.unlock(&held_lock.info))).map_err(
        |error| {
            Diagnostic::error("Error releasing the state lock")
                .detail(format!("The state at {} may still be locked: {error}.", store.location()))
                .help(format!("If it is, release it with `terrane force-unlock {}`.", held_lock.info.id))
        },
    )?;
    if let Some(marker) = &held_lock.marker {
        marker.remove();
    }
    Ok(())
}
