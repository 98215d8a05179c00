//! Runs each scenario under `acceptance/conformance` as a test.
//!
//! Scenarios that need real providers or reference tools are ignored. Run them with `--ignored` under
//! `acceptance/peers/with`.

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use terrane_scenario::{Tool, find_scenarios};

fn main() -> std::io::Result<std::process::ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../acceptance/conformance");
    let mut tool = Tool { binary: env!("CARGO_BIN_EXE_terrane").into(), ..Tool::default() };
    let empty_mirror = tempfile::tempdir()?;
    if std::env::var_os("INSIDE_PEERS").is_none() {
        // Keeps the user's settings and the public registries out of the tests.
        let cli_config = empty_mirror.path().join("cli.tfrc");
        let mirror = format!("filesystem_mirror {{ path = {:?} }}", empty_mirror.path());
        std::fs::write(&cli_config, format!("provider_installation {{\n{mirror}\n}}\n"))?;
        tool.environment.push(("TF_CLI_CONFIG_FILE", cli_config.into()));
        tool.environment.push(("HTTPS_PROXY", "http://127.0.0.1:9".into()));
    }
    let tool = Arc::new(tool);
    let mut trials = Vec::new();
    for scenario in find_scenarios(&root)? {
        if scenario.path.starts_with(root.join("expressions")) {
            continue;
        }
        let name = scenario.path.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        let is_ignored = scenario.needs_peers() || scenario.needs_missing_program();
        let tool = tool.clone();
        trials.push(Trial::test(name, move || Ok(scenario.check(&tool)?)).with_ignored_flag(is_ignored));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
