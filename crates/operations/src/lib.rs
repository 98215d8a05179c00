//! The workflow of terrane as a library: loads a root module, sets up its backend, and plans, applies and edits its
//! state. Never knows command-line arguments, a terminal or signals, and prints nothing.
//!
//! Create a [`RootModule`] from an [`Environment`] and a [`Frontend`], then call [`RootModule::plan`] or
//! [`RootModule::apply`] on a single-threaded Tokio runtime. `examples/plan.rs` is a complete program.

mod apply;
mod backend;
mod config_secrets;
mod encryption;
mod environment;
mod frontend;
mod generated_config;
mod operation;
mod plan;
mod plan_file;
mod providers;
mod root_module;
mod rounds;
pub mod state_edit;
mod state_file;
mod static_eval;
mod variables;
mod workspace;

use std::fmt::Display;

pub use apply::{ApplyResult, Approval};
pub use backend::{Backend, BackendOptions, StateLocation, StatePaths};
pub use environment::Environment;
pub use frontend::{ApprovalRequest, Disposable, Frontend, Notice};
pub use operation::{DEFAULT_PARALLELISM, RunOptions};
pub use plan::PlanFiles;
pub use plan_file::{SavedPlan, is_plan};
pub use providers::{Providers, collect_requirements, collect_sources};
pub use root_module::{RootModule, build_interrupt_error, reject_errors};
pub use rounds::{RoundHooks, Rounds};
pub use state_file::READ_STATE_FAILED;
use terrane_diagnostics::{Diagnostic, Diagnostics};
pub use variables::{Assignment, RawVariableValues};
pub use workspace::{DeleteMode, Workspace};

/// An `Err` holds at least one error, and the warnings that were not yet reported to the [`Frontend`].
pub type Result<T, E = Diagnostics> = std::result::Result<T, E>;

/// For `map_err`: builds a diagnostic with `summary` whose detail is the error.
pub fn map_to_diagnostic<E: Display>(summary: &str) -> impl FnOnce(E) -> Diagnostic {
    move |error| Diagnostic::error(summary).detail(error.to_string())
}
