//! Child processes: signal settings, process trees, liveness and memory use.

mod signals;
mod tree;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
pub use signals::configure_signals;
pub use tree::{kill_process_tree, list_descendants};

/// Returns `true` only if the process has provably exited. A reused `pid` counts as running.
pub fn has_exited(pid: i32) -> bool {
    let Some(process) = Pid::from_raw(pid.max(0)) else { return false };
    if let Err(error) = test_kill_process(process) {
        return error == Errno::SRCH;
    }
    // A container may have no init process that reaps zombies.
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('Z'))
}

/// Returns the size of the process's resident anonymous memory, or `None` on a system without `/proc`.
pub fn read_resident_bytes(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

#[cfg(feature = "tokio")]
pub type AsyncPipeReader = tokio::net::unix::pipe::Receiver;

/// Creates a pipe for the output of a child process. Must be called inside a Tokio runtime.
#[cfg(feature = "tokio")]
pub fn create_output_pipe() -> std::io::Result<(AsyncPipeReader, std::io::PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((AsyncPipeReader::from_owned_fd(reader.into())?, writer))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Stdio;

    use super::*;

    #[test]
    fn killing_a_process_tree_kills_the_descendants() {
        let mut command = crate::shell::build_shell_command("sleep 600 & echo $!; wait");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        let descendants = list_descendants(child.id());
        let has_exited_early = has_exited(child.id() as i32);

        kill_process_tree(&mut child);
        assert_eq!(descendants, [line.trim().parse::<u32>().unwrap()]);
        assert!(!has_exited_early);
        assert!(has_exited(child.id() as i32));
        // The pipe reaches its end only after `sleep`, which inherited it, has exited.
        assert_eq!(stdout.read_to_end(&mut Vec::new()).unwrap(), 0);
    }

    #[test]
    fn an_invalid_pid_has_not_provably_exited() {
        assert!(!has_exited(0));
        assert!(!has_exited(i32::MIN));
    }
}
