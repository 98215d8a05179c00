//! Editing a state.

use crate::directory::Directory;

#[test]
fn instances_move_and_are_forgotten() {
    let directory = Directory::new(r#"resource "terraform_data" "a" { count = 2 }"#);
    directory.ok("apply -auto-approve");
    directory.fails("state mv terraform_data.a[0] terraform_data.a[1]", "Invalid target address");
    directory.ok("state mv terraform_data.a[1] module.m.terraform_data.b");
    directory.ok("state mv module.m module.n[0]");
    assert_eq!(directory.ok("state list"), "terraform_data.a[0]\nmodule.n[0].terraform_data.b\n");
    directory.ok("state rm module.n");
    assert_eq!(directory.ok("state list"), "terraform_data.a[0]\n");
}

#[test]
fn identities_are_listed_for_the_objects_that_have_one() {
    let directory = Directory::new("");
    let instances =
        r#"{"index_key": 0, "attributes": {"id": "a"}, "identity": {"z": "<", "n": 2.50}}, {"index_key": 1}"#;
    let resource = r#""mode": "managed", "type": "a_b", "name": "x", "provider": "provider[\"hashicorp/a\"]""#;
    directory.write(
        "terraform.tfstate",
        format!(r#"{{"version": 4, "resources": [{{{resource}, "instances": [{instances}]}}]}}"#),
    );
    let expected = "{\n  \"a_b.x[0]\": {\n    \"n\": 2.5,\n    \"z\": \"\\u003c\"\n  }\n}\n";
    assert_eq!(directory.ok("state identities -json"), expected);
    assert_eq!(directory.ok("state identities -json -id=other"), "{}\n");
    directory.fails("state identities", "requires the `-json` flag");
}

#[test]
fn a_workspace_with_objects_is_deleted_only_by_force() {
    let directory = Directory::new(r#"resource "terraform_data" "a" {}"#);
    directory.ok("workspace new blue");
    directory.ok("apply -auto-approve");
    directory.ok("workspace select default");
    directory.fails("workspace delete blue", "Workspace is not empty");
    directory.ok("workspace delete -force blue");
    assert_eq!(directory.ok("workspace list"), "* default\n\n");
}

#[test]
fn state_out_that_names_the_source_file_moves_within_it() {
    for lock_flag in ["-lock=true", "-lock=false"] {
        for path in ["terraform.tfstate", "./terraform.tfstate", "missing/../terraform.tfstate", "symlink", "hard-link"]
        {
            let directory = Directory::new(r#"resource "terraform_data" "a" {}"#);
            directory.ok("apply -auto-approve");
            std::os::unix::fs::symlink("terraform.tfstate", directory.path("symlink")).unwrap();
            std::fs::hard_link(directory.path("terraform.tfstate"), directory.path("hard-link")).unwrap();
            directory.ok(&format!("state mv {lock_flag} -state-out={path} terraform_data.a terraform_data.b"));
            assert_eq!(directory.ok("state list"), "terraform_data.b\n", "{lock_flag} {path}");
        }
    }
}

#[test]
fn a_backup_never_overwrites_a_state() {
    let directory = Directory::new(r#"resource "terraform_data" "a" { count = 2 }"#);
    directory.ok("apply -auto-approve");
    for flag in ["-backup=./out.tfstate", "-backup-out=./terraform.tfstate"] {
        let command = format!("state mv -state-out=out.tfstate {flag} terraform_data.a[0] terraform_data.b");
        directory.fails(&command, "Invalid backup path");
    }
    directory.ok("state mv -state-out=out.tfstate -backup=terraform.tfstate terraform_data.a[0] terraform_data.b");
    assert_eq!(directory.ok("state list -state=out.tfstate"), "terraform_data.b\n");
    directory.ok("apply -auto-approve -state-out=out.tfstate -backup=terraform.tfstate");
    assert_eq!(directory.ok("state list"), "terraform_data.a[1]\n");
}

#[test]
fn a_failure_between_the_two_writes_of_a_move_leaves_the_object_in_both_states() {
    let directory = Directory::new(r#"resource "terraform_data" "a" {}"#);
    directory.ok("apply -auto-approve");
    let command = "state mv -state-out=out.tfstate -backup=main.tf/backup terraform_data.a terraform_data.b";
    directory.fails(command, "The objects may be in both states");
    assert_eq!(directory.ok("state list"), "terraform_data.a\n");
    assert_eq!(directory.ok("state list -state=out.tfstate"), "terraform_data.b\n");
}
