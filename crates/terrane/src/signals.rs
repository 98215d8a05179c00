//! Ctrl-C and SIGTERM. The first asks the run to wind down, and the second ends it at once.

use std::sync::{LazyLock, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;
use std::{process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use terrane_backend::Stopper;
use terrane_diagnostics::Diagnostic;
use terrane_engine::Interrupt;
use tokio::sync::Semaphore;

use crate::ui::Ui;
use crate::{Exit, map_to_diagnostic, output, terminal};

pub static INTERRUPT: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);
/// Has no permits: closing it wakes whoever waits, now or later.
static WAITERS: Semaphore = Semaphore::const_new(0);
static SESSIONS: Mutex<Vec<Stopper>> = Mutex::new(Vec::new());
static KILLERS: Mutex<Vec<Box<dyn Fn() + Send>>> = Mutex::new(Vec::new());

/// How long a message waits for a reader that may be stuck.
const MESSAGE_TIMEOUT: Duration = Duration::from_millis(500);

/// Takes over the signals. Until then they end the process, which has nothing to save.
pub fn watch() -> Result<(), Diagnostic> {
    static STARTED: OnceLock<Result<(), Diagnostic>> = OnceLock::new();
    let start = || {
        terminal::save_settings();
        // A thread of its own answers even while evaluation or a full pipe holds up the main one.
        let signals = Signals::new([SIGINT, SIGTERM]);
        let thread = signals.and_then(|signals| thread::Builder::new().spawn(|| handle_signals(signals)));
        thread.map(drop).map_err(map_to_diagnostic("Failed to watch for interrupts"))
    };
    STARTED.get_or_init(start).clone()
}

fn handle_signals(mut signals: Signals) {
    let mut signals = signals.forever();
    signals.next();
    INTERRUPT.request();
    WAITERS.close();
    print_with_timeout("\nInterrupt received. Finishing what has started; interrupt again to stop at once.\n".into());
    signals.next();
    // Before the lock is released, so that nothing changes behind the next command's back.
    KILLERS.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|kill| kill());
    terminal::restore_settings();
    let sessions = SESSIONS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut diagnostics: Vec<_> = sessions.iter().flat_map(Stopper::stop_now).collect();
    diagnostics.push(
        Diagnostic::error("Operation cancelled")
            .detail("Stopped at once. The next plan names anything that was being created at this moment."),
    );
    print_with_timeout(diagnostics.iter().map(|diagnostic| Ui::default().render_diagnostic(diagnostic)).collect());
    process::exit(Exit::FAILURE.0);
}

fn print_with_timeout(text: String) {
    let (sender, receiver) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        output::eprint_now(&text);
        sender.send(())
    });
    let _ = receiver.recv_timeout(MESSAGE_TIMEOUT);
}

pub fn kill_on_second_signal(kill: impl Fn() + Send + 'static) {
    KILLERS.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(kill));
}

pub fn stop_on_second_signal(session: Stopper) {
    SESSIONS.lock().unwrap_or_else(PoisonError::into_inner).push(session);
}

pub async fn interrupted() {
    drop(WAITERS.acquire().await);
}
