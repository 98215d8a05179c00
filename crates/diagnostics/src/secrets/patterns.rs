//! A multi-pattern search index that grows one pattern at a time.
//!
//! An Aho-Corasick automaton needs tens of bytes for each byte of its patterns, and must be rebuilt for each addition.
//! This index shares the bytes of the secrets: it is a sorted map, with a hash set of prefixes in front of it.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::classify::{MIN_SECRET_LENGTH, Origin, is_searchable};
use super::encoding::Encoding;

/// A longer string is indexed in chunks, which bounds the cost of a comparison even in repetitive text.
const MAX_PATTERN_LENGTH: usize = 256;
/// How many layers of escapes are removed, as for JSON in a URL in a quoted string.
const MAX_ESCAPE_DEPTH: usize = 3;

/// A part of a secret, which is compared by its content.
struct Pattern {
    secret: Arc<str>,
    start: u32,
    end: u32,
}

impl Pattern {
    fn as_bytes(&self) -> &[u8] {
        &self.secret.as_bytes()[self.start as usize..self.end as usize]
    }
}

impl Borrow<[u8]> for Pattern {
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl Ord for Pattern {
    fn cmp(&self, other: &Pattern) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl PartialOrd for Pattern {
    fn partial_cmp(&self, other: &Pattern) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Pattern {}

/// A pattern that was found in a text, or in a decoding of it.
pub(super) struct Occurrence<'a> {
    pub text: &'a [u8],
    pub range: Range<usize>,
    pub origin: Origin,
    /// The bytes around it may be the result of decoding text that is not base64.
    pub is_in_base64: bool,
}

type Filter<'f> = &'f mut dyn FnMut(&Occurrence<'_>) -> bool;

#[derive(Default)]
pub(super) struct PatternIndex {
    patterns: BTreeMap<Pattern, Origin>,
    long_prefixes: FxHashSet<u64>,
    /// Of the patterns that are shorter than a long prefix.
    short_prefixes: FxHashSet<[u8; MIN_SECRET_LENGTH]>,
}

impl PatternIndex {
    pub fn insert(&mut self, secret: &Arc<str>, range: Range<usize>, origin: Origin) {
        let mut start = range.start;
        while range.end - start > MAX_PATTERN_LENGTH {
            let end = secret.floor_char_boundary(start + MAX_PATTERN_LENGTH);
            self.insert_pattern(secret, start..end, origin);
            start = end;
        }
        // The last chunk overlaps the previous one, because a short remainder would match by chance.
        let start = secret.ceil_char_boundary(range.end.saturating_sub(MAX_PATTERN_LENGTH)).max(range.start);
        self.insert_pattern(secret, start..range.end, origin);
    }

    fn insert_pattern(&mut self, secret: &Arc<str>, range: Range<usize>, origin: Origin) {
        let (Ok(start), Ok(end)) = (u32::try_from(range.start), u32::try_from(range.end)) else { return };
        let text = &secret[range];
        if !is_searchable(text) {
            return;
        }
        match text.as_bytes().first_chunk() {
            Some(prefix) => _ = self.long_prefixes.insert(u64::from_le_bytes(*prefix)),
            None => self.short_prefixes.extend(text.as_bytes().first_chunk::<MIN_SECRET_LENGTH>()),
        }
        let entry = self.patterns.entry(Pattern { secret: secret.clone(), start, end });
        entry.and_modify(|existing| *existing = existing.merge(origin)).or_insert(origin);
    }

    /// The sorted, disjoint ranges of `text` that hold an occurrence, plain or encoded, that `filter` accepts.
    pub fn find_ranges(&self, text: &str, mut filter: impl FnMut(&Occurrence<'_>) -> bool) -> Vec<Range<usize>> {
        if self.patterns.is_empty() || text.len() < MIN_SECRET_LENGTH {
            return Vec::new();
        }
        self.find_encoded(text.as_bytes(), MAX_ESCAPE_DEPTH, &mut filter)
    }

    fn find_encoded(&self, text: &[u8], escape_depth: usize, filter: Filter<'_>) -> Vec<Range<usize>> {
        let mut ranges = self.find_plain(text, false, filter);
        if ranges.first() == Some(&(0..text.len())) {
            return ranges;
        }
        let alignments = (0..4).map(|skipped_digits| Encoding::Base64 { skipped_digits });
        for encoding in alignments.chain(Encoding::ESCAPES.into_iter().filter(|_| escape_depth > 0)) {
            let Some(decoded) = encoding.decode(text) else { continue };
            let mut decoded_ranges = match encoding {
                Encoding::Base64 { .. } => self.find_plain(&decoded, true, filter),
                _ => self.find_encoded(&decoded, escape_depth - 1, filter),
            };
            if !decoded_ranges.is_empty() {
                encoding.map_to_source(text, &mut decoded_ranges);
                ranges.append(&mut decoded_ranges);
            }
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, previous| merge_range(previous, next));
        ranges
    }

    fn find_plain(&self, text: &[u8], is_in_base64: bool, filter: Filter<'_>) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for start in (0..text.len()).filter(|&start| self.has_prefix_of(&text[start..])) {
            let mut candidate = &text[start..text.len().min(start + MAX_PATTERN_LENGTH)];
            while let Some((length, origin)) = self.find_longest_prefix(candidate) {
                let range = start..start + length;
                if filter(&Occurrence { text, range: range.clone(), origin, is_in_base64 }) {
                    if !ranges.last_mut().is_some_and(|previous| merge_range(previous, &range)) {
                        ranges.push(range);
                    }
                    break;
                }
                candidate = &candidate[..length - 1];
            }
        }
        ranges
    }

    fn has_prefix_of(&self, text: &[u8]) -> bool {
        text.first_chunk().is_some_and(|prefix| self.long_prefixes.contains(&u64::from_le_bytes(*prefix)))
            || text.first_chunk::<MIN_SECRET_LENGTH>().is_some_and(|prefix| self.short_prefixes.contains(prefix))
    }

    /// The length and origin of the longest pattern that `text` starts with.
    fn find_longest_prefix(&self, mut text: &[u8]) -> Option<(usize, Origin)> {
        while text.len() >= MIN_SECRET_LENGTH {
            let (pattern, origin) =
                self.patterns.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            let pattern = pattern.as_bytes();
            if text.starts_with(pattern) {
                return Some((pattern.len(), *origin));
            }
            // Any pattern that is a prefix of `text` sorts before this one, so it is a prefix of both.
            text = &text[..text.iter().zip(pattern).take_while(|(a, b)| a == b).count()];
        }
        None
    }
}

/// Extends `previous` over `next` if they overlap or are adjacent, and returns whether it did.
fn merge_range(previous: &mut Range<usize>, next: &Range<usize>) -> bool {
    let is_contiguous = next.start <= previous.end;
    if is_contiguous {
        previous.end = previous.end.max(next.end);
    }
    is_contiguous
}
