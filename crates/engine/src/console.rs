//! Evaluates expressions against a configuration and its state, without asking any provider for an object.

use std::rc::Rc;

use terrane_diagnostics::Diagnostics;
use terrane_plan::ResourceChange;
use terrane_state::State;
use terrane_syntax::Expr;
use terrane_value::Value;

use crate::context::{EvalContext, ModuleValues, RepetitionData};
use crate::graph::ReferenceContext;

pub struct Console<'w> {
    context: EvalContext<'w>,
    root: Option<Rc<ModuleValues>>,
}

impl<'w> Console<'w> {
    /// Also gives what went wrong on the way. Whatever failed is unknown.
    pub(crate) fn new(
        context: EvalContext<'w>,
        state: &State,
        changes: &[ResourceChange],
    ) -> (Console<'w>, Diagnostics) {
        context.evaluate_offline(state, changes);
        let (diagnostics, root) = (context.take_diagnostics(), context.frames(0).pop());
        (Console { context, root }, diagnostics)
    }

    pub fn eval(&self, expr: &Expr) -> (Value, Diagnostics) {
        let context = &self.context;
        expr.for_each_traversal(&mut |traversal| {
            context.report(
                context
                    .graph
                    .link(ReferenceContext::new(0), traversal, &mut Vec::new())
                    .unwrap_or_else(Some)
                    .into_iter()
                    .collect::<Diagnostics>(),
            );
        });
        let value = self.root.as_ref().filter(|_| !context.has_errors()).and_then(|root| {
            context
                .scope(root, &RepetitionData::default())
                .eval(expr)
                .map_err(|node_error| context.report(node_error.into_errors()))
                .ok()
        });
        (value.unwrap_or_else(Value::dynamic), context.take_diagnostics())
    }
}
