//! `apply` and `destroy`: plan, ask and apply until nothing is left to do, or apply one saved plan.

use std::path::PathBuf;

use terrane_diagnostics::Diagnostic;
use terrane_operations::Approval;
use terrane_plan::PlanMode;

use crate::args::{PlanFlags, RunFlags};
use crate::{App, CommandResult, Exit};

const UNFINISHED: Exit = Exit(3);

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    pub plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
    /// For `apply`, a plan that `plan -out` saved
    saved_plan: Option<PathBuf>,
}

pub async fn destroy(mut args: Args, app: &App) -> CommandResult {
    if args.plan.destroy || args.plan.refresh_only {
        let detail = "`destroy` always destroys, so it takes neither -destroy nor -refresh-only.";
        return Err(Diagnostic::error("Invalid mode option").detail(detail).into());
    }
    if args.saved_plan.is_some() {
        let detail = "Give a saved plan to `terrane apply`, even one that was made with -destroy.";
        return Err(Diagnostic::error("Destroy can't be called with a plan file").detail(detail).into());
    }
    args.plan.destroy = true;
    run(args, app).await
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let options = args.plan.options()?;
    let run = args.run.to_options(&app.ui);
    let result = if let Some(path) = &args.saved_plan {
        app.root.apply_saved_plan(app.read_saved_plan(path, &args.run.variables)?, &run).await?
    } else {
        if args.plan.json && !args.auto_approve {
            let detail = "With -json nobody is asked, so give either a saved plan or -auto-approve.";
            return Err(Diagnostic::error("Plan file or auto-approve required").detail(detail).into());
        }
        let approval = if args.auto_approve { Approval::Automatic } else { Approval::Required };
        let Some(result) = app.root.apply(&run, &options, approval).await? else { return Ok(Exit::FAILURE) };
        result
    };
    app.ui.applied(result.totals, options.mode);
    if options.mode != PlanMode::Destroy {
        app.ui.outputs(&result.outputs);
    }
    if !result.has_deferred_changes {
        return Ok(Exit::SUCCESS);
    }
    app.ui.diagnostics(&[Diagnostic::warning("Work remains")
        .detail("All that the saved plan showed is applied, but it deferred what could not be known then.")
        .help("Plan and apply again to finish.")]);
    Ok(UNFINISHED)
}
