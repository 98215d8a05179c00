//! The result of evaluating a graph node or one of its instances.

use std::rc::Rc;

use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::DeferredReason;

use crate::dag::NodeId;

/// Why a node or an instance did not complete.
#[derive(Clone, Debug)]
pub enum NodeError {
    /// Empty if the cause has been reported already.
    Failed(Diagnostics),
    Deferred(Rc<Deferral>),
}

/// Something that is not known until more has been applied.
#[derive(Debug)]
pub struct Deferral {
    pub reason: DeferredReason,
    /// The node whose arguments are unknown.
    pub node: NodeId,
    /// What is unknown, such as "count".
    pub subject: String,
    /// The errors to report if no apply could make the value known.
    pub errors: Diagnostics,
}

pub type NodeResult<T = ()> = Result<T, NodeError>;

impl From<Diagnostic> for NodeError {
    fn from(error: Diagnostic) -> NodeError {
        NodeError::Failed(error.into())
    }
}

impl From<Diagnostics> for NodeError {
    fn from(errors: Diagnostics) -> NodeError {
        NodeError::Failed(errors)
    }
}

impl NodeError {
    pub fn already_reported() -> NodeError {
        NodeError::Failed(Diagnostics::new())
    }

    pub fn into_errors(self) -> Diagnostics {
        match self {
            NodeError::Failed(errors) => errors,
            NodeError::Deferred(deferral) => deferral.errors.clone(),
        }
    }
}

/// Consumes all of `results`, so that every independent error is found. A failure takes precedence over a deferral.
pub fn collect_results(results: impl IntoIterator<Item = NodeResult>) -> NodeResult {
    results.into_iter().fold(Ok(()), merge_results)
}

pub fn merge_results(first: NodeResult, second: NodeResult) -> NodeResult {
    match (first, second) {
        (Err(NodeError::Failed(mut errors)), Err(NodeError::Failed(more))) => {
            errors.extend(more);
            Err(NodeError::Failed(errors))
        }
        (Ok(()), outcome) | (_, outcome @ Err(NodeError::Failed(_))) | (outcome, _) => outcome,
    }
}
