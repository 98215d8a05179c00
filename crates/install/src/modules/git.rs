//! Fetches a package with the user's own `git`, so that their credentials and settings apply.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use base64::Engine;
use tempfile::NamedTempFile;

use super::source::Remote;
use crate::error::{Error, Result, failed};
use crate::net::without_secrets;
use crate::settings::env_text;
use crate::terminal::lock_terminal;

/// Git sets these for its hooks, where they would aim our commands at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

struct Repository {
    url: String,
    reference: Option<String>,
    depth: Option<String>,
    ssh_key: Option<NamedTempFile>,
}

/// Gives the commit that was checked out, or `None` if `cached` is the commit that the source means.
pub fn fetch(remote: &Remote, cached: Option<&str>, into: &Path) -> Result<Option<String>> {
    let depth = remote.parameter("depth").and_then(|text| text.parse::<u32>().ok()).filter(|depth| *depth > 0);
    let repository = Repository {
        url: remote.url_without(&["ref", "depth", "sshkey"]),
        reference: remote.parameter("ref"),
        depth: depth.map(|depth| format!("--depth={depth}")),
        ssh_key: remote.parameter("sshkey").as_deref().map(key_file).transpose()?,
    };
    if repository.reference.as_ref().is_some_and(|name| name.starts_with('-')) {
        return Err(failed!("a git ref cannot start with a dash"));
    }
    match cached {
        Some(commit) if repository.is_at(commit)? => Ok(None),
        _ => repository.check_out(into).map(Some),
    }
}

/// The user's settings that change the files of a checkout, for use in a cache key.
pub fn get_checkout_settings() -> &'static str {
    const PATTERN: &str = r"^(core\.(autocrlf|eol|symlinks|attributesfile)|filter\..*|lfs\.fetch.*)$";
    static SETTINGS: OnceLock<String> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let output = create_command(Path::new("/"), &["config", "--get-regexp", PATTERN]).output();
        let settings = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&settings).into_owned() + &env_text("GIT_LFS_SKIP_SMUDGE").unwrap_or_default()
    })
}

fn create_command(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(dir).stdin(Stdio::null());
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}

fn key_file(encoded: &str) -> Result<NamedTempFile> {
    let key = base64::prelude::BASE64_STANDARD.decode(encoded.replace(' ', "+"));
    let mut file = NamedTempFile::new()?;
    file.write_all(&key.map_err(|_| failed!("the sshkey parameter is not Base64"))?)?;
    Ok(file)
}

impl Repository {
    fn is_at(&self, commit: &str) -> Result<bool> {
        let name = self.reference.as_deref().unwrap_or("HEAD");
        if name == commit {
            return Ok(true);
        }
        let listing = self.git(Path::new("."), &["ls-remote", "--", &self.url, name, &format!("{name}^{{}}")])?;
        // An annotated tag is followed by the commit that it points to, which replaces it here.
        let listed = listing.lines().filter_map(|line| line.split_once('\t'));
        let targets: BTreeMap<&str, &str> = listed.map(|(id, name)| (name.trim_end_matches("^{}"), id)).collect();
        let meanings = ["", "refs/heads/", "refs/tags/"].map(|prefix| targets.get(format!("{prefix}{name}").as_str()));
        let mut ids = meanings.into_iter().flatten().peekable();
        Ok(if ids.peek().is_some() { ids.all(|id| *id == commit) } else { commit.starts_with(name) })
    }

    fn check_out(&self, into: &Path) -> Result<String> {
        let is_commit = |name: &&str| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let reference = self.reference.as_deref();
        // A shallow clone can start from a branch or a tag, but not from a commit.
        let depth = self.depth.as_deref().filter(|_| reference.filter(is_commit).is_none());
        let branch = reference.filter(|_| depth.is_some()).map(|name| format!("--branch={name}"));
        let destination = into.to_string_lossy();
        let options = depth.into_iter().chain(branch.as_deref());
        let clone: Vec<&str> =
            ["clone", "--quiet"].into_iter().chain(options).chain(["--", &self.url, &destination]).collect();
        self.git(Path::new("."), &clone)?;
        if let Some(name) = reference.filter(|_| branch.is_none()) {
            self.git(into, &["checkout", "--quiet", name, "--"])?;
        }
        if into.join(".gitmodules").exists() {
            let update: Vec<&str> = ["submodule", "update", "--init", "--recursive"].into_iter().chain(depth).collect();
            self.git(into, &update)?;
        }
        Ok(self.git(into, &["rev-parse", "HEAD"])?.trim().to_owned())
    }

    fn git(&self, dir: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = create_command(dir, arguments);
        if let Some(key) = &self.ssh_key {
            let ssh = env_text("GIT_SSH_COMMAND").unwrap_or_else(|| "ssh".into());
            command.env("TERRANE_SSH_KEY", key.path()).env("GIT_SSH_COMMAND", format!("{ssh} -i \"$TERRANE_SSH_KEY\""));
        }
        let _terminal = lock_terminal();
        let output = command.output().map_err(|error| Error::wrap("git is needed for it, and did not start", error))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let words: Vec<String> = complaint.split_whitespace().map(without_secrets).collect();
            return Err(failed!("git {} failed: {}", arguments[0], words.join(" ").trim_end_matches('.')));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
