//! Enforces [`MAX_SIZE`] before a result is allocated.
//!
//! A result whose size cannot be computed from the arguments is built in one pass while it is small. Above
//! [`MAX_SINGLE_PASS_BYTES`] that pass only measures it, and a second pass builds it if it is within the limit.

use std::fmt;

use terrane_eval::{FunctionError, FunctionResult};
use terrane_value::{MAX_SIZE, Value};

pub const MAX_SINGLE_PASS_BYTES: usize = 16 << 20;

/// What [`Value::size`] counts for each value, besides its text.
pub const VALUE_OVERHEAD_BYTES: usize = 64;

pub fn check_size(bytes: usize) -> FunctionResult<()> {
    if bytes as u64 > MAX_SIZE {
        return Err(FunctionError::limit(format!("the result would take more than {} MiB", MAX_SIZE >> 20)));
    }
    Ok(())
}

/// Stops reading `sizes` as soon as their sum exceeds the limit.
pub fn check_total_size(sizes: impl IntoIterator<Item = usize>) -> FunctionResult<()> {
    let mut total = 0usize;
    sizes.into_iter().try_for_each(|size| {
        total = total.saturating_add(size);
        check_size(total)
    })
}

/// Counts all text that is appended, and stores it only up to `max_stored_bytes`.
pub struct TextBuffer {
    text: String,
    length: usize,
    max_stored_bytes: usize,
}

impl TextBuffer {
    /// Adds `bytes` to the length, and returns whether they are to be stored.
    fn extend_length(&mut self, bytes: usize) -> bool {
        self.length = self.length.saturating_add(bytes);
        self.length <= self.max_stored_bytes
    }

    pub fn push_str(&mut self, text: &str) {
        if self.extend_length(text.len()) {
            self.text.push_str(text);
        }
    }

    pub fn push(&mut self, character: char) {
        if self.extend_length(character.len_utf8()) {
            self.text.push(character);
        }
    }

    pub fn push_repeated(&mut self, character: char, count: usize) {
        if self.extend_length(character.len_utf8().saturating_mul(count)) {
            self.text.extend(std::iter::repeat_n(character, count));
        }
    }

    pub fn get_length(&self) -> usize {
        self.length
    }

    /// Lets a long loop stop early.
    pub fn check_size(&self) -> FunctionResult<()> {
        check_size(self.length)
    }
}

impl fmt::Write for TextBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}

/// The length of the text that `write` appends, up to its first error.
pub fn measure_string(write: impl FnOnce(&mut TextBuffer) -> FunctionResult<()>) -> usize {
    let mut buffer = TextBuffer { text: String::new(), length: 0, max_stored_bytes: 0 };
    let _ = write(&mut buffer);
    buffer.length
}

/// `write` may be called twice, and must append the same text each time.
pub fn build_string(write: impl Fn(&mut TextBuffer) -> FunctionResult<()>) -> FunctionResult {
    let mut buffer = TextBuffer { text: String::new(), length: 0, max_stored_bytes: MAX_SINGLE_PASS_BYTES };
    write(&mut buffer)?;
    buffer.check_size()?;
    if buffer.length > MAX_SINGLE_PASS_BYTES {
        buffer = TextBuffer { text: String::with_capacity(buffer.length), length: 0, max_stored_bytes: usize::MAX };
        write(&mut buffer)?;
    }
    Ok(Value::string(buffer.text))
}

/// `create_iterator` may be called twice, and must yield the same elements each time.
pub fn collect_elements<I>(create_iterator: impl Fn() -> I) -> FunctionResult<Vec<Value>>
where
    I: Iterator<Item = FunctionResult>,
{
    let (mut elements, mut size) = (Vec::new(), 0);
    for element in create_iterator() {
        let element = element?;
        size += element.size() as usize;
        check_size(size)?;
        if size <= MAX_SINGLE_PASS_BYTES {
            elements.push(element);
        }
    }
    if size > MAX_SINGLE_PASS_BYTES {
        elements.extend(create_iterator().skip(elements.len()).collect::<FunctionResult<Vec<_>>>()?);
    }
    Ok(elements)
}

/// Sums `measure` over pieces of `text`, so that measuring an escaped form needs little memory.
pub fn measure_in_chunks(mut text: &str, measure: impl Fn(&str) -> usize) -> usize {
    let mut size = 0;
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(text.floor_char_boundary(1 << 16));
        size += measure(chunk);
        text = rest;
    }
    size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_collected_in_order_up_to_the_limit() {
        let text = Value::string("a".repeat(1 << 20));
        let create_element = |index| Value::tuple(vec![Value::int(index), text.clone()]);
        let elements = collect_elements(|| (0..100).map(create_element).map(Ok)).unwrap();
        assert!(elements.iter().map(|element| element.children()[0].as_i64()).eq((0..100).map(Some)));
        assert!(collect_elements(|| (0..).map(create_element).map(Ok)).is_err());
    }
}
