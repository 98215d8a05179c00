//! The backend's part of `init`: decides whether it is new, the same or changed, and records it.

use std::time::Duration;

use terrane_backend::DEFAULT_WORKSPACE;
use terrane_config::Config;
use terrane_diagnostics::Diagnostic;

use super::migrate::Migration;
use super::{Backend, Record, arguments};
use crate::{Assignment, Notice, Result, RootModule};

pub struct BackendOptions {
    /// Each is `NAME=VALUE` or the path of a file, and adds to the `backend` block.
    pub backend_config: Vec<String>,
    /// Uses the new backend as it is, and copies nothing from the previous one.
    pub reconfigure: bool,
    /// Copies the states from the previous backend to the new one.
    pub migrate_state: bool,
    /// Like `migrate_state`, without an approval request.
    pub force_copy: bool,
    /// Whether the frontend can be asked to approve a migration.
    pub is_interactive: bool,
    /// How long to wait for each state lock, or `None` to take no lock.
    pub lock_timeout: Option<Duration>,
    pub variables: Vec<Assignment>,
}

impl RootModule {
    /// Sets up the encryption and the backend of `config`, and migrates the states if `options` asks for that.
    pub async fn set_up_backend(&self, config: &Config, options: &BackendOptions) -> Result<Backend> {
        let environment = &self.environment;
        self.set_up_encryption(config, &options.variables)?;
        let declared = arguments::evaluate_block(self, config, &options.variables)?;
        let record = if options.reconfigure { None } else { Record::read(environment)? };
        let backend = match (&declared, &record) {
            (Some(declared), Some(record)) if options.backend_config.is_empty() && record.was_made_for(declared) => {
                return Ok(record.decode_backend(environment)?);
            }
            (Some(declared), _) => arguments::apply_overrides(environment, declared.clone(), &options.backend_config)?,
            (None, _) => Backend::local(),
        };
        if declared.is_none() && !options.backend_config.is_empty() {
            let detail = "-backend-config has no effect without a backend block, so the state stays in a local file.";
            self.report_warnings(Diagnostic::warning("Missing backend configuration").detail(detail).into())?;
        }
        // Arguments that do not suit the backend are found before anything is copied or recorded.
        backend.open_default_store(environment)?;
        let migration = Migration { root: self, options, to: &backend };
        let is_new = match record.map(|record| record.decode_backend(environment)).transpose()? {
            Some(previous) if previous == backend => false,
            Some(previous) if options.migrate_state || options.force_copy => {
                migration.copy_from(&previous).await.map(|_| true)?
            }
            Some(_) => return Err(build_backend_changed_error().into()),
            None if declared.is_some() => migration.adopt_local_files().await.map(|()| true)?,
            None => false,
        };
        match &declared {
            Some(declared) => Record::write(environment, declared, &backend)?,
            None => Record::clear(environment)?,
        }
        if is_new {
            self.frontend.report(Notice::BackendConfigured { kind: &backend.kind });
            check_selected_workspace(self, &backend)?;
        }
        Ok(backend)
    }
}

fn build_backend_changed_error() -> Diagnostic {
    Diagnostic::error("Backend configuration changed")
        .detail("The backend is not the one that this directory was set up with, and the states may have to move.")
        .help("Add -migrate-state to copy them, or -reconfigure to use the new backend as it is.")
}

/// If `backend` lacks the selected workspace and has exactly one other, selects that one.
fn check_selected_workspace(root: &RootModule, backend: &Backend) -> Result<(), Diagnostic> {
    let selected = root.environment.read_workspace()?;
    if selected == DEFAULT_WORKSPACE || root.environment.get_workspace_override().is_some() {
        return Ok(());
    }
    let names = backend.list_workspaces(&root.environment)?;
    if names.contains(&selected) {
        return Ok(());
    }
    if let [name] = names.as_slice() {
        root.environment.select_workspace(name)?;
        root.frontend.report(Notice::WorkspaceReselected(name));
        return Ok(());
    }
    Err(Diagnostic::error(format!("Currently selected workspace \"{selected}\" does not exist"))
        .detail(format!("The new backend has these: {}.", names.join(", ")))
        .help("Run `terrane workspace select NAME`, then `terrane init` again."))
}
