//! The scenario file: steps, one a line, then files, each under a `-- path --` line.

use std::io;
use std::path::{Path, PathBuf};

const INIT_STEP: &str = "sh $TF init -input=false >/dev/null";

pub struct Scenario {
    pub path: PathBuf,
    pub(crate) steps: Vec<String>,
    /// Paths and contents. A path under `@NAME/` is written by the step `use NAME`.
    pub(crate) files: Vec<(String, String)>,
    /// The programs that a recording is made with.
    pub(crate) reference_tools: Vec<String>,
}

impl Scenario {
    pub fn load(path: &Path) -> io::Result<Scenario> {
        Ok(Scenario::parse(path, &fs_err::read_to_string(path)?))
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Scenario {
        let mut scenario = Scenario {
            path: path.to_owned(),
            steps: Vec::new(),
            files: Vec::new(),
            reference_tools: vec!["terraform".to_owned(), "tofu".to_owned()],
        };
        let mut runs_init = true;
        for line in text.lines() {
            if let Some(name) = line.strip_circumfix("-- ", " --") {
                scenario.files.push((name.to_owned(), String::new()));
            } else if let Some((_, content)) = scenario.files.last_mut() {
                content.extend([line, "\n"]);
            } else if let Some(tools) = line.strip_prefix("peers ") {
                scenario.reference_tools = tools.split_whitespace().map(str::to_owned).collect();
            } else if line == "manual-init" {
                runs_init = false;
            } else if !line.trim().is_empty() && !line.starts_with('#') {
                scenario.steps.push(line.to_owned());
            }
        }
        if runs_init {
            scenario.steps.insert(0, INIT_STEP.to_owned());
        }
        scenario
    }
}

/// The scenario at `path`, or all scenarios under it, sorted by path.
pub fn find_scenarios(path: &Path) -> io::Result<Vec<Scenario>> {
    if !path.is_dir() {
        return Ok(vec![Scenario::load(path)?]);
    }
    let mut scenarios = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let path = entry?.path();
        if path.is_dir() || path.extension().is_some_and(|extension| extension == "txt") {
            scenarios.extend(find_scenarios(&path)?);
        }
    }
    scenarios.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(scenarios)
}
