//! `why`: follows a planned change back to its roots.

use std::path::PathBuf;

use terrane_diagnostics::Diagnostic;
use terrane_render::text;

use crate::args::{PlanFlags, RunFlags};
use crate::ui::print_with;
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
#[command(mut_arg("json", |flag| flag.hide(true)))]
pub struct Args {
    /// Explain this saved plan instead of making a new one
    #[arg(long = "plan", value_name = "FILE")]
    saved_plan: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
    /// A resource, one of its instances, or a module; * matches any name or key
    address: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    if args.plan.json {
        return Err(Diagnostic::error("Invalid option").detail("`why` has no JSON form.").into());
    }
    let target = &args.address;
    let run = args.run.to_options(&app.ui);
    let causes = match &args.saved_plan {
        Some(path) => {
            app.root.explain_saved_plan(app.read_saved_plan(path, &args.run.variables)?, &run, target).await?
        }
        None => app.root.explain(&run, &args.plan.options()?, target).await?,
    };
    if causes.is_empty() {
        let detail = format!("The plan says nothing about {target}.");
        return Err(Diagnostic::error("Resource not in the plan")
            .detail(detail)
            .help("`state list` shows what exists. -target, -exclude and -refresh-only leave resources out.")
            .into());
    }
    for (index, cause) in causes.iter().enumerate() {
        output::print(if index == 0 { "" } else { "\n" });
        print_with(|out| text::cause(out, cause, app.ui.style));
    }
    Ok(Exit::SUCCESS)
}
