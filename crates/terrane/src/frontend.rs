//! Connects operations to the terminal and to signals.

use async_trait::async_trait;
use terrane_backend::{DEFAULT_WORKSPACE, Stopper};
use terrane_config::Variable;
use terrane_diagnostics::Diagnostic;
use terrane_operations::{ApprovalRequest, Disposable, Frontend, Notice};
use terrane_plan::{PlanMode, PlanOptions};
use terrane_render::text::Live;

use crate::ui::Ui;
use crate::{live, prompt, signals};

#[async_trait(?Send)]
impl Frontend for Ui {
    fn report(&self, notice: Notice<'_>) {
        match notice {
            Notice::Diagnostics(diagnostics) => self.diagnostics(diagnostics),
            Notice::PlanStarted { refreshed_state } => {
                live::start_view(*self, |now| Live::of_planning(refreshed_state, now))
            }
            Notice::ApplyStarted(plan) => live::start_view(*self, |now| Live::of_applying(plan, now)),
            Notice::PlanFinished | Notice::ApplyFinished => live::stop_view(),
            Notice::PlanCreated(plan) => self.plan(plan),
            Notice::SavedPlanAccepted(plan) => self.planned_changes(plan),
            Notice::NextRoundStarted => self.heading("\nWork remains. Planning the next round...\n"),
            Notice::PlanRejected(options) if options.mode == PlanMode::Destroy => {
                self.print_message("Destroy cancelled.")
            }
            Notice::PlanRejected(_) => self.print_message("Apply cancelled."),
            Notice::BackendConfigured { kind } => {
                self.success(&format!("\nSuccessfully configured the backend \"{kind}\"!\n"))
            }
            Notice::WorkspaceReselected(name) => self.print_message(&format!("Switched to workspace \"{name}\".")),
            Notice::WorkspaceSelected(name) => self.success(&format!("Switched to workspace \"{name}\".")),
            Notice::WorkspaceCreated(name) => self.success(&format!("Created and switched to workspace \"{name}\"!")),
            Notice::WorkspaceDeleted(name) => self.success(&format!("Deleted workspace \"{name}\"!")),
        }
    }

    async fn read_variable(&self, variable: &Variable) -> Result<Option<String>, Diagnostic> {
        let description = variable.description.as_deref().unwrap_or("");
        prompt::ask(&format!("var.{}", variable.name), description, variable.sensitive || variable.ephemeral).await
    }

    async fn request_approval(&self, request: ApprovalRequest<'_>) -> Result<bool, Diagnostic> {
        match request {
            ApprovalRequest::Apply { plan, workspace } => confirm_apply(&plan.options, workspace).await,
            ApprovalRequest::Migration { description } => {
                prompt::confirm("Do you want to copy existing state to the new backend?", description, "-force-copy")
                    .await
            }
        }
    }

    fn enable_interrupts(&self) -> Result<(), Diagnostic> {
        signals::watch()
    }

    fn register_session(&self, stopper: Stopper) {
        signals::stop_on_second_signal(stopper);
    }

    fn register_provider_killer(&self, kill: Box<dyn Fn() + Send>) {
        signals::kill_on_second_signal(kill);
    }

    /// The process runs one command, and freeing a large plan or configuration would only delay its exit.
    fn dispose(&self, value: Box<dyn Disposable + '_>) {
        std::mem::forget(value);
    }
}

async fn confirm_apply(options: &PlanOptions, workspace: &str) -> Result<bool, Diagnostic> {
    let (question, explanation) = match options.mode {
        _ if options.invoke.is_some() => ("Do you want to invoke these actions", "They may not be reversible."),
        PlanMode::Normal => ("Do you want to perform these actions", "terrane will make the changes above."),
        PlanMode::Destroy => ("Do you really want to destroy all resources", "This cannot be undone."),
        PlanMode::RefreshOnly => ("Do you want to record these changes in the state", "No real object will change."),
    };
    let question = match workspace {
        DEFAULT_WORKSPACE => format!("{question}?"),
        workspace => format!("{question} in workspace \"{workspace}\"?"),
    };
    prompt::confirm(&question, explanation, "-auto-approve").await
}
