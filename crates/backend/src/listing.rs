//! Formats lists of addresses for diagnostics.

use std::fmt::Display;

const MAX_LISTED_ITEMS: usize = 50;

/// Returns one indented line for each item, each preceded by a newline.
pub fn format_list(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    let omitted_count = items.len().saturating_sub(MAX_LISTED_ITEMS);
    let mut text: String = items.take(MAX_LISTED_ITEMS).map(|item| format!("\n  {item}")).collect();
    if omitted_count > 0 {
        text += &format!("\n  and {omitted_count} more");
    }
    text
}
