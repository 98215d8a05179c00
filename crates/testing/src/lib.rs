//! `test`: reads test files, runs them on the engine with their mocks and overrides, and words the results.
//! Never knows a terminal or the command line's flags.
//!
//! [`Suite::load`] finds the files and their helper modules, a [`Runner`] runs or validates them, and [`report`] turns
//! each [`Progress`] into text, JSON or JUnit XML.

mod assertions;
mod expectations;
mod file;
mod mock;
mod progress;
pub mod report;
mod run;
mod runner;
mod setup;
mod states;
mod suite;
mod variables;

pub use file::{Run, TestFile};
pub use progress::{FileResult, Leftover, Progress, RunResult, Shown, Status, Summary};
pub use runner::Runner;
pub use states::{StateCiphers, VariableLookup};
pub use suite::{DEFAULT_DIRECTORY, Suite};
pub use variables::Globals;
