//! What the recorded expressions cannot show: messages, positions, limits and phases.

use std::cell::Cell;

use terrane_diagnostics::{Diagnostic, Source};
use terrane_eval::{
    CallContext, Context, Evaluator, Function, FunctionError, FunctionResult, FunctionTable, MapScope, Param, Phase,
    TypeSpec,
};
use terrane_syntax::parse_expression;
use terrane_value::{Marks, Value, json};

const TEXT: Param = Param::new("text", TypeSpec::String);
const ANY: Param = Param::new("value", TypeSpec::Dynamic);

thread_local!(static CALLS: Cell<i64> = const { Cell::new(0) });

fn count_call(_: &CallContext, _: &[Value]) -> FunctionResult {
    Ok(Value::int(CALLS.replace(CALLS.get() + 1)))
}

static FUNCTIONS: [Function; 7] = [
    Function::new("pure", &[ANY], TypeSpec::Number, count_call),
    Function::new("impure", &[ANY], TypeSpec::Number, count_call).impure(),
    Function::new("read", &[ANY], TypeSpec::Number, count_call).reading_files(),
    Function::new("refuse", &[TEXT], TypeSpec::String, |_, args| {
        Err(FunctionError::argument(0, args[0].as_str().unwrap_or_default()))
    }),
    Function::new("render", &[TEXT, ANY], TypeSpec::Dynamic, |call, args| {
        call.render_template("inline", args[0].as_str().unwrap_or_default(), &args[1])
    }),
    Function::new("now", &[], TypeSpec::Number, |_, _| Ok(Value::int(1))).impure(),
    Function::new("directory", &[], TypeSpec::String, |call, _| {
        Ok(Value::string(call.context.base_dir.to_string_lossy()))
    })
    .reading_files(),
];

fn context(phase: Phase) -> Context {
    let table = FunctionTable {
        lookup: |name| FUNCTIONS.iter().find(|function| function.name() == name),
        names: || FUNCTIONS.iter().map(Function::name).collect(),
    };
    Context::new(table, phase)
}

fn evaluate(context: &Context, text: &str) -> Result<Value, Vec<Diagnostic>> {
    let value = |text: &str| json::decode_implied(text.as_bytes()).unwrap();
    let scope = MapScope::from_iter([
        ("server", value(r#"{"name": "web", "ports": [80]}"#)),
        ("secrets", value(r#"{"pin": "pw1", "spare": "pw1"}"#).with_marks(Marks::SENSITIVE)),
        ("many", Value::tuple((0..1000).map(Value::int).collect())),
    ]);
    let (expr, errors) = parse_expression(Source::add("test.tf", text));
    assert_eq!(*errors, []);
    let mut evaluator = Evaluator::new(context, &scope);
    evaluator.try_eval(&expr).ok_or_else(|| evaluator.diagnostics.to_vec())
}

fn errors(text: &str) -> Vec<Diagnostic> {
    evaluate(&context(Phase::Plan), text).unwrap_err()
}

#[test]
fn an_error_points_at_the_step_and_shows_the_values() {
    let error = &errors("server.ports[1].x")[0];
    assert_eq!((error.summary.as_str(), error.span.unwrap().text().as_str()), ("Invalid index", "[1]"));
    assert_eq!(error.values[0].traversal, "server.ports");
    assert_eq!(error.values[0].statement, "is a tuple with 1 element");
    assert_eq!(errors("server.nmae")[0].help.as_deref(), Some("Did you mean \"name\"?"));
    assert_eq!(errors("refuse(server.name)")[0].span.unwrap().text(), "server.name");
}

#[test]
fn inconsistent_results_name_the_attribute() {
    assert_eq!(
        errors("true ? { a = { b = 1 } } : { a = { b = [] } }")[0].detail,
        "Both results must convert to one type, but at .a.b the first is a number and the second is a tuple."
    );
}

#[test]
fn no_message_shows_what_came_out_of_a_secret() {
    for text in [
        "secrets.pin + 1",
        "secrets.pni",
        "server[secrets.pin]",
        "refuse(secrets.pin)",
        "[for v in secrets : v + 1]",
        "[for k, v in secrets : server[k]]",
        "[for v in secrets : refuse(v)]",
        "[for v in secrets : try(refuse(v), !v)]",
        "{ for v in secrets : v => 1 }",
        "\"%{ for v in secrets }${-v}%{ endfor }\"",
        "render(\"$${spare + 1}\", secrets)",
        "true ? secrets : { spare = [] }",
    ] {
        let messages: Vec<_> =
            errors(text).iter().map(|e| format!("{} {:?} {:?}", e.detail, e.help, e.values)).collect();
        let message = messages.concat().replace("secrets.pin", "");
        assert!(!message.contains("pw1") && !message.contains("pin"), "{text}: {message}");
    }
}

#[test]
fn a_loop_repeats_an_error_only_so_often() {
    assert_eq!(errors("[for a in many : a.x]").len(), 20);
}

#[test]
fn try_does_not_hide_a_limit() {
    let found = errors("try([for a in many : [for b in many : many]], 0)");
    assert_eq!(found.iter().map(|error| error.summary.as_str()).collect::<Vec<_>>(), ["Expression is too large"]);
}

#[test]
fn a_template_that_renders_itself_gets_a_short_error() {
    let found = errors(r#"[for t in ["$${render(t, { t = t })}"] : render(t, { t = t })]"#);
    assert_eq!(found[0].detail, "`render` failed: templates render one another too deeply; look for a loop.");
}

#[test]
fn impure_functions_wait_for_apply() {
    assert!(!evaluate(&context(Phase::Plan), "now()").unwrap().is_known());
    assert_eq!(evaluate(&context(Phase::Apply), "now()"), Ok(Value::int(1)));
}

#[test]
fn apply_notices_a_file_result_that_changed() {
    let plan = context(Phase::Plan).with_base_dir("a");
    evaluate(&plan, "directory()").unwrap();
    let planned = plan.take_file_results();
    let apply = |directory| {
        let apply = context(Phase::Apply).with_base_dir(directory);
        apply.add_file_results(planned.clone());
        apply
    };
    assert_eq!(evaluate(&apply("a"), "directory()"), Ok(Value::string("a")));
    assert!(evaluate(&apply("b"), "directory()").unwrap_err()[0].detail.contains("a file has changed"));
}

/// How many calls it takes to evaluate `text` with `i` as 0, 1 and 2.
fn calls_over_three_instances(text: &str) -> i64 {
    let (context, before) = (context(Phase::Apply), CALLS.get());
    let (expr, many) =
        (parse_expression(Source::add("test.tf", text)).0, Value::tuple((0..100).map(Value::int).collect()));
    for i in 0..3 {
        let scope = MapScope::from_iter([("many", many.clone()), ("i", Value::int(i))]);
        assert!(Evaluator::new(&context, &scope).try_eval(&expr).is_some());
    }
    CALLS.get() - before
}

#[test]
fn a_costly_part_is_evaluated_again_only_if_its_result_could_differ() {
    assert_eq!(calls_over_three_instances("[for a in many : pure(many) + a + i]"), 2);
    assert_eq!(calls_over_three_instances("[for a in many : pure([many, i])]"), 4);
    assert_eq!(calls_over_three_instances("[for a in many : pure([many, a, i])]"), 300);
    assert_eq!(calls_over_three_instances("[for a in many : pure([many, a % 3])]"), 4);
    assert_eq!(calls_over_three_instances("[for a in many : [for b in [1] : impure(many)]]"), 300);
    assert_eq!(calls_over_three_instances("[for a in many : [for b in [1] : read(many)]]"), 4);
}

#[test]
fn a_reused_splat_follows_its_source_and_its_keys() {
    let text = "[for i in [0, 0, 0, 1] : [for rows in [[for a in many : [a, -a]]] : [for j in [0, 0, 0, 1] : (rows[*][j])[7] + (rows[*][0])[i]]]]";
    let expected = json::decode_implied(b"[[[7,7,7,-7]], [[7,7,7,-7]], [[7,7,7,-7]], [[8,8,8,-6]]]").unwrap();
    assert_eq!(evaluate(&context(Phase::Plan), text), Ok(expected));
}

#[test]
fn constants_allow_no_calls() {
    assert_eq!(evaluate(&Context::default(), "try(1)").unwrap_err()[0].summary, "Function calls not allowed");
}
