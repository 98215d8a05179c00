//! Copies the states of all workspaces from one backend to another.

use std::path::Path;

use terrane_backend::{Access, DEFAULT_WORKSPACE};
use terrane_diagnostics::Diagnostic;

use super::{Backend, BackendOptions, StateLocation};
use crate::{ApprovalRequest, Result, RootModule, map_to_diagnostic};

const LOCK_NAME: &str = "migration";

pub struct Migration<'a> {
    pub root: &'a RootModule,
    pub options: &'a BackendOptions,
    pub to: &'a Backend,
}

/// The source and destination of one workspace's state.
struct Transfer {
    from: StateLocation,
    to: StateLocation,
}

impl Migration<'_> {
    /// For a directory that gets its first `backend` block. As in Terraform and OpenTofu, a file that was copied is then emptied,
    /// with a backup, so that it is not copied again over a newer state.
    pub async fn adopt_local_files(&self) -> Result<()> {
        for location in self.copy_from(&Backend::local()).await? {
            let store = location.open_store()?;
            let Some(backup) = store.backup_path() else { continue };
            let (file, summary) = (backup.with_extension(""), "Failed to empty the local state after copying it");
            self.back_up_and_truncate(&file, &backup).map_err(map_to_diagnostic(summary))?;
        }
        Ok(())
    }

    /// Returns the source locations of the copied states.
    pub async fn copy_from(&self, source: &Backend) -> Result<Vec<StateLocation>> {
        let environment = &self.root.environment;
        let (transfers, explanation) = self.plan_migration(source)?;
        if !transfers.is_empty() && !self.approve(&explanation).await? {
            return Ok(Vec::new());
        }
        // Empty workspaces move too, or the selected one could be missing afterwards.
        if self.to.supports_workspaces(environment) {
            let (mut store, existing) =
                (self.to.open_default_store(environment)?, self.to.list_workspaces(environment)?);
            for name in source.list_workspaces(environment)?.iter().filter(|name| !existing.contains(name)) {
                store.create_workspace(name).map_err(Diagnostic::from)?;
            }
        }
        transfers.iter().try_for_each(|transfer| self.copy(transfer))?;
        Ok(transfers.into_iter().map(|transfer| transfer.from).collect())
    }

    /// Returns the transfers, and a description of them for the approval request.
    fn plan_migration(&self, source: &Backend) -> Result<(Vec<Transfer>, String)> {
        let environment = &self.root.environment;
        let names = source.list_workspaces(environment)?;
        let only_workspace = (names.len() > 1 && !self.to.supports_workspaces(environment))
            .then(|| environment.read_workspace())
            .transpose()?;
        let (mut transfers, mut explanation) = (Vec::new(), String::new());
        for name in names {
            if only_workspace.as_ref().is_some_and(|only_workspace| *only_workspace != name) {
                explanation += &format!("Workspace \"{name}\" stays behind: the new backend holds only one state.\n");
                continue;
            }
            let (from, to) = (
                source.locate(environment, &name),
                self.to.locate(environment, if only_workspace.is_some() { DEFAULT_WORKSPACE } else { &name }),
            );
            let (old, new) = (from.open_store()?, to.open_store()?);
            if old.is_same_store(&*new) || !self.has_content(&from)? {
                continue;
            }
            let effect = if self.has_content(&to)? { "OVERWRITES the state in" } else { "goes to" };
            explanation += &format!("The state in {} {effect} {}.\n", old.location(), new.location());
            transfers.push(Transfer { from, to });
        }
        Ok((transfers, explanation + "With any other answer, the new backend is used as it is."))
    }

    /// Whether the state, its journal or `errored.tfstate` holds anything.
    fn has_content(&self, location: &StateLocation) -> Result<bool> {
        let mut store = location.open_store()?;
        let has_journal = store.journal_path().is_some_and(|path| path.exists());
        // An earlier migration leaves an empty file, which is no sign of damage here.
        if !has_journal && store.read().is_ok_and(|bytes| bytes.is_some_and(|bytes| bytes.is_empty())) {
            return Ok(false);
        }
        let session = self.root.open_state(location, Access::Outline, None, "")?;
        Ok(session.has_conflict() || !session.state().is_empty())
    }

    async fn approve(&self, explanation: &str) -> Result<bool, Diagnostic> {
        if self.options.force_copy {
            return Ok(true);
        }
        if !self.options.is_interactive {
            return Err(Diagnostic::error(
                "Can't ask approval for state migration when interactive input is disabled.",
            )
            .detail("There is a state to copy to the new backend.")
            .help("Add -force-copy to approve that."));
        }
        self.root.frontend.request_approval(ApprovalRequest::Migration { description: explanation }).await
    }

    fn copy(&self, transfer: &Transfer) -> Result<()> {
        let source = self.root.open_state(&transfer.from, Access::Write, self.options.lock_timeout, LOCK_NAME)?;
        let destination =
            self.root.open_state(&transfer.to, Access::Overwrite, self.options.lock_timeout, LOCK_NAME)?;
        destination.push(source.state().clone(), true)?;
        // The destination has what was recovered, so a source that refuses writes may keep its recovery files.
        let _ = source.store_recovered_state();
        self.root.report_warnings(destination.finish().into_iter().chain(source.finish()).collect())
    }

    fn back_up_and_truncate(&self, file: &Path, backup: &Path) -> std::io::Result<()> {
        let renewed = self.root.get_encryption().state.renew(fs_err::read(file)?).map_err(std::io::Error::other)?;
        terrane_backend::write_private(backup, &renewed)?;
        terrane_backend::write_private(file, b"")
    }
}
