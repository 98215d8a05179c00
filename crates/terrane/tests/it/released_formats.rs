//! States and journals that release 0e2dd87 wrote. Each `.json` fixture is that release's output of `state pull`.

use std::path::Path;

use serde_json::{Value, json};

use crate::cloud::Cloud;

const VARIANTS: [&str; 2] = ["plain", "encrypted"];
const JOURNAL: &str = ".terraform.tfstate.journal";

fn read_fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/0e2dd87").join(name)).unwrap()
}

fn install_state(variant: &str, state_file: &str) -> Cloud {
    let cloud = Cloud::new(&if variant == "encrypted" { read_fixture("encryption.tf") } else { String::new() });
    cloud.write("terraform.tfstate", read_fixture(&format!("{variant}/{state_file}")));
    cloud
}

fn get_instances<'a>(state: &'a Value, name: &str) -> &'a Value {
    &state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name).unwrap()["instances"]
}

fn build_record(address: &str, name: &str) -> Value {
    json!({"address": address, "operation": "create", "hints": {"name": name}})
}

#[test]
fn a_state_opens_with_every_field() {
    for variant in VARIANTS {
        let pulled = install_state(variant, "initial.tfstate").ok("state pull");
        assert_eq!(pulled, read_fixture(&format!("{variant}/initial.json")));

        let state: Value = serde_json::from_str(&pulled).unwrap();
        assert_eq!(state["unresolved"], json!([build_record("test_object.crashed[0]", "crashed")]));
        assert_eq!(
            state["outputs"]["password"],
            json!({"value": "fixture-password", "type": "string", "sensitive": true})
        );
        let database = &get_instances(&state, "database")[0];
        assert_eq!(database["attributes"]["value"], "fixture-password");
        assert_eq!(database["sensitive_attributes"][1], json!([{"type": "get_attr", "value": "value"}]));
        let expected_capture = json!({"value": "fixture-password", "type": "string", "sensitive_paths": [[]]});
        assert_eq!(database["captures"]["var.password"], expected_capture);
        let deposed = &get_instances(&state, "web")[1];
        assert!(deposed["deposed"].is_string() && deposed["attributes"]["id"] == "old-1", "{deposed}");
    }
}

#[test]
fn a_journal_replays_over_its_initial_state_and_over_its_snapshot() {
    for variant in VARIANTS {
        let expected = read_fixture(&format!("{variant}/recovered.json"));
        let state: Value = serde_json::from_str(&expected).unwrap();
        assert_eq!(get_instances(&state, "completed")[0]["attributes"]["value"], "fixture-password");
        let records =
            [build_record("test_object.crashed[0]", "crashed"), build_record("test_object.in_flight[0]", "in-flight")];
        assert_eq!(state["unresolved"], json!(records));

        for state_file in ["initial.tfstate", "snapshot.tfstate"] {
            let cloud = install_state(variant, state_file);
            cloud.write(JOURNAL, read_fixture(&format!("{variant}/journal")));
            // It takes the lock, and so stores the recovered state.
            cloud.ok("state rm -dry-run test_object.absent");
            assert!(!cloud.path(JOURNAL).exists());
            assert_eq!(cloud.ok("state pull"), expected, "{variant}/{state_file}");
            let stored = std::fs::read_to_string(cloud.path("terraform.tfstate")).unwrap();
            assert_eq!(stored.contains("fixture-password"), variant == "plain");
        }
    }
}

#[test]
fn a_journal_adds_records_to_a_state_that_another_run_wrote() {
    let cloud = install_state("plain", "initial.tfstate");
    cloud.ok("taint test_object.database");
    cloud.write(JOURNAL, read_fixture("plain/journal"));
    let state: Value = serde_json::from_str(&cloud.ok("state pull")).unwrap();
    let mut completed = build_record("test_object.completed[0]", "completed");
    completed["hints"]["id"] = "completed-1".into();
    let expected = [
        build_record("test_object.crashed[0]", "crashed"),
        completed,
        build_record("test_object.in_flight[0]", "in-flight"),
    ];
    assert_eq!(state["unresolved"], json!(expected));
}
