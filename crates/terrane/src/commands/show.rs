//! `show`: prints the state, a state file, a saved plan or the configuration.

use std::path::{Path, PathBuf};

use terrane_backend::Access;
use terrane_diagnostics::Diagnostic;
use terrane_operations::{SavedPlan, is_plan};
use terrane_render::unresolved::{build_plan_warnings, build_state_warnings};
use terrane_render::{json, report, text};
use terrane_state::State;

use crate::args::{RevealFlag, StatePaths, VariableFlags};
use crate::ui::{OutputFormat, print_whole, print_with};
use crate::{App, CommandResult, Exit, leak, map_to_diagnostic, output, reveal};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("subject").args(["state", "plan", "config", "file"])))]
pub struct Args {
    /// Print JSON, with sensitive values
    #[arg(long)]
    json: bool,
    /// Print a saved plan as a pull-request comment (markdown) or as one page (html)
    #[arg(long, conflicts_with_all = ["json", "show_sensitive"])]
    format: Option<Format>,
    /// Show the current state, which is the default
    #[arg(long)]
    state: bool,
    /// Show this saved plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Show the configuration; needs -json
    #[arg(long, requires = "json")]
    config: bool,
    #[command(flatten)]
    reveal: RevealFlag,
    #[command(flatten)]
    variables: VariableFlags,
    /// A saved plan or a state file
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
    Html,
}

async fn show_report(format: Format, saved: &SavedPlan, app: &App) -> CommandResult<()> {
    match format {
        Format::Markdown => print_with(|out| report::markdown(out, &saved.plan)),
        Format::Html => {
            let dependencies =
                app.root.create_engine(leak(saved.load_config()?), &saved.workspace, 1)?.resource_graph().await?;
            print_with(|out| report::html(out, &saved.plan, &dependencies));
        }
    }
    Ok(())
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    if let Some(format) = args.format {
        let missing = || Diagnostic::error("No plan was given").detail("-format needs a file that `plan -out` saved.");
        let path = args.plan.as_ref().or(args.file.as_ref()).ok_or_else(missing)?;
        show_report(format, app.read_saved_plan(path, &args.variables)?, app).await?;
    } else if let Some(path) = &args.plan {
        show_plan(app.read_saved_plan(path, &args.variables)?, &args, app)?;
    } else if let Some(path) = &args.file {
        show_file(path, &args, app).await?;
    } else if args.config {
        let (config, _) = app.load_config(&args.variables)?;
        let installed = app.root.get_providers()?;
        let (schemas, providers) =
            (installed.load_config_schemas(config).await?, installed.load_provider_block_schemas(config).await?);
        print_with(|out| json::configuration_only(out, config, &schemas, &providers));
    } else {
        let state = app.read_state_at(&app.locate_state(&args.variables, &StatePaths::default())?, Access::Read)?;
        show_state(state, &args, app).await?;
    }
    Ok(Exit::SUCCESS)
}

async fn show_file(path: &Path, args: &Args, app: &App) -> CommandResult<()> {
    const SUMMARY: &str = "Failed to read the given file as a state or plan file";
    let bytes = fs_err::read(path).map_err(map_to_diagnostic(SUMMARY))?;
    app.root.set_up_encryption_for_file(&bytes, &args.variables)?;
    if is_plan(&bytes) {
        return show_plan(leak(SavedPlan::decrypt_and_decode(&app.root, bytes, SUMMARY)?), args, app);
    }
    let bytes = app.root.decrypt_state(bytes, SUMMARY)?;
    let state = app.root.decode_state(&bytes, &path.display().to_string(), SUMMARY)?;
    show_state(Some(&state), args, app).await
}

fn show_plan(saved: &SavedPlan, args: &Args, app: &App) -> CommandResult<()> {
    if !args.json {
        app.ui.with_reveal_flag(&args.reveal).plan(&saved.plan);
        print_to_stdout(&build_plan_warnings(&saved.plan), app);
        return Ok(());
    }
    let config = leak(saved.load_config()?);
    print_whole(|out| json::plan(out, &saved.plan, config, &saved.provider_schemas))
}

/// Unresolved records are part of the document, so they must survive a redirection of standard output.
fn print_to_stdout(warnings: &[Diagnostic], app: &App) {
    let mut ui = app.ui;
    ui.form = OutputFormat::Text;
    ui.diagnostics(warnings);
}

async fn show_state(state: Option<&State>, args: &Args, app: &App) -> CommandResult<()> {
    let mut schemas =
        app.root.get_providers()?.load_state_schemas(state.iter().flat_map(|state| &state.resources)).await?;
    let revealed =
        state.filter(|_| args.reveal.show_sensitive && !args.json).map(|state| reveal::state(state, &mut schemas));
    match revealed.as_ref().or(state) {
        _ if args.json => print_whole(|out| json::state(out, state, &schemas))?,
        Some(state) => {
            app.root.register_state_secrets(state, &schemas, &args.variables);
            print_whole(|out| text::state(out, state, &schemas, app.ui.with_reveal_flag(&args.reveal).style))?;
            print_to_stdout(&build_state_warnings(state), app);
        }
        None => output::println("No state."),
    }
    Ok(())
}
