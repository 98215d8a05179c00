//! What the recorded cases cannot show: limits, secrets, and the apply phase.

use terrane_eval::{Context, Phase};
use terrane_value::Value;

use crate::conformance::{context, evaluate};

fn value(context: &Context, text: &str) -> Value {
    evaluate(context, text, &[]).unwrap_or_else(|errors| panic!("{text}: {errors:?}"))
}

fn error(context: &Context, text: &str) -> String {
    let errors = evaluate(context, text, &[]).expect_err(text);
    errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect()
}

fn check(text: &str) {
    assert_eq!(value(&context(Phase::Apply), text), Value::bool(true), "{text}");
}

#[test]
fn every_name_is_distinct_and_can_be_looked_up() {
    let names = terrane_functions::names();
    assert!(names.is_sorted_by(|a, b| a < b));
    assert!(names.iter().all(|name| terrane_functions::lookup(&format!("core::{name}")).is_some()));
}

#[test]
fn absurd_results_are_refused_even_inside_try() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\\n", format!("*a{}, ", n - 1).repeat(9)));
    let aliases = format!("yamldecode(\"a0: &a0 x\\n{}\")", levels.collect::<String>());
    for call in [
        "setproduct(range(1000), range(1000), range(1000))",
        r#"indent(1e12, "a\nb")"#,
        r#"replace(format("%50000s", ""), "", format("%50000s", ""))"#,
        r#"join(format("%1000000s", ""), range(1000), range(1000))"#,
        &aliases,
    ] {
        assert!(error(&context(Phase::Plan), &format!("try({call}, 0)")).contains("more than"), "{call}");
    }
    assert!(error(&context(Phase::Plan), r#"format("%99999999999d", 1)"#).contains("limit"));
    assert!(error(&context(Phase::Apply), r#"bcrypt("a", 31)"#).contains("cost"));
}

#[test]
fn deep_yaml_is_an_error() {
    let run = || {
        for level in ["[", "- ", "? ", "{a: "] {
            let message = error(&context(Phase::Plan), &format!("yamldecode(\"{}\")", level.repeat(100_000)));
            assert!(message.contains("nested too deeply"), "{message}");
        }
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn errors_never_show_a_sensitive_argument() {
    for call in [
        "cidrhost(S, 1)",
        "file(S)",
        r#"formatdate(S, "2024-01-01T00:00:00Z")"#,
        "format(\"%d\", S)",
        "index([1], S)",
        "jsondecode(S)",
        "lookup({}, S)",
        "lookup(tomap({a = 1}), \"b\", S)",
        "parseint(S, 10)",
        "provider::terraform::decode_tfvars(S)",
        "regex(\"x\", S)",
        "sum([S])",
        "timeadd(S, S)",
        "tonumber(S)",
        "yamldecode(\"*${S}\")",
    ] {
        let message = error(&context(Phase::Plan), &call.replace('S', "sensitive(\"qqhush\")"));
        assert!(!message.contains("qq"), "{message}");
    }
}

#[test]
fn sensitive_hides_its_text_from_later_output() {
    value(&context(Phase::Plan), r#"sensitive({ key = "made-by-sensitive" })"#);
    assert!(!terrane_diagnostics::secrets::redact("a made-by-sensitive b").contains("made-by"));
}

#[test]
fn apply_notices_a_file_that_changed_after_the_plan() {
    let directory = tempfile::tempdir().unwrap();
    let write = |text| std::fs::write(directory.path().join("a b.txt"), text).unwrap();
    let plan = context(Phase::Plan).with_base_dir(directory.path());
    let calls = [r#"file("a b.txt")"#, r#"filemd5("a b.txt")"#, r#"templatefile("a b.txt", {})"#];
    write("one");
    let planned = calls.map(|call| value(&plan, call));
    let apply = context(Phase::Apply).with_base_dir(directory.path());
    apply.add_file_results(plan.take_file_results());
    assert_eq!(calls.map(|call| value(&apply, call)), planned);
    write("two");
    assert!(calls.iter().all(|call| error(&apply, call).contains("changed")));
}

#[test]
fn fileset_follows_links_but_not_in_circles() {
    let directory = tempfile::tempdir().unwrap();
    let place = |name| directory.path().join(name);
    std::fs::create_dir(place("real")).unwrap();
    std::fs::write(place("real/a"), "").unwrap();
    std::os::unix::fs::symlink("real", place("link")).unwrap();
    std::os::unix::fs::symlink("..", place("real/up")).unwrap();
    let found = value(&context(Phase::Plan).with_base_dir(directory.path()), r#"join(" ", fileset(".", "**"))"#);
    assert_eq!(found.as_str(), Some("link/a real/a"));
}

#[test]
fn impure_functions_have_results_during_apply() {
    check(r#"can(regex("^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\dZ$", timestamp()))"#);
    check("uuid() != uuid() && length(uuid()) == 36");
    let hash = value(&context(Phase::Apply), r#"bcrypt("word", 4)"#);
    let hash = hash.as_str().unwrap();
    assert!(hash.starts_with("$2a$04$") && bcrypt::verify("word", hash).unwrap());
}

#[test]
fn repeated_searches_of_a_large_collection_stay_right() {
    check(
        r#"alltrue(flatten([for m in [{for i in range(200) : "k${i}" => i % 100}] : [for i in range(300) : [
            contains(keys(m), "k${i}") == (i < 200),
            contains(values(m), i) == (i < 100),
            !contains(values(m), tostring(i)),
            index(values(m), values(m)[i % 200]) <= i % 200,
        ]]]))"#,
    );
}

#[test]
fn yaml_may_be_saved_in_any_usual_way() {
    check(r#"yamldecode("\ufeffa: |\r\n  x\r\nb: [\r\n1,\r\n]\r\nc: >\r\n  y") == {a = "x\n", b = [1], c = "y"}"#);
    check(r#"yamldecode("a:\n|\n x") == {a = "x"} && !can(yamldecode("a: x\n\t- y"))"#);
}
