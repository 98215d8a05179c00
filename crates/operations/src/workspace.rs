//! Creates, selects and deletes workspaces.

use std::path::Path;
use std::time::Duration;

use terrane_addr::Mode;
use terrane_backend::{Access, DEFAULT_WORKSPACE, check_workspace_name};
use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_render::unresolved::describe_record;

use crate::{Assignment, Backend, Notice, Result, RootModule, StateLocation};

/// A workspace that may or may not exist.
pub struct Workspace<'a> {
    root: &'a RootModule,
    name: &'a str,
    lock_timeout: Option<Duration>,
    backend: Backend,
    existing_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteMode {
    RequireEmpty,
    /// Forgets the objects that the workspace still manages.
    Force,
}

impl<'a> Workspace<'a> {
    /// `lock_timeout` is how long to wait for the state lock, or `None` to take no lock.
    pub fn find(
        root: &'a RootModule,
        name: &'a str,
        variables: &[Assignment],
        lock_timeout: Option<Duration>,
    ) -> Result<Workspace<'a>> {
        check_workspace_name(name)?;
        let backend = root.load_root_backend(variables)?;
        let existing_names = backend.list_workspaces(&root.environment)?;
        Ok(Workspace { root, name, lock_timeout, backend, existing_names })
    }

    pub fn exists(&self) -> bool {
        self.existing_names.iter().any(|name| name == self.name)
    }

    fn locate_state(&self) -> StateLocation {
        self.backend.locate(&self.root.environment, self.name)
    }

    fn check_exists(&self) -> Result<(), Diagnostic> {
        let name = self.name;
        if self.exists() {
            return Ok(());
        }
        Err(Diagnostic::error(format!("Workspace \"{name}\" doesn't exist"))
            .detail(format!("Create it with `terrane workspace new {name}`."))
            .maybe_help(did_you_mean(name, self.existing_names.iter().map(String::as_str))))
    }

    /// Creates the workspace, from a copy of the state file `seed` if there is one, and selects it.
    pub fn create(&self, seed: Option<&Path>) -> Result<()> {
        let name = self.name;
        if self.root.environment.get_workspace_override().is_some_and(|other| other != name) {
            return Err(build_override_error().into());
        }
        if self.exists() {
            let detail = format!("Use it with `terrane workspace select {name}`.");
            return Err(Diagnostic::error(format!("Workspace \"{name}\" already exists")).detail(detail).into());
        }
        let seed = seed.map(|path| self.root.read_state_file(path)).transpose()?;
        self.backend.open_default_store(&self.root.environment)?.create_workspace(name).map_err(Diagnostic::from)?;
        // A remote backend has just stored a blank state in plain text, which OpenTofu would refuse.
        let seed = match seed {
            None if self.root.get_encryption().state.encrypts() => {
                self.root.read_state(&self.locate_state(), Access::Read)?.map(|session| session.state().clone())
            }
            seed => seed,
        };
        if let Some(state) = seed {
            let session =
                self.root.open_state(&self.locate_state(), Access::Write, self.lock_timeout, "workspace-new")?;
            self.root.save_state(session, state)?;
        }
        self.root.environment.select_workspace(name)?;
        self.root.frontend.report(Notice::WorkspaceCreated(name));
        Ok(())
    }

    pub fn select(&self) -> Result<()> {
        if self.root.environment.get_workspace_override().is_some() {
            return Err(build_override_error().into());
        }
        self.check_exists()?;
        let name = self.name;
        let previous = self.root.environment.read_workspace().ok();
        if previous.as_deref() != Some(name) {
            self.root.environment.select_workspace(name)?;
            self.root.frontend.report(Notice::WorkspaceSelected(name));
        }
        Ok(())
    }

    pub fn delete(&self, mode: DeleteMode) -> Result<()> {
        self.check_exists()?;
        let name = self.name;
        if name == self.root.environment.read_workspace()? {
            let summary = format!("Workspace \"{name}\" is your active workspace");
            return Err(Diagnostic::error(summary).detail("Select another workspace first.").into());
        }
        if name == DEFAULT_WORKSPACE {
            return Err(Diagnostic::error("Cannot delete the default workspace").detail("It always exists.").into());
        }
        let session =
            self.root.open_state(&self.locate_state(), Access::Write, self.lock_timeout, "workspace-delete")?;
        let managed = session.state().instances().filter(|(addr, ..)| addr.resource.mode == Mode::Managed);
        let mut objects: String = managed.map(|(addr, ..)| format!("\n  - {addr}")).collect();
        let records = session.state().iter_unresolved_creates();
        objects.extend(records.map(|record| format!("\n  - {}", describe_record(record))));
        if mode == DeleteMode::Force {
            // A journal that outlived the workspace would be recovered into the next one of that name.
            session.store_recovered_state()?;
        }
        self.root.report_warnings(session.finish())?;
        if !objects.is_empty() && mode == DeleteMode::RequireEmpty {
            return Err(Diagnostic::error("Workspace is not empty")
                .detail(format!("The workspace \"{name}\" still manages these:{objects}"))
                .help("Destroy them and dismiss any record with `terrane state rm -unresolved`, or add -force to forget them \
                     and leave them as they are.")
                .into());
        }
        self.backend.open_default_store(&self.root.environment)?.delete_workspace(name).map_err(Diagnostic::from)?;
        self.root.frontend.report(Notice::WorkspaceDeleted(name));
        if !objects.is_empty() {
            let detail = format!("These may still exist, and nothing manages them now:{objects}");
            self.root.report_warnings(Diagnostic::warning("The workspace was not empty").detail(detail).into())?;
        }
        Ok(())
    }
}

fn build_override_error() -> Diagnostic {
    Diagnostic::error("The workspace is set by the environment")
        .detail("TF_WORKSPACE decides which workspace is used. Change or unset it to use another.")
}
