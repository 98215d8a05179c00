//! Talks to an external program: it prints a header line, reads one JSON value and prints another.

use std::io::{self, Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use terrane_schema::Attribute;
use terrane_value::{Type, Value};

use crate::envelope::to_json;
use crate::{Error, Result};

/// Long enough for a person to touch a security key.
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT_BYTES: u64 = 4 << 30;
const SHOWN_ERROR_BYTES: usize = 1000;
const EXIT_POLL: Duration = Duration::from_millis(1);

pub struct Command {
    program: String,
    arguments: Vec<String>,
    magic: &'static str,
}

#[derive(Deserialize)]
struct Header {
    magic: String,
    version: u64,
}

impl Command {
    pub fn attribute() -> Attribute {
        Attribute::required(Type::list(Type::String))
    }

    pub fn new(arguments: &Value, name: &str, magic: &'static str) -> Result<Command> {
        let words = arguments.get(name).and_then(Value::as_slice).unwrap_or_default();
        let words: Option<Vec<String>> = words.iter().map(|word| word.as_str().map(String::from)).collect();
        match words.as_deref() {
            Some([program, rest @ ..]) => Ok(Command { program: program.clone(), arguments: rest.to_vec(), magic }),
            _ => Err(Error::Failed(format!("`{name}` must list a program and its arguments"))),
        }
    }

    /// Errors never quote standard output, which holds keys or data.
    pub fn exchange<T: DeserializeOwned>(&self, input: &impl Serialize) -> Result<T> {
        let (program, magic) = (&self.program, self.magic);
        let output = self.run(to_json(input)?).map_err(|source| Error::Command { program: program.clone(), source })?;
        let (header, answer) = output.split_at(memchr::memchr(b'\n', &output).unwrap_or(output.len()));
        if !serde_json::from_slice(header).is_ok_and(|header: Header| header.magic == magic && header.version == 1) {
            return Err(Error::Failed(format!(
                r#"`{program}` must first print the line {{"magic":"{magic}","version":1}}"#
            )));
        }
        serde_json::from_slice(answer).map_err(|_| {
            Error::Failed(format!("what `{program}` printed after its header is not the JSON of the protocol"))
        })
    }

    fn run(&self, input: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        // A program that does not read its input may still answer.
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let deadline = Instant::now() + TIMEOUT;
        let output = stdout.recv_timeout(TIMEOUT);
        let status = wait_until(&mut child, deadline)?;
        if status.success() {
            return output.map_err(io::Error::other)?;
        }
        let said = stderr.recv_timeout(Duration::from_secs(1)).ok().and_then(io::Result::ok).unwrap_or_default();
        Err(io::Error::other(match said[said.len().saturating_sub(SHOWN_ERROR_BYTES)..].trim_ascii() {
            [] => status.to_string(),
            end => format!("{status}, after printing: {}", String::from_utf8_lossy(end)),
        }))
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)).transpose();
        sender.send(read.map(|_| bytes))
    });
    receiver
}

fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<ExitStatus> {
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None => std::thread::sleep(EXIT_POLL),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other(format!("it did not finish within {} seconds", TIMEOUT.as_secs())))
}
