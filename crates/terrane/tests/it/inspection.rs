//! Commands that describe a configuration, and the flags that thin out diagnostics.

use serde_json::{Value as Json, json};

use crate::directory::Directory;

const PAIR: &str = r#"
resource "terraform_data" "a" { input = "x" }
resource "terraform_data" "b" { input = terraform_data.a.id }
"#;

fn with_child(main: &str, child: &str) -> Directory {
    let directory = Directory::new(main);
    directory.write("child/main.tf", child);
    directory
}

#[test]
fn the_console_sees_planned_values_and_saves_nothing() {
    let directory = Directory::new(PAIR);
    let run = directory.answer("console -plan", "[terraform_data.a.input, terraform_data.b.input]\n");
    assert_eq!(run.stdout, "[\n  \"x\",\n  (known after apply),\n]\n", "{}", run.stderr);
    assert!(!directory.path("terraform.tfstate").exists());
}

#[test]
fn import_reads_another_configuration_into_this_state() {
    let directory = with_child("", r#"resource "terraform_data" "z" {}"#);
    directory.ok("import -config=child terraform_data.z 1");
    assert_eq!(directory.ok("state list"), "terraform_data.z\n");
}

#[test]
fn a_cycle_is_drawn_in_red() {
    let text = Directory::new(&PAIR.replace("\"x\"", "terraform_data.b.id")).ok("graph -type=plan -draw-cycles");
    let red: Vec<_> = text.lines().filter_map(|line| Some(line.trim().split_once(" [color")?.0)).collect();
    let [a, b] = ["a", "b"].map(|name| format!("\"[root] terraform_data.{name} (expand)\""));
    assert_eq!(red, [format!("{a} -> {b}"), format!("{b} -> {a}")]);
}

#[test]
fn the_graph_of_a_plan_destroys_dependents_first() {
    let directory = Directory::new(PAIR);
    directory.ok("apply -auto-approve");
    directory.ok("plan -destroy -out=saved");
    let text = directory.ok("graph -plan=saved");
    let edges: Vec<_> = text.lines().filter_map(|line| line.trim().split_once(" -> ")).collect();
    let mut reached = vec!["\"[root] terraform_data.a (destroy)\""];
    while let Some(node) = reached.pop() {
        if node == "\"[root] terraform_data.b (destroy)\"" {
            return;
        }
        reached.extend(edges.iter().filter(|(from, _)| *from == node).map(|(_, to)| *to));
    }
    panic!("a does not wait for b:\n{text}");
}

#[test]
fn modules_are_listed() {
    let directory = with_child("module \"b\" { source = \"./child\" }\nmodule \"a\" { source = \"./child\" }", "");
    assert!(directory.ok("modules").ends_with(".\n├── \"a\"[./child]\n└── \"b\"[./child]\n\n"));
    let listed: Json = serde_json::from_str(&directory.ok("modules -json")).unwrap();
    assert_eq!(listed["modules"][0], json!({"key": "b", "source": "./child", "version": ""}));
}

#[test]
fn similar_errors_fold_on_request() {
    let directory = Directory::new("locals {\n a = var.x\n b = var.y\n c = var.z\n}");
    assert_eq!(directory.fails("plan", "undeclared").matches("Error: ").count(), 3);
    let folded = directory.fails("plan -consolidate-errors", "(and 2 more similar errors elsewhere)");
    assert_eq!(folded.matches("Error: ").count(), 1);
}

#[test]
fn deprecations_are_hidden_on_request() {
    let main = "module \"m\" {\n source = \"./child\"\n v = 1\n}\nlocals { x = module.m.o }";
    let child = "variable \"v\" { deprecated = \"no\" }\noutput \"o\" {\n value = 1\n deprecated = \"no\"\n}";
    let directory = with_child(main, child);
    let count = |scope| directory.ok(&format!("plan -deprecation=module:{scope}")).matches("Deprecated").count();
    assert_eq!(["all", "local", "none"].map(count), [2, 2, 0]);
}

#[test]
fn a_comment_cannot_hide_a_file_with_cr_endings() {
    Directory::new(&format!("# Notes{PAIR}").replace('\n', "\r")).fails("plan", "Invalid character");
}
