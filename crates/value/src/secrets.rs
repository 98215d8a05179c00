//! Registers the sensitive parts of values, so that unmarked copies of them can be hidden when they are printed.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use terrane_diagnostics::secrets::{Context, Origin, Redactor, lock_redactor, looks_generated};

use crate::{Kind, Value};

impl Value {
    /// Registers every string and number under a mark.
    pub fn register_secrets(&self) {
        self.register_named_secrets("");
    }

    /// `name`, such as that of a variable, may show that the value is a credential.
    pub fn register_named_secrets(&self, name: &str) {
        if !self.deep_marks().is_empty() {
            register_value(&mut lock_redactor(), self, name, None);
        }
    }

    /// Registers the value of a sensitive output. An output is declared sensitive if any part of it is, and is often a
    /// whole resource, so its unmarked members are hidden in other values only if they resemble credentials.
    pub fn register_output_secrets(&self) {
        let origin = if self.is_empty() { Origin::Marked } else { Origin::Incidental };
        register_value(&mut lock_redactor(), &self.unmarked(), "", Some(origin));
    }

    /// Registers each string of this old value that `new` replaces with a copy of a secret. It is probably a copy of
    /// the previous secret, whose marked original may have left the state.
    pub fn register_rotated_secrets(&self, new: &Value) {
        register_rotated(&mut lock_redactor(), self, new);
    }

    /// Records the result of `nonsensitive()`, except for the parts that still have a mark.
    pub fn declassify(&self) {
        let mut redactor = lock_redactor();
        if !redactor.is_empty() {
            self.visit_unmarked_texts(&mut |text| redactor.declassify(text));
        }
    }

    /// Whether this collection equals a sensitive one, and has a member that is hidden in `context`. Its other members,
    /// such as a port, are then known to be copies too.
    pub fn is_copy_of_sensitive_collection(&self, context: Context) -> bool {
        let mut redactor = lock_redactor();
        redactor.has_fingerprint(self.size())
            && redactor.has_fingerprint(FxBuildHasher.hash_one(self))
            && self.contains_secret(&mut redactor, context)
    }

    /// Whether an unmarked part of this value has a secret that is hidden in `context`.
    pub fn contains_secret(&self, redactor: &mut Redactor, context: Context) -> bool {
        let mut has_secret = false;
        if !redactor.is_empty() {
            self.visit_unmarked_texts(&mut |text| {
                has_secret = has_secret || !redactor.find_matches(text, context).is_empty();
            });
        }
        has_secret
    }

    /// Calls `visit` with each string, number and key that is not under a mark.
    pub fn visit_unmarked_texts(&self, visit: &mut dyn FnMut(&str)) {
        match &self.kind {
            _ if !self.marks.is_empty() => {}
            Kind::String(text) => visit(text),
            Kind::Number(number) => visit(&number.to_string()),
            _ => {
                self.as_dict().into_iter().flat_map(|dict| dict.names().iter()).for_each(|name| visit(name));
                self.children().iter().for_each(|child| child.visit_unmarked_texts(visit));
            }
        }
    }
}

fn register_rotated(redactor: &mut Redactor, old: &Value, new: &Value) {
    if redactor.is_empty() || !new.marks.is_empty() {
        return;
    }
    if let Some((old, new)) = old.as_str().zip(new.as_str()) {
        if old != new && redactor.find_matches(new, Context::Value).covers_whole_text() {
            redactor.register(old, Origin::Marked);
        }
    } else if let Some(dict) = old.as_dict() {
        for (old, new) in dict.iter().filter_map(|(name, old)| Some((old, new.get(name)?))) {
            register_rotated(redactor, old, new);
        }
    } else {
        for (old, new) in old.children().iter().zip(new.children()) {
            register_rotated(redactor, old, new);
        }
    }
}

/// `key` is the nearest attribute name or map key, and `inherited` is the origin that an enclosing mark gives.
fn register_value(redactor: &mut Redactor, value: &Value, key: &str, inherited: Option<Origin>) {
    if inherited.is_none() && value.deep_marks().is_empty() {
        return;
    }
    let is_marked = !value.marks.is_empty();
    let origin = if is_marked { Some(Origin::Marked) } else { inherited };
    let mut register_text = |text: &str| {
        if let Some(origin) = origin {
            redactor.register(text, origin.refine(key, text));
        }
    };
    match &value.kind {
        Kind::String(text) => return register_text(text),
        Kind::Number(number) => return register_text(&number.to_string()),
        _ => {}
    }
    if is_marked && !value.is_empty() {
        // The size is cached, so it rules out most collections without hashing them.
        redactor.register_fingerprint(value.size());
        redactor.register_fingerprint(FxBuildHasher.hash_one(value));
    }
    let member_origin = if is_marked { Some(Origin::Member) } else { inherited };
    for (index, child) in value.children().iter().enumerate() {
        let name = value.as_dict().map(|dict| dict.names()[index].as_str());
        if let Some((name, origin)) = name.zip(member_origin).filter(|(name, _)| looks_generated(name)) {
            redactor.register(name, origin);
        }
        register_value(redactor, child, name.unwrap_or(key), member_origin);
    }
}
