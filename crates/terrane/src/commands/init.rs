//! `init`: installs modules, sets up the backend, and installs the providers that the configuration and state need.

use std::path::PathBuf;

use terrane_backend::Access;
use terrane_diagnostics::Diagnostic;
use terrane_install::{LOCK_FILE, LockChange, ProviderOptions, copy_module, install_providers};
use terrane_operations::{BackendOptions, StatePaths, collect_requirements};
use terrane_render::Paint;

use crate::app::LoadedConfig;
use crate::args::{InputFlag, LockFlags, VariableFlags};
use crate::suite::{self, TestDirectory};
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Choose the newest providers and modules that the constraints allow
    #[arg(long)]
    upgrade: bool,
    /// With false, leave the backend as it is
    #[arg(long, alias = "cloud", value_name = "false")]
    backend: Option<bool>,
    /// With false, download no module
    #[arg(long, value_name = "false")]
    get: Option<bool>,
    /// First copy this module into the directory, which must be empty
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
    /// Take providers only from this directory; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<String>,
    /// With readonly, never change the lock file
    #[arg(long, value_name = "MODE", value_parser = ["readonly", ""], hide_possible_values = true)]
    lockfile: Option<String>,
    /// Print a stream of JSON messages
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(clap::Args)]
struct SetupFlags {
    /// Add to the backend block, from a file or as NAME=VALUE; may be repeated
    #[arg(long, value_name = "FILE|PAIR")]
    backend_config: Vec<String>,
    /// Use the new backend as it is, and copy nothing from the previous one
    #[arg(long)]
    reconfigure: bool,
    /// Copy the states from the previous backend to the new one
    #[arg(long)]
    migrate_state: bool,
    /// Like -migrate-state, without asking
    #[arg(long)]
    force_copy: bool,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// Concerns only HCP Terraform's backends
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

impl SetupFlags {
    fn to_options(&self, app: &App) -> BackendOptions {
        BackendOptions {
            backend_config: self.backend_config.clone(),
            reconfigure: self.reconfigure,
            migrate_state: self.migrate_state,
            force_copy: self.force_copy,
            is_interactive: self.input.enabled() && !app.ui.streams(),
            lock_timeout: self.lock.get_lock_timeout(),
            variables: self.variables.to_vec(),
        }
    }

    fn check(&self) -> Result<(), Diagnostic> {
        if self.migrate_state && self.reconfigure {
            return Err(Diagnostic::error("Invalid init options").detail("Choose -migrate-state or -reconfigure."));
        }
        Ok(())
    }
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let (settings, ui) = (app.root.get_settings()?, &app.ui);
    let readonly = args.lockfile.as_deref() == Some("readonly");
    if readonly && args.upgrade {
        let detail = "-upgrade changes the lock file, which -lockfile=readonly forbids.";
        return Err(Diagnostic::error("The -upgrade flag conflicts with -lockfile=readonly.").detail(detail).into());
    }
    args.setup.check()?;
    if let Some(source) = &args.from_module {
        ui.heading(&format!("Copying configuration from {source:?}..."));
        copy_module(settings, source, &mut |line| ui.print_message(line))?;
    }
    let (config, warnings) = modules(&args, app)?;
    if config.root().module.file_count == 0 && config.modules.len() == 1 {
        ui.print_init_step("output_init_empty_message", Paint::Bold, "Terrane initialized in an empty directory!");
        ui.print_hint("There is no .tf file here, so there was nothing to do.");
        return Ok(Exit::SUCCESS);
    }
    let backend = if args.backend == Some(false) {
        app.root.read_recorded_backend()?
    } else {
        ui.print_init_step("initializing_backend_message", Paint::Bold, "Initializing the backend...");
        app.root.set_up_backend(config, &args.setup.to_options(app)).await?
    };
    // Validating a configuration must not take its keys.
    let state = if app.root.is_encryption_pending(config) {
        None
    } else {
        app.read_state_at(&app.root.locate_state(backend, &StatePaths::default())?, Access::Outline)?
    };

    ui.print_init_step("initializing_provider_plugin_message", Paint::Bold, "Initializing provider plugins...");
    let plugin_dirs = args.plugin_dir.iter().map(PathBuf::from).collect();
    let options = ProviderOptions { upgrade: args.upgrade, readonly, plugin_dirs };
    let requirements = collect_requirements(config, state);
    let (change, diagnostics) =
        install_providers(settings, &requirements, &options, &mut |line| ui.print_message(line));
    ui.check(warnings.into_iter().chain(diagnostics).collect())?;
    match change {
        LockChange::Unchanged => {}
        LockChange::Created => ui.print_hint(&format!("{LOCK_FILE} now records these providers. Commit it.")),
        LockChange::Updated => ui.print_hint(&format!("{LOCK_FILE} has changed. Review and commit it.")),
    }
    ui.print_init_step("output_init_success_message", Paint::BoldGreen, "\nTerrane has been successfully initialized!");
    Ok(Exit::SUCCESS)
}

fn modules(args: &Args, app: &App) -> CommandResult<LoadedConfig> {
    if args.get == Some(false) {
        return suite::all_modules(app, &args.tests, &args.setup.variables);
    }
    let mut heading = Some(match args.upgrade {
        true => ("upgrading_modules_message", "Upgrading modules..."),
        false => ("initializing_modules_message", "Initializing modules..."),
    });
    let on_progress = &mut |line: &str| {
        heading.take().into_iter().for_each(|(code, text)| app.ui.print_init_step(code, Paint::Bold, text));
        app.ui.print_message(line);
    };
    super::get::install(app, &args.tests, &args.setup.variables, args.upgrade, on_progress)
}
