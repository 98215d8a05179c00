//! Functions that pick something out of a collection or answer a question about it.

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Bound, Number, Refinements, Type, Value, unify};

use super::{collection, convert_to, element_type, is_countable, is_ordered, is_sequence, search};
use crate::args::{Args, any, anything, failure, number, wrong_type};
use crate::strings::count_graphemes;

const BOOLS: &[Param] = &[Param::new("list", TypeSpec::List(&TypeSpec::Bool))];

pub static FUNCTIONS: &[Function] = &[
    Function::new("alltrue", BOOLS, TypeSpec::Bool, alltrue).never_null(),
    Function::new("anytrue", BOOLS, TypeSpec::Bool, anytrue).never_null(),
    Function::new("coalesce", &[], TypeSpec::Dynamic, coalesce).variadic(anything("vals")).never_null(),
    Function::new("coalescelist", &[], TypeSpec::Dynamic, coalescelist).variadic(anything("vals")).never_null(),
    Function::new("contains", &[any("list"), any("value")], TypeSpec::Bool, contains)
        .never_null()
        .described_as(TypeSpec::Dynamic),
    Function::new("element", &[collection("list"), number("index").allow_unknown()], TypeSpec::Dynamic, element),
    Function::new("index", &[any("list"), any("value")], TypeSpec::Number, index)
        .never_null()
        .described_as(TypeSpec::Dynamic),
    Function::new("length", &[collection("value").allow_dynamic()], TypeSpec::Number, length).never_null(),
    Function::new("one", &[any("list").allow_unknown()], TypeSpec::Dynamic, one),
];

fn alltrue(_: &CallContext, args: &[Value]) -> FunctionResult {
    Ok(match args[0].children().iter().find(|element| element.as_bool() != Some(true)) {
        Some(element) if !element.is_known() => Value::unknown(Type::Bool),
        other => Value::bool(other.is_none()),
    })
}

fn anytrue(_: &CallContext, args: &[Value]) -> FunctionResult {
    let found = args[0].children().iter().any(|element| element.as_bool() == Some(true));
    Ok(if found || args[0].is_wholly_known() { Value::bool(found) } else { Value::unknown(Type::Bool) })
}

fn coalesce(_: &CallContext, args: &[Value]) -> FunctionResult {
    let types: Vec<Type> = args.iter().map(Value::ty).collect();
    let ty = unify(&types).ok_or_else(|| failure("it needs arguments that convert to one type"))?;
    match args.iter().find(|arg| !arg.is_null() && arg.as_str() != Some("")) {
        Some(arg) if arg.is_known() => convert_to(arg, &ty),
        Some(_) => Ok(Value::unknown(ty)),
        None => Err(failure("every argument is null or an empty string")),
    }
}

fn coalescelist(_: &CallContext, args: &[Value]) -> FunctionResult {
    if let Some(wrong) = args.iter().take_while(|arg| arg.is_known()).find(|arg| !is_ordered(arg)) {
        return Err(wrong_type(None, "lists or tuples", wrong));
    }
    let first = args.iter().find(|arg| !arg.is_known() || !arg.is_empty());
    let first = first.ok_or_else(|| failure("no argument has any elements"))?;
    Ok(if first.is_known() { first.clone() } else { Value::dynamic() })
}

fn contains(call: &CallContext, args: &[Value]) -> FunctionResult {
    let (sequence, wanted) = (&args[0], &args[1]);
    if !is_sequence(sequence) {
        return Err(wrong_type(None, "a list, set or tuple", sequence));
    }
    if args.iter().all(Value::is_wholly_known) {
        return Ok(Value::bool(search::position(call.context, sequence, wanted).is_some()));
    }
    let mut answer = Value::bool(false);
    for equal in sequence.children().iter().map(|element| element.equals(wanted)) {
        match equal.as_bool() {
            Some(true) => return Ok(equal),
            Some(false) => {}
            None => answer = equal,
        }
    }
    Ok(answer)
}

fn element(_: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if !is_ordered(list) {
        return Err(wrong_type(None, "a list or tuple", list));
    }
    let wrapped = |length: usize| match args.whole(1)?.checked_rem_euclid(length as i64) {
        Some(index) => Ok(index as usize),
        None => Err(failure("the list is empty")),
    };
    let found = match (list.as_slice(), args[1].is_known()) {
        (Some(elements), true) => elements[wrapped(elements.len())?].clone(),
        (_, index_is_known) => Value::unknown(match list.ty_ref() {
            Type::Tuple(types) if index_is_known => types[wrapped(types.len())?].clone(),
            _ => element_type(list),
        }),
    };
    Ok(found.with_marks(list.marks()))
}

fn index(call: &CallContext, args: &[Value]) -> FunctionResult {
    let (list, wanted) = (&args[0], &args[1]);
    if !is_ordered(list) {
        return Err(wrong_type(None, "a list or tuple", list));
    }
    let position = if args.iter().all(Value::is_wholly_known) {
        search::position(call.context, list, wanted)
    } else {
        let mut answers = list.children().iter().map(|element| element.equals(wanted).as_bool()).enumerate();
        match answers.find(|(_, equal)| *equal != Some(false)) {
            Some((_, None)) => return Ok(Value::unknown(Type::Number)),
            found => found.map(|(position, _)| position),
        }
    };
    let missing = || FunctionError::new(format!("no element is {}", wanted.describe()));
    position.map(|position| Value::int(position as i64)).ok_or_else(missing)
}

fn length(_: &CallContext, args: &[Value]) -> FunctionResult {
    let value = &args[0];
    let exactly = |count| (count, Some(count));
    let (least, most) = match (value.as_str(), value.refinements()) {
        (Some(text), _) => exactly(count_graphemes(text)),
        _ if !value.is_empty() => value.length_range(),
        _ if value.is_untyped() => return Ok(Value::unknown(Type::Number).with_marks(value.marks())),
        (_, Some(limits)) if *value.ty_ref() == Type::String => (count_graphemes(&limits.prefix), None),
        _ if value.ty_ref().is_primitive() => return Err(wrong_type(None, "a string or a collection", value)),
        _ => value.length_range(),
    };
    let bound = |count: usize| Bound { number: Number::from(count as u64), inclusive: true };
    let length = if most == Some(least) {
        Value::int(least as i64)
    } else {
        let limits = Refinements { lower: Some(bound(least)), upper: most.map(bound), ..Refinements::not_null() };
        Value::refined(Type::Number, limits)
    };
    Ok(length.with_marks(value.marks()))
}

fn one(_: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if !is_sequence(list) {
        return Err(wrong_type(Some(0), "a list, set or tuple", list));
    }
    let too_many =
        |count| Err(FunctionError::argument(0, format!("it has {count} elements, and may have at most one")));
    match (list.ty_ref(), list.children()) {
        (Type::Tuple(types), _) if types.len() > 1 => too_many(types.len()),
        (ty, _) if !is_countable(list) => Ok(Value::unknown(ty.children().first().cloned().unwrap_or_default())),
        (_, []) => Ok(Value::null(element_type(list))),
        (_, [only]) => Ok(only.clone()),
        (_, many) => too_many(many.len()),
    }
}
