//! Carries out a plan, and nothing that the plan did not show.

mod actions;
mod destroy;
mod graph;
mod inconsistent_results;
mod intents;
mod order;
mod triggers;
mod values;
mod write;

use std::cell::{Cell, RefCell};

use terrane_addr::{AbsInstance, Mode};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Event, OutputChange, Plan, PlanMode, Subject, Totals};
use terrane_state::{Edit, IntentId, Output, State, StateSink, TriggerStatus};

pub use self::graph::{ApplyGraph, Task};
use self::inconsistent_results::InconsistentResults;
pub use self::order::{OrderError, propagate_create_before_destroy};
use self::triggers::PendingTriggers;
use crate::context::{EvalContext, NodeError, NodeResult};
use crate::dag::{NodeId, Work};
use crate::plan::stored_output;
use crate::{NextRound, Outcome};

pub struct Applier<'w> {
    context: EvalContext<'w>,
    plan: &'w Plan,
    steps: &'w ApplyGraph<'w>,
    sink: &'w dyn StateSink,
    /// The state as it stands, which is what the sink holds too.
    state: RefCell<State>,
    /// The sink has returned an error, so no new operation may start.
    has_sink_failed: Cell<bool>,
    /// Where the keys of deposed objects start.
    deposed_seed: u32,
    totals: RefCell<Totals>,
    /// The changes that have been made, by their index in the plan.
    done: RefCell<Vec<usize>>,
    /// The actions that have been started, likewise.
    invoked: RefCell<rustc_hash::FxHashSet<usize>>,
    /// For each block, the values that came out other than planned.
    inconsistencies: RefCell<InconsistentResults>,
    /// Why some changes were left for another round.
    postponed: RefCell<Diagnostics>,
    triggers: PendingTriggers<'w>,
}

/// Terraform keeps an output that a refresh leaves unknown, as null.
fn final_output(change: &OutputChange) -> Option<Output> {
    let unknown = Output { value: change.after.unknown_as_null(), sensitive: change.after_sensitive };
    stored_output(&change.after, change.after_sensitive).or((!change.after.is_known()).then_some(unknown))
}

impl<'w> Applier<'w> {
    pub fn new(
        context: EvalContext<'w>,
        plan: &'w Plan,
        steps: &'w ApplyGraph<'w>,
        sink: &'w dyn StateSink,
    ) -> Applier<'w> {
        let (has_sink_failed, totals, done, invoked, inconsistencies, postponed) = Default::default();
        let state = RefCell::new(plan.prior_state.clone());
        let deposed_seed = uuid::Uuid::new_v4().as_fields().0;
        Applier {
            context,
            plan,
            steps,
            sink,
            state,
            has_sink_failed,
            deposed_seed,
            totals,
            done,
            invoked,
            inconsistencies,
            postponed,
            triggers: PendingTriggers::new(plan),
        }
    }

    pub async fn run(self, previous: Option<&NextRound>) -> Outcome {
        if let Err(node_error) = self.apply().await {
            self.context.report(node_error.into_errors());
        }
        self.context.report(self.warn_about_skipped_actions());
        let options = &self.plan.options;
        if !options.targets.is_empty() || !options.excludes.is_empty() {
            self.context.report(
                Diagnostic::warning("Applied changes may be incomplete")
                    .detail(
                        "The plan covered only part of the configuration, \
                         so changes may remain and outputs may be stale.",
                    )
                    .help("Run a plan without -target or -exclude to see."),
            );
        }
        let has_more =
            !self.context.has_errors() && (!self.plan.deferred.is_empty() || !self.postponed.borrow().is_empty());
        let next_round = has_more.then(|| self.next_round(previous));
        let diagnostics = self.context.take_diagnostics();
        self.context.notify_harness(Some(&self.state.borrow()));
        Outcome { totals: self.totals.take(), diagnostics, next_round }
    }

    async fn apply(&self) -> NodeResult {
        self.sink.rebase(&self.plan.prior_state, &self.plan.list_imported_addresses())?;
        for change in &self.plan.changes {
            let Some(importing) = &change.importing else { continue };
            self.context
                .emit(Event::Imported { subject: Subject { addr: &change.addr, deposed: None }, by: importing });
            self.totals.borrow_mut().import += 1;
        }
        let is_final = |action: Action| action == Action::Delete || self.plan.options.mode == PlanMode::RefreshOnly;
        let outputs = self.plan.outputs.iter().filter(|change| is_final(change.action));
        self.record(None, outputs.map(|c| Edit::Output { name: c.name.clone(), output: final_output(c) }).collect())?;
        if self.plan.options.mode == PlanMode::RefreshOnly && self.plan.invocations.is_empty() {
            return self.record(None, vec![Edit::Checks(self.plan.checks.clone())]);
        }
        let is_limited =
            |node: NodeId| matches!(self.steps.task(node), Task::Write(_) | Task::Destroy(_) | Task::Invoke(_));
        let describe = |node: NodeId| self.steps.describe(self.context.graph, self.plan, node);
        self.context.supervise(self.context.run(&self.steps.dag, is_limited, describe, |node| self.start(node))).await;
        let checks = match self.plan.options.mode {
            PlanMode::Destroy | PlanMode::RefreshOnly => self.plan.checks.clone(),
            _ => self.context.checks.results(self.context.graph),
        };
        self.record(None, vec![Edit::Checks(checks)])
    }

    fn start(&self, node: NodeId) -> Work<'_> {
        let graph = self.context.graph;
        let ephemeral = graph.block(node).filter(|block| block.addr.resource.mode == Mode::Ephemeral);
        match (self.steps.task(node), ephemeral) {
            _ if self.has_sink_failed.get() => Work::Done(false),
            (Task::Join, _) => Work::Done(true),
            (Task::Compute, Some(block)) => Work::Pending(Box::pin(async move {
                self.context.finish_node(node, self.context.open_ephemeral(block).await)
            })),
            (Task::Compute, None) => Work::Done(self.finish_node(Some(node), self.compute(node))),
            (Task::Load(resource), _) => Work::Done(self.finish_node(Some(resource), self.load(resource))),
            (Task::Write(index), _) => Work::Pending(Box::pin(async move {
                let node = graph.block_at(&self.plan.changes[index].addr.config()).map(|block| block.node);
                self.finish_node(node, self.write(index).await)
            })),
            (Task::Destroy(index), _) => {
                Work::Pending(Box::pin(async move { self.finish_node(None, self.destroy(index).await) }))
            }
            (Task::Invoke(index), _) => {
                Work::Pending(Box::pin(async move { self.finish_node(None, self.invoke(index).await) }))
            }
            (Task::DropData(index), _) => {
                Work::Done(self.finish_node(None, self.drop_data(&self.steps.stored_data[index])))
            }
        }
    }

    fn finish_node(&self, node: Option<NodeId>, outcome: NodeResult) -> bool {
        match (node, outcome) {
            (Some(node), outcome) => self.context.finish_node(node, outcome),
            (None, outcome) => outcome.map_err(|node_error| self.context.report(node_error.into_errors())).is_ok(),
        }
    }

    /// Every change to the state goes through here.
    fn record(&self, settles: Option<IntentId>, edits: Vec<Edit>) -> NodeResult {
        if settles.is_none() && edits.is_empty() {
            return Ok(());
        }
        edits.iter().for_each(|edit| self.state.borrow_mut().apply(edit.clone()));
        self.sink.record(settles, edits).map_err(|error| self.sink_failed(error))
    }

    fn build_trigger_edits(&self, source: &AbsInstance, status: Option<TriggerStatus>) -> Vec<Edit> {
        self.triggers.build_edits(&self.state.borrow(), source, status)
    }

    fn sink_failed(&self, error: Diagnostic) -> NodeError {
        self.has_sink_failed.set(true);
        error.into()
    }

    fn drop_data(&self, addr: &AbsInstance) -> NodeResult {
        let provider = self.state.borrow().resources.get(&addr.whole()).map(|resource| resource.provider.clone());
        let edit = provider.map(|provider| Edit::Object { addr: addr.clone(), deposed: None, provider, object: None });
        self.record(None, edit.into_iter().collect())
    }

    fn next_round(&self, previous: Option<&NextRound>) -> NextRound {
        let mut round = previous.cloned().unwrap_or_default();
        round.timestamp = self.plan.timestamp.clone();
        round.explanation = self.postponed.take();
        round.unrefreshed = self.plan.deferred.iter().map(|entry| entry.addr.config()).collect();
        round.applied_instances.extend(self.done.borrow().iter().map(|&index| self.plan.changes[index].addr.clone()));
        // What was read while planning still holds, unless values have changed under it.
        let read =
            self.plan.prior_state.instances().map(|(addr, ..)| addr).filter(|addr| addr.resource.mode == Mode::Data);
        if round.explanation.is_empty() {
            round.applied_instances.extend(read.filter(|addr| !round.unrefreshed.contains(&addr.config())));
        }
        round
    }
}
