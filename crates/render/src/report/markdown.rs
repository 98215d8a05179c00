//! A plan as a pull-request comment.

use std::fmt::Write;

use terrane_plan::Plan;

use super::{by_danger, by_module, cell, verdict};
use crate::{Style, text};

/// GitHub refuses a comment of more than 65,536 characters.
const ROOM: usize = 60_000;
const MODULES_SHOWN: usize = 50;

pub fn markdown(out: &mut String, plan: &Plan) {
    let _ = writeln!(out, "### {}", verdict(plan));
    super::unresolved::write_markdown(out, plan);
    let (rows, fates) = by_module(plan);
    if !rows.is_empty() {
        let headings: String = fates.iter().map(|fate| format!(" {} |", fate.word())).collect();
        let _ = writeln!(out, "\n| Module |{headings}\n|---|{}", "--:|".repeat(fates.len()));
    }
    for (name, counts) in rows.iter().take(MODULES_SHOWN) {
        let cells: String = fates.iter().map(|&fate| format!(" {} |", cell(counts[fate as usize]))).collect();
        let _ = writeln!(out, "| `{name}` |{cells}");
    }
    if rows.len() > MODULES_SHOWN {
        let _ = writeln!(out, "\n{} more modules have changes.", rows.len() - MODULES_SHOWN);
    }
    let (changes, mut diffs, mut left_out) = (by_danger(plan), String::new(), 0);
    let mut rest = String::new();
    text::beside_changes(&mut rest, plan, Style::default());
    for change in changes {
        let mut diff = String::new();
        if left_out == 0 {
            text::change(&mut diff, plan, change, Style::default());
        }
        match left_out == 0 && out.len() + diffs.len() + diff.len() <= ROOM - ROOM / 6 {
            true => diffs += &diff,
            false => left_out += 1,
        }
    }
    fenced(out, "Changes, with destroys and replacements first", &diffs);
    if left_out > 0 {
        let _ = writeln!(out, "\n**{left_out} more changes do not fit in a comment.** `terrane show` prints them all.");
    }
    match out.len() + rest.len() <= ROOM {
        true => fenced(out, "Drift, deferred blocks and outputs", &rest),
        false => out.push_str("\n**Drift, deferred blocks and outputs do not fit in a comment.**\n"),
    }
}

/// No value can close a fence that is longer than any run of backticks inside it.
fn fenced(out: &mut String, title: &str, text: &str) {
    if text.is_empty() {
        return;
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let _ = writeln!(out, "\n<details><summary>{title}</summary>\n\n{fence}diff");
    for line in text.trim_matches('\n').lines() {
        // Highlighters look for the symbol in the first column.
        let body = line.trim_start_matches(' ');
        let _ = match body.split_at_checked(2) {
            Some((symbol @ ("+ " | "- " | "~ "), rest)) => {
                writeln!(out, "{}{}{rest}", symbol.replace('~', "!"), &line[..line.len() - body.len()])
            }
            _ => writeln!(out, "{line}"),
        };
    }
    let _ = writeln!(out, "{fence}\n\n</details>");
}
