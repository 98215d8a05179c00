//! Shorthands for declaring parameters, reading arguments and refusing them.

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Number, Type, Value};

pub const STRINGS: TypeSpec = TypeSpec::List(&TypeSpec::String);

pub type Implementation = fn(&CallContext, &[Value]) -> FunctionResult;

/// A function that returns a string, and never null.
pub const fn textual(name: &'static str, params: &'static [Param], run: Implementation) -> Function {
    Function::new(name, params, TypeSpec::String, run).never_null()
}

pub const fn string(name: &'static str) -> Param {
    Param::new(name, TypeSpec::String)
}

pub const fn number(name: &'static str) -> Param {
    Param::new(name, TypeSpec::Number)
}

pub const fn list(name: &'static str) -> Param {
    Param::new(name, TypeSpec::List(&TypeSpec::Dynamic))
}

pub const fn any(name: &'static str) -> Param {
    Param::new(name, TypeSpec::Dynamic)
}

/// Takes null and unknown values too, even those with no type.
pub const fn anything(name: &'static str) -> Param {
    any(name).allow_null().allow_unknown().allow_dynamic()
}

/// The text of a string that is known and not null.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Arguments that have been checked against their parameters.
pub trait Args {
    fn text(&self, position: usize) -> &str;

    fn number(&self, position: usize) -> Number;

    /// A failure is the call's. See [`Args::whole_argument`].
    fn whole(&self, position: usize) -> FunctionResult<i64> {
        let refuse = || FunctionError::new(format!("argument {} must be a whole number of 64 bits", position + 1));
        self.number(position).as_i64().ok_or_else(|| refuse().public())
    }

    /// A failure is the argument's.
    fn whole_argument(&self, position: usize) -> FunctionResult<i64> {
        self.number(position).as_i64().ok_or_else(|| bad_argument(position, "it must be a whole number of 64 bits"))
    }
}

impl Args for [Value] {
    fn text(&self, position: usize) -> &str {
        text_of(&self[position])
    }

    fn number(&self, position: usize) -> Number {
        self[position].as_number().cloned().unwrap_or(Number::from(0i64))
    }
}

/// A fixed message cannot reveal an argument, so it is shown even if one is sensitive.
pub fn failure(message: &'static str) -> FunctionError {
    FunctionError::new(message).public()
}

pub fn bad_argument(position: usize, message: &'static str) -> FunctionError {
    FunctionError::argument(position, message).public()
}

/// Says that `value` is not `wanted`. Whether that is the call's failure or an argument's is as in the peers.
pub fn wrong_type(position: Option<usize>, wanted: &str, value: &Value) -> FunctionError {
    let mut error = FunctionError::new(format!("expected {wanted}, but got {}", kind_of(value))).public();
    error.argument = position;
    error
}

/// Words for a value that show nothing of its content.
pub fn kind_of(value: &Value) -> String {
    if value.is_null() { "null".to_owned() } else { value.ty_ref().with_article() }
}

pub fn string_list<'a>(items: impl Iterator<Item = &'a str>) -> Value {
    Value::list(Type::String, items.map(Value::string).collect())
}
