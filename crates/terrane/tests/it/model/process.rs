//! Runs one terrane command, and answers its approval prompts.

use std::io::{Read, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::process::Pid;

use super::recorder::{Event, Recorder};
use crate::directory::Directory;

const PROMPT: &[u8] = b"Enter a value: ";

/// Turns a hang into a failure with a report.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
pub struct Output {
    /// `None` if a signal ended the process.
    pub code: Option<i32>,
    /// Stdout and stderr, interleaved.
    pub text: String,
}

/// Approves the first `approval_count` rounds and declines the next.
pub fn run_command(directory: &Directory, line: &str, recorder: &Recorder, mut approval_count: usize) -> Output {
    let (mut reader, writer) = std::io::pipe().unwrap();
    // The lock is held until `client` is set, so that a fault in the first call can kill the process.
    let mut recording = recorder.lock();
    let mut child = directory.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    recording.client = Some(Pid::from_child(&child));
    drop(recording);

    let mut stdin = child.stdin.take().unwrap();
    let mut bytes = Vec::new();
    std::thread::scope(|scope| {
        let (_running, finished) = channel::<()>();
        scope.spawn(move || {
            if finished.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                recorder.lock().kill_client();
            }
        });
        let mut buffer = [0; 8192];
        while let length @ 1.. = reader.read(&mut buffer).unwrap() {
            bytes.extend_from_slice(&buffer[..length]);
            if !bytes.ends_with(PROMPT) {
                continue;
            }
            if approval_count == 0 {
                stdin.write_all(b"no\n").unwrap();
            } else {
                approval_count -= 1;
                recorder.lock().events.push(Event::Approval);
                stdin.write_all(b"yes\n").unwrap();
            }
        }
    });
    // Cleared before the process is reaped, after which its id can be reused.
    recorder.lock().client = None;
    Output { code: child.wait().unwrap().code(), text: String::from_utf8_lossy(&bytes).into_owned() }
}
