//! The graph, and the walks over it: validate, plan and apply. Emits events; never knows a terminal or a wire protocol.
//!
//! Everything runs on one thread. Evaluation is synchronous, and only providers and provisioners are waited for.

mod apply;
mod console;
mod context;
mod dag;
mod engine;
mod graph;
mod harness;
mod inputs;
mod interrupt;
mod object;
mod outline;
mod plan;
mod rounds;
mod validate;
mod why;

pub use console::Console;
pub use dag::Dag;
pub use engine::{Engine, Settings};
pub use harness::{Harness, Scene};
pub use inputs::{Input, Inputs};
pub use interrupt::Interrupt;
pub use outline::{Outline, Role, Vertex};
pub use rounds::{NextRound, Outcome};
