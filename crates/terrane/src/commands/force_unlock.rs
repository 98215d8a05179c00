//! `force-unlock`: releases a lock that its holder left behind.

use terrane_diagnostics::Diagnostic;

use crate::args::{StatePaths, VariableFlags};
use crate::{App, CommandResult, Exit, output, prompt};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for approval
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    variables: VariableFlags,
    /// As the error about the lock gave it
    lock_id: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let mut store = app.locate_state(&args.variables, &StatePaths::default())?.open_store()?;
    let explanation = format!("If its holder is still running, two commands could then write {}.", store.location());
    if !args.force && !prompt::confirm("Do you really want to force-unlock?", &explanation, "-force").await? {
        output::println("force-unlock cancelled.");
        return Ok(Exit::FAILURE);
    }
    store.force_unlock(&args.lock_id).map_err(|error| {
        Diagnostic::error("Failed to unlock state").detail(format!("The lock was not released: {error}."))
    })?;
    app.ui.success("Terrane state has been successfully unlocked!");
    Ok(Exit::SUCCESS)
}
