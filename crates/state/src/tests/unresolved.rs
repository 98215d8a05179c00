//! Object identity, and the rules that remove or merge unresolved records.

use std::sync::Arc;

use terrane_addr::{Key, ProviderConfigAddr};

use crate::{Attributes, Identity, Intent, Object, Operation, State};

const EAST: &str = r#"provider["example.com/a/b"].east"#;
const WEST: &str = r#"provider["example.com/a/b"].west"#;

/// An address, a provider configuration and the attributes as JSON.
type ObjectSpec<'a> = (&'a str, &'a str, &'a str);

fn build_state(objects: &[ObjectSpec<'_>]) -> State {
    let mut state = State::default();
    for (addr, provider, json) in objects {
        let (provider, provider_key) = ProviderConfigAddr::parse(provider).unwrap();
        let object = Object { attributes: Attributes::Json((*json).into()), provider_key, ..Object::default() };
        state.set_object(&addr.parse().unwrap(), None, provider, Some(Arc::new(object)));
    }
    state
}

fn build_record(addr: &str, hints: &[(&str, &str)]) -> Intent {
    Intent {
        provider: Some(ProviderConfigAddr::parse(EAST).unwrap()),
        hints: hints.iter().map(|(name, hint)| ((*name).into(), (*hint).into())).collect(),
        ..Intent::new(addr.parse().unwrap(), Operation::Create)
    }
}

fn list_missing(own: &State, other: &State) -> Vec<String> {
    own.objects_missing_from(other).iter().map(|missing| missing.addr.to_string()).collect()
}

#[test]
fn objects_are_the_same_only_if_provider_type_and_identity_agree() {
    let json = r#"{"id":"1","name":"web","size":"s"}"#;
    let own = build_state(&[("a.x", EAST, json)]);
    for (other, is_same) in [
        (("a.x", EAST, r#"{"id":"1","name":"web","size":"updated"}"#), true),
        (("a.moved", EAST, json), true),
        (("a.x", WEST, json), false),
        (("a.x", &*format!("{EAST}[\"key\"]"), json), false),
        (("b.x", EAST, json), false),
        (("a.x", EAST, r#"{"id":"2","name":"web","size":"s"}"#), false),
        (("a.x", EAST, r#"{"id":"1","name":"db","size":"s"}"#), false),
        (("a.y", EAST, r#"{"id":"1","name":"web","size":"l"}"#), false),
    ] {
        assert_eq!(list_missing(&own, &build_state(&[other])).is_empty(), is_same, "{other:?}");
    }
}

#[test]
fn one_object_is_the_counterpart_of_at_most_one() {
    let json = r#"{"id":"1"}"#;
    let own = build_state(&[("a.x", EAST, json), ("a.y", EAST, json)]);
    assert_eq!(list_missing(&own, &build_state(&[("a.y", EAST, json)])), ["a.x"]);
    assert_eq!(list_missing(&own, &build_state(&[("a.z", EAST, json)])), ["a.y"]);
}

#[test]
fn an_object_without_an_id_needs_the_same_address_and_attributes() {
    let own = build_state(&[("a.x", EAST, r#"{"key":"1"}"#)]);
    assert!(list_missing(&own, &own).is_empty());
    assert_eq!(list_missing(&own, &build_state(&[("a.x", EAST, r#"{"key":"2"}"#)])), ["a.x"]);
    assert_eq!(list_missing(&own, &build_state(&[("a.y", EAST, r#"{"key":"1"}"#)])), ["a.x"]);
}

#[test]
fn different_resource_identities_override_equal_ids() {
    let [own, other] = [r#"{"account":"1"}"#, r#"{"account":"2"}"#].map(|json| {
        let mut state = build_state(&[("a.x", EAST, r#"{"id":"1"}"#)]);
        let instance = state.resources.values_mut().next().unwrap().instances.get_mut(&Key::None).unwrap();
        Arc::make_mut(instance.current.as_mut().unwrap()).identity =
            Some(Identity { schema_version: 0, json: json.into() });
        state
    });
    assert_eq!(list_missing(&own, &other), ["a.x"]);
}

#[test]
fn an_import_resolves_only_a_record_that_can_describe_its_object() {
    let state = build_state(&[("a.x", EAST, r#"{"id":"1","name":"web","path":null}"#)]);
    let in_west = |record| Intent { provider: Some(ProviderConfigAddr::parse(WEST).unwrap()), ..record };
    for (record, is_resolved) in [
        (build_record("a.x", &[]), true),
        (build_record("a.x", &[("name", "web"), ("path", "/")]), true),
        (build_record("a.other", &[("id", "1")]), true),
        (build_record("a.x", &[("name", "db")]), false),
        (build_record("a.x", &[("id", "2"), ("name", "web")]), false),
        (build_record("a.other", &[("name", "web")]), false),
        (build_record("a.other", &[("id", "1"), ("name", "db")]), false),
        (build_record("b.other", &[("id", "1")]), false),
        (in_west(build_record("a.x", &[])), false),
        (in_west(build_record("a.other", &[("id", "1")])), false),
    ] {
        let remaining = state.exclude_imported(std::slice::from_ref(&record), &["a.x".parse().unwrap()]);
        assert_eq!(remaining.is_empty(), is_resolved, "{record:?}");
    }
}

#[test]
fn an_import_resolves_only_the_most_specific_record() {
    let state = build_state(&[("a.x", EAST, r#"{"id":"1","name":"web"}"#)]);
    let (by_name, by_id) = (build_record("a.x", &[("name", "web")]), build_record("a.other", &[("id", "1")]));
    let records = [by_name.clone(), by_id, by_name.clone()];
    assert_eq!(state.exclude_imported(&records, &["a.x".parse().unwrap()]), [by_name.clone(), by_name]);
}

#[test]
fn merging_matches_records_by_id_and_otherwise_by_count() {
    let with_id = |id: &str, hints| Intent { id: Some(id.into()), ..build_record("a.x", hints) };
    let without_id = build_record("a.x", &[]);
    let mut state = State { unresolved: vec![with_id("1", &[]), without_id.clone()], ..State::default() };
    let records = vec![with_id("1", &[("id", "found")]), without_id.clone(), with_id("2", &[]), without_id];
    assert_eq!(state.merge_unresolved(records.clone()).len(), 2);
    assert_eq!(state.merge_unresolved(records.clone()), []);
    assert_eq!(state.unresolved, records);
}
