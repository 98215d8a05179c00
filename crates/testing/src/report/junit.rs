//! The results of tests as JUnit XML.

use std::fmt::{self, Display, Write};

use terrane_diagnostics::{Diagnostic, DiagnosticCode, secrets};
use terrane_render::Style;

use crate::{FileResult, RunResult, Status, Summary};

/// Text for an attribute or an element.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '"' => write!(f, "&#{};", u32::from(c)),
            '\n' | '\t' => f.write_char(c),
            // XML has no way to spell these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(c),
        })
    }
}

pub fn junit(files: &[FileResult]) -> String {
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?><testsuites>\n");
    // Writing to a string cannot fail.
    let _ = files.iter().try_for_each(|file| suite(&mut out, file));
    out + "</testsuites>\n"
}

fn suite(out: &mut String, file: &FileResult) -> fmt::Result {
    let Summary { skipped, failed, errored, .. } = Summary::of(std::slice::from_ref(file));
    let (path, tests) = (Escaped(&file.path), file.runs.len());
    write!(out, "  <testsuite name=\"{path}\" tests=\"{tests}\" ")?;
    writeln!(out, "skipped=\"{skipped}\" failures=\"{failed}\" errors=\"{errored}\">")?;
    for run in &file.runs {
        write!(out, "    <testcase name=\"{}\" classname=\"{path}\"", Escaped(&run.name))?;
        if run.status != Status::Skip {
            write!(out, " time=\"{:.6}\" timestamp=\"{:.0}\"", run.elapsed.as_secs_f64(), run.started)?;
        }
        out.push('>');
        outcome(out, run)?;
        out.push_str("</testcase>\n");
    }
    remarks(out, &Vec::from_iter(file.diagnostics.iter()))?;
    writeln!(out, "  </testsuite>")
}

fn outcome(out: &mut String, run: &RunResult) -> fmt::Result {
    let is_cause = |diagnostic: &&Diagnostic| {
        run.status == Status::Error || diagnostic.has_code(DiagnosticCode::TestAssertionFailed)
    };
    let (causes, others): (Vec<_>, Vec<_>) = run.diagnostics.iter().partition(is_cause);
    let (tag, message) = match (run.status, causes.first()) {
        (Status::Pass, _) => return remarks(out, &others),
        (Status::Skip, _) => ("skipped", "Skipped after an error or an interrupt".to_owned()),
        (Status::Error, _) => ("error", "Encountered an error".to_owned()),
        (Status::Fail, None) => ("failure", "An expected failure is missing".to_owned()),
        (Status::Fail, Some(first)) => {
            let detail = secrets::redact(&first.detail);
            ("failure", format!("{} of {} assertions failed: {detail}", causes.len(), run.assertions))
        }
    };
    write!(out, "<{tag} message=\"{}\">{}</{tag}>", Escaped(&message), Escaped(&rendered(&causes)))?;
    remarks(out, &others)
}

fn remarks(out: &mut String, diagnostics: &[&Diagnostic]) -> fmt::Result {
    if diagnostics.is_empty() {
        return Ok(());
    }
    write!(out, "<system-err>{}</system-err>", Escaped(&rendered(diagnostics)))
}

fn rendered(diagnostics: &[&Diagnostic]) -> String {
    let mut text = String::new();
    diagnostics.iter().for_each(|diagnostic| terrane_render::text::diagnostic(&mut text, diagnostic, Style::default()));
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_and_control_characters_stay_text() {
        assert_eq!(super::Escaped("<a b=\"c\">&\x1b]]>").to_string(), "&#60;a b=&#34;c&#34;&#62;&#38;\u{fffd}]]&#62;");
    }
}
