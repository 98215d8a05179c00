//! Traces an inconsistent final plan to the upstream attribute that differed from its planned value, and to its provider.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Mode};
use terrane_diagnostics::Diagnostic;
use terrane_value::Step as PathStep;

use super::Applier;
use crate::context::NodeError;
use crate::dag::NodeId;
use crate::graph::{Edge, ResourceBlock};
use crate::object::Mismatch;

/// How many changed values one explanation names.
const MAX_LISTED_CAUSES: usize = 5;

pub type InconsistentResults = FxHashMap<NodeId, Vec<InconsistentResult>>;

/// A value that an apply left other than its plan said.
pub struct InconsistentResult {
    addr: AbsInstance,
    mismatch: Mismatch,
}

impl InconsistentResult {
    fn is_read_by(&self, edge: &Edge) -> bool {
        let Some((key, path)) = edge.part.as_deref() else { return true };
        let name = |step: &PathStep| match step {
            PathStep::Attr(name) => Some(name.to_string()),
            PathStep::Index(key) => {
                key.as_str().map(str::to_owned).or_else(|| key.as_i64().map(|index| index.to_string()))
            }
        };
        (key.is_none() || *key == self.addr.key)
            && path.0.iter().zip(&self.mismatch.path.0).all(|(a, b)| name(a) == name(b))
    }

    /// The old SDK turns nulls into empty values all the time, so these are the least likely cause.
    fn is_trivial(&self) -> bool {
        self.mismatch.expected.is_null() || self.mismatch.actual.is_null()
    }
}

impl Applier<'_> {
    pub(super) fn record_inconsistencies(&self, block: &ResourceBlock, addr: &AbsInstance, mismatches: Vec<Mismatch>) {
        if !mismatches.is_empty() {
            let inconsistencies =
                mismatches.into_iter().map(|mismatch| InconsistentResult { addr: addr.clone(), mismatch });
            self.inconsistencies.borrow_mut().entry(block.node).or_default().extend(inconsistencies);
        }
    }

    /// The surprises that an instance's arguments, or the keys of the modules around it, are made from.
    fn causes<'s>(
        &self,
        inconsistencies: &'s InconsistentResults,
        block: &ResourceBlock,
        addr: &AbsInstance,
    ) -> Vec<(&ResourceBlock<'_>, &'s InconsistentResult)> {
        let graph = self.context.graph;
        let origins = [block.node]
            .into_iter()
            .chain(graph.starts_around(block.node))
            .flat_map(|node| graph.argument_origins(node));
        let mut causes = Vec::new();
        for (edge, origin) in origins.filter_map(|edge| Some((edge, graph.block(edge.to)?))) {
            let is_near = |inconsistency: &&InconsistentResult| {
                origin.addr.module != block.addr.module || inconsistency.addr.module == addr.module
            };
            let found = inconsistencies
                .get(&edge.to)
                .into_iter()
                .flatten()
                .filter(is_near)
                .filter(|inconsistency| inconsistency.is_read_by(edge));
            causes.extend(found.map(|inconsistency| (origin, inconsistency)));
        }
        causes
    }

    /// A data source that was given a changed value has only passed it on.
    fn first_causes<'s>(
        &self,
        inconsistencies: &'s InconsistentResults,
        block: &ResourceBlock,
        addr: &AbsInstance,
    ) -> Vec<(&ResourceBlock<'_>, &'s InconsistentResult)> {
        let mut open = VecDeque::from(self.causes(inconsistencies, block, addr));
        let (mut is_passed_on, mut first) = (FxHashMap::default(), Vec::new());
        while let Some((origin, inconsistency)) = open.pop_front() {
            let mut trace = || {
                let earlier = self.causes(inconsistencies, origin, &inconsistency.addr);
                open.extend(&earlier);
                !earlier.is_empty()
            };
            if origin.addr.resource.mode != Mode::Data || !*is_passed_on.entry(origin.node).or_insert_with(&mut trace) {
                first.push((origin, inconsistency));
            }
        }
        first
    }

    /// Leaves an instance for another round if its inputs have changed. Otherwise fails with `fallback_error`.
    pub(super) fn postpone_or_fail(
        &self,
        block: &ResourceBlock,
        addr: &AbsInstance,
        fallback_error: Diagnostic,
    ) -> NodeError {
        let inconsistencies = self.inconsistencies.borrow();
        let mut causes = self.first_causes(&inconsistencies, block, addr);
        causes.sort_by_key(|(_, inconsistency)| (inconsistency.is_trivial(), inconsistency.addr.key != addr.key));
        let Some(&(origin, first)) = causes.first() else { return fallback_error.into() };
        let mut lines: Vec<String> = Vec::new();
        for (origin, InconsistentResult { addr, mismatch }) in
            causes.iter().filter(|(_, other)| other.is_trivial() == first.is_trivial())
        {
            let line = format!(
                "\n  {addr}{} (provider {})",
                mismatch.describe("planned", "came out"),
                origin.provider.source.short()
            );
            if !lines.contains(&line) {
                lines.push(line);
            }
            if lines.len() == MAX_LISTED_CAUSES {
                break;
            }
        }
        self.postponed.borrow_mut().push(
            Diagnostic::warning("A value changed during apply")
                .at(origin.config.span)
                .detail(format!(
                    "The change to {addr} was approved with a value that has since changed, so it was not made:{}",
                    lines.concat()
                ))
                .help(
                    "That provider did not say in its plan that the value would change. A new plan uses the new value.",
                ),
        );
        NodeError::already_reported()
    }
}
