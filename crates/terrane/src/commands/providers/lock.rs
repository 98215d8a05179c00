//! `providers lock`: records the checksums of providers for chosen platforms, without installing them.

use std::path::PathBuf;

use terrane_addr::ProviderSource;
use terrane_install::{LOCK_FILE, LockChange, LockOptions, Requirements, lock_providers};

use crate::args::VariableFlags;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A platform such as darwin_arm64, by default this one; may be repeated
    #[arg(long, value_name = "OS_ARCH")]
    platform: Vec<String>,
    /// Ask this directory, not each provider's registry
    #[arg(long, value_name = "DIR", conflicts_with = "net_mirror")]
    fs_mirror: Option<PathBuf>,
    /// Ask this network mirror, not each provider's registry
    #[arg(long, value_name = "URL")]
    net_mirror: Option<String>,
    /// Keep the packages in the plugin cache directory
    #[arg(long)]
    enable_plugin_cache: bool,
    /// Test files are never read, so this changes nothing.
    #[arg(long, hide = true)]
    test_directory: Option<String>,
    #[command(flatten)]
    variables: VariableFlags,
    /// The providers to lock, by default all
    #[arg(value_name = "PROVIDER")]
    providers: Vec<String>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let options = LockOptions {
        platforms: super::platforms(&args.platform)?,
        providers: args.providers.iter().map(|text| ProviderSource::parse(text)).collect::<Result<_, _>>()?,
        filesystem_mirror: args.fs_mirror,
        network_mirror: args.net_mirror,
        use_plugin_cache: args.enable_plugin_cache,
    };
    let requirements = Requirements::of(crate::suite::all_modules(app, &Default::default(), &args.variables)?.0);
    if lock_providers(app.root.get_settings()?, &requirements, &options, &mut |line| app.ui.print_message(line))?
        == LockChange::Unchanged
    {
        app.ui.success("\nSuccess! Terrane has validated the lock file and found no need for changes.");
    } else {
        app.ui.success("\nSuccess! Terrane has updated the lock file.");
        app.ui.print_hint(&format!("Review and commit {LOCK_FILE}."));
    }
    Ok(Exit::SUCCESS)
}
