//! Runs the steps of one scenario in a temporary directory, and observes each.

use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::{Error, Scenario, json, views};

pub(crate) const STEP_TIMEOUT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_REPORTED_OUTPUT_BYTES: usize = 1500;

/// The program under test.
#[derive(Default)]
pub struct Tool {
    /// An absolute path, or a name on `PATH`.
    pub binary: PathBuf,
    /// Added to the environment of every step.
    pub environment: Vec<(&'static str, OsString)>,
}

pub(crate) struct StepResult {
    pub observation: Value,
    /// The end of what the step's last command printed.
    pub output: String,
}

struct Runner<'a> {
    tool: &'a Tool,
    scenario: &'a Scenario,
    directory: PathBuf,
    port: u16,
    servers: Vec<Child>,
    last_output: String,
}

pub(crate) fn run_steps(tool: &Tool, scenario: &Scenario) -> Result<Vec<StepResult>, Error> {
    let temporary_directory = tempfile::Builder::new().prefix("tmp").tempdir()?;
    let directory = fs_err::canonicalize(temporary_directory.path())?;
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let mut runner = Runner { tool, scenario, directory, port, servers: Vec::new(), last_output: String::new() };
    runner.write_files("")?;
    let mut results = Vec::new();
    for (index, line) in scenario.steps.iter().enumerate() {
        let observation = runner.observe_step(line);
        let mut output = std::mem::take(&mut runner.last_output);
        output.drain(..output.floor_char_boundary(output.len().saturating_sub(MAX_REPORTED_OUTPUT_BYTES)));
        match observation {
            Ok(observation) => results.push(StepResult { observation, output }),
            Err(error) => {
                return Err(Error::Step { number: index + 1, line: line.clone(), source: error.into(), output });
            }
        }
    }
    Ok(results)
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        for server in &mut self.servers {
            let _ = kill_process_group(Pid::from_child(server), Signal::KILL);
            let _ = server.wait();
        }
    }
}

impl Runner<'_> {
    /// Writes the files whose paths start with `prefix`, without it.
    fn write_files(&self, prefix: &str) -> Result<(), Error> {
        for (name, content) in &self.scenario.files {
            if let Some(name) = name.strip_prefix(prefix).filter(|name| !name.starts_with('@')) {
                let path = self.directory.join(name);
                fs_err::create_dir_all(path.parent().unwrap_or(&self.directory))?;
                fs_err::write(path, content)?;
            }
        }
        Ok(())
    }

    fn build_command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"TF_") && name != "TF_CLI_CONFIG_FILE" {
                command.env_remove(name);
            }
        }
        command.envs(self.tool.environment.iter().cloned());
        command.env("TF", &self.tool.binary).env("PORT", self.port.to_string()).env("LC_ALL", "C");
        command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.port));
        command.args(arguments).current_dir(&self.directory).stdin(Stdio::null()).process_group(0);
        command
    }

    /// Returns the exit code, which is null after a signal, and the standard output.
    fn run_command(&mut self, mut command: Command) -> Result<(Option<i32>, String), Error> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let process_group = Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = receiver.recv_timeout(STEP_TIMEOUT) else {
            let _ = kill_process_group(process_group, Signal::KILL);
            return Err(Error::Timeout);
        };
        let output = output?;
        let stdout = String::from_utf8_lossy_owned(output.stdout);
        self.last_output = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
        Ok((output.status.code(), stdout))
    }

    fn run_tool(&mut self, arguments: &[&[&str]]) -> Result<(Option<i32>, String), Error> {
        self.run_command(self.build_command(&self.tool.binary, &arguments.concat()))
    }

    fn start_server(&mut self, script: &str) -> Result<(), Error> {
        let mut command = self.build_command("bash", &["-c", script]);
        self.servers.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let start = Instant::now();
        while TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_err() {
            if start.elapsed() > STEP_TIMEOUT {
                return Err(Error::Timeout);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn observe_state(&mut self) -> Result<Value, Error> {
        let step_output = std::mem::take(&mut self.last_output);
        let (exit_code, stdout) = self.run_tool(&[&["state", "pull"]])?;
        self.last_output = step_output;
        if exit_code != Some(0) {
            return Ok(json!({"unreadable": true}));
        }
        Ok(views::view_state(&parse_optional_json(&stdout)?))
    }

    /// Runs `plan`, `apply` or `destroy` with `-json`.
    fn observe_stream(&mut self, command: &str, flag: &str, arguments: &[&str]) -> Result<Value, Error> {
        let (exit_code, stdout) = self.run_tool(&[&[command, "-json", "-input=false", flag], arguments])?;
        let lines = stdout.lines().filter(|line| line.starts_with('{'));
        let messages = lines.map(json::parse).collect::<Result<Vec<_>, _>>()?;
        let diagnostics = messages.iter().filter(|message| message["type"] == "diagnostic");
        let mut totals = Vec::new();
        if let Some(summary) = messages.iter().rfind(|message| message["type"] == "change_summary")
            && exit_code != Some(1)
        {
            totals.push(["add", "change", "remove"].map(|key| &summary["changes"][key]));
        }
        let diagnostics = views::view_diagnostics(diagnostics.map(|message| &message["diagnostic"]));
        Ok(json!({"exit": exit_code, "diagnostics": diagnostics, "totals": totals}))
    }

    fn observe_tool_step(&mut self, verb: &str, arguments: &[&str]) -> Result<Value, Error> {
        match verb {
            "validate" => {
                let (exit_code, stdout) = self.run_tool(&[&["validate", "-json"], arguments])?;
                let diagnostics = views::view_diagnostics(views::iter_elements(&json::parse(&stdout)?["diagnostics"]));
                Ok(json!({"exit": exit_code, "diagnostics": diagnostics}))
            }
            "plan" => {
                let mut observation = self.observe_stream(verb, "-out=tfplan", arguments)?;
                if observation["exit"] != 1 {
                    let (_, stdout) = self.run_tool(&[&["show", "-json", "tfplan"]])?;
                    observation["plan"] = views::view_plan(&json::parse(&stdout)?);
                }
                Ok(observation)
            }
            "diff" => {
                let (exit_code, stdout) = self.run_tool(&[&["plan", "-no-color", "-input=false"], arguments])?;
                Ok(json!({"exit": exit_code, "lines": views::view_diff(&stdout)}))
            }
            "apply" | "destroy" => {
                let mut observation = self.observe_stream(verb, "-auto-approve", arguments)?;
                observation["state"] = self.observe_state()?;
                Ok(observation)
            }
            "run" => {
                let (exit_code, _) = self.run_tool(&[arguments])?;
                Ok(json!({"exit": exit_code, "state": self.observe_state()?}))
            }
            "json" => {
                let (exit_code, stdout) = self.run_tool(&[arguments])?;
                Ok(json!({"exit": exit_code, "json": parse_optional_json(&stdout)?}))
            }
            _ => Err(Error::InvalidStep),
        }
    }

    fn observe_step(&mut self, line: &str) -> Result<Value, Error> {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let observation = match verb {
            "sh" => {
                let (exit_code, stdout) =
                    self.run_command(self.build_command("bash", &["-o", "pipefail", "-c", rest]))?;
                json!({"exit": exit_code, "stdout": stdout.lines().collect::<Value>()})
            }
            "use" => self.write_files(&format!("@{rest}/")).map(|()| json!({"exit": 0}))?,
            "serve" => self.start_server(rest).map(|()| json!({"exit": 0}))?,
            _ => {
                let arguments = shlex::split(rest).ok_or(Error::InvalidStep)?;
                self.observe_tool_step(verb, &arguments.iter().map(String::as_str).collect::<Vec<_>>())?
            }
        };
        let text = json::to_canonical(&observation).replace(&*self.directory.to_string_lossy(), "<dir>");
        Ok(json::parse(&views::mask_volatile_text(text.replace(&format!(":{}", self.port), ":<port>")))?)
    }
}

fn parse_optional_json(text: &str) -> serde_json::Result<Value> {
    if text.trim().is_empty() { Ok(Value::Null) } else { json::parse(text) }
}
