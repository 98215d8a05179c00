//! Loads the test files, for the commands that install, check and run them.

use std::path::{Path, PathBuf};

use terrane_config::{Config, DiskFiles};
use terrane_diagnostics::Diagnostics;
use terrane_install::InstalledModules;
use terrane_operations::reject_errors;
use terrane_testing::{DEFAULT_DIRECTORY, Runner, Suite};

use crate::app::{LoadedConfig, leak_config};
use crate::args::VariableFlags;
use crate::{App, CommandResult};

#[derive(Default, clap::Args)]
pub struct TestDirectory {
    /// Where test files are, besides the working directory [default: tests]
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
}

impl TestDirectory {
    pub fn path(&self) -> &Path {
        self.test_directory.as_deref().unwrap_or(Path::new(DEFAULT_DIRECTORY))
    }

    /// The files, and their warnings.
    pub fn read(&self) -> CommandResult<(Suite, Diagnostics)> {
        let (suite, diagnostics) = Suite::load(&DiskFiles, self.path());
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((suite, diagnostics)) }
    }
}

/// Loads the helper modules that `init` has installed, and lists them after the modules of `config`.
pub fn with_helpers(
    app: &App,
    suite: &mut Suite,
    config: &Config,
    variables: &VariableFlags,
) -> CommandResult<LoadedConfig> {
    let modules = InstalledModules::read(app.root.get_settings()?)?;
    let load = |inputs: terrane_config::EarlyInputs| suite.load_helpers(&DiskFiles, &modules, config, inputs);
    let (diagnostics, mut all) = (app.root.with_static_inputs(variables, load)?, config.clone());
    suite.append_helpers(&mut all);
    reject_errors((all, diagnostics)).map(leak_config)
}

/// Every module that there is to install for, which cannot be planned as one.
pub fn all_modules(app: &App, directory: &TestDirectory, variables: &VariableFlags) -> CommandResult<LoadedConfig> {
    let (config, mut warnings) = app.load_config(variables)?;
    let (all, more) = with_helpers(app, &mut directory.read()?.0, config, variables)?;
    warnings.extend(more);
    Ok((all, warnings))
}

pub fn runner<'a>(app: &'a App, suite: &'a Suite, config: &'a Config, parallelism: usize) -> CommandResult<Runner<'a>> {
    let settings = app.root.build_engine_settings(config, &app.root.environment.read_workspace()?, parallelism)?;
    Ok(Runner::new(suite, settings, app.root.get_providers()?.host.clone(), app.root.environment.get_data_directory()))
}
