//! `TF_LOG` shows where a run spends its time, without secrets.

use crate::cloud::Cloud;

const MAIN: &str = r#"
variable "token" {
  default   = "Hunter2-Secret"
  sensitive = true
}
resource "test_object" "a" {
  name  = "a"
  value = var.token
}
"#;

fn read_apply_log(level: &str) -> String {
    let cloud = Cloud::new(MAIN);
    let output = cloud.command("apply -auto-approve").env("TF_LOG", level).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn trace_logs_phases_nodes_provider_calls_and_backend_requests_with_durations() {
    let log = read_apply_log("trace");
    for expected in [
        "load_configuration: ",
        "plan: node{name=test_object.a}: ",
        "apply: node{name=test_object.a}: call{provider=registry.terraform.io/hashicorp/test method=ApplyResourceChange}",
        "lock_state: ",
        "write_state{bytes=",
    ] {
        assert!(log.lines().any(|line| line.contains(expected) && line.contains("time.idle=")), "{expected}\n{log}");
    }
    assert!(!log.contains("Hunter2"), "{log}");
}

#[test]
fn the_level_selects_lines_and_json_makes_each_an_object() {
    let log = read_apply_log("info");
    assert!(log.contains("[INFO] terrane_engine::engine: plan: ") && !log.contains("node{"), "{log}");
    let lines: Vec<serde_json::Value> = read_apply_log("json").lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().any(|line| line["@level"] == "trace"));
}
