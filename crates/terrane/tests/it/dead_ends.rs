//! Failures that leave the peers stuck, each in the shape in which it was reported, and work that takes rounds.

use crate::cloud::Cloud;

/// The reports wrap their lines, so the tests compare words.
fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

const CLUSTER: &str = r#"
variable "size" { default = 1 }
resource "test_cluster" "c" { name = "c" }
locals { command = test_cluster.c.status.execution_cmd }
resource "test_object" "node" {
  name  = "node"
  value = var.size
  provisioner "local-exec" { command = local.command }
}
"#;

#[test]
fn a_key_that_only_a_provisioner_uses_may_vanish() {
    let cloud = Cloud::new(CLUSTER);
    cloud.ok("apply -auto-approve");
    let refusal = words(&cloud.fails("plan -replace=test_object.node", "Missing map element"));
    for part in ["comes from test_cluster.c", "this provisioner needs it", "disappeared on refresh"] {
        assert!(refusal.contains(part), "{part}: {refusal}");
    }
    assert!(cloud.ok("apply -auto-approve -var size=2").contains("Warning: Missing map element"));
    cloud.ok("destroy -auto-approve");
    assert!(cloud.objects().is_empty());
}

#[test]
fn a_key_that_only_remote_exec_uses_may_vanish() {
    // A listener that never speaks stands in for the host, and the test attaches the cluster itself.
    let host = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let provisioner = format!(
        "provisioner \"remote-exec\" {{\n inline = [local.command]\n on_failure = continue\n connection {{\n\
         host = \"127.0.0.1\"\n port = {}\n password = \"unused\"\n timeout = \"100ms\"\n}}\n}}",
        host.local_addr().unwrap().port()
    );
    let cloud = Cloud::new(&CLUSTER.replace("provisioner \"local-exec\" { command = local.command }", &provisioner));
    assert!(cloud.ok("apply -auto-approve").contains("Provisioning with 'remote-exec'"));
    cloud.write("cloud/attached/c-1", "");
    assert!(cloud.ok("apply -auto-approve -var size=2").contains("Warning: Missing map element"));
    assert!(words(&cloud.fails("plan -replace=test_object.node", "Missing map element")).contains("this provisioner"));
    cloud.ok("destroy -auto-approve");
    assert!(cloud.objects().is_empty());
}

#[test]
fn a_vanished_key_that_an_argument_needs_blocks_all_but_a_destroy() {
    let cloud = Cloud::new(&CLUSTER.replace("value = var.size", "value = local.command"));
    cloud.ok("apply -auto-approve");
    let refusal = words(&cloud.fails("plan", "Missing map element"));
    assert!(refusal.contains("needed by test_object.node") && refusal.contains("disappeared on refresh"), "{refusal}");
    cloud.ok("destroy -auto-approve");
    assert!(cloud.objects().is_empty());
}

#[test]
fn a_read_of_what_is_about_to_be_created_waits_for_it() {
    let main = r#"
resource "test_object" "a" { name = "a" }
locals { name = test_object.a.name }
data "test_object" "a" { name = local.name }
output "id" { value = data.test_object.a.id }
"#;
    let cloud = Cloud::new(main);
    assert!(cloud.ok("apply -auto-approve").contains("data.test_object.a will be read during apply"));
    assert_eq!(cloud.ok("output -raw id"), "a-1");
    cloud.write("main.tf", main.replace("= local.name", "= \"${local.name}-typo\""));
    cloud.fails("plan", "Error: ");
}

#[test]
fn a_failed_read_does_not_wait_for_an_instance_that_it_does_not_use() {
    let main = "resource \"test_object\" \"a\" {\n count = 1\n name = \"a${count.index}\"\n}\n";
    let cloud = Cloud::new(main);
    cloud.ok("apply -auto-approve");
    cloud.write("main.tf", main.replace("= 1", "= 2") + "locals { name = test_object.a[0].name }\n");
    cloud.write("typo.tf", "data \"test_object\" \"a\" { name = \"${local.name}-typo\" }");
    cloud.fails("plan", "No such object");
}

const SERVER: &str = r#"
variable "size" { default = "small" }
resource "test_server" "s" {
  name = "s"
  size = var.size
}
resource "test_object" "record" {
  name  = "record"
  value = "${var.size} ${test_server.s.public_ip}"
}
resource "test_object" "unrelated" {
  name  = "unrelated"
  value = var.size
}
output "record" { value = test_object.record.value }
"#;

#[test]
fn a_value_that_changes_during_apply_starts_another_round() {
    let cloud = Cloud::new(SERVER);
    cloud.ok("apply -auto-approve");
    let printed = words(&cloud.ok("apply -auto-approve -var size=large"));
    assert!(printed.contains(r#"test_server.s.public_ip: planned "192.0.2.1", came out "192.0.2.2""#), "{printed}");
    assert_eq!(cloud.ok("output -raw record"), "large 192.0.2.2");
}

#[test]
fn under_a_saved_plan_only_the_unaffected_work_is_done() {
    let cloud = Cloud::new(SERVER);
    cloud.ok("apply -auto-approve");
    cloud.ok("plan -out=saved -var size=large");
    cloud.take_operations();
    cloud.fails("apply saved", "test_server.s.public_ip");
    let mut operations = cloud.take_operations();
    operations.sort();
    assert_eq!(operations, ["update test_object unrelated", "update test_server s"]);
}

#[test]
fn a_file_that_changed_is_not_blamed_on_a_provider() {
    let cloud = Cloud::new("resource \"test_object\" \"a\" {\n name = \"a\"\n value = file(\"word\")\n}\n");
    cloud.write("word", "planned");
    cloud.ok("plan -out=saved");
    cloud.write("word", "edited");
    assert!(words(&cloud.fails("apply saved", "Error: ")).contains("a file has changed"));
    assert!(cloud.objects().is_empty());
}

#[test]
fn a_computed_set_of_objects_is_called_read_only() {
    let cloud = Cloud::new("resource \"test_cluster\" \"c\" {\n name = \"c\"\n nodes = { a = { b = {} } }\n}\n");
    let refusal = cloud.fails("validate", "nodes");
    assert!(refusal.contains("read-only") && !refusal.contains("set of object required"), "{refusal}");
}

#[test]
fn later_rounds_repeat_neither_a_replace_nor_a_timestamp_and_keep_triggers() {
    let cloud = Cloud::new(
        r#"
resource "test_object" "base" {
  name  = "base"
  value = uuid()
  lifecycle { create_before_destroy = true }
}
resource "test_object" "late" {
  count = min(1, length(test_object.base.computed))
  name  = "late"
  lifecycle { replace_triggered_by = [test_object.base] }
}
"#,
    );
    cloud.ok("apply -auto-approve");
    assert_eq!(cloud.take_operations(), ["create test_object base", "create test_object late"]);
    cloud.ok("apply -auto-approve -replace=test_object.base");
    let expected =
        ["create test_object base", "delete test_object late", "create test_object late", "delete test_object base"];
    assert_eq!(cloud.take_operations(), expected);
}

#[test]
fn a_count_that_no_apply_could_settle_is_an_error() {
    let cloud = Cloud::new("resource \"test_object\" \"a\" {\n name = \"a\"\n count = length(uuid())\n}\n");
    cloud.fails("apply -auto-approve", "Invalid count argument");
}

#[test]
fn a_provider_with_an_unknown_endpoint_forgets_nothing() {
    let cloud = Cloud::new("resource \"test_object\" \"a\" { name = \"a\" }");
    let provider = r#"
variable "generation" { default = 1 }
resource "terraform_data" "endpoint" {
  input            = "${path.cwd}/cloud"
  triggers_replace = var.generation
}
provider "test" {
  dir    = terraform_data.endpoint.input
  legacy = terraform_data.endpoint.id == ""
}
"#;
    cloud.write("provider.tf", provider);
    cloud.ok("apply -auto-approve");
    std::fs::rename(cloud.path("cloud/objects"), cloud.path("elsewhere")).unwrap();
    let plan = cloud.ok("plan -var generation=2");
    assert!(plan.contains("deferred") && !plan.contains("test_object.a will be created"), "{plan}");
}

#[test]
fn a_changed_value_is_traced_through_a_data_source() {
    let cloud = Cloud::new(
        r#"
variable "size" { default = "small" }
resource "test_server" "s" {
  name = "s"
  size = var.size
}
data "terraform_remote_state" "passes" {
  backend  = "local"
  config   = { path = "empty.json" }
  defaults = { ip = test_server.s.public_ip }
}
resource "terraform_data" "record" {
  input = "${var.size} ${data.terraform_remote_state.passes.defaults.ip}"
}
output "word" { value = terraform_data.record.output }
"#,
    );
    cloud.write("empty.json", r#"{"version": 4, "serial": 1, "lineage": "x", "outputs": {}, "resources": []}"#);
    cloud.ok("apply -auto-approve");
    let printed = words(&cloud.ok("apply -auto-approve -var size=large"));
    assert!(printed.contains(r#"test_server.s.public_ip: planned "192.0.2.1", came out "192.0.2.2""#), "{printed}");
    assert_eq!(cloud.ok("output -raw word"), "large 192.0.2.2");
}
