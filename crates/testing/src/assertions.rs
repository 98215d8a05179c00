//! Evaluates a run's assertions against what its plan or apply left.

use std::sync::Arc;

use terrane_config::{Condition, Module};
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics};
use terrane_engine::{Inputs, Scene};
use terrane_eval::{Context, Evaluator, Function, FunctionResult, Scope};
use terrane_syntax::Traversal;
use terrane_value::{Type, Value, convert};

use crate::Status;
use crate::variables::{FileScope, first_name};

pub(crate) struct AssertionScope<'a> {
    pub scene: &'a Scene<'a>,
    pub module: &'a Module,
    pub inputs: &'a Inputs,
    pub file: &'a FileScope<'a>,
}

impl AssertionScope<'_> {
    pub fn check_all(&self, assertions: &[Condition]) -> (Status, Diagnostics) {
        // A context of its own, because a file may well differ from what the plan read.
        let mut context = Context::new(terrane_functions::TABLE, self.scene.context().phase);
        context.plan_timestamp = self.scene.context().plan_timestamp.clone();
        let (mut worst, mut diagnostics) = (Status::Pass, Diagnostics::new());
        for assertion in assertions {
            let mut evaluator = Evaluator::new(&context, self);
            worst = worst.max(self.check(assertion, &mut evaluator));
            diagnostics.extend(evaluator.diagnostics);
        }
        (worst, diagnostics)
    }

    fn check(&self, Condition { condition, error_message, .. }: &Condition, evaluator: &mut Evaluator) -> Status {
        for expr in [condition, error_message] {
            expr.for_each_traversal(&mut |used| {
                evaluator
                    .diagnostics
                    .take(self.outside_module(used).map_or_else(|| self.scene.check(used), |v| v.map(drop)));
            });
        }
        let value = if evaluator.diagnostics.has_errors() { Value::dynamic() } else { evaluator.eval(condition) };
        if evaluator.diagnostics.has_errors() {
            return Status::Error;
        }
        let (status, found) =
            match convert(&value, &Type::Bool).ok().filter(|flag| !flag.is_null()).map(|f| f.as_bool()) {
                Some(Some(true)) => return Status::Pass,
                Some(Some(false)) => {
                    let message = message(&evaluator.eval(error_message));
                    let status = if evaluator.diagnostics.has_errors() { Status::Error } else { Status::Fail };
                    let message = message.map_err(|warning| evaluator.diagnostics.push(warning.at(error_message.span)));
                    (
                        status,
                        Diagnostic::error("Test assertion failed")
                            .with_code(DiagnosticCode::TestAssertionFailed)
                            .detail(message.unwrap_or_default()),
                    )
                }
                Some(None) => {
                    let error = Diagnostic::error("Unknown condition value")
                        .with_code(DiagnosticCode::TestConditionUnknown)
                        .detail("The condition uses a value that this run did not come to know.")
                        .help(
                            "Use command = apply, or give the mock or override of that value override_during = plan.",
                        );
                    (Status::Error, error)
                }
                None => {
                    let detail = format!("A condition must be true or false, but this is {}.", value.describe());
                    (Status::Error, Diagnostic::error("Invalid condition run").detail(detail))
                }
            };
        let found = evaluator.explain(found.at(condition.span), condition);
        evaluator.diagnostics.push(found);
        status
    }

    /// The value of another run, or of a variable that only the test has.
    fn outside_module(&self, traversal: &Traversal) -> Option<Result<(Value, usize), Diagnostic>> {
        match (traversal.root.as_str(), first_name(traversal)?) {
            ("run", _) => Some(self.file.resolve(traversal)),
            ("var", name) if !self.module.variables.contains_key(name) => match self.inputs.get(name) {
                Some(input) => Some(Ok((input.value.clone(), 1))),
                None => self.file.variable(name, None).map(|_| self.file.resolve(traversal)),
            },
            _ => None,
        }
    }
}

/// Fails with a warning that says why there is no message to show.
fn message(value: &Value) -> Result<String, Diagnostic> {
    if !value.deep_marks().is_empty() {
        return Err(Diagnostic::warning("Error message refers to sensitive values")
            .detail("The message holds a sensitive or ephemeral value, so it is not shown."));
    }
    let text = convert(value, &Type::String).ok().filter(|text| !text.is_null()).ok_or_else(|| {
        Diagnostic::warning("Invalid error message")
            .detail(format!("It must be a string, but is {}.", value.describe()))
    })?;
    Ok(text.as_str().unwrap_or_default().trim().to_owned())
}

impl Scope for AssertionScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.outside_module(traversal).unwrap_or_else(|| self.scene.resolve(traversal))
    }

    fn function(&self, name: &str) -> Option<Arc<Function>> {
        self.scene.function(name)
    }

    fn call_external(&self, name: &str, arguments: &[Value]) -> FunctionResult {
        self.scene.call_external(name, arguments)
    }
}
