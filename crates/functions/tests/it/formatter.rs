//! Formatting preserves the validity and the values of random files. It is tested here because that needs evaluation.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use terrane_diagnostics::{Diagnostics, Source};
use terrane_eval::{Context, EmptyScope, Evaluator, Phase};
use terrane_syntax::{Body, Item, format, parse_file};
use terrane_value::Value;

/// In a pattern, `@` stands for an expression and `·` for optional white space or a comment.
const LEAF_PATTERNS: &[&str] =
    &["1", "2.5", "\"3\"", "<<E\n4\nE\n", "<<-E\n  5\n  E\n", "[{e1·=·6}]·.·0·.·e1", "[[7]]·.·0·.·0", "{a·=·8}·.·a"];
const EXPRESSION_PATTERNS: &[&str] = &[
    "(·@·)",
    "-·@",
    "@·-·@",
    "(@)·*·(@)",
    "(true)·?·(@)·:·(@)",
    "!·true·?·@·:·@",
    "\"${·@·}\"",
    "\"${~·@·~}\"",
    "\"${@}${·@·}\"",
    "\"%{·if true·}${·@·}%{·endif·}\"",
    "<<F\n${·@·}\nF\n",
    "length(·[·@·,·@·]·)",
    "max(·[@]·...·)",
    "[·for x in·[@]·:·x·]·[·0·]",
    "{\na = (·@·)\n}·[\"a\"]",
];
const FILE_PATTERNS: &[&str] = &[
    "a = \"${·@·}\"\nb = 1\n",
    "a = \"${·@·}\"",
    "a = /* c */ \"${·@·}\" /* c */ # c\n",
    "a=(·@·)\n",
    "b c \"d\" { a = \"${·@·}\" }\n",
    "b \"$${e}\\n\" {\na = \"${·@·}\" // c\n}\n",
    "variable v {\ntype = \"${·@·}\"\ndefault = \"${·@·}\"\n}\n",
];
const SEPARATORS: &[&str] =
    &["", "", "", "", "", " ", " ", "\t", "\n", "\r\n", " # c\n", "// c\n", "/* c */", "/*\n*/"];

fn expand_patterns(patterns: &'static [&str], operand: BoxedStrategy<String>) -> BoxedStrategy<String> {
    let separators = prop::collection::vec(select(SEPARATORS), 8);
    let expand = |(pattern, operands, separators): (&str, [String; 2], Vec<&str>)| {
        let (mut operands, mut separators) = (operands.iter(), separators.into_iter());
        let mut text = String::new();
        for character in pattern.chars() {
            match character {
                '@' => text.push_str(operands.next().unwrap()),
                '·' => text.push_str(separators.next().unwrap()),
                _ => text.push(character),
            }
        }
        text
    };
    (select(patterns), [operand.clone(), operand], separators).prop_map(expand).boxed()
}

/// Appends each block's labels and each attribute's value, or `None` for an evaluation error.
fn collect_values(body: &Body, context: &Context, values: &mut Vec<Option<Value>>) {
    for item in &body.items {
        match item {
            Item::Attribute(attribute) => values.push(Evaluator::new(context, &EmptyScope).try_eval(&attribute.expr)),
            Item::Block(block) => {
                values.extend(block.labels.iter().map(|label| Some(Value::string(label.text.clone()))));
                collect_values(&block.body, context, values);
            }
            _ => unreachable!("the native syntax has no other items"),
        }
    }
}

fn evaluate_file(text: &str) -> Result<Vec<Option<Value>>, Diagnostics> {
    let (body, diagnostics) = parse_file(Source::add("main.tf", text));
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    let mut values = Vec::new();
    collect_values(&body, &Context::new(terrane_functions::TABLE, Phase::Plan), &mut values);
    Ok(values)
}

fn generate_file() -> BoxedStrategy<String> {
    let leaf = expand_patterns(LEAF_PATTERNS, Just(String::new()).boxed());
    let expression = leaf.prop_recursive(3, 8, 2, |operand| expand_patterns(EXPRESSION_PATTERNS, operand));
    expand_patterns(FILE_PATTERNS, expression.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn formatting_preserves_validity_and_values(text in generate_file()) {
        let expected = evaluate_file(&text);
        prop_assume!(expected.is_ok());
        let formatted = format(&text);
        prop_assert_eq!(evaluate_file(&formatted).ok(), expected.ok(), "formatted as {:?}", formatted);
    }
}
