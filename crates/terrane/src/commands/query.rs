//! `query`: lists the existing objects that the `list` blocks of `.tfquery.hcl` files ask for.

use std::path::PathBuf;

use terrane_diagnostics::Diagnostic;
use terrane_plan::Plan;

use crate::args::RunFlags;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Write a resource block and an import block for each object into this new file
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    /// Print a stream of JSON messages
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    run: RunFlags,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let (plan, mut diagnostics) =
        app.root.query(&args.run.to_options(&app.ui), args.generate_config_out.as_deref()).await?;
    if let Some(plan) = plan
        && !args.json
    {
        diagnostics.extend(build_empty_list_warning(&plan));
    }
    app.ui.check(diagnostics).map(|()| Exit::SUCCESS)
}

fn build_empty_list_warning(plan: &Plan) -> Option<Diagnostic> {
    let empty = plan.listings.iter().filter(|listing| listing.found.is_empty());
    let names: Vec<String> = empty.map(|listing| listing.addr.to_string()).collect();
    (!names.is_empty())
        .then(|| Diagnostic::warning(format!("list block(s) [{}] returned 0 results.", names.join(", "))))
}
