//! `modules`: lists the module calls of the configuration, with what is installed for each.

use serde_json::json;
use terrane_config::{Config, ModuleId, ModuleNode};
use terrane_install::InstalledModules;
use terrane_render::text::{self, TreeNode};

use crate::args::VariableFlags;
use crate::ui::print_with;
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

struct Call<'a> {
    name: &'a str,
    source: &'a str,
    /// Empty unless it is from a registry.
    version: &'a str,
    constraint: Option<&'a str>,
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let (config, warnings) = app.load_config(&args.variables)?;
    app.ui.check(warnings)?;
    let installed = InstalledModules::read(app.root.get_settings()?)?;
    if args.json {
        let calls = config.modules.iter().filter_map(|node| call(node, &installed));
        let all: Vec<_> =
            calls.map(|call| json!({"key": call.name, "source": call.source, "version": call.version})).collect();
        output::println(json!({"format_version": "1.0", "modules": (!all.is_empty()).then_some(all)}).to_string());
    } else if config.root().children.is_empty() {
        output::println("No modules found in configuration.");
    } else {
        output::println("\nModules declared by configuration:");
        print_with(|out| text::tree(out, &build_tree(config, &installed, 0)));
        output::println("");
    }
    Ok(Exit::SUCCESS)
}

fn call<'a>(node: &'a ModuleNode, installed: &'a InstalledModules) -> Option<Call<'a>> {
    let origin = node.origin.as_ref()?;
    let (source, version) =
        installed.resolved(&node.path).filter(|_| !origin.is_local()).unwrap_or((&origin.source, ""));
    Some(Call { name: node.path.0.last()?, source, version, constraint: origin.version.as_deref() })
}

fn build_tree(config: &Config, installed: &InstalledModules, parent: ModuleId) -> Vec<TreeNode> {
    let children = config.modules[parent].children.values();
    let mut calls: Vec<_> = children.filter_map(|&id| Some((id, call(&config.modules[id], installed)?))).collect();
    calls.sort_by_key(|(_, call)| call.name);
    let mut nodes = Vec::new();
    for (id, Call { name, source, version, constraint }) in calls {
        let constraint = constraint.map_or_default(|text| format!(" ({text})"));
        let label = format!("\"{name}\"[{source}] {version}{constraint}");
        nodes.push(TreeNode { label, children: build_tree(config, installed, id) });
    }
    nodes
}
