//! The functions of the built-in provider, which turn values into HCL and back.

use terrane_diagnostics::Source;
use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec, eval_constant};
use terrane_syntax::{is_identifier, parse_file, quote};
use terrane_value::{Kind, Type, Value};

use crate::args::{Args, any, string, wrong_type};
use crate::size_limit::{check_size, measure_in_chunks};

pub fn function(name: &str) -> Option<Function> {
    const VALUE: &[Param] = &[any("value").allow_dynamic()];
    const TEXT: &[Param] = &[string("src")];
    Some(match name {
        "decode_tfvars" => Function::new("decode_tfvars", TEXT, TypeSpec::Dynamic, decode_tfvars),
        "encode_expr" => Function::new("encode_expr", VALUE, TypeSpec::String, encode_expr),
        "encode_tfvars" => Function::new("encode_tfvars", VALUE, TypeSpec::String, encode_tfvars),
        _ => return None,
    })
}

/// Writes `name = `.
pub fn write_key(name: &str, out: &mut String) {
    *out += &if is_identifier(name) { name.to_owned() } else { quote(name) };
    *out += " = ";
}

pub fn write_attribute(name: &str, value: &Value, out: &mut String) {
    write_key(name, out);
    write_value(value, out);
    out.push('\n');
}

/// Leaves indentation and alignment to the formatter.
pub fn write_value(value: &Value, out: &mut String) {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) => *out += "null",
        Kind::Bool(value) => *out += &value.to_string(),
        Kind::Number(number) => *out += &number.to_string(),
        Kind::String(text) => *out += &quote(text),
        Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
            out.push('[');
            for (index, element) in elements.iter().enumerate() {
                *out += if index == 0 { "" } else { ", " };
                write_value(element, out);
            }
            out.push(']');
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            *out += if entries.is_empty() { "{" } else { "{\n" };
            entries.iter().for_each(|(name, value)| write_attribute(name, value, out));
            out.push('}');
        }
    }
}

/// Adds the length of the formatted text of `value` to `size`. Counts quoted text, indentation and alignment.
fn add_encoded_size(value: &Value, indentation: usize, size: &mut usize) -> FunctionResult<()> {
    let measure_string = |text: &str| measure_in_chunks(text, |chunk| quote(chunk).len());
    let mut child_indentation = indentation;
    if let Some(entries) = value.as_dict() {
        child_indentation += 2;
        let key_width = entries.names().iter().map(|name| measure_string(name)).max().unwrap_or(0);
        *size = size.saturating_add(entries.len().saturating_mul(child_indentation + key_width));
    } else if let Some(text) = value.as_str() {
        *size += measure_string(text);
    }
    check_size(*size)?;
    value.children().iter().try_for_each(|child| add_encoded_size(child, child_indentation, size))
}

fn encode_expr(_: &CallContext, args: &[Value]) -> FunctionResult {
    if !args[0].is_wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    add_encoded_size(&args[0], 0, &mut 0)?;
    let mut text = String::new();
    write_attribute("x", &args[0], &mut text);
    Ok(terrane_syntax::format(&text).trim_start_matches("x = ").trim_end().into())
}

fn encode_tfvars(_: &CallContext, args: &[Value]) -> FunctionResult {
    let variables = args[0].as_dict().ok_or_else(|| wrong_type(None, "a map or object", &args[0]))?;
    if !args[0].is_wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    add_encoded_size(&args[0], 0, &mut 0)?;
    let mut text = String::new();
    for (name, value) in variables.iter() {
        if !is_identifier(name) {
            return Err(FunctionError::new(format!("{:?} is not a valid name for a variable", name.as_str())));
        }
        write_attribute(name, value, &mut text);
    }
    Ok(Value::string(terrane_syntax::format(&text)))
}

fn decode_tfvars(call: &CallContext, args: &[Value]) -> FunctionResult {
    struct Decoded(Value);

    // A source lives as long as the process, so each text is registered once.
    let decoded = call.context.cached(args.text(0), || {
        let (body, mut diagnostics) = parse_file(Source::add("<tfvars>", args.text(0)));
        let attributes = body.into_attributes(&mut diagnostics).into_iter();
        let variables =
            Value::object(attributes.filter_map(|it| Some((it.name, diagnostics.take(eval_constant(&it.expr))?))));
        let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) else {
            return Ok(Decoded(variables));
        };
        let place = error.span.map(|span| format!("{span}: ")).unwrap_or_default();
        Err(FunctionError::new(format!("{place}{}. {}", error.summary, error.detail)))
    })?;
    Ok(decoded.0.clone())
}
