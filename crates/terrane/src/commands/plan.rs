//! `plan`: shows what would change, and can save that for `apply`.

use std::path::PathBuf;

use terrane_operations::PlanFiles;

use crate::args::{PlanFlags, RunFlags};
use crate::{App, CommandResult, Exit, leak};

const CHANGES: Exit = Exit(2);

#[derive(clap::Args)]
pub struct Args {
    /// Save the plan for `apply` or `show`
    #[arg(long, value_name = "FILE")]
    out: Option<String>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    /// Write resource blocks for imports that have none into this new file
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    pub plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let options = args.plan.options()?;
    let out = args.out.filter(|path| !path.is_empty());
    let files = PlanFiles { saved_plan: out.as_ref().map(PathBuf::from), generated_config: args.generate_config_out };
    let has_changes = leak(app.root.plan(&args.run.to_options(&app.ui), &options, &files).await?).has_changes();
    match out {
        Some(path) if has_changes => {
            app.ui.print_hint(&format!(
                "Saved the plan to: {path}\n\nTo apply exactly this, run: terrane apply {path:?}"
            ));
        }
        None if has_changes => {
            app.ui.print_hint("This plan is not saved. Add -out=FILE to apply exactly what it shows.")
        }
        _ => {}
    }
    Ok(if has_changes && args.detailed_exitcode { CHANGES } else { Exit::SUCCESS })
}
