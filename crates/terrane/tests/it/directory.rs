//! A scratch directory in which to run the binary.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Directory {
    root: tempfile::TempDir,
    pub environment: Vec<(&'static str, String)>,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Directory {
    pub fn new(main: &str) -> Directory {
        let root = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let directory = Directory { root, environment: Vec::new() };
        directory.write("main.tf", main);
        directory
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let binary = std::env::var_os("TERRANE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_terrane").into());
        let mut command = Command::new(binary);
        command.args(line.split(' ')).current_dir(self.root.path());
        command.env_clear().env("HOME", self.path("home")).env("NO_COLOR", "1").envs(self.environment.clone());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn answer(&self, line: &str, input: &str) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let run = self.answer(line, "");
        assert_eq!(run.code, 0, "{line}: {}{}", run.stdout, run.stderr);
        run.stdout
    }

    /// Gives all that the command printed.
    #[track_caller]
    pub fn fails(&self, line: &str, summary: &str) -> String {
        let run = self.answer(line, "");
        assert!(run.code == 1 && run.stderr.contains(summary), "{line}: {}{}", run.stdout, run.stderr);
        run.stdout + &run.stderr
    }
}
