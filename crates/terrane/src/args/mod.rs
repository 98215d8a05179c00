//! Reads the command line, and prints help.

mod completion;
mod examples;
mod flags;
mod normalize;

use std::convert::Infallible;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};
pub use flags::*;
use normalize::{BAD_FLAGS, Request};
use terrane_config::Deprecations;
use terrane_diagnostics::Diagnostic;

use crate::commands::Command;
use crate::{environment, output};

/// Plans and applies Terraform and OpenTofu configurations.
#[derive(clap::Parser)]
#[command(
    name = "terrane",
    no_binary_name = true,
    args_override_self = true,
    disable_help_flag = true,
    disable_help_subcommand = true,
    override_usage = "terrane [-chdir=DIR] <COMMAND> [OPTIONS] [OPERANDS]",
    after_help = "Add -help to any command to see its options."
)]
pub struct Cli {
    /// Print no colours
    #[arg(long, global = true, display_order = 1000)]
    pub no_color: bool,
    /// Print only the summaries of warnings
    #[arg(long, global = true, display_order = 1000)]
    pub compact_warnings: bool,
    /// With false, print each of many similar warnings
    #[arg(long, global = true, display_order = 1000, value_name = "false")]
    pub consolidate_warnings: Option<bool>,
    /// Print only the first of many similar errors
    #[arg(long, global = true, display_order = 1000)]
    pub consolidate_errors: bool,
    /// Whose deprecated variables and outputs to warn of: module:all, module:local or module:none
    #[arg(long, global = true, display_order = 1000, value_name = "SCOPE", value_parser = deprecations)]
    pub deprecation: Option<Deprecations>,
    #[command(subcommand)]
    pub command: Command,
}

/// As in OpenTofu, any other text hides nothing.
fn deprecations(text: &str) -> Result<Deprecations, Infallible> {
    Ok(match text {
        "module:local" => Deprecations::Local,
        "module:none" => Deprecations::None,
        _ => Deprecations::All,
    })
}

pub struct Invocation {
    pub cli: Cli,
    /// `-chdir`
    pub directory: Option<String>,
}

/// Gives `None` if help or completion was asked for, and printed.
pub fn parse() -> Result<Option<Invocation>, Diagnostic> {
    let words: Result<Vec<String>, _> = std::env::args_os().skip(1).map(|word| word.into_string()).collect();
    let mut words = words.map_err(|_| Diagnostic::error(BAD_FLAGS).detail("An argument is not valid UTF-8."))?;
    let root = Cli::command();
    if let Some(line) = environment("COMP_LINE") {
        let cursor = environment("COMP_POINT").and_then(|point| point.parse().ok()).unwrap_or(usize::MAX);
        let line: String = line.chars().take(cursor).collect();
        completion::candidates(&root, &line, words.get(1).map(String::as_str)).iter().for_each(output::println);
        return Ok(None);
    }
    let directory = normalize::take_directory(&mut words)?;
    match normalize::normalize(&root, words, environment)? {
        Request::Help { command, asked: true } => {
            output::print(help(root, &command));
            Ok(None)
        }
        Request::Help { command, asked: false } => {
            output::eprint(help(root, &command));
            Err(Diagnostic::error("No command was given").detail("Choose one of the commands above."))
        }
        Request::Run(words) => {
            let cli = root.try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
            Ok(Some(Invocation { cli: cli.map_err(|error| refusal(&error))?, directory }))
        }
    }
}

fn help(root: clap::Command, path: &[String]) -> String {
    let mut root = root.bin_name("terrane");
    root.build();
    let command = path.iter().fold(&root, |command, name| command.find_subcommand(name).unwrap_or(command));
    let plain = |flag: clap::Arg| if flag.get_action().takes_values() { flag.hide_possible_values(true) } else { flag };
    let text = command.clone().mut_args(plain).render_help().to_string();
    let example =
        examples::example(path).filter(|_| !path.is_empty()).map(|line| format!("\nExample:\n  terrane {line}\n"));
    text.replace("  --", "   -").replace(" --", " -").replace(" <false>", "=false  ") + &example.unwrap_or_default()
}

/// Whatever is unexpected is an operand, since flags are checked before. It is not repeated, for it may be a secret
/// whose quotes were forgotten.
fn refusal(error: &clap::Error) -> Diagnostic {
    if matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::TooManyValues) {
        return Diagnostic::error("Too many command line arguments")
            .detail("The command does not take that many operands. Flags go before operands.")
            .help("To run in another directory, put -chdir=DIR before the command.");
    }
    let text = error.to_string().replace("'--", "'-");
    let reason = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or("").trim_end();
    Diagnostic::error(BAD_FLAGS).detail(reason).help("Add -help to see how the command is used.")
}
