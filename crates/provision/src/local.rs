//! `local-exec`: runs a command on this machine.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use terrane_sys::process::{AsyncPipeReader, create_output_pipe};
use terrane_sys::shell;
use terrane_value::{Value, quote_like_go};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::Output;
use crate::arguments::{elements, flag, text};
use crate::lines::Lines;

/// How long the output of a command's background processes is followed once the command itself has ended. Terraform
/// waits for them without limit, so it hangs if one is a server.
const BACKGROUND_OUTPUT_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run(config: &Value, output: Output<'_>) -> Result<(), String> {
    let command = text(config, "command").unwrap_or_default();
    let mut argv: Vec<&str> = match elements(config, "interpreter") {
        [] => shell::DEFAULT_INTERPRETER.to_vec(),
        interpreter => interpreter.iter().filter_map(Value::as_str).collect(),
    };
    argv.push(command);
    if flag(config, "quiet") == Some(true) {
        output("local-exec: Executing: Suppressed by quiet=true");
    } else {
        output(&format_command_line(&argv));
    }
    let (child, pipe) = spawn(&argv, config).map_err(|error| match text(config, "working_dir") {
        Some(dir) if !Path::new(dir).is_dir() => format!("The working_dir `{dir}` is not a directory."),
        _ => format!("Cannot start `{}`: {error}.", argv[0]),
    })?;
    let mut lines = Lines::new(output);
    let status = stream_output(child, pipe, &mut lines).await;
    let last_lines = lines.finish();
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            let exit_description = status.code().map_or(status.to_string(), |code| format!("exit status {code}"));
            Err(format!("The command `{}` ended with {exit_description}.{last_lines}", command.trim()))
        }
        Err(error) => Err(format!("Cannot wait for the command: {error}.")),
    }
}

fn format_command_line(argv: &[&str]) -> String {
    let quoted = argv.iter().map(|argument| {
        let mut quoted = String::new();
        quote_like_go(argument, &mut quoted);
        quoted
    });
    format!("Executing: [{}]", quoted.collect::<Vec<_>>().join(" "))
}

/// The command stays in our process group, so it can prompt on the terminal and gets its Ctrl-C.
fn spawn(argv: &[&str], config: &Value) -> io::Result<(Child, AsyncPipeReader)> {
    let (reader, writer) = create_output_pipe()?;
    let mut command = Command::from(shell::build_resolved_command(argv[0]));
    command.args(&argv[1..]).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    if let Some(dir) = text(config, "working_dir") {
        command.current_dir(dir);
    }
    if let Some(variables) = config.get("environment").and_then(Value::as_dict) {
        command.envs(variables.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
    }
    Ok((command.spawn()?, reader))
}

async fn stream_output(mut child: Child, mut pipe: AsyncPipeReader, lines: &mut Lines<'_>) -> io::Result<ExitStatus> {
    let copy = async {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = lines.wait_for(pipe.read(&mut buffer)).await {
            lines.push(&buffer[..length]);
        }
    };
    let timeout = async {
        let _ = child.wait().await;
        tokio::time::sleep(BACKGROUND_OUTPUT_TIMEOUT).await;
    };
    tokio::select! {
        biased;
        () = copy => {}
        () = timeout => {
            lines.push(b"\nlocal-exec: The command has ended; its background processes are left running.\n");
            // They would be killed for writing to a closed pipe.
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
    child.wait().await
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use terrane_value::Type;

    use super::*;

    async fn check(arguments: &[(&str, Value)]) -> (Result<(), String>, Vec<String>) {
        let config = Value::object(arguments.iter().map(|(name, value)| ((*name).into(), value.clone())));
        let lines = RefCell::new(Vec::new());
        let result = run(&config, &|line| lines.borrow_mut().push(line.to_owned())).await;
        (result, lines.into_inner())
    }

    #[tokio::test]
    async fn both_streams_are_shown_by_the_line_and_quoted_on_failure() {
        let (result, lines) = check(&[("command", r"echo a; echo b >&2; printf 'c\rd \n\n e'; exit 3".into())]).await;
        assert_eq!(lines[0], r#"Executing: ["/bin/sh" "-c" "echo a; echo b >&2; printf 'c\\rd \\n\\n e'; exit 3"]"#);
        assert_eq!(lines[1..], ["a", "b", "c", "d", " e"]);
        assert!(result.unwrap_err().contains("exit status 3.\n\nIts output ended with:\n\n  a\n  b\n"));
    }

    #[tokio::test]
    async fn the_environment_does_not_decide_where_the_interpreter_is() {
        let (result, lines) = check(&[
            ("command", "echo $PATH; pwd".into()),
            ("interpreter", Value::list(Type::String, vec!["sh".into(), Value::null(Type::String), "-c".into()])),
            ("environment", Value::map(Type::String, [("PATH".into(), "/$none".into())])),
            ("working_dir", "/".into()),
            ("quiet", true.into()),
        ])
        .await;
        assert_eq!((result, &lines[1..]), (Ok(()), &["/$none".to_owned(), "/".to_owned()][..]));
    }

    #[tokio::test]
    async fn output_from_the_background_is_still_shown() {
        assert_eq!(check(&[("command", "(sleep 0.1; echo late) &".into())]).await.1[1..], ["late"]);
    }
}
