//! Prepares diagnostics for showing: orders them, hides secrets and bounds their size.

mod outline;
mod snippet;

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use snippet::{Position, Snippet};
use terrane_diagnostics::{Diagnostic, Diagnostics, Severity, secrets};

use crate::style::counted;

/// The most bytes that are shown of a summary, a detail or a help text.
const LONGEST_MESSAGE: usize = 12 << 10;
/// The most bytes that are shown of an address, a value or a label.
const LONGEST_NOTE: usize = 600;
/// The most values, and the most secondary labels, that are shown.
const MOST_NOTES: usize = 20;

/// Drops exact repeats and sorts by position, with errors last, where a terminal leaves them in sight.
/// With `consolidate`, only the first of the warnings that share a summary stays, and says how many there were.
pub fn arrange(diagnostics: Diagnostics, consolidate: bool) -> Vec<Diagnostic> {
    let mut seen = FxHashSet::default();
    let mut arranged: Vec<Diagnostic> = diagnostics.iter().filter(|&found| seen.insert(found)).cloned().collect();
    arranged.sort_by_cached_key(|d| (d.severity, d.span.map(|span| (span.source.get().name.clone(), span.start))));
    if consolidate { fold(similar_warnings(&arranged), "more similar warning") } else { arranged }
}

/// Keeps only the first of the errors that share a summary, which says how many there were.
pub fn consolidate_errors(arranged: &[Diagnostic]) -> Vec<Diagnostic> {
    fold(similar(arranged, Severity::Error), "more similar error")
}

fn fold(groups: Vec<(&Diagnostic, usize)>, noun: &str) -> Vec<Diagnostic> {
    let fold = |(first, others): (&Diagnostic, usize)| {
        let mut first = first.clone();
        if others > 0 {
            let note = format!("(and {} elsewhere)", counted(others, noun));
            let last = if first.help.is_some() { first.help.get_or_insert_default() } else { &mut first.detail };
            *last = if last.is_empty() { note } else { format!("{last}\n\n{note}") };
        }
        first
    };
    groups.into_iter().map(fold).collect()
}

pub(crate) fn similar_warnings(diagnostics: &[Diagnostic]) -> Vec<(&Diagnostic, usize)> {
    similar(diagnostics, Severity::Warning)
}

/// Each diagnostic that stands for itself or for a group, with the number of others in its group.
fn similar(diagnostics: &[Diagnostic], severity: Severity) -> Vec<(&Diagnostic, usize)> {
    let mut groups: Vec<(&Diagnostic, usize)> = Vec::new();
    let mut by_summary = FxHashMap::default();
    for diagnostic in diagnostics {
        let folds = diagnostic.severity == severity && diagnostic.span.is_some();
        let index = if folds { *by_summary.entry(&diagnostic.summary).or_insert(groups.len()) } else { groups.len() };
        match groups.get_mut(index) {
            Some((_, others)) => *others += 1,
            None => groups.push((diagnostic, 0)),
        }
    }
    groups
}

/// A diagnostic that is safe to print. Both the text and the JSON form are made from this alone.
pub(crate) struct Report<'a> {
    pub severity: Severity,
    pub summary: Cow<'a, str>,
    pub detail: Cow<'a, str>,
    pub help: Option<Cow<'a, str>>,
    pub address: Option<Cow<'a, str>>,
    pub snippet: Option<Snippet>,
    /// Each traversal, and what is said of it.
    pub values: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    pub secondary: Vec<(Snippet, Cow<'a, str>)>,
}

impl<'a> Report<'a> {
    pub fn new(diagnostic: &'a Diagnostic) -> Report<'a> {
        let note = |text: &'a String| cleaned(text, LONGEST_NOTE);
        let values = diagnostic.values.iter().take(MOST_NOTES);
        let labels = diagnostic.secondary.iter().take(MOST_NOTES);
        Report {
            severity: diagnostic.severity,
            summary: cleaned(&diagnostic.summary, LONGEST_MESSAGE),
            detail: cleaned(&diagnostic.detail, LONGEST_MESSAGE),
            help: diagnostic.help.as_ref().map(|help| cleaned(help, LONGEST_MESSAGE)),
            address: diagnostic.address.as_ref().map(|addr| shortened(addr.into(), LONGEST_NOTE)),
            snippet: diagnostic.span.map(Snippet::new),
            values: values.map(|value| (note(&value.traversal), note(&value.statement))).collect(),
            secondary: labels.map(|label| (Snippet::new(label.span), note(&label.message))).collect(),
        }
    }

    pub fn title(&self) -> &'static str {
        match self.severity {
            Severity::Error => "Error",
            Severity::Warning => "Warning",
        }
    }
}

/// Secrets go before the middle does, because half of one would not be recognised.
fn cleaned(text: &str, limit: usize) -> Cow<'_, str> {
    shortened(secrets::redact(text), limit)
}

fn shortened(text: Cow<'_, str>, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text;
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    Cow::Owned(format!("{} [... {} bytes left out ...] {}", &text[..head], tail - head, &text[tail..]))
}
