//! Functions that change a value's type or its marks.

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Marks, Type, Value, convert};

use crate::args::anything;

const VALUE: &[Param] = &[anything("value").allow_marked()];

const fn converter(name: &'static str, to: TypeSpec) -> Function {
    const PARAMS: &[Param] = &[anything("v").allow_marked()];
    Function::new(name, PARAMS, to, convert_to_return_type)
}

pub static FUNCTIONS: &[Function] = &[
    Function::new("ephemeralasnull", VALUE, TypeSpec::Dynamic, |_, args| Ok(without_ephemeral(&args[0]))),
    Function::new("issensitive", VALUE, TypeSpec::Bool, issensitive),
    Function::new("nonsensitive", VALUE, TypeSpec::Dynamic, nonsensitive),
    Function::new("sensitive", VALUE, TypeSpec::Dynamic, sensitive),
    converter("tobool", TypeSpec::Bool),
    converter("tolist", TypeSpec::List(&TypeSpec::Dynamic)),
    converter("tomap", TypeSpec::Map(&TypeSpec::Dynamic)),
    converter("tonumber", TypeSpec::Number),
    converter("toset", TypeSpec::Set(&TypeSpec::Dynamic)),
    converter("tostring", TypeSpec::String),
];

fn convert_to_return_type(call: &CallContext, args: &[Value]) -> FunctionResult {
    let converted = convert(&args[0], &call.return_type).map_err(|error| FunctionError::argument(0, error))?;
    // The peers forget what was certain about an unknown argument, even the type of its elements.
    Ok(if args[0].is_known() {
        converted
    } else {
        Value::unknown(call.return_type.clone()).with_marks(args[0].marks())
    })
}

fn sensitive(_: &CallContext, args: &[Value]) -> FunctionResult {
    let marked = args[0].clone().with_marks(Marks::SENSITIVE);
    if !args[0].marks().contains(Marks::SENSITIVE) {
        marked.register_secrets();
    }
    Ok(marked)
}

fn nonsensitive(_: &CallContext, args: &[Value]) -> FunctionResult {
    let value = args[0].unmarked().with_marks(args[0].marks().without(Marks::SENSITIVE));
    value.declassify();
    Ok(value)
}

fn issensitive(_: &CallContext, args: &[Value]) -> FunctionResult {
    let is_sensitive = args[0].marks().contains(Marks::SENSITIVE);
    // An unknown value may yet turn out to be sensitive.
    Ok(if is_sensitive || args[0].is_known() { Value::bool(is_sensitive) } else { Value::unknown(Type::Bool) })
}

fn without_ephemeral(value: &Value) -> Value {
    if value.marks().contains(Marks::EPHEMERAL) {
        let blank = if value.is_known() { Value::null(value.ty()) } else { Value::unknown(value.ty()) };
        return blank.with_marks(value.marks().without(Marks::EPHEMERAL));
    }
    if value.deep_marks().contains(Marks::EPHEMERAL) { value.map_children(without_ephemeral) } else { value.clone() }
}
