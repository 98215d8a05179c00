//! Reads arguments that are settled while loading: constants, keywords, lists and references.

use std::borrow::Cow;

use terrane_syntax::{Accessor, AccessorKind, Expr, ExprKind, StepKind, Traversal};
use terrane_value::{Str, Type, Value, convert};

use super::Decoder;
use crate::{Constraints, Content, KeyedStep};

impl Decoder {
    pub(super) fn constant(&mut self, expr: &Expr) -> Option<Value> {
        self.diagnostics.take(terrane_eval::eval_constant(expr))
    }

    fn primitive(&mut self, expr: &Expr, ty: Type) -> Option<Value> {
        let converted = self.constant(expr).and_then(|value| convert(&value, &ty).ok());
        let usable = converted.filter(|value| !value.is_null());
        if usable.is_none() {
            let detail = format!("This must be a constant {}.", ty.friendly_name());
            self.error("Unsuitable value type", expr.span, detail);
        }
        usable
    }

    pub(super) fn bool(&mut self, expr: &Expr) -> Option<bool> {
        self.primitive(expr, Type::Bool)?.as_bool()
    }

    pub(super) fn flag(&mut self, content: &Content, name: &str) -> Option<bool> {
        self.bool(&content.get(name)?.expr)
    }

    pub(super) fn text(&mut self, content: &Content, name: &str) -> Option<Str> {
        self.primitive(&content.get(name)?.expr, Type::String)?.as_str().map(Str::from)
    }

    pub(super) fn constraints(&mut self, expr: &Expr) -> Option<Constraints> {
        let value = self.constant(expr)?;
        self.diagnostics.take(Constraints::from_value(&value, expr.span))
    }

    pub(super) fn list<'e>(&mut self, expr: &'e Expr) -> &'e [Expr] {
        expr.as_list().unwrap_or_else(|| {
            self.error("Invalid expression", expr.span, "This must be a list that is written out, in brackets.");
            &[]
        })
    }

    pub(super) fn traversal(&mut self, expr: &Expr) -> Option<Traversal> {
        let traversal = expr.as_traversal().map(Cow::into_owned);
        if traversal.is_none() {
            self.not_static(expr);
        }
        traversal
    }

    pub(super) fn not_static(&mut self, expr: &Expr) {
        let detail = "This must be a plain reference: names and constant keys, with no quotes, calls or operators.";
        self.error("Invalid expression", expr.span, detail);
    }

    /// Takes the quotes off references or keywords, which is how they were written before Terraform 0.12.
    pub(super) fn without_quotes<'e>(&mut self, expr: &'e Expr, what: &str) -> Cow<'e, Expr> {
        let Some(inner) = expr.unquoted().filter(|inner| inner.as_traversal().is_some()) else {
            return Cow::Borrowed(expr);
        };
        self.warn(&format!("Quoted {what} are deprecated"), expr.span, "Remove the quotes.");
        Cow::Owned(inner)
    }

    pub(super) fn reference(&mut self, expr: &Expr) -> Option<Traversal> {
        let bare = self.without_quotes(expr, "references");
        self.traversal(&bare)
    }
}

/// The names and keys of a reference whose keys may be any expression. The first is a name.
pub(super) fn keyed_steps(expr: &Expr) -> Option<Vec<KeyedStep>> {
    let (traversal, accessors): (_, &[Accessor]) = match &expr.kind {
        ExprKind::Access(base, accessors) => (base.as_traversal()?, accessors),
        ExprKind::JsonString(_) => return keyed_steps(&*expr.as_native()?),
        _ => (expr.as_traversal()?, &[]),
    };
    let mut steps = vec![KeyedStep::Attr(traversal.root.clone())];
    steps.extend(traversal.steps.iter().map(|step| match &step.kind {
        StepKind::Attr(name) => KeyedStep::Attr(name.clone()),
        StepKind::Index(key) => KeyedStep::Index(Expr { kind: ExprKind::Literal(key.clone()), span: step.span }),
    }));
    for accessor in accessors {
        steps.push(match &accessor.kind {
            AccessorKind::Attr(name) => KeyedStep::Attr(name.clone()),
            AccessorKind::Index(key) => KeyedStep::Index(key.clone()),
            AccessorKind::Splat(_) => return None,
        });
    }
    Some(steps)
}
