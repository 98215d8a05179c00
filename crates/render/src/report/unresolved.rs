//! The section of a report that lists unresolved records. It is never collapsed.

use std::fmt::Write;

use terrane_plan::Plan;

use super::escape;
use crate::unresolved::describe_record;

const TITLE: &str = "Unresolved operations";
const EXPLANATION: &str =
    "An apply recorded no outcome for these operations. An object that was possibly created may exist untracked.";
/// The part of a pull-request comment that the list may use.
const MAX_MARKDOWN_BYTES: usize = 10_000;

pub(super) fn write_markdown(out: &mut String, plan: &Plan) {
    let records = plan.list_unresolved();
    if records.is_empty() {
        return;
    }
    let _ = writeln!(out, "\n**{TITLE}: {}.** {EXPLANATION}\n", records.len());
    let max_length = out.len() + MAX_MARKDOWN_BYTES;
    for (index, record) in records.iter().enumerate() {
        // Markup has no effect in an indented code block.
        let line = format!("    {}\n", describe_record(record).replace(char::is_control, " "));
        if out.len() + line.len() > max_length {
            let omitted_count = records.len() - index;
            let _ = writeln!(out, "\n{omitted_count} more do not fit in a comment. `terrane show` prints them all.");
            return;
        }
        out.push_str(&line);
    }
}

pub(super) fn write_html(out: &mut String, plan: &Plan) {
    let records = plan.list_unresolved();
    if records.is_empty() {
        return;
    }
    let _ = write!(out, "<h2>{TITLE}</h2>\n<p>{EXPLANATION}</p>\n<pre>");
    for record in &records {
        let _ = writeln!(out, "{}", escape(&describe_record(record)));
    }
    out.push_str("</pre>\n");
}
