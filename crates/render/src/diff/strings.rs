//! Prints the difference between strings: on one line, line by line, or as the JSON that they hold.

use std::borrow::Cow;

use terrane_diagnostics::secrets::{Matches, PLACEHOLDER};
use terrane_value::{Value, json, quote_like_go};

use super::{Look, Node, Op, Printer, Shape, Sides, align, untyped};

const NULL: &str = "null";

/// One side of a string's diff, with the secrets in it. `None` is null.
struct TextSide<'t>(Option<Matches<'t>>);

impl<'t> TextSide<'t> {
    /// The document's strings are redacted when they are printed. A secret that spans more than one of them breaks the
    /// syntax when it is replaced, and the side is then printed as text.
    fn parse_json(&self) -> Option<Value> {
        let matches = self.0.as_ref().filter(|matches| matches.text().starts_with(['{', '[']))?;
        if !matches.is_empty() {
            json::decode_implied(matches.redact().as_bytes()).ok()?;
        }
        json::decode_implied(matches.text().as_bytes()).ok()
    }

    fn is_multiline(&self) -> bool {
        self.0.as_ref().is_some_and(|matches| !matches.covers_whole_text() && matches.text().contains('\n'))
    }

    /// Not redacted, so that a line in which only a secret differs still shows as changed.
    fn split_lines(&self) -> Vec<&'t str> {
        match &self.0 {
            Some(matches) if self.is_multiline() => matches.text().trim().split('\n').collect(),
            Some(matches) => vec![matches.text()],
            None => vec![NULL],
        }
    }

    fn redact_line(&self, line: &'t str) -> Cow<'t, str> {
        self.0.as_ref().map_or(Cow::Borrowed(line), |matches| matches.redact_part(line))
    }
}

impl Printer<'_> {
    fn search_side<'t>(&self, text: Option<&'t str>) -> TextSide<'t> {
        TextSide(text.map(|text| self.filter.find_matches(text)))
    }

    pub(super) fn text(&mut self, node: &Node, before: Option<&str>, after: Option<&str>, look: Look) {
        if node.op == Op::Change {
            let has_secret = |text: Option<&str>| text.map(|text| !self.filter.find_matches(text).is_empty());
            // The old value may hold the secret that this one replaced, which is no longer known.
            if has_secret(after) == Some(true) && has_secret(before) == Some(false) {
                self.out.push_str(PLACEHOLDER);
                return self.mark_forces(node);
            }
            return self.changed_text(node, before, after, look);
        }
        let text = self.search_side(before.or(after));
        if let Some(document) = text.parse_json() {
            let side = |absent_for: Op| (node.op != absent_for).then_some(&document);
            self.json(node, &untyped(Sides::of(side(Op::Add), side(Op::Remove))), look);
        } else if text.is_multiline() {
            self.heredoc(node, text.split_lines().into_iter().map(|line| (Op::Keep, text.redact_line(line))), look);
        } else {
            self.one_line(&text);
            self.finish(node, Look { bare_removal: look.bare_removal || text.0.is_none(), ..look });
        }
    }

    fn changed_text(&mut self, node: &Node, before: Option<&str>, after: Option<&str>, look: Look) {
        let (old_side, new_side) = (self.search_side(before), self.search_side(after));
        match (old_side.parse_json(), new_side.parse_json()) {
            (Some(before), Some(after)) => self.json(node, &untyped(Sides::new(&before, &after)), look),
            (None, None) if old_side.is_multiline() || new_side.is_multiline() => {
                let (before, after) = (old_side.split_lines(), new_side.split_lines());
                let pairings = align::lists(before.iter(), after.iter(), |_, _| false);
                let edits = pairings.into_iter().flat_map(|(old, new)| {
                    let old = old.map(|index| (before[index], old_side.redact_line(before[index])));
                    let new = new.map(|index| (after[index], new_side.redact_line(after[index])));
                    match (old, new) {
                        (Some(old), Some(new)) if old == new => [Some((Op::Keep, old.1)), None],
                        (old, new) => [old.map(|(_, line)| (Op::Remove, line)), new.map(|(_, line)| (Op::Add, line))],
                    }
                });
                self.heredoc(node, edits.flatten(), look);
            }
            (None, None) => {
                self.one_line(&old_side);
                self.arrow();
                self.one_line(&new_side);
                self.mark_forces(node);
            }
            _ => {
                let build_node = |op, shape| Node { op, forces: false, shape, ..*node };
                let removal = build_node(Op::Remove, Shape::Text(before, None));
                let addition = build_node(Op::Add, Shape::Text(None, after));
                self.value(&build_node(Op::Change, Shape::Retyped(Box::new([removal, addition]))), look);
            }
        }
    }

    fn one_line(&mut self, side: &TextSide) {
        match &side.0 {
            Some(matches) if matches.covers_whole_text() => self.out.push_str(PLACEHOLDER),
            Some(matches) => quote_like_go(&matches.redact(), self.out),
            None => self.scalar(None),
        }
    }

    fn heredoc<'t>(&mut self, node: &Node, lines: impl Iterator<Item = (Op, Cow<'t, str>)>, look: Look) {
        self.out.push_str("<<-EOT");
        self.mark_forces(node);
        for (op, line) in lines {
            self.next_line(look.depth + 1, op);
            self.out.push_str(&line);
        }
        self.next_line(look.depth, Op::Keep);
        self.out.push_str("EOT");
        self.mark_removal(node, look);
    }

    fn json(&mut self, node: &Node, document: &Node, look: Look) {
        let respaced = node.op == Op::Change && document.op == Op::Keep;
        let inner = Look { show_unchanged: look.show_unchanged || respaced, ..look.inner(true) };
        let mut body = String::new();
        Printer { out: &mut body, ..*self }.value(document, inner);
        let note = match (respaced, node.forces) {
            (true, true) => " # whitespace changes force replacement",
            (true, false) => " # whitespace changes",
            (false, _) => "",
        };
        let is_multiline = body.contains('\n');
        if is_multiline {
            self.out.extend(["jsonencode(", note]);
            self.next_line(inner.depth, if document.op == Op::Change { Op::Change } else { Op::Keep });
            self.out.push_str(&body);
        } else {
            self.out.extend(["jsonencode(", &body, ")", note]);
        }
        if !respaced {
            self.mark_forces(node);
        }
        if is_multiline {
            self.next_line(look.depth, Op::Keep);
            self.out.push(')');
            self.mark_removal(node, look);
        }
    }
}
