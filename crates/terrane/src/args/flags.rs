//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};
use terrane_diagnostics::Diagnostic;
use terrane_operations::{Assignment, DEFAULT_PARALLELISM, RunOptions};
use terrane_plan::{PlanMode, PlanOptions};

use super::normalize::parse_bool;
use crate::ui::Ui;
use crate::{environment, map_to_diagnostic};

/// `-var` and `-var-file` in the order in which they were given, which decides between them.
#[derive(Clone, Debug, Default)]
pub struct VariableFlags(pub Vec<Assignment>);

impl std::ops::Deref for VariableFlags {
    type Target = [Assignment];

    fn deref(&self) -> &[Assignment] {
        &self.0
    }
}

impl clap::Args for VariableFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        command
            .arg(flag("var").value_name("NAME=VALUE").help("Set a variable of the root module"))
            .arg(flag("var-file").value_name("FILE").help("Set variables from a file"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for VariableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<VariableFlags, clap::Error> {
        let placed = |name, wrap: fn(String) -> Assignment| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned().map(wrap);
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut all: Vec<_> = placed("var", Assignment::Pair).chain(placed("var-file", Assignment::File)).collect();
        all.sort_by_key(|(index, _)| *index);
        Ok(VariableFlags(all.into_iter().map(|(_, assignment)| assignment).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct InputFlag {
    /// With false, never ask for a missing value
    #[arg(long, value_name = "false")]
    input: Option<bool>,
}

impl InputFlag {
    pub fn enabled(&self) -> bool {
        self.input != Some(false) && environment("TF_INPUT").and_then(|text| parse_bool(&text)) != Some(false)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct RevealFlag {
    /// Print sensitive values too
    #[arg(long)]
    pub show_sensitive: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct LockFlags {
    /// With false, do not lock the state. Dangerous if anyone else may use it
    #[arg(long, value_name = "false")]
    lock: Option<bool>,
    /// How long to wait for the lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    lock_timeout: Option<Duration>,
}

impl LockFlags {
    /// How long to wait, or `None` for no lock at all.
    pub fn get_lock_timeout(&self) -> Option<Duration> {
        (self.lock != Some(false)).then(|| self.lock_timeout.unwrap_or_default())
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed: jiff::SignedDuration = text.parse().map_err(|_| "write a number and a unit, such as 30s or 5m")?;
    Ok(parsed.try_into().unwrap_or_default())
}

/// The files of the local backend.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct StatePaths {
    /// Read the local state from this file
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// Write the local state to this file
    #[arg(long, value_name = "FILE")]
    pub state_out: Option<PathBuf>,
    /// Keep the previous local state in this file, or with "-" nowhere
    #[arg(long, value_name = "FILE")]
    pub backup: Option<PathBuf>,
}

impl StatePaths {
    pub fn to_options(&self) -> terrane_operations::StatePaths {
        let StatePaths { state, state_out, backup } = self.clone();
        terrane_operations::StatePaths { state, state_out, backup }
    }
}

/// For commands that change the state.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct StateFlags {
    #[command(flatten)]
    pub lock: LockFlags,
    #[command(flatten)]
    pub paths: StatePaths,
    /// Concerns only HCP Terraform's backends
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

/// For commands that only read the state.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReadFlags {
    /// Read the local state from this file
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    pub variables: VariableFlags,
}

impl ReadFlags {
    pub fn paths(&self) -> StatePaths {
        StatePaths { state: self.state.clone(), ..StatePaths::default() }
    }
}

/// For commands that run the engine against the state.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub variables: VariableFlags,
    #[command(flatten)]
    pub input: InputFlag,
    #[command(flatten)]
    pub state: StateFlags,
    /// How many provider calls may run at once [default: 10]
    #[arg(long, value_name = "N")]
    parallelism: Option<usize>,
}

impl RunFlags {
    pub fn to_options(&self, ui: &Ui) -> RunOptions {
        RunOptions {
            variables: self.variables.to_vec(),
            is_interactive: self.input.enabled() && !ui.streams(),
            lock_timeout: self.state.lock.get_lock_timeout(),
            state_paths: self.state.paths.to_options(),
            parallelism: self.parallelism.filter(|&count| count > 0).unwrap_or(DEFAULT_PARALLELISM),
            config_directory: None,
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PlanFlags {
    /// Plan to destroy every object
    #[arg(long)]
    pub destroy: bool,
    /// Plan only to bring the state up to date with the real objects
    #[arg(long)]
    pub refresh_only: bool,
    /// With false, do not read the real objects first
    #[arg(long, value_name = "false")]
    refresh: Option<bool>,
    /// Replace this instance even if it needs no change
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Plan only this and what it depends on
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Read targets from a file, one on each line
    #[arg(long, value_name = "FILE")]
    target_file: Vec<PathBuf>,
    /// Plan everything but this and what depends on it
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
    /// Read exclusions from a file, one on each line
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Run this action, and change no resource
    #[arg(long, value_name = "ADDRESS")]
    pub invoke: Vec<String>,
    /// Print a stream of JSON messages
    #[arg(long)]
    pub json: bool,
    /// Leave out the progress lines
    #[arg(long)]
    pub concise: bool,
    #[command(flatten)]
    pub reveal: RevealFlag,
}

impl PlanFlags {
    pub fn options(&self) -> Result<PlanOptions, Diagnostic> {
        let conflict = |summary, detail| Err(Diagnostic::error(summary).detail(detail));
        let mode = match (self.destroy, self.refresh_only) {
            (true, true) => return conflict("Incompatible plan mode options", "Choose -destroy or -refresh-only."),
            (true, false) => PlanMode::Destroy,
            (false, true) => PlanMode::RefreshOnly,
            (false, false) => PlanMode::Normal,
        };
        let skip_refresh = self.refresh == Some(false);
        if skip_refresh && self.refresh_only {
            return conflict("Incompatible refresh options", "-refresh=false leaves -refresh-only nothing to do.");
        }
        if mode != PlanMode::Normal && !self.replace.is_empty() {
            return conflict("Unsupported plan mode", "-replace cannot be used when only destroying or refreshing.");
        }
        let targets = addresses(&self.target, &self.target_file)?;
        let excludes = addresses(&self.exclude, &self.exclude_file)?;
        if !targets.is_empty() && !excludes.is_empty() {
            return conflict("Invalid combination of arguments", "Choose either targets or exclusions.");
        }
        let invoke = self.invoke.first().cloned();
        if self.invoke.len() > 1 || (invoke.is_some() && targets.len() + excludes.len() + self.replace.len() > 0) {
            return conflict("Invalid arguments", "-invoke runs one action, and goes with no other address.");
        }
        if invoke.is_some() && self.destroy {
            return conflict("Incompatible plan options", "-invoke changes no resource, so it cannot destroy any.");
        }
        let mode = if invoke.is_some() { PlanMode::RefreshOnly } else { mode };
        Ok(PlanOptions { mode, skip_refresh, targets, excludes, replace: self.replace.clone(), query: None, invoke })
    }
}

fn addresses(typed: &[String], files: &[PathBuf]) -> Result<Vec<String>, Diagnostic> {
    let mut all = typed.to_vec();
    for file in files {
        let text = fs_err::read_to_string(file).map_err(map_to_diagnostic("Failed to read the file of addresses"))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        all.extend(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_a_unit() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("250ms"), Ok(Duration::from_millis(250)));
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert!(duration("5").is_err());
    }
}
