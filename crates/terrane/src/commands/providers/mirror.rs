//! `providers mirror`: saves the required providers in a directory that can serve as a mirror.

use std::path::PathBuf;

use terrane_diagnostics::Diagnostic;
use terrane_install::{MirrorOptions, Requirements, mirror_providers};

use crate::args::VariableFlags;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A platform such as darwin_arm64, by default this one; may be repeated
    #[arg(long, value_name = "OS_ARCH")]
    platform: Vec<String>,
    /// With false, take the newest allowed versions and not the locked ones
    #[arg(long, value_name = "false")]
    lock_file: Option<bool>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Where to save them
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let dir = args.directory.ok_or_else(|| {
        Diagnostic::error("No output directory specified").detail("Name the directory in which to save the providers.")
    })?;
    let requirements = Requirements::of(crate::suite::all_modules(app, &Default::default(), &args.variables)?.0);
    let use_lock_file = args.lock_file != Some(false);
    let options = MirrorOptions { platforms: super::platforms(&args.platform)?, dir, use_lock_file };
    mirror_providers(app.root.get_settings()?, &requirements, &options, &mut |line| app.ui.print_message(line))?;
    Ok(Exit::SUCCESS)
}
