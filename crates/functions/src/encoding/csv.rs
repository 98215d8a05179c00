//! Reads CSV as RFC 4180 has it. A stray quote is an error, where lenient readers would guess.

use terrane_eval::FunctionResult;
use terrane_value::{Str, Type, Value};

use crate::size_limit::{VALUE_OVERHEAD_BYTES, check_size, check_total_size};

/// Outside quotes, a comma starts a field, and the end of a record accounts for its object and its first field.
pub fn check_decoded_size(text: &str) -> FunctionResult<()> {
    if check_size(text.len().saturating_mul(VALUE_OVERHEAD_BYTES)).is_ok() {
        return Ok(());
    }
    let (mut is_quoted, mut previous) = (false, b'\n');
    check_total_size(text.bytes().filter(|byte| *byte != b'\r').map(|byte| {
        is_quoted ^= byte == b'"';
        let value_count = match byte {
            b',' if !is_quoted => 1,
            b'\n' if !is_quoted && previous != b'\n' => 2,
            _ => 0,
        };
        previous = byte;
        value_count * VALUE_OVERHEAD_BYTES
    }))
}

/// A list with an object for each record after the header. An error quotes none of the text.
pub fn decode(text: &str) -> Result<Value, String> {
    let text = text.replace("\r\n", "\n");
    let text = text.strip_suffix('\r').unwrap_or(&text);
    let mut rest = text;
    let located = |rest: &str, problem: &str| {
        format!("line {}: {problem}", 1 + text[..text.len() - rest.len()].matches('\n').count())
    };
    let mut next = || record(&mut rest).map(|fields| fields.map(|fields| (fields, rest))).map_err(|e| located(rest, e));

    let (header, _) = next()?.ok_or("there is no header line")?;
    let columns = Value::object(header.iter().cloned().zip((0..).map(Value::int)));
    let Some(columns) = columns.as_dict().filter(|columns| columns.len() == header.len()) else {
        return Err("two columns in the header have the same name".into());
    };
    let order: Vec<usize> = columns.values().iter().filter_map(Value::as_i64).map(|index| index as usize).collect();
    let mut rows = Vec::new();
    while let Some((fields, rest)) = next()? {
        if fields.len() != header.len() {
            return Err(located(
                rest,
                &format!("the header has {} fields, and this has {}", header.len(), fields.len()),
            ));
        }
        let values = order.iter().map(|index| Value::string(fields[*index].clone())).collect();
        rows.push(Value::object_with_names(columns.names().clone(), values));
    }
    Ok(Value::list(Type::object(header.into_iter().map(|name| (name, Type::String))), rows))
}

/// Skips blank lines, and stops before the record's line break.
fn record(rest: &mut &str) -> Result<Option<Vec<Str>>, &'static str> {
    *rest = rest.trim_start_matches('\n');
    if rest.is_empty() {
        return Ok(None);
    }
    let mut fields = vec![field(rest)?];
    while let Some(after) = rest.strip_prefix(',') {
        *rest = after;
        fields.push(field(rest)?);
    }
    if rest.starts_with(|c| c != '\n') {
        return Err("quotes must enclose a whole field, and be doubled inside it");
    }
    Ok(Some(fields))
}

fn field(rest: &mut &str) -> Result<Str, &'static str> {
    if !rest.starts_with('"') {
        let (field, after) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
        *rest = after;
        return Ok(field.into());
    }
    let mut field = Str::new();
    loop {
        let (part, after) = rest[1..].split_once('"').ok_or("a quote is never closed")?;
        field.push_str(part);
        *rest = after;
        if !rest.starts_with('"') {
            return Ok(field);
        }
        field.push('"');
    }
}
