//! `state pull` and `state push`: the whole state file, out of the backend and into it.

use std::io::Read;
use std::path::{Path, PathBuf};

use terrane_backend::Access;
use terrane_diagnostics::Diagnostics;
use terrane_operations::READ_STATE_FAILED;
use terrane_render::unresolved::build_state_warnings;
use terrane_state::StateSink;

use crate::args::{StateFlags, StatePaths, VariableFlags};
use crate::{App, CommandResult, Exit, map_to_diagnostic, output};

#[derive(clap::Args)]
pub struct PushArgs {
    /// Write it even if its lineage differs or its serial is older
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// A state file, or "-" for standard input
    file: PathBuf,
}

pub fn pull(variables: &VariableFlags, app: &App) -> CommandResult {
    if let Some(state) = app.read_state_at(&app.locate_state(variables, &StatePaths::default())?, Access::Read)? {
        output::print(state.encode());
    }
    Ok(Exit::SUCCESS)
}

pub fn push(args: PushArgs, app: &App) -> CommandResult {
    let location = app.locate_state(&args.variables, &args.state.paths)?;
    let state = if args.file == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).map_err(map_to_diagnostic(READ_STATE_FAILED))?;
        app.root.decode_state(&bytes, "Standard input", READ_STATE_FAILED)?
    } else {
        app.root.read_state_file(&args.file)?
    };
    let session = app.open_state(&location, Access::Overwrite, &args.state.lock, "state-push")?;
    let mut diagnostics = Diagnostics::new();
    diagnostics.take(session.push(state, args.force));
    if session.has_unresolved() {
        diagnostics.extend(build_state_warnings(&session.current()));
    }
    diagnostics.extend(session.finish());
    app.ui.check(diagnostics).map(|()| Exit::SUCCESS)
}
