//! Describes a graph for drawing, under the names that Terraform gives to its nodes.

use std::collections::BTreeMap;

use terrane_addr::ProviderConfigAddr;
use terrane_diagnostics::Diagnostics;
use terrane_plan::Plan;

use crate::apply::{ApplyGraph, OrderError, Task};
use crate::dag::{Dag, NodeId};
use crate::graph::{Graph, NodeKind};

#[derive(Clone, Copy)]
pub enum Role {
    Resource,
    Provider,
    /// A variable of the root module.
    Input,
    /// Only orders other steps.
    Join,
    Other,
}

pub struct Vertex {
    pub name: String,
    pub label: String,
    pub role: Role,
}

pub struct Outline {
    pub vertices: Vec<Vertex>,
    pub dag: Dag,
}

fn vertex(label: impl ToString, suffix: &str, role: Role) -> Vertex {
    let label = label.to_string();
    Vertex { name: format!("{label}{suffix}"), label, role }
}

fn static_vertex(graph: &Graph, node: NodeId) -> Vertex {
    let name = graph.name(node);
    if let Some((addr, _)) = graph.provider_block(node) {
        return vertex(addr, "", Role::Provider);
    }
    match (graph.nodes[node].kind, graph.nodes[node].module) {
        (NodeKind::End, 0) => vertex("root", "", Role::Other),
        (NodeKind::End, _) => vertex(name, " (close)", Role::Other),
        (NodeKind::Variable(_), 0) => vertex(name, "", Role::Input),
        (NodeKind::Validation(_), _) => vertex(name, " (validation)", Role::Other),
        (NodeKind::Capture(_), _) => vertex(name, " (provisioners)", Role::Other),
        (NodeKind::Resource(_), _) => vertex(name, " (expand)", Role::Resource),
        _ => vertex(name, " (expand)", Role::Other),
    }
}

impl Outline {
    pub(crate) fn of_plan(graph: &Graph) -> Outline {
        let vertices = (0..graph.nodes.len()).map(|node| static_vertex(graph, node)).collect();
        let users = graph.blocks().map(|block| (block.node, &block.provider));
        Outline { vertices, dag: graph.plain() }.completed(graph, users)
    }

    pub(crate) fn of_apply(graph: &Graph, plan: &Plan) -> Result<Outline, Diagnostics> {
        let steps = ApplyGraph::new(graph, plan).map_err(OrderError::into_diagnostics)?;
        let operation = |index: usize, suffix: &str| {
            let change = &plan.changes[index];
            let deposed = change.deposed.as_ref().map(|key| format!(" (deposed {key})")).unwrap_or_default();
            vertex(&change.addr, &(deposed + suffix), Role::Resource)
        };
        let describe = |node: NodeId| match steps.task(node) {
            Task::Load(block) => static_vertex(graph, block),
            Task::Write(index) => operation(index, ""),
            Task::Destroy(index) => operation(index, " (destroy)"),
            Task::DropData(index) => vertex(&steps.stored_data[index], " (destroy)", Role::Resource),
            _ if graph.block(node).is_some() => vertex(graph.name(node), " (close)", Role::Other),
            _ if node < graph.nodes.len() => static_vertex(graph, node),
            _ => vertex(format!("join {node}"), "", Role::Join),
        };
        let nodes = 0..steps.dag.len();
        let users = nodes.clone().filter_map(|node| match steps.task(node) {
            Task::Write(index) | Task::Destroy(index) => Some((node, &plan.changes[index].provider)),
            _ => None,
        });
        Ok(Outline { vertices: nodes.map(describe).collect(), dag: steps.dag.clone() }.completed(graph, users))
    }

    /// Adds the start and end of each provider, and has the root wait for everything.
    fn completed<'a>(
        mut self,
        graph: &Graph,
        users: impl Iterator<Item = (NodeId, &'a ProviderConfigAddr)>,
    ) -> Outline {
        let mut by_provider: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
        users.for_each(|(node, provider)| by_provider.entry(provider).or_default().push(node));
        for (addr, users) in by_provider {
            let declared = graph.provider_nodes.get(addr).copied();
            let provider = declared.unwrap_or_else(|| self.add(vertex(addr, "", Role::Provider), Vec::new()));
            users.iter().for_each(|&user| self.dag.dependencies[user].push(provider));
            self.add(vertex(addr, " (close)", Role::Other), users);
        }
        let [start, end] = [NodeKind::Start, NodeKind::End].map(|kind| graph.id(0, kind));
        if let Some(end) = end {
            self.dag.dependencies[end] = (0..self.vertices.len()).filter(|&node| node != end).collect();
        }
        // The root module has one instance, so its start says nothing.
        self.dag.dependencies.iter_mut().for_each(|needs| needs.retain(|&node| Some(node) != start));
        self
    }

    fn add(&mut self, vertex: Vertex, needs: Vec<usize>) -> usize {
        self.vertices.push(vertex);
        self.dag.dependencies.push(needs);
        self.vertices.len() - 1
    }

    /// For each vertex that is in a cycle, a number that it shares with the others in it.
    pub fn cycles(&self) -> BTreeMap<usize, usize> {
        let groups = self.dag.order().err().unwrap_or_default();
        groups.iter().enumerate().flat_map(|(cycle, members)| members.iter().map(move |&node| (node, cycle))).collect()
    }
}
