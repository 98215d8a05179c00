//! One `%` directive of a format string: how it is read, and how it writes a value.

use std::iter::repeat_n;

use terrane_value::{Kind, Notation, Number, Type, Value, convert, json};

use crate::size_limit::TextBuffer;
use crate::strings::{count_graphemes, split_after};

/// The greatest width or precision.
const MAX_WIDTH: usize = 1_000_000;

#[derive(Default)]
pub struct Verb {
    /// The argument that `[n]` names, counted from zero.
    pub argument: Option<usize>,
    letter: char,
    alternate: bool,
    zeros: bool,
    left_aligned: bool,
    plus: bool,
    space: bool,
    width: usize,
    precision: Option<usize>,
}

fn take_number(rest: &mut &str) -> Result<usize, String> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    let number = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
    number.filter(|number| *number <= MAX_WIDTH).ok_or_else(|| format!("has a number over the limit of {MAX_WIDTH}"))
}

impl Verb {
    /// Reads what follows a `%`. An error completes a sentence about the verb.
    pub fn parse(rest: &mut &str) -> Result<Verb, String> {
        let mut verb = Verb::default();
        loop {
            *match rest.as_bytes().first() {
                Some(b'#') => &mut verb.alternate,
                Some(b'0') => &mut verb.zeros,
                Some(b'-') => &mut verb.left_aligned,
                Some(b'+') => &mut verb.plus,
                Some(b' ') => &mut verb.space,
                _ => break,
            } = true;
            *rest = &rest[1..];
        }
        verb.width = take_number(rest)?;
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            verb.precision = Some(take_number(rest)?);
        }
        if let Some(after) = rest.strip_prefix('[').filter(|after| after.starts_with(|c| matches!(c, '1'..='9'))) {
            *rest = after;
            verb.argument = Some(take_number(rest)? - 1);
            *rest = rest.strip_prefix(']').ok_or("has a `[` that is never closed")?;
        }
        let letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter));
        verb.letter = letter
            .ok_or("must end in one of v, t, b, d, o, x, X, e, E, f, g, G, s and q; write %% for a percent sign")?;
        *rest = &rest[1..];
        Ok(verb)
    }

    pub fn writes_json(&self, value: &Value) -> bool {
        self.letter == 'q' || (self.letter == 'v' && (self.alternate || value.as_str().is_none()))
    }

    /// `value` must be wholly known. An error completes a sentence about the verb.
    pub fn write(&self, value: &Value, out: &mut TextBuffer) -> Result<(), String> {
        let wanted = match self.letter {
            'v' => return self.write_any(value, out),
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        let unsuitable =
            || format!("needs {}, but its argument is {}", wanted.with_article(), crate::args::kind_of(value));
        match convert(value, &wanted).map_err(|_| unsuitable())?.kind() {
            Kind::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Kind::String(text) => self.write_string(text, out),
            Kind::Number(number) if "bdoxX".contains(self.letter) => self.write_integer(number, out)?,
            Kind::Number(number) => self.write_float(number, out),
            _ => return Err(unsuitable()),
        }
        Ok(())
    }

    fn write_any(&self, value: &Value, out: &mut TextBuffer) -> Result<(), String> {
        match value.kind() {
            Kind::String(text) if !self.alternate => self.pad_text(text, out),
            Kind::Number(number) if !self.alternate => self.pad_text(&number.format(Notation::General, None), out),
            _ => {
                let mut bytes = Vec::new();
                json::encode_plain(value, &mut bytes)
                    .map_err(|error| format!("cannot write JSON: {}", error.message))?;
                self.pad_text(&String::from_utf8_lossy(&bytes), out);
            }
        }
        Ok(())
    }

    fn write_string(&self, text: &str, out: &mut TextBuffer) {
        let text = self.precision.filter(|count| *count > 0).map_or(text, |count| split_after(text, count).0);
        if self.letter == 's' {
            return self.pad_text(text, out);
        }
        let mut quoted = Vec::new();
        json::write_string(text, &mut quoted);
        self.pad_text(&String::from_utf8_lossy(&quoted), out);
    }

    fn write_integer(&self, number: &Number, out: &mut TextBuffer) -> Result<(), &'static str> {
        let integer = number.to_integer().filter(|_| number.is_integer()).ok_or("needs a whole number")?;
        if self.precision == Some(0) && number.is_zero() {
            return Ok(());
        }
        let (base, text) = match self.letter {
            'b' => ("0b", format!("{integer:b}")),
            'o' => ("0", format!("{integer:o}")),
            'x' => ("0x", format!("{integer:x}")),
            'X' => ("0X", format!("{integer:X}")),
            _ => ("", integer.to_string()),
        };
        let (sign, digits) = self.split_sign(&text);
        let base = if self.alternate { base } else { "" };
        let fill =
            if self.zeros && !self.left_aligned { self.width.saturating_sub(sign.len() + base.len()) } else { 0 };
        self.pad_number(&[sign, base], self.precision.unwrap_or(fill), digits, out);
        Ok(())
    }

    fn write_float(&self, number: &Number, out: &mut TextBuffer) {
        let mut text = match self.letter {
            'f' => number.format(Notation::Fixed, self.precision.or(Some(6))),
            'e' | 'E' => number.format(Notation::Exponent, self.precision.or(Some(6))),
            _ => number.format(Notation::General, self.precision),
        };
        if self.letter.is_ascii_uppercase() {
            text = text.replace('e', "E");
        }
        let (sign, digits) = self.split_sign(&text);
        let fill = if self.zeros && !number.is_infinite() { self.width.saturating_sub(sign.len()) } else { 0 };
        self.pad_number(&[sign], fill, digits, out);
    }

    fn split_sign<'a>(&self, text: &'a str) -> (&'a str, &'a str) {
        match text.as_bytes().first() {
            Some(b'+') if self.space => (" ", &text[1..]),
            Some(b'-' | b'+') => text.split_at(1),
            _ if self.plus => ("+", text),
            _ if self.space => (" ", text),
            _ => ("", text),
        }
    }

    fn pad_number(&self, prefixes: &[&str], least_digits: usize, digits: &str, out: &mut TextBuffer) {
        let mut text = prefixes.concat();
        text.extend(repeat_n('0', least_digits.saturating_sub(digits.len())));
        text.push_str(digits);
        self.pad(&text, ' ', out);
    }

    fn pad_text(&self, text: &str, out: &mut TextBuffer) {
        self.pad(text, if self.zeros { '0' } else { ' ' }, out);
    }

    fn pad(&self, text: &str, fill: char, out: &mut TextBuffer) {
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(count_graphemes(text)) };
        let (before, after) = if self.left_aligned { (0, missing) } else { (missing, 0) };
        out.push_repeated(fill, before);
        out.push_str(text);
        out.push_repeated(fill, after);
    }
}
