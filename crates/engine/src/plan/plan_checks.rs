//! What is wrong with a plan as a whole, or worth a warning, before and after its graph has run.

use std::collections::BTreeSet;

use terrane_addr::Target;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Action, PlanMode};
use terrane_value::{Path, Step, Value};

use super::Planner;
use crate::context::NodeError;
use crate::dag::NodeId;

/// How many addresses a diagnostic lists.
const MAX_LISTED_ADDRESSES: usize = 50;

fn listed(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().take(MAX_LISTED_ADDRESSES).map(|line| format!("\n  {line}")).collect()
}

impl Planner<'_> {
    pub(super) fn check_before_planning(&self) -> Diagnostics {
        let moved = self.moves.previous.iter().flat_map(|(to, from)| [to, from]);
        let left_out: BTreeSet<String> = moved
            .filter(|addr| !self.selection.names(addr))
            .map(|addr| format!("-target='{}'", addr.whole()))
            .collect();
        let partial_move = (!left_out.is_empty()).then(|| {
            Diagnostic::error("Moved resource instances excluded by targeting")
                .detail(format!(
                    "Some objects have moved, and a plan must cover both ends of each move. It lacks:{}",
                    listed(left_out)
                ))
                .help("Add those options, or apply once without -target or -exclude.")
        });
        partial_move.into_iter().chain(self.still_declared()).collect()
    }

    fn still_declared(&self) -> Diagnostics {
        let graph = self.context.graph;
        let blocks = (0..graph.config.modules.len())
            .flat_map(|id| graph.module(id).removed.iter().map(move |block| (id, block)));
        let error = |(id, block): (usize, &terrane_config::Removed)| {
            let mut steps = block.from.module().0.iter();
            let module = graph
                .module(steps.try_fold(id, |id, step| graph.config.modules[id].children.get(&step.name).copied())?);
            let summary = match &block.from {
                Target::Module(_) => "Removed module still exists",
                Target::Resource(addr) if module.resources.contains_key(&addr.resource) => {
                    "Removed resource still exists"
                }
                _ => return None,
            };
            let detail = format!("A removed block names {}, but the configuration still declares it.", block.from);
            let declared = match &block.from {
                Target::Resource(addr) => module.resources[&addr.resource].span,
                _ => block.span,
            };
            Some(Diagnostic::error(summary).at(declared).detail(detail).help("Delete one of the two blocks."))
        };
        blocks.filter_map(error).collect()
    }

    pub(super) fn check_after_planning(&self) -> Diagnostics {
        let plan = self.plan.borrow();
        let forgotten =
            plan.changes.iter().filter(|change| matches!(change.action, Action::Forget | Action::CreateThenForget));
        let forgotten = listed(forgotten.map(|change| change.addr.to_string()).collect::<BTreeSet<_>>());
        let mut found = self.moves.review(&self.context);
        found.extend((!forgotten.is_empty()).then(|| {
            Diagnostic::warning("Some objects will no longer be managed by Terrane")
                .detail(format!("These objects will be removed from the state without being destroyed:{forgotten}"))
                .help("To manage one of them again, import it.")
        }));
        found.extend(self.check_import_targets().into_iter().filter(|_| self.options.mode == PlanMode::Normal));
        found
    }

    /// Adds a note to each error about an attribute or key that the refresh removed.
    pub(super) fn add_drift_note(&self, node: NodeId, node_error: NodeError) -> NodeError {
        let NodeError::Failed(mut errors) = node_error else { return node_error };
        let plan = self.plan.borrow();
        for error in errors.iter_mut() {
            let missing_name = error.span.map(|span| span.text()).unwrap_or_default();
            let missing_name = missing_name.trim_matches(|c| ".[]\"".contains(c));
            let is_named = |origin: &terrane_addr::ConfigResource| {
                // An error that was kept for a provisioner points at the blocks that its value came from.
                let origin_span = self.context.graph.block_at(origin).map(|block| block.config.span);
                error.secondary.iter().any(|label| Some(label.span) == origin_span)
                    || self
                        .context
                        .origins_of(node, error)
                        .iter()
                        .any(|edge| self.context.graph.block(edge.to).is_some_and(|b| b.addr == *origin))
            };
            let lost = |drift: &terrane_plan::ResourceChange| {
                Some((drift.addr.clone(), find_removed_path(&drift.before, &drift.after, missing_name)?))
            };
            if let Some((addr, path)) = plan.drift.iter().filter(|drift| is_named(&drift.addr.config())).find_map(lost)
            {
                error.detail += &format!("\n\nThe state had {addr}{path}, but it disappeared on refresh.");
            }
        }
        NodeError::Failed(errors)
    }
}

/// The path to a key or attribute called `name` that `before` has and `after` lacks.
fn find_removed_path(before: &Value, after: &Value, name: &str) -> Option<Path> {
    let is_there = |value: &Value| value.get(name).is_some_and(|member| !member.is_null());
    if is_there(before) && !is_there(after) {
        return Some(Path(vec![Step::Attr(name.into())]));
    }
    before.children().iter().enumerate().find_map(|(index, child)| {
        let step = before.step_to(index);
        let mut path =
            find_removed_path(child, after.at_path(&Path(vec![step.clone()])).unwrap_or(&Value::dynamic()), name)?;
        path.0.insert(0, step);
        Some(path)
    })
}
