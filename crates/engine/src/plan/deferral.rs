//! Defers to a later round what cannot be planned until this one has been applied.

use std::rc::Rc;

use terrane_addr::{AbsResource, ConfigResource, Mode, ProviderSource};
use terrane_plan::{Deferred, DeferredReason, PlanMode};

use super::Planner;
use super::plan_graph::{PlanGraph, PlanTask};
use super::stored_resources::StoredResource;
use crate::context::{Deferral, NodeError, NodeResult};
use crate::dag::NodeId;
use crate::graph::{EdgeKind, NodeKind, ResourceBlock};

/// How many of the values that something waits for are named.
const MAX_LISTED_VALUES: usize = 3;

impl Planner<'_> {
    /// Defers the node or reports its errors, and returns whether its dependents may run.
    pub(super) fn finish_node(&self, node: NodeId, task: PlanTask, outcome: NodeResult) -> bool {
        match outcome {
            Err(NodeError::Deferred(deferral))
                if self.constraints.deferred_blocks.contains(&deferral.node) || self.can_defer(deferral.node) =>
            {
                self.defer(node, task, deferral);
                true
            }
            Err(node_error) if matches!(task, PlanTask::Refresh(_)) => {
                self.context.report(node_error.into_errors());
                false
            }
            Ok(()) => true,
            Err(node_error) => self.context.finish_node(node, Err(self.add_drift_note(node, node_error))),
        }
    }

    /// Whether this plan applies anything that a node's values could come from. If not, no later round would differ.
    pub(super) fn can_defer(&self, node: NodeId) -> bool {
        let pending = self.pending.borrow();
        let yields = |other: &NodeId| *other != node && pending.get(other).is_some_and(|block| block.yields_values);
        self.options.mode == PlanMode::Normal
            && !pending.is_empty()
            && self.context.graph.find_transitive_dependencies(vec![node]).iter().any(yields)
    }

    /// The deferral of a block's own refresh takes precedence, since it names the provider as the cause.
    pub(super) fn find_inherited_deferral(&self, plan_graph: &PlanGraph, node: NodeId) -> Option<Rc<Deferral>> {
        let deferrals = self.deferrals.borrow();
        if deferrals.is_empty() {
            return None;
        }
        let deferred = plan_graph.dag.dependencies[node].iter().filter(|other| deferrals.contains_key(other));
        let source = deferred.min_by_key(|&&other| matches!(plan_graph.get_task(other), PlanTask::Evaluate))?;
        deferrals.get(source).cloned()
    }

    pub(super) fn defer(&self, node: NodeId, task: PlanTask, deferral: Rc<Deferral>) {
        let graph = self.context.graph;
        let orphans = match task {
            PlanTask::Refresh(index) => Some(&self.stored_resources[index]).filter(|resource| resource.node.is_none()),
            _ => None,
        };
        let listed = match (orphans, graph.block(node)) {
            (Some(stored_resource), _) => {
                stored_resource.objects.first().map(|stored| (&stored_resource.addr, &stored.provider.source))
            }
            (_, Some(block)) if matches!(block.addr.resource.mode, Mode::Managed | Mode::Data) => {
                Some((&block.addr, &block.provider.source))
            }
            _ => None,
        };
        if let Some((addr, provider)) = listed {
            let is_own = deferral.node == node
                || match graph.nodes[deferral.node].kind {
                    NodeKind::Start => {
                        addr.module.0.starts_with(&graph.config.modules[graph.nodes[deferral.node].module].path.0)
                    }
                    _ => graph.provider_block(deferral.node).is_some_and(|(config, _)| config.source == *provider),
                };
            let reason = if is_own { deferral.reason } else { DeferredReason::DeferredPrereq };
            self.list_deferred(addr, provider, reason, self.explain(node, &deferral));
        }
        self.context.checks.forget(node);
        self.deferrals.borrow_mut().insert(node, deferral);
    }

    pub(super) fn list_deferred(
        &self,
        addr: &ConfigResource,
        provider: &ProviderSource,
        reason: DeferredReason,
        waits_for: String,
    ) {
        let addr = AbsResource { module: addr.module.unkeyed(), resource: addr.resource.clone() };
        self.plan.borrow_mut().deferred.push(Deferred { addr, provider: provider.clone(), reason, waits_for });
    }

    /// Each deferred managed block that has stored objects.
    pub(super) fn list_deferred_resources(&self) -> Vec<(&ResourceBlock<'_>, &StoredResource)> {
        let deferrals = self.deferrals.borrow();
        if deferrals.is_empty() {
            return Vec::new();
        }
        let managed =
            self.stored_resources.iter().filter(|stored_resource| stored_resource.addr.resource.mode == Mode::Managed);
        let declared = managed
            .filter_map(|stored_resource| Some((self.context.graph.block(stored_resource.node?)?, stored_resource)));
        declared.filter(|(block, _)| deferrals.contains_key(&block.node)).collect()
    }

    fn explain(&self, node: NodeId, deferral: &Deferral) -> String {
        let graph = self.context.graph;
        if self.constraints.deferred_blocks.contains(&deferral.node) {
            return format!("the change to {} has to wait for deferred objects", graph.name(deferral.node));
        }
        let pending = self.pending.borrow();
        let is_cause =
            |need: EdgeKind| deferral.reason != DeferredReason::InstanceCountUnknown || need == EdgeKind::Repetition;
        let edges = &graph.nodes[deferral.node].edges;
        let mut origins = graph.origins(edges.iter().filter(|edge| edge.carries_value() && is_cause(edge.kind)));
        origins.extend(edges.iter().filter(|edge| edge.kind == EdgeKind::DependsOn && is_cause(edge.kind)));
        origins.retain(|edge| pending.get(&edge.to).is_some_and(|block| block.yields_values));
        let part = |edge: &crate::graph::Edge| {
            edge.part.as_deref().map_or_else(String::new, |(key, path)| format!("{key}{path}"))
        };
        let mut names: Vec<String> = origins.iter().map(|edge| graph.name(edge.to) + &part(edge)).collect();
        names.dedup();
        names.truncate(MAX_LISTED_VALUES);
        let values = if names.is_empty() { "changes in this plan".to_owned() } else { names.join(", ") };
        match deferral.node == node {
            true => format!("its {} depends on {values}", deferral.subject),
            false => format!("the {} of {} depends on {values}", deferral.subject, graph.name(deferral.node)),
        }
    }
}
