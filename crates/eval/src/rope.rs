//! The text of a template under construction. Long strings are shared instead of copied, so a template that repeats
//! one reaches the size limit without allocating its result.

use terrane_value::Str;

const MIN_SHARED_BYTES: usize = 256;
/// Bounds the memory that doubling the capacity of `tail` can waste.
const MAX_TAIL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Rope {
    segments: Vec<Str>,
    tail: String,
    length: usize,
}

impl Rope {
    pub fn get_length(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, text: &Str) {
        self.length += text.len();
        if text.len() >= MIN_SHARED_BYTES {
            self.flush_tail();
            self.segments.push(text.clone());
            return;
        }
        self.tail.push_str(text);
        if self.tail.len() >= MAX_TAIL_BYTES {
            self.flush_tail();
        }
    }

    fn flush_tail(&mut self) {
        if !self.tail.is_empty() {
            self.segments.push(self.tail.as_str().into());
            self.tail.clear();
        }
    }

    /// `length` must be an earlier result of [`Rope::get_length`].
    pub fn truncate(&mut self, length: usize) {
        while self.length - self.tail.len() > length {
            self.length -= self.tail.len();
            self.tail = self.segments.pop().unwrap_or_default().into();
        }
        self.tail.truncate(self.tail.len() - (self.length - length));
        self.length = length;
    }

    /// Returns at most `max_bytes` from the start of the text.
    pub fn concatenate(&self, max_bytes: usize) -> Str {
        if self.segments.is_empty() {
            return self.tail[..self.tail.floor_char_boundary(max_bytes)].into();
        }
        let mut text = Str::with_capacity(self.length.min(max_bytes));
        for segment in self.segments.iter().map(Str::as_str).chain([self.tail.as_str()]) {
            let end = segment.floor_char_boundary(max_bytes - text.len());
            text.push_str(&segment[..end]);
            if end < segment.len() {
                break;
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rope_truncates_and_concatenates_like_a_string() {
        let parts = ["a".into(), "b".into(), "é".repeat(MIN_SHARED_BYTES), "c".into(), "d".repeat(MIN_SHARED_BYTES)];
        for part_count in 0..=parts.len() {
            let mut rope = Rope::default();
            parts.iter().for_each(|part| rope.push(&part.into()));
            let expected = parts[..part_count].concat();
            rope.truncate(expected.len());
            assert_eq!(rope.concatenate(usize::MAX), expected);
            assert_eq!(rope.concatenate(5), expected[..expected.floor_char_boundary(5)]);
        }
    }
}
