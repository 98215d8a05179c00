//! Keeps a view of the work in progress at the foot of a terminal.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use terrane_plan::Event;
use terrane_render::Style;
use terrane_render::text::Live;

use crate::ui::{OutputFormat, Ui};
use crate::{environment, output};

const FRAME: Duration = Duration::from_millis(100);

/// With a number that tells one showing from the next.
static SHOWN: Mutex<(u64, Option<Live>)> = Mutex::new((0, None));

fn shown() -> MutexGuard<'static, (u64, Option<Live>)> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a person is watching. A CI log or a script may have a terminal too, and wants every line.
pub fn is_watched() -> bool {
    let is_scripted = ["CI", "TF_IN_AUTOMATION", "TF_LOG"].into_iter().any(|name| environment(name).is_some())
        || std::env::args_os().any(|word| word == "-no-color");
    std::io::stdout().is_terminal() && !is_scripted && environment("TERM").is_some_and(|name| name != "dumb")
}

/// Shows a view until [`stop_view`].
pub fn start_view(ui: Ui, view: impl FnOnce(Instant) -> Live) {
    if ui.form != OutputFormat::Text || !is_watched() {
        return;
    }
    let showing = {
        let mut shown = shown();
        *shown = (shown.0 + 1, Some(view(Instant::now())));
        shown.0
    };
    // A thread keeps the clocks going through a long evaluation. Without one there is just no view.
    let _ = thread::Builder::new().spawn(move || while draw(showing, ui.style) {});
}

pub fn stop_view() {
    let mut shown = shown();
    if shown.1.take().is_some() {
        output::set_footer(&[]);
    }
}

fn draw(showing: u64, style: Style) -> bool {
    thread::sleep(FRAME);
    let shown = shown();
    let Some(live) = shown.1.as_ref().filter(|_| shown.0 == showing) else { return false };
    let size = terrane_sys::terminal::get_stdout_size().filter(|size| size.column_count > 0 && size.row_count > 0);
    let (width, height) = size.map_or((style.width, 24), |size| (size.column_count, size.row_count));
    output::set_footer(&live.lines(Instant::now(), Style { width, ..style }, height - 1));
    true
}

/// Whether an event gets a line of its own, which all do when there is no view.
pub fn should_print_event(event: Event<'_>) -> bool {
    shown().1.as_mut().is_none_or(|live| live.absorb(event, Instant::now()))
}
