//! A plan that defers work destroys nothing that Terraform's refusal would have protected.

use crate::cloud::Cloud;

const VARIABLES: &str = r#"
variable "quota" { default = 1 }
variable "network" { default = "first" }
variable "spare_count" { default = 1 }
variable "name" { default = "database" }
resource "test_object" "quota" {
  name  = "quota"
  value = var.quota
}
resource "test_object" "network" { name = var.network }
resource "test_object" "spare" {
  count = var.spare_count
  name  = "spare"
}
locals { size = min(1, length(test_object.quota.computed)) }
"#;

fn create_applied_cloud(blocks: &str) -> Cloud {
    let cloud = Cloud::new(&format!("{VARIABLES}{blocks}"));
    cloud.write("module/main.tf", MODULE);
    cloud.ok("init");
    cloud.ok("apply -auto-approve");
    cloud.take_operations();
    cloud
}

const MODULE: &str = r#"
variable "name" {
  validation {
    condition     = var.name != "invalid"
    error_message = "The name is invalid."
  }
}
resource "test_object" "database" {
  name = var.name
  lifecycle { prevent_destroy = true }
}
"#;

#[track_caller]
fn assert_rejected(cloud: &Cloud, flags: &str, summary: &str) {
    cloud.fails(&format!("apply -auto-approve {flags}"), summary);
    assert_eq!(cloud.take_operations(), Vec::<String>::new());
}

#[test]
fn a_replacement_that_a_deferred_dependent_waits_for_is_rejected() {
    let cloud = create_applied_cloud(
        r#"
resource "test_object" "subnet" {
  for_each = toset([test_object.network.id])
  name     = "subnet"
}"#,
    );
    assert_rejected(&cloud, "-var network=second", "Replacement has deferred dependents");
    cloud.ok("destroy -auto-approve -target=test_object.subnet");
    cloud.ok("apply -auto-approve -var network=second");
    assert_eq!(cloud.objects(), cloud.tracked());
}

#[test]
fn a_replacement_that_nothing_waits_for_moves_to_the_round_of_its_dependents() {
    let cloud = create_applied_cloud(
        r#"
resource "test_object" "server" {
  count = local.size
  name  = "server-${test_object.network.id}"
}"#,
    );
    cloud.ok("apply -auto-approve -var network=second -var quota=2");
    let expected = [
        "update test_object quota",
        "delete test_object server-first-1",
        "delete test_object first",
        "create test_object second",
        "create test_object server-second-1",
    ];
    assert_eq!(cloud.take_operations(), expected);
}

#[test]
fn a_known_false_precondition_stops_only_a_plan_that_destroys() {
    let cloud = create_applied_cloud(
        r#"
resource "test_object" "server" {
  count = local.size
  name  = "server"
  lifecycle {
    precondition {
      condition     = var.name == "database"
      error_message = "Wrong name."
    }
  }
}"#,
    );
    assert_rejected(&cloud, "-var quota=2 -var name=other -var spare_count=0", "Resource precondition failed");
    assert!(cloud.ok("plan -var quota=2 -var name=other").contains("deferred"));
}

#[test]
fn the_guards_of_a_deferred_module_are_evaluated_before_an_unrelated_destroy() {
    let cloud = create_applied_cloud(
        r#"
module "storage" {
  source = "./module"
  count  = local.size
  name   = var.name
}"#,
    );
    assert_rejected(&cloud, "-var quota=2 -var spare_count=0 -var name=invalid", "Invalid value for variable");
    assert_rejected(&cloud, "-var quota=2 -var spare_count=0 -var name=other", "Instance cannot be destroyed");
    cloud.ok("apply -auto-approve -var quota=2 -var spare_count=0");
    assert_eq!(cloud.objects(), ["database-1", "first-1", "quota-1"]);
}

#[test]
fn a_deferred_deletion_is_checked_for_prevent_destroy() {
    let cloud = create_applied_cloud(
        r#"
resource "test_object" "disk" {
  count = var.spare_count
  name  = "disk"
  lifecycle { prevent_destroy = true }
}
resource "test_object" "server" {
  count      = local.size
  name       = "server"
  depends_on = [test_object.disk]
}"#,
    );
    assert_rejected(&cloud, "-var quota=2 -var spare_count=0", "Instance cannot be destroyed");
}

const LOOKUP: &str = r#"
resource "test_object" "cluster" { name = "cluster" }
locals { cluster = test_object.cluster.name }
data "test_object" "cluster" { name = "${local.cluster}${var.suffix}" }
variable "suffix" {}
"#;

#[test]
fn a_failed_read_is_retried_before_any_destroy() {
    let cloud = create_applied_cloud("");
    cloud.write("lookup.tf", LOOKUP);
    cloud.fails("apply -auto-approve -var spare_count=0 -var suffix=-typo", "No such object");
    assert_eq!(cloud.take_operations(), ["create test_object cluster"]);
}

#[test]
fn a_failed_read_that_could_only_follow_a_destroy_fails_the_plan() {
    let cloud = create_applied_cloud("");
    cloud.write("lookup.tf", LOOKUP.replace("{ name = \"cluster\" }", "{ name = test_object.network.name }"));
    assert_rejected(&cloud, "-var network=second -var suffix=-typo", "No such object");
}

#[test]
fn guards_see_the_configured_values_of_deferred_blocks() {
    const SERVER: &str = "resource \"test_object\" \"server\" {\n depends_on = [test_object.gate]\n name = var.name\n";
    const GATE: &str = "resource \"test_object\" \"gate\" {\n count = local.size\n name = \"gate\"\n}\n";
    let protected = |arguments: &str, lifecycle: &str| {
        format!(
            "}}\nresource \"test_object\" \"disk\" {{\n{arguments}\nlifecycle {{\nprevent_destroy = true\n{lifecycle}\n}}\n}}"
        )
    };
    let postcondition =
        "lifecycle {\npostcondition {\ncondition = self.name == \"database\"\nerror_message = \"Wrong name.\"\n}\n}\n}";
    for (rest, expected_summary) in [
        (postcondition.to_owned(), "Resource postcondition failed"),
        (protected("name = \"disk-${test_object.server.name}\"", ""), "Instance cannot be destroyed"),
        (protected("name = \"disk\"", "replace_triggered_by = [test_object.server]"), "Instance cannot be destroyed"),
    ] {
        let cloud = create_applied_cloud(&format!("{GATE}{SERVER}{rest}"));
        assert_rejected(&cloud, "-var quota=2 -var spare_count=0 -var name=other", expected_summary);
        cloud.ok("apply -auto-approve -var quota=2 -var spare_count=0");
    }
}

#[test]
fn a_guard_sees_a_stored_instance_of_a_block_with_an_unknown_count() {
    let cloud = create_applied_cloud(
        r#"
resource "test_object" "zone" {
  count = local.size
  name  = var.name
}
resource "test_object" "disk" {
  name = "disk-${test_object.zone[0].name}"
  lifecycle { prevent_destroy = true }
}"#,
    );
    assert_rejected(&cloud, "-var quota=2 -var spare_count=0 -var name=other", "Instance cannot be destroyed");
}

#[test]
fn a_data_source_of_a_deferred_module_is_read_before_a_destroy() {
    let cloud = create_applied_cloud("");
    cloud.write("lookup/main.tf", r#"data "test_object" "missing" { name = "missing" }"#);
    cloud.write("lookup.tf", "module \"lookup\" {\n source = \"./lookup\"\n count = local.size\n}");
    cloud.ok("init");
    assert_rejected(&cloud, "-var quota=2 -var spare_count=0", "No such object");
}

const DISK_WITH_DEFERRED_DEPENDENT: &str = r#"
resource "test_object" "disk" {
  for_each = toset([var.name])
  name     = "disk"
}
resource "test_object" "server" {
  count      = local.size
  name       = "server"
  depends_on = [test_object.disk]
}"#;

#[test]
fn a_create_waits_for_the_deferred_deletion_of_an_object_with_its_name() {
    let cloud = create_applied_cloud(DISK_WITH_DEFERRED_DEPENDENT);
    let output = cloud.ok("apply -auto-approve -var quota=2 -var name=other");
    let (first_round, _) = output.split_once("Planning the next round").unwrap();
    assert!(!first_round.contains("will be created"), "{output}");
}

#[test]
fn a_requested_replacement_is_rejected_instead_of_deferred() {
    let cloud = create_applied_cloud(DISK_WITH_DEFERRED_DEPENDENT);
    assert_rejected(&cloud, "-var quota=2 -replace=test_object.disk[*]", "Replacement has deferred dependents");
}

#[test]
fn a_count_that_waits_for_a_read_after_a_deferred_deletion_is_rejected() {
    let cloud = create_applied_cloud(
        r#"
data "test_object" "quota" {
  name       = "quota"
  depends_on = [test_object.spare, test_object.quota]
}
resource "test_object" "server" {
  count = min(1, length(data.test_object.quota.id))
  name  = "server"
}"#,
    );
    assert_rejected(&cloud, "-var spare_count=0", "Deletion has deferred dependents");
}
