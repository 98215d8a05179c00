//! The round loop: plans and applies until no work is deferred.

use terrane_diagnostics::Diagnostics;
use terrane_engine::{Engine, Inputs, NextRound};
use terrane_plan::{Plan, PlanOptions, Totals};
use terrane_state::{State, StateSink};

/// What a caller of [`Rounds::run`] adds to each round. `diagnostics` holds those of all rounds so far.
#[expect(async_fn_in_trait, reason = "the engine runs on one thread, so no future needs to be Send")]
pub trait RoundHooks {
    /// `previous` is `None` in the first round.
    fn before_plan(&mut self, _previous: Option<&NextRound>) {}

    /// Returns the plan to apply, or `None` to end the loop. `plan` is `None` or `errored` if planning failed.
    async fn review_plan(&mut self, plan: Option<Plan>, diagnostics: &mut Diagnostics) -> Option<Plan>;

    /// Returns whether another round may follow the apply of `plan`.
    fn after_apply(&mut self, plan: Plan, diagnostics: &mut Diagnostics) -> bool;
}

pub struct Rounds<'a, 'e> {
    pub engine: &'a Engine<'e>,
    pub inputs: &'a Inputs,
    pub options: &'a PlanOptions,
    /// The current state of `sink`, which the first round plans against.
    pub initial_state: &'a State,
    pub sink: &'a dyn StateSink,
}

impl Rounds<'_, '_> {
    /// Returns the totals of all rounds.
    pub async fn run(self, hooks: &mut impl RoundHooks, diagnostics: &mut Diagnostics) -> Totals {
        let mut totals = Totals::default();
        let mut previous = None;
        loop {
            let later_state = previous.is_some().then(|| self.sink.current());
            let state = later_state.as_ref().unwrap_or(self.initial_state);
            hooks.before_plan(previous.as_ref());
            let (plan, plan_diagnostics) = self.engine.plan(state, self.inputs, self.options, previous.as_ref()).await;
            diagnostics.extend(plan_diagnostics);
            let Some(plan) = hooks.review_plan(plan, diagnostics).await else { return totals };
            let result = self.engine.apply(&plan, self.inputs, self.sink).await;
            totals += result.totals;
            diagnostics.extend(result.diagnostics);
            previous = result.next_round;
            if !hooks.after_apply(plan, diagnostics) || previous.is_none() {
                return totals;
            }
        }
    }
}
