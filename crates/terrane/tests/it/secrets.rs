//! Unmarked copies of sensitive values are hidden from people, and nothing else is changed.

use crate::directory::Directory;

const COPIES: &str = r#"
variable "token" { sensitive = true }
variable "revision" { default = 1 }
resource "terraform_data" "source" { input = var.token }
resource "terraform_data" "copy" {
  input = {
    revision = var.revision
    whole    = terraform_data.source.output
    url      = "https://example.com/?t=${urlencode(terraform_data.source.output)}"
    auth     = base64encode("user:${terraform_data.source.output}")
    json     = jsonencode({ token = terraform_data.source.output, mode = "visible-json" })
    yaml     = yamlencode({ token = terraform_data.source.output, mode = "visible-yaml" })
    keys     = { (terraform_data.source.output) = true }
  }
}
output "copy" { value = terraform_data.source.output }
"#;

/// Returns the output of `command`, which must show a placeholder and no part of a secret.
#[track_caller]
fn assert_hidden(directory: &Directory, command: &str) -> String {
    let printed = directory.ok(command);
    // The second is part of the base64 form of `user:Hunter2`.
    assert!(!printed.contains("Hunter2") && !printed.contains("pIdW50ZXIy"), "{command}: {printed}");
    assert!(printed.contains("sensitive value"), "{command}: {printed}");
    printed
}

#[test]
fn copies_are_hidden_in_plans_reports_and_states() {
    let directory = Directory::new(COPIES);
    assert_hidden(&directory, "apply -auto-approve -var token=Hunter2<Old>");
    for command in ["show", "state show terraform_data.copy"] {
        let printed = assert_hidden(&directory, command);
        for expected in ["visible-json", "visible-yaml", "\"https://example.com/?t=(sensitive value)\""] {
            assert!(printed.contains(expected), "{command}: {printed}");
        }
    }
    assert_eq!(directory.ok("output"), "copy = (sensitive value)\n");
    let console = directory.answer("console -var token=Other", "terraform_data.source.output");
    assert_eq!(console.stdout, "(sensitive value)\n");
    for variables in ["-var token=Hunter2<New>", "-var token=Hunter2<Old> -var revision=2"] {
        assert_hidden(&directory, &format!("plan -out=tfplan {variables}"));
        for command in ["show tfplan", "show -format=markdown tfplan", "show -format=html tfplan"] {
            assert_hidden(&directory, command);
        }
        assert!(!directory.ok("why -plan=tfplan terraform_data.*").contains("Hunter2"));
    }
    assert_hidden(&directory, "apply -json tfplan");
    assert_hidden(&directory, "destroy -auto-approve -var token=Unrelated");
}

#[test]
fn explicit_requests_print_copies() {
    let directory = Directory::new(COPIES);
    directory.ok("apply -auto-approve -var token=Hunter2-Old");
    directory.ok("plan -out=tfplan -var token=Hunter2-New");
    for command in [
        "output copy",
        "output -raw copy",
        "output -json",
        "output -show-sensitive",
        "state pull",
        "show -json",
        "show -json tfplan",
        "show -show-sensitive",
        "show -show-sensitive tfplan",
        "state show -show-sensitive terraform_data.copy",
        "plan -show-sensitive -var token=Hunter2-New",
    ] {
        let printed = directory.ok(command);
        assert!(printed.contains("Hunter2-Old") && !printed.contains("sensitive value"), "{command}: {printed}");
    }
}

#[test]
fn nonsensitive_results_are_printed_but_computed_copies_are_not() {
    let directory = Directory::new(
        r#"
variable "token" { sensitive = true }
locals { revealed = nonsensitive(var.token) }
resource "terraform_data" "source" { input = var.token }
resource "terraform_data" "public" {
  triggers_replace = "t=${local.revealed}"
  provisioner "local-exec" { command = "echo ${local.revealed}" }
}
output "revealed" { value = local.revealed }
"#,
    );
    directory.ok("plan -out=tfplan -var token=Hunter2-Secret");
    assert!(directory.ok("show tfplan").contains("\"t=Hunter2-Secret\""));
    let applied = directory.ok("apply tfplan");
    assert!(applied.contains("(local-exec): Hunter2-Secret") && applied.contains("revealed = \"Hunter2-Secret\""));
    assert_eq!(directory.ok("output"), "revealed = \"Hunter2-Secret\"\n");
    assert_hidden(&directory, "state show terraform_data.source");
    assert_hidden(&directory, "plan -destroy -target=terraform_data.source -var token=Hunter2-Secret");
}

#[test]
fn a_sensitive_import_id_is_hidden_whatever_its_length() {
    for id in ["Hunter2-Secret", "#7"] {
        let directory = Directory::new(
            r#"
import {
  to = terraform_data.a
  id = sensitive(file("id.txt"))
}
resource "terraform_data" "a" {}
"#,
        );
        directory.write("id.txt", id);
        for command in ["plan -json", "plan -out=tfplan", "show tfplan", "show -format=markdown tfplan", "apply tfplan"]
        {
            assert!(!assert_hidden(&directory, command).contains(id), "{command}");
        }
        assert!(directory.ok("show -json tfplan").contains(id));
    }
}

#[test]
fn the_region_and_account_of_a_sensitive_object_stay_visible_elsewhere() {
    let directory = Directory::new(
        r#"
variable "database" {
  sensitive = true
  default   = { region = "us-east-1", account = "123456789012", port = 5432, password = "Hunter2-Secret" }
}
resource "terraform_data" "source" { input = var.database }
resource "terraform_data" "members" { triggers_replace = [var.database.region, var.database.account] }
import {
  to = terraform_data.other
  id = "arn:aws:rds:us-east-1:123456789012:db:app"
}
resource "terraform_data" "other" { input = { region = "us-east-1", port = 5432 } }
"#,
    );
    let arn = "arn:aws:rds:us-east-1:123456789012:db:app";
    let planned = directory.ok("plan");
    assert!(planned.contains(arn) && planned.contains("region = \"us-east-1\"") && planned.contains("= 5432"));
    let streamed = directory.ok("apply -auto-approve -json");
    assert!(streamed.contains(&format!("\"id_value\":\"{arn}\"")) && !streamed.contains("sensitive value"));
    let source = assert_hidden(&directory, "state show terraform_data.source");
    assert!(source.contains("output = (sensitive value)"), "{source}");
}

#[test]
fn a_line_in_which_only_a_secret_differs_shows_as_changed() {
    let directory = Directory::new(
        r#"
variable "use_first" { default = true }
resource "terraform_data" "source" { input = sensitive(["Hunter2-First", "Hunter2-Second"]) }
resource "terraform_data" "copy" {
  triggers_replace = "head\nkey ${terraform_data.source.output[var.use_first ? 0 : 1]}\n"
}
"#,
    );
    directory.ok("apply -auto-approve");
    let planned = assert_hidden(&directory, "plan -var use_first=false");
    assert!(planned.contains("- key (sensitive value)") && planned.contains("+ key (sensitive value)"), "{planned}");
}

#[test]
fn a_resource_in_a_sensitive_output_keeps_its_diff() {
    let directory = Directory::new(
        r#"
resource "terraform_data" "a" { input = { instance_class = "db.t3.micro", name = "orders-primary" } }
output "a" {
  value     = terraform_data.a
  sensitive = true
}
"#,
    );
    let planned = directory.ok("plan");
    assert!(planned.contains("\"db.t3.micro\"") && planned.contains("\"orders-primary\""), "{planned}");
}

#[test]
fn a_saved_plan_does_not_gain_an_ephemeral_secret() {
    let directory = Directory::new("variable \"token\" { ephemeral = true }\nresource \"terraform_data\" \"a\" {}");
    directory.ok("plan -out=tfplan -var token=Hunter2-Secret");
    assert!(!String::from_utf8_lossy(&std::fs::read(directory.path("tfplan")).unwrap()).contains("Hunter2"));
}

#[test]
fn verbose_test_output_hides_copies() {
    let directory = Directory::new(COPIES);
    directory.write(
        "main.tftest.hcl",
        "variables { token = \"Hunter2-Old\" }\nrun \"a\" {}\nrun \"b\" {\n command = plan\n variables { revision = 2 }\n}",
    );
    assert_hidden(&directory, "test -verbose");
}
