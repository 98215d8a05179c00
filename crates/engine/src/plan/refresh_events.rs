//! Keeps refresh events in the order of the graph, although the reads themselves start early.

use std::cell::RefCell;

use terrane_addr::AbsInstance;
use terrane_plan::{Event, Subject};
use terrane_state::DeposedKey;
use terrane_value::Value;

use crate::context::EvalContext;

struct BufferedEvent {
    addr: AbsInstance,
    deposed: Option<DeposedKey>,
    value: Value,
    is_finished: bool,
}

/// The refresh events of one block. The default emits them at once.
#[derive(Default)]
pub struct RefreshEventBuffer(RefCell<Option<Vec<BufferedEvent>>>);

fn emit(context: &EvalContext, subject: Subject, value: &Value, is_finished: bool) {
    context.emit(match is_finished {
        true => Event::RefreshFinished { subject, after: value },
        false => Event::RefreshStarted { subject, before: value },
    });
}

impl RefreshEventBuffer {
    pub fn buffering() -> RefreshEventBuffer {
        RefreshEventBuffer(RefCell::new(Some(Vec::new())))
    }

    /// True until the dependencies of the block have been planned.
    pub fn is_buffering(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn push_event(&self, context: &EvalContext, subject: Subject, value: &Value, is_finished: bool) {
        match &mut *self.0.borrow_mut() {
            Some(events) => events.push(BufferedEvent {
                addr: subject.addr.clone(),
                deposed: subject.deposed.cloned(),
                value: value.clone(),
                is_finished,
            }),
            None => emit(context, subject, value, is_finished),
        }
    }

    pub fn flush_events(&self, context: &EvalContext) {
        for BufferedEvent { addr, deposed, value, is_finished } in self.0.take().into_iter().flatten() {
            emit(context, Subject { addr: &addr, deposed: deposed.as_ref() }, &value, is_finished);
        }
    }
}
