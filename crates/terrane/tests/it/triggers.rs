//! A replacement that `replace_triggered_by` required stays pending until it is applied.

use crate::cloud::Cloud;

const MAIN: &str = r#"
variable "release" { default = 1 }
resource "test_object" "release" {
  name  = "release"
  value = var.release
}
resource "test_object" "server" {
  name = "server"
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [test_object.release]
  }
}
"#;

/// Applies `MAIN`, then a new release while the object `name` has `fault`.
fn fail_release(name: &str, fault: &str) -> Cloud {
    let cloud = Cloud::new(MAIN);
    cloud.ok("apply -auto-approve");
    cloud.set_fault(name, fault);
    cloud.fails("apply -auto-approve -var release=2", "Error");
    std::fs::remove_dir_all(cloud.path("cloud/faults")).unwrap();
    cloud.take_operations();
    cloud
}

#[test]
fn a_failed_replacement_is_applied_once_by_the_next_run() {
    let cloud = fail_release("server", "fail_create");
    cloud.ok("apply -auto-approve -refresh-only -var release=2");
    assert!(cloud.ok("why -var release=2 test_object.server").contains("an earlier apply changed test_object.release"));
    cloud.ok("apply -auto-approve -var release=2");
    assert_eq!(cloud.take_operations(), ["create test_object server", "delete test_object server"]);
    cloud.ok("plan -detailed-exitcode -var release=2");
}

#[test]
fn a_source_that_failed_to_change_triggers_nothing() {
    fail_release("release", "fail_update").ok("plan -detailed-exitcode");
}

#[test]
fn removing_the_trigger_cancels_the_replacement() {
    let cloud = fail_release("server", "fail_create");
    cloud.write("main.tf", MAIN.replace("[test_object.release]", "[]"));
    cloud.ok("plan -detailed-exitcode -var release=2");
}

#[test]
fn renaming_the_source_keeps_the_replacement_pending() {
    let cloud = fail_release("server", "fail_create");
    cloud.ok("state mv test_object.release test_object.build");
    cloud.write("main.tf", MAIN.replace("\"release\" {\n", "\"build\" {\n").replace(".release]", ".build]"));
    assert!(cloud.ok("plan -var release=2").contains("due to changes in replace_triggered_by"));
}

#[test]
fn the_refresh_decides_whether_a_started_change_was_applied() {
    for (remote_value, is_replaced) in [("1", false), ("2", true)] {
        let cloud = fail_release("server", "fail_create");
        let state = std::fs::read_to_string(cloud.path("terraform.tfstate")).unwrap();
        let mut state: serde_json::Value = serde_json::from_str(&state.replace("\"applied\"", "\"started\"")).unwrap();
        state["resources"][0]["instances"][0]["attributes"]["value"] = "1".into();
        cloud.write("terraform.tfstate", state.to_string());
        let object = std::fs::read_to_string(cloud.path("cloud/objects/release-1.json")).unwrap();
        let mut object: serde_json::Value = serde_json::from_str(&object).unwrap();
        object["value"] = remote_value.into();
        cloud.write("cloud/objects/release-1.json", object.to_string());
        let plan = cloud.ok(&format!("plan -var release={remote_value}"));
        assert_eq!(plan.contains("replace_triggered_by"), is_replaced, "{plan}");
    }
}

#[test]
fn a_targeted_change_of_the_source_triggers_nothing() {
    let cloud = Cloud::new(MAIN);
    cloud.ok("apply -auto-approve");
    cloud.ok("apply -auto-approve -var release=2 -target=test_object.release");
    cloud.ok("plan -detailed-exitcode -var release=2");
}

#[test]
fn a_declined_round_leaves_the_replacement_pending() {
    let count = "name = \"server\"\n  count = min(1, length(test_object.release.computed))";
    let cloud = Cloud::new(&MAIN.replace("name = \"server\"", count));
    cloud.ok("apply -auto-approve");
    cloud.take_operations();
    assert_eq!(cloud.answer("apply -var release=2", "yes\nno\n").code, 1);
    assert_eq!(cloud.take_operations(), ["update test_object release"]);
    cloud.ok("apply -auto-approve -var release=2");
    assert_eq!(cloud.take_operations(), ["create test_object server", "delete test_object server"]);
}
