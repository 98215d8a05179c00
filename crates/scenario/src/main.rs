//! Runs scenarios on any Terraform-compatible binary, or records them.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Parser;
use terrane_scenario::{Error, Tool, find_scenarios};

/// Runs scenarios. Start it through acceptance/peers/with, which supplies the providers and reference tools.
#[derive(Parser)]
struct Arguments {
    /// The program to check
    #[arg(long, required_unless_present = "record")]
    binary: Option<PathBuf>,
    /// Write each scenario's recording from Terraform and OpenTofu
    #[arg(long, conflicts_with = "binary")]
    record: bool,
    /// Scenario files, or directories of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

/// Returns whether there was a scenario, and all passed.
fn run_scenarios(arguments: Arguments) -> Result<bool, Error> {
    let mut tool = arguments.binary.map(|binary| Tool { binary, ..Tool::default() });
    if let Some(tool) = &mut tool
        && tool.binary.components().count() > 1
    {
        tool.binary = std::path::absolute(&tool.binary)?;
    }
    let mut scenarios = Vec::new();
    for path in &arguments.paths {
        scenarios.extend(find_scenarios(path)?);
    }
    let queue = Mutex::new(scenarios.iter());
    let take_next = || queue.lock().ok()?.next();
    let passed_count = AtomicUsize::new(0);
    let run_worker = || {
        while let Some(scenario) = take_next() {
            match tool.as_ref().map_or_else(|| scenario.record(), |tool| scenario.check(tool)) {
                Ok(()) => _ = passed_count.fetch_add(1, Ordering::Relaxed),
                Err(error) => println!("FAIL {}: {error}\n", scenario.path.display()),
            }
        }
    };
    let thread_count = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| {
        for _ in 0..thread_count {
            scope.spawn(run_worker);
        }
    });
    let passed_count = passed_count.into_inner();
    println!("{passed_count} passed, {} failed", scenarios.len() - passed_count);
    Ok(passed_count > 0 && passed_count == scenarios.len())
}

fn main() -> ExitCode {
    match run_scenarios(Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
