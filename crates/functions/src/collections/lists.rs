//! Functions that make a list or tuple out of others.

use rustc_hash::FxHashSet;
use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Kind, Marks, Refinements, Type, Value, unify};

use super::{collection, convert_to, element_type, is_countable, is_ordered, is_sequence, outer_marks};
use crate::args::{Args, STRINGS, anything, bad_argument, failure, list, number, text_of, wrong_type};
use crate::size_limit::check_total_size;

const SLICE: &[Param] =
    &[collection("list"), number("start_index").allow_unknown(), number("end_index").allow_unknown()];
const CHUNKLIST: &[Param] = &[list("list").allow_unknown().allow_marked(), number("size").allow_unknown()];

pub static FUNCTIONS: &[Function] = &[
    Function::new("chunklist", CHUNKLIST, TypeSpec::Dynamic, chunklist)
        .never_null()
        .described_as(TypeSpec::List(&TypeSpec::List(&TypeSpec::Dynamic))),
    Function::new("compact", &[Param::new("list", STRINGS)], STRINGS, compact).never_null(),
    Function::new("concat", &[], TypeSpec::Dynamic, concat).variadic(collection("seqs")).never_null(),
    Function::new("distinct", &[list("list")], TypeSpec::Dynamic, distinct)
        .return_type(type_of_first)
        .never_null()
        .described_as(TypeSpec::List(&TypeSpec::Dynamic)),
    Function::new("flatten", &[collection("list")], TypeSpec::Dynamic, flatten).never_null(),
    Function::new("list", &[], TypeSpec::Dynamic, |_, _| Err(failure("it no longer exists; write tolist([a, b])")))
        .variadic(anything("vals")),
    Function::new("matchkeys", &[list("values"), list("keys"), list("searchset")], TypeSpec::Dynamic, matchkeys)
        .return_type(|call, args| key_type(args).and(type_of_first(call, args)))
        .never_null()
        .described_as(TypeSpec::List(&TypeSpec::Dynamic)),
    Function::new("reverse", &[collection("list")], TypeSpec::Dynamic, reverse).never_null(),
    Function::new("slice", SLICE, TypeSpec::Dynamic, slice).never_null(),
    Function::new("sort", &[Param::new("list", STRINGS).allow_unknown()], STRINGS, sort).never_null(),
];

fn type_of_first(_: &CallContext, args: &[Value]) -> FunctionResult<Type> {
    Ok(args[0].ty())
}

/// A tuple if `original` is one, and otherwise a list of its element type. It has the marks of `original`.
fn rebuilt(original: &Value, elements: Vec<Value>) -> Value {
    match original.kind() {
        Kind::Tuple(_) => Value::tuple(elements),
        _ => Value::list(element_type(original), elements),
    }
    .with_marks(original.marks())
}

fn chunklist(_: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if !args.iter().all(Value::is_known) {
        return Ok(Value::unknown(Type::list(list.ty())).with_marks(list.marks()));
    }
    let size = usize::try_from(args.whole(1)?).map_err(|_| failure("the size must not be negative"))?;
    let chunks = list.children().chunks(if size == 0 { usize::MAX } else { size });
    let chunks = chunks.map(|chunk| Value::list(element_type(list), chunk.to_vec()));
    Ok(Value::list(list.ty(), chunks.collect()).with_marks(list.marks()))
}

fn compact(call: &CallContext, args: &[Value]) -> FunctionResult {
    if !args[0].is_wholly_known() {
        return Ok(Value::unknown(call.return_type.clone()));
    }
    Ok(rebuilt(&args[0], args[0].children().iter().filter(|element| !text_of(element).is_empty()).cloned().collect()))
}

fn concat(_: &CallContext, args: &[Value]) -> FunctionResult {
    if args.is_empty() {
        return Err(failure("it needs at least one argument"));
    }
    if let Some(position) = args.iter().position(|arg| !is_ordered(arg)) {
        return Err(wrong_type(Some(position), "a list or tuple", &args[position]));
    }
    check_total_size(args.iter().map(|arg| arg.size() as usize))?;
    let is_list = |arg: &Value| !matches!(arg.kind(), Kind::Tuple(_)) && matches!(arg.ty_ref(), Type::List(_));
    let types: Option<Vec<Type>> = args.iter().map(|arg| is_list(arg).then(|| arg.ty())).collect();
    let joined = match (types.and_then(|types| unify(&types)), args.iter().all(Value::is_known)) {
        (Some(ty), true) => {
            let lists = args.iter().map(|arg| convert_to(arg, &ty)).collect::<FunctionResult<Vec<_>>>()?;
            Value::list(ty.element().cloned().unwrap_or_default(), all_elements(&lists))
        }
        (Some(ty), false) => Value::unknown(ty),
        (None, true) => Value::tuple(all_elements(args)),
        (None, false) => Value::unknown(joined_tuple_type(args).unwrap_or_default()),
    };
    Ok(joined.with_marks(outer_marks(args)))
}

fn all_elements(sequences: &[Value]) -> Vec<Value> {
    sequences.iter().map(Value::children).collect::<Vec<_>>().concat()
}

/// `None` if the length of one of the sequences is unknown.
fn joined_tuple_type(sequences: &[Value]) -> Option<Type> {
    let mut types = Vec::new();
    for sequence in sequences {
        match sequence.ty_ref() {
            Type::Tuple(elements) => types.extend_from_slice(elements),
            _ => types.extend(sequence.as_slice()?.iter().map(Value::ty)),
        }
    }
    Some(Type::tuple(types))
}

fn distinct(call: &CallContext, args: &[Value]) -> FunctionResult {
    if !args[0].is_wholly_known() {
        return Ok(Value::unknown(call.return_type.clone()));
    }
    let mut seen = FxHashSet::default();
    Ok(rebuilt(&args[0], args[0].children().iter().filter(|element| seen.insert(*element)).cloned().collect()))
}

fn flatten(_: &CallContext, args: &[Value]) -> FunctionResult {
    /// Tells whether the number of elements is known.
    fn gather(value: &Value, flat: &mut Vec<Value>, marks: &mut Marks) -> bool {
        let is_nested =
            if value.is_known() { value.as_slice().is_some() } else { value.is_untyped() || is_sequence(value) };
        if !is_nested {
            flat.push(value.clone());
            return true;
        }
        *marks |= value.marks();
        value.children().iter().fold(is_countable(value), |known, element| gather(element, flat, marks) && known)
    }

    if !is_sequence(&args[0]) {
        return Err(wrong_type(None, "a list, set or tuple", &args[0]));
    }
    let (mut flat, mut marks) = (Vec::new(), Marks::NONE);
    let is_known = gather(&args[0], &mut flat, &mut marks);
    Ok(if is_known { Value::tuple(flat) } else { Value::dynamic() }.with_marks(marks))
}

fn key_type(args: &[Value]) -> FunctionResult<Type> {
    unify(&[args[1].ty(), args[2].ty()]).ok_or_else(|| failure("the keys and the search set must convert to one type"))
}

fn matchkeys(call: &CallContext, args: &[Value]) -> FunctionResult {
    let ty = key_type(args)?;
    let (values, keys, wanted) = (&args[0], convert_to(&args[1], &ty)?, convert_to(&args[2], &ty)?);
    if values.len() != keys.len() {
        return Err(FunctionError::new(format!("there are {} values but {} keys", values.len(), keys.len())));
    }
    if !wanted.is_empty() && !args.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(call.return_type.clone()));
    }
    let wanted: FxHashSet<&Value> = wanted.children().iter().collect();
    let matching = values.children().iter().zip(keys.children()).filter(|(_, key)| wanted.contains(key));
    Ok(rebuilt(values, matching.map(|(value, _)| value.clone()).collect()))
}

fn reverse(_: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if let Some(elements) = list.as_slice() {
        return Ok(rebuilt(list, elements.iter().rev().cloned().collect()));
    }
    let ty = match list.ty_ref() {
        Type::Tuple(types) => Type::tuple(types.iter().rev().cloned()),
        Type::List(element) | Type::Set(element) => Type::List(element.clone()),
        _ => return Err(wrong_type(Some(0), "a list, set or tuple", list)),
    };
    Ok(Value::unknown(ty).with_marks(list.marks()))
}

fn slice(_: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if !is_ordered(list) {
        return Err(wrong_type(Some(0), "a list or tuple", list));
    }
    let has_length = list.is_known() || matches!(list.ty_ref(), Type::Tuple(_));
    let length = if has_length { list.length_range().0 } else { usize::MAX };
    let index = |position: usize| match usize::try_from(args.whole_argument(position)?) {
        Ok(index) if index <= length => Ok(index),
        Ok(_) => Err(FunctionError::argument(position, format!("it must not be over the list's length, {length}"))),
        Err(_) => Err(bad_argument(position, "it must not be negative")),
    };
    let [start, end] = [1, 2].map(|position| args[position].is_known().then(|| index(position)).transpose());
    let range = start?.zip(end?).map(|(start, end)| start..end);
    let ty = match (range, list.as_slice()) {
        (Some(range), _) if range.start > range.end => {
            return Err(bad_argument(1, "it must not be over the end index"));
        }
        (Some(range), Some(elements)) => return Ok(rebuilt(list, elements[range].to_vec())),
        (range, _) => match list.ty_ref() {
            Type::Tuple(types) => range.map_or(Type::Dynamic, |range| Type::tuple(types[range].iter().cloned())),
            other => other.clone(),
        },
    };
    Ok(Value::unknown(ty).with_marks(list.marks()))
}

fn sort(call: &CallContext, args: &[Value]) -> FunctionResult {
    let list = &args[0];
    if !list.is_wholly_known() {
        let (least, most) = list.length_range();
        return Ok(Value::refined(call.return_type.clone(), Refinements::not_null().with_length(least, most)));
    }
    if list.children().iter().any(Value::is_null) {
        return Err(failure("a null element cannot be sorted; compact() removes them"));
    }
    let mut elements = list.children().to_vec();
    elements.sort_unstable_by(|a, b| text_of(a).cmp(text_of(b)));
    Ok(rebuilt(list, elements))
}
