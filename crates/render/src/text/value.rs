//! Values and types in the language's own syntax, for `output` and `console`.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;
use terrane_diagnostics::Diagnostic;
use terrane_diagnostics::secrets::{Context, PLACEHOLDER};
use terrane_state::Output;
use terrane_value::{Kind, Marks, Str, Type, Value, quote_like_go};

use crate::Style;
use crate::secrets::CopyFilter;

/// `name = value` lines, with sensitive values hidden.
pub fn outputs(out: &mut String, outputs: &BTreeMap<Str, Output>, style: Style) {
    let filter = CopyFilter::new(style, Context::Value);
    for (name, output) in outputs {
        out.extend([name, " = "]);
        if output.sensitive {
            out.push_str("<sensitive>")
        } else {
            write_value(out, &output.value, 0, filter)
        }
        out.push('\n');
    }
}

/// `output -raw`.
pub fn raw_output(name: &str, value: &Value) -> Result<String, Diagnostic> {
    let problem = match value.kind() {
        Kind::String(text) => return Ok(text.to_string()),
        Kind::Number(number) => return Ok(number.to_string()),
        Kind::Bool(flag) => return Ok(flag.to_string()),
        Kind::Null(_) => "null".to_owned(),
        _ => value.ty_ref().with_article(),
    };
    Err(Diagnostic::error("Unsupported value for raw output")
        .detail(format!("-raw prints a string, a number or a bool, but the output \"{name}\" is {problem}."))
        .help("Use -json instead."))
}

/// For `console` and `output NAME`. Adds no line break.
pub fn value(value: &Value, style: Style) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0, CopyFilter::new(style, Context::Value));
    out
}

fn next_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}

fn write_value(out: &mut String, value: &Value, indent: usize, filter: CopyFilter) {
    match value.kind() {
        Kind::Unknown(_) => out.push_str("(known after apply)"),
        _ if value.marks().contains(Marks::SENSITIVE) => out.push_str(PLACEHOLDER),
        _ if value.marks().contains(Marks::EPHEMERAL) => out.push_str("(ephemeral value)"),
        _ if filter.hides_value(value) => out.push_str(PLACEHOLDER),
        Kind::Null(ty) => out.push_str(&typed_null(ty)),
        Kind::Bool(flag) => _ = write!(out, "{flag}"),
        Kind::Number(number) => _ = write!(out, "{number}"),
        Kind::String(text) => match filter.find_matches(text) {
            matches if matches.covers_whole_text() => out.push_str(PLACEHOLDER),
            matches if text.contains('\n') => heredoc(out, &matches.redact(), indent),
            matches => quote_like_go(&matches.redact(), out),
        },
        Kind::Tuple(_) | Kind::Object(_) => children(out, value, indent, filter),
        Kind::List(_) | Kind::Set(_) | Kind::Map(_) => {
            out.extend(["to", value.ty_ref().keyword(), "("]);
            children(out, value, indent, filter);
            out.push(')');
        }
    }
}

fn typed_null(ty: &Type) -> String {
    match ty.element() {
        Some(element) => format!("to{}(null) /* of {} */", ty.keyword(), element.friendly_name()),
        None if ty.is_dynamic() => "null".to_owned(),
        None if ty.is_primitive() => format!("to{}(null)", ty.keyword()),
        None => format!("null /* {} */", ty.keyword()),
    }
}

fn heredoc(out: &mut String, text: &str, indent: usize) {
    let taken: FxHashSet<&str> = text.split('\n').map(str::trim).filter(|line| line.starts_with("EOT")).collect();
    let mut delimiter = "EOT".to_owned();
    while taken.contains(delimiter.as_str()) {
        delimiter.push('_');
    }
    out.extend([if indent > 0 { "<<-" } else { "<<" }, &delimiter]);
    for line in text.split('\n').chain([delimiter.as_str()]) {
        next_line(out, indent);
        out.push_str(line);
    }
}

fn children(out: &mut String, value: &Value, indent: usize, filter: CopyFilter) {
    let dict = value.as_dict();
    out.push(if dict.is_some() { '{' } else { '[' });
    for (index, child) in value.children().iter().enumerate() {
        next_line(out, indent + 2);
        if let Some(dict) = dict {
            quote_like_go(&filter.redact(&dict.names()[index]), out);
            out.push_str(" = ");
        }
        write_value(out, child, indent + 2, filter);
        if dict.is_none() {
            out.push(',');
        }
    }
    if !value.is_empty() {
        next_line(out, indent);
    }
    out.push(if dict.is_some() { '}' } else { ']' });
}

/// For the console's `type()`. Adds no line break.
pub fn type_name(ty: &Type) -> String {
    let mut out = String::new();
    write_type(&mut out, ty, 0);
    out
}

fn write_type(out: &mut String, ty: &Type, indent: usize) {
    out.push_str(ty.keyword());
    let (open, close) = match ty {
        Type::Object(_) => ("({", "})"),
        Type::Tuple(_) => ("([", "])"),
        Type::List(_) | Type::Set(_) | Type::Map(_) => ("(", ")"),
        _ => return,
    };
    out.push_str(open);
    if let Some(element) = ty.element().filter(|element| element.children().is_empty()) {
        write_type(out, element, indent);
    } else if !ty.children().is_empty() {
        for (index, child) in ty.children().iter().enumerate() {
            next_line(out, indent + 4);
            if let Some(name) = ty.as_object().map(|object| &object.names()[index]) {
                if terrane_syntax::is_identifier(name) {
                    out.push_str(name)
                } else {
                    quote_like_go(name, out)
                }
                out.push_str(": ");
            }
            write_type(out, child, indent + 4);
            out.push(',');
        }
        next_line(out, indent);
    }
    out.push_str(close);
}
