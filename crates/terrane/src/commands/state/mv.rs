//! `state mv`: gives objects another address, or moves them to another state file.

use std::path::PathBuf;

use terrane_addr::Target;
use terrane_backend::{Access, Backup, is_same_file};
use terrane_diagnostics::Diagnostic;
use terrane_operations::StateLocation;
use terrane_operations::state_edit::move_objects;

use crate::args::{StateFlags, StatePaths, VariableFlags};
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Only print what would be moved
    #[arg(long)]
    dry_run: bool,
    /// Keep the previous content of the -state-out file here
    #[arg(long, value_name = "FILE")]
    backup_out: Option<PathBuf>,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    source: String,
    destination: String,
}

/// The source state, and the destination state if it is another one.
fn locate_states(args: &Args, app: &App) -> CommandResult<(StateLocation, Option<StateLocation>)> {
    let mut flags = args.state.clone();
    let state_out = flags.paths.state_out.take().filter(|path| !path.as_os_str().is_empty());
    let source = super::locate_state(app, &flags, &args.variables)?;
    if state_out.is_none() {
        return Ok((source, None));
    }
    flags.paths = StatePaths { state: state_out, state_out: None, backup: args.backup_out.clone() };
    let destination = super::locate_state(app, &flags, &args.variables)?;
    if source.open_store()?.is_same_store(&*destination.open_store()?) {
        return Ok((source, None));
    }
    check_backup_path(&source, &destination)?;
    check_backup_path(&destination, &source)?;
    Ok((source, Some(destination)))
}

/// Fails if the backup of `backed_up` would overwrite the state file of `other`.
fn check_backup_path(backed_up: &StateLocation, other: &StateLocation) -> Result<(), Diagnostic> {
    if let Backup::Path(backup) = &backed_up.options.backup
        && other.open_store()?.get_file_path().is_some_and(|state| is_same_file(state, backup))
    {
        return Err(Diagnostic::error("Invalid backup path")
            .detail(format!("A backup at `{}` would overwrite the other state of this move.", backup.display()))
            .help("Give -backup and -backup-out paths that differ from both state files."));
    }
    Ok(())
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let (from, to): (Target, Target) = (args.source.parse()?, args.destination.parse()?);
    let (source, destination) = locate_states(&args, app)?;
    let open_session = |location: &StateLocation| app.open_state(location, Access::Write, &args.state.lock, "state-mv");
    let source = open_session(&source)?;
    let mut old = super::existing(&source)?;
    let mut other =
        destination.as_ref().map(open_session).transpose()?.map(|session| (session.state().clone(), session));
    let destination_state = other.as_mut().map(|(state, _)| state);
    let moves: Vec<_> = move_objects(&mut old, destination_state, &from, &to)?
        .iter()
        .map(|(from, to)| format!("{:?} to {:?}", from.to_string(), to.to_string()))
        .collect();
    if args.dry_run {
        moves.iter().for_each(|line| output::println(format!("Would move {line}")));
        return Ok(Exit::SUCCESS);
    }
    // The destination comes first: a failure in between leaves the objects in both states, not in neither.
    if let Some((state, session)) = other {
        app.root.save_state(session, state)?;
    }
    if let Err(mut diagnostics) = app.root.save_state(source, old) {
        if destination.is_some() {
            diagnostics.push(Diagnostic::warning("The objects may be in both states").detail(format!(
                "The -state-out file has {to}. If the source state still has {from}, remove it with `terrane state \
                 rm` before the next apply."
            )));
        }
        return Err(diagnostics);
    }
    moves.iter().for_each(|line| output::println(format!("Move {line}")));
    output::println(format!("Successfully moved {} object(s).", moves.len()));
    Ok(Exit::SUCCESS)
}
