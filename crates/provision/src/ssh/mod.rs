//! The `remote-exec` and `file` provisioners. Errors are whole sentences.

mod agent;
mod connect;
mod credentials;
mod proxy;
mod scp;
mod settings;
mod shell;
mod trust;

use std::path::PathBuf;

use terrane_value::Value;

use self::connect::Connection;
use self::scp::Content;
use self::settings::Settings;
use self::shell::Platform;
use crate::Output;
use crate::arguments::{elements, text};

pub async fn remote_exec(config: &Value, connection: &Value, output: Output<'_>) -> Result<(), String> {
    let (settings, scripts) = (Settings::read(connection)?, scripts(config)?);
    let connection = Connection::open(&settings, output).await?;
    for mut script in scripts {
        let path = settings.script_path.replace("%RAND%", &(uuid::Uuid::new_v4().as_u128() as u32 >> 1).to_string());
        let hint = hint(&script, settings.platform);
        if settings.platform == Platform::Unix && !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        // A script may hold secrets, so no other user can read it, and it is emptied once it has done its work.
        scp::upload_file(&connection, Content::Bytes(&script), &path, scp::SCRIPT_MODE).await?;
        let command = settings.platform.script_command(&path);
        let result = connection.execute(&command, output).await;
        result.map_err(|failure| format!("The script \"{path}\" {failure}{hint}"))?;
        // The script may have restarted the machine.
        let _ = scp::upload_file(&connection, Content::Bytes(b""), &path, scp::SCRIPT_MODE).await;
    }
    Ok(())
}

/// All are read first, so that a missing one fails before any has run.
fn scripts(config: &Value) -> Result<Vec<Vec<u8>>, String> {
    let texts = |name| {
        let texts = elements(config, name).iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        texts.ok_or(format!("`{name}` has a null element."))
    };
    if config.get("inline").is_some_and(|inline| !inline.is_null()) {
        return Ok(vec![(texts("inline")?.join("\n") + "\n").into()]);
    }
    let paths = config.get("script").and_then(Value::as_str).into_iter().chain(texts("scripts")?);
    paths.map(|path| fs_err::read(path).map_err(|error| format!("Cannot read a script: {error}."))).collect()
}

/// Names what an editor may have done to a script, which a shell's errors do not.
fn hint(script: &[u8], platform: Platform) -> &'static str {
    match platform {
        Platform::Unix if script.starts_with("\u{feff}".as_bytes()) => {
            "\n\nIt begins with a byte order mark, which a shell takes for part of a command. Save it without one."
        }
        Platform::Unix if script.windows(2).any(|pair| pair == b"\r\n") => {
            "\n\nIt has Windows line endings (CRLF), which a shell takes for part of each command. Save it with LF."
        }
        _ => "",
    }
}

pub async fn file(config: &Value, connection: &Value) -> Result<(), String> {
    let settings = Settings::read(connection)?;
    let destination = text(config, "destination").ok_or("`destination` is empty or null.")?;
    let source = config.get("source").and_then(Value::as_str);
    let path = source.map(local_path);
    let metadata = path.as_ref().map(fs_err::metadata).transpose();
    let is_dir = metadata.map_err(|error| format!("Cannot read the source: {error}."))?.is_some_and(|it| it.is_dir());
    let connection = Connection::open(&settings, &|_| {}).await?;
    let content = match &path {
        Some(path) if is_dir => {
            let contents_only = source.is_some_and(|source| source.ends_with('/'));
            return scp::upload_dir(&connection, path, contents_only, destination).await;
        }
        Some(path) => Content::File(path),
        None => Content::Bytes(text(config, "content").unwrap_or_default().as_bytes()),
    };
    scp::upload_file(&connection, content, destination, scp::FILE_MODE).await
}

/// A leading `~` is the home directory.
fn local_path(path: &str) -> PathBuf {
    let under_home = std::path::Path::new(path).strip_prefix("~").ok().zip(std::env::home_dir());
    under_home.map_or(path.into(), |(rest, home)| home.join(rest))
}
