//! Classifies how a run ended. An ending that the step does not explain is a violation.

use super::configuration::{Configuration, Edit, Repetition};
use super::process::Output;
use super::recorder::Event;
use super::step::{Fault, Mode, Run, Step, WriteFault};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Completed,
    /// A saved plan was applied, and had deferred some blocks.
    WorkRemains,
    Declined,
    Killed,
    ProviderFailed,
    LookupDenied,
    StateRejected,
    RefusedByLock,
    RefusedByErroredState,
    RefusedByPreventDestroy,
    RefusedByPrecondition,
    RefusedByDeferredDependents,
    RefusedByDeferredDeletion,
    RefusedByMissingObject,
}

/// The circumstances that can make a run fail.
pub struct Context<'a> {
    pub run: &'a Run,
    pub configuration: &'a Configuration,
    pub events: &'a [Event],
    pub is_locked_by_other_checkout: bool,
    pub has_errored_state: bool,
}

pub fn find_write_fault(events: &[Event]) -> Option<WriteFault> {
    events.iter().find_map(|event| match event {
        Event::Write(write) => write.fault,
        _ => None,
    })
}

impl Outcome {
    pub fn classify(output: &Output, context: &Context) -> Option<Outcome> {
        let write_fault = find_write_fault(context.events);
        match (output.code, write_fault) {
            (None, Some(WriteFault::KillBefore | WriteFault::KillAfter)) => Some(Outcome::Killed),
            (Some(1), Some(_)) => Some(Outcome::ProviderFailed),
            (Some(0), None) => Some(Outcome::Completed),
            (Some(3), None) => Some(Outcome::WorkRemains),
            (Some(1), None) => Outcome::classify_error(&output.text, context),
            _ => None,
        }
    }

    fn classify_error(text: &str, context: &Context) -> Option<Outcome> {
        let blocks = || context.configuration.blocks.values();
        let has_unknown_count = blocks().any(|block| matches!(block.repetition, Repetition::UnknownCount(_)));
        let fault = context.run.fault;
        let candidates = [
            (Outcome::RefusedByLock, "Error acquiring the state lock", context.is_locked_by_other_checkout),
            (Outcome::StateRejected, "Failed to save state", fault == Some(Fault::RejectStateWrites)),
            (Outcome::LookupDenied, "Access denied", fault == Some(Fault::DenyLookups)),
            (Outcome::RefusedByErroredState, "state push -force", context.has_errored_state),
            (Outcome::RefusedByPrecondition, "precondition failed", context.configuration.has_failing_precondition()),
            (Outcome::RefusedByPreventDestroy, "cannot be destroyed", blocks().any(|block| block.prevent_destroy)),
            (Outcome::RefusedByDeferredDependents, "Replacement has deferred dependents", has_unknown_count),
            (Outcome::RefusedByDeferredDeletion, "Deletion has deferred dependents", has_unknown_count),
            (Outcome::RefusedByMissingObject, "No such object", blocks().any(|block| block.lookup.is_some())),
            (Outcome::Declined, " cancelled.", true),
        ];
        let mut candidates = candidates.into_iter();
        candidates.find(|(_, message, is_possible)| *is_possible && text.contains(message)).map(|(outcome, ..)| outcome)
    }

    /// The step by which a user gets past a refusal.
    pub fn get_remedy(self) -> Option<Step> {
        match self {
            Outcome::RefusedByLock => Some(Step::ForceUnlock),
            Outcome::RefusedByErroredState => Some(Step::DiscardErroredState),
            Outcome::RefusedByPreventDestroy | Outcome::RefusedByPrecondition => Some(Step::Edit(Edit::ClearGuards)),
            Outcome::RefusedByDeferredDependents => Some(Step::Edit(Edit::EnableCreateBeforeDestroy)),
            Outcome::RefusedByDeferredDeletion => Some(Step::Run(Run::new(Mode::Destroy))),
            Outcome::RefusedByMissingObject => Some(Step::Edit(Edit::MakeLookupsDirect)),
            _ => None,
        }
    }
}
