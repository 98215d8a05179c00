//! `state identities`: prints what identifies each object to its provider.

use terrane_backend::Access;
use terrane_diagnostics::Diagnostic;
use terrane_render::json;

use crate::ui::print_with;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print JSON, which is the only form
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    selection: super::list::Args,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    if !args.json {
        let summary = "The `terrane state identities` command requires the `-json` flag";
        return Err(Diagnostic::error(summary).into());
    }
    let (state, found) = super::list::select(&args.selection, Access::Read, app)?;
    let identity = |addr| Some((addr, state.instance(addr)?.current.as_ref()?.identity.as_ref()?));
    print_with(|out| json::identities(out, found.iter().filter_map(identity)));
    Ok(Exit::SUCCESS)
}
