//! Restarts a provider's process when its memory use has grown too much. Providers on the plugin framework leak
//! memory on every call, which totals 15 GB in a plan of 100,000 instances.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use bytes::Bytes;
use terrane_diagnostics::Diagnostic;
use tokio::sync::{RwLock, RwLockReadGuard};

use crate::session::Session;
use crate::wire::{self, Method};

const MAX_GROWTH_BYTES: u64 = 512 << 20;
const CALLS_PER_MEMORY_CHECK: u32 = 256;
/// How long new calls wait for those in flight. On timeout, the restart is postponed until the next `MAX_GROWTH_BYTES`.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct RestartableProcess {
    /// Providers lock within their process, so two processes must never serve calls concurrently.
    session: RwLock<Session>,
    configuration: RefCell<Option<Bytes>>,
    call_count: Cell<u32>,
    baseline_bytes: Cell<Option<u64>>,
    /// The process has received `StopProvider`, or holds state that a restart would lose, such as a tunnel.
    is_restart_disabled: Cell<bool>,
}

impl RestartableProcess {
    pub fn new(session: Session) -> RestartableProcess {
        RestartableProcess {
            session: session.into(),
            configuration: RefCell::new(None),
            call_count: Cell::new(0),
            baseline_bytes: Cell::new(None),
            is_restart_disabled: Cell::new(false),
        }
    }

    /// Returns the session for `request`. The process is not restarted while the guard is held.
    pub async fn acquire_session(&self, method: Method, request: &Bytes) -> RwLockReadGuard<'_, Session> {
        match method {
            Method::ConfigureProvider => drop(self.configuration.replace(Some(request.clone()))),
            Method::OpenEphemeralResource | Method::StopProvider => self.is_restart_disabled.set(true),
            _ if self.exceeds_memory_limit() => Box::pin(self.restart()).await,
            _ => {}
        }
        self.session.read().await
    }

    fn exceeds_memory_limit(&self) -> bool {
        self.call_count.set(self.call_count.get().wrapping_add(1));
        if self.is_restart_disabled.get() || !self.call_count.get().is_multiple_of(CALLS_PER_MEMORY_CHECK) {
            return false;
        }
        let Some(resident_bytes) = self.session.try_read().ok().and_then(|session| session.resident_bytes()) else {
            return false;
        };
        let baseline_bytes = self.baseline_bytes.take().unwrap_or(resident_bytes);
        let exceeds_limit = resident_bytes > baseline_bytes + MAX_GROWTH_BYTES;
        self.baseline_bytes.set((!exceeds_limit).then_some(baseline_bytes));
        exceeds_limit
    }

    /// On any failure, the old process stays in use.
    async fn restart(&self) {
        let Ok(mut session) = tokio::time::timeout(DRAIN_TIMEOUT, self.session.write()).await else { return };
        let replacement = tokio::time::timeout(START_TIMEOUT, self.start_replacement(&session)).await;
        match replacement.unwrap_or_else(|_| Err(Diagnostic::error("the new process timed out"))) {
            Ok(new_session) if !self.is_restart_disabled.get() => *session = new_session,
            Ok(_) => {}
            Err(error) => tracing::warn!("provider {} was not restarted: {}", session.source, error.summary),
        }
    }

    async fn start_replacement(&self, old_session: &Session) -> Result<Session, Diagnostic> {
        let new_session = old_session.open_another().await?;
        let Some(request) = self.configuration.borrow().clone() else { return Ok(new_session) };
        let field: fn(&mut wire::DiagnosticsResponse) -> &mut _ = |response| &mut response.diagnostics;
        let (_, diagnostics) = new_session.call(Method::ConfigureProvider, request, field).await?;
        let error = diagnostics.into_iter().find(|diagnostic| diagnostic.severity != wire::SEVERITY_WARNING);
        error.map_or(Ok(new_session), |error| Err(Diagnostic::error(error.summary)))
    }
}
