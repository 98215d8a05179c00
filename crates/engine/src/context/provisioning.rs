//! Runs provisioners, and captures what the destroy-time ones will need.

use std::collections::BTreeMap;
use std::pin::pin;

use futures_util::future::{Either, select};
use terrane_addr::{AbsInstance, Key};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Event, Subject};
use terrane_syntax::Traversal;
use terrane_value::{Marks, Str, Value};

use super::{EvalContext, InstanceScope, NodeError, NodeResult, capture_key};
use crate::graph::{BoundProvisioner, Captured};

pub type Captures = BTreeMap<Str, Value>;

fn find<'c>(captures: &'c Captures, traversal: &Traversal) -> Option<(&'c Str, &'c Value)> {
    (0..=traversal.steps.len()).rev().find_map(|steps| captures.get_key_value(&capture_key(traversal, steps)))
}

/// The references for which the object with `key` holds no value.
pub fn uncaptured<'r>(
    references: &'r [Captured],
    key: &'r Key,
    captures: &'r Captures,
) -> impl Iterator<Item = &'r Captured> {
    references.iter().filter(|reference| !is_captured(captures, &reference.of(key)))
}

fn is_captured(captures: &Captures, traversal: &Traversal) -> bool {
    find(captures, traversal).is_some()
}

impl InstanceScope<'_> {
    /// As much of a traversal as can be followed, since the rest may be meant to fail inside `try`.
    pub fn longest_prefix(&self, traversal: &Traversal) -> Option<(usize, Value)> {
        (1..=traversal.steps.len()).rev().find_map(|steps| Some((steps, self.lookup(traversal, steps)?)))
    }
}

/// The current value of each reference. One that has none keeps its `earlier` one, and an ephemeral one is
/// never kept.
pub fn capture(scope: InstanceScope, references: &[Captured], earlier: &Captures) -> Captures {
    let entry = |traversal: &Traversal| match scope.longest_prefix(traversal) {
        Some((_, value)) if value.deep_marks().contains(Marks::EPHEMERAL) => None,
        Some((steps, value))
            if value.is_wholly_known() && (steps == traversal.steps.len() || !is_captured(earlier, traversal)) =>
        {
            Some((capture_key(traversal, steps), value))
        }
        _ => find(earlier, traversal).map(|(key, value)| (key.clone(), value.clone())),
    };
    references.iter().filter_map(|reference| entry(&reference.of(&scope.each.key))).collect()
}

impl InstanceScope<'_> {
    /// A provisioner's arguments and its connection.
    pub fn provisioner(&self, provisioner: &BoundProvisioner) -> NodeResult<(Value, Option<Value>)> {
        let connection =
            provisioner.used_connection().map(|body| self.body(body, terrane_provision::connection_schema()));
        Ok((self.body(&provisioner.body, provisioner.schema)?, connection.transpose()?))
    }
}

impl EvalContext<'_> {
    pub async fn provision(
        &self,
        addr: &AbsInstance,
        scope: InstanceScope<'_>,
        provisioners: &[BoundProvisioner],
        on_destroy: bool,
    ) -> NodeResult {
        for provisioner in provisioners.iter().filter(|provisioner| provisioner.on_destroy == on_destroy) {
            self.ensure_running()?;
            let (config, connection) = scope.provisioner(provisioner)?;
            let (subject, kind) = (Subject { addr, deposed: None }, provisioner.kind.as_str());
            self.emit(Event::ProvisionerStarted { subject, kind });
            let outcome = self.run_provisioner(subject, kind, &config, connection.as_ref()).await;
            self.emit(Event::ProvisionerFinished { subject, kind, failed: outcome.is_err() });
            match outcome {
                Err(None) => return Err(NodeError::already_reported()),
                Err(Some(error)) if !provisioner.continue_on_failure => {
                    return Err(error.at(provisioner.span).address(addr).into());
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails without a diagnostic when it is interrupted.
    async fn run_provisioner(
        &self,
        subject: Subject<'_>,
        kind: &str,
        config: &Value,
        connection: Option<&Value>,
    ) -> Result<(), Option<Diagnostic>> {
        if !config.is_wholly_known() || connection.is_some_and(|connection| !connection.is_wholly_known()) {
            let detail = "One of its arguments refers to something that has no value at this point.";
            return Err(Some(Diagnostic::error(format!("{kind} provisioner error")).detail(detail)));
        }
        // A command can print a secret in any encoding, so its output is hidden.
        let hidden = match config.deep_marks() {
            marks if marks.contains(Marks::SENSITIVE) => Some("(output suppressed due to sensitive value in config)"),
            marks if marks.contains(Marks::EPHEMERAL) => Some("(output suppressed due to ephemeral value in config)"),
            _ => None,
        };
        let output = |line: &str| self.emit(Event::ProvisionerOutput { subject, kind, line: hidden.unwrap_or(line) });
        let (config, connection) = (config.unmarked_deep(), connection.map(Value::unmarked_deep));
        let run = terrane_provision::run(kind, &config, connection.as_ref(), &output);
        match select(Box::pin(run), pin!(self.settings.interrupt.requested())).await {
            Either::Left((Err(error), _)) if hidden.is_some() && kind == "local-exec" => {
                Err(Some(error.detail("The command failed. It uses a secret, so neither it nor its output is shown.")))
            }
            Either::Left((outcome, _)) => outcome.map_err(Some),
            Either::Right(_) => Err(None),
        }
    }
}
