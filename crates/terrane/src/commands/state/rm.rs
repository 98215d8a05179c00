//! `state rm`: forgets objects without destroying them, or dismisses unresolved records.

use std::collections::BTreeSet;

use terrane_addr::{AbsInstance, Target};
use terrane_diagnostics::Diagnostic;
use terrane_operations::state_edit::{find_instances, remove_instances};
use terrane_render::unresolved::describe_record;
use terrane_state::State;

use crate::args::{StateFlags, VariableFlags};
use crate::{App, CommandResult, Exit, output};

const INVALID_TARGET: &str = "Invalid target address";

#[derive(clap::Args)]
pub struct Args {
    /// Only print what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Dismiss the "possibly created" records at the addresses, and keep the tracked objects
    #[arg(long, conflicts_with = "keep_unresolved")]
    unresolved: bool,
    /// Forget a tracked object whose address also has a "possibly created" record, and keep the record
    #[arg(long)]
    keep_unresolved: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    #[arg(required = true)]
    addresses: Vec<String>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let session = super::open_to_edit(app, &args.state, &args.variables, "state-rm")?;
    let mut state = super::existing(&session)?;
    let targets = args.addresses.iter().map(|text| text.parse()).collect::<Result<Vec<Target>, _>>()?;
    let (removed, noun) = if args.unresolved {
        (dismiss_records(&mut state, &targets), "unresolved record(s)")
    } else {
        (forget_instances(&mut state, &targets, &args)?, "resource instance(s)")
    };
    if args.dry_run {
        removed.iter().for_each(|entry| output::println(format!("Would remove {entry}")));
        if removed.is_empty() {
            output::println("Would have removed nothing.");
        }
        return Ok(Exit::SUCCESS);
    }
    if removed.is_empty() {
        return Err(build_no_match_error(&state, &targets, &args).into());
    }
    app.root.save_state(session, state)?;
    removed.iter().for_each(|entry| output::println(format!("Removed {entry}")));
    output::println(format!("Successfully removed {} {noun}.", removed.len()));
    Ok(Exit::SUCCESS)
}

/// Returns a description of each dismissed record.
fn dismiss_records(state: &mut State, targets: &[Target]) -> Vec<String> {
    let records = targets.iter().flat_map(|target| state.dismiss_unresolved(target));
    records.map(|record| format!("the record that {}", describe_record(&record))).collect()
}

/// Returns the address of each forgotten instance.
fn forget_instances(state: &mut State, targets: &[Target], args: &Args) -> Result<Vec<String>, Diagnostic> {
    let addresses: BTreeSet<AbsInstance> = targets.iter().flat_map(|target| find_instances(state, target)).collect();
    if !args.keep_unresolved
        && let Some(record) = state.iter_unresolved_creates().find(|record| addresses.contains(&record.addr))
    {
        return Err(Diagnostic::error("Ambiguous target address")
            .detail(format!("{} has both a tracked object and the record of a possibly created one.", record.addr))
            .help(
                "Add -unresolved to dismiss the record and keep the tracked object, or -keep-unresolved to forget \
                 the tracked object and keep the record.",
            ));
    }
    remove_instances(state, &addresses);
    Ok(addresses.iter().map(ToString::to_string).collect())
}

fn build_no_match_error(state: &State, targets: &[Target], args: &Args) -> Diagnostic {
    let addresses = args.addresses.join(" or ");
    if args.unresolved {
        return Diagnostic::error(INVALID_TARGET)
            .detail(format!("The state has no unresolved record at {addresses}."))
            .help("`terrane show` prints the records that it has.");
    }
    if state.unresolved.iter().any(|record| targets.iter().any(|target| target.contains(&record.addr))) {
        return Diagnostic::error(INVALID_TARGET)
            .detail(format!("The state has an unresolved record at {addresses}, but no tracked object."))
            .help("Add -unresolved to dismiss the record.");
    }
    super::absent(INVALID_TARGET, addresses)
}
