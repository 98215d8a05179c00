//! Functions of maps and objects.

use std::collections::BTreeMap;

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Dict, Kind, Str, Type, Value, convert};

use super::{collection, element_type, is_ordered, outer_marks};
use crate::args::{Args, STRINGS, anything, failure, string, string_list, text_of, wrong_type};
use crate::size_limit::check_total_size;

const LISTS_BY_KEY: TypeSpec = TypeSpec::Map(&STRINGS);
const ZIPMAP: &[Param] = &[Param::new("keys", STRINGS).allow_unknown(), collection("values")];

pub static FUNCTIONS: &[Function] = &[
    Function::new("keys", &[collection("inputMap")], TypeSpec::Dynamic, keys).never_null(),
    Function::new("lookup", &[collection("inputMap"), string("key").allow_unknown()], TypeSpec::Dynamic, lookup)
        .variadic(anything("default").allow_marked()),
    Function::new("map", &[], TypeSpec::Dynamic, |_, _| Err(failure("it no longer exists; write tomap({ a = b })")))
        .variadic(anything("vals")),
    Function::new("merge", &[], TypeSpec::Dynamic, merge).variadic(anything("maps").allow_marked()).never_null(),
    Function::new("transpose", &[Param::new("values", LISTS_BY_KEY)], LISTS_BY_KEY, transpose).never_null(),
    Function::new("values", &[collection("mapping")], TypeSpec::Dynamic, values).never_null(),
    Function::new("zipmap", ZIPMAP, TypeSpec::Dynamic, zipmap).never_null(),
];

// These two look at the value first, because working out the type of an object takes a pass over it.
fn is_object(value: &Value) -> bool {
    matches!(value.kind(), Kind::Object(_)) || matches!(value.ty_ref(), Type::Object(_))
}

fn is_map(value: &Value) -> bool {
    !is_object(value) && matches!(value.ty_ref(), Type::Map(_))
}

fn require_mapping(value: &Value, position: Option<usize>) -> FunctionResult<()> {
    if is_object(value) || is_map(value) { Ok(()) } else { Err(wrong_type(position, "a map or object", value)) }
}

fn keys(_: &CallContext, args: &[Value]) -> FunctionResult {
    let map = &args[0];
    require_mapping(map, Some(0))?;
    let tuple = |names: &[Str]| Value::tuple(names.iter().cloned().map(Value::string).collect());
    let keys = match map.kind() {
        Kind::Map(dict) => string_list(dict.names().iter().map(Str::as_str)),
        Kind::Object(dict) => tuple(dict.names()),
        _ => map.ty_ref().as_object().map_or_else(|| Value::unknown(STRINGS.ty()), |object| tuple(object.names())),
    };
    Ok(keys.with_marks(map.marks()))
}

fn values(_: &CallContext, args: &[Value]) -> FunctionResult {
    let map = &args[0];
    require_mapping(map, None)?;
    let values = match map.kind() {
        Kind::Map(dict) => Value::list(element_type(map), dict.values().to_vec()),
        Kind::Object(dict) => Value::tuple(dict.values().to_vec()),
        _ if is_map(map) => Value::unknown(Type::list(element_type(map))),
        _ => Value::unknown(Type::tuple(map.ty_ref().children().iter().cloned())),
    };
    Ok(values.with_marks(map.marks()))
}

fn lookup(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (map, key) = (&args[0], args.text(1));
    if args.len() > 3 {
        return Err(failure("it takes at most three arguments"));
    }
    require_mapping(map, Some(0))?;
    let missing = || format!("there is no key {}, and no default was given", args[1].describe());
    let found = if is_map(map) {
        let ty = element_type(map);
        let unsuitable =
            |error| FunctionError::argument(2, format!("it must have the type of the map's elements: {error}"));
        let default = args.get(2).map(|default| convert(default, &ty)).transpose().map_err(unsuitable)?;
        if map.is_known() && args[1].is_known() {
            map.get(key).cloned().or(default).ok_or_else(|| FunctionError::new(missing()))?
        } else {
            Value::unknown(ty)
        }
    } else if !args[1].is_known() {
        Value::dynamic()
    } else {
        let found = if map.is_known() {
            map.get(key).or(args.get(2)).cloned()
        } else {
            let declared = map.ty_ref().as_object().and_then(|object| object.get(key).cloned());
            declared.or(args.get(2).map(Value::ty)).map(Value::unknown)
        };
        found.ok_or_else(|| FunctionError::argument(0, missing()))?
    };
    Ok(found.with_marks(map.marks()))
}

fn merge(_: &CallContext, args: &[Value]) -> FunctionResult {
    for arg in args.iter().filter(|arg| !arg.is_untyped()) {
        require_mapping(arg, None)?;
    }
    let all_alike = || args.windows(2).all(|pair| pair[0].ty_ref() == pair[1].ty_ref());
    let entries = args.iter().filter_map(Value::as_dict).flat_map(Dict::iter);
    let entries = entries.map(|(name, value)| (name.clone(), value.clone()));
    let merged = match args.first() {
        Some(first) if !args.iter().all(Value::is_known) => {
            Value::unknown(if all_alike() { first.ty() } else { merged_type(args).unwrap_or_default() })
        }
        Some(first) if is_map(first) && all_alike() => Value::map(element_type(first), entries),
        Some(first) if args.iter().all(Value::is_null) && !first.ty_ref().children().is_empty() && all_alike() => {
            return Err(failure("every argument is a null of one object type; add {} as another argument"));
        }
        _ => Value::object(entries),
    };
    Ok(merged.with_marks(outer_marks(args.iter().filter(|arg| !arg.is_null()))))
}

/// `None` if the keys of one of the arguments are unknown.
fn merged_type(args: &[Value]) -> Option<Type> {
    let mut attributes = Vec::new();
    for arg in args.iter().filter(|arg| !arg.is_null() || arg.is_untyped()) {
        match arg.ty_ref() {
            Type::Object(object) => attributes.extend(object.iter().map(|(name, ty)| (name.clone(), ty.clone()))),
            _ => attributes.extend(arg.as_dict()?.iter().map(|(name, value)| (name.clone(), value.ty()))),
        }
    }
    Some(Type::object(attributes))
}

fn transpose(call: &CallContext, args: &[Value]) -> FunctionResult {
    let Some(map) = args[0].as_dict().filter(|_| args[0].is_wholly_known()) else {
        return Ok(Value::unknown(call.return_type.clone()));
    };
    check_total_size(map.iter().map(|(key, list)| key.len().saturating_mul(list.len())))?;
    let mut keys_of: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (key, list) in map.iter() {
        if list.is_null() || list.children().iter().any(Value::is_null) {
            return Err(FunctionError::new(format!("the list for {:?} is null or holds a null", key.as_str())));
        }
        list.children().iter().for_each(|element| keys_of.entry(text_of(element)).or_default().push(key));
    }
    Ok(Value::map(STRINGS.ty(), keys_of.into_iter().map(|(text, keys)| (text.into(), string_list(keys.into_iter())))))
}

fn zipmap(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (keys, values) = (&args[0], &args[1]);
    if !is_ordered(values) {
        return Err(wrong_type(None, "a list or tuple of values", values));
    }
    if keys.children().iter().any(Value::is_null) {
        return Err(failure("a key is null"));
    }
    let names = || keys.children().iter().map(|key| Str::from(text_of(key)));
    let entries = || names().zip(values.children().iter().cloned());
    let zipped = match (values.ty_ref(), values.length_range().0) {
        (Type::List(element), _) if !keys.is_wholly_known() || !values.is_known() => {
            Value::unknown(Type::Map(element.clone()))
        }
        _ if !keys.is_wholly_known() => Value::dynamic(),
        (_, count) if count != keys.len() => {
            return Err(FunctionError::new(format!("there are {} keys but {count} values", keys.len())));
        }
        (Type::List(_), _) => Value::map(element_type(values), entries()),
        _ if values.is_known() => Value::object(entries()),
        (tuple, _) => Value::unknown(Type::object(names().zip(tuple.children().iter().cloned()))),
    };
    Ok(zipped.with_marks(values.marks()))
}
