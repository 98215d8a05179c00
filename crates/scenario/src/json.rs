//! JSON in the form that recordings are compared and stored in.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static STRING_OR_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));

/// Parses `text` so that numbers compare by value: integers exactly, and any other as an `f64`.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let normalized = STRING_OR_NUMBER.replace_all(text, |captures: &Captures| {
        let token = &captures[0];
        let Ok(number) = token.parse::<f64>() else { return token.to_owned() };
        let decimal = if token.contains(['.', 'e', 'E']) { number.to_string() } else { token.to_owned() };
        // `Value` would round a larger integer.
        if decimal.contains('.') || decimal.parse::<i64>().is_ok() || decimal.parse::<u64>().is_ok() {
            decimal
        } else {
            format!(r#"{{"$integer": "{decimal}"}}"#)
        }
    });
    serde_json::from_str(&normalized)
}

/// One line of ASCII with sorted keys. Recordings hold this text in strings, so its layout cannot change.
pub fn to_canonical(value: &Value) -> String {
    match value {
        Value::Array(elements) => format!("[{}]", elements.iter().map(to_canonical).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            let format_member =
                |(key, value): (&String, _)| format!("{}: {}", to_canonical(&key.as_str().into()), to_canonical(value));
            format!("{{{}}}", members.into_iter().map(format_member).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string().encode_utf16().fold(String::new(), |mut text, unit| {
            match u8::try_from(unit) {
                Ok(byte @ ..0x7f) => text.push(byte.into()),
                _ => _ = write!(text, "\\u{unit:04x}"),
            }
            text
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_compare_by_value() {
        for (first, second, expected) in [
            ("1.0", "1", true),
            ("1e+21", "1000000000000000000000", true),
            ("0.3333333333333333", "0.33333333333333333333333333", true),
            ("100000000000000000000001", "100000000000000000000002", false),
            (r#""1.0""#, r#""1""#, false),
        ] {
            assert_eq!(parse(first).unwrap() == parse(second).unwrap(), expected, "{first} and {second}");
        }
    }

    #[test]
    fn canonical_text_is_sorted_ascii() {
        let value = parse(r#"{"b": ["é😀", null], "a": 1}"#).unwrap();
        assert_eq!(to_canonical(&value), r#"{"a": 1, "b": ["\u00e9\ud83d\ude00", null]}"#);
    }
}
