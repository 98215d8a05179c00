//! Sets the process group and the signal handling of a child process before it executes its program.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::terminal;

/// Protects the child from Ctrl-C. On Linux, the child is also killed when the calling thread exits for any reason.
pub fn configure_signals(command: &mut Command) {
    // Only the foreground process group may read the terminal, so the child must stay in it to prompt. Otherwise a
    // separate group protects the child from a SIGTERM that is sent to the parent's group.
    if terminal::is_foreground_process() {
        ignore_interrupts(command);
    } else {
        command.process_group(0);
    }
    #[cfg(target_os = "linux")]
    kill_on_parent_exit(command);
}

fn ignore_interrupts(command: &mut Command) {
    let set_disposition = || {
        // SAFETY: `SIG_IGN` installs no handler.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, and does not allocate.
    unsafe { command.pre_exec(set_disposition) };
}

#[cfg(target_os = "linux")]
fn kill_on_parent_exit(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let set_death_signal = move || {
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        // The signal is never sent if the parent has already exited.
        if getppid() == Some(parent) { Ok(()) } else { Err(std::io::ErrorKind::NotFound.into()) }
    };
    // SAFETY: the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(set_death_signal) };
}
