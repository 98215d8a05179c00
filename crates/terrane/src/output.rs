//! The one way to standard output and standard error. Never panics, and never stops a run.
//!
//! Standard output is buffered, and a thread writes it out moments later, so a burst of lines costs one system call
//! and a lone line is not held back by a long evaluation.

use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::terminal;

const DELAY: Duration = Duration::from_millis(5);
const CAPACITY: usize = 64 << 10;

struct Stdout {
    pending: Vec<u8>,
    /// After a map_to_diagnostic, the rest is dropped.
    failure: Option<io::Error>,
    /// How many lines at the foot of the terminal are to be erased before anything else is written.
    footer_height: usize,
}

static STDOUT: Mutex<Stdout> = Mutex::new(Stdout { pending: Vec::new(), failure: None, footer_height: 0 });

fn stdout() -> MutexGuard<'static, Stdout> {
    STDOUT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stdout {
    fn send(&mut self, bytes: &[u8]) {
        if self.failure.is_none() && !bytes.is_empty() {
            self.detach_footer_if_prompted();
            let joined = (self.footer_height > 0).then(|| [self.eraser().as_bytes(), bytes].concat());
            self.failure = write_all(&mut io::stdout().lock(), joined.as_deref().unwrap_or(bytes)).err();
        }
    }

    /// Erasing the footer would also erase a child's prompt below it, so it stays on the screen as ordinary text.
    fn detach_footer_if_prompted(&mut self) {
        if self.footer_height > 0 && terminal::is_prompt_active() {
            self.footer_height = 0;
        }
    }

    /// Moves the cursor up to where the footer starts, and clears from there.
    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.footer_height) {
            0 => String::new(),
            height => format!("\r\x1b[{height}A\x1b[J"),
        }
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.send(&pending);
    }
}

/// Waits for a pipe that another program has made non-blocking.
fn write_all(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let result = if bytes.is_empty() { stream.flush().map(|()| None) } else { stream.write(bytes).map(Some) };
        match result {
            Ok(None) => return Ok(()),
            Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
            Ok(Some(count)) => bytes = &bytes[count..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                thread::sleep(DELAY)
            }
            Err(error) => return Err(error),
        }
    }
}

fn flusher() -> Option<&'static Thread> {
    static FLUSHER: OnceLock<Option<Thread>> = OnceLock::new();
    let run = || {
        loop {
            thread::park();
            thread::sleep(DELAY);
            flush();
        }
    };
    FLUSHER.get_or_init(|| Some(thread::Builder::new().spawn(run).ok()?.thread().clone())).as_ref()
}

pub fn print(text: impl AsRef<[u8]>) {
    let (bytes, mut stdout) = (text.as_ref(), stdout());
    match flusher().filter(|_| stdout.pending.len() + bytes.len() <= CAPACITY) {
        Some(flusher) => {
            if stdout.pending.is_empty() {
                flusher.unpark();
            }
            stdout.pending.extend_from_slice(bytes);
        }
        None => {
            stdout.flush();
            stdout.send(bytes);
        }
    }
}

/// Replaces the lines that stand below all others at a terminal. The next thing printed takes their place.
pub fn set_footer(lines: &[String]) {
    let mut stdout = stdout();
    stdout.flush();
    if terminal::is_prompt_active() {
        stdout.footer_height = 0;
        return;
    }
    let text = lines.iter().fold(stdout.eraser(), |text, line| text + line + "\n");
    stdout.send(text.as_bytes());
    stdout.footer_height = lines.len();
}

pub fn println(text: impl AsRef<str>) {
    print([text.as_ref(), "\n"].concat());
}

/// Comes after everything printed so far, where both streams go to one place.
pub fn eprint(text: impl AsRef<str>) {
    flush();
    eprint_now(text.as_ref());
}

/// Does not wait for standard output, whose reader may be stuck.
pub fn eprint_now(text: &str) {
    if let Ok(mut stdout) = STDOUT.try_lock() {
        stdout.detach_footer_if_prompted();
        let eraser = stdout.eraser();
        stdout.send(eraser.as_bytes());
    }
    // There is nowhere left to report a failure.
    let _ = write_all(&mut io::stderr().lock(), text.as_bytes());
}

pub fn flush() {
    stdout().flush();
}

/// Gives the reason if output was lost. A reader that has gone away, as `head` does, wanted no more.
pub fn finish() -> Option<io::Error> {
    let mut stdout = stdout();
    stdout.flush();
    stdout.failure.take().filter(|error| error.kind() != ErrorKind::BrokenPipe)
}
