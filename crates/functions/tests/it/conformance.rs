//! Evaluates the recorded cases of `acceptance/conformance/expressions` in process, as a plan would.
//! `corners.jsonl`, beside this file, has more of them; `record-expressions` refreshes it.
//!
//! `CASES=yaml,sets` selects the files whose names contain one of those words. A path to a file of cases works too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_diagnostics::{Diagnostic, Diagnostics, Source};
use terrane_eval::{Context, Evaluator, Function, Phase, Scope, eval_constant, type_constraint};
use terrane_syntax::{Expr, StepKind, Traversal, parse_expression, parse_file};
use terrane_value::{Marks, Str, Type, Value, convert, json};

fn suite() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../acceptance/conformance/expressions").canonicalize().unwrap()
}

/// Stands for whatever the engine makes of a reference. Only `test_expressions.py` checks such cases.
const NEEDS_ENGINE: &str = "Reference that only the engine resolves";

/// Values by their two-part names, such as `var.x`.
struct Module(BTreeMap<String, Value>);

impl Scope for Module {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let Some(StepKind::Attr(name)) = traversal.steps.first().map(|step| &step.kind) else {
            return Err(Diagnostic::error("Invalid reference"));
        };
        let undeclared = match traversal.root.as_str() {
            "var" => "Reference to undeclared input variable",
            "local" => "Reference to undeclared local value",
            "count" | "data" | "each" | "module" | "path" | "self" | "terraform" => NEEDS_ENGINE,
            _ => "Reference to undeclared resource",
        };
        let value = self.0.get(&format!("{}.{name}", traversal.root));
        value.map(|value| (value.clone(), 1)).ok_or_else(|| Diagnostic::error(undeclared))
    }

    fn function(&self, name: &str) -> Option<Arc<Function>> {
        terrane_functions::terraform_provider_function(name.strip_prefix("provider::terraform::")?)
    }
}

fn parse(text: &str) -> Result<Expr, Diagnostics> {
    let (expr, diagnostics) = parse_expression(Source::add("argument", text));
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(expr) }
}

fn unknowns() -> Value {
    let ty = "object({string = string, number = number, bool = bool, any = any, tuple = tuple([string, number]),
        object = object({a = string, b = number}), list = list(string), set = set(string), map = map(string),
        objects = list(object({id = string}))})";
    Value::unknown(type_constraint(&parse(ty).unwrap()).unwrap().0)
}

/// `arguments` holds the source text of each argument of a `variable` block.
fn variable(arguments: &Value) -> Result<Value, Diagnostics> {
    let source = |name| arguments.get(name).and_then(Value::as_str);
    let (ty, defaults) = source("type").map_or(Ok((Type::Dynamic, None)), |text| type_constraint(&parse(text)?))?;
    let given = eval_constant(&parse(source("default").unwrap_or("null"))?)?;
    let given = defaults.map_or(given.clone(), |defaults| defaults.apply(&given));
    let invalid = || Diagnostics::from(Diagnostic::error("Invalid default value for variable"));
    let mut value = convert(&given, &ty).map_err(|_| invalid())?;
    if value.is_null() && source("nullable") == Some("false") {
        return Err(invalid());
    }
    for (name, mark) in [("sensitive", Marks::SENSITIVE), ("ephemeral", Marks::EPHEMERAL)] {
        value = value.with_marks(if source(name) == Some("true") { mark } else { Marks::NONE });
    }
    Ok(value)
}

pub fn context(phase: Phase) -> Context {
    Context::new(terrane_functions::TABLE, phase).with_plan_timestamp("2026-01-02T03:04:05Z").with_base_dir(suite())
}

pub fn evaluate(context: &Context, text: &str, variables: &[(Str, Value)]) -> Result<Value, Diagnostics> {
    let (body, mut diagnostics) = parse_file(Source::add("main.tf", format!("locals {{\n  name = {text}\n}}\n")));
    let attributes = match body.items.first() {
        Some(terrane_syntax::Item::Block(block)) => block.body.just_attributes(&mut diagnostics),
        _ => Vec::new(),
    };
    let mut module = Module(variables.iter().map(|(name, value)| (format!("var.{name}"), value.clone())).collect());
    module.0.insert("local.unknown".into(), unknowns());
    module.0.insert("path.cwd".into(), Value::string(context.base_dir.to_str().unwrap()));
    module.0.extend(["path.module", "path.root"].map(|name| (name.into(), ".".into())));
    let Some(attribute) = attributes.first().filter(|_| !diagnostics.has_errors()) else { return Err(diagnostics) };
    let mut evaluator = Evaluator::new(context, &module);
    attribute.expr.for_each_traversal(&mut |traversal| {
        // The keywords of the type in `convert` only look like references.
        if !(text.contains("convert(") && ["any", "bool", "number", "string"].contains(&traversal.root.as_str())) {
            evaluator.diagnostics.take(module.resolve(traversal));
        }
    });
    let value = evaluator.try_eval(&attribute.expr);
    value.filter(|_| !evaluator.diagnostics.has_errors()).ok_or(evaluator.diagnostics)
}

/// As `show -json` has it, with unknown attributes left out.
fn planned(value: &Value) -> Value {
    match (value.as_dict(), value.as_slice()) {
        (Some(entries), _) => {
            Value::object(entries.iter().filter(|(_, it)| it.is_known()).map(|(name, it)| (name.clone(), planned(it))))
        }
        (_, Some(elements)) => Value::tuple(elements.iter().map(planned).collect()),
        _ if value.is_known() => value.unmarked(),
        _ => Value::null(Type::Dynamic),
    }
}

/// The paths to the outermost parts that are `wanted`.
fn paths(value: &Value, wanted: fn(&Value) -> bool) -> Vec<Vec<Value>> {
    if wanted(value) {
        return vec![Vec::new()];
    }
    let step = |index: usize| match value.as_dict() {
        Some(entries) => Value::string(entries.names()[index].clone()),
        None => Value::int(index as i64),
    };
    let children = value.children().iter().enumerate();
    let below = children.flat_map(|(index, child)| paths(child, wanted).into_iter().map(move |path| (index, path)));
    below.map(|(index, path)| [vec![step(index)], path].concat()).collect()
}

fn answer(value: &Value) -> Value {
    let ty = json::decode_implied(value.ty().to_json().as_bytes()).unwrap();
    let mut parts = vec![("value".into(), planned(value)), ("type".into(), ty)];
    let unknown = paths(value, |part| !part.is_known());
    let sensitive = paths(value, |part| part.marks().contains(Marks::SENSITIVE));
    for (name, found) in [("unknown", unknown), ("sensitive", sensitive)] {
        if !found.is_empty() {
            parts.push((name.into(), Value::tuple(found.into_iter().map(Value::tuple).collect())));
        }
    }
    Value::object(parts)
}

fn to_json(value: &Value) -> String {
    // The recording has no negative zero.
    fn unsigned_zeros(value: &Value) -> Value {
        if value.as_i64() == Some(0) { Value::int(0) } else { value.map_children(unsigned_zeros) }
    }
    let mut bytes = Vec::new();
    json::encode_plain(&unsigned_zeros(value), &mut bytes)
        .map_or_else(|e| e.to_string(), |()| String::from_utf8(bytes).unwrap())
}

/// Every answer that the case gets here: one value, or one for each error.
fn observe(case: &Value) -> Vec<String> {
    let declared = case.get("variables").and_then(Value::as_dict).into_iter().flat_map(|declared| declared.iter());
    let variables = declared.map(|(name, arguments)| Ok((name.clone(), variable(arguments)?)));
    let text = case.get("expr").and_then(Value::as_str).unwrap();
    match variables.collect::<Result<Vec<_>, _>>().and_then(|all| evaluate(&context(Phase::Plan), text, &all)) {
        Ok(value) => vec![to_json(&answer(&value))],
        Err(errors) => {
            errors.iter().map(|it| to_json(&Value::object([("error".into(), it.summary.as_str().into())]))).collect()
        }
    }
}

fn selected_files() -> Vec<PathBuf> {
    let selection = std::env::var("CASES").unwrap_or_default();
    if Path::new(&selection).is_file() {
        return vec![selection.into()];
    }
    let is_selected = |name: &str| name.ends_with(".jsonl") && selection.split(',').any(|word| name.contains(word));
    let entries = suite().read_dir().unwrap().map(Result::unwrap);
    let corners = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/corners.jsonl");
    let all = entries.map(|entry| entry.path()).chain([corners]);
    let mut files: Vec<_> = all.filter(|path| is_selected(path.file_name().unwrap().to_str().unwrap())).collect();
    files.sort();
    files
}

#[test]
fn expressions_give_the_recorded_answers() {
    let (mut total, mut failed) = (0, 0);
    for file in selected_files() {
        for (index, line) in std::fs::read_to_string(&file).unwrap().lines().enumerate() {
            let case = json::decode_implied(line.as_bytes()).unwrap();
            let accepted: Vec<_> =
                ["expect", "terraform", "tofu"].iter().filter_map(|key| case.get(key)).map(to_json).collect();
            let actual = observe(&case);
            if actual.iter().any(|answer| answer.contains(NEEDS_ENGINE)) {
                println!("{}:{} is left to the engine", file.file_name().unwrap().display(), index + 1);
                continue;
            }
            total += 1;
            if !actual.iter().any(|answer| accepted.contains(answer)) {
                failed += 1;
                let source = ["expr", "variables"].iter().filter_map(|key| case.get(key)).map(to_json);
                let (name, source) = (file.file_name().unwrap().display(), source.collect::<Vec<_>>().join(" "));
                let (accepted, actual) = (accepted.join(" or "), actual.join(" and "));
                println!("{name}:{} {source:.400}\n  want {accepted:.400}\n  got  {actual:.400}", index + 1);
            }
        }
    }
    assert!(total > 0 && failed == 0, "{failed} of {total} cases failed");
}
