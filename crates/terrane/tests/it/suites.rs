//! `test`, and above all that it loses track of nothing that it created.

use crate::directory::Directory;

const MAIN: &str = r#"
variable "then" { default = "true" }
resource "terraform_data" "a" {
  provisioner "local-exec" {
    when    = destroy
    command = "test ! -e stuck && touch destroyed"
  }
}
resource "terraform_data" "b" {
  input = terraform_data.a.id
  provisioner "local-exec" { command = var.then }
}
"#;

fn with_runs(runs: &str) -> Directory {
    let directory = Directory::new(MAIN);
    directory.write("main.tftest.hcl", runs);
    directory
}

fn kept_states(directory: &Directory) -> Vec<String> {
    let names = std::fs::read_dir(directory.path(".terraform")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| format!(".terraform/{}/terraform.tfstate", name.display())).collect()
}

#[test]
fn an_interrupt_skips_the_rest_and_still_cleans_up() {
    let directory = with_runs("run \"a\" {\n variables { then = \"kill -INT $PPID; sleep 30\" }\n}\nrun \"b\" {}");
    assert!(directory.fails("test", "Operation cancelled").contains("run \"b\"... skip"));
    assert!(directory.path("destroyed").exists() && kept_states(&directory).is_empty());
}

#[test]
fn what_a_killed_or_failed_cleanup_leaves_can_be_destroyed_later() {
    for then in ["kill -KILL $PPID", "touch stuck"] {
        let directory = with_runs(&format!("run \"a\" {{\n variables {{ then = \"{then}\" }}\n}}"));
        assert!(!directory.command("test").output().unwrap().status.success());
        let [state] = &kept_states(&directory)[..] else { panic!("{then}: not one state") };
        assert!(directory.answer("test -filter=none", "").stderr.contains(state));
        std::fs::remove_file(directory.path("stuck")).ok();
        directory.ok(&format!("destroy -auto-approve -state={state}"));
        assert!(directory.path("destroyed").exists());
    }
}

#[test]
fn a_real_object_that_an_override_drops_is_named() {
    let directory = with_runs("run \"a\" {}\nrun \"b\" {\n override_resource { target = terraform_data.b }\n}");
    assert!(directory.ok("test").contains("A real provider made terraform_data.b"));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let directory = with_runs("\u{feff}run \"a\" {\r\n  command = plan\r\n}\r\n");
    assert!(directory.ok("test").contains("Success! 1 passed, 0 failed."));
}

#[test]
fn no_report_shows_a_sensitive_variable() {
    let directory = with_runs(
        r#"
variable "token" { sensitive = true }
run "a" {
  command = plan
  assert {
    condition     = var.token == ""
    error_message = "It is ${var.token}."
  }
}"#,
    );
    let printed = directory.fails("test -var token=hunter22 -junit-xml=report.xml", "Test assertion failed");
    let report = std::fs::read_to_string(directory.path("report.xml")).unwrap();
    assert!(report.contains("<failure") && !(printed + &report).contains("hunter22"));
}

/// Encrypts the state, and reads the remote state `other`, with a key that `var.program` prints.
fn add_encryption(directory: &Directory) {
    let header = r#"{"magic":"OpenTofu-External-Key-Provider","version":1}"#;
    let keys = r#"{"keys":{"encryption_key":"MDEyMzQ1Njc4OWFiY2RlZg==","decryption_key":"MDEyMzQ1Njc4OWFiY2RlZg=="}}"#;
    directory.write("keys.json", format!("{header}\n{keys}"));
    directory.write(
        "encryption.tf",
        r#"
variable "program" {}
terraform {
  encryption {
    key_provider "external" "k" { command = [var.program, "keys.json"] }
    method "aes_gcm" "m" { keys = key_provider.external.k }
    state { method = method.aes_gcm.m }
    remote_state_data_sources {
      remote_state_data_source "other" { method = method.aes_gcm.m }
    }
  }
}"#,
    );
}

#[test]
fn what_is_left_is_encrypted_as_the_configuration_asks() {
    for then in ["kill -KILL $PPID", "touch stuck"] {
        let directory = with_runs(&format!("run \"a\" {{\n variables {{ then = \"{then}\" }}\n}}"));
        add_encryption(&directory);
        assert!(!directory.command("test -var program=cat").output().unwrap().status.success());
        let state = assert_one_encrypted_state(&directory);
        std::fs::remove_file(directory.path("stuck")).ok();
        directory.ok(&format!("destroy -auto-approve -var program=cat -state={state}"));
        assert!(directory.path("destroyed").exists());
    }
}

#[track_caller]
fn assert_one_encrypted_state(directory: &Directory) -> String {
    let [state] = &kept_states(directory)[..] else { panic!("expected one state") };
    let files = std::fs::read_dir(directory.path(state).parent().unwrap()).unwrap();
    let contents = String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    assert!(contents.contains("encrypted_data") && !contents.contains("terraform_data"), "{contents}");
    state.clone()
}

#[test]
fn a_state_is_encrypted_with_the_variables_of_the_file_or_the_run() {
    for runs in [
        "variables { program = \"cat\" }\nrun \"a\" {\n variables { then = \"touch stuck\" }\n}",
        "run \"a\" {\n variables {\n program = \"cat\"\n then = \"kill -KILL $PPID\"\n}\n}",
    ] {
        let directory = with_runs(runs);
        add_encryption(&directory);
        assert!(!directory.command("test").output().unwrap().status.success());
        let state = assert_one_encrypted_state(&directory);
        std::fs::remove_file(directory.path("stuck")).ok();
        directory.ok(&format!("destroy -auto-approve -var program=cat -state={state}"));
        assert!(directory.path("destroyed").exists());
    }
}

#[test]
fn a_test_without_the_configured_key_encrypts_with_a_generated_key() {
    let mut directory = with_runs("run \"a\" {}");
    add_encryption(&directory);
    let key_directory = directory.path("home/.local/state/terrane");
    let list_keys = || Vec::from_iter(std::fs::read_dir(&key_directory).unwrap().map(|entry| entry.unwrap().path()));
    let run = directory.answer("test -var program=false", "");
    assert_eq!(run.code, 0, "{}", run.stderr);
    assert!(run.stderr.contains("generated key") && run.stderr.contains("`false` failed"), "{}", run.stderr);
    assert!(list_keys().is_empty());

    directory.write("stuck", "");
    directory.fails("test -var program=false", "were not destroyed");
    let state = assert_one_encrypted_state(&directory);
    std::fs::remove_file(directory.path("stuck")).unwrap();
    std::fs::remove_file(directory.path("destroyed")).unwrap();
    directory.environment.push(("TF_ENCRYPTION", std::fs::read_to_string(&list_keys()[0]).unwrap()));
    directory.ok(&format!("destroy -auto-approve -var program=false -state={state}"));
    assert!(directory.path("destroyed").exists());
}

#[test]
fn a_saved_plan_uses_the_state_method_by_default() {
    let directory = Directory::new(MAIN);
    add_encryption(&directory);
    directory.ok("plan -var program=cat -out=tfplan");
    let contents = std::fs::read_to_string(directory.path("tfplan")).unwrap();
    assert!(contents.contains("encrypted_data") && !contents.contains("terraform_data"), "{contents}");
    assert!(directory.ok("apply -var program=cat tfplan").contains("2 added"));
}

#[test]
fn a_remote_state_is_read_with_the_method_for_its_name() {
    let directory = Directory::new(r#"output "word" { value = "kept" }"#);
    add_encryption(&directory);
    directory.ok("apply -auto-approve -var program=cat -state=other.tfstate");
    directory.write(
        "main.tf",
        "data \"terraform_remote_state\" \"other\" {\n backend = \"local\"\n config = { path = \"other.tfstate\" }\n}",
    );
    directory.write(
        "main.tftest.hcl",
        r#"
run "a" {
  command = plan
  assert {
    condition     = data.terraform_remote_state.other.outputs.word == "kept"
    error_message = "It was not read."
  }
}"#,
    );
    assert!(directory.ok("test -var program=cat").contains("1 passed"));
}

#[test]
fn a_broken_variable_that_many_paths_lead_to_fails_at_once() {
    let links = String::from_iter((0..60).map(|n| format!("v{n} = [var.v{0}, var.v{0}]\n", n + 1)));
    let directory = with_runs(&format!("variables {{\nthen = var.v0\n{links}}}\nrun \"a\" {{}}"));
    assert!(directory.fails("test", "Reference to unavailable variable").contains("var.v60"));
}
