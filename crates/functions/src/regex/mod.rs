//! `regex`, `regexall`, and the form of `replace` that takes a pattern.

mod dialect;

use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use terrane_eval::{CallContext, Function, FunctionError, FunctionResult, Param, TypeSpec};
use terrane_value::{Type, Value};

use crate::args::{Args, bad_argument, string};
use crate::size_limit::{TextBuffer, build_string, check_total_size, collect_elements};

/// The memory that one compiled pattern may take. `\pL{1,255}` alone needs more than the library's default.
const MAX_COMPILED_SIZE: usize = 256 << 20;

const PARAMS: &[Param] = &[string("pattern"), string("string").allow_unknown()];

pub static FUNCTIONS: &[Function] = &[
    Function::new("regex", PARAMS, TypeSpec::Dynamic, first_match).never_null(),
    Function::new("regexall", PARAMS, TypeSpec::List(&TypeSpec::Dynamic), all_matches).never_null(),
];

struct Pattern {
    regex: Regex,
    /// The name of each capture group, or an empty string.
    groups: Vec<String>,
}

impl Pattern {
    fn compile(call: &CallContext, source: &str) -> Result<Rc<Pattern>, String> {
        let compiled = call.context.cached(source, || {
            let dialect::Translation { pattern, groups } = dialect::translate(source)?;
            match RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_SIZE).build() {
                Ok(regex) => Ok(Pattern { regex, groups }),
                Err(regex::Error::Syntax(_)) => Err("it names an unknown Unicode class, or nests too deeply"),
                Err(_) => Err("it is too large"),
            }
        });
        compiled.map_err(|problem| format!("the regular expression is not valid: {problem}"))
    }

    /// The first argument, if its groups are all named or all unnamed.
    fn for_extracting(call: &CallContext, args: &[Value]) -> FunctionResult<Rc<Pattern>> {
        let pattern =
            Pattern::compile(call, args.text(0)).map_err(|error| FunctionError::argument(0, error).public())?;
        if pattern.groups.windows(2).any(|pair| pair[0].is_empty() != pair[1].is_empty()) {
            return Err(bad_argument(0, "either all of its capture groups must have names, or none; use (?:...)"));
        }
        Ok(pattern)
    }

    /// A string, tuple or object, with the text of each group that `group` gives.
    fn result(&self, group: impl Fn(usize) -> Value) -> Value {
        let groups = (1..=self.groups.len()).map(&group);
        match self.groups.first() {
            None => group(0),
            Some(name) if name.is_empty() => Value::tuple(groups.collect()),
            Some(_) => Value::object(self.groups.iter().map(Into::into).zip(groups)),
        }
    }

    fn result_type(&self) -> Type {
        self.result(|_| Value::null(Type::String)).ty()
    }

    fn extract(&self, captures: &Captures) -> FunctionResult {
        check_total_size(captures.iter().skip(1).flatten().map(|group| group.len()))?;
        Ok(self.result(|index| captures.get(index).map_or(Value::null(Type::String), |group| group.as_str().into())))
    }

    /// The text of the group that `$name` means. A name that means none stands for nothing.
    fn group<'a>(&self, captures: &Captures<'a>, name: &str) -> Option<&'a str> {
        let found = match name.parse() {
            Ok(index) if name == "0" || !name.starts_with('0') => captures.get(index),
            _ => (1..).zip(&self.groups).filter(|(_, group)| *group == name).find_map(|(index, _)| captures.get(index)),
        };
        found.map(|found| found.as_str())
    }

    fn expand(&self, captures: &Captures, mut template: &str, out: &mut TextBuffer) -> FunctionResult<()> {
        while let Some((literal, after)) = template.split_once('$') {
            out.push_str(literal);
            let (text, rest) = match reference(after) {
                Some((name, rest)) => (self.group(captures, name).unwrap_or_default(), rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            out.push_str(text);
            out.check_size()?;
            template = rest;
        }
        out.push_str(template);
        out.check_size()
    }
}

/// Splits off the `name` or `{name}` that follows a `$`.
fn reference(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('{');
    let start = inside.unwrap_or(text);
    let (name, rest) = start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
    (!name.is_empty()).then_some((name, if inside.is_some() { rest.strip_prefix('}')? } else { rest }))
}

fn first_match(call: &CallContext, args: &[Value]) -> FunctionResult {
    let pattern = Pattern::for_extracting(call, args)?;
    let Some(text) = args[1].as_str() else { return Ok(Value::unknown(pattern.result_type())) };
    let no_match = || FunctionError::new(format!("the pattern matches no part of {}", args[1].describe()));
    pattern.extract(&pattern.regex.captures(text).ok_or_else(no_match)?)
}

fn all_matches(call: &CallContext, args: &[Value]) -> FunctionResult {
    let pattern = Pattern::for_extracting(call, args)?;
    let Some(text) = args[1].as_str() else { return Ok(Value::unknown(Type::list(pattern.result_type()))) };
    let matches = collect_elements(|| pattern.regex.captures_iter(text).map(|captures| pattern.extract(&captures)))?;
    Ok(Value::list(pattern.result_type(), matches))
}

pub fn replace(call: &CallContext, text: &str, pattern: &str, template: &str) -> FunctionResult {
    let pattern = Pattern::compile(call, pattern).map_err(|error| FunctionError::new(error).public())?;
    build_string(|out| {
        let mut copied_length = 0;
        if template.contains('$') {
            for captures in pattern.regex.captures_iter(text) {
                out.push_str(&text[copied_length..captures.get_match().start()]);
                pattern.expand(&captures, template, out)?;
                copied_length = captures.get_match().end();
            }
        } else {
            for matched in pattern.regex.find_iter(text) {
                out.push_str(&text[copied_length..matched.start()]);
                out.push_str(template);
                out.check_size()?;
                copied_length = matched.end();
            }
        }
        out.push_str(&text[copied_length..]);
        Ok(())
    })
}
