//! `state list`: prints the addresses of the instances in the state.

use terrane_addr::{AbsInstance, Target};
use terrane_backend::Access;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_operations::state_edit::find_instances;
use terrane_state::{Object, State};

use crate::args::ReadFlags;
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// List only instances whose "id" attribute is this
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    read: ReadFlags,
    /// List only what is within these addresses
    addresses: Vec<String>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let access = if args.id.is_some() { Access::Read } else { Access::Outline };
    select(&args, access, app)?.1.iter().for_each(|addr| output::print(format!("{addr}\n")));
    Ok(Exit::SUCCESS)
}

/// The state, and the instances in it that the arguments ask for.
pub fn select(args: &Args, access: Access, app: &App) -> CommandResult<(&'static State, Vec<AbsInstance>)> {
    let state = app.read_state(&args.read, access)?.ok_or_else(super::no_state)?;
    let mut found = Vec::new();
    let mut diagnostics = Diagnostics::new();
    if args.addresses.is_empty() {
        found.extend(state.instances().map(|(addr, ..)| addr));
    }
    for text in &args.addresses {
        let target: Target = text.parse()?;
        let matches = find_instances(state, &target);
        if matches.is_empty() {
            diagnostics.push(unknown(state, &target));
        }
        found.extend(matches);
    }
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    if let Some(expected) = args.id.as_deref().filter(|id| !id.is_empty()) {
        let current = |addr: &AbsInstance| state.instance(addr)?.current.as_deref();
        found.retain(|addr| current(addr).and_then(Object::id).is_some_and(|id| id == expected));
    }
    Ok((state, found))
}

fn unknown(state: &State, target: &Target) -> Diagnostic {
    let summary = match target {
        Target::Module(_) => "Unknown module",
        Target::Instance(addr) if state.resources.contains_key(&addr.whole()) => "Unknown resource instance",
        _ => "Unknown resource",
    };
    super::absent(summary, target)
}
