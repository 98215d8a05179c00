//! Runs multi-step scenarios on a Terraform-compatible binary, and compares what it does with recordings of Terraform
//! and OpenTofu. Uses no other crate of the workspace, so that a fault in one cannot hide itself.
//! `CONTRIBUTING.md` describes the file format.

mod json;
mod recording;
mod requirements;
mod runner;
mod scenario;
mod views;

use std::io;

pub use runner::Tool;
pub use scenario::{Scenario, find_scenarios};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("invalid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the step is unknown or has unbalanced quotes")]
    InvalidStep,
    #[error("timeout after {} s", runner::STEP_TIMEOUT.as_secs())]
    Timeout,
    #[error("step {number} `{line}` could not run: {source}\n{output}")]
    Step { number: usize, line: String, source: Box<Error>, output: String },
    #[error("step {number} `{line}` failed\n{output}")]
    ExitCode { number: usize, line: String, output: String },
    #[error("step {number} `{line}` differs from the recording\n{diff}")]
    Mismatch { number: usize, line: String, diff: String },
    #[error("the recording does not have one entry for each step")]
    OutdatedRecording,
    #[error("two runs of {0} gave different results")]
    NotRepeatable(String),
}
