//! Puts the graph in order, or explains why it has none.

use terrane_diagnostics::{Diagnostic, Diagnostics};

use super::{Graph, NodeKind};
use crate::dag::{Dag, NodeId};

/// How many members of a cycle an error names and points at.
const MAX_LISTED_MEMBERS: usize = 20;

/// An error whose summary lists the members, as Terraform's does.
pub fn cycle_error(mut names: Vec<String>) -> Diagnostic {
    names.sort();
    names.dedup();
    let more = if names.len() > MAX_LISTED_MEMBERS {
        format!(" and {} more", names.len() - MAX_LISTED_MEMBERS)
    } else {
        String::new()
    };
    names.truncate(MAX_LISTED_MEMBERS);
    Diagnostic::error(format!("Cycle: {}{more}", names.join(", ")))
        .detail("These objects form a dependency cycle. Remove one of the references shown.")
}

impl Graph<'_> {
    pub(super) fn sort(&mut self) -> Result<(), Diagnostics> {
        self.order_after_captured();
        self.dag = self.plain();
        self.order =
            self.dag.order().map_err(|cycles| cycles.iter().map(|c| self.explain(c)).collect::<Diagnostics>())?;
        Ok(())
    }

    pub fn plain(&self) -> Dag {
        let needs = self.nodes.iter().map(|node| {
            let mut needs: Vec<NodeId> = node.edges.iter().map(|edge| edge.to).collect();
            needs.sort_unstable();
            needs.dedup();
            needs
        });
        Dag { dependencies: needs.collect() }
    }

    /// Makes a resource wait for what its destroy-time provisioners use, so that it is destroyed before those are,
    /// except where that would close a cycle.
    fn order_after_captured(&mut self) {
        let mut waiters: Option<Dag> = None;
        for capture in 0..self.nodes.len() {
            let (module, NodeKind::Capture(index)) = (self.nodes[capture].module, self.nodes[capture].kind) else {
                continue;
            };
            let used: Vec<NodeId> =
                self.nodes[capture].edges.iter().filter(|e| e.carries_value()).map(|e| e.to).collect();
            let Some(resource) = self.id(module, NodeKind::Resource(index)).filter(|_| !used.is_empty()) else {
                continue;
            };
            let waiters = waiters.get_or_insert_with(|| self.plain().reversed());
            let downstream = waiters.closure([resource]);
            for to in used.into_iter().filter(|&to| !downstream[to]) {
                waiters.dependencies[to].push(resource);
                self.follow(resource, to);
            }
        }
    }

    fn explain(&self, cycle: &[NodeId]) -> Diagnostic {
        let mut members = cycle.to_vec();
        members.sort_unstable();
        let error = cycle_error(members.iter().map(|&node| self.name(node)).collect());
        let links = members.iter().filter_map(|&node| {
            let mut edges = self.nodes[node].edges.iter().filter(|edge| members.binary_search(&edge.to).is_ok());
            edges.find_map(|edge| Some((edge.span?, format!("{} uses {}", self.name(node), self.name(edge.to)))))
        });
        links.take(MAX_LISTED_MEMBERS).fold(error, |error, (span, message)| error.secondary(span, message))
    }
}
