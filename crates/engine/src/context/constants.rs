//! The root module's locals that use no variable and no resource, which a plan takes over from its validation.

use rustc_hash::FxHashMap;
use terrane_eval::FileResults;
use terrane_syntax::Expr;
use terrane_value::Value;

use super::{EvalContext, InstanceScope, NodeResult};
use crate::dag::NodeId;
use crate::graph::NodeKind;

#[derive(Default)]
pub struct Constants(FxHashMap<NodeId, Constant>);

struct Constant {
    value: Value,
    /// They go into a plan only if it needs this local.
    file_results: FileResults,
}

/// `plantimestamp()` has no value in validation, and a template may call it too.
fn may_use_time(expr: &Expr) -> bool {
    let mut found = false;
    expr.for_each_call(&mut |call| found |= call.name.ends_with("plantimestamp") || call.name.contains("template"));
    found
}

impl EvalContext<'_> {
    pub fn take_constants(&self) -> Constants {
        self.constants.take()
    }

    pub fn adopt_constants(&self, constants: Constants) {
        self.constants.replace(constants);
    }

    pub(super) fn local(&self, node: NodeId, scope: InstanceScope, expr: &Expr) -> NodeResult<Value> {
        if let Some(constant) = self.constants.borrow().0.get(&node) {
            self.expression_context.add_file_results(constant.file_results.clone());
            return Ok(constant.value.clone());
        }
        if self.phase != terrane_eval::Phase::Validate || !self.uses_only_constants(node) || may_use_time(expr) {
            return scope.eval(expr);
        }
        let value = self.expression_context.recording_files(true, || scope.eval(expr));
        let (file_results, value) = (self.expression_context.take_file_results(), value?);
        self.constants.borrow_mut().0.insert(node, Constant { value: value.clone(), file_results });
        Ok(value)
    }

    /// Another module may start only after a data source has written the files that it reads.
    fn uses_only_constants(&self, node: NodeId) -> bool {
        let (nodes, constants) = (&self.graph.nodes, self.constants.borrow());
        let is_constant = |other: NodeId| nodes[other].kind == NodeKind::Start || constants.0.contains_key(&other);
        nodes[node].module == 0 && nodes[node].edges.iter().all(|edge| is_constant(edge.to))
    }
}
