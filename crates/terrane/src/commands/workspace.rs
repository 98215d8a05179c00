//! `workspace`: several states for one configuration.

use std::path::PathBuf;

use terrane_operations::{DeleteMode, Workspace};

use crate::args::{LockFlags, VariableFlags};
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workspaces, with a star at the selected one
    List(VariableFlags),
    /// Print the name of the selected workspace
    Show,
    /// Create a workspace and select it
    New {
        /// Start it from a copy of this state file
        #[arg(long, value_name = "FILE")]
        state: Option<PathBuf>,
        #[command(flatten)]
        subject: Subject,
    },
    /// Select a workspace
    Select {
        /// Create it if it does not exist
        #[arg(long)]
        or_create: bool,
        #[command(flatten)]
        subject: Subject,
    },
    /// Delete a workspace
    Delete {
        /// Delete it even if it still has objects, which are then forgotten
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        subject: Subject,
    },
}

#[derive(clap::Args)]
pub struct Subject {
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
    name: String,
}

pub fn run(command: Command, app: &App) -> CommandResult {
    match command {
        Command::Show => output::println(app.root.environment.read_workspace()?),
        Command::List(variables) => {
            let selected = app.root.environment.read_workspace()?;
            for name in app.root.load_root_backend(&variables)?.list_workspaces(&app.root.environment)? {
                output::println(format!("{} {name}", if name == selected { '*' } else { ' ' }));
            }
            output::println("");
        }
        Command::New { state, subject } => find_workspace(&subject, app)?.create(state.as_deref())?,
        Command::Select { or_create, subject } => match find_workspace(&subject, app)? {
            workspace if or_create && !workspace.exists() => workspace.create(None)?,
            workspace => workspace.select()?,
        },
        Command::Delete { force, subject } => {
            find_workspace(&subject, app)?.delete(if force { DeleteMode::Force } else { DeleteMode::RequireEmpty })?
        }
    }
    Ok(Exit::SUCCESS)
}

fn find_workspace<'a>(subject: &'a Subject, app: &'a App) -> CommandResult<Workspace<'a>> {
    Workspace::find(&app.root, &subject.name, &subject.variables, subject.lock.get_lock_timeout())
}
