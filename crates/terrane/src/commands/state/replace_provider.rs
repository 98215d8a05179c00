//! `state replace-provider`: hands every resource of one provider to another.

use terrane_addr::ProviderSource;
use terrane_operations::state_edit::replace_provider;

use crate::args::{StateFlags, VariableFlags};
use crate::{App, CommandResult, Exit, output, prompt};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    from: String,
    to: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let (from, to) = (ProviderSource::parse(&args.from)?, ProviderSource::parse(&args.to)?);
    let session = super::open_to_edit(app, &args.state, &args.variables, "state-replace-provider")?;
    let mut state = super::existing(&session)?;
    let changed = replace_provider(&mut state, &from, &to);
    if changed.is_empty() {
        output::println("No matching resources found.");
        return Ok(Exit::SUCCESS);
    }
    let count = changed.len();
    output::println(format!("  ~ Updating provider:\n    - {from}\n    + {to}\n\nChanging {count} resources:\n"));
    output::print(changed.iter().map(|addr| format!("  {addr}\n")).collect::<String>());
    let explanation = "The new provider will manage the resources above.";
    if !args.auto_approve
        && !prompt::confirm("Do you want to make these changes?", explanation, "-auto-approve").await?
    {
        output::println("Cancelled replacing providers.");
        return Ok(Exit::SUCCESS);
    }
    app.root.save_state(session, state)?;
    output::println(format!("\nSuccessfully replaced provider for {count} resources."));
    Ok(Exit::SUCCESS)
}
