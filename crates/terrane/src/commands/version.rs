//! `version`: the level of the language, terrane's own release, and the locked providers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use terrane_config::LANGUAGE_VERSION;
use terrane_install::Platform;

use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The name and level of the tool that the program was called as, for wrappers that accept no other.
fn identity() -> (&'static str, String) {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match program.file_name().and_then(|name| name.to_str()) {
        Some("terraform") => ("Terraform", LANGUAGE_VERSION.to_string()),
        Some("tofu") => ("OpenTofu", "1.11.5".into()),
        _ => ("Terrane", LANGUAGE_VERSION.to_string()),
    }
}

pub fn run(args: Args, app: &App) -> CommandResult {
    let ((name, level), release) = (identity(), env!("CARGO_PKG_VERSION"));
    let platform = Platform::current().to_string();
    // Wrappers ask for the version first, and must get it even where `init` has yet to mend the directory.
    let selections = app.root.get_providers().map(|providers| providers.collect_locked_versions()).unwrap_or_default();
    let selections: BTreeMap<_, _> =
        selections.into_iter().map(|(source, version)| (source.to_string(), version)).collect();
    if args.json {
        let document = serde_json::json!({
            "terraform_version": level,
            "terrane_version": release,
            "platform": platform,
            "provider_selections": selections,
            "terraform_outdated": false,
        });
        output::println(format!("{document:#}"));
    } else {
        output::println(format!("{name} v{level}\nterrane {release}\non {platform}"));
        selections.iter().for_each(|(source, version)| output::println(format!("+ provider {source} v{version}")));
    }
    Ok(Exit::SUCCESS)
}
