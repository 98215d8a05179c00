//! The size and modes of the terminal, and the detection of processes that prompt on it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use crate::process::list_descendants;

const TERMINAL_PATH: &str = "/dev/tty";

/// A dimension is 0 if the terminal does not report it.
#[derive(Clone, Copy, Debug)]
pub struct TerminalSize {
    pub column_count: usize,
    pub row_count: usize,
}

/// Returns `None` if the standard output is not a terminal.
pub fn get_stdout_size() -> Option<TerminalSize> {
    let size = termios::tcgetwinsize(io::stdout()).ok()?;
    Some(TerminalSize { column_count: size.ws_col.into(), row_count: size.ws_row.into() })
}

pub fn has_controlling_terminal() -> bool {
    File::open(TERMINAL_PATH).is_ok()
}

pub(crate) fn is_foreground_process() -> bool {
    File::open(TERMINAL_PATH).is_ok_and(|terminal| is_in_foreground_group(&terminal))
}

/// Uses `libc`, because a group whose leader is outside this PID namespace has ID 0, which `rustix` cannot represent.
#[allow(unsafe_code)]
fn is_in_foreground_group(terminal: &File) -> bool {
    // SAFETY: neither call accesses memory.
    unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() }
}

/// A snapshot of the controlling terminal's settings.
pub struct TerminalSettings {
    terminal: File,
    settings: Termios,
}

impl TerminalSettings {
    /// Returns `None` if the process has no controlling terminal.
    pub fn capture() -> Option<TerminalSettings> {
        let terminal = File::open(TERMINAL_PATH).ok()?;
        let settings = termios::tcgetattr(&terminal).ok()?;
        Some(TerminalSettings { terminal, settings })
    }

    /// Does nothing in a background process, which `SIGTTOU` would stop.
    pub fn restore(&self) {
        if is_in_foreground_group(&self.terminal) {
            let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.settings);
        }
    }

    /// Returns whether echo or line editing differs from the snapshot.
    pub fn is_input_mode_changed(&self) -> bool {
        let Ok(current) = termios::tcgetattr(&self.terminal) else { return false };
        (current.local_modes ^ self.settings.local_modes).intersects(LocalModes::ECHO | LocalModes::ICANON)
    }
}

/// Disables echo on the standard input until it is dropped.
pub struct EchoGuard {
    original_settings: Termios,
}

impl EchoGuard {
    /// Returns `None` if the standard input is not a terminal.
    pub fn disable_echo() -> Option<EchoGuard> {
        let original_settings = termios::tcgetattr(io::stdin()).ok()?;
        let mut settings = original_settings.clone();
        settings.local_modes.remove(LocalModes::ECHO);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &settings).ok()?;
        Some(EchoGuard { original_settings })
    }
}

impl Drop for EchoGuard {
    fn drop(&mut self) {
        // This fails only if the terminal has been closed.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.original_settings);
    }
}

/// Returns whether a descendant of this process may have the controlling terminal open.
pub fn may_descendant_be_prompting() -> bool {
    list_descendants(std::process::id()).into_iter().any(may_be_prompting)
}

fn may_be_prompting(pid: u32) -> bool {
    if !cfg!(target_os = "linux") {
        // Without /proc, any program that a provider or a provisioner's shell has started counts.
        return !list_descendants(pid).is_empty();
    }
    match std::fs::read_dir(format!("/proc/{pid}/fd")) {
        Ok(descriptors) => {
            let mut targets = descriptors.filter_map(|descriptor| descriptor.ok()?.path().read_link().ok());
            targets.any(|target| target == Path::new(TERMINAL_PATH))
        }
        // A setuid program such as sudo hides its descriptors. So does a zombie, whose command line is empty.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command_line| !command_line.is_empty())
        }
        Err(_) => false,
    }
}
