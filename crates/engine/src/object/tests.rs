//! Table tests of the plan rules. Objects are JSON, in which a missing attribute is null and `"?"` is unknown.

use std::collections::BTreeMap;

use terrane_config::Lifecycle;
use terrane_diagnostics::{Source, Span};
use terrane_provider::RemoteObject;
use terrane_schema::{Attribute, Block, BlockType, Nesting};
use terrane_value::{Path, Step, Type, Value, json};

use super::identity::{self, Sameness};
use super::{Mismatch, compatible, ignore, is_equivalent, proposed, valid_plan};

/// The blocks `list` and `set` each have `name` and `id`.
fn build_schema() -> Block {
    let attributes = |more: Vec<(&'static str, Attribute)>| {
        let common = [("name", Attribute::optional(Type::String)), ("id", Attribute::computed(Type::String))];
        Block::of_attributes(common.into_iter().chain(more))
    };
    let nested = |nesting| BlockType { nesting, block: attributes(Vec::new()), min_items: 0, max_items: 0 };
    let root = attributes(vec![
        ("zone", Attribute { computed: true, ..Attribute::optional(Type::String) }),
        ("tags", Attribute::optional(Type::map(Type::String))),
    ]);
    let blocks = BTreeMap::from([("list".into(), nested(Nesting::List)), ("set".into(), nested(Nesting::Set))]);
    Block::new(root.attributes, blocks)
}

fn replace_placeholders(value: &Value) -> Value {
    if value.as_str() == Some("?") {
        return Value::unknown(Type::String);
    }
    if value.children().is_empty() { value.clone() } else { value.map_children(replace_placeholders) }
}

fn parse_object(text: &str) -> Value {
    replace_placeholders(&json::decode_lenient(text.replace('\'', "\"").as_bytes(), build_schema().ty()).unwrap())
}

fn format_paths(mismatches: Vec<Mismatch>) -> String {
    mismatches.iter().map(|mismatch| mismatch.path.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_proposed_value_keeps_only_computed_attributes_of_the_prior_value() {
    for (prior, config, expected) in [
        ("null", "{'name': 'a'}", "{'name': 'a'}"),
        ("{'name': 'a', 'id': '1'}", "{'name': 'b'}", "{'name': 'b', 'id': '1'}"),
        ("{'name': 'a', 'zone': 'east'}", "{}", "{'zone': 'east'}"),
        ("{'zone': 'east'}", "{'zone': '?'}", "{'zone': '?'}"),
        (
            "{'list': [{'name': 'a', 'id': '1'}]}",
            "{'list': [{'name': 'b'}, {'name': 'a'}]}",
            "{'list': [{'name': 'b', 'id': '1'}, {'name': 'a'}]}",
        ),
        (
            "{'set': [{'name': 'a', 'id': '1'}, {'name': 'c', 'id': '2'}]}",
            "{'set': [{'name': 'b'}, {'name': 'a'}]}",
            "{'set': [{'name': 'b'}, {'name': 'a', 'id': '1'}]}",
        ),
    ] {
        let actual = proposed::proposed(&build_schema(), &parse_object(prior), &parse_object(config));
        assert_eq!(actual, parse_object(expected), "{prior} with {config}");
    }
}

#[test]
fn a_valid_plan_has_the_configured_or_the_prior_value() {
    for (prior, config, planned, expected_paths) in [
        ("null", "{'name': 'a'}", "{'name': 'a', 'id': '?', 'zone': 'east'}", ""),
        ("{'name': 'A'}", "{'name': 'a'}", "{'name': 'A'}", ""),
        ("null", "{'name': 'a'}", "{'name': 'b'}", ".name"),
        ("null", "{'name': 'a'}", "{'name': '?'}", ".name"),
        ("null", "{}", "{'name': 'a'}", ".name"),
        ("null", "{'zone': 'east'}", "{'zone': 'west'}", ".zone"),
        ("null", "{'list': [{'name': 'a'}]}", "{'list': []}", ".list"),
        ("null", "{'list': [{'name': 'a'}]}", "{'list': [{'name': 'b'}]}", ".list[0].name"),
        ("null", "{'set': [{'name': 'a'}]}", "{'set': [{'name': 'a'}, {'name': 'b'}]}", ".set"),
    ] {
        let [prior_value, config_value, planned_value] = [prior, config, planned].map(parse_object);
        let mismatches = valid_plan::check(&build_schema(), &prior_value, &config_value, &planned_value);
        assert_eq!(format_paths(mismatches), expected_paths, "{config} planned as {planned}");
    }
}

#[test]
fn a_compatible_result_differs_only_where_the_plan_was_unknown() {
    for (planned, actual, expected_paths) in [
        ("{'name': 'a', 'id': '?'}", "{'name': 'a', 'id': '1'}", ""),
        ("{'name': 'a'}", "{'name': 'b'}", ".name"),
        ("{'name': 'a'}", "{'name': '?'}", ".name"),
        ("{}", "{'name': ''}", ".name"),
        ("{'tags': {'a': '?'}}", "{'tags': {'a': '1', 'b': '2'}}", ".tags"),
        ("{'list': []}", "{}", ""),
        ("{'set': [{'name': '?'}, {'name': 'a'}]}", "{'set': [{'name': 'a'}]}", ""),
        ("{'set': [{'name': '?'}]}", "{'set': [{'name': 'a'}, {'name': 'b'}]}", ".set"),
    ] {
        let mismatches = compatible::check(&build_schema(), &parse_object(planned), &parse_object(actual));
        assert_eq!(format_paths(mismatches), expected_paths, "{planned} applied as {actual}");
    }
}

#[test]
fn ignore_changes_restores_the_prior_value_at_its_path() {
    let attribute = |name: &str| Step::Attr(name.into());
    let tag = || vec![attribute("tags"), Step::Index("a".into())];
    let span = Span::new(Source::add("main.tf", ""), 0, 0);
    for (path, prior, config, expected) in [
        (vec![attribute("name")], "{'name': 'a'}", "{'name': 'b', 'zone': 'east'}", "{'name': 'a', 'zone': 'east'}"),
        (vec![attribute("name")], "null", "{'name': 'b'}", "{'name': 'b'}"),
        (tag(), "{'tags': {'a': '1', 'b': '1'}}", "{'tags': {'b': '2'}}", "{'tags': {'a': '1', 'b': '2'}}"),
        (tag(), "{'tags': {'b': '1'}}", "{'tags': {'a': '2', 'b': '2'}}", "{'tags': {'b': '2'}}"),
        (tag(), "{}", "{'tags': {'a': '2'}}", "{}"),
        (
            vec![attribute("list"), Step::Index(Value::int(1)), attribute("name")],
            "{'list': [{'name': 'a'}, {'name': 'b'}]}",
            "{'list': [{'name': 'c'}, {'name': 'd'}]}",
            "{'list': [{'name': 'c'}, {'name': 'b'}]}",
        ),
    ] {
        let lifecycle = Lifecycle { ignore_changes: vec![(Path(path), span)], ..Lifecycle::default() };
        let actual = ignore::in_config(&lifecycle, &build_schema(), &parse_object(prior), &parse_object(config));
        assert_eq!(actual, parse_object(expected), "{prior} with {config}");
    }
}

#[test]
fn ignoring_all_changes_configures_the_prior_arguments() {
    let lifecycle = Lifecycle { ignore_all_changes: true, ..Lifecycle::default() };
    let [prior, config] = ["{'name': 'a', 'id': '1'}", "{'name': 'b'}"].map(parse_object);
    assert_eq!(ignore::in_config(&lifecycle, &build_schema(), &prior, &config), parse_object("{'name': 'a'}"));
}

#[test]
fn only_a_null_that_became_empty_is_equivalent() {
    for (before, after, expected) in [
        ("{'id': '1'}", "{'id': '1', 'name': '', 'tags': {}}", true),
        ("{'set': [{'id': '1'}]}", "{'set': [{'id': '1', 'name': ''}]}", true),
        ("{'id': '1'}", "{'id': '1', 'name': 'a'}", false),
        ("{'tags': {'a': '1'}}", "{'tags': {}}", false),
        ("{'tags': {'a': '1'}}", "{'tags': {'b': '1'}}", false),
        ("{'id': '1'}", "null", false),
    ] {
        assert_eq!(is_equivalent(&parse_object(before), &parse_object(after)), expected, "{before} to {after}");
    }
}

#[test]
fn objects_are_the_same_by_identity_or_else_by_id_and_attributes() {
    let build_object = |(text, identity): (&str, Option<&str>)| RemoteObject {
        value: parse_object(text),
        private: Vec::new(),
        identity: identity.map(Value::from),
    };
    for (first, second, expected) in [
        (("{'id': '1', 'name': 'a'}", None), ("{'id': '1'}", None), Sameness::Same),
        (("{'id': '1', 'name': 'a'}", None), ("{'id': '1', 'name': 'b'}", None), Sameness::Ambiguous),
        (("{'id': '1'}", None), ("{'id': '2'}", None), Sameness::Different),
        (("{'name': 'a'}", None), ("{'name': 'a'}", None), Sameness::Different),
        (("{'id': '1'}", Some("east")), ("{'id': '1'}", Some("west")), Sameness::Different),
        (("{'name': 'a'}", Some("east")), ("{'name': 'b'}", Some("east")), Sameness::Same),
    ] {
        let actual = identity::compare(&build_schema(), &build_object(first), &build_object(second));
        assert_eq!(actual, expected, "{first:?} and {second:?}");
    }
}
