//! "Possibly created" records through every command that reads or edits a state.

use serde_json::{Value, json};

use crate::cloud::Cloud;

const WARNING: &str = "test_object.a was possibly created";
const IMPORT_ADVICE: &str = "import {";

fn format_object(label: &str, name: &str) -> String {
    format!("resource \"test_object\" \"{label}\" {{ name = \"{name}\" }}\n")
}

fn read_state(cloud: &Cloud, path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(cloud.path(path)).unwrap()).unwrap()
}

/// Adds a record at `test_object.a` for each of `names`.
fn add_records(cloud: &Cloud, path: &str, names: &[&str]) {
    let mut state = read_state(cloud, path);
    let build_record = |name| json!({"address": "test_object.a", "operation": "create", "hints": {"name": name}});
    state["unresolved"] = names.iter().map(build_record).collect();
    cloud.write(path, state.to_string());
}

/// The address and the `name` hint of each record.
fn list_records(state: &Value) -> Vec<String> {
    let records = state["unresolved"].as_array().into_iter().flatten();
    records.map(|record| format!("{} {}", record["address"], record["hints"]["name"]).replace('"', "")).collect()
}

fn pull_records(cloud: &Cloud) -> Vec<String> {
    list_records(&serde_json::from_str(&cloud.ok("state pull")).unwrap())
}

/// The object `web-1` exists untracked, and the state has a record for each of `names`.
fn create_untracked_object(names: &[&str]) -> Cloud {
    let cloud = Cloud::new(&format_object("a", "web"));
    cloud.ok("apply -auto-approve");
    cloud.ok("state rm test_object.a");
    add_records(&cloud, "terraform.tfstate", names);
    cloud
}

#[test]
fn a_record_survives_every_command_but_its_dismissal() {
    let cloud = create_untracked_object(&["web"]);
    let output = cloud.ok("apply -auto-approve");
    let final_report = output.split_once("Creation complete").unwrap().1;
    assert!(final_report.contains(WARNING) && !final_report.contains(IMPORT_ADVICE), "{output}");
    cloud.fails("state rm test_object.a", "Ambiguous target address");
    for command in [
        "refresh",
        "taint test_object.a",
        "apply -auto-approve",
        "state rm -keep-unresolved test_object.a",
        "apply -auto-approve",
        "destroy -auto-approve",
        "apply -auto-approve",
        "state rm -unresolved -dry-run test_object.a",
    ] {
        cloud.ok(command);
        assert_eq!(pull_records(&cloud), ["test_object.a web"], "{command}");
    }
    let tracked = cloud.tracked();
    cloud.ok("state rm -unresolved test_object.a");
    assert_eq!((pull_records(&cloud), cloud.tracked()), (vec![], tracked));
    cloud.fails("state rm -unresolved test_object.a", "no unresolved record");
}

#[test]
fn plain_state_rm_does_not_dismiss_a_record() {
    let cloud = create_untracked_object(&["web"]);
    cloud.fails("state rm test_object.a", "Add -unresolved");
    assert_eq!(pull_records(&cloud), ["test_object.a web"]);
}

#[test]
fn an_import_resolves_one_matching_record() {
    for uses_block in [false, true] {
        let cloud = create_untracked_object(&["web", "db", "web"]);
        if uses_block {
            cloud.write("import.tf", "import {\n to = test_object.a\n id = \"web-1\"\n}");
            let output = cloud.ok("plan -out=saved");
            assert!(output.matches(WARNING).count() == 2 && !output.contains(IMPORT_ADVICE), "{output}");
            cloud.ok("apply saved");
            cloud.ok("apply -auto-approve");
        } else {
            cloud.ok("import test_object.a web-1");
        }
        assert_eq!(pull_records(&cloud), ["test_object.a web", "test_object.a db"]);
    }
}

#[test]
fn moving_an_object_onto_the_address_of_a_record_is_no_import() {
    for uses_block in [false, true] {
        let cloud = Cloud::new(&format_object("b", "web"));
        cloud.ok("apply -auto-approve");
        add_records(&cloud, "terraform.tfstate", &["web"]);
        cloud.write("main.tf", format_object("a", "web"));
        if uses_block {
            cloud.write("moved.tf", "moved {\n from = test_object.b\n to = test_object.a\n}");
        } else {
            cloud.ok("state mv test_object.b test_object.a");
        }
        cloud.ok("apply -auto-approve");
        assert_eq!((pull_records(&cloud), cloud.tracked()), (vec!["test_object.a web".into()], vec!["web-1".into()]));
    }
}

#[test]
fn state_mv_takes_records_along() {
    let cloud = create_untracked_object(&["web"]);
    cloud.ok("apply -auto-approve");
    cloud.ok("state mv test_object.a module.m.test_object.b[0]");
    cloud.ok("state mv module.m.test_object.b module.m.test_object.c");
    cloud.ok("state mv -state-out=other.tfstate module.m module.n");
    assert!(pull_records(&cloud).is_empty());
    assert_eq!(list_records(&read_state(&cloud, "other.tfstate")), ["module.n.test_object.c[0] web"]);
}

#[test]
fn every_rendering_of_a_plan_or_state_shows_the_records() {
    let cloud = create_untracked_object(&["<web>"]);
    for command in [
        "plan -out=saved",
        "plan -json",
        "show saved",
        "show -format=markdown saved",
        "show -format=html saved",
        "show",
    ] {
        assert!(cloud.ok(command).contains(WARNING), "{command}");
    }
    assert!(cloud.ok("show -format=html saved").contains("&lt;web&gt;"));
    for command in ["show -json saved", "show -json"] {
        assert_eq!(list_records(&serde_json::from_str(&cloud.ok(command)).unwrap()), ["test_object.a <web>"]);
    }
    assert!(cloud.ok("apply saved").contains(WARNING));
}

#[test]
fn a_workspace_with_only_a_record_is_deleted_only_by_force() {
    let cloud = Cloud::new("");
    cloud.ok("workspace new blue");
    cloud.ok("apply -auto-approve");
    add_records(&cloud, "terraform.tfstate.d/blue/terraform.tfstate", &["web"]);
    cloud.ok("workspace select default");
    cloud.fails("workspace delete blue", WARNING);
    assert!(cloud.answer("workspace delete -force blue", "").stderr.contains(WARNING));
    assert_eq!(cloud.ok("workspace list"), "* default\n\n");
}

#[test]
fn migration_keeps_the_records_of_the_source_and_the_destination() {
    let cloud = create_untracked_object(&["web"]);
    std::fs::copy(cloud.path("terraform.tfstate"), cloud.path("new.tfstate")).unwrap();
    add_records(&cloud, "new.tfstate", &["db"]);
    cloud.write("backend.tf", "terraform {\n backend \"local\" { path = \"new.tfstate\" }\n}");
    assert!(cloud.answer("init", "yes\n").stdout.contains("OVERWRITES"));
    assert_eq!(pull_records(&cloud), ["test_object.a web", "test_object.a db"]);
    cloud.write("backend.tf", "");
    cloud.ok("init -force-copy");
    assert_eq!(pull_records(&cloud), ["test_object.a web", "test_object.a db"]);
}
