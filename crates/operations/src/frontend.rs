//! The interface through which operations report progress and ask questions.

use async_trait::async_trait;
use terrane_backend::Stopper;
use terrane_config::Variable;
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Observer, Plan, PlanOptions};
use terrane_state::State;

/// The progress of an operation. Progress on individual resources goes to [`Observer`].
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// Diagnostics that do not fail the operation.
    Diagnostics(&'a [Diagnostic]),
    /// `refreshed_state` is the state whose objects will be read, if any will.
    PlanStarted {
        refreshed_state: Option<&'a State>,
    },
    PlanFinished,
    /// A plan to display, which may be `errored`.
    PlanCreated(&'a Plan),
    /// A saved plan passed its checks and is about to be applied.
    SavedPlanAccepted(&'a Plan),
    ApplyStarted(&'a Plan),
    ApplyFinished,
    NextRoundStarted,
    /// The user rejected a plan that was made with these options.
    PlanRejected(&'a PlanOptions),
    BackendConfigured {
        kind: &'a str,
    },
    /// The selected workspace does not exist in the new backend, so its only workspace was selected.
    WorkspaceReselected(&'a str),
    WorkspaceSelected(&'a str),
    WorkspaceCreated(&'a str),
    WorkspaceDeleted(&'a str),
}

#[derive(Clone, Copy)]
pub enum ApprovalRequest<'a> {
    /// Apply one round's plan, which was reported as [`Notice::PlanCreated`].
    Apply { plan: &'a Plan, workspace: &'a str },
    /// Copy states to a new backend. `description` has a line for each workspace.
    Migration { description: &'a str },
}

/// Any value, for [`Frontend::dispose`].
pub trait Disposable {}

impl<T> Disposable for T {}

/// The defaults ignore all progress, provide no variable and approve nothing.
#[async_trait(?Send)]
pub trait Frontend: Observer {
    fn report(&self, _notice: Notice<'_>) {}

    /// Asks for the value of a required variable. `None` means that the input has ended.
    async fn read_variable(&self, _variable: &Variable) -> Result<Option<String>, Diagnostic> {
        Ok(None)
    }

    async fn request_approval(&self, _request: ApprovalRequest<'_>) -> Result<bool, Diagnostic> {
        Ok(false)
    }

    /// Called before work that must be stopped through the root module's `interrupt`, not by ending the process.
    fn enable_interrupts(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Receives the handle that stores and unlocks a writable state during a forced exit.
    fn register_session(&self, _stopper: Stopper) {}

    /// Receives the function that kills all provider processes during a forced exit.
    fn register_provider_killer(&self, _kill: Box<dyn Fn() + Send>) {}

    /// Receives a large value that is no longer needed. A process that is about to exit can skip its destructor.
    fn dispose(&self, _value: Box<dyn Disposable + '_>) {}
}
