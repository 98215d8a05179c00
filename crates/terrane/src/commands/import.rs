//! `import`: adds an existing object to the state, under an address that the configuration declares.

use std::path::PathBuf;

use terrane_addr::AbsInstance;
use terrane_operations::RunOptions;

use crate::args::RunFlags;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Read the configuration from this directory. The state is still that of the working directory
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    address: String,
    /// What the provider calls the object
    id: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let addr: AbsInstance = args.address.parse()?;
    let run = RunOptions { config_directory: args.config, ..args.run.to_options(&app.ui) };
    app.root.import(&run, &addr, &args.id).await?;
    app.ui.success("\nImport successful!");
    app.ui.print_hint(&format!("{addr} is now in the state. Run `terrane plan` to compare it with its configuration."));
    Ok(Exit::SUCCESS)
}
