//! No import, and no stored `skip_destroy`, ends in a destroy or a duplicate.

use crate::cloud::Cloud;

const OLD: &str = r#"resource "test_object" "old" { name = "user" }"#;
const NEW: &str = r#"resource "test_object" "new" { name = "user" }"#;
const IMPORT: &str = "import {\n to = test_object.new\n id = \"user-1\"\n}\n";

fn create_applied_cloud(main: &str) -> Cloud {
    let cloud = Cloud::new(main);
    cloud.ok("apply -auto-approve");
    cloud.take_operations();
    cloud
}

/// The object `user-1` exists, and the state does not have it.
fn create_unmanaged_cloud(main: &str) -> Cloud {
    let cloud = create_applied_cloud(OLD);
    cloud.ok("state rm test_object.old");
    cloud.write("main.tf", main);
    cloud
}

#[track_caller]
fn assert_only_tracked_at(cloud: &Cloud, addresses: &str) {
    assert_eq!(cloud.take_operations(), Vec::<String>::new());
    assert_eq!(cloud.ok("state list").trim(), addresses);
}

#[test]
fn the_command_rejects_an_address_that_the_configuration_does_not_declare() {
    let cloud = create_unmanaged_cloud(&format!(
        "{NEW}\nmodule \"m\" {{\n source = \"./m\"\n count = 1\n}}\ndata \"test_object\" \"d\" {{ name = \"user\" }}"
    ));
    cloud.write("m/main.tf", NEW);
    cloud.ok("init");
    for address in ["test_object.new[5]", "module.m[1].test_object.new", "module.m.test_object.new"] {
        cloud.fails(&format!("import {address} user-1"), "Configuration for import target does not exist");
    }
    cloud.fails("import data.test_object.d user-1", "A managed resource address is required");
    cloud.ok("import module.m[0].test_object.new user-1");
    assert_only_tracked_at(&cloud, "module.m[0].test_object.new");
}

#[test]
fn the_command_rejects_the_destination_of_a_pending_move() {
    let cloud = create_applied_cloud(OLD);
    cloud.write("main.tf", format!("{NEW}\nmoved {{\n from = test_object.old\n to = test_object.new\n}}"));
    cloud.fails("import test_object.new user-1", "Resource already managed");
}

#[test]
fn a_block_forgets_the_old_address_of_its_object() {
    let cloud = create_applied_cloud(OLD);
    cloud.write("main.tf", format!("{NEW}\n{IMPORT}"));
    assert!(cloud.ok("apply -auto-approve").contains("(the same object stays at test_object.new)"));
    assert_only_tracked_at(&cloud, "test_object.new");
}

#[test]
fn the_command_protects_the_old_address_of_its_object() {
    let cloud = create_applied_cloud(OLD);
    cloud.write("main.tf", NEW);
    cloud.ok("import test_object.new user-1");
    cloud.ok("apply -auto-approve");
    assert_only_tracked_at(&cloud, "test_object.new");
}

#[test]
fn replacing_an_object_that_is_imported_elsewhere_is_rejected() {
    let cloud = create_applied_cloud(OLD);
    cloud.write("main.tf", format!("{}\n{NEW}\n{IMPORT}", OLD.replace("user", "other")));
    cloud.fails("apply -auto-approve", "Imported object would be destroyed");
    assert_only_tracked_at(&cloud, "test_object.old");
}

#[test]
fn a_deferred_import_defers_deletions_of_its_type() {
    let cloud = create_applied_cloud(OLD);
    let import = IMPORT.replace("id = \"user-1\"", "for_each = terraform_data.ids.output\n id = each.value");
    cloud.write("main.tf", format!("{NEW}\n{import}resource \"terraform_data\" \"ids\" {{ input = [\"user-1\"] }}"));
    cloud.ok("apply -auto-approve");
    assert_only_tracked_at(&cloud, "terraform_data.ids\ntest_object.new");
}

#[test]
fn a_block_in_a_module_imports_in_each_instance() {
    let cloud =
        create_applied_cloud("resource \"test_object\" \"old\" {\n count = 2\n name = \"user${count.index}\"\n}");
    cloud.ok("state rm test_object.old");
    cloud.write("main.tf", "module \"m\" {\n source = \"./m\"\n count = 2\n name = \"user${count.index}\"\n}");
    let module = format!("variable \"name\" {{}}\n{NEW}\n{IMPORT}");
    cloud.write("m/main.tf", module.replace("\"user", "\"${var.name}"));
    cloud.ok("init");
    cloud.ok("apply -auto-approve");
    assert_only_tracked_at(&cloud, "module.m[0].test_object.new\nmodule.m[1].test_object.new");
}

const RETAINED: &str = "resource \"test_object\" \"old\" {\n name = \"user\"\n lifecycle { destroy = false }\n}";

#[test]
fn skip_destroy_outlives_its_block_until_it_is_overridden() {
    let removed = "removed {\n from = test_object.old\n lifecycle { destroy = true }\n}";
    let cases: [(&[&str], &[&str]); 4] = [
        (&[""], &["user-1"]),
        (&["removed { from = test_object.old }"], &["user-1"]),
        (&[removed], &[]),
        (&[OLD, ""], &[]),
    ];
    for (configurations, expected_objects) in cases {
        let cloud = create_applied_cloud(RETAINED);
        for configuration in configurations {
            cloud.write("main.tf", configuration);
            cloud.ok("apply -auto-approve");
        }
        assert_eq!(cloud.objects(), expected_objects, "{configurations:?}");
        assert_eq!(cloud.tracked(), Vec::<String>::new());
    }
}

#[test]
fn a_duplicate_is_destroyed_only_with_its_last_address() {
    let cloud = create_applied_cloud(OLD);
    cloud.write("main.tf", format!("{OLD}\n{NEW}"));
    cloud.ok("import test_object.new user-1");
    cloud.ok("apply -auto-approve");
    cloud.ok("destroy -auto-approve -target=test_object.old");
    assert_only_tracked_at(&cloud, "test_object.new");
    cloud.ok("destroy -auto-approve");
    assert_eq!(cloud.take_operations(), ["delete test_object user"]);
}
