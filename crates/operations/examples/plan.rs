//! Plans the initialized root module in the working directory, and prints one line for each change.
//!
//! Each argument sets a variable: `plan region=eu-west-1`.

use std::error::Error;
use std::process::ExitCode;
use std::rc::Rc;

use terrane_diagnostics::Diagnostic;
use terrane_operations::{Assignment, Environment, Frontend, Notice, PlanFiles, RootModule, RunOptions};
use terrane_plan::{Action, Event, Observer, PlanOptions};
use terrane_render::{Style, text};

/// Prints warnings, and ignores all other progress.
struct WarningPrinter;

impl Observer for WarningPrinter {
    fn event(&self, _event: Event<'_>) {}
}

impl Frontend for WarningPrinter {
    fn report(&self, notice: Notice<'_>) {
        if let Notice::Diagnostics(warnings) = notice {
            print_diagnostics(warnings);
        }
    }
}

/// `terrane_render` redacts sensitive values, which the fields of a `Diagnostic` can contain.
fn print_diagnostics(diagnostics: &[Diagnostic]) {
    let mut output = String::new();
    for diagnostic in diagnostics {
        text::diagnostic(&mut output, diagnostic, Style::default());
    }
    eprint!("{output}");
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let environment = Environment {
        variables: std::env::vars_os().collect(),
        original_directory: std::env::current_dir()?,
        ..Environment::default()
    };
    let root = RootModule::new(environment, Rc::new(WarningPrinter));
    let variables = std::env::args().skip(1).map(Assignment::Pair).collect();
    let run = RunOptions { variables, ..RunOptions::default() };
    match root.plan(&run, &PlanOptions::default(), &PlanFiles::default()).await {
        Ok(plan) => {
            for change in plan.changes.iter().filter(|change| change.action != Action::NoOp) {
                println!("{:?} {}", change.action, change.addr);
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(diagnostics) => {
            print_diagnostics(&diagnostics);
            Ok(ExitCode::FAILURE)
        }
    }
}
