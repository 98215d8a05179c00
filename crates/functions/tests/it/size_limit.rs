//! Results that are too large for a single pass, but within the size limit.

use terrane_eval::Phase;
use terrane_value::Value;

use crate::conformance::{context, evaluate};

#[test]
fn a_result_that_needs_a_second_pass_is_complete() {
    let text = "a".repeat(1 << 20);
    let variables = [("text".into(), Value::string(text.as_str()))];
    let evaluate = |expression| evaluate(&context(Phase::Plan), expression, &variables).unwrap();

    let replaced = evaluate(r#"replace(format("<%17s>", ""), "/ /", var.text)"#);
    assert!(replaced.as_str() == Some(&format!("<{}>", text.repeat(17))));

    let lines = evaluate(r#"formatlist("%d%s", range(17), var.text)"#);
    assert!(lines.children().iter().cloned().eq((0..17).map(|index| Value::string(format!("{index}{text}")))));
}
