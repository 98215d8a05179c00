//! What a planning attempt learns too late to act on, so that the plan is made again.

use std::collections::BTreeSet;

use crate::dag::NodeId;

/// Constraints are only ever added, so the attempts end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlanConstraints {
    /// Blocks that are deferred because their changes have to follow those of deferred objects.
    pub deferred_blocks: BTreeSet<NodeId>,
    /// The nodes whose unknown values deferred those dependents. Deferring more blocks can hide them.
    pub unknown_sources: BTreeSet<NodeId>,
    /// In a destroy, blocks that are refreshed only after all the blocks that they depend on have been read.
    pub ordered_blocks: BTreeSet<NodeId>,
    /// A data source is not read again during apply, because an object would be destroyed first.
    pub forbids_read_retry: bool,
}
