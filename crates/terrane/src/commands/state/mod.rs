//! `state`: reads and edits the state without asking any provider to act.

mod identities;
mod list;
mod mv;
mod replace_provider;
mod rm;
mod show;
mod transfer;

use std::fmt::Display;

use terrane_backend::{Access, Backup, Session};
use terrane_diagnostics::Diagnostic;
use terrane_operations::{Backend, StateLocation};
use terrane_state::State;

use crate::args::{StateFlags, VariableFlags};
use crate::{App, CommandResult};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the addresses in the state
    #[command(alias = "ls")]
    List(list::Args),
    /// Print the identities of the objects in the state
    Identities(identities::Args),
    /// Print the attributes of one instance
    Show(show::Args),
    /// Give a resource, instance or module another address
    #[command(alias = "move")]
    Mv(mv::Args),
    /// Forget objects without destroying them
    #[command(alias = "remove")]
    Rm(rm::Args),
    /// Print the state file
    Pull(VariableFlags),
    /// Replace the state with the content of a file
    Push(transfer::PushArgs),
    /// Hand every resource of one provider to another
    ReplaceProvider(replace_provider::Args),
}

pub async fn run(command: Command, app: &App) -> CommandResult {
    match command {
        Command::List(args) => list::run(args, app),
        Command::Identities(args) => identities::run(args, app),
        Command::Show(args) => show::run(args, app).await,
        Command::Mv(args) => mv::run(args, app),
        Command::Rm(args) => rm::run(args, app),
        Command::Pull(variables) => transfer::pull(&variables, app),
        Command::Push(args) => transfer::push(args, app),
        Command::ReplaceProvider(args) => replace_provider::run(args, app).await,
    }
}

fn open_to_edit(app: &App, flags: &StateFlags, variables: &VariableFlags, operation: &str) -> CommandResult<Session> {
    app.open_state(&locate_state(app, flags, variables)?, Access::Write, &flags.lock, operation)
}

/// `-state` names a local file whatever the backend is, and each edit leaves a backup of its own.
fn locate_state(app: &App, flags: &StateFlags, variables: &VariableFlags) -> CommandResult<StateLocation> {
    let mut location = match flags.paths.state {
        Some(_) => {
            app.root.set_up_encryption_for_file(&[], variables)?;
            app.root.locate_state(Backend::local(), &flags.paths.to_options())?
        }
        None => app.locate_state(variables, &flags.paths)?,
    };
    if matches!(location.options.backup, Backup::Default | Backup::None) {
        location.options.backup = Backup::Timestamped;
    }
    Ok(location)
}

fn existing(session: &Session) -> Result<State, Diagnostic> {
    session.exists().then(|| session.state().clone()).ok_or_else(no_state)
}

fn no_state() -> Diagnostic {
    Diagnostic::error("No state file was found!")
        .detail("Nothing has been applied in this directory and workspace. To use another file, add -state=FILE.")
}

pub fn absent(summary: &str, address: impl Display) -> Diagnostic {
    Diagnostic::error(summary)
        .detail(format!("The state has nothing at {address}."))
        .help("`terrane state list` prints the addresses that it has.")
}
