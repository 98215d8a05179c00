//! Plans, and the events of a run: what the engine makes and what renderers read. Never calls a provider.

mod cause;
mod event;
mod invocation;
mod listing;
mod model;
mod unresolved;

pub use cause::{Cause, Inputs};
pub use event::{Event, Observer, Subject};
pub use invocation::{Invocation, InvocationStage, Trigger};
pub use listing::{Found, Listing};
pub use model::*;
