//! `why`, for each kind of root.

use expect_test::expect;

use crate::cloud::Cloud;

fn applied() -> Cloud {
    let cloud = Cloud::new(
        r#"variable "zone" { default = "east" }
resource "test_object" "network" {
  name  = "net-${var.zone}"
  value = "flat"
}
module "app" {
  source  = "./app"
  network = test_object.network.id
}
"#,
    );
    let app = r#"variable "network" {}
locals { name = "db-${var.network}" }
resource "test_object" "db" {
  name = local.name
  lifecycle { prevent_destroy = true }
}
"#;
    cloud.write("app/main.tf", app);
    cloud.ok("apply -auto-approve");
    cloud
}

#[test]
fn a_replacement_is_followed_through_a_module_to_a_variable() {
    expect![[r#"
        module.app.test_object.db will be replaced  (app/main.tf:3)
        └─ name changes from "db-net-east-1" to a value known after apply, which forces replacement  (app/main.tf:4)
           └─ module.app.local.name changes  (app/main.tf:2)
              └─ module.app.var.network changes  (main.tf:8)
                 └─ test_object.network.id changes from "net-east-1" to a value known after apply  (main.tf:2)
                    └─ test_object.network will be replaced  (main.tf:2)
                       └─ name changes from "net-east" to "net-west", which forces replacement  (main.tf:3)
                          └─ no resource is behind this, so a variable below has changed, or one of these lines was edited
                             └─ the variable var.zone is "west"  (main.tf:1)
    "#]].assert_eq(&applied().ok("why -var zone=west module.app.test_object.db"));
}

#[test]
fn an_edit_is_found_in_a_saved_plan() {
    let cloud = applied();
    cloud.write("main.tf", std::fs::read_to_string(cloud.path("main.tf")).unwrap().replace("flat", "nested"));
    cloud.ok("plan -out=saved");
    expect![[r#"
        test_object.network will be updated  (main.tf:2)
        └─ value changes from "flat" to "nested"  (main.tf:4)
           └─ this line was edited
    "#]]
    .assert_eq(&cloud.ok("why -plan=saved test_object.network"));
}

#[test]
fn drift_is_named() {
    let (cloud, object) = (applied(), "cloud/objects/net-east-1.json");
    cloud.write(object, std::fs::read_to_string(cloud.path(object)).unwrap().replace("\"flat\"", "\"by hand\""));
    expect![[r#"
        test_object.network will be updated  (main.tf:2)
        └─ value changes from "by hand" to "flat"  (main.tf:4)
           └─ drift: it was changed outside terrane, and this puts it back
    "#]]
    .assert_eq(&cloud.ok("why test_object.network"));
    cloud.fails("why test_object.absent", "Resource not in the plan");
}

#[test]
fn a_file_is_named_and_shared_causes_are_given_once() {
    let cloud = Cloud::new(
        r#"locals { text = file("motd.txt") }
resource "test_object" "a" {
  count = 2
  name  = "a${count.index}"
  value = local.text
}
"#,
    );
    cloud.write("motd.txt", "old");
    cloud.ok("apply -auto-approve");
    cloud.write("motd.txt", "new");
    expect![[r#"
        test_object.a[0] will be updated  (main.tf:2)
        └─ value changes from "old" to "new"  (main.tf:5)
           └─ no resource is behind this, so a file below has changed, or one of these lines was edited
              └─ local.text is set here  (main.tf:1)
                 └─ file reads "motd.txt"  (main.tf:1)

        test_object.a[1] will be updated  (main.tf:2)
        └─ value changes from "old" to "new"  (main.tf:5)
           └─ no resource is behind this, so a file below has changed, or one of these lines was edited
              └─ local.text is set here (explained above)  (main.tf:1)
    "#]]
    .assert_eq(&cloud.ok("why test_object.*"));
}

#[test]
fn a_moved_resource_is_found_by_its_old_address() {
    let cloud = Cloud::new(r#"resource "test_object" "old" { name = "a" }"#);
    cloud.ok("apply -auto-approve");
    let moved = "moved {\n from = test_object.old\n to = test_object.new\n}";
    cloud.write("main.tf", format!("resource \"test_object\" \"new\" {{ name = \"a\" }}\n{moved}"));
    assert!(cloud.ok("why test_object.old").contains("it has moved from test_object.old"));
}

#[test]
fn a_secret_stays_hidden() {
    let cloud =
        Cloud::new("variable \"s\" { sensitive = true }\nresource \"test_object\" \"a\" { name = upper(var.s) }");
    cloud.ok("apply -auto-approve -var s=first-secret");
    let answer = cloud.ok("why -var s=other-secret test_object.a");
    assert!(answer.contains("var.s") && !answer.to_lowercase().contains("-secret"), "{answer}");
}
