//! Writes JSON straight to bytes, with no tree in between.

use std::fmt::Display;
use std::io::Write;

use terrane_value::json::{Writer, write_string};
use terrane_value::{Type, Value};

use super::values::known_parts;

/// The members of an object that is being written.
pub(crate) struct Fields<'o>(&'o mut Vec<u8>);

pub(crate) fn object<T>(out: &mut Vec<u8>, members: impl FnOnce(&mut Fields) -> T) -> T {
    out.push(b'{');
    let result = members(&mut Fields(out));
    out.push(b'}');
    result
}

pub(crate) fn array<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Vec<u8>, T)) {
    out.push(b'[');
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(b']');
}

/// An object on a line of its own.
pub(crate) fn line<T>(out: &mut Vec<u8>, members: impl FnOnce(&mut Fields) -> T) -> T {
    let result = object(out, members);
    out.push(b'\n');
    result
}

/// An object with a line for each member and element.
pub(crate) fn indented(out: &mut Vec<u8>, members: impl FnOnce(&mut Fields)) {
    let mut compact = Vec::new();
    object(&mut compact, members);
    Writer::pretty(out).json(&compact);
    out.push(b'\n');
}

impl Fields<'_> {
    /// Starts a member. The caller writes its value.
    pub fn key(&mut self, name: &str) -> &mut Vec<u8> {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        write_string(name, self.0);
        self.0.push(b':');
        self.0
    }

    pub fn string(&mut self, name: &str, text: &str) {
        write_string(text, self.key(name));
    }

    pub fn display(&mut self, name: &str, text: impl Display) {
        self.string(name, &text.to_string());
    }

    /// Left out if it is absent or empty.
    pub fn optional(&mut self, name: &str, text: Option<&str>) {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.string(name, text);
        }
    }

    /// A number or a bool.
    pub fn literal(&mut self, name: &str, literal: impl Display) {
        let _ = write!(self.key(name), "{literal}");
    }

    /// Left out if it is false.
    pub fn flag(&mut self, name: &str, flag: bool) {
        if flag {
            self.literal(name, true);
        }
    }

    pub fn value(&mut self, name: &str, value: &Value) {
        known_parts(self.key(name), value);
    }

    pub fn ty(&mut self, name: &str, ty: &Type) {
        ty.write_json(self.key(name));
    }

    pub fn object<T>(&mut self, name: &str, members: impl FnOnce(&mut Fields) -> T) -> T {
        object(self.key(name), members)
    }

    /// An object that is left out if it has no members.
    pub fn section(&mut self, name: &str, members: impl FnOnce(&mut Fields)) {
        let start = self.0.len();
        if self.object(name, |fields| {
            let empty = fields.0.len();
            members(fields);
            fields.0.len() == empty
        }) {
            self.0.truncate(start);
        }
    }

    /// An array that is left out if it is empty.
    pub fn list<T>(&mut self, name: &str, items: impl IntoIterator<Item = T>, write: impl FnMut(&mut Vec<u8>, T)) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            array(self.key(name), items, write);
        }
    }

    pub fn strings(&mut self, name: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
        self.list(name, items, |out, item| write_string(item.as_ref(), out));
    }

    pub fn objects<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Fields, T),
    ) {
        self.list(name, items, |out, item| object(out, |fields| write(fields, item)));
    }

    /// An object with an object for each item, which is left out if there are none.
    pub fn named<N: AsRef<str>, T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = (N, T)>,
        mut write: impl FnMut(&mut Fields, T),
    ) {
        self.section(name, |all| {
            items.into_iter().for_each(|(name, item)| all.object(name.as_ref(), |fields| write(fields, item)));
        });
    }

    /// The members that describe an output. One that is not wholly known has neither type nor value.
    pub fn output(&mut self, sensitive: bool, value: &Value, with_value: bool) {
        self.literal("sensitive", sensitive);
        if value.is_wholly_known() {
            self.ty("type", value.ty_ref());
            if with_value {
                self.value("value", value);
            }
        }
    }
}
