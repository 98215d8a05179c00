//! `metadata functions -json`: the signatures of the built-in functions, for editors.

use terrane_render::json;

use crate::ui::print_with;
use crate::{CommandResult, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the signatures of the built-in functions
    Functions {
        /// Print JSON, which is the only form
        #[arg(long, required = true)]
        json: bool,
    },
}

pub fn run(Command::Functions { .. }: Command) -> CommandResult {
    print_with(|out| json::function_signatures(out, terrane_functions::TABLE));
    Ok(Exit::SUCCESS)
}
