//! Prints a tree of differences. Each value starts where its key left off, and ends without a line break.

use std::borrow::Cow;
use std::fmt::Write;

use terrane_diagnostics::secrets::{Context, PLACEHOLDER};
use terrane_value::{Kind, Str, Value, quote_like_go};

use super::{BlockGroup, Members, Node, Op, Secrecy, Shape};
use crate::secrets::CopyFilter;
use crate::style::counted;
use crate::{Paint, Style};

/// Shown even when they do not change, because they say which object this is.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

pub(crate) struct Printer<'o> {
    pub out: &'o mut String,
    pub style: Style,
    /// Whether lines have a column for `+`, `-` and `~`.
    pub symbols: bool,
    pub(super) filter: CopyFilter,
}

/// What a parent decides about a child.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    pub(super) depth: usize,
    pub(super) show_unchanged: bool,
    /// A removal is not followed by `-> null`.
    pub(super) bare_removal: bool,
}

impl Look {
    pub fn root(show_unchanged: bool) -> Look {
        Look { show_unchanged, ..Look::default() }
    }

    pub(super) fn inner(self, bare_removal: bool) -> Look {
        Look { depth: self.depth + 1, bare_removal, ..self }
    }

    fn in_full(self, in_full: bool) -> Look {
        Look { show_unchanged: self.show_unchanged || in_full, ..self }
    }

    fn hides(self, node: &Node) -> bool {
        node.op == Op::Keep && !self.show_unchanged
    }
}

fn quoted(text: &str) -> String {
    let mut out = String::new();
    quote_like_go(text, &mut out);
    out
}

fn attribute_name(name: Cow<'_, str>) -> Cow<'_, str> {
    if terrane_syntax::is_identifier(&name) { name } else { Cow::Owned(quoted(&name)) }
}

impl<'o> Printer<'o> {
    pub fn with_symbols(out: &'o mut String, style: Style) -> Printer<'o> {
        Printer { out, style, symbols: true, filter: CopyFilter::new(style, Context::Value) }
    }

    pub fn without_symbols(out: &'o mut String, style: Style) -> Printer<'o> {
        Printer { symbols: false, ..Printer::with_symbols(out, style) }
    }

    pub fn start_line(&mut self, depth: usize, op: Op) {
        self.out.extend(std::iter::repeat_n("    ", depth));
        let (paint, symbol) = match op {
            _ if !self.symbols => return,
            Op::Keep => return self.out.push_str("    "),
            Op::Add => (Paint::Green, '+'),
            Op::Remove => (Paint::Red, '-'),
            Op::Change => (Paint::Yellow, '~'),
        };
        self.out.push_str("  ");
        self.style.push(self.out, paint, symbol);
        self.out.push(' ');
    }

    pub(super) fn next_line(&mut self, depth: usize, op: Op) {
        self.out.push('\n');
        self.start_line(depth, op);
    }

    pub(super) fn arrow(&mut self) {
        self.out.push(' ');
        self.style.push(self.out, Paint::Yellow, "->");
        self.out.push(' ');
    }

    pub(super) fn mark_forces(&mut self, node: &Node) {
        if node.forces {
            self.out.push(' ');
            self.style.push(self.out, Paint::Red, "# forces replacement");
        }
    }

    pub(super) fn mark_removal(&mut self, node: &Node, look: Look) {
        if node.op == Op::Remove && !look.bare_removal {
            self.out.push(' ');
            self.style.push(self.out, Paint::Grey, "-> null");
        }
    }

    pub(super) fn finish(&mut self, node: &Node, look: Look) {
        self.mark_removal(node, look);
        self.mark_forces(node);
    }

    pub fn value(&mut self, node: &Node, look: Look) {
        let outer_filter = self.filter;
        if node.is_computed_from_secrets {
            self.filter = outer_filter.for_computed_value();
        }
        self.print_shape(node, look);
        self.filter = outer_filter;
    }

    fn print_shape(&mut self, node: &Node, look: Look) {
        let bare = Look { bare_removal: true, ..look };
        match &node.shape {
            Shape::Object { .. } | Shape::Map { .. } | Shape::Sequence { .. }
                if node.values.into_iter().flatten().any(|value| self.filter.hides_value(value)) =>
            {
                self.out.push_str(PLACEHOLDER);
            }
            Shape::Text(before, after) => return self.text(node, *before, *after, look),
            Shape::Block { attributes, blocks } => return self.block(node, attributes, blocks, look),
            Shape::SensitiveBlock(_) => return self.sensitive_block(node, look),
            Shape::Object { members, nested } if !members.is_empty() => {
                return self.bracketed(node, "{}", look, |this| {
                    // The names of a nested attribute's members come from the schema.
                    let name_filter = if *nested { CopyFilter::DISABLED } else { this.filter };
                    this.attributes(members, name_filter, look.inner(!nested));
                });
            }
            Shape::Map { entries, nested } if !entries.is_empty() => {
                let inner = look.inner(*nested || node.op == Op::Remove);
                return self.bracketed(node, "{}", look, |this| this.entries(entries, !nested, inner));
            }
            Shape::Sequence { elements, context } if !elements.is_empty() => {
                return self.bracketed(node, "[]", look, |this| this.elements(elements, *context, look.inner(true)));
            }
            Shape::Object { .. } | Shape::Map { .. } => self.out.push_str("{}"),
            Shape::Sequence { .. } => self.out.push_str("[]"),
            Shape::Scalar(before, after) => {
                if node.op == Op::Change {
                    self.scalar(*before);
                    self.arrow();
                }
                self.scalar(if node.op == Op::Remove { *before } else { *after });
            }
            Shape::Unknown(before) => {
                if let Some(before) = before {
                    self.value(before, bare);
                    self.arrow();
                }
                self.out.push_str("(known after apply)");
            }
            Shape::Sensitive(_) => self.out.push_str(PLACEHOLDER),
            Shape::WriteOnly { sensitive: true } => self.out.push_str("(sensitive, write-only attribute)"),
            Shape::WriteOnly { sensitive: false } => self.out.push_str("(write-only attribute)"),
            Shape::Retyped(sides) => {
                self.value(&sides[0], bare);
                self.arrow();
                self.value(&sides[1], bare);
            }
        }
        self.finish(node, look);
    }

    pub(super) fn scalar(&mut self, value: Option<&Value>) {
        let _ = match value.map(Value::kind) {
            _ if value.is_some_and(|value| self.filter.hides_value(value)) => self.out.write_str(PLACEHOLDER),
            Some(Kind::Bool(flag)) => write!(self.out, "{flag}"),
            Some(Kind::Number(number)) => write!(self.out, "{number}"),
            _ => {
                self.style.push(self.out, Paint::Grey, "null");
                Ok(())
            }
        };
    }

    fn bracketed(&mut self, node: &Node, brackets: &str, look: Look, content: impl FnOnce(&mut Self)) {
        let (open, close) = brackets.split_at(1);
        self.out.push_str(open);
        self.mark_forces(node);
        content(self);
        self.next_line(look.depth, Op::Keep);
        self.out.push_str(close);
        self.mark_removal(node, look);
    }

    /// Starts the line of a member, after any warning about it.
    fn start_member(&mut self, node: &Node, depth: usize) {
        match node.shape {
            Shape::Sensitive(secrecy) => self.secrecy_warning(secrecy, "attribute value", depth),
            Shape::SensitiveBlock(secrecy) => self.secrecy_warning(secrecy, "block", depth),
            _ => {}
        }
        self.next_line(depth, node.op);
    }

    fn secrecy_warning(&mut self, secrecy: Secrecy, noun: &str, depth: usize) {
        if secrecy.before == secrecy.after || matches!(secrecy.inner, Op::Add | Op::Remove) {
            return;
        }
        let (first, second) = match secrecy.after {
            true => ("will be marked as sensitive and will not", "display in UI output after"),
            false => ("will no longer be marked as sensitive", "after"),
        };
        let unchanged = if secrecy.inner == Op::Keep { " The value is unchanged." } else { "" };
        let (indent, title) = ("    ".repeat(depth), self.style.paint(Paint::Yellow, "Warning"));
        let _ = write!(self.out, "\n{indent}  # {title}: this {noun} {first}");
        let _ = write!(self.out, "\n{indent}  # {second} applying this change.{unchanged}");
    }

    fn hidden(&mut self, count: usize, noun: &str, depth: usize) {
        if count > 0 {
            self.next_line(depth, Op::Keep);
            self.style.push(self.out, Paint::Grey, format_args!("# ({} hidden)", counted(count, noun)));
        }
    }

    fn assignment(&mut self, key: &str, width: usize, node: &Node, look: Look) {
        self.start_member(node, look.depth);
        self.key(key, width);
        self.value(node, look);
    }

    pub fn key(&mut self, key: &str, width: usize) {
        self.out.push_str(key);
        self.out.extend(std::iter::repeat_n(' ', width.saturating_sub(key.chars().count())));
        self.out.push_str(" = ");
    }

    fn attributes(&mut self, members: &Members, name_filter: CopyFilter, look: Look) {
        let names: Vec<Cow<str>> = members.iter().map(|(name, _)| attribute_name(name_filter.redact(name))).collect();
        let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
        let mut hidden = 0;
        for (name, (_, node)) in names.iter().zip(members) {
            let look = look.in_full(IDENTIFYING.contains(&name.as_ref()));
            if look.hides(node) { hidden += 1 } else { self.assignment(name, width, node, look) }
        }
        self.hidden(hidden, "unchanged attribute", look.depth);
    }

    fn entries(&mut self, entries: &Members, aligned: bool, look: Look) {
        let keys: Vec<String> = entries.iter().map(|(key, _)| quoted(&self.filter.redact(key))).collect();
        let width = keys.iter().map(String::len).max().filter(|_| aligned).unwrap_or(0);
        let mut hidden = 0;
        for (key, (_, node)) in keys.iter().zip(entries) {
            if look.hides(node) { hidden += 1 } else { self.assignment(key, width, node, look) }
        }
        self.hidden(hidden, "unchanged element", look.depth);
    }

    fn elements(&mut self, elements: &[Node], context: bool, look: Look) {
        let changes = |index: Option<usize>| index.and_then(|i| elements.get(i)).is_some_and(|e| e.op != Op::Keep);
        let mut hidden = 0;
        for (index, element) in elements.iter().enumerate() {
            let is_neighbour = element.op == Op::Keep && (changes(index.checked_sub(1)) || changes(Some(index + 1)));
            let look = look.in_full(context && is_neighbour);
            if look.hides(element) {
                hidden += 1;
                continue;
            }
            if context {
                self.hidden(std::mem::take(&mut hidden), "unchanged element", look.depth);
            }
            self.start_member(element, look.depth);
            self.value(element, look);
            self.out.push(',');
        }
        self.hidden(hidden, "unchanged element", look.depth);
    }

    fn block(&mut self, node: &Node, attributes: &Members, groups: &[BlockGroup], look: Look) {
        if attributes.is_empty() && groups.is_empty() {
            self.out.push_str("{}");
            return self.mark_forces(node);
        }
        let inner = look.inner(false);
        self.bracketed(node, "{}", Look { bare_removal: true, ..look }, |this| {
            this.attributes(attributes, CopyFilter::DISABLED, inner);
            let mut hidden = 0;
            for group in groups {
                let shown: Vec<_> = group.blocks.iter().filter(|(_, block)| !inner.hides(block)).collect();
                hidden += group.blocks.len() - shown.len();
                if !shown.is_empty() && !attributes.is_empty() {
                    this.out.push('\n');
                }
                shown.into_iter().for_each(|(label, block)| this.nested_block(group.name, *label, block, inner));
            }
            if hidden > 0 {
                this.out.push('\n');
            }
            this.hidden(hidden, "unchanged block", inner.depth);
        });
    }

    fn nested_block(&mut self, name: &str, label: Option<&Str>, block: &Node, look: Look) {
        self.start_member(block, look.depth);
        let label = label.map(|label| quoted(&self.filter.redact(label)) + " ").unwrap_or_default();
        let _ = write!(self.out, "{} {label}", attribute_name(name.into()));
        self.value(block, look);
    }

    fn sensitive_block(&mut self, node: &Node, look: Look) {
        self.bracketed(node, "{}", Look { bare_removal: true, ..look }, |this| {
            for line in [
                "At least one attribute in this block is (or was) sensitive,",
                "so its contents will not be displayed.",
            ] {
                this.next_line(look.depth, Op::Keep);
                let _ = write!(this.out, "  # {line}");
            }
        });
    }
}
