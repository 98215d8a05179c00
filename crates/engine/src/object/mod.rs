//! What the plugin protocol says about one object's values: what to propose, what a provider may answer, and how
//! an object is kept in the state. Knows nothing of the graph.

pub mod compatible;
pub mod identity;
pub mod ignore;
pub mod proposed;
pub mod source;
pub mod stored;
#[cfg(test)]
mod tests;
pub mod valid_plan;

use terrane_value::{Marks, Path, Step, Type, Value};

/// A difference between two values that the protocol forbids.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub path: Path,
    pub expected: Value,
    pub actual: Value,
}

impl Mismatch {
    /// One line, in which `expected` and `actual` are introduced by the given words.
    pub fn describe(&self, was: &str, is: &str) -> String {
        let place = if self.path.0.is_empty() { "the object".to_owned() } else { self.path.to_string() };
        format!("{place}: {was} {}, {is} {}", self.expected.describe(), self.actual.describe())
    }
}

/// Collects mismatches during a walk over two values.
#[derive(Default)]
struct MismatchCollector {
    path: Vec<Step>,
    marks: Marks,
    found: Vec<Mismatch>,
}

impl MismatchCollector {
    /// A mark anywhere above hides both sides.
    fn within(&mut self, step: Step, parents: [&Value; 2], check: impl FnOnce(&mut MismatchCollector)) {
        let outer = self.marks;
        self.marks = outer | parents[0].marks() | parents[1].marks();
        self.path.push(step);
        check(self);
        self.path.pop();
        self.marks = outer;
    }

    fn report(&mut self, expected: &Value, actual: &Value) {
        let marks = self.marks | expected.deep_marks() | actual.deep_marks();
        let [expected, actual] = [expected, actual].map(|value| value.clone().with_marks(marks));
        self.found.push(Mismatch { path: Path(self.path.clone()), expected, actual });
    }
}

/// Whether both are known to be the same, whatever their marks. Nulls of different types are the same.
pub fn unchanged(before: &Value, after: &Value) -> bool {
    after.is_wholly_known() && (before.same_as(after) || before.equals(after).as_bool() == Some(true))
}

/// Unchanged, and sensitive in the same places.
pub fn is_identical(before: &Value, after: &Value) -> bool {
    unchanged(before, after) && before.marked_paths(Marks::SENSITIVE) == after.marked_paths(Marks::SENSITIVE)
}

/// Unchanged, apart from nulls that became empty or zero values, as the legacy SDK returns them on the first read.
pub fn is_equivalent(before: &Value, after: &Value) -> bool {
    if unchanged(before, after) {
        return true;
    }
    if before.is_null() {
        return is_zero(after);
    }
    let children = before.children();
    if children.is_empty() || children.len() != after.children().len() {
        return false;
    }
    children.iter().enumerate().all(|(index, child)| {
        let other = counterpart(before, index, after).or_else(|| after.children().get(index).filter(|_| is_set(after)));
        other.is_some_and(|other| is_equivalent(child, other))
    })
}

fn is_set(value: &Value) -> bool {
    matches!(value.ty_ref(), Type::Set(_))
}

fn is_zero(value: &Value) -> bool {
    if value.ty_ref().is_primitive() {
        return value.as_str() == Some("") || value.as_bool() == Some(false) || value.as_i64() == Some(0);
    }
    value.children().is_empty()
}

/// The element of `other` that has the same key or index as element `index` of `value`, which is not a set.
fn counterpart<'a>(value: &Value, index: usize, other: &'a Value) -> Option<&'a Value> {
    match value.as_dict() {
        Some(dict) => other.get(&dict.names()[index]),
        None => other.as_slice()?.get(index),
    }
}
