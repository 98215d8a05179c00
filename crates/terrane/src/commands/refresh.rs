//! `refresh`: applies a refresh-only plan without showing it or asking.

use crate::args::{PlanFlags, RunFlags};
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(mut args: Args, app: &App) -> CommandResult {
    args.plan.refresh_only = true;
    let options = args.plan.options()?;
    let result = app.root.refresh(&args.run.to_options(&app.ui), &options).await?;
    app.ui.outputs(&result.outputs);
    Ok(Exit::SUCCESS)
}
