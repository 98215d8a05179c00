//! The changes to root outputs, and which attributes the whole plan derives from.

use rustc_hash::FxHashSet;
use terrane_addr::AbsInstance;
use terrane_plan::{Action, OutputChange, Plan, PlanMode};
use terrane_state::Output;
use terrane_value::{Marks, Path, Str, Type, Value};

use super::Planner;
use crate::graph::NodeKind;
use crate::object::unchanged;

impl Planner<'_> {
    pub(super) fn plan_outputs(&self) {
        let (declared, root) = (&self.context.graph.module(0).outputs, self.context.frames(0).pop());
        let is_destroy = self.options.mode == PlanMode::Destroy;
        let mut changes = Vec::new();
        for (index, (name, output)) in declared.iter().enumerate().filter(|_| !is_destroy) {
            if let Some(value) = root.as_ref().and_then(|frame| frame.computed(NodeKind::Output(index))) {
                changes.push(self.output_change(name, &value, output.sensitive));
            }
        }
        let removed = self.stored.outputs.keys().filter(|name| is_destroy || !declared.contains_key(*name));
        for name in removed.filter(|_| !self.selection.is_partial()) {
            changes.push(OutputChange {
                action: Action::Delete,
                ..self.output_change(name, &Value::null(Type::Dynamic), false)
            });
        }
        changes.sort_by(|a, b| a.name.cmp(&b.name));
        let mut plan = self.plan.borrow_mut();
        for change in changes.iter().filter(|change| !is_destroy && change.after.is_wholly_known()) {
            let output = stored_output(&change.after, change.after_sensitive);
            plan.prior_state.apply(terrane_state::Edit::Output { name: change.name.clone(), output });
        }
        plan.outputs = changes;
    }

    fn output_change(&self, name: &Str, value: &Value, is_sensitive: bool) -> OutputChange {
        let stored = self.stored.outputs.get(name);
        let before = stored.map_or(Value::null(Type::Dynamic), |output| output.value.clone());
        let (before_sensitive, after) = (stored.is_some_and(|output| output.sensitive), value.unmarked_deep());
        let action = match stored {
            None if after.is_null() => Action::NoOp,
            None => Action::Create,
            Some(_) if unchanged(&before, &after) && before_sensitive == is_sensitive => Action::NoOp,
            Some(_) => Action::Update,
        };
        OutputChange { name: name.clone(), action, before, after, before_sensitive, after_sensitive: is_sensitive }
    }

    pub(super) fn relevant_attributes(&self, plan: &Plan) -> Vec<(AbsInstance, Path)> {
        let graph = self.context.graph;
        let changed =
            plan.changes.chunk_by(|a, b| a.addr.resource == b.addr.resource && a.addr.module == b.addr.module);
        let changed = changed.filter(|run| run.iter().any(|change| change.action != Action::NoOp));
        let blocks: FxHashSet<usize> =
            changed.filter_map(|run| Some(graph.block_at(&run[0].addr.config())?.node)).collect();
        let outputs = plan.outputs.iter().filter(|change| change.action != Action::NoOp);
        let outputs = outputs
            .filter_map(|change| graph.id(0, NodeKind::Output(graph.module(0).outputs.get_index_of(&change.name)?)));
        let edges = blocks
            .into_iter()
            .chain(outputs)
            .flat_map(|node| &graph.nodes[node].edges)
            .filter(|edge| edge.carries_value());
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        for edge in graph.origins(edges) {
            let (Some(block), Some((key, path))) = (graph.block(edge.to), edge.part.as_deref()) else { continue };
            if seen.insert((edge.to, key, path)) {
                let frames = self.context.frames(graph.nodes[edge.to].module);
                found.extend(frames.iter().map(|frame| (frame.instance_addr(&block.addr.resource, key), path.clone())));
            }
        }
        found
    }
}

/// A null output is not kept.
pub fn stored_output(value: &Value, is_sensitive: bool) -> Option<Output> {
    let sensitive = is_sensitive || value.deep_marks().contains(Marks::SENSITIVE);
    let value = value.unknown_as_null().unmarked_deep();
    (!value.is_null()).then_some(Output { value, sensitive })
}
