//! Where a host's token is kept: the environment, the CLI configuration or a helper program.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use url::Url;

use crate::error::{Error, Result, failed};
use crate::files;
use crate::providers::Platform;
use crate::settings::{Settings, config_dir, host_key};

pub fn token(settings: &Settings, host: &str) -> Result<Option<String>> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let from_environment = variables.filter(|(name, value)| names_host(name, host) && !value.is_empty()).last();
    if let Some(token) = from_environment.map(|(_, token)| token).or_else(|| settings.tokens.get(host).cloned()) {
        return Ok(Some(token));
    }
    let Some(answer) = run_helper(settings, "get", host, "")? else { return Ok(None) };
    let answer: Value =
        serde_json::from_slice(&answer).map_err(|_| failed!("the credentials helper did not give JSON"))?;
    Ok(answer["token"].as_str().map(String::from))
}

/// In `TF_TOKEN_a__b_example_com`, two underscores stand for a dash and one for a dot.
fn names_host(variable: &str, host: &str) -> bool {
    let root = |host: &str| Url::parse(&format!("https://{}", host_key(host))).ok();
    let named = variable.strip_prefix("TF_TOKEN_").and_then(|name| root(&name.replace("__", "-").replace('_', ".")));
    named.is_some() && named == root(host)
}

/// `None` if no helper is configured and installed.
fn run_helper(settings: &Settings, action: &str, host: &str, input: &str) -> Result<Option<Vec<u8>>> {
    let Some((program, arguments)) = helper(settings) else { return Ok(None) };
    let mut command = Command::new(&program);
    command.args(arguments).args([action, host]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let _terminal = crate::terminal::lock_terminal();
    let mut child =
        command.spawn().map_err(|error| Error::wrap(format!("{} did not start", program.display()), error))?;
    // A helper that reads no input has not failed by that alone.
    let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(failed!("the credentials helper failed: {}", String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(Some(output.stdout))
}

fn helper(settings: &Settings) -> Option<(PathBuf, &[String])> {
    let (name, arguments) = settings.credentials_helper.as_ref()?;
    let (plugins, wanted) = (config_dir()?.join("plugins"), format!("terraform-credentials-{name}"));
    let is_wanted = |file: &String| file.split("_v").next() == Some(&wanted);
    let in_dir = |dir: PathBuf| files::names(&dir).into_iter().rfind(is_wanted).map(|file| dir.join(file));
    let program = in_dir(plugins.join(Platform::current().to_string())).or_else(|| in_dir(plugins))?;
    Some((program, arguments))
}

/// The tokens that `login` saves.
pub struct Saved<'a> {
    settings: &'a Settings,
    host: &'a str,
    path: PathBuf,
    document: Value,
}

impl<'a> Saved<'a> {
    pub fn open(settings: &'a Settings, host: &'a str) -> Result<Saved<'a>> {
        let path = config_dir().ok_or_else(|| failed!("there is no home directory"))?.join("credentials.tfrc.json");
        let text = files::read_if_present(&path)?.unwrap_or_else(|| "{}".into());
        let document = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
        let document = document.filter(|root| root.is_object() && root.get("credentials").is_none_or(Value::is_object));
        let document = document.ok_or_else(|| failed!("{} is not a JSON object of credentials", path.display()))?;
        Ok(Saved { settings, host, path, document })
    }

    fn is_in_file(&self) -> bool {
        self.document["credentials"].as_object().is_some_and(|hosts| hosts.keys().any(|key| host_key(key) == self.host))
    }

    /// Such a token would hide any that is saved.
    pub fn is_set_by_hand(&self) -> bool {
        self.settings.tokens.contains_key(self.host) && !self.is_in_file()
    }

    fn helper(&self) -> Option<PathBuf> {
        helper(self.settings).filter(|_| !self.is_in_file()).map(|(program, _)| program)
    }

    pub fn place(&self) -> String {
        let in_helper = self.helper().map(|program| format!("the credentials helper {}", program.display()));
        in_helper.unwrap_or_else(|| format!("the file {}", self.path.display()))
    }

    pub fn store(mut self, token: &str) -> Result<()> {
        let entry = json!({ "token": token });
        if self.helper().is_some() {
            return run_helper(self.settings, "store", self.host, &entry.to_string()).map(drop);
        }
        self.drop_entry();
        self.document["credentials"][self.host] = entry;
        self.write()
    }

    /// Says whether there may have been a token.
    pub fn forget(mut self) -> Result<bool> {
        if !self.is_in_file() {
            return Ok(run_helper(self.settings, "forget", self.host, "")?.is_some());
        }
        self.drop_entry();
        self.write().map(|()| true)
    }

    fn drop_entry(&mut self) {
        if let Some(hosts) = self.document.get_mut("credentials").and_then(Value::as_object_mut) {
            hosts.retain(|key, _| host_key(key) != self.host);
        }
    }

    fn write(&self) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        Ok(files::replace(&path, &format!("{:#}\n", self.document), 0o600)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_names_exactly_one_host() {
        assert!(names_host("TF_TOKEN_my__registry_Example_com", "my-registry.example.com"));
        assert!(names_host("TF_TOKEN_xn____caf__dma_example", "café.example"));
        assert!(!names_host("TF_TOKEN_example_com", "sub.example.com"));
        assert!(!names_host("TF_TOKEN_example_com", "example.com:8443"));
    }
}
