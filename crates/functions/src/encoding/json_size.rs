//! Checks the size of the results of JSON encoding and decoding in advance.

use terrane_eval::FunctionResult;
use terrane_value::{Kind, Value, json};

use crate::size_limit::{VALUE_OVERHEAD_BYTES, check_size, check_total_size, measure_in_chunks};

/// As in `\u003c`.
const MAX_ESCAPE_BYTES: usize = 6;

pub fn check_encoded_size(value: &Value) -> FunctionResult<()> {
    if check_size((value.size() as usize).saturating_mul(MAX_ESCAPE_BYTES)).is_ok() {
        return Ok(());
    }
    add_encoded_size(value, &mut 0)
}

/// Counts only strings and keys, since [`Value::size`] already bounds the rest.
fn add_encoded_size(value: &Value, size: &mut usize) -> FunctionResult<()> {
    if let Kind::String(text) = value.kind() {
        *size += measure_string(text);
    } else if let Some(entries) = value.as_dict() {
        *size += entries.names().iter().map(|name| measure_string(name)).sum::<usize>();
    }
    check_size(*size)?;
    value.children().iter().try_for_each(|child| add_encoded_size(child, size))
}

fn measure_string(text: &str) -> usize {
    measure_in_chunks(text, |chunk| {
        let mut quoted = Vec::new();
        json::write_string(chunk, &mut quoted);
        quoted.len() - 2
    })
}

/// Outside strings, each comma and each opening bracket accounts for one value.
pub fn check_decoded_size(text: &str) -> FunctionResult<()> {
    if check_size(text.len().saturating_mul(VALUE_OVERHEAD_BYTES)).is_ok() {
        return Ok(());
    }
    let (mut is_quoted, mut is_escaped, mut previous) = (false, false, 0);
    check_total_size(text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        let starts_first_element = matches!(previous, b'[' | b'{') && !matches!(byte, b']' | b'}');
        previous = if is_quoted { 0 } else { byte };
        if starts_first_element || (byte == b',' && !is_quoted) { VALUE_OVERHEAD_BYTES } else { 0 }
    }))
}
