//! Compares a run with the scenario's recording, and makes recordings.

use std::path::PathBuf;

use serde_json::Value;
use similar::TextDiff;

use crate::runner::{StepResult, run_steps};
use crate::{Error, Scenario, Tool, json};

const MAX_DIFF_LINES: usize = 60;

impl Scenario {
    fn get_recording_path(&self) -> PathBuf {
        self.path.with_extension("json")
    }

    /// Succeeds if every step agrees with one recorded tool or, without a recording, exits with 0.
    pub fn check(&self, tool: &Tool) -> Result<(), Error> {
        let results = run_steps(tool, self)?;
        if self.get_recording_path().exists() {
            return self.compare(&results, &json::parse(&fs_err::read_to_string(self.get_recording_path())?)?);
        }
        match results.into_iter().enumerate().find(|(_, result)| result.observation["exit"] != 0) {
            Some((index, StepResult { output, .. })) => {
                Err(Error::ExitCode { number: index + 1, line: self.steps[index].clone(), output })
            }
            None => Ok(()),
        }
    }

    /// Reports the first mismatch with the tool that agrees for the most steps.
    fn compare(&self, results: &[StepResult], recording: &Value) -> Result<(), Error> {
        let mut mismatches = Vec::new();
        for steps in recording.as_object().into_iter().flat_map(|by_tool| by_tool.values()) {
            let steps =
                steps.as_array().filter(|steps| steps.len() == results.len()).ok_or(Error::OutdatedRecording)?;
            match steps.iter().zip(results).position(|(expected, result)| *expected != result.observation) {
                Some(index) => mismatches.push((index, &steps[index])),
                None => return Ok(()),
            }
        }
        let (index, expected) =
            mismatches.into_iter().max_by_key(|(index, _)| *index).ok_or(Error::OutdatedRecording)?;
        let [expected, actual] = [expected, &results[index].observation].map(|value| format!("{value:#}\n"));
        let diff = TextDiff::from_lines(&expected, &actual).unified_diff().header("expected", "actual").to_string();
        let diff = diff.split_inclusive('\n').take(MAX_DIFF_LINES).collect();
        Err(Error::Mismatch { number: index + 1, line: self.steps[index].clone(), diff })
    }

    /// Runs each reference tool twice, and stores the observations of those that differ from an earlier tool.
    pub fn record(&self) -> Result<(), Error> {
        let mut recordings: Vec<(&str, Vec<String>)> = Vec::new();
        for name in &self.reference_tools {
            let observe = || -> Result<Vec<String>, Error> {
                let results = run_steps(&Tool { binary: name.into(), ..Tool::default() }, self)?;
                Ok(results.iter().map(|result| json::to_canonical(&result.observation)).collect())
            };
            let observations = observe()?;
            if observations != observe()? {
                return Err(Error::NotRepeatable(name.clone()));
            }
            if recordings.iter().all(|(_, earlier)| *earlier != observations) {
                recordings.push((name, observations));
            }
        }
        let entries: Vec<String> =
            recordings.iter().map(|(name, steps)| format!("\"{name}\": [\n{}\n]", steps.join(",\n"))).collect();
        Ok(fs_err::write(self.get_recording_path(), format!("{{{}}}\n", entries.join(",\n")))?)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    /// Checks `text` with `cat` as the tool.
    fn check_scenario(text: &str, recording: Option<&str>) -> Result<(), Error> {
        let directory = tempfile::tempdir().unwrap();
        let scenario = Scenario::parse(&directory.path().join("case.txt"), text);
        if let Some(recording) = recording {
            fs_err::write(scenario.get_recording_path(), recording).unwrap();
        }
        scenario.check(&Tool { binary: "cat".into(), ..Tool::default() })
    }

    const TWO_VERSIONS: &str = "manual-init\nsh $TF a\nuse next\nsh $TF a\n-- a --\nold\n-- @next/a --\nnew\n";

    fn format_steps(first: &str, second: &str) -> String {
        format!(r#"[{{"exit": 0, "stdout": ["{first}"]}}, {{"exit": 0}}, {{"exit": 0, "stdout": ["{second}"]}}]"#)
    }

    #[test]
    fn all_steps_must_agree_with_the_same_tool() {
        let check = |tofu: String| {
            let recording = format!(r#"{{"terraform": {}, "tofu": {tofu}}}"#, format_steps("other", "new"));
            check_scenario(TWO_VERSIONS, Some(&recording))
        };
        assert_matches!(check(format_steps("old", "new")), Ok(()));
        assert_matches!(check(format_steps("old", "other")), Err(Error::Mismatch { number: 3, .. }));
        assert_matches!(check("[]".to_owned()), Err(Error::OutdatedRecording));
    }

    #[test]
    fn without_a_recording_every_step_must_succeed() {
        assert_matches!(check_scenario(TWO_VERSIONS, None), Ok(()));
        assert_matches!(
            check_scenario("manual-init\nsh true\nsh false | true", None),
            Err(Error::ExitCode { number: 2, .. })
        );
    }
}
