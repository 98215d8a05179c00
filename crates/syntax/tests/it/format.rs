//! The canonical layout.

use terrane_syntax::format;

fn check(text: &str, expected: &str) {
    assert_eq!(format(text), expected);
    assert_eq!(format(expected), expected);
}

#[test]
fn equals_signs_and_comments_line_up() {
    check(
        "b {\na=1 # x\ngröße=22 # y\nc={\nd=[1,-2]\n}\n}\n",
        "b {\n  a     = 1  # x\n  größe = 22 # y\n  c = {\n    d = [1, -2]\n  }\n}\n",
    );
}

#[test]
fn a_line_indents_once_however_much_it_opens() {
    check("a=f([{\nb=1\n},{\n}])\n", "a = f([{\n  b = 1\n  }, {\n}])\n");
}

#[test]
fn heredocs_and_line_endings_are_kept() {
    check("a=<<E\r\n  ${ b }\r\nE\r\ncc=1\r\n", "a  = <<E\r\n  ${b}\r\nE\r\ncc = 1\r\n");
}

#[test]
fn old_spellings_are_modernized() {
    check(
        "variable v {\ntype=\"list\"\na=\"${b}\"\nc=[\"${d}\"]\n}\n",
        "variable \"v\" {\n  type = list(string)\n  a    = b\n  c    = [\"${d}\"]\n}\n",
    );
}

#[test]
fn unwrapping_adds_parentheses_where_a_line_break_would_end_the_argument() {
    check("a = \"${(b) ?\n(c) : (d)}\"\n", "a = ((b) ?\n(c) : (d))\n");
    check("a = \"${b + # c\nd}\"\n", "a = (b + # c\nd)\n");
    check("x { a = \"${b # c\n}\" }\n", "x { a = (b # c\n) }\n");
    check("a = \"${(b) + (\nc)}\"\n", "a = (b) + (\nc)\n");
}

#[test]
fn an_interpolation_that_ends_in_a_heredoc_is_kept() {
    check("a = \"${<<E\nb\nE\n}\" # c\n", "a = \"${<<E\nb\nE\n}\" # c\n");
}

#[test]
fn legacy_indexes_do_not_merge_into_a_number() {
    check("a = b . 0 . e1\n", "a = b.0 .e1\n");
}
