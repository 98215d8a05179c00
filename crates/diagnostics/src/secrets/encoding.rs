//! Decoders for the encodings in which a secret may be printed.
//!
//! The printed text is decoded, not the secrets encoded: encoders differ in which characters they escape, and storing
//! every variant would multiply the memory that each secret needs.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    /// The escapes of JSON, Go, Rust and HCL strings.
    Backslash,
    /// HCL's `$${` and `%%{`, and the `''` of YAML and SQL.
    Doubling,
    /// XML and HTML character references.
    Entity,
    Percent,
    /// Percent-encoding with `+` for a space.
    Form,
    /// Both alphabets, starting after `skipped_digits` digits. Other characters, such as line breaks, are ignored.
    Base64 {
        skipped_digits: usize,
    },
}

impl Encoding {
    pub const ESCAPES: [Encoding; 5] =
        [Encoding::Backslash, Encoding::Doubling, Encoding::Entity, Encoding::Percent, Encoding::Form];

    /// Returns `None` if `text` has nothing in this encoding.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let may_be_encoded = match self {
            Encoding::Backslash => text.contains(&b'\\'),
            Encoding::Doubling => text.contains(&b'{') || text.contains(&b'\''),
            Encoding::Entity => text.contains(&b'&'),
            Encoding::Percent => text.contains(&b'%'),
            Encoding::Form => text.contains(&b'+'),
            Encoding::Base64 { .. } => true,
        };
        if !may_be_encoded {
            return None;
        }
        let mut decoded = Vec::with_capacity(text.len());
        self.visit_decoded(text, |byte, _| decoded.push(byte));
        (decoded != text).then_some(decoded)
    }

    /// Converts sorted, disjoint `ranges` of the decoded bytes to ranges of `text`.
    pub fn map_to_source(self, text: &[u8], ranges: &mut [Range<usize>]) {
        let (mut decoded_length, mut source_start) = (0, 0);
        let mut remaining = ranges.iter_mut().peekable();
        self.visit_decoded(text, |_, source| {
            if remaining.peek().is_some_and(|range| range.start == decoded_length) {
                source_start = source.start;
            }
            decoded_length += 1;
            if let Some(range) = remaining.next_if(|range| range.end == decoded_length) {
                *range = source_start..source.end;
            }
        });
    }

    /// Calls `visit` with each decoded byte and the range of `text` that encodes it.
    fn visit_decoded(self, text: &[u8], mut visit: impl FnMut(u8, Range<usize>)) {
        if let Encoding::Base64 { skipped_digits } = self {
            return visit_base64(text, skipped_digits, visit);
        }
        let mut position = 0;
        while let Some(&first) = text.get(position) {
            let (unit, length) = self.parse_escape(&text[position..]).unwrap_or((Unit::Byte(first), 1));
            let source = position..position + length;
            position += length;
            match unit {
                Unit::Byte(byte) => visit(byte, source),
                Unit::Char(c) => c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| visit(byte, source.clone())),
            }
        }
    }

    /// The escape at the start of `text`, and its length.
    fn parse_escape(self, text: &[u8]) -> Option<(Unit, usize)> {
        match (self, text) {
            (Encoding::Backslash, [b'\\', ..]) => parse_backslash_escape(text),
            (Encoding::Doubling, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] | [b'\'', b'\'', ..]) => {
                Some((Unit::Byte(text[0]), 2))
            }
            (Encoding::Entity, [b'&', ..]) => parse_entity(text),
            (Encoding::Percent | Encoding::Form, [b'%', ..]) => Some((parse_hex_byte(text.get(1..3)?)?, 3)),
            (Encoding::Form, [b'+', ..]) => Some((Unit::Byte(b' '), 1)),
            _ => None,
        }
    }
}

enum Unit {
    Byte(u8),
    Char(char),
}

fn parse_digits(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn parse_hex_byte(digits: &[u8]) -> Option<Unit> {
    u8::try_from(parse_digits(digits, 16)?).ok().map(Unit::Byte)
}

fn parse_char(digits: &[u8], radix: u32) -> Option<Unit> {
    char::from_u32(parse_digits(digits, radix)?).map(Unit::Char)
}

/// Looks only as far as the longest escape, which keeps decoding linear.
fn find_terminator(text: &[u8], terminator: u8) -> Option<usize> {
    text.iter().take(10).position(|byte| *byte == terminator)
}

fn parse_backslash_escape(text: &[u8]) -> Option<(Unit, usize)> {
    match *text.get(1)? {
        b'x' => Some((parse_hex_byte(text.get(2..4)?)?, 4)),
        b'U' => Some((parse_char(text.get(2..10)?, 16)?, 10)),
        b'u' if text.get(2) == Some(&b'{') => {
            let end = find_terminator(text, b'}')?;
            Some((parse_char(text.get(3..end)?, 16)?, end + 1))
        }
        b'u' => {
            let units = text
                .as_chunks::<6>()
                .0
                .iter()
                .take(2)
                .map_while(|escape| u16::try_from(parse_digits(escape.strip_prefix(b"\\u")?, 16)?).ok());
            let c = char::decode_utf16(units).next()?.ok()?;
            Some((Unit::Char(c), 6 * c.len_utf16()))
        }
        byte if byte.is_ascii_punctuation() => Some((Unit::Byte(byte), 2)),
        letter => {
            let (control, _) = (7..).zip(b"abtnvfr").find(|(_, name)| **name == letter)?;
            Some((Unit::Byte(control), 2))
        }
    }
}

fn parse_entity(text: &[u8]) -> Option<(Unit, usize)> {
    let end = find_terminator(text, b';')?;
    let unit = match text.get(1..end)? {
        b"amp" => Unit::Byte(b'&'),
        b"apos" => Unit::Byte(b'\''),
        b"gt" => Unit::Byte(b'>'),
        b"lt" => Unit::Byte(b'<'),
        b"quot" => Unit::Byte(b'"'),
        [b'#', b'x' | b'X', digits @ ..] => parse_char(digits, 16)?,
        [b'#', digits @ ..] => parse_char(digits, 10)?,
        _ => return None,
    };
    Some((unit, end + 1))
}

fn visit_base64(text: &[u8], skipped_digits: usize, mut visit: impl FnMut(u8, Range<usize>)) {
    let digits = text.iter().enumerate().filter_map(|(position, byte)| {
        let digit = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            _ => return None,
        };
        Some((position, digit))
    });
    let (mut bits, mut bit_count, mut previous_position) = (0u16, 0, 0);
    for (position, digit) in digits.skip(skipped_digits) {
        bits = bits << 6 | u16::from(digit);
        bit_count += 6;
        if bit_count >= 8 {
            bit_count -= 8;
            let padding = text[position + 1..].iter().take(2).take_while(|byte| **byte == b'=').count();
            visit((bits >> bit_count) as u8, previous_position..position + 1 + padding);
        }
        previous_position = position;
    }
}
