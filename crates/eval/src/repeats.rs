//! Reuses the result of a costly part of an expression while its inputs stay the same. Without that,
//! `element(a.b[*].id, count.index)` and the like would take quadratic time over a block's instances or a loop.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use terrane_diagnostics::Span;
use terrane_syntax::Expr;
use terrane_value::Value;

use crate::evaluator::Walk;

/// A part that handles less than this, in the units of [`Value::size`], is as quick to evaluate again.
const COSTLY: u64 = 4096;

/// How many more misses than hits it takes to give up on a part.
const PATIENCE: u32 = 64;

/// How many evaluations later it is tried again, with `2 * KEPT` misses to spare.
const REST: u32 = 1024;

/// How many outcomes a part keeps, for loops that go round a few inputs.
const KEPT: usize = 8;

/// Running totals for one expression, from which the share of each part follows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub handled: u64,
    pub file_reads: u64,
    pub impure_calls: u64,
}

/// The costly parts met so far. An address can be used again, but not with the same span.
#[derive(Default)]
pub(crate) struct Repeats {
    parts: RefCell<FxHashMap<(usize, Span), Part>>,
    expressions: Cell<u64>,
}

/// Holds nothing after its first evaluation, since most parts never have a second.
struct Part {
    patience: u32,
    rest: u32,
    /// The most recently used comes first.
    outcomes: Vec<Outcome>,
}

impl Part {
    fn is_watched(&mut self) -> bool {
        self.rest = self.rest.saturating_sub(1);
        self.rest == 0
    }

    fn missed(&mut self, outcome: Option<Outcome>) {
        self.patience -= 1;
        if self.patience == 0 {
            *self = Part { patience: 2 * KEPT as u32, rest: REST, outcomes: Vec::new() };
        } else if let Some(outcome) = outcome {
            self.outcomes.truncate(KEPT - 1);
            self.outcomes.insert(0, outcome);
        }
    }
}

struct Outcome {
    inputs: Vec<Value>,
    result: Value,
    /// A file may change between expressions, so what was read from one holds only for the expression that read it.
    read_files_in: Option<u64>,
}

impl Repeats {
    pub fn start_expression(&self) {
        self.expressions.set(self.expressions.get() + 1);
    }
}

impl Walk<'_> {
    pub(crate) fn count(&self, add: impl FnOnce(&mut Usage)) {
        let mut usage = self.nesting.limits.usage.get();
        add(&mut usage);
        self.nesting.limits.usage.set(usage);
    }

    pub(crate) fn count_handled(&self, value: &Value) {
        self.count(|usage| usage.handled = usage.handled.wrapping_add(value.size()));
    }

    /// How far each reference in `expr` can be followed, and what is there.
    pub(crate) fn inputs_of(&self, expr: &Expr) -> Option<Vec<Value>> {
        let mut reached = Vec::new();
        expr.for_each_traversal(&mut |traversal| reached.push(self.follow_while_valid(traversal)));
        let reached: Vec<_> = reached.into_iter().collect::<Option<_>>()?;
        Some(reached.into_iter().flat_map(|(value, steps)| [Value::int(steps as i64), value]).collect())
    }

    /// The value of the `syntax` at `span`, which must follow from its `inputs` alone.
    pub(crate) fn reuse_or<T>(
        &mut self,
        (syntax, span): (&T, Span),
        inputs: impl FnOnce(&Self) -> Option<Vec<Value>>,
        evaluate: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (repeats, key) = (&self.context.repeats, (std::ptr::from_ref(syntax).addr(), span));
        let is_watched = repeats.parts.borrow_mut().get_mut(&key).map(Part::is_watched);
        if is_watched == Some(false) {
            return evaluate(self);
        }
        let inputs = is_watched.and_then(|_| inputs(self));
        if let Some(result) = inputs.as_deref().and_then(|inputs| self.recall(key, inputs)) {
            return result;
        }
        let (failures, before) = (self.failures, self.nesting.limits.usage.get());
        let result = evaluate(self);
        let after = self.nesting.limits.usage.get();
        if is_watched.is_some() || after.handled.wrapping_sub(before.handled).max(result.size()) >= COSTLY {
            let holds = self.failures == failures && !self.is_stopped() && after.impure_calls == before.impure_calls;
            let read_files_in = (after.file_reads > before.file_reads).then(|| repeats.expressions.get());
            let outcome =
                inputs.filter(|_| holds).map(|inputs| Outcome { inputs, result: result.clone(), read_files_in });
            let unseen = Part { patience: PATIENCE, rest: 0, outcomes: Vec::new() };
            repeats.parts.borrow_mut().entry(key).or_insert(unseen).missed(outcome);
        }
        result
    }

    fn recall(&self, key: (usize, Span), inputs: &[Value]) -> Option<Value> {
        let repeats = &self.context.repeats;
        let mut parts = repeats.parts.borrow_mut();
        let Part { patience, outcomes, .. } = parts.get_mut(&key)?;
        let position = outcomes.iter().position(|outcome| {
            outcome.read_files_in.is_none_or(|expression| expression == repeats.expressions.get())
                && outcome.inputs.len() == inputs.len()
                && outcome.inputs.iter().zip(inputs).all(|(then, now)| then.is_clone_of(now))
        })?;
        outcomes[..=position].rotate_right(1);
        *patience = patience.saturating_add(1);
        self.count(|usage| usage.file_reads += u64::from(outcomes[0].read_files_in.is_some()));
        Some(outcomes[0].result.clone())
    }
}
