//! Setting up a backend, and moving states between backends.

use crate::directory::Directory;

fn set_backend(directory: &Directory, name: &str) {
    let arguments = format!("path = \"{name}.tfstate\"\nworkspace_dir = \"{name}\"");
    directory.write("backend.tf", format!("terraform {{\nbackend \"local\" {{\n{arguments}\n}}\n}}\n"));
}

#[test]
fn every_workspace_follows_the_backend_there_and_back() {
    let directory = Directory::new(r#"output "name" { value = terraform.workspace }"#);
    directory.ok("apply -auto-approve");
    directory.ok("workspace new blue");
    directory.ok("apply -auto-approve");

    set_backend(&directory, "first");
    directory.fails("plan", "Backend initialization required");
    directory.fails("init -input=false", "Can't ask approval");
    assert_eq!(directory.answer("init", "yes\n").code, 0);
    assert!(directory.path("first/blue/terraform.tfstate").exists());

    set_backend(&directory, "second");
    directory.fails("init", "Backend configuration changed");
    directory.ok("init -force-copy");
    assert!(directory.path("second.tfstate").exists());

    directory.write("backend.tf", "");
    directory.ok("init -force-copy");
    assert_eq!(directory.ok("output -raw name"), "blue");
    directory.ok("workspace select default");
    assert_eq!(directory.ok("output -raw name"), "default");
}

#[test]
fn migrating_to_another_path_of_the_same_file_keeps_the_state() {
    let directory = Directory::new(r#"resource "terraform_data" "a" {}"#);
    directory.ok("apply -auto-approve");
    std::os::unix::fs::symlink(".", directory.path("link")).unwrap();
    set_backend(&directory, "link/terraform");
    directory.ok("init -force-copy -lock=false");
    assert_eq!(directory.ok("state list"), "terraform_data.a\n");
}
