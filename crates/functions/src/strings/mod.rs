//! Functions of strings.

mod unicode;

use terrane_eval::{CallContext, Function, FunctionResult, Param, TypeSpec};
use terrane_value::{Type, Value};
pub use unicode::{count_graphemes, split_after};

use crate::args::{Args, STRINGS, bad_argument, failure, number, string, string_list, text_of, textual};
use crate::size_limit::{VALUE_OVERHEAD_BYTES, check_size, check_total_size};

pub const STR: &[Param] = &[string("str")];

pub static FUNCTIONS: &[Function] = &[
    textual("chomp", STR, |_, args| Ok(args.text(0).trim_end_matches(['\r', '\n']).into())),
    textual("indent", &[number("spaces"), string("str")], indent),
    textual("join", &[string("separator")], join).variadic(Param::new("lists", STRINGS)),
    textual("lower", STR, |_, args| Ok(recased(args.text(0), str::to_ascii_lowercase, unicode::to_lower))),
    textual("replace", &[string("str"), string("substr"), string("replace")], replace),
    textual("strrev", STR, strrev),
    textual("substr", &[string("str"), number("offset"), number("length")], substr),
    textual("title", STR, title),
    textual("trim", &[string("str"), string("cutset")], |_, args| {
        Ok(args.text(0).trim_matches(|c| args.text(1).contains(c)).into())
    }),
    textual("trimprefix", &[string("str"), string("prefix")], |_, args| {
        Ok(args.text(0).strip_prefix(args.text(1)).map_or_else(|| args[0].clone(), Value::string))
    }),
    textual("trimspace", STR, |_, args| Ok(args.text(0).trim().into())),
    textual("trimsuffix", &[string("str"), string("suffix")], |_, args| {
        Ok(args.text(0).strip_suffix(args.text(1)).map_or_else(|| args[0].clone(), Value::string))
    }),
    textual("upper", STR, |_, args| Ok(recased(args.text(0), str::to_ascii_uppercase, unicode::to_upper))),
    Function::new("endswith", &[string("str"), string("suffix")], TypeSpec::Bool, |_, args| {
        Ok(args.text(0).ends_with(args.text(1)).into())
    })
    .never_null(),
    Function::new("split", &[string("separator"), string("str")], STRINGS, split).never_null(),
    Function::new("startswith", &[string("str").allow_unknown(), string("prefix")], TypeSpec::Bool, startswith)
        .never_null(),
    Function::new("strcontains", &[string("str"), string("substr")], TypeSpec::Bool, |_, args| {
        Ok(args.text(0).contains(args.text(1)).into())
    }),
];

fn recased(text: &str, ascii: fn(&str) -> String, general: fn(char) -> char) -> Value {
    Value::string(if text.is_ascii() { ascii(text) } else { text.chars().map(general).collect() })
}

fn replace_text(text: &str, from: &str, to: &str) -> FunctionResult {
    // Counting the matches is worth a second pass only if the result could be too large.
    if to.len() > from.len() && check_size((text.len() + 1).saturating_mul(to.len() + 1)).is_err() {
        check_total_size(text.matches(from).map(|_| to.len() - from.len()).chain([text.len()]))?;
    }
    Ok(Value::string(text.replace(from, to)))
}

fn replace(call: &CallContext, args: &[Value]) -> FunctionResult {
    match args.text(1).strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(pattern) => crate::regex::replace(call, args.text(0), pattern, args.text(2)),
        None => replace_text(args.text(0), args.text(1), args.text(2)),
    }
}

fn indent(_: &CallContext, args: &[Value]) -> FunctionResult {
    let spaces = usize::try_from(args.whole(0)?).map_err(|_| failure("the number of spaces must not be negative"))?;
    check_size(spaces.saturating_mul(args.text(1).matches('\n').count()).saturating_add(args.text(1).len()))?;
    let mut lines = args.text(1).split('\n');
    let first = lines.next().unwrap_or_default().to_owned();
    Ok(Value::string(lines.fold(first, |text, line| text + "\n" + &" ".repeat(spaces) + line)))
}

fn join(_: &CallContext, args: &[Value]) -> FunctionResult {
    let lists = &args[1..];
    if lists.is_empty() {
        return Err(failure("it needs a list after the separator"));
    }
    if !lists.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(Type::String));
    }
    if let Some(index) = lists.iter().position(|list| list.children().iter().any(Value::is_null)) {
        return Err(bad_argument(index + 1, "an element is null; compact() removes those"));
    }
    let parts = lists.iter().flat_map(Value::children).map(text_of);
    check_total_size(parts.clone().map(|part| part.len() + args.text(0).len()).skip(1))?;
    Ok(Value::string(parts.collect::<Vec<_>>().join(args.text(0))))
}

fn split(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (separator, text) = (args.text(0), args.text(1));
    let parts = || text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    check_total_size(parts().map(|part| VALUE_OVERHEAD_BYTES + part.len()))?;
    Ok(string_list(parts()))
}

fn startswith(_: &CallContext, args: &[Value]) -> FunctionResult {
    let wanted = args.text(1);
    Ok(match args[0].refinements() {
        Some(limits) if limits.prefix.len() < wanted.len() => Value::unknown(Type::Bool),
        Some(limits) => limits.prefix.starts_with(wanted).into(),
        None => args.text(0).starts_with(wanted).into(),
    })
}

fn strrev(_: &CallContext, args: &[Value]) -> FunctionResult {
    let text = args.text(0);
    let (mut reversed, mut end) = (vec![0; text.len()], text.len());
    for grapheme in unicode::graphemes(text) {
        reversed[end - grapheme.len()..end].copy_from_slice(grapheme.as_bytes());
        end -= grapheme.len();
    }
    crate::encoding::utf8(reversed)
}

fn substr(_: &CallContext, args: &[Value]) -> FunctionResult {
    let (text, offset, length) = (args.text(0), args.whole(1)?, args.whole(2)?);
    let start = if offset < 0 { (count_graphemes(text) as i64 + offset).max(0) } else { offset };
    let rest = split_after(text, start as usize).1;
    // After a negative offset, the peers take a length of zero to mean the rest too.
    Ok(if length < 0 || length == 0 && offset < 0 { rest } else { split_after(rest, length as usize).0 }.into())
}

fn title(_: &CallContext, args: &[Value]) -> FunctionResult {
    let mut starts_word = true;
    let titled = args.text(0).chars().map(|c| {
        let separates = if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
        if std::mem::replace(&mut starts_word, separates) { unicode::to_title(c) } else { c }
    });
    Ok(Value::string(titled.collect::<String>()))
}
