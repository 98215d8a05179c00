//! The root module of the working directory, and shortcuts from flags to its configuration and state.
//!
//! Configurations, plans and states are leaked, because freeing them would only delay the exit.

use std::path::Path;
use std::rc::Rc;

use terrane_backend::{Access, Session};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_operations::{Environment, RootModule, SavedPlan, StateLocation};
use terrane_state::State;

use crate::args::{LockFlags, ReadFlags, StatePaths, VariableFlags};
use crate::ui::Ui;
use crate::{CommandResult, leak, logging, map_to_diagnostic, signals};

pub struct App {
    pub ui: Ui,
    pub root: RootModule,
}

/// A module tree without errors, and its warnings.
pub type LoadedConfig = (&'static Config, Diagnostics);

pub fn leak_config((config, warnings): (Config, Diagnostics)) -> LoadedConfig {
    (leak(config), warnings)
}

pub fn change_directory(directory: &Path) -> Result<(), Diagnostic> {
    std::env::set_current_dir(directory).map_err(|error| {
        Diagnostic::error("Failed to change directory")
            .detail(format!("Cannot enter {}: {error}.", directory.display()))
    })
}

impl App {
    pub fn new(ui: Ui, directory: Option<String>) -> CommandResult<App> {
        logging::start()?;
        let environment = Environment {
            variables: std::env::vars_os().collect(),
            original_directory: std::env::current_dir()
                .map_err(map_to_diagnostic("Failed to find the working directory"))?,
            ..Environment::default()
        };
        let mut root = RootModule::new(environment, Rc::new(ui));
        root.interrupt = signals::INTERRUPT.clone();
        root.deprecations = ui.deprecations;
        if let Some(directory) = directory {
            // As in Terraform and OpenTofu, TF_CLI_CONFIG_FILE is relative to the directory before `-chdir`.
            root.get_settings()?;
            change_directory(Path::new(&directory))?;
        }
        Ok(App { ui, root })
    }

    pub fn load_config(&self, variables: &VariableFlags) -> CommandResult<LoadedConfig> {
        self.root.load_config(variables).map(leak_config)
    }

    pub fn read_saved_plan(&self, path: &Path, variables: &VariableFlags) -> CommandResult<&'static SavedPlan> {
        Ok(leak(SavedPlan::read(&self.root, path, variables)?))
    }

    /// Locates the selected workspace's state, for a command that does not load the module tree.
    pub fn locate_state(&self, variables: &VariableFlags, paths: &StatePaths) -> CommandResult<StateLocation> {
        self.root.locate_state(self.root.load_root_backend(variables)?, &paths.to_options())
    }

    pub fn open_state(
        &self,
        location: &StateLocation,
        access: Access,
        lock: &LockFlags,
        operation: &str,
    ) -> CommandResult<Session> {
        self.root.open_state(location, access, lock.get_lock_timeout(), operation)
    }

    /// Returns `None` if there is no state yet.
    pub fn read_state_at(&self, location: &StateLocation, access: Access) -> CommandResult<Option<&'static State>> {
        Ok(self.root.read_state(location, access)?.map(|session| leak(session).state()))
    }

    pub fn read_state(&self, flags: &ReadFlags, access: Access) -> CommandResult<Option<&'static State>> {
        self.read_state_at(&self.locate_state(&flags.variables, &flags.paths())?, access)
    }
}
