//! `graph`: prints the resources and their dependencies, or every step of a run, for Graphviz or Mermaid.

use std::collections::BTreeMap;
use std::path::PathBuf;

use terrane_addr::ConfigResource;
use terrane_diagnostics::Diagnostic;
use terrane_engine::{Dag, Outline, Role};
use terrane_operations::DEFAULT_PARALLELISM;
use terrane_render::graph::{self, Edge, Node, ResourceGraph, Shape};

use crate::args::VariableFlags;
use crate::ui::print_with;
use crate::{App, CommandResult, Exit, leak};

const TYPES: [&str; 4] = ["plan", "plan-refresh-only", "plan-destroy", "apply"];

#[derive(clap::Args)]
pub struct Args {
    /// Draw the steps that would apply this saved plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Draw every step, not only resources: plan, plan-refresh-only, plan-destroy or apply
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// The language of the graph of resources: dot or mermaid
    #[arg(long, conflicts_with_all = ["plan", "kind", "draw_cycles"])]
    format: Option<Format>,
    /// Colour the edges of each cycle
    #[arg(long)]
    draw_cycles: bool,
    /// Terraform and OpenTofu ignore it too.
    #[arg(long, hide = true)]
    module_depth: Option<i64>,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let kind = args.kind.as_deref().filter(|kind| !kind.is_empty());
    if let Some(kind) = kind.filter(|kind| !TYPES.contains(kind)) {
        let detail = format!("-type is \"{kind}\". Use one of {}.", TYPES.join(", "));
        return Err(Diagnostic::error("Unsupported graph type").detail(detail).into());
    }
    let saved = args.plan.as_deref().map(|path| app.read_saved_plan(path, &args.variables)).transpose()?;
    let config = match saved {
        Some(saved) => leak(saved.load_config()?),
        None => app.load_config(&args.variables)?.0,
    };
    app.ui.check(app.root.get_providers()?.check(config, None))?;
    let engine = app.root.create_engine(config, &app.root.environment.read_workspace()?, DEFAULT_PARALLELISM)?;
    if kind.is_some() || saved.is_some() {
        let plan = saved.filter(|_| kind.is_none_or(|kind| kind == "apply")).map(|saved| &saved.plan);
        print_outline(&engine.outline(plan).await?, args.draw_cycles);
        return Ok(Exit::SUCCESS);
    }
    match engine.resource_graph().await {
        Ok(dependencies) => {
            let graph = reduce_graph(&dependencies);
            let render =
                if args.format == Some(Format::Mermaid) { graph::resources_mermaid } else { graph::resources_dot };
            print_with(|out| render(out, &graph));
        }
        // A graph with a cycle cannot be reduced to its resources.
        Err(_) if args.draw_cycles => print_outline(&engine.outline(None).await?, true),
        Err(errors) => return Err(errors),
    }
    Ok(Exit::SUCCESS)
}

fn print_outline(outline: &Outline, draw_cycles: bool) {
    let mut nodes = Vec::new();
    for vertex in &outline.vertices {
        let shape = match vertex.role {
            Role::Resource => Some(Shape::Box),
            Role::Provider => Some(Shape::Diamond),
            Role::Input => Some(Shape::Note),
            Role::Join => Some(Shape::Point),
            Role::Other => None,
        };
        nodes.push(Node { name: &vertex.name, label: &vertex.label, shape });
    }
    let cycles = outline.cycles();
    let mut edges = Vec::new();
    for (from, to) in outline.dag.essential_edges() {
        let is_in_cycle = cycles.get(&from).is_some_and(|cycle| cycles.get(&to) == Some(cycle));
        edges.push(Edge { from, to, is_highlighted: draw_cycles && is_in_cycle });
    }
    print_with(|out| graph::nodes_dot(out, &nodes, &edges));
}

/// Omits the edges that other edges imply.
fn reduce_graph(dependencies: &[(ConfigResource, Vec<ConfigResource>)]) -> ResourceGraph<'_> {
    let resources: Vec<_> = dependencies.iter().map(|(addr, _)| addr).collect();
    let indices: BTreeMap<_, _> = resources.iter().enumerate().map(|(index, addr)| (*addr, index)).collect();
    let to_indices = |addrs: &[ConfigResource]| addrs.iter().filter_map(|addr| indices.get(addr).copied()).collect();
    let dag = Dag { dependencies: dependencies.iter().map(|(_, addrs)| to_indices(addrs)).collect() };
    ResourceGraph { resources, edges: dag.essential_edges() }
}
