//! Writes JSON, laid out as in a state file or on one line, and strips the layout off again.

use super::write_string;

/// Indentation stops growing here, so that the size of a file stays linear in the size of its data.
const MAX_INDENT: usize = 128;

pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    pretty: bool,
    depth: usize,
    /// Nothing has been written since the last opening bracket.
    empty: bool,
}

impl<'a> Writer<'a> {
    pub fn pretty(out: &'a mut Vec<u8>) -> Writer<'a> {
        Writer { out, pretty: true, depth: 0, empty: true }
    }

    pub fn compact(out: &'a mut Vec<u8>) -> Writer<'a> {
        Writer { pretty: false, ..Writer::pretty(out) }
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.open(b'{');
        members(self);
        self.close(b'}');
    }

    pub fn array<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.open(b'[');
        for item in items {
            self.next_item();
            write(self, item);
        }
        self.close(b']');
    }

    pub fn map<K: AsRef<str>, T>(
        &mut self,
        entries: impl IntoIterator<Item = (K, T)>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.object(|w| entries.into_iter().for_each(|(key, value)| write(w.key(key.as_ref()), value)));
    }

    pub fn key(&mut self, name: &str) -> &mut Self {
        self.next_item();
        self.string(name);
        self.colon();
        self
    }

    pub fn string(&mut self, text: &str) {
        write_string(text, self.out);
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.word(itoa::Buffer::new().format(number));
    }

    /// `true` or `null`.
    pub fn word(&mut self, word: &str) {
        self.out.extend_from_slice(word.as_bytes());
    }

    /// Copies valid JSON, in this writer's layout.
    pub fn json(&mut self, json: &[u8]) {
        let mut at = 0;
        let mut starts_item = false;
        while let Some(&byte) = json.get(at) {
            let mut end = at + 1;
            match byte {
                b' ' | b'\n' | b'\r' | b'\t' => {}
                b'}' | b']' => {
                    self.close(byte);
                    starts_item = false;
                }
                b',' => starts_item = true,
                b':' => self.colon(),
                _ => {
                    if starts_item {
                        self.next_item();
                    }
                    starts_item = matches!(byte, b'{' | b'[');
                    if starts_item {
                        self.open(byte);
                    } else {
                        end = if byte == b'"' { string_end(json, end) } else { end };
                        self.out.extend_from_slice(&json[at..end]);
                    }
                }
            }
            at = end;
        }
    }

    fn open(&mut self, bracket: u8) {
        self.out.push(bracket);
        self.depth += 1;
        self.empty = true;
    }

    fn close(&mut self, bracket: u8) {
        self.depth = self.depth.saturating_sub(1);
        if !std::mem::take(&mut self.empty) {
            self.new_line();
        }
        self.out.push(bracket);
    }

    fn next_item(&mut self) {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        self.new_line();
    }

    fn colon(&mut self) {
        self.word(if self.pretty { ": " } else { ":" });
    }

    fn new_line(&mut self) {
        if self.pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * self.depth.min(MAX_INDENT), b' ');
        }
    }
}

/// Appends valid JSON without its white space.
pub fn strip_layout(json: &str, out: &mut String) {
    let bytes = json.as_bytes();
    let (mut kept, mut at) = (0, 0);
    while let Some(&byte) = bytes.get(at) {
        if byte == b'"' {
            at = string_end(bytes, at + 1);
        } else if byte.is_ascii_whitespace() {
            out.push_str(&json[kept..at]);
            at = bytes.len() - bytes[at..].trim_ascii_start().len();
            kept = at;
        } else {
            at += 1;
        }
    }
    out.push_str(&json[kept..]);
}

/// The position after the closing quote of the string whose contents start at `at`.
fn string_end(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
}
