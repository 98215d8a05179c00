//! The environment variables and working directory of a root module, and its data directory (`.terraform`).

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use terrane_backend::{DEFAULT_WORKSPACE, check_workspace_name, write_private};
use terrane_config::{DiskFiles, Files};
use terrane_diagnostics::Diagnostic;

use crate::map_to_diagnostic;

/// Not `Debug`, because `variables` can hold credentials.
#[derive(Clone, Default)]
pub struct Environment {
    /// The source of `TF_VAR_*`, `TF_ENCRYPTION`, `TF_WORKSPACE`, `TF_DATA_DIR` and `TF_REATTACH_PROVIDERS`. Backend
    /// credentials, the CLI configuration and child processes use the environment of the process.
    pub variables: BTreeMap<OsString, OsString>,
    /// The root module's directory, or empty for the working directory of the process. Provider plugins and
    /// provisioners require it to be empty.
    pub working_directory: PathBuf,
    /// The value of `path.cwd`.
    pub original_directory: PathBuf,
}

impl Environment {
    /// Returns `None` if the variable `name` is unset, empty or not UTF-8.
    pub(crate) fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|text| !text.is_empty())
    }

    pub(crate) fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.working_directory.join(path)
    }

    pub fn get_data_directory(&self) -> PathBuf {
        match self.variables.get(OsStr::new("TF_DATA_DIR")) {
            Some(directory) if !directory.is_empty() => self.resolve_path(directory),
            _ => self.resolve_path(".terraform"),
        }
    }

    /// Returns `None` if the data directory has no file called `name`.
    pub(crate) fn read_data_file(&self, name: &str) -> io::Result<Option<String>> {
        match fs_err::read_to_string(self.get_data_directory().join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub(crate) fn write_data_file(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let directory = self.get_data_directory();
        fs_err::create_dir_all(&directory)?;
        write_private(&directory.join(name), content)
    }

    pub(crate) fn get_workspace_override(&self) -> Option<&str> {
        self.get_variable("TF_WORKSPACE")
    }

    /// Returns the name of the selected workspace.
    pub fn read_workspace(&self) -> Result<String, Diagnostic> {
        let name = match self.get_workspace_override() {
            Some(name) => name.to_owned(),
            None => {
                let selected = self
                    .read_data_file("environment")
                    .map_err(map_to_diagnostic("Failed to read the selected workspace"))?;
                let selected = selected.as_deref().map(str::trim).filter(|name| !name.is_empty());
                selected.unwrap_or(DEFAULT_WORKSPACE).to_owned()
            }
        };
        check_workspace_name(&name)?;
        Ok(name)
    }

    pub(crate) fn select_workspace(&self, name: &str) -> Result<(), Diagnostic> {
        self.write_data_file("environment", name.as_bytes())
            .map_err(map_to_diagnostic("Failed to select the workspace"))
    }
}

/// The file system, with paths relative to `working_directory`.
impl Files for Environment {
    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        DiskFiles.list(&self.resolve_path(directory))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        DiskFiles.read(&self.resolve_path(path))
    }

    fn follow_links(&self, directory: &Path) -> PathBuf {
        if self.working_directory.is_empty() {
            return DiskFiles.follow_links(directory);
        }
        let (Ok(base), Ok(target)) =
            (self.working_directory.canonicalize(), self.resolve_path(directory).canonicalize())
        else {
            return directory.to_owned();
        };
        if target == terrane_config::clean(&base.join(directory)) { directory.to_owned() } else { target }
    }
}
