//! Which backend holds the state: what the configuration declares, and what `init` recorded.

mod arguments;
mod migrate;
mod record;
mod remote_state;
mod setup;

use std::path::PathBuf;

use record::Record;
pub(crate) use remote_state::RemoteStates;
use serde::{Deserialize, Serialize};
pub use setup::BackendOptions;
use terrane_backend::{Backup, DEFAULT_WORKSPACE, Options, Store};
use terrane_config::Config;
use terrane_diagnostics::Diagnostic;
use terrane_value::{Type, Value};

use crate::{Assignment, Environment, Result, RootModule};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    pub kind: String,
    pub config: Value,
}

/// The files of the local backend. An empty path counts as unset.
#[derive(Clone, Debug, Default)]
pub struct StatePaths {
    pub state: Option<PathBuf>,
    pub state_out: Option<PathBuf>,
    /// `-` disables the backup.
    pub backup: Option<PathBuf>,
}

/// One state in a backend.
pub struct StateLocation {
    pub backend: Backend,
    pub options: Options,
    working_directory: PathBuf,
}

impl Backend {
    /// The backend of a configuration without a `backend` block.
    pub fn local() -> Backend {
        Backend { kind: "local".into(), config: Value::null(Type::Dynamic) }
    }

    pub(crate) fn locate(&self, environment: &Environment, workspace: &str) -> StateLocation {
        StateLocation {
            backend: self.clone(),
            options: Options { workspace: workspace.into(), ..Options::default() },
            working_directory: environment.working_directory.clone(),
        }
    }

    pub(crate) fn open_default_store(&self, environment: &Environment) -> Result<Box<dyn Store>, Diagnostic> {
        self.locate(environment, DEFAULT_WORKSPACE).open_store()
    }

    pub fn list_workspaces(&self, environment: &Environment) -> Result<Vec<String>, Diagnostic> {
        Ok(self.open_default_store(environment)?.workspaces()?)
    }

    /// Whether it can hold states other than the default one.
    fn supports_workspaces(&self, environment: &Environment) -> bool {
        self.locate(environment, "another").open_store().is_ok()
    }
}

impl RootModule {
    /// Returns the backend that `init` last set up, regardless of the configuration.
    pub fn read_recorded_backend(&self) -> Result<Backend, Diagnostic> {
        match Record::read(&self.environment)? {
            Some(record) => record.decode_backend(&self.environment),
            None => Ok(Backend::local()),
        }
    }

    /// Returns the backend that `init` set up, if `config` still declares it. Also sets up the encryption.
    pub fn load_backend(&self, config: &Config, variables: &[Assignment]) -> Result<Backend> {
        self.set_up_encryption(config, variables)?;
        let reason = match (arguments::evaluate_block(self, config, variables)?, Record::read(&self.environment)?) {
            (None, None) => return Ok(Backend::local()),
            (Some(declared), Some(record)) if record.was_made_for(&declared) => {
                return Ok(record.decode_backend(&self.environment)?);
            }
            (Some(declared), None) => format!("The \"{}\" backend is not set up in this directory.", declared.kind),
            (Some(_), Some(_)) => "The backend block has changed since it was set up.".into(),
            (None, Some(record)) => format!("The block of the \"{}\" backend has been removed.", record.kind),
        };
        Err(Diagnostic::error("Backend initialization required, please run \"terraform init\"")
            .detail(reason)
            .help("Run `terrane init`. Nothing has been changed.")
            .into())
    }

    /// Like [`RootModule::load_backend`], but loads only the root module instead of taking a module tree.
    pub fn load_root_backend(&self, variables: &[Assignment]) -> Result<Backend> {
        self.with_root_config(|config| self.load_backend(config, variables))?
    }

    /// Returns the location of the selected workspace's state in `backend`.
    pub fn locate_state(&self, backend: Backend, paths: &StatePaths) -> Result<StateLocation> {
        let resolve = |path: &Option<PathBuf>| {
            path.as_ref().filter(|path| !path.is_empty()).map(|path| self.environment.resolve_path(path))
        };
        let backup = if paths.backup.as_ref().is_some_and(|path| path.as_os_str() == "-") {
            Backup::None
        } else {
            resolve(&paths.backup).map_or(Backup::Default, Backup::Path)
        };
        let workspace = self.environment.read_workspace()?;
        let options = Options { workspace, state: resolve(&paths.state), state_out: resolve(&paths.state_out), backup };
        Ok(StateLocation { backend, options, working_directory: self.environment.working_directory.clone() })
    }
}

impl StateLocation {
    pub fn open_store(&self) -> Result<Box<dyn Store>, Diagnostic> {
        if self.backend.kind != "local" || self.working_directory.is_empty() {
            return terrane_backend::open(&self.backend.kind, &self.backend.config, &self.options);
        }
        // The local backend resolves relative paths against the working directory of the process.
        let mut arguments = Vec::new();
        for (name, default) in [("path", "terraform.tfstate"), ("workspace_dir", "terraform.tfstate.d")] {
            let configured = self.backend.config.get(name).and_then(Value::as_str).unwrap_or(default);
            let path = if configured.is_empty() { PathBuf::new() } else { self.working_directory.join(configured) };
            let text = path.to_str().ok_or_else(|| {
                Diagnostic::error("Invalid local state file path")
                    .detail(format!("The path `{}` is not valid UTF-8.", path.display()))
            })?;
            arguments.push((name.into(), Value::string(text)));
        }
        terrane_backend::open("local", &Value::object(arguments), &self.options)
    }
}
