//! The progress of tests, for people.

use std::fmt::Write;

use terrane_diagnostics::Diagnostics;
use terrane_render::{Paint, Style, secrets};

use crate::{Leftover, Progress, Shown, Status};

/// In the order in which they are to be printed.
#[derive(Default)]
pub struct Printed {
    pub output: String,
    pub diagnostics: Diagnostics,
    /// For standard error.
    pub complaint: String,
}

pub fn text(progress: Progress, verbose: bool, style: Style) -> Printed {
    let paint = |status| match status {
        Status::Skip => Paint::Grey,
        Status::Pass => Paint::Green,
        Status::Fail | Status::Error => Paint::Red,
    };
    let line = |subject: &str, paint, word| format!("{subject}... {}\n", style.paint(paint, word));
    let mut printed = Printed::default();
    match progress {
        Progress::FileStarted { path } => printed.output = line(path, Paint::Grey, "in progress"),
        Progress::FileTearingDown { path } => printed.output = line(path, Paint::Grey, "tearing down"),
        Progress::RunFinished { result, shown, .. } => {
            printed.output = line(&format!("  run \"{}\"", result.name), paint(result.status), result.status.word());
            printed.diagnostics = result.diagnostics.clone();
            match shown.filter(|_| verbose) {
                Some(Shown::Plan(plan, _)) => {
                    secrets::register_plan(plan);
                    terrane_render::text::plan(&mut printed.output, plan, style);
                }
                Some(Shown::State(state, schemas)) => {
                    secrets::register_state(state, schemas);
                    printed.output.push('\n');
                    printed.diagnostics.take(terrane_render::text::state(&mut printed.output, state, schemas, style));
                }
                None => return printed,
            }
            printed.output.push('\n');
        }
        Progress::RunTornDown { path, run, leftover } => {
            printed.diagnostics = leftover.diagnostics.clone();
            if let Some(heading) = leftover.heading(path, run) {
                printed.complaint = format!("\n{heading}\n");
                for (addr, deposed) in &leftover.objects {
                    let deposed = deposed.as_ref().map(|key| format!(" ({key})")).unwrap_or_default();
                    let _ = writeln!(printed.complaint, "  - {addr}{deposed}");
                }
            }
        }
        Progress::FileFinished(file) => {
            printed.output = line(&file.path, paint(file.status), file.status.word());
            printed.diagnostics = file.diagnostics.clone();
        }
        Progress::Finished(summary) => {
            let headline = style.paint(paint(summary.status), summary.headline());
            printed.output = format!("\n{headline} {}\n", summary.counts());
        }
        Progress::Found(_) | Progress::RunStarted { .. } | Progress::RunTearingDown { .. } => {}
    }
    printed
}

impl Leftover {
    pub(super) fn heading(&self, path: &str, run: &str) -> Option<String> {
        let kept = self.kept.as_ref()?.display();
        Some(format!("Some objects of {path}/{run} were not destroyed. Their state is kept in {kept}"))
    }
}
