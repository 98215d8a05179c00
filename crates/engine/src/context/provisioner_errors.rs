//! A value that fails because of what a resource holds: says where it came from, and lets the run go on if only
//! provisioners use it.

use terrane_diagnostics::{Diagnostic, DiagnosticCode};
use terrane_eval::Phase;

use super::{EvalContext, ModuleValues, NodeError, NodeResult};
use crate::dag::NodeId;
use crate::graph::{Edge, NodeKind};

/// How many resources a note about a cause lists.
const MAX_LISTED_RESOURCES: usize = 3;

impl EvalContext<'_> {
    /// The references to resources behind the expression that an error of `node` points into.
    pub fn origins_of(&self, node: NodeId, error: &Diagnostic) -> Vec<&Edge> {
        let overlaps = |edge: &&Edge| {
            let spans = edge.span.zip(error.span);
            spans.is_some_and(|(edge, error)| {
                edge.source == error.source && edge.start < error.end && error.start < edge.end
            })
        };
        let mut origins = self.graph.origins(self.graph.nodes[node].edges.iter().filter(overlaps));
        origins.dedup_by_key(|edge| edge.to);
        origins
    }

    /// Adds which resources a failed value came from, and which ones need it.
    pub fn with_cause(&self, node: NodeId, mut error: Diagnostic) -> Diagnostic {
        let origins = self.origins_of(node, &error);
        if self.phase == Phase::Validate || origins.is_empty() || error.address.is_some() {
            return error;
        }
        for block in origins.iter().take(MAX_LISTED_RESOURCES).filter_map(|edge| self.graph.block(edge.to)) {
            error = error.secondary(block.config.span, format!("the value comes from {}", block.addr));
        }
        let users = self.users_of(node);
        if !users.is_empty() {
            error.detail = format!("{}\n\nIt is needed by {}.", error.detail, users.join(", "));
        }
        error
    }

    /// The nearest resources, providers and root outputs that use a value.
    fn users_of(&self, node: NodeId) -> Vec<String> {
        let graph = self.graph;
        let is_user = |node: NodeId| {
            matches!(graph.nodes[node].kind, NodeKind::Resource(_) | NodeKind::Provider(_))
                || graph.is_root_output(node)
        };
        let (mut carries, mut users) = (vec![false; graph.nodes.len()], Vec::new());
        carries[node] = !is_user(node);
        for &other in &graph.order {
            if users.len() < MAX_LISTED_RESOURCES
                && graph.nodes[other].edges.iter().any(|e| e.carries_value() && carries[e.to])
            {
                carries[other] = !is_user(other);
                users.extend(is_user(other).then(|| graph.name(other)));
            }
        }
        users
    }

    /// Stores the error as the value, so that it is reported only if a provisioner runs.
    pub(super) fn defer_provisioner_error(
        &self,
        node: NodeId,
        frame: &ModuleValues,
        node_error: NodeError,
    ) -> NodeResult {
        let NodeError::Failed(errors) = &node_error else { return Err(node_error) };
        let Some(error) = errors.first().filter(|_| self.phase != Phase::Validate) else { return Err(node_error) };
        let kind = match self.graph.nodes[node].kind {
            NodeKind::Validation(index) => NodeKind::Variable(index),
            kind => kind,
        };
        let is_only_for_provisioners = self.provisioner_only.get_or_init(|| self.graph.provisioner_only())[node];
        let is_inherited = error.has_code(DiagnosticCode::ProvisionerValueFailed);
        if !is_only_for_provisioners || !(is_inherited || self.is_about_resources(node, errors)) {
            return Err(node_error);
        }
        let mut error = error.clone();
        if !is_inherited {
            error = self
                .with_cause(node, error)
                .with_code(DiagnosticCode::ProvisionerValueFailed)
                .help("Only provisioners use this value, so it matters only in a run in which one of them runs.");
            if self.phase == Phase::Plan {
                let mut warning = error.clone();
                warning.severity = terrane_diagnostics::Severity::Warning;
                self.report(warning);
            }
        }
        frame.set(kind, Err(error));
        Ok(())
    }

    fn is_about_resources(&self, node: NodeId, errors: &[Diagnostic]) -> bool {
        errors.iter().all(|error| !self.origins_of(node, error).is_empty())
    }
}
