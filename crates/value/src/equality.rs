//! The language's `==`, and structural equality.

use std::hash::{Hash, Hasher};

use crate::types::same_names;
use crate::{Kind, Type, Value};

impl Value {
    /// The language's `==`: a bool with the marks of both sides, unknown if the answer can still go either way.
    pub fn equals(&self, other: &Value) -> Value {
        let answer = decide(self, other).map_or_else(|| Value::unknown_not_null(Type::Bool), Value::bool);
        answer.with_marks(self.deep_marks() | other.deep_marks())
    }

    /// Structural equality, ignoring marks. Unknown values of one type are the same, whatever their refinements.
    pub fn same_as(&self, other: &Value) -> bool {
        identical(self, other, false)
    }

    /// A quick test that says yes only if nothing could tell the two apart. It looks at a few elements at most.
    pub fn is_clone_of(&self, other: &Value) -> bool {
        is_clone(self, other, &mut 64)
    }
}

fn is_clone(a: &Value, b: &Value, allowance: &mut usize) -> bool {
    match (&a.kind, &b.kind) {
        _ if a.marks != b.marks || std::mem::discriminant(&a.kind) != std::mem::discriminant(&b.kind) => false,
        (Kind::String(a), Kind::String(b)) => std::ptr::eq(a.as_str(), b.as_str()) || a == b,
        (Kind::Number(a), Kind::Number(b)) => {
            a == b && a.precision() == b.precision() && a.has_minus_sign() == b.has_minus_sign()
        }
        _ if a.storage().zip(b.storage()).is_some_and(|(a, b)| std::ptr::eq(a, b)) => true,
        _ if a.children().is_empty() => a == b,
        _ => {
            let Some(left) = allowance.checked_sub(a.len()) else { return false };
            *allowance = left;
            same_keys(a, b) && a.children().iter().zip(b.children()).all(|(a, b)| is_clone(a, b, allowance))
        }
    }
}

fn decide(a: &Value, b: &Value) -> Option<bool> {
    match (a.is_known(), b.is_known()) {
        (false, false) => return None,
        (false, true) => return decide_unknown(a, b),
        (true, false) => return decide_unknown(b, a),
        (true, true) => {}
    }
    if a.is_null() || b.is_null() {
        return Some(a.is_null() && b.is_null());
    }
    if a.is_wholly_known() && b.is_wholly_known() {
        return Some(a.same_as(b));
    }
    let (a_type, b_type) = (a.ty_ref(), b.ty_ref());
    if a.summary().has_unknown_type || b.summary().has_unknown_type {
        return (!a_type.conforms_to(b_type) && !b_type.conforms_to(a_type)).then_some(false);
    }
    if a_type != b_type {
        return Some(false);
    }
    if matches!(a.kind(), Kind::Set(_)) {
        return None;
    }
    if !same_keys(a, b) {
        return Some(false);
    }
    // The first element that is not certainly equal decides.
    let mut answers = a.children().iter().zip(b.children()).map(|(a, b)| decide(a, b));
    answers.find(|answer| *answer != Some(true)).unwrap_or(Some(true))
}

fn decide_unknown(unknown: &Value, known: &Value) -> Option<bool> {
    (!unknown.could_be(known)).then_some(false)
}

fn same_keys(a: &Value, b: &Value) -> bool {
    match (a.as_dict(), b.as_dict()) {
        (Some(a), Some(b)) => same_names(a.names(), b.names()),
        _ => a.len() == b.len(),
    }
}

fn identical(a: &Value, b: &Value, exactly: bool) -> bool {
    if exactly && a.marks != b.marks {
        return false;
    }
    let same_children = || {
        std::ptr::eq(a.children(), b.children()) && !a.is_empty()
            || same_keys(a, b) && a.children().iter().zip(b.children()).all(|(a, b)| identical(a, b, exactly))
    };
    match (&a.kind, &b.kind) {
        (Kind::Null(a), Kind::Null(b)) => a == b,
        (Kind::Unknown(a), Kind::Unknown(b)) => a.ty == b.ty && (!exactly || a.refinements == b.refinements),
        (Kind::Bool(a), Kind::Bool(b)) => a == b,
        (Kind::Number(a), Kind::Number(b)) => a == b,
        (Kind::String(a), Kind::String(b)) => a == b,
        (Kind::Tuple(_), Kind::Tuple(_)) | (Kind::Object(_), Kind::Object(_)) => same_children(),
        (Kind::List(_), Kind::List(_)) | (Kind::Map(_), Kind::Map(_)) => {
            same_children() && (!a.is_empty() || a.ty_ref() == b.ty_ref())
        }
        (Kind::Set(_), Kind::Set(_)) => {
            // Elements with one sort key stay in the order in which they were added.
            let same_members = || a.is_wholly_known() && a.children().iter().all(|element| b.set_contains(element));
            a.len() == b.len() && a.ty_ref() == b.ty_ref() && (same_children() || same_members())
        }
        _ => false,
    }
}

/// Structural equality, including marks and refinements.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        identical(self, other, true)
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.kind).hash(state);
        match &self.kind {
            Kind::Null(_) | Kind::Unknown(_) => {}
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => number.hash(state),
            Kind::String(text) => text.hash(state),
            Kind::List(elements) | Kind::Tuple(elements) => elements.hash(state),
            Kind::Set(elements) => {
                let hash_of = |element| std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, element);
                elements.iter().map(hash_of).fold(0, u64::wrapping_add).hash(state);
            }
            Kind::Map(dict) | Kind::Object(dict) => (dict.names(), dict.values()).hash(state),
        }
    }
}
