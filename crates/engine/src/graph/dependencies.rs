//! What follows from the whole graph: each resource's dependencies, and which values only provisioners use.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use terrane_addr::Mode;
use terrane_diagnostics::Span;
use terrane_value::Str;

use super::{EdgeKind, Graph, NodeKind, ResourceBlock};
use crate::dag::{Dag, NodeId};

impl Graph<'_> {
    pub(super) fn compute_dependencies(&mut self) {
        let mut names: Vec<(Str, NodeId)> = self
            .blocks()
            .filter(|b| b.addr.resource.mode != Mode::Action)
            .map(|b| (b.addr.to_string().into(), b.node))
            .collect();
        names.sort_unstable();
        let mut rank = vec![None; self.nodes.len()];
        names.iter().enumerate().for_each(|(index, &(_, node))| rank[node] = Some(index as u32));

        // For each node, the sorted ranks of the resources at or above it. Nodes that add nothing share one list.
        let mut above: Vec<Rc<[u32]>> = vec![Rc::default(); self.nodes.len()];
        let is_used = self.dag.closure(names.iter().map(|&(_, node)| node));
        for &node in self.order.iter().filter(|&&node| is_used[node]) {
            let inherited = union(self.dag.dependencies[node].iter().map(|&needed| &above[needed]));
            above[node] = match (rank[node], self.blocks.get_mut(&node)) {
                (Some(own), Some(block)) => {
                    let named = |ranks: &[u32]| ranks.iter().map(|&index| names[index as usize].0.clone()).collect();
                    let is_import = |needed: &NodeId| matches!(self.nodes[*needed].kind, NodeKind::Import(_));
                    let needs = &self.dag.dependencies[node];
                    block.dependencies = named(&inherited);
                    block.applied_dependencies = match needs.iter().any(is_import) {
                        true => named(&union(
                            needs.iter().filter(|needed| !is_import(needed)).map(|&needed| &above[needed]),
                        )),
                        false => block.dependencies.clone(),
                    };
                    union([&inherited, &Rc::from([own])].into_iter())
                }
                _ => inherited,
            };
        }

        let forced = self.dag.closure(self.blocks().filter(|b| b.create_before_destroy).map(|block| block.node));
        self.blocks.values_mut().for_each(|block| block.create_before_destroy = forced[block.node]);
    }

    /// Which locals, variables and outputs are used, and only ever by provisioners and connections.
    pub fn provisioner_only(&self) -> Vec<bool> {
        let (mut has_use, mut has_other_use) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        let mut only = vec![false; self.nodes.len()];
        for &node in self.order.iter().rev() {
            let is_value = matches!(
                self.nodes[node].kind,
                NodeKind::Local(_) | NodeKind::Variable(_) | NodeKind::Validation(_) | NodeKind::Output(_)
            );
            only[node] = is_value && has_use[node] && !has_other_use[node];
            for edge in self.nodes[node].edges.iter().filter(|edge| edge.carries_value()) {
                has_use[edge.to] = true;
                has_other_use[edge.to] |= edge.kind != EdgeKind::Provisioner && !only[node];
            }
        }
        only
    }

    /// What puts off the reading of a data source if it has pending changes: the resources that it names, and all
    /// that is behind the `depends_on` of a call above it. The end of a module stands for its undeclared objects.
    pub fn read_waits_for(&self, block: &ResourceBlock) -> Vec<NodeId> {
        let has_conditions = !block.config.preconditions.is_empty() || !block.config.postconditions.is_empty();
        let of_calls = self.starts_around(block.node).flat_map(|start| &self.nodes[start].edges);
        let mut indirect: Vec<NodeId> =
            of_calls.filter(|edge| edge.kind == EdgeKind::DependsOn).map(|edge| edge.to).collect();
        let mut found = Vec::new();
        for edge in &self.nodes[block.node].edges {
            match self.block(edge.to) {
                // A condition has to see what it checks in its final form.
                _ if has_conditions => indirect.push(edge.to),
                Some(_) if edge.kind != EdgeKind::Structure => found.push(edge.to),
                None if edge.kind == EdgeKind::DependsOn => indirect.push(edge.to),
                _ => {}
            }
        }
        found.extend(self.find_transitive_dependencies(indirect));
        found.retain(|&node| self.is_mode(node, Mode::Managed) || self.nodes[node].kind == NodeKind::End);
        found
    }

    /// The graph of what must be computed for what, without the edges that only order things. A resource whose
    /// arguments are not going to be evaluated needs only its module.
    pub fn value_dag(&self, is_evaluated: impl Fn(&ResourceBlock) -> bool) -> Dag {
        let needs = self.nodes.iter().enumerate().map(|(id, node)| {
            let is_evaluated = self.block(id).is_none_or(&is_evaluated);
            let edges = node.edges.iter().filter(|edge| match self.nodes[edge.to].kind {
                NodeKind::Start if edge.kind == EdgeKind::Structure => true,
                NodeKind::End | NodeKind::Import(_) => false,
                // An ephemeral resource or a data source can be there for its side effect, such as a tunnel.
                _ if edge.kind == EdgeKind::DependsOn => {
                    is_evaluated && self.block(edge.to).is_some() && !self.is_mode(edge.to, Mode::Managed)
                }
                _ => is_evaluated,
            });
            edges.map(|edge| edge.to).collect()
        });
        Dag { dependencies: needs.collect() }
    }

    /// The start of a node's module, and of each module around that.
    pub fn starts_around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let callers = std::iter::successors(Some(self.nodes[node].module), |&id| Some(self.call(id)?.0));
        callers.filter_map(|id| self.id(id, NodeKind::Start))
    }

    /// The nodes that a part of a block refers to.
    pub fn used_within(&self, node: NodeId, part: Span) -> impl Iterator<Item = NodeId> {
        self.nodes[node]
            .edges
            .iter()
            .filter(move |edge| edge.span.is_some_and(|span| part.contains(span)))
            .map(|edge| edge.to)
    }

    /// `starts` and all that they wait for, in time that does not grow with the rest of the graph.
    pub fn find_transitive_dependencies(&self, mut starts: Vec<NodeId>) -> FxHashSet<NodeId> {
        let mut seen = FxHashSet::default();
        while let Some(node) = starts.pop() {
            if seen.insert(node) {
                starts.extend(&self.dag.dependencies[node]);
            }
        }
        seen
    }

    /// Each block, with those that it waits for directly or through values.
    pub fn nearest_blocks(&self) -> impl Iterator<Item = (&ResourceBlock<'_>, Vec<NodeId>)> {
        let mut at_or_above: Vec<Rc<[u32]>> = vec![Rc::default(); self.nodes.len()];
        let above =
            |all: &[Rc<[u32]>], node: NodeId| union(self.dag.dependencies[node].iter().map(|&other| &all[other]));
        for &node in &self.order {
            at_or_above[node] = self.block(node).map_or_else(|| above(&at_or_above, node), |_| [node as u32].into());
        }
        self.blocks().map(move |block| (block, above(&at_or_above, block.node).iter().map(|&n| n as NodeId).collect()))
    }
}

fn union<'s>(sets: impl Iterator<Item = &'s Rc<[u32]>>) -> Rc<[u32]> {
    let mut sets: Vec<&Rc<[u32]>> = sets.filter(|set| !set.is_empty()).collect();
    sets.sort_unstable_by_key(|set| (std::cmp::Reverse(set.len()), set.as_ptr()));
    sets.dedup_by(|a, b| Rc::ptr_eq(a, b));
    let Some((largest, others)) = sets.split_first() else { return Rc::default() };
    let mut all: Vec<u32> = others.iter().flat_map(|set| difference(set, largest)).collect();
    if all.is_empty() {
        return Rc::clone(largest);
    }
    all.extend(largest.iter());
    all.sort();
    all.dedup();
    all.into()
}

/// Both are sorted, and they often have long runs in common.
fn difference<'s>(set: &'s [u32], mut without: &'s [u32]) -> impl Iterator<Item = u32> + 's {
    set.iter().copied().filter(move |rank| {
        if without.first() != Some(rank) {
            without = &without[without.partition_point(|other| other < rank)..];
        }
        let rest = without.strip_prefix(&[*rank]);
        without = rest.unwrap_or(without);
        rest.is_none()
    })
}
