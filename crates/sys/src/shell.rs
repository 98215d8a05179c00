//! The system shell, and the lookup of programs on `PATH`.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::files;

/// The program and option that precede a `local-exec` command without an `interpreter`.
pub const DEFAULT_INTERPRETER: [&str; 2] = ["/bin/sh", "-c"];

/// Returns a command that runs `command_line` in the `sh` on `PATH`.
pub fn build_shell_command(command_line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", command_line]);
    command
}

/// Resolves `program` on the `PATH` of this process, even if the command is later given a different `PATH`.
pub fn build_resolved_command(program: &str) -> Command {
    let mut command = Command::new(find_on_path(program).unwrap_or_else(|| program.into()));
    command.arg0(program);
    command
}

fn find_on_path(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return None;
    }
    let search_path = std::env::var_os("PATH")?;
    let directories = std::env::split_paths(&search_path).filter(|directory| directory.is_absolute());
    directories.map(|directory| directory.join(program)).find(|path| files::is_executable(path))
}
