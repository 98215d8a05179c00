//! Attributes, indexes and splats.

use terrane_diagnostics::{Diagnostic, DiagnosticCode, Span, did_you_mean};
use terrane_syntax::{Accessor, AccessorKind, Expr, ExprKind, StepKind, Traversal, TraversalStep};
use terrane_value::{Kind, Refinements, Str, Type, Value, convert};

use crate::evaluator::Walk;

/// Suggestions are not worth the time among more names than this.
const MOST_NAMES_SEARCHED: usize = 2000;

/// `value.name`. An error points at `span`.
pub fn get_attr(value: &Value, name: &str, span: Span) -> Result<Value, Diagnostic> {
    attribute(value, name).ok_or_else(|| attribute_error(value, name).at(span))
}

/// `value[key]`. An error points at `span`.
pub fn index(value: &Value, key: &Value, span: Span) -> Result<Value, Diagnostic> {
    element(value, key).ok_or_else(|| index_error(value, key).at(span))
}

pub fn apply_steps(value: &Value, steps: &[TraversalStep]) -> Result<Value, Diagnostic> {
    steps.iter().try_fold(value.clone(), |value, step| take_step(&value, step).ok_or_else(|| step_error(&value, step)))
}

fn take_step(value: &Value, step: &TraversalStep) -> Option<Value> {
    match &step.kind {
        StepKind::Attr(name) => attribute(value, name),
        StepKind::Index(key) => element(value, key),
    }
}

fn step_error(value: &Value, step: &TraversalStep) -> Diagnostic {
    match &step.kind {
        StepKind::Attr(name) => attribute_error(value, name).at(step.span),
        StepKind::Index(key) => index_error(value, key).at(step.span),
    }
}

fn attribute(value: &Value, name: &str) -> Option<Value> {
    let found = match value.kind() {
        Kind::Unknown(unknown) => Value::unknown(match &unknown.ty {
            Type::Dynamic => Type::Dynamic,
            Type::Map(element) => Type::clone(element),
            other => other.as_object()?.get(name)?.clone(),
        }),
        _ => value.get(name)?.clone(),
    };
    Some(found.with_marks(value.marks()))
}

/// The type of a value's keys, and whether it is an object. Never works out the type of a known object or tuple.
fn key_type(value: &Value) -> Option<(Type, bool)> {
    let ty = match value.kind() {
        Kind::Object(_) => return Some((Type::String, true)),
        Kind::Tuple(_) => return Some((Type::Number, false)),
        _ => value.ty_ref(),
    };
    match ty {
        Type::List(_) | Type::Tuple(_) => Some((Type::Number, false)),
        Type::Map(_) | Type::Object(_) => Some((Type::String, matches!(ty, Type::Object(_)))),
        _ => None,
    }
}

fn element(value: &Value, key: &Value) -> Option<Value> {
    if value.is_null() || key.is_null() {
        return None;
    }
    if value.is_untyped() || key.is_untyped() {
        return Some(Value::dynamic().with_marks(value.marks()));
    }
    let (key_type, is_object) = key_type(value)?;
    let key = convert(key, &key_type).ok()?;
    let position = || usize::try_from(key.as_i64()?).ok();
    let found = match (value.kind(), key.kind()) {
        (Kind::Tuple(_) | Kind::Object(_), Kind::Unknown(_)) => Value::dynamic(),
        (_, Kind::Unknown(_)) => Value::unknown(value.ty_ref().element().cloned().unwrap_or_default()),
        (_, Kind::String(name)) => attribute(value, name)?,
        (Kind::Unknown(unknown), _) => {
            Value::unknown(unknown.ty.element().or_else(|| unknown.ty.children().get(position()?))?.clone())
        }
        _ => value.children().get(position()?)?.clone(),
    };
    // The peers drop the marks of an object's key, and configurations rely on the result not being sensitive.
    let keeps_key_marks = !is_object && key.is_known() && value.is_known();
    Some(if keeps_key_marks { found.with_marks(key.marks()) } else { found }.with_marks(value.marks()))
}

fn similar_name(value: &Value, name: &str) -> Option<String> {
    let names = value.as_dict().map(|dict| dict.names()).or_else(|| Some(value.ty_ref().as_object()?.names()))?;
    let may_search = value.marks().is_empty() && names.len() <= MOST_NAMES_SEARCHED && name.len() <= 256;
    may_search.then(|| did_you_mean(name, names.iter().map(Str::as_str))).flatten()
}

fn attribute_error(value: &Value, name: &str) -> Diagnostic {
    if value.is_null() {
        return Diagnostic::error("Attempt to get attribute from null value")
            .with_code(DiagnosticCode::MissingElement)
            .detail(format!("The value is null, so it has no attribute \"{name}\"."))
            .help("Test for null first, or give a fallback with `try`.");
    }
    let unsupported = Diagnostic::error("Unsupported attribute").with_code(DiagnosticCode::MissingElement);
    match value.ty_ref() {
        Type::Map(_) => Diagnostic::error("Missing map element")
            .with_code(DiagnosticCode::MissingElement)
            .detail(format!("The map has no key \"{name}\"."))
            .maybe_help(similar_name(value, name)),
        Type::Object(_) => {
            unsupported.detail(format!("The object has no attribute \"{name}\".")).maybe_help(similar_name(value, name))
        }
        ty => {
            let has_it = |ty: &Type| ty.as_object().is_some_and(|object| object.get(name).is_some());
            let pick = if matches!(ty, Type::Set(_)) { String::new() } else { format!(", or `[0].{name}` from one") };
            let help = format!("`[*].{name}` takes the attribute from every element{pick}.");
            unsupported
                .detail(format!("The value is {}, which has no attributes.", ty.with_article()))
                .maybe_help(ty.children().first().is_some_and(has_it).then_some(help))
        }
    }
}

fn index_error(value: &Value, key: &Value) -> Diagnostic {
    if value.is_null() {
        return Diagnostic::error("Attempt to index null value")
            .with_code(DiagnosticCode::MissingElement)
            .detail("The value is null, so it has no elements.");
    }
    let invalid = Diagnostic::error("Invalid index").with_code(DiagnosticCode::MissingElement);
    let ty = value.ty_ref();
    let key = match key_type(value).map(|(key_type, _)| convert(key, &key_type)) {
        _ if key.is_null() => return invalid.detail("The key is null."),
        Some(Ok(key)) => key,
        Some(Err(error)) => return invalid.detail(format!("This is not a key of {}: {error}.", ty.with_article())),
        None if matches!(ty, Type::Set(_)) => {
            return invalid
                .detail("A set's elements have no positions or keys.")
                .help("Use a `for` expression, `one` for the only element, or `tolist` to give them an order.");
        }
        None => return invalid.detail(format!("The value is {}, which has no elements.", ty.with_article())),
    };
    let missing = format!("The key is {}, and the {} has no such element.", key.describe(), ty.keyword());
    let help = match (key.as_str(), value.length_range().0) {
        _ if !(value.marks() | key.marks()).is_empty() => None,
        (_, 0) => Some("It is empty.".to_owned()),
        (Some(name), _) => similar_name(value, name),
        (None, length) => Some(format!("Its indexes are the whole numbers from 0 to {}.", length - 1)),
    };
    invalid.detail(missing).maybe_help(help)
}

fn is_constant(accessor: &Accessor) -> bool {
    match &accessor.kind {
        AccessorKind::Attr(_) => true,
        AccessorKind::Index(key) => matches!(key.kind, ExprKind::Literal(_)),
        AccessorKind::Splat(each) => each.iter().all(is_constant),
    }
}

impl Walk<'_> {
    pub(crate) fn traversal(&mut self, traversal: &Traversal, expr: &Expr) -> Value {
        let (mut value, consumed) = match self.resolve(traversal) {
            Ok(resolved) => resolved,
            Err(error) => return self.report(expr, |_| error),
        };
        for step in traversal.steps.iter().skip(consumed) {
            match take_step(&value, step) {
                Some(next) => value = next,
                None => return self.report(expr, |walk| step_error(&walk.nesting.veil(&value), step)),
            }
        }
        value
    }

    /// The last value that `traversal` reaches, and the number of steps to it.
    pub(crate) fn follow_while_valid(&self, traversal: &Traversal) -> Option<(Value, usize)> {
        let (mut value, mut taken) = self.resolve(traversal).ok()?;
        while let Some(next) = traversal.steps.get(taken).and_then(|step| take_step(&value, step)) {
            (value, taken) = (next, taken + 1);
        }
        Some((value, taken))
    }

    /// The text and value of as much of `traversal` as can be followed.
    pub(crate) fn longest_valid_prefix(&self, traversal: &Traversal) -> Option<(String, Value)> {
        let (value, taken) = self.follow_while_valid(traversal)?;
        let steps = traversal.steps.iter().take(taken).map(|step| match &step.kind {
            StepKind::Attr(name) => format!(".{name}"),
            StepKind::Index(key) => format!("[{}]", key.describe()),
        });
        Some((std::iter::once(traversal.root.to_string()).chain(steps).collect(), value))
    }

    pub(crate) fn access(&mut self, source: &Expr, accessors: &[Accessor], expr: &Expr) -> Value {
        let value = self.eval(source);
        self.follow(value, accessors, expr)
    }

    fn follow(&mut self, value: Value, accessors: &[Accessor], expr: &Expr) -> Value {
        accessors.iter().fold(value, |value, accessor| match &accessor.kind {
            AccessorKind::Attr(name) => attribute(&value, name).unwrap_or_else(|| {
                self.report(expr, |walk| attribute_error(&walk.nesting.veil(&value), name).at(accessor.span))
            }),
            AccessorKind::Index(key) => {
                let key = self.eval(key);
                element(&value, &key).unwrap_or_else(|| {
                    self.report(expr, |Walk { nesting, .. }| {
                        index_error(&nesting.veil(&value), &nesting.veil(&key)).at(accessor.span)
                    })
                })
            }
            AccessorKind::Splat(each) => {
                let inputs = |_: &Self| each.iter().all(is_constant).then(|| vec![value.clone()]);
                let splat = |walk: &mut Self| walk.veiled_by(&value, |walk| walk.splat(&value, each, expr));
                self.reuse_or((accessor, accessor.span), inputs, splat).with_marks(value.marks())
            }
        })
    }

    fn splat(&mut self, source: &Value, each: &[Accessor], expr: &Expr) -> Value {
        let is_sequence =
            source.as_slice().is_some() || matches!(source.ty_ref(), Type::List(_) | Type::Set(_) | Type::Tuple(_));
        match source.kind() {
            Kind::Null(_) if is_sequence => self.fail("Splat of null value", expr, |_| {
                format!("The value is a null {}. Only other nulls count as empty here.", source.ty_ref().keyword())
            }),
            Kind::Null(_) => Value::tuple(Vec::new()),
            _ if source.is_untyped() => Value::dynamic(),
            _ if !is_sequence => {
                let only = self.follow(source.clone(), each, expr);
                // An unknown may yet be null, which would make the result empty.
                if source.is_certainly_not_null() { Value::tuple(vec![only]) } else { Value::dynamic() }
            }
            Kind::Unknown(unknown) => {
                let (min, max) = source.length_range();
                Value::refined(self.splat_type(&unknown.ty, each, expr), Refinements::not_null().with_length(min, max))
            }
            _ => self.splat_elements(source, each, expr),
        }
    }

    fn splat_elements(&mut self, source: &Value, each: &[Accessor], expr: &Expr) -> Value {
        if !self.spend(source.len() as u64, expr.span) {
            return Value::dynamic();
        }
        let before = self.failures;
        let results: Vec<Value> = source.children().iter().map(|item| self.follow(item.clone(), each, expr)).collect();
        if self.failures > before {
            return Value::unknown(self.hold(true, |walk| walk.splat_type(source.ty_ref(), each, expr)).0);
        }
        if matches!(source.kind(), Kind::Tuple(_)) {
            return Value::tuple(results);
        }
        let mut types = results.iter().filter(|result| !result.is_untyped()).map(Value::ty_ref);
        match types.next() {
            None if results.is_empty() => Value::list(
                self.splat_type(source.ty_ref(), each, expr).element().cloned().unwrap_or_default(),
                results,
            ),
            Some(first) if types.any(|ty| ty != first) => self.fail("Invalid nested splat expressions", expr, |_| {
                "The results differ in type, so they cannot form a list. Use a `for` expression instead.".into()
            }),
            _ => Value::list(Type::Dynamic, results),
        }
    }

    fn splat_type(&mut self, source: &Type, each: &[Accessor], expr: &Expr) -> Type {
        let mut result = |element: &Type| self.follow(Value::unknown(element.clone()), each, expr).ty();
        match source.element() {
            Some(element) => Type::list(result(element)),
            None => Type::tuple(source.children().iter().map(result)),
        }
    }
}
