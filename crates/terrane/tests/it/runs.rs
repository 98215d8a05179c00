//! Planning, approving and applying.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::directory::Directory;

#[test]
fn a_saved_plan_notices_a_changed_file_that_a_constant_local_read() {
    let directory =
        Directory::new("locals { text = file(\"a.txt\") }\nresource \"terraform_data\" \"a\" { input = local.text }");
    directory.write("a.txt", "planned");
    directory.ok("plan -out=saved");
    directory.write("a.txt", "changed");
    directory.fails("apply saved", "Error in function call");
}

#[test]
fn a_saved_plan_ignores_a_file_that_only_an_untargeted_local_read() {
    let directory = Directory::new(
        r#"
locals { text = file("key") }
resource "terraform_data" "other" { input = local.text }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo got ${file("key")}" }
}"#,
    );
    directory.write("key", "old");
    directory.ok("plan -target=terraform_data.a -out=saved");
    directory.write("key", "new");
    assert!(directory.ok("apply saved").contains("(local-exec): got new"));
}

#[test]
fn a_provisioner_may_read_a_file_that_the_apply_rewrites() {
    let directory = Directory::new(
        r#"
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "printf new > key" }
  provisioner "local-exec" { command = "echo got ${file("key")}" }
}"#,
    );
    directory.write("key", "old");
    assert!(directory.ok("apply -auto-approve").contains("(local-exec): got new"));
}

#[test]
fn an_exclusion_without_keys_holds_in_every_module_instance() {
    let directory = Directory::new("module \"m\" {\n source = \"./m\"\n count = 2\n}");
    directory.write("m/main.tf", "resource \"terraform_data\" \"a\" { count = 2 }\nmodule \"n\" { source = \"./n\" }");
    directory.write("m/n/main.tf", "resource \"terraform_data\" \"b\" {}");
    assert!(directory.ok("plan -exclude=module.m.terraform_data.a").contains("Plan: 2 to add"));
    assert!(directory.ok("plan -exclude=module.m.module.n").contains("Plan: 4 to add"));
    assert!(directory.ok("plan -exclude=module.m.terraform_data.a[0]").contains("Plan: 6 to add"));
    directory.ok("apply -auto-approve");
    assert!(directory.ok("plan -destroy -exclude=module.m.terraform_data.a").contains("2 to destroy"));
}

const WORD: &str = r#"
variable "word" {}
resource "terraform_data" "a" { input = var.word }
output "word" { value = terraform_data.a.output }
"#;

#[test]
fn only_yes_approves() {
    let directory = Directory::new(WORD);
    assert_eq!(directory.answer("apply", "typed\ny\n").code, 1);
    directory.fails("state list", "No state file");
    assert_eq!(directory.answer("apply", "typed\nyes\n").code, 0);
    assert_eq!(directory.ok("output -raw word"), "typed");
    assert_eq!(directory.answer("plan -detailed-exitcode -var word=other", "").code, 2);
    assert!(
        directory.ok("destroy -auto-approve -var word=typed").contains("Destroy complete! Resources: 1 destroyed.")
    );
}

#[test]
fn a_saved_plan_is_private_self_contained_and_good_once() {
    let directory = Directory::new(WORD);
    directory.ok("plan -out=saved -var word=planned");
    assert_eq!(directory.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    directory.write("main.tf", "");
    directory.fails("apply -var word=other saved", "Can't change variable when applying a saved plan");
    directory.ok("apply -var word=planned saved");
    assert_eq!(directory.ok("output -raw word"), "planned");
    directory.fails("apply saved", "Saved plan is stale");
}

#[test]
fn a_damaged_or_foreign_plan_is_refused() {
    let directory = Directory::new(WORD);
    directory.ok("plan -out=saved -var word=planned");
    let bytes = std::fs::read(directory.path("saved")).unwrap();
    directory.write("cut", &bytes[..bytes.len() - 1]);
    directory.fails("apply cut", "damaged");
    directory.write("zip", b"PK\x03\x04");
    directory.fails("show zip", "OpenTofu");
}

#[test]
fn a_broken_variables_file_shows_no_secret() {
    let directory = Directory::new("variable \"token\" { sensitive = true }");
    for text in ["token = \"hunter2secret\n", "token = [\n  \"hunter2secret\" 1\n]\n", "token = hunter2secret\n"] {
        directory.write("terraform.tfvars", text);
        assert!(!directory.fails("plan", "terraform.tfvars").contains("hunter2secret"), "{text}");
    }
}

#[test]
fn an_interrupt_ends_the_wait_for_approval_and_unlocks() {
    let directory = Directory::new(WORD);
    let mut child = directory.command("apply -var word=a").spawn().unwrap();
    let _open_input = child.stdin.take();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Only 'yes'")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(directory.ok("plan -var word=a").contains("1 to add"));
}

#[test]
fn an_apply_outlives_its_reader() {
    let directory = Directory::new(WORD);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(directory.command("apply -auto-approve -var word=a").stdout(writer).status().unwrap().success());
    assert_eq!(directory.ok("state list"), "terraform_data.a\n");
}

#[test]
fn the_console_takes_an_expression_over_several_lines() {
    let directory = Directory::new(WORD);
    assert_eq!(directory.answer("console -var word=a", "1\nupper(\n  var.word\n)\n").stdout, "\"A\"\n");
}

#[test]
fn the_graph_leaves_out_implied_edges() {
    let directory = Directory::new(
        r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" { input = terraform_data.a.id }
resource "terraform_data" "c" { input = [terraform_data.a.id, terraform_data.b.id] }
"#,
    );
    let graph = directory.ok("graph").replace("terraform_data.", "");
    let edges: Vec<_> = graph.lines().filter(|line| line.contains("->")).collect();
    assert_eq!(edges, [r#"  "b" -> "a";"#, r#"  "c" -> "b";"#]);
}

#[test]
fn a_schema_separates_what_can_be_set_from_what_cannot() {
    let directory = Directory::new("");
    let printed = directory.ok("schema terraform_data");
    let (settable, read_only) = printed.split_once("Read-only:").unwrap();
    assert!(settable.contains("  input: ") && read_only.contains("  id: string"), "{printed}");
    directory.fails("schema terraform_data.inptu", "Did you mean \"input\"?");
}

#[test]
fn sensitive_values_are_printed_only_on_request() {
    let directory = Directory::new(r#"resource "terraform_data" "a" { triggers_replace = sensitive("hunter2") }"#);
    for (command, operand) in [("plan", ""), ("show", ""), ("state show", " terraform_data.a")] {
        assert!(!directory.ok(&format!("{command}{operand}")).contains("hunter2"), "{command}");
        assert!(directory.ok(&format!("{command} -show-sensitive{operand}")).contains("hunter2"), "{command}");
        directory.ok("apply -auto-approve");
    }
}

#[test]
fn deferred_work_takes_another_round_but_not_under_a_saved_plan() {
    let main = r#"
resource "terraform_data" "size" { input = 2 }
resource "terraform_data" "many" { count = terraform_data.size.output }
"#;
    let directory = Directory::new(main);
    assert!(directory.answer("apply", "yes\nyes\n").stdout.contains("Resources: 3 added"));

    let directory = Directory::new(main);
    directory.ok("plan -out=saved");
    assert_eq!(directory.answer("apply saved", "").code, 3);
    assert_eq!(directory.ok("state list"), "terraform_data.size\n");
}
