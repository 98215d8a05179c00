//! `state show`: prints the attributes of one instance.

use terrane_addr::AbsInstance;
use terrane_backend::Access;
use terrane_render::text;

use crate::args::{ReadFlags, RevealFlag};
use crate::ui::print_whole;
use crate::{App, CommandResult, Exit, reveal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reveal: RevealFlag,
    #[command(flatten)]
    read: ReadFlags,
    address: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let addr: AbsInstance = args.address.parse()?;
    let state = app.read_state(&args.read, Access::Read)?.ok_or_else(super::no_state)?;
    if state.instance(&addr).is_none_or(|instance| instance.current.is_none()) {
        return Err(super::absent("No instance found for the given address!", &addr).into());
    }
    let mut schemas =
        app.root.get_providers()?.load_state_schemas(state.resources.get_key_value(&addr.whole())).await?;
    let revealed = args.reveal.show_sensitive.then(|| reveal::state(state, &mut schemas));
    app.root.register_state_secrets(state, &schemas, &args.read.variables);
    let style = app.ui.with_reveal_flag(&args.reveal).style;
    print_whole(|out| text::instance(out, revealed.as_ref().unwrap_or(state), &addr, &schemas, style))?;
    Ok(Exit::SUCCESS)
}
