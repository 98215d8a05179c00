//! Writes a value as YAML, byte for byte as the peers do: the text ends up in state and in hashes.

use std::fmt::Write;

use terrane_eval::FunctionResult;
use terrane_value::{Kind, Value};

use crate::size_limit::{TextBuffer, build_string};

/// A quoted string is folded at the first single space after this column.
const FOLD_COLUMN: usize = 80;
/// A longer key, in bytes, is introduced by `?`.
const LONGEST_PLAIN_KEY: usize = 128;

/// `value` must be wholly known.
pub fn emit(value: &Value) -> FunctionResult {
    build_string(|out| {
        let mut emitter = Emitter { out, column: 0 };
        emitter.node(value, 0, Place::Root);
        emitter.start_line(0);
        if matches!(value.kind(), Kind::Null(_) | Kind::Bool(_) | Kind::Number(_)) {
            emitter.out.push_str("...\n");
        }
        Ok(())
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// After `key:`, so a collection starts on the next line.
    AfterKey,
    /// After `-`, `?` or a `:` of its own, so a collection starts on the same line.
    AfterIndicator,
}

struct Emitter<'a> {
    out: &'a mut TextBuffer,
    column: usize,
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn suits_literal_block(text: &str) -> bool {
    let space_before_break = text.split(is_break).any(|line| line.ends_with(' '));
    text.contains('\n') && !space_before_break && text.chars().all(is_printable)
}

impl Emitter<'_> {
    fn push(&mut self, c: char) {
        self.out.push(c);
        self.column = if is_break(c) { 0 } else { self.column + 1 };
    }

    fn ascii(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.len();
    }

    fn pad_to(&mut self, column: usize) {
        self.out.push_repeated(' ', column.saturating_sub(self.column));
        self.column = self.column.max(column);
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.push('\n');
        }
        self.pad_to(indent);
    }

    fn start_entry(&mut self, index: usize, indent: usize, place: Place) {
        if index == 0 && place == Place::AfterIndicator { self.pad_to(indent) } else { self.start_line(indent) }
    }

    /// `outer` is the indentation of the collection that holds `value`.
    fn node(&mut self, value: &Value, outer: usize, place: Place) {
        if self.out.check_size().is_err() {
            return;
        }
        let indent = if place == Place::Root { 0 } else { outer + 2 };
        if value.is_empty() {
            if place != Place::Root {
                self.push(' ');
            }
            self.leaf(value, outer + 2);
        } else if let Some(entries) = value.as_dict() {
            for (index, (key, value)) in entries.iter().enumerate() {
                self.start_entry(index, indent, place);
                self.entry(key, value, indent);
            }
        } else {
            let indent = if place == Place::AfterKey { outer } else { indent };
            for (index, element) in value.children().iter().enumerate() {
                self.start_entry(index, indent, place);
                self.push('-');
                self.node(element, indent, Place::AfterIndicator);
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        let plain = key.len() <= LONGEST_PLAIN_KEY && !key.contains(is_break);
        if plain {
            self.quoted(key, None);
        } else {
            self.ascii("? ");
            self.string(key, indent + 2);
            self.start_line(indent);
        }
        self.push(':');
        self.node(value, indent, if plain { Place::AfterKey } else { Place::AfterIndicator });
    }

    fn leaf(&mut self, value: &Value, indent: usize) {
        match value.kind() {
            Kind::String(text) => self.string(text, indent),
            Kind::Bool(value) => self.ascii(&value.to_string()),
            Kind::Number(number) => self.ascii(&number.to_string()),
            Kind::List(_) | Kind::Set(_) | Kind::Tuple(_) => self.ascii("[]"),
            Kind::Map(_) | Kind::Object(_) => self.ascii("{}"),
            Kind::Null(_) | Kind::Unknown(_) => self.ascii("null"),
        }
    }

    fn string(&mut self, text: &str, indent: usize) {
        if suits_literal_block(text) { self.literal_block(text, indent) } else { self.quoted(text, Some(indent)) }
    }

    fn literal_block(&mut self, text: &str, indent: usize) {
        self.ascii(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.ascii(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.push('\n');
        for c in text.chars() {
            if !is_break(c) {
                self.pad_to(indent);
            }
            self.push(c);
        }
    }

    /// Long text is folded if there is an indentation for its further lines.
    fn quoted(&mut self, text: &str, fold_indent: Option<usize>) {
        // The peers escape every character of a string that starts with a byte order mark.
        let escape_all = text.starts_with('\u{feff}');
        self.push('"');
        for (at, c) in text.char_indices() {
            let foldable = || c == ' ' && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ');
            if escape_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                self.escape(c);
            } else if let Some(indent) = fold_indent.filter(|_| self.column > FOLD_COLUMN && foldable()) {
                self.start_line(indent);
                if text[at + 1..].starts_with(' ') {
                    self.push('\\');
                }
            } else {
                self.push(c);
            }
        }
        self.push('"');
    }

    fn escape(&mut self, c: char) {
        let (start, code) = (self.out.get_length(), u32::from(c));
        let _ = match c {
            '\0' => write!(self.out, "\\0"),
            '\x07'..='\r' => write!(self.out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            '\x1b' => write!(self.out, "\\e"),
            '"' | '\\' => write!(self.out, "\\{c}"),
            '\u{85}' => write!(self.out, "\\N"),
            '\u{a0}' => write!(self.out, "\\_"),
            '\u{2028}' => write!(self.out, "\\L"),
            '\u{2029}' => write!(self.out, "\\P"),
            _ if code <= 0xff => write!(self.out, "\\x{code:02X}"),
            _ if code <= 0xffff => write!(self.out, "\\u{code:04X}"),
            _ => write!(self.out, "\\U{code:08X}"),
        };
        self.column += self.out.get_length() - start;
    }
}
