//! `taint` and `untaint`: set and clear the mark that makes the next plan replace an instance.

use terrane_addr::{AbsInstance, Mode};
use terrane_backend::Access;
use terrane_diagnostics::Diagnostic;
use terrane_operations::state_edit::set_tainted;

use crate::args::{StateFlags, VariableFlags};
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Succeed even if the state has no such instance
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    address: String,
}

pub fn run(args: Args, app: &App, tainted: bool) -> CommandResult {
    let addr: AbsInstance = args.address.parse()?;
    if addr.resource.mode != Mode::Managed {
        let detail = format!("{addr} is not a managed resource, so it is never replaced.");
        return Err(Diagnostic::error(format!("Resource instance {addr} cannot be tainted")).detail(detail).into());
    }
    let location = app.locate_state(&args.variables, &args.state.paths)?;
    let session =
        app.open_state(&location, Access::Write, &args.state.lock, if tainted { "taint" } else { "untaint" })?;
    let mut state = session.state().clone();
    let Some(was_tainted) = set_tainted(&mut state, &addr, tainted) else {
        let mut missing = super::state::absent("No such resource instance", &addr);
        if !args.allow_missing {
            return Err(missing.into());
        }
        missing.severity = terrane_diagnostics::Severity::Warning;
        app.ui.diagnostics(&[missing]);
        return Ok(Exit::SUCCESS);
    };
    if !tainted && !was_tainted {
        return Err(Diagnostic::error("Resource instance is not tainted")
            .detail(format!("{addr} has no mark to clear."))
            .into());
    }
    app.root.save_state(session, state)?;
    let done = if tainted { "marked as tainted" } else { "successfully untainted" };
    output::println(format!("Resource instance {addr} has been {done}."));
    Ok(Exit::SUCCESS)
}
