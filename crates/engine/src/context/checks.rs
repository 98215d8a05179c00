//! Custom conditions: evaluating them, and the results that plans and states list.

use std::cell::RefCell;
use std::collections::BTreeMap;

use terrane_addr::Mode;
use terrane_config::Condition;
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics, Severity, Span};
use terrane_eval::Phase;
use terrane_state::{CheckKind, CheckObject, CheckResult, CheckStatus};
use terrane_value::{Type, convert};

use super::{EvalContext, InstanceScope, NodeError, NodeResult};
use crate::dag::NodeId;
use crate::graph::{Graph, NodeKind, ResourceBlock, qualified};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// With where the value was given.
    Variable(Span),
    OutputPrecondition,
    Precondition,
    Postcondition,
    Assertion,
}

/// For each node that has run, each instance's outcome so far.
#[derive(Default)]
pub struct Checks(RefCell<BTreeMap<NodeId, BTreeMap<String, Tally>>>);

#[derive(Default)]
struct Tally {
    statuses: Vec<CheckStatus>,
    failures: Vec<String>,
}

/// The kind and number of a node's conditions, if it has any.
fn conditions_of(graph: &Graph, node: NodeId) -> Option<(CheckKind, usize)> {
    let module = graph.module(graph.nodes[node].module);
    let (kind, count) = match graph.nodes[node].kind {
        NodeKind::Validation(index) => (CheckKind::Variable, module.variables[index].validations.len()),
        NodeKind::Output(index) => (CheckKind::Output, module.outputs[index].preconditions.len()),
        NodeKind::Check(index) => (CheckKind::Check, module.checks[index].asserts.len()),
        NodeKind::Resource(index) => {
            let resource = &module.resources[index];
            (CheckKind::Resource, resource.preconditions.len() + resource.postconditions.len())
        }
        _ => return None,
    };
    (count > 0).then_some((kind, count))
}

impl Checks {
    pub fn has_conditions(graph: &Graph, node: NodeId) -> bool {
        conditions_of(graph, node).is_some()
    }

    /// Notes that the node's instances are known, so that having none is a pass.
    pub fn begin(&self, graph: &Graph, node: NodeId) {
        if Checks::has_conditions(graph, node) {
            self.0.borrow_mut().entry(node).or_default();
        }
    }

    /// Notes that the node was left for a later round.
    pub fn forget(&self, node: NodeId) {
        self.0.borrow_mut().remove(&node);
    }

    /// Notes an instance whose conditions may never be reached.
    pub fn expect(&self, node: NodeId, addr: &impl ToString) {
        if let Some(objects) = self.0.borrow_mut().get_mut(&node) {
            objects.entry(addr.to_string()).or_default();
        }
    }

    pub fn results(&self, graph: &Graph) -> Vec<CheckResult> {
        let recorded = self.0.borrow();
        let result = |node: NodeId| {
            let (kind, count) = conditions_of(graph, node).filter(|_| !graph.is_mode(node, Mode::Ephemeral))?;
            let object = |(addr, tally): (&String, &Tally)| {
                let unreached = (tally.statuses.len() < count).then_some(CheckStatus::Unknown);
                let status = tally.statuses.iter().copied().chain(unreached).max().unwrap_or(CheckStatus::Unknown);
                CheckObject { addr: addr.clone(), status, failures: tally.failures.clone() }
            };
            let objects: Option<Vec<_>> = recorded.get(&node).map(|objects| objects.iter().map(object).collect());
            let worst =
                |objects: &Vec<CheckObject>| objects.iter().map(|o| o.status).max().unwrap_or(CheckStatus::Pass);
            let status = objects.as_ref().map_or(CheckStatus::Unknown, worst);
            Some(CheckResult { kind, config_addr: graph.name(node), status, objects })
        };
        let mut results: Vec<CheckResult> = (0..graph.nodes.len()).filter_map(result).collect();
        results.sort_by(|a, b| a.config_addr.cmp(&b.config_addr));
        results
    }
}

impl EvalContext<'_> {
    pub fn check(&self, node: NodeId, scope: InstanceScope, rule: Rule, conditions: &[Condition]) -> NodeResult {
        if conditions.is_empty() {
            return Ok(());
        }
        let (mut tally, mut diagnostics) = (Tally::default(), Diagnostics::new());
        let addr = || qualified(&scope.frame.addr, &format!("{}{}", self.graph.local_name(node), scope.each.key));
        for condition in conditions {
            let status =
                self.check_one(scope, rule, condition, &mut tally.failures).unwrap_or_else(|(status, node_error)| {
                    let found = node_error.into_errors();
                    if status != CheckStatus::Error {
                        self.record_condition_failure(addr, &found);
                    }
                    diagnostics.extend(found);
                    status
                });
            tally.statuses.push(status);
        }
        if self.phase != Phase::Validate {
            let mut recorded = self.checks.0.borrow_mut();
            let total = recorded.entry(node).or_default().entry(addr()).or_default();
            total.statuses.extend(tally.statuses);
            total.failures.extend(tally.failures);
        }
        self.check_diagnostics(diagnostics)
    }

    /// All the conditions of an instance that nothing is done to.
    pub fn check_unchanged(&self, block: &ResourceBlock, scope: InstanceScope) -> NodeResult {
        self.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
        self.check(block.node, scope, Rule::Postcondition, &block.config.postconditions)
    }

    fn check_one(
        &self,
        scope: InstanceScope,
        rule: Rule,
        condition: &Condition,
        failures: &mut Vec<String>,
    ) -> Result<CheckStatus, (CheckStatus, NodeError)> {
        let broken = |node_error: NodeError| (CheckStatus::Error, node_error);
        let holds = holds(scope, rule, condition).map_err(broken)?;
        if self.phase == Phase::Validate {
            scope.eval(&condition.error_message).map_err(broken)?;
        }
        let is_judged = self.phase != Phase::Validate || matches!(rule, Rule::Variable(_));
        match holds {
            Some(false) if is_judged => {
                let message = self.message(scope, condition).map_err(broken)?;
                failures.push(message.clone());
                Err((CheckStatus::Fail, self.failure(scope, rule, condition, message).into()))
            }
            None if rule == Rule::Assertion && self.phase == Phase::Plan => {
                let warning = Diagnostic::warning("Check block assertion known after apply")
                    .with_code(DiagnosticCode::CheckAssertion)
                    .at(condition.condition.span)
                    .detail("The condition uses a value that is not known yet, so it will be checked during apply.");
                Err((CheckStatus::Unknown, warning.into()))
            }
            None => Ok(CheckStatus::Unknown),
            Some(_) => Ok(CheckStatus::Pass),
        }
    }

    fn message(&self, scope: InstanceScope, condition: &Condition) -> NodeResult<String> {
        let (value, span) = (scope.eval(&condition.error_message)?, condition.error_message.span);
        let text = convert(&value, &Type::String).ok().filter(|text| !text.is_null()).ok_or_else(|| {
            let detail = format!("error_message must be a string, but it is {}.", value.describe());
            Diagnostic::error("Invalid error message").at(span).detail(detail)
        })?;
        if !text.deep_marks().is_empty() {
            let detail = "The message holds a sensitive or ephemeral value, so it is not shown.";
            self.report(Diagnostic::warning("Error message refers to sensitive values").at(span).detail(detail));
            return Ok("The condition is false, and its error message is hidden.".to_owned());
        }
        Ok(text
            .as_str()
            .map_or("The condition is false, and its error message is not known yet.", str::trim)
            .to_owned())
    }

    fn failure(&self, scope: InstanceScope, rule: Rule, condition: &Condition, message: String) -> Diagnostic {
        let span = condition.condition.span;
        let lenient = if self.conditions_warn { Severity::Warning } else { Severity::Error };
        let mut failure = match rule {
            Rule::Variable(given) => Diagnostic::error("Invalid value for variable")
                .at(given)
                .secondary(condition.span, "it breaks this rule"),
            Rule::OutputPrecondition => Diagnostic::new(lenient, "Module output value precondition failed").at(span),
            Rule::Precondition => Diagnostic::new(lenient, "Resource precondition failed").at(span),
            Rule::Postcondition => Diagnostic::new(lenient, "Resource postcondition failed").at(span),
            Rule::Assertion => {
                Diagnostic::warning("Check block assertion failed").with_code(DiagnosticCode::CheckAssertion).at(span)
            }
        };
        let mut seen = Vec::new();
        condition.condition.for_each_traversal(&mut |traversal| {
            let text = traversal.span.text();
            if let (false, Some(value)) = (seen.contains(&text), scope.lookup(traversal, traversal.steps.len())) {
                failure = failure.clone().value(&text, format!("is {}", value.describe()));
            }
            seen.push(text);
        });
        failure.detail(message)
    }
}

/// `None` while it is unknown.
fn holds(scope: InstanceScope, rule: Rule, condition: &Condition) -> NodeResult<Option<bool>> {
    let value = scope.eval(&condition.condition)?;
    let summary = if matches!(rule, Rule::Variable(_)) {
        "Invalid variable validation result"
    } else {
        "Invalid condition result"
    };
    let flag = convert(&value, &Type::Bool).ok().filter(|flag| !flag.is_null()).ok_or_else(|| {
        let detail = format!("A condition must be true or false, but this is {}.", value.describe());
        Diagnostic::error(summary).at(condition.condition.span).detail(detail)
    })?;
    Ok(flag.as_bool())
}
