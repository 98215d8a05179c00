//! The walk over an expression, and how its errors and limits are kept.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Expr, ExprKind, ObjectItem, Traversal};
use terrane_value::{ConversionError, Kind, MAX_DEPTH, MAX_SIZE, Marks, Str, Type, Value, convert};

use crate::repeats::Usage;
use crate::{Context, EmptyScope, Scope};

/// Loop iterations in one expression, the templates that it renders included.
const MAX_ITERATIONS: u64 = 100_000_000;

/// Further errors in one expression are left out. They are nearly always one mistake, repeated by a loop.
const MAX_ERRORS: usize = 20;

const MAX_VALUE_NOTES: usize = 8;

/// What one expression shares with the templates that it renders.
#[derive(Default)]
pub(crate) struct Limits {
    pub iterations: Cell<u64>,
    pub usage: Cell<Usage>,
    /// Ends the evaluation. No `try` or untaken branch can drop it.
    pub exceeded: RefCell<Option<Diagnostic>>,
    /// The latest template failed because templates were nested too deeply.
    pub templates_too_deep: Cell<bool>,
}

/// Where in an evaluation something happens.
#[derive(Clone, Copy)]
pub(crate) struct Nesting<'a> {
    pub limits: &'a Limits,
    pub depth: usize,
    /// Values here may have been taken out of a marked one, so messages must treat them all as marked.
    pub veiled: bool,
    /// Errors here will be dropped, so they are counted but not put into words.
    pub quiet: bool,
    /// The expression belongs to a template that a function renders, which several modules may share.
    pub is_in_template: bool,
}

impl Nesting<'_> {
    /// `value` as a message may see it.
    pub fn veil(&self, value: &Value) -> Value {
        value.clone().with_marks(if self.veiled { Marks::SENSITIVE } else { Marks::NONE })
    }

    pub fn convert(&self, value: &Value, ty: &Type) -> Result<Value, ConversionError> {
        convert(value, ty)
            .map_err(|error| if self.veiled { convert(&self.veil(value), ty).err().unwrap_or(error) } else { error })
    }
}

/// Evaluates expressions in one scope.
pub struct Evaluator<'a> {
    pub diagnostics: Diagnostics,
    context: &'a Context,
    scope: &'a dyn Scope,
    bindings: Vec<(Str, Value)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(context: &'a Context, scope: &'a dyn Scope) -> Evaluator<'a> {
        Evaluator { diagnostics: Diagnostics::new(), context, scope, bindings: Vec::new() }
    }

    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// After an error, which goes to `diagnostics`, the result is unknown.
    pub fn eval(&mut self, expr: &Expr) -> Value {
        self.try_eval(expr).unwrap_or_else(Value::dynamic)
    }

    /// As [`Evaluator::eval`], but `None` after an error.
    pub fn try_eval(&mut self, expr: &Expr) -> Option<Value> {
        let limits = Limits::default();
        let (value, errors) = self.walk(&limits, |walk| walk.eval(expr));
        let exceeded = limits.exceeded.into_inner();
        let failed = exceeded.is_some() || !errors.is_empty();
        self.diagnostics.extend(exceeded.map_or(errors, |limit| vec![limit]));
        (!failed).then_some(value)
    }

    /// Adds the values that `expr` refers to, to explain a result that the caller rejects.
    pub fn explain(&mut self, diagnostic: Diagnostic, expr: &Expr) -> Diagnostic {
        self.walk(&Limits::default(), |walk| walk.explain(diagnostic, expr)).0
    }

    /// Runs `body` with `name` standing for `value`, hiding anything else of that name.
    pub fn with_binding<T>(&mut self, name: impl Into<Str>, value: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        self.bindings.push((name.into(), value));
        let result = body(self);
        self.bindings.pop();
        result
    }

    fn walk<T>(&mut self, limits: &Limits, body: impl FnOnce(&mut Walk) -> T) -> (T, Vec<Diagnostic>) {
        let nesting = Nesting { limits, depth: 0, veiled: false, quiet: false, is_in_template: false };
        self.context.repeats.start_expression();
        let mut walk = Walk::new(self.context, self.scope, nesting);
        walk.bindings = std::mem::take(&mut self.bindings);
        let result = body(&mut walk);
        self.bindings = walk.bindings;
        (result, walk.errors)
    }
}

/// Evaluates an expression that may use neither variables nor functions. A JSON string is plain text here.
pub fn eval_constant(expr: &Expr) -> Result<Value, Diagnostics> {
    let context = Context::without_functions();
    let mut evaluator = Evaluator::new(&context, &EmptyScope);
    evaluator.try_eval(&expr.verbatim()).ok_or(evaluator.diagnostics)
}

/// The evaluation of one expression. What fails still yields an unknown of the right type, because the type of an
/// untaken branch counts even when its errors do not.
pub(crate) struct Walk<'a> {
    pub context: &'a Context,
    pub scope: &'a dyn Scope,
    pub nesting: Nesting<'a>,
    pub bindings: Vec<(Str, Value)>,
    /// Counts the errors that were not put into words too.
    pub failures: usize,
    pub errors: Vec<Diagnostic>,
}

/// The errors of a part whose fate is not decided yet.
pub(crate) struct Held {
    failures: usize,
    errors: Vec<Diagnostic>,
}

impl Held {
    pub fn failed(&self) -> bool {
        self.failures > 0
    }

    pub fn errors(&self) -> &[Diagnostic] {
        &self.errors
    }
}

impl<'a> Walk<'a> {
    pub fn new(context: &'a Context, scope: &'a dyn Scope, nesting: Nesting<'a>) -> Walk<'a> {
        Walk { context, scope, nesting, bindings: Vec::new(), failures: 0, errors: Vec::new() }
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Traversal(traversal) => self.traversal(traversal, expr),
            _ if self.is_stopped() => Value::dynamic(),
            _ => {
                self.nesting.depth += 1;
                let reused = |walk: &mut Self| {
                    walk.reuse_or((expr, expr.span), |walk| walk.inputs_of(expr), |walk| walk.compound(expr))
                };
                let value = match &expr.kind {
                    ExprKind::For(_) => reused(self),
                    // Other calls are reused by their arguments, which `...` would take too long to lay out.
                    ExprKind::Call(call) if call.expand_final => reused(self),
                    _ => self.compound(expr),
                };
                self.nesting.depth -= 1;
                value
            }
        }
    }

    fn compound(&mut self, expr: &Expr) -> Value {
        let built = match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Traversal(_) => return self.eval(expr),
            ExprKind::TemplateWrap(inner) | ExprKind::Parentheses(inner) => return self.eval(inner),
            ExprKind::JsonString(string) => return self.parsed(&string.template),
            ExprKind::Unary(op, operand) => return self.unary(*op, operand, expr),
            ExprKind::Binary(first, rest) => return self.binary(first, rest, expr),
            ExprKind::Conditional(conditional) => return self.conditional(conditional),
            ExprKind::Access(source, accessors) => return self.access(source, accessors, expr),
            ExprKind::Template(parts) => self.template(parts, expr.span),
            ExprKind::Tuple(items) => Value::tuple(items.iter().map(|item| self.eval(item)).collect()),
            ExprKind::Object(items) => self.object(items),
            ExprKind::For(for_expr) => self.for_expr(for_expr, expr.span),
            ExprKind::Call(call) => self.call(call, expr),
        };
        if built.depth() > MAX_DEPTH {
            self.stop(expr.span, format!("The result would be nested more than {MAX_DEPTH} levels deep."));
        }
        if self.check_size(built.size(), expr.span) { built } else { Value::dynamic() }
    }

    fn parsed(&mut self, template: &Result<Expr, Diagnostics>) -> Value {
        match template {
            Ok(expr) => self.eval(expr),
            Err(errors) => {
                self.release(Held { failures: 1, errors: errors.to_vec() });
                Value::dynamic()
            }
        }
    }

    fn object(&mut self, items: &[ObjectItem]) -> Value {
        let (mut attributes, mut marks, mut is_known) = (Vec::with_capacity(items.len()), Marks::NONE, true);
        let mut json_keys = BTreeSet::new();
        for item in items {
            let key = self.object_key(&item.key);
            let value = self.eval(&item.value);
            marks |= key.marks();
            let Kind::String(name) = key.kind() else {
                is_known = false;
                continue;
            };
            // Only the native syntax lets a later attribute replace an earlier one.
            if matches!(item.key.kind, ExprKind::JsonString(_)) && !json_keys.insert(name.clone()) {
                self.fail("Duplicate object attribute", &item.key, |walk| {
                    format!("This object already has an attribute whose name is {}.", walk.describe(&key))
                });
            }
            attributes.push((name.clone(), value));
        }
        if is_known { Value::object(attributes) } else { Value::dynamic() }.with_marks(marks)
    }

    fn object_key(&mut self, key: &Expr) -> Value {
        let (if_null, if_mistyped) = match &key.kind {
            ExprKind::Traversal(traversal) if !traversal.steps.is_empty() => {
                return self.fail("Ambiguous attribute key", key, |_| {
                    "Put this key in parentheses if it is a reference, or in quotes if it is a name with dots.".into()
                });
            }
            ExprKind::JsonString(_) => ("Invalid object key expression", "Invalid object key expression"),
            _ => ("Null value as key", "Incorrect key type"),
        };
        let value = self.eval(key);
        self.require(&value, &Type::String, key, &Role { noun: "key", if_null, if_mistyped })
    }

    /// `value` as a `ty` that is not null. Unknown after an error.
    pub fn require(&mut self, value: &Value, ty: &Type, expr: &Expr, role: &Role) -> Value {
        let noun = role.noun;
        if value.is_null() {
            return self
                .fail(role.if_null, expr, |_| format!("This {noun} is null, but must be {}.", ty.with_article()));
        }
        self.nesting.convert(value, ty).unwrap_or_else(|error| {
            self.fail(role.if_mistyped, expr, |_| format!("This {noun} cannot be used: {error}."))
        })
    }

    pub fn describe(&self, value: &Value) -> String {
        self.nesting.veil(value).describe()
    }

    /// Reports an error at `expr`, and yields an unknown.
    pub fn fail(&mut self, summary: &str, expr: &Expr, detail: impl FnOnce(&Self) -> String) -> Value {
        self.report(expr, |walk| Diagnostic::error(summary).at(expr.span).detail(detail(walk)))
    }

    /// Reports an error with the values that `cause` refers to, and yields an unknown.
    pub fn report(&mut self, cause: &Expr, build: impl FnOnce(&Self) -> Diagnostic) -> Value {
        self.failures += 1;
        if !self.nesting.quiet && self.errors.len() < MAX_ERRORS {
            self.errors.push(self.explain(build(self), cause));
        }
        Value::dynamic()
    }

    fn explain(&self, mut diagnostic: Diagnostic, cause: &Expr) -> Diagnostic {
        cause.for_each_traversal(&mut |traversal| {
            if diagnostic.values.len() < MAX_VALUE_NOTES
                && let Some((text, value)) = self.longest_valid_prefix(traversal)
                && diagnostic.values.iter().all(|note| note.traversal != text)
            {
                let statement = format!("is {}", self.describe(&value));
                diagnostic.values.push(terrane_diagnostics::ValueNote { traversal: text, statement });
            }
        });
        diagnostic
    }

    pub fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.bindings.iter().rfind(|(name, _)| *name == traversal.root) {
            Some((_, value)) => Ok((value.clone(), 0)),
            None => self.scope.resolve(traversal),
        }
    }

    /// Runs `body` and keeps its errors aside. If `quiet`, they are only counted, and must not be released.
    pub fn hold<T>(&mut self, quiet: bool, body: impl FnOnce(&mut Self) -> T) -> (T, Held) {
        let (failures, errors, was_quiet) = (self.failures, std::mem::take(&mut self.errors), self.nesting.quiet);
        self.nesting.quiet |= quiet;
        let result = body(self);
        let held = Held { failures: self.failures - failures, errors: std::mem::replace(&mut self.errors, errors) };
        (self.failures, self.nesting.quiet) = (failures, was_quiet);
        (result, held)
    }

    pub fn release(&mut self, held: Held) {
        self.failures += held.failures;
        self.errors.extend(held.errors.into_iter().take(MAX_ERRORS.saturating_sub(self.errors.len())));
    }

    pub fn is_stopped(&self) -> bool {
        self.nesting.limits.exceeded.borrow().is_some()
    }

    pub fn stop(&self, span: Span, detail: String) {
        self.stop_with(Diagnostic::error("Expression is too large").at(span).detail(detail));
    }

    pub fn stop_with(&self, diagnostic: Diagnostic) {
        self.nesting.limits.exceeded.borrow_mut().get_or_insert(diagnostic);
    }

    /// Whether evaluation may go on with a result of this size.
    pub fn check_size(&self, size: u64, span: Span) -> bool {
        if size > MAX_SIZE {
            self.stop(span, format!("The result would take more than {} MiB.", MAX_SIZE >> 20));
        }
        !self.is_stopped()
    }

    /// Whether evaluation may go on after `count` more iterations.
    pub fn spend(&self, count: u64, span: Span) -> bool {
        let iterations = &self.nesting.limits.iterations;
        iterations.set(iterations.get() + count);
        self.check_iterations(iterations.get(), span)
    }

    pub fn check_iterations(&self, count: u64, span: Span) -> bool {
        if count > MAX_ITERATIONS {
            self.stop(span, format!("Its loops would run more than {} million times.", MAX_ITERATIONS / 1_000_000));
        }
        !self.is_stopped()
    }
}

/// What a value is needed for, and the summaries for when it will not do.
pub(crate) struct Role {
    pub noun: &'static str,
    pub if_null: &'static str,
    pub if_mistyped: &'static str,
}

impl Role {
    pub const fn new(noun: &'static str, summary: &'static str) -> Role {
        Role { noun, if_null: summary, if_mistyped: summary }
    }
}
