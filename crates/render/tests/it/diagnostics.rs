//! Diagnostics, and what they must not show.

use expect_test::expect;
use terrane_diagnostics::{Diagnostic, Source, Span, secrets};
use terrane_render::{Style, arrange, json, text};

use crate::written;

fn span(name: &str, text: &str, marked: &str) -> Span {
    let start = text.find(marked).unwrap();
    Span::new(Source::add(name, text), start, start + marked.len())
}

fn shown(diagnostic: &Diagnostic) -> String {
    written(|out| text::diagnostic(out, diagnostic, Style::default()))
}

fn as_json(diagnostic: &Diagnostic) -> String {
    String::from_utf8(written(|out| json::validation(out, std::slice::from_ref(diagnostic)))).unwrap()
}

fn full() -> Diagnostic {
    let text = "\u{feff}locals { n = 1 }\r\nresource \"a\" \"b\" {\r\n  input = \"é ${local.n.x}\"\r\n}\r\n";
    Diagnostic::error("Unsupported attribute")
        .at(span("main.tf", text, "local.n.x"))
        .address("a.b")
        .value("local.n", "is 1")
        .secondary(span("main.tf", text, "n = 1"), "it is set here")
        .detail("A number has no attributes, and this sentence is long enough that it has to be wrapped.")
        .help("Leave out `.x`.")
}

#[test]
fn every_part_is_shown_as_text() {
    expect![[r#"

        Error: Unsupported attribute

          with a.b,
          on main.tf line 3, in resource "a" "b":
           3:   input = "é ${local.n.x}"
            ├────────────────
            │ local.n is 1

          on main.tf line 1, in locals:
           1: locals { n = 1 }
            └─ it is set here

        A number has no attributes, and this sentence is long enough that it has to
        be wrapped.

        Leave out `.x`.
    "#]]
    .assert_eq(&shown(&full()));
    let colored = written(|out| text::diagnostic(out, &full(), Style { color: true, ..Style::default() }));
    assert!(colored.starts_with("\x1b[31m╷") && colored.contains("${\x1b[4mlocal.n.x\x1b[0m}"));
}

#[test]
fn json_counts_columns_in_characters_and_offsets_in_bytes() {
    expect![[r#"
        {
          "format_version": "1.0",
          "valid": false,
          "error_count": 1,
          "warning_count": 0,
          "diagnostics": [
            {
              "severity": "error",
              "summary": "Unsupported attribute",
              "detail": "A number has no attributes, and this sentence is long enough that it has to be wrapped.\n\nmain.tf:1: it is set here\n\nLeave out `.x`.",
              "address": "a.b",
              "range": {
                "filename": "main.tf",
                "start": {
                  "line": 3,
                  "column": 16,
                  "byte": 57
                },
                "end": {
                  "line": 3,
                  "column": 25,
                  "byte": 66
                }
              },
              "snippet": {
                "context": "resource \"a\" \"b\"",
                "code": "  input = \"é ${local.n.x}\"",
                "start_line": 3,
                "highlight_start_offset": 16,
                "highlight_end_offset": 25,
                "values": [
                  {
                    "traversal": "local.n",
                    "statement": "is 1"
                  }
                ]
              }
            }
          ]
        }
    "#]].assert_eq(&as_json(&full()));
}

#[test]
fn the_context_in_a_json_file_is_a_path() {
    let at = span("main.tf.json", r#"{"output": {"x": [{"value": "${a}"}]}}"#, "${a}");
    assert!(shown(&Diagnostic::error("Bad").at(at)).contains("on main.tf.json line 1, in output.x[0]:"));
}

#[test]
fn files_of_values_show_only_names() {
    let files = [
        ("terraform.tfvars", "a = 1\ntoken = \"private\"\n"),
        ("unclosed.tfvars", "token = \"private\n"),
        ("heredoc.tfvars", "token = <<E\nprivate==\n"),
        ("prod.txt", "token = [\n  \"private\",\n]\n"),
        ("values.json", r#"{"other": "private too", "token": "private"}"#),
        ("<value for var.token>", "private=1"),
    ];
    let mut lines = String::new();
    for (name, text) in files {
        let diagnostic = Diagnostic::error("Invalid value").at(span(name, text, "private"));
        assert!(!as_json(&diagnostic).contains("private"));
        lines += shown(&diagnostic).split_once("value\n\n  ").unwrap().1;
    }
    expect![[r#"
        on terraform.tfvars line 2:
           2: token = (value hidden)
        on unclosed.tfvars line 1:
           1: token = (value hidden)
        on heredoc.tfvars line 2:
           2: token = (value hidden)
        on prod.txt line 2:
           2: token = (value hidden)
        on values.json line 1:
           1: other = (value hidden)
        on <value for var.token> line 1:
           1: (value hidden)
    "#]]
    .assert_eq(&lines);
}

#[test]
fn secrets_are_hidden_before_text_is_wrapped_or_cut() {
    secrets::register("correct horse battery");
    let text = "variable \"v\" { default = \"correct horse battery\" }\n";
    let diagnostic = Diagnostic::error("Saw correct horse battery")
        .at(span("main.tf", text, "horse"))
        .value("var.v", "is correct horse battery")
        .detail("correct horse battery ".repeat(5000));
    for output in [shown(&diagnostic), as_json(&diagnostic)] {
        assert!(!["correct", "horse", "battery"].iter().any(|word| output.contains(word)));
    }
}

#[test]
fn huge_input_gives_a_small_message() {
    let text = format!("a = {}!{}", "é".repeat(500_000), "x\n".repeat(500_000));
    let source = Source::add("main.tf", text.as_str());
    for (start, end) in [(0, text.len()), (5, 7), (1_000_004, 1_000_005), (1_000_004, text.len() + 9)] {
        let diagnostic = Diagnostic::error("Too big").at(Span::new(source, start, end)).detail(&text);
        assert!(shown(&diagnostic).len() < 20_000 && as_json(&diagnostic).len() < 20_000);
    }
}

#[test]
fn similar_warnings_are_counted() {
    let source = Source::add("main.tf", "a = 1\nb = 2\n");
    let warning = |start| Diagnostic::warning("Deprecated").at(Span::new(source, start, start + 1));
    let found = || [Diagnostic::error("Broken"), warning(6), warning(0), warning(6)].into_iter().collect();
    expect![[r#"

        Warning: Deprecated

          on main.tf line 1:
           1: a = 1

        (and 1 more similar warning elsewhere)

        Error: Broken
    "#]]
    .assert_eq(&arrange(found(), true).iter().map(shown).collect::<String>());
    expect![[r#"

        Warnings:

        - Deprecated
          on main.tf line 1 (and 1 more)

        Leave out -compact-warnings to read them in full.
    "#]]
    .assert_eq(&written::<String>(|out| text::compact_warnings(out, &arrange(found(), false)[..2], Style::default())));
}
