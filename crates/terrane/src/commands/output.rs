//! `output`: prints the root module's outputs from the state.

use std::collections::BTreeMap;

use terrane_backend::Access;
use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_plan::Schemas;
use terrane_render::{Style, json, text};
use terrane_state::{Output, State};
use terrane_value::Str;

use crate::args::{ReadFlags, RevealFlag};
use crate::ui::print_with;
use crate::{App, CommandResult, Exit, output, reveal};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, with sensitive values
    #[arg(long)]
    pub json: bool,
    /// Print one string, number or bool with nothing around it
    #[arg(long)]
    pub raw: bool,
    #[command(flatten)]
    reveal: RevealFlag,
    #[command(flatten)]
    read: ReadFlags,
    /// Print only this output, even if it is sensitive
    name: Option<String>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    if args.raw && args.json {
        return Err(Diagnostic::error("Invalid output format").detail("Choose either -raw or -json.").into());
    }
    if args.raw && args.name.is_none() {
        return Err(Diagnostic::error("Output name required").detail("-raw prints one output, so name it.").into());
    }
    let state = app.read_state(&args.read, Access::Outline)?;
    let mut outputs = state.map(|state| state.outputs.clone()).unwrap_or_default();
    if outputs.is_empty() && !args.json {
        let detail = "The state has no output. Declare one in the root module and run `terrane apply`.";
        app.ui.diagnostics(&[Diagnostic::warning("No outputs found").detail(detail)]);
        return Ok(Exit::SUCCESS);
    }
    if args.reveal.show_sensitive && !args.json {
        outputs = reveal::outputs(&outputs);
    }
    let is_listing = args.name.is_none() && !args.json && !args.reveal.show_sensitive;
    if let Some(outline) = state.filter(|_| is_listing && outputs.values().any(|output| !output.sensitive)) {
        register_secrets(outline, &args.read, app)?;
    }
    let style = Style { show_sensitive: !is_listing, ..app.ui.style };
    match &args.name {
        None if args.json => print_with(|out| json::outputs(out, &outputs)),
        None => print_with(|out| text::outputs(out, &outputs, style)),
        Some(name) if args.json => {
            find(&outputs, name).map(|found| print_with(|out| json::value(out, &found.value)))?
        }
        Some(name) if args.raw => output::print(text::raw_output(name, &find(&outputs, name)?.value)?),
        Some(name) => output::println(text::value(&find(&outputs, name)?.value, style)),
    }
    Ok(Exit::SUCCESS)
}

/// An output may be a copy of a sensitive attribute, so the objects are read if any of them has one.
fn register_secrets(outline: &State, flags: &ReadFlags, app: &App) -> CommandResult<()> {
    let instances = outline.resources.values().flat_map(|resource| resource.instances.values());
    let mut objects = instances.flat_map(|instance| instance.objects());
    let mut state = outline;
    if objects.any(|(_, object)| !object.sensitive_paths.is_empty()) {
        state = app.read_state(flags, Access::Read)?.unwrap_or(outline);
    }
    app.root.register_state_secrets(state, &Schemas::new(), &flags.variables);
    Ok(())
}

fn find<'a>(outputs: &'a BTreeMap<Str, Output>, name: &str) -> Result<&'a Output, Diagnostic> {
    outputs.get(name).ok_or_else(|| {
        Diagnostic::error(format!("Output \"{name}\" not found"))
            .detail("The state has no output of that name. A new one appears there after the next apply.")
            .maybe_help(did_you_mean(name, outputs.keys().map(Str::as_str)))
    })
}
