//! `get`: installs the modules, and nothing else.

use std::cell::RefCell;
use std::path::Path;

use terrane_config::{Config, DiskFiles, ModuleLocator};
use terrane_install::install_modules;
use terrane_operations::reject_errors;

use crate::app::{LoadedConfig, leak_config};
use crate::args::VariableFlags;
use crate::suite::TestDirectory;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Fetch the newest version of modules that are already installed
    #[arg(long)]
    update: bool,
    /// Print a stream of JSON messages
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let (_, warnings) =
        install(app, &args.tests, &args.variables, args.update, &mut |line| app.ui.print_message(line))?;
    app.ui.check(warnings)?;
    Ok(Exit::SUCCESS)
}

/// Gives the modules of the configuration, followed by those of its tests.
pub fn install(
    app: &App,
    tests: &TestDirectory,
    variables: &VariableFlags,
    upgrade: bool,
    on_progress: &mut dyn FnMut(&str),
) -> CommandResult<LoadedConfig> {
    let (settings, suite) = (app.root.get_settings()?, RefCell::new(tests.read()?.0));
    reject_errors(app.root.with_static_inputs(variables, |inputs| {
        let load = |locator: &dyn ModuleLocator| {
            let (mut config, mut diagnostics) = Config::load_with(&DiskFiles, locator, Path::new("."), inputs);
            let mut suite = suite.borrow_mut();
            diagnostics.extend(suite.load_helpers(&DiskFiles, locator, &config, inputs));
            suite.append_helpers(&mut config);
            (config, diagnostics)
        };
        install_modules(settings, upgrade, &load, on_progress)
    })?)
    .map(leak_config)
}
