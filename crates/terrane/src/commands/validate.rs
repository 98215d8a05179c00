//! `validate`: checks the configuration for any variables and any state.

use terrane_diagnostics::Diagnostics;
use terrane_operations::DEFAULT_PARALLELISM;
use terrane_render::{arrange, json};

use crate::app::leak_config;
use crate::args::VariableFlags;
use crate::suite::{self, TestDirectory};
use crate::ui::print_with;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Check the .tfquery.hcl files too
    #[arg(long)]
    query: bool,
    /// Do not check the test files
    #[arg(long)]
    no_tests: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
    /// The root module's directory [default: .]
    directory: Option<std::path::PathBuf>,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let diagnostics = validate(&args, app).await.unwrap_or_else(|errors| errors);
    if args.json {
        let exit = if diagnostics.has_errors() { Exit::FAILURE } else { Exit::SUCCESS };
        print_with(|out| json::validation(out, &arrange(diagnostics, false)));
        return Ok(exit);
    }
    let remark = if diagnostics.is_empty() { "" } else { ", with the warnings above" };
    app.ui.check(diagnostics)?;
    app.ui.success(&format!("Success! The configuration is valid{remark}.\n"));
    Ok(Exit::SUCCESS)
}

async fn validate(args: &Args, app: &App) -> CommandResult<Diagnostics> {
    if let Some(directory) = &args.directory {
        crate::app::change_directory(directory)?;
    }
    app.root.get_providers()?.prepare_all();
    let (config, mut diagnostics) = app
        .root
        .load_amended_config(std::path::Path::new("."), &args.variables, |config| {
            if args.query { config.add_query_files(&terrane_config::DiskFiles) } else { Diagnostics::new() }
        })
        .map(leak_config)?;
    let (mut suite, warnings) = if args.no_tests { Default::default() } else { args.tests.read()? };
    let (all, more) = suite::with_helpers(app, &mut suite, config, &args.variables)?;
    diagnostics.extend(warnings.into_iter().chain(more));
    match app.root.validate(config, all).await {
        Ok(results) => {
            diagnostics.extend(results);
            diagnostics.extend(suite::runner(app, &suite, config, DEFAULT_PARALLELISM)?.validate().await);
        }
        Err(errors) => diagnostics.extend(errors),
    }
    Ok(diagnostics)
}
