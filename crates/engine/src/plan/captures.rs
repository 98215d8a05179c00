//! Supplies the values of a destroy-time provisioner for an object that has not captured them.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use terrane_diagnostics::Diagnostic;
use terrane_value::{Marks, Path};

use super::refresh::PriorObject;
use super::{DestroyConfig, Planner};
use crate::context::{NodeResult, RepetitionData, capture_key, uncaptured};
use crate::dag::NodeId;
use crate::graph::{Captured, ResourceBlock};

impl Planner<'_> {
    /// Uses the current value of each uncaptured reference, unless the plan shows that it may belong to another object.
    pub(super) fn complete_captures(
        &self,
        block: Option<&ResourceBlock>,
        destroy_config: &DestroyConfig,
        prior: &PriorObject,
        replace_paths: &[Path],
    ) -> NodeResult {
        if destroy_config.captured().is_empty() {
            return Ok(());
        }
        let mut object = prior.object.clone();
        let frame = destroy_config.frame(&self.context, &prior.addr);
        let each =
            block.zip(frame.as_ref()).and_then(|(block, frame)| frame.expansion(block.index)?.get(&prior.addr.key));
        let each = each.unwrap_or_else(|| RepetitionData::of_key(prior.addr.key.clone()));
        for reference in uncaptured(destroy_config.captured(), &each.key, &prior.object.captures) {
            let traversal = &*reference.of(&each.key);
            let name = traversal.span.text();
            let reject = |cause: &str| {
                Diagnostic::error("Invalid reference from destroy provisioner")
                    .at(traversal.span)
                    .detail(format!(
                        "This plan destroys {}. The state has no captured value for {name}, and {cause}.",
                        prior.addr
                    ))
                    .help(
                        "Apply once with the values that the object was created with, so that they are captured. \
                         Then make the change.",
                    )
            };
            let current = frame.as_ref().and_then(|frame| self.context.scope(frame, &each).longest_prefix(traversal));
            if current.as_ref().is_some_and(|(_, value)| value.deep_marks().contains(Marks::EPHEMERAL)) {
                continue;
            }
            let Some((step_count, value)) = current.filter(|(_, value)| value.is_wholly_known()) else {
                if self.context.has_errors() {
                    continue;
                }
                return Err(reject("its current value is unknown").into());
            };
            if self.may_have_changed(block, destroy_config, reference, replace_paths) {
                return Err(reject("its current value may be that of a change in this plan").into());
            }
            self.context.report(
                Diagnostic::warning("Destroy provisioner uses a current value").at(traversal.span).detail(format!(
                    "The state has no captured value of {name} for {}, so the current one is used.",
                    prior.addr.config()
                )),
            );
            Arc::make_mut(&mut object).captures.insert(capture_key(traversal, step_count), value);
        }
        if !Arc::ptr_eq(&object, &prior.object) {
            self.plan.borrow_mut().prior_state.set_object(&prior.addr, None, prior.provider.clone(), Some(object));
        }
        Ok(())
    }

    fn is_written(&self, node: NodeId) -> bool {
        self.pending.borrow().get(&node).is_some_and(|changes| changes.yields_values)
    }

    /// `nodes` and the nodes that their values are computed from. A resource that the plan leaves as it is ends the
    /// search.
    fn collect_value_sources(&self, nodes: impl Iterator<Item = NodeId>) -> FxHashSet<NodeId> {
        let graph = self.context.graph;
        let mut stack: Vec<NodeId> = nodes.collect();
        let mut sources = FxHashSet::default();
        while let Some(node) = stack.pop() {
            if sources.insert(node) && (graph.block(node).is_none() || self.is_written(node)) {
                stack.extend(graph.nodes[node].edges.iter().filter(|edge| edge.carries_value()).map(|edge| edge.to));
            }
        }
        sources
    }

    /// Whether `reference` derives from a resource that the plan writes, or shares a source with an argument or a
    /// trigger that forces the replacement.
    fn may_have_changed(
        &self,
        block: Option<&ResourceBlock>,
        destroy_config: &DestroyConfig,
        reference: &Captured,
        replace_paths: &[Path],
    ) -> bool {
        let graph = self.context.graph;
        if reference.is_each_value() {
            return !replace_paths.is_empty();
        }
        let sources = self.collect_value_sources(graph.sources(destroy_config.module(), reference));
        if sources.iter().any(|&node| self.is_written(node)) {
            return true;
        }
        let Some(block) = block else { return false };
        let arguments = replace_paths.iter().map(|path| Path(path.0.iter().take(1).cloned().collect()));
        let spans = arguments.filter_map(|argument| block.bound.body.span_of(&argument));
        let used_nodes = spans.flat_map(|span| graph.used_within(block.node, span));
        let triggers = block.config.lifecycle.replace_triggered_by.iter();
        let trigger_nodes =
            triggers.filter_map(|trigger| Some(graph.find_block(destroy_config.module(), &trigger.resource)?.node));
        !self
            .collect_value_sources(used_nodes.chain(trigger_nodes.filter(|&node| self.is_written(node))))
            .is_disjoint(&sources)
    }
}
