//! Extracts the credentials from a sensitive document or connection string.
//!
//! A provider may store the document in another syntax, as `helm_release.metadata` does with YAML values, and after a
//! rotation the stored document is the only record that the old password is sensitive.

use std::ops::Range;

use super::classify::{KeyKind, classify_key, looks_generated};

const QUOTES: [char; 2] = ['"', '\''];

/// Calls `visit` with each value after a `:` or `=` that has a credential's key or looks generated. Takes linear time.
pub(super) fn visit_credentials(document: &str, mut visit: impl FnMut(Range<usize>)) {
    let mut position = 0;
    while let Some(offset) = document[position..].find([':', '=']) {
        let before = document[position..position + offset].trim_end_matches([' ', '"', '\'']);
        let key = before.rsplit(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).next().unwrap_or_default();
        let after = document[position + offset + 1..].trim_start_matches(' ');
        let value = after.strip_prefix(QUOTES).unwrap_or(after);
        position = document.len() - value.len();
        let is_credential = classify_key(key) == KeyKind::Credential && !after.starts_with(['{', '[']);
        let length = match after.chars().next() {
            Some(quote @ ('"' | '\'')) if is_credential => find_closing_quote(value, quote),
            _ if is_credential => value.find(|c: char| c.is_whitespace() || "\",;&}".contains(c)),
            _ => value.find(|c: char| c.is_whitespace() || "\"',;&}@:=".contains(c)),
        };
        let length = length.unwrap_or(value.len());
        let is_url_password = value[length..].starts_with('@') && before.starts_with("//");
        if is_credential || is_url_password || looks_generated(&value[..length]) {
            visit(position..position + length);
            position += length;
        }
    }
}

fn find_closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let is_end = c == '\n' || (c == quote && !is_escaped);
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })
}
