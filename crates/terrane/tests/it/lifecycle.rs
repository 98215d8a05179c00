//! Table tests of moves and of the order of an apply.

use crate::cloud::Cloud;

/// Each line is a resource name and its arguments, separated by `;`, or `moved FROM TO`, or `removed FROM DESTROY`.
/// `@` abbreviates `test_object.`, and `name` defaults to the resource's name.
fn expand_configuration(lines: &str) -> String {
    let expand_line = |line: &str| {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (first, rest.split_once(' ')) {
            ("moved", Some((from, to))) => format!("moved {{\nfrom = {from}\nto = {to}\n}}\n"),
            ("removed", Some((from, destroy))) => {
                format!("removed {{\nfrom = {from}\nlifecycle {{ destroy = {destroy} }}\n}}\n")
            }
            _ => {
                let name = if rest.contains("name =") { String::new() } else { format!("name = \"{first}\"\n") };
                format!("resource \"test_object\" \"{first}\" {{\n{name}{}\n}}\n", rest.replace(';', "\n"))
            }
        }
    };
    lines.lines().map(expand_line).collect::<String>().replace('@', "test_object.").replace('\'', "\"")
}

/// Applies `before`, then `after`. Returns the second apply's operations and the addresses in the state.
fn apply_change(before: &str, after: &str) -> (String, String) {
    let cloud = Cloud::new(&expand_configuration(before));
    cloud.ok("apply -auto-approve");
    cloud.take_operations();
    cloud.write("main.tf", expand_configuration(after));
    cloud.ok("apply -auto-approve");
    let addresses = cloud.ok("state list").lines().collect::<Vec<_>>().join(" ");
    (cloud.take_operations().join(", ").replace(" test_object", ""), addresses.replace("test_object.", ""))
}

#[test]
fn moves_change_addresses_without_provider_operations() {
    for (before, after, expected_addresses) in [
        ("a", "b name = 'a'\nmoved @a @b", "b"),
        ("a", "c name = 'a'\nmoved @b @c\nmoved @a @b", "c"),
        ("a", "a count = 1", "a[0]"),
        ("a count = 1", "a", "a"),
        ("a count = 2", "b name = 'a'; count = 2\nmoved @a @b", "b[0] b[1]"),
        ("a count = 1", "a for_each = toset(['x'])\nmoved @a[0] @a['x']", "a[\"x\"]"),
        ("a\nb", "b\nremoved @a false", "b"),
    ] {
        assert_eq!(apply_change(before, after), (String::new(), expected_addresses.to_owned()), "{after}");
    }
}

#[test]
fn operations_follow_the_stored_and_the_configured_dependencies() {
    const CHAIN: &str = "a\nb value = @a.id";
    for (before, after, expected_operations) in [
        ("", "a\nb value = @a.id\nc depends_on = [@b]", "create a, create b, create c"),
        ("a\nb value = @a.id\nc depends_on = [@b]", "", "delete c, delete b, delete a"),
        (CHAIN, "a name = 'a2'\nb value = @a.id", "delete a, create a2, update b"),
        (CHAIN, "a name = 'a2'\nb name = @a.id", "delete b, delete a, create a2, create a2-1"),
        (CHAIN, "a value = 2", "delete b, update a"),
        (CHAIN, "b value = 2", "delete a, update b"),
        (
            CHAIN,
            "a name = 'a2'; lifecycle { create_before_destroy = true }\nb value = @a.id",
            "create a2, update b, delete a",
        ),
        (
            CHAIN,
            "a name = 'a2'\nb name = @a.id; lifecycle { create_before_destroy = true }",
            "create a2, create a2-1, delete b, delete a",
        ),
        (CHAIN, "c name = 'c'\nmoved @a @c", "delete b, delete a, create c"),
        (CHAIN, "a name = 'a2'; lifecycle { ignore_changes = [name] }\nb value = @a.id", ""),
        (CHAIN, "removed @a true\nremoved @b false", "delete a"),
    ] {
        assert_eq!(apply_change(before, after).0, expected_operations, "{before}\n--\n{after}");
    }
}
