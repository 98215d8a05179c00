//! The command line: arguments, the terminal and signals, over `terrane_operations`. Each command has a file.

mod allocator;
mod app;
mod args;
mod commands;
mod frontend;
mod live;
mod logging;
mod output;
mod overwrite;
mod prompt;
mod reveal;
mod signals;
mod suite;
mod terminal;
mod test_encryption;
mod ui;

use std::{process, thread};

use app::App;
use terrane_diagnostics::Diagnostics;
use terrane_operations::map_to_diagnostic;
use ui::Ui;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// Evaluation recurses as deeply as the limits on nesting allow. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 512 << 20;
/// Enough to parse the most deeply nested file or state.
pub const HELPER_STACK_SIZE: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub i32);

impl Exit {
    pub const SUCCESS: Exit = Exit(0);
    pub const FAILURE: Exit = Exit(1);
}

/// How a command ends. Diagnostics that come back are printed, and the exit code is then 1.
pub type CommandResult<T = Exit> = Result<T, Diagnostics>;

fn main() {
    match thread::Builder::new().stack_size(STACK_SIZE).spawn(|| exit(run())) {
        // The thread ends the process, unless it panics.
        Ok(thread) => drop(thread.join()),
        Err(error) => Ui::default().diagnostics(&[map_to_diagnostic("Failed to start")(error)]),
    }
    exit(Exit::FAILURE)
}

fn run() -> Exit {
    let report = |ui: &Ui, diagnostics: Diagnostics| {
        ui.diagnostics(&diagnostics);
        Exit::FAILURE
    };
    let invocation = match args::parse() {
        Ok(Some(invocation)) => invocation,
        Ok(None) => return Exit::SUCCESS,
        Err(error) => return report(&Ui::for_unreadable_arguments(), error.into()),
    };
    let ui = Ui::new(&invocation.cli);
    let outcome = App::new(ui, invocation.directory).and_then(|app| {
        let app = &*leak(app);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(HELPER_STACK_SIZE).build();
        // Dropping a runtime would wait for a prompt that was interrupted.
        let runtime = leak(runtime.map_err(map_to_diagnostic("Failed to start"))?);
        let outcome = runtime.block_on(invocation.cli.command.run(app));
        app.root.shut_down();
        outcome
    });
    outcome.unwrap_or_else(|diagnostics| report(&ui, diagnostics))
}

fn exit(code: Exit) -> ! {
    let Some(error) = output::finish() else { process::exit(code.0) };
    Ui::default().diagnostics(&[map_to_diagnostic("Failed to write to standard output")(error)]);
    process::exit(Exit::FAILURE.0)
}

/// For what lives until the process ends, and would take long to free piece by piece.
pub fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// A variable that is set and not empty.
pub fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}
