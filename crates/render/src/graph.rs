//! Dependency graphs in the languages of Graphviz and Mermaid.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::{ConfigResource, ModulePath};

pub struct ResourceGraph<'a> {
    pub resources: Vec<&'a ConfigResource>,
    /// The indices in `resources` of a resource and of its dependency.
    pub edges: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Box,
    Diamond,
    Note,
    Point,
}

pub struct Node<'a> {
    pub name: &'a str,
    pub label: &'a str,
    /// A node without a shape appears only in edges.
    pub shape: Option<Shape>,
}

/// `from` and `to` are indices of nodes.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_highlighted: bool,
}

fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Every node of a plan or an apply, for Graphviz.
pub fn nodes_dot(out: &mut String, nodes: &[Node<'_>], edges: &[Edge]) {
    let format_id = |node: &Node<'_>| quote_text(&format!("[root] {}", node.name));
    let mut node_lines = BTreeSet::new();
    for node in nodes {
        let shape = match node.shape {
            Some(Shape::Box) => "box",
            Some(Shape::Diamond) => "diamond",
            Some(Shape::Note) => "note",
            Some(Shape::Point) => "point",
            None => continue,
        };
        node_lines.insert(format!(
            "\t\t{} [label = {}, shape = \"{shape}\"]\n",
            format_id(node),
            quote_text(node.label)
        ));
    }
    let mut edge_lines = BTreeSet::new();
    for edge in edges {
        let style = if edge.is_highlighted { " [color = \"red\", penwidth = \"2.0\"]" } else { "" };
        edge_lines.insert(format!("\t\t{} -> {}{style}\n", format_id(&nodes[edge.from]), format_id(&nodes[edge.to])));
    }
    out.push_str("digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n");
    out.extend(node_lines.into_iter().chain(edge_lines));
    out.push_str("\t}\n}\n");
}

pub fn resources_dot(out: &mut String, graph: &ResourceGraph<'_>) {
    out.push_str("digraph G {\n  rankdir = \"RL\";\n  node [shape = rect, fontname = \"sans-serif\"];\n");
    for (module, resources) in graph.group_by_module() {
        let indent = if module.is_root() { "  " } else { "    " };
        let nodes: String =
            resources.keys().map(|addr| format!("{indent}\"{addr}\" [label=\"{}\"];\n", addr.resource)).collect();
        if module.is_root() {
            out.push_str(&nodes);
        } else {
            out.push_str(&format!(
                "  subgraph \"cluster_{module}\" {{\n    label = \"{module}\"\n    \
                 fontname = \"sans-serif\"\n{nodes}  }}\n"
            ));
        }
    }
    for (from, to) in graph.sort_edges() {
        out.push_str(&format!("  \"{}\" -> \"{}\";\n", graph.resources[from], graph.resources[to]));
    }
    out.push_str("}\n");
}

/// Names can be Mermaid's keywords, so nodes are numbered.
pub fn resources_mermaid(out: &mut String, graph: &ResourceGraph<'_>) {
    out.push_str("flowchart RL\n");
    for (number, (module, resources)) in graph.group_by_module().enumerate() {
        let nodes: String =
            resources.iter().map(|(addr, index)| format!("  r{index}[\"{}\"]\n", addr.resource)).collect();
        if module.is_root() {
            out.push_str(&nodes);
        } else {
            out.push_str(&format!("  subgraph m{number}[\"{module}\"]\n{nodes}  end\n"));
        }
    }
    out.extend(graph.sort_edges().iter().map(|(from, to)| format!("  r{from} --> r{to}\n")));
}

impl ResourceGraph<'_> {
    /// Returns each module in order of depth, with its resources and their indices.
    fn group_by_module(&self) -> impl Iterator<Item = (&ModulePath, BTreeMap<&ConfigResource, usize>)> {
        let mut modules: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (index, &addr) in self.resources.iter().enumerate() {
            modules.entry((addr.module.0.len(), &addr.module)).or_default().insert(addr, index);
        }
        modules.into_iter().map(|((_, module), resources)| (module, resources))
    }

    fn sort_edges(&self) -> Vec<(usize, usize)> {
        let get_key = |index: usize| (self.resources[index].module.0.len(), self.resources[index]);
        let mut edges = self.edges.clone();
        edges.sort_by_key(|&(from, to)| (get_key(from), get_key(to)));
        edges
    }
}
