//! `providers` and its subcommands.

mod lock;
mod mirror;
mod schema;
mod tree;

use terrane_backend::Access;
use terrane_config::Config;
use terrane_install::Platform;
use terrane_operations::StatePaths;
use terrane_state::State;

use crate::args::VariableFlags;
use crate::{App, CommandResult, map_to_diagnostic};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tree: tree::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the checksums of other platforms to the lock file
    Lock(lock::Args),
    /// Save the providers in a directory that can serve as a mirror
    Mirror(mirror::Args),
    /// Print the schemas of the providers in use
    Schema(schema::Args),
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    match args.command {
        None => tree::run(args.tree, app),
        Some(Command::Lock(args)) => lock::run(args, app),
        Some(Command::Mirror(args)) => mirror::run(args, app),
        Some(Command::Schema(args)) => schema::run(args, app).await,
    }
}

fn platforms(names: &[String]) -> CommandResult<Vec<Platform>> {
    Ok(names
        .iter()
        .map(|name| name.parse())
        .collect::<Result<_, _>>()
        .map_err(map_to_diagnostic("Invalid target platform"))?)
}

/// The selected workspace's state, for the providers that it names.
fn state_outline(app: &App, config: &Config, variables: &VariableFlags) -> CommandResult<Option<&'static State>> {
    app.read_state_at(
        &app.root.locate_state(app.root.load_backend(config, variables)?, &StatePaths::default())?,
        Access::Outline,
    )
}
