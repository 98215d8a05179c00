//! `providers`: the module tree, with the providers that each module needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use terrane_config::{Config, ModuleId};
use terrane_diagnostics::Diagnostic;
use terrane_operations::Providers;
use terrane_render::text::{TreeNode, tree};

use crate::args::VariableFlags;
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
#[group(id = "tree")]
pub struct Args {
    /// The configuration's directory
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Test files are never read, so this changes nothing.
    #[arg(long, hide = true)]
    test_directory: Option<String>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    args.directory.as_deref().map(crate::app::change_directory).transpose()?;
    let ((config, _), providers) = (app.load_config(&args.variables)?, app.root.get_providers()?);
    if config.root().module.file_count == 0 {
        return Err(Diagnostic::error("No configuration files")
            .detail("There is no .tf file in this directory.")
            .into());
    }
    let mut text = String::from("\nProviders required by configuration:\n");
    tree(&mut text, &build_tree(config, providers, 0));
    let resources =
        super::state_outline(app, config, &args.variables)?.into_iter().flat_map(|state| state.resources.values());
    let in_state: BTreeSet<_> = resources.map(|resource| &resource.provider.source).collect();
    text.push_str(if in_state.is_empty() { "\n" } else { "\nProviders required by state:\n\n" });
    text.extend(in_state.into_iter().map(|source| format!("    provider[{source}]\n\n")));
    output::print(text);
    Ok(Exit::SUCCESS)
}

fn build_tree(config: &Config, providers: &Providers, id: ModuleId) -> Vec<TreeNode> {
    let module_node = &config.modules[id];
    let requirements: BTreeMap<_, _> = module_node.module.provider_requirements().into_iter().collect();
    let mut nodes = Vec::new();
    for (source, versions) in &requirements {
        let label = format!("provider[{}] {versions}", providers.get_locked_source(source));
        nodes.push(TreeNode { label, children: Vec::new() });
    }
    for (name, &child) in &module_node.children {
        nodes.push(TreeNode { label: format!("module.{name}"), children: build_tree(config, providers, child) });
    }
    nodes
}
