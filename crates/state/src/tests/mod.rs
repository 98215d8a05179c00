//! The file format and the journal, against files that the peers wrote and against seeded random states.

mod random;
mod unresolved;

use std::sync::Arc;

use fastrand::Rng;
use terrane_addr::Key;

use crate::journal::{Header, Journal, JournalError, Record};
use crate::{Attributes, DecodeError, JournaledState, State};

const TERRAFORM: &str = include_str!("terraform.json");
const TOFU: &str = include_str!("tofu.json");

fn decode(text: &str) -> State {
    State::decode(text.as_bytes()).unwrap()
}

fn encode(state: &State) -> String {
    String::from_utf8(state.encode()).unwrap()
}

fn with_instances(instances: &str) -> String {
    format!(
        r#"{{"version": 4, "resources": [{{"mode": "managed", "type": "null_resource", "name": "a", "each": "list",
            "provider": "provider.null.second", "instances": [{instances}]}}]}}"#
    )
}

#[test]
fn terraforms_file_comes_back_byte_for_byte() {
    assert_eq!(encode(&decode(TERRAFORM)), TERRAFORM);
}

#[test]
fn line_endings_and_a_byte_order_mark_make_no_difference() {
    assert_eq!(decode(&format!("\u{feff}{}", TERRAFORM.replace('\n', "\r\n"))), decode(TERRAFORM));
}

#[test]
fn a_provider_with_for_each_stays_on_its_instances() {
    let state = decode(TOFU);
    let (_, _, instance) = state.instances().next().unwrap();
    assert_eq!(instance.current.as_ref().unwrap().provider_key, Key::Str("a".into()));
    let resources = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap()["resources"].clone();
    let mut expected = resources(TOFU);
    expected[0]["instances"][0]["identity_schema_version"] = 0.into();
    assert_eq!(resources(&encode(&state)), expected);
}

#[test]
fn a_state_of_terraform_0_12_is_read_and_shares_its_dependencies() {
    let object = r#""attributes": { "id": "a b" }, "depends_on": ["x.y"], "dependencies": ["b.b", "a.a"]"#;
    let state = decode(&with_instances(&format!(r#"{{"index_key": 0, {object}}}, {{"index_key": 1.0, {object}}}"#)));
    let resource = state.resources.values().next().unwrap();
    assert_eq!(resource.provider.to_string(), r#"provider["registry.terraform.io/-/null"].second"#);
    let [a, b] = [0, 1].map(|index| resource.instances[&Key::Int(index)].current.clone().unwrap());
    assert_eq!(a.attributes, Attributes::Json(r#"{"id":"a b"}"#.into()));
    assert_eq!(*a.dependencies, ["a.a", "b.b"]);
    assert!(Arc::ptr_eq(&a.dependencies, &b.dependencies));
}

#[test]
fn what_is_not_a_usable_state_is_refused_without_quoting_it() {
    let refusal = |text: &str| State::decode(text.as_bytes()).unwrap_err();
    assert_eq!(refusal(" \n"), DecodeError::Empty);
    assert_eq!(refusal(r#"{"version": 3, "modules": []}"#), DecodeError::Old(3));
    assert_eq!(refusal(r#"{"version": 5, "resources": 1}"#), DecodeError::New(5));
    assert_eq!(refusal(r#"{"serial": 1, "encrypted_data": "x", "encryption_version": "v0"}"#), DecodeError::Encrypted);
    for (text, reason) in [
        ("[4]".into(), "not a JSON object"),
        ("{}".into(), "no \"version\""),
        (TERRAFORM[..500].into(), "cut off"),
        (with_instances(r#"{"schema_version": "hunter2"}"#), "wrong kind at line 2"),
        (with_instances("{}, {}"), "in null_resource.a, one object is listed twice"),
        (r#"{"version": 4, "outputs": {"o": {"value": "hunter2", "type": "number"}}}"#.into(), "does not fit"),
    ] {
        let message = refusal(&text).to_string();
        assert!(message.contains(reason) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn deep_attributes_take_linear_space() {
    let depth = 50_000;
    let state = decode(&with_instances(&format!(r#"{{"attributes": {}{}}}"#, "[".repeat(depth), "]".repeat(depth))));
    let text = encode(&state);
    assert!(text.len() < 1000 * depth);
    assert!(decode(&text).same_content(&state));
}

#[test]
fn an_outline_has_the_addresses_and_outputs() {
    let (outline, full) = (State::decode_outline(TERRAFORM.as_bytes()).unwrap(), decode(TERRAFORM));
    assert!(outline.instances().map(|(addr, ..)| addr).eq(full.instances().map(|(addr, ..)| addr)));
    assert_eq!(outline.outputs, full.outputs);
}

#[test]
fn another_registry_is_a_change_but_another_order_of_checks_is_not() {
    let mut state = decode(TERRAFORM);
    assert!(!state.same_content(&decode(&TERRAFORM.replace("registry.terraform.io", "registry.opentofu.org"))));
    state.checks.reverse();
    assert!(state.same_content(&decode(TERRAFORM)));
}

#[test]
fn random_states_survive_encoding() {
    for seed in 0..200 {
        let state = random::state(&mut Rng::with_seed(seed));
        let text = encode(&state);
        assert_eq!(decode(&text), state, "seed {seed}");
        assert_eq!(encode(&decode(&text)), text, "seed {seed}");
    }
}

#[test]
fn edits_turn_one_random_state_into_another() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (mut state, new) = (random::state(rng), random::state(rng));
        assert_eq!(new.edits_to(&new), []);
        state.edits_to(&new).into_iter().for_each(|edit| state.apply(edit));
        assert_eq!((state.resources, state.outputs, state.checks), (new.resources, new.outputs, new.checks));
    }
}

#[test]
fn a_mutated_state_is_refused_or_can_be_stored_again() {
    let rng = &mut Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..2000 {
        let original = if rng.bool() { TERRAFORM.into() } else { random::state(rng).encode() };
        if let Ok(state) = State::decode(&random::mutate(original, rng)) {
            assert!(decode(&encode(&state)).same_content(&state));
            accepted += 1;
        }
    }
    assert!((100..1900).contains(&accepted), "{accepted}");
}

fn random_journal(rng: &mut Rng) -> (Journal, Vec<u8>) {
    let header = Header { backend: random::text(rng).into(), workspace: "w".into(), lineage: "l".into(), serial: 7 };
    let records: Vec<Record> = (0..rng.usize(1..8)).map(|_| random::record(rng)).collect();
    let mut bytes = Vec::new();
    header.write(&mut bytes);
    records.iter().for_each(|record| record.write(&mut bytes));
    (Journal { header, records, damaged: 0 }, bytes)
}

#[test]
fn a_journal_that_is_cut_anywhere_keeps_its_whole_lines() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (journal, bytes) = random_journal(rng);
        for length in (0..10).map(|_| rng.usize(..bytes.len())).chain([bytes.len() - 1, bytes.len()]) {
            let records = bytes[..length].iter().filter(|byte| **byte == b'\n').count().checked_sub(1);
            let expected = records.map(|n| Journal { records: journal.records[..n].to_vec(), ..journal.clone() });
            assert_eq!(Journal::decode(&bytes[..length]), Ok(expected), "seed {seed}");
        }
    }
}

#[test]
fn a_mutated_journal_never_yields_a_record_that_was_not_written() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..1000 {
        let (journal, bytes) = random_journal(rng);
        if let Ok(Some(read)) = Journal::decode(&random::mutate(bytes, rng)) {
            assert_eq!(read.header, journal.header);
            assert!(read.records.iter().all(|record| journal.records.contains(record)));
        }
    }
}

#[test]
fn a_journal_of_a_later_version_is_refused() {
    let json = r#"{"journal":2}"#;
    let line = format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
    assert_eq!(Journal::decode(line.as_bytes()), Err(JournalError::Version(2)));
}

#[test]
fn replaying_over_a_snapshot_gives_what_replaying_from_the_start_does() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let start = random::state(rng);
        // A run begins by restating the notices that it starts with, which replaces those of a snapshot.
        let notices = Record::Outcome { settles: None, edits: vec![crate::Edit::Unresolved(start.unresolved.clone())] };
        let records = [vec![notices], random::run(rng)].concat();
        let replay = |state: State, records: &[Record]| {
            let mut replayed = JournaledState::new(state);
            records.iter().for_each(|record| replayed.apply(record.clone()));
            replayed.into_state()
        };
        let snapshot = replay(start.clone(), &records[..rng.usize(..=records.len())]);
        assert_eq!(replay(snapshot, &records), replay(start, &records), "seed {seed}");
    }
}
