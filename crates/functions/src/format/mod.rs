//! `format` and `formatlist`.

mod verb;

use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, unknown_string_with_prefix};
use terrane_value::{Type, Value};
use verb::Verb;

use crate::args::{Args, STRINGS, anything, string, textual};
use crate::collections::{is_countable, is_sequence};
use crate::encoding::check_encoded_size;
use crate::size_limit::{MAX_SINGLE_PASS_BYTES, TextBuffer, build_string, check_total_size, measure_string};

pub static FUNCTIONS: &[Function] = &[
    textual("format", &[string("format")], format).variadic(anything("args")),
    Function::new("formatlist", &[string("format")], STRINGS, formatlist).variadic(anything("args")).never_null(),
];

fn format(_: &CallContext, args: &[Value]) -> FunctionResult {
    if !args.iter().all(Value::is_wholly_known) {
        return Ok(unknown_string_with_prefix(args.text(0).split_once('%').map_or("", |(before, _)| before)));
    }
    build_string(|out| render(args.text(0), &args[1..], out))
}

fn render(template: &str, values: &[Value], out: &mut TextBuffer) -> FunctionResult<()> {
    let mut rest = template;
    let (mut next, mut used) = (0, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        out.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let refuse = |problem: String| {
            let column = template[..template.len() - after.len()].chars().count();
            FunctionError::new(format!("the verb at character {column} {problem}")).public()
        };
        let verb = Verb::parse(&mut rest).map_err(refuse)?;
        let index = verb.argument.unwrap_or(next);
        let missing = || refuse(format!("needs value number {}, but there are only {}", index + 1, values.len()));
        let value = values.get(index).ok_or_else(missing)?;
        if verb.writes_json(value) {
            check_encoded_size(value)?;
        }
        verb.write(value, out).map_err(refuse)?;
        out.check_size()?;
        (next, used) = (index + 1, used.max(index + 1));
    }
    if used < values.len() {
        return Err(FunctionError::argument(
            used + 1,
            format!("no verb in the format string uses value number {}", used + 1),
        )
        .public());
    }
    out.push_str(rest);
    Ok(())
}

fn formatlist(call: &CallContext, args: &[Value]) -> FunctionResult {
    let values = &args[1..];
    let (mut count, mut is_known) = (None, true);
    for (index, value) in values.iter().enumerate().filter(|(_, value)| !value.is_null()) {
        if value.is_untyped() || is_sequence(value) && !is_countable(value) {
            is_known = false;
        } else if is_sequence(value) && *count.get_or_insert(value.len()) != value.len() {
            let message = format!("it has {} elements, and an earlier list has {}", value.len(), count.unwrap_or(0));
            return Err(FunctionError::argument(index + 1, message));
        }
    }
    if !is_known {
        return Ok(Value::unknown(call.return_type.clone()));
    }
    let row_count = count.unwrap_or(1);
    let get_row = |index: usize| -> Vec<Value> {
        values.iter().map(|value| value.as_slice().map_or(value, |all| &all[index]).clone()).collect()
    };
    let (mut lines, mut size, mut is_measured) = (Vec::with_capacity(row_count), 0, false);
    for index in 0..row_count {
        let line = format_row(args.text(0), &get_row(index), index)?;
        size += line.size() as usize;
        lines.push(line);
        if size > MAX_SINGLE_PASS_BYTES && !is_measured {
            let remaining_rows =
                (index + 1..row_count).map(get_row).filter(|row| row.iter().all(Value::is_wholly_known));
            let remaining_sizes = remaining_rows.map(|row| measure_string(|out| render(args.text(0), &row, out)));
            check_total_size(std::iter::once(size).chain(remaining_sizes))?;
            is_measured = true;
        }
    }
    Ok(Value::list(Type::String, lines))
}

fn format_row(template: &str, row: &[Value], index: usize) -> FunctionResult {
    if !row.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown_not_null(Type::String));
    }
    build_string(|out| render(template, row, out)).map_err(|mut error| {
        error.argument = None;
        error.message = format!("for element {index}, {}", error.message);
        error
    })
}
