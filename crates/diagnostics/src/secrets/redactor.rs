//! A set of secrets, and their replacement in text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::classify::{Context, MatchMode, Origin, is_searchable, is_structural_line, select_match_mode};
use super::encoding::Encoding;
use super::fields::visit_credentials;
use super::patterns::{Occurrence, PatternIndex};

pub const PLACEHOLDER: &str = "(sensitive value)";

/// Registering and searching can alternate freely: each takes time linear in its argument, apart from a logarithmic
/// lookup. The redactor keeps one copy of each secret.
#[derive(Default)]
pub struct Redactor {
    origins: FxHashMap<Arc<str>, Origin>,
    /// Indexed at the next search, so a command that searches nothing does not pay for the index.
    unindexed: Vec<(Arc<str>, Origin)>,
    index: PatternIndex,
    declassified: FxHashSet<Arc<str>>,
    declassified_index: PatternIndex,
    fingerprints: FxHashSet<u64>,
}

/// The parts of a redactor's secrets that occur in a document, for another process that prints that document.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SecretSubset {
    secrets: BTreeSet<(String, Origin)>,
    declassified: BTreeSet<String>,
}

impl Redactor {
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    pub fn register(&mut self, secret: &str, origin: Origin) {
        if !is_searchable(secret) && origin != Origin::ImportId {
            return;
        }
        let (secret, origin) = match self.origins.get_key_value(secret) {
            Some((_, existing)) if existing.merge(origin) == *existing => return,
            Some((secret, existing)) => (secret.clone(), existing.merge(origin)),
            None => (Arc::from(secret), origin),
        };
        self.origins.insert(secret.clone(), origin);
        self.unindexed.push((secret, origin));
    }

    /// Records a result of `nonsensitive()`. A secret inside an occurrence of `text` is shown if the context allows it.
    pub fn declassify(&mut self, text: &str) {
        if is_searchable(text) && !self.declassified.contains(text) {
            let text = Arc::<str>::from(text);
            self.declassified_index.insert(&text, 0..text.len(), Origin::Marked);
            self.declassified.insert(text);
        }
    }

    /// Records a caller-defined hash of a secret that is not a string.
    pub fn register_fingerprint(&mut self, fingerprint: u64) {
        self.fingerprints.insert(fingerprint);
    }

    pub fn has_fingerprint(&self, fingerprint: u64) -> bool {
        self.fingerprints.contains(&fingerprint)
    }

    pub fn redact<'t>(&mut self, text: &'t str, context: Context) -> Cow<'t, str> {
        self.find_matches(text, context).redact()
    }

    pub fn find_matches<'t>(&mut self, text: &'t str, context: Context) -> Matches<'t> {
        if self.is_empty() {
            return Matches::none(text);
        }
        let mut ranges = match self.origins.get(text) {
            Some(&origin) if select_match_mode(text.as_bytes(), origin, context) != MatchMode::Never => {
                Vec::from_iter(Some(0..text.len()))
            }
            _ => self.update_index().find_ranges(text, |occurrence| is_copy(occurrence, context)),
        };
        if context.shows_declassified() && !ranges.is_empty() {
            let declassified = self.declassified_index.find_ranges(text, |_| true);
            ranges.retain(|range| {
                let enclosing = declassified.get(declassified.partition_point(|other| other.end < range.end));
                enclosing.is_none_or(|enclosing| enclosing.start > range.start)
            });
        }
        Matches { text, ranges }
    }

    /// Adds to `subset` what is needed to redact `text`. That reveals nothing that `text` does not contain.
    pub fn export_matches(&mut self, text: &str, subset: &mut SecretSubset) {
        if let Some(&origin) = self.origins.get(text) {
            subset.secrets.insert((text.to_owned(), origin));
        }
        let copy_text =
            |occurrence: &Occurrence| String::from_utf8_lossy(&occurrence.text[occurrence.range.clone()]).into_owned();
        self.update_index().find_ranges(text, |occurrence| {
            subset.secrets.insert((copy_text(occurrence), occurrence.origin));
            is_copy(occurrence, Context::ComputedValue)
        });
        self.declassified_index.find_ranges(text, |occurrence| {
            subset.declassified.insert(copy_text(occurrence));
            true
        });
    }

    pub fn import_subset(&mut self, subset: &SecretSubset) {
        subset.secrets.iter().for_each(|(secret, origin)| self.register(secret, *origin));
        subset.declassified.iter().for_each(|text| self.declassify(text));
    }

    fn update_index(&mut self) -> &PatternIndex {
        for (secret, origin) in std::mem::take(&mut self.unindexed) {
            index_secret(&mut self.index, &secret, origin);
        }
        &self.index
    }
}

/// Indexes `secret`, each of its lines, since a copy may be indented, and the credentials in it.
fn index_secret(index: &mut PatternIndex, secret: &Arc<str>, origin: Origin) {
    index_with_unescaped(index, secret, 0..secret.len(), origin);
    for line in secret.lines().map(str::trim).filter(|line| line.len() < secret.len()) {
        let origin = if is_structural_line(line) { Origin::Incidental } else { origin };
        index.insert(secret, locate_part(secret, line), origin);
    }
    visit_credentials(secret, |range| index_with_unescaped(index, secret, range, origin.min(Origin::Member)));
}

/// Text in a JSON document is unescaped when the document is printed as a value.
fn index_with_unescaped(index: &mut PatternIndex, secret: &Arc<str>, range: Range<usize>, origin: Origin) {
    if let Some(unescaped) = Encoding::Backslash.decode(secret[range.clone()].as_bytes()) {
        let unescaped = Arc::<str>::from(String::from_utf8_lossy(&unescaped));
        index.insert(&unescaped, 0..unescaped.len(), origin);
    }
    index.insert(secret, range, origin);
}

/// The range of `part`, which must be a slice of `text`.
fn locate_part(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn is_copy(Occurrence { text, range, origin, is_in_base64 }: &Occurrence, context: Context) -> bool {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    match select_match_mode(&text[range.clone()], *origin, context) {
        MatchMode::Never => false,
        MatchMode::WholeText => range.len() == text.len(),
        MatchMode::WholeWord if *is_in_base64 => true,
        MatchMode::WholeWord => {
            !text[..range.start].last().is_some_and(is_word_byte)
                && !text.get(range.end).is_some_and(is_word_byte)
                && !is_in_placeholder(text, range)
        }
        MatchMode::Substring => !is_in_placeholder(text, range),
    }
}

/// Some text is redacted twice.
fn is_in_placeholder(text: &[u8], range: &Range<usize>) -> bool {
    (range.end.saturating_sub(PLACEHOLDER.len())..=range.start)
        .any(|start| text[start..].starts_with(PLACEHOLDER.as_bytes()))
}

/// A text and the positions of the secrets in it.
pub struct Matches<'t> {
    text: &'t str,
    /// Sorted and disjoint.
    ranges: Vec<Range<usize>>,
}

impl<'t> Matches<'t> {
    pub fn none(text: &'t str) -> Matches<'t> {
        Matches { text, ranges: Vec::new() }
    }

    pub fn text(&self) -> &'t str {
        self.text
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn covers_whole_text(&self) -> bool {
        self.ranges.first() == Some(&(0..self.text.len()))
    }

    pub fn redact(&self) -> Cow<'t, str> {
        self.redact_part(self.text)
    }

    /// Redacts `part`, which must be a slice of the text. It may hold only a piece of a secret.
    pub fn redact_part(&self, part: &'t str) -> Cow<'t, str> {
        let Range { mut start, end } = locate_part(self.text, part);
        let first = self.ranges.partition_point(|range| range.end <= start);
        let mut redacted = String::new();
        for range in self.ranges[first..].iter().take_while(|range| range.start < end) {
            redacted.extend([&self.text[start..self.text.floor_char_boundary(range.start).max(start)], PLACEHOLDER]);
            start = self.text.ceil_char_boundary(range.end).min(end);
        }
        if redacted.is_empty() { Cow::Borrowed(part) } else { Cow::Owned(redacted + &self.text[start..end]) }
    }
}
