//! The commands.

mod apply;
mod completions;
mod console;
mod fmt;
mod force_unlock;
mod get;
mod graph;
mod import;
mod init;
mod login;
mod metadata;
mod modules;
mod output;
mod plan;
mod providers;
mod query;
mod refresh;
mod schema;
mod show;
mod state;
mod taint;
mod test;
mod validate;
mod version;
mod why;
mod workspace;

use crate::args::PlanFlags;
use crate::ui::OutputFormat;
use crate::{App, CommandResult};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install providers and modules, and set up the backend
    Init(init::Args),
    /// Check the configuration, without reading any state
    Validate(validate::Args),
    /// Show what would have to change to match the configuration
    Plan(plan::Args),
    /// Plan, ask, and make the changes
    Apply(apply::Args),
    /// Plan, ask, and destroy every object in the state
    Destroy(apply::Args),
    /// Print the lines that turn on completion in a shell
    Completions(completions::Args),
    /// Evaluate expressions against the configuration and the state
    Console(console::Args),
    /// Lay out configuration files in the canonical style
    Fmt(fmt::Args),
    /// Release a lock that its holder left behind
    ForceUnlock(force_unlock::Args),
    /// Install the modules, and nothing else
    Get(get::Args),
    /// Print the dependencies among resources, for Graphviz
    Graph(graph::Args),
    /// Add an existing object to the state
    Import(import::Args),
    /// Get and save a token for a registry
    Login(login::Args),
    /// Remove a saved token
    Logout(login::Args),
    /// Describe the language to other tools
    #[command(subcommand)]
    Metadata(metadata::Command),
    /// List the module calls, with their sources and versions
    Modules(modules::Args),
    /// Print the root module's outputs
    Output(output::Args),
    /// Show the providers that the configuration needs
    Providers(providers::Args),
    /// List existing objects, as .tfquery.hcl files ask
    Query(query::Args),
    /// Bring the state up to date with the real objects
    Refresh(refresh::Args),
    /// Print the attributes of a resource type or data source
    Schema(schema::Args),
    /// Print the state or a saved plan
    Show(show::Args),
    /// Read and edit the state
    #[command(subcommand)]
    State(state::Command),
    /// Mark an instance, so that the next plan replaces it
    Taint(taint::Args),
    /// Run the test files, and destroy what they create
    Test(test::Args),
    /// Clear the mark that would have an instance replaced
    Untaint(taint::Args),
    /// Print the versions of terrane and of the locked providers
    Version(version::Args),
    /// Follow a planned change back to its causes
    Why(why::Args),
    /// Keep several states for one configuration
    #[command(subcommand, alias = "env")]
    Workspace(workspace::Command),
}

impl Command {
    pub fn plan_flags(&self) -> Option<&PlanFlags> {
        match self {
            Command::Plan(args) => Some(&args.plan),
            Command::Apply(args) | Command::Destroy(args) => Some(&args.plan),
            Command::Refresh(args) => Some(&args.plan),
            _ => None,
        }
    }

    pub fn form(&self) -> OutputFormat {
        match self.plan_flags() {
            Some(flags) if flags.json => return OutputFormat::Stream,
            Some(flags) if flags.concise => return OutputFormat::Concise,
            Some(_) => return OutputFormat::Text,
            None => {}
        }
        match self {
            Command::Init(init::Args { json: true, .. })
            | Command::Get(get::Args { json: true, .. })
            | Command::Query(query::Args { json: true, .. })
            | Command::Test(test::Args { json: true, .. }) => OutputFormat::Stream,
            Command::Query(_)
            | Command::Output(output::Args { json: false, raw: false, .. })
            | Command::Validate(validate::Args { json: false, .. })
            | Command::Init(_)
            | Command::Import(_)
            | Command::Taint(_)
            | Command::Test(_)
            | Command::Untaint(_) => OutputFormat::Text,
            _ => OutputFormat::Data,
        }
    }

    pub async fn run(self, app: &App) -> CommandResult {
        match self {
            Command::Init(args) => init::run(args, app).await,
            Command::Validate(args) => validate::run(args, app).await,
            Command::Plan(args) => plan::run(args, app).await,
            Command::Apply(args) => apply::run(args, app).await,
            Command::Destroy(args) => apply::destroy(args, app).await,
            Command::Completions(args) => completions::run(args),
            Command::Console(args) => console::run(args, app).await,
            Command::Fmt(args) => fmt::run(args, app),
            Command::ForceUnlock(args) => force_unlock::run(args, app).await,
            Command::Get(args) => get::run(args, app),
            Command::Graph(args) => graph::run(args, app).await,
            Command::Import(args) => import::run(args, app).await,
            Command::Login(args) => login::login(args, app).await,
            Command::Logout(args) => login::logout(args, app),
            Command::Metadata(command) => metadata::run(command),
            Command::Modules(args) => modules::run(args, app),
            Command::Output(args) => output::run(args, app),
            Command::Providers(args) => providers::run(args, app).await,
            Command::Query(args) => query::run(args, app).await,
            Command::Refresh(args) => refresh::run(args, app).await,
            Command::Schema(args) => schema::run(args, app).await,
            Command::Show(args) => show::run(args, app).await,
            Command::State(command) => state::run(command, app).await,
            Command::Taint(args) => taint::run(args, app, true),
            Command::Test(args) => test::run(args, app).await,
            Command::Untaint(args) => taint::run(args, app, false),
            Command::Version(args) => version::run(args, app),
            Command::Why(args) => why::run(args, app).await,
            Command::Workspace(command) => workspace::run(command, app),
        }
    }
}
