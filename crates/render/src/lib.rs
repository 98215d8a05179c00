//! Everything that terrane prints about plans, states, events and diagnostics, as text and as JSON.
//! Never knows providers or storage, and does no I/O: each function appends to the buffer that it is given.
//!
//! - [`text`] appends to a `String`, for people.
//! - [`report`] appends a plan's summary, a pull-request comment or a page to a `String`.
//! - [`graph`] appends a dependency graph to a `String`, for Graphviz or Mermaid.
//! - [`json`] appends whole documents to a `Vec<u8>`, each ending in a line break.
//! - [`stream`] appends the lines of the `-json` event stream to a `Vec<u8>`.
//!
//! Registered secrets are hidden here, in free text and in values, so callers need not redact what they pass. A caller
//! that loads a plan or a state first registers its secrets with [`secrets`].

mod diagnostics;
mod diff;
pub mod graph;
pub mod json;
mod progress;
pub mod report;
pub mod secrets;
mod stored;
pub mod stream;
mod style;
pub mod text;
pub mod unresolved;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use diagnostics::{arrange, consolidate_errors};
pub use style::{Paint, Style};
use terrane_addr::{Mode, ProviderSource};
use terrane_plan::{Action, ResourceChange};

/// The schema of each provider's own configuration block. Arguments of a provider that is absent are listed as written.
pub type ProviderSchemas = BTreeMap<ProviderSource, Arc<terrane_schema::Block>>;

/// The version of Terraform whose formats these are.
const FORMAT_LEVEL: &str = "1.15.5";

/// A data source that leaves the state is not a change to anything.
fn is_listed(change: &ResourceChange) -> bool {
    change.addr.resource.mode == Mode::Managed || change.action != Action::Delete
}

/// Whether a change is worth a line, as every one is that changes, moves or imports something.
fn is_news(change: &ResourceChange) -> bool {
    is_listed(change) && (change.action != Action::NoOp || change.previous_addr.is_some() || change.importing.is_some())
}
