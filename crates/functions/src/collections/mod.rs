//! Functions of lists, sets and maps. Most take unknown arguments, to give an unknown result the right type.

pub mod lists;
pub mod maps;
pub mod queries;
mod search;
pub mod sets;

use terrane_eval::{FunctionError, FunctionResult, Param};
use terrane_value::{Kind, Marks, Type, Value, convert};

use crate::args::any;

/// A parameter whose elements keep their own marks in the result.
const fn collection(name: &'static str) -> Param {
    any(name).allow_unknown().allow_marked()
}

fn element_type(collection: &Value) -> Type {
    collection.ty_ref().element().cloned().unwrap_or_default()
}

// These two look at the value first, because working out the type of a large tuple takes a pass over it.
fn is_ordered(value: &Value) -> bool {
    matches!(value.kind(), Kind::List(_) | Kind::Tuple(_)) || matches!(value.ty_ref(), Type::List(_) | Type::Tuple(_))
}

pub fn is_sequence(value: &Value) -> bool {
    is_ordered(value) || matches!(value.ty_ref(), Type::Set(_))
}

/// Whether the number of elements is known. Unknown elements of a set may turn out to be duplicates.
pub fn is_countable(value: &Value) -> bool {
    value.is_known() && value.length_range().0 == value.len()
}

/// The marks of `values` themselves, without those of their elements.
fn outer_marks<'a>(values: impl IntoIterator<Item = &'a Value>) -> Marks {
    values.into_iter().fold(Marks::NONE, |marks, value| marks | value.marks())
}

fn convert_to(value: &Value, ty: &Type) -> FunctionResult {
    convert(value, ty).map_err(FunctionError::new)
}
