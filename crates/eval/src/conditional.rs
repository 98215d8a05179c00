//! `condition ? a : b`.

use terrane_diagnostics::Diagnostic;
use terrane_syntax::{Conditional, Expr};
use terrane_value::{Bound, Path, Refinements, Step, Type, Value, unify};

use crate::evaluator::{Role, Walk};
use crate::operators::number_range;

const INCONSISTENT: &str = "Inconsistent conditional result types";
const CONDITION: Role = Role { noun: "condition", if_null: "Null condition", if_mistyped: "Incorrect condition type" };

impl Walk<'_> {
    /// A bool, or an unknown if the condition is unknown or in error.
    pub(crate) fn condition(&mut self, expr: &Expr) -> Value {
        let (before, value) = (self.failures, self.eval(expr));
        if self.failures > before || !value.is_known() {
            return Value::dynamic().with_marks(value.marks());
        }
        self.require(&value, &Type::Bool, expr, &CONDITION)
    }

    /// Runs `body`, and drops its errors unless the branch is `taken`.
    pub(crate) fn branch<T>(&mut self, taken: bool, body: impl FnOnce(&mut Self) -> T) -> T {
        if taken { body(self) } else { self.hold(true, body).0 }
    }

    pub(crate) fn conditional(&mut self, conditional: &Conditional) -> Value {
        let condition = self.condition(&conditional.condition);
        let choice = condition.as_bool();
        // The untaken branch still decides the type and marks of the result, so `true ? 1 : "a"` is the string "1".
        let then = self.branch(choice == Some(true), |walk| walk.eval(&conditional.then));
        let otherwise = self.branch(choice == Some(false), |walk| walk.eval(&conditional.otherwise));
        let values = [condition, then, otherwise];
        let site = (conditional, conditional.then.span.to(conditional.otherwise.span));
        self.reuse_or(site, |_| Some(values.to_vec()), |walk| walk.choose(conditional, &values))
    }

    fn choose(&mut self, conditional: &Conditional, [condition, then, otherwise]: &[Value; 3]) -> Value {
        self.count_handled(then);
        self.count_handled(otherwise);
        let choice = condition.as_bool();
        let (chosen, chosen_expr) =
            if choice == Some(false) { (otherwise, &conditional.otherwise) } else { (then, &conditional.then) };
        let Some(ty) = result_type(then, otherwise) else {
            return self.report(chosen_expr, |walk| {
                let is_secret = walk.nesting.veiled || !(then.deep_marks() | otherwise.deep_marks()).is_empty();
                Diagnostic::error(INCONSISTENT)
                    .at(conditional.then.span.to(conditional.otherwise.span))
                    .detail(describe_clash(then.ty_ref(), otherwise.ty_ref(), is_secret))
            });
        };
        let result = match choice {
            None => either(then, otherwise, ty),
            Some(_) => self.nesting.convert(chosen, &ty).unwrap_or_else(|error| {
                self.fail(INCONSISTENT, chosen_expr, |_| {
                    format!("This does not fit the other result's type: {error}.")
                });
                Value::unknown(ty)
            }),
        };
        result.with_marks(condition.marks() | then.marks() | otherwise.marks())
    }
}

fn result_type(a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null = |value: &Value| value.is_null() && value.is_untyped() && value.marks().is_empty();
    match (a.ty_ref(), b.ty_ref()) {
        (_, other) if is_bare_null(a) => Some(other.clone()),
        (other, _) if is_bare_null(b) => Some(other.clone()),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) if a == b => Some(a.clone()),
        (a, b) => unify(&[a.clone(), b.clone()]),
    }
}

/// What is certain of a value that will be `a` or `b`.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let not_null = a.is_certainly_not_null() && b.is_certainly_not_null();
    let mut refinements = Refinements { not_null, ..Refinements::default() };
    if a.ty_ref() == b.ty_ref() && !a.is_null() && !b.is_null() {
        let ((a_low, a_high), (b_low, b_high)) = (number_range(a), number_range(b));
        refinements.lower = a_low.zip(b_low).map(|(a, b)| outer_bound(a, b, true));
        refinements.upper = a_high.zip(b_high).map(|(a, b)| outer_bound(a, b, false));
        let ((a_min, a_max), (b_min, b_max)) = (a.length_range(), b.length_range());
        refinements = refinements.with_length(a_min.min(b_min), a_max.zip(b_max).map(|(a, b)| a.max(b)));
    }
    Value::refined(ty, refinements)
}

fn outer_bound(a: Bound, b: Bound, is_lower: bool) -> Bound {
    let keeps_a = if a.number == b.number { a.inclusive } else { (a.number < b.number) == is_lower };
    if keeps_a { a } else { b }
}

/// Names the innermost place where the two types disagree. A secret's keys are not named.
fn describe_clash<'a>(mut a: &'a Type, mut b: &'a Type, is_secret: bool) -> String {
    let mut path = Path::default();
    while let Some((step, inner_a, inner_b)) = clashing_children(a, b).filter(|_| !is_secret) {
        path.0.push(step);
        (a, b) = (inner_a, inner_b);
    }
    let place = if path.0.is_empty() { String::new() } else { format!(" at {path}") };
    let reason = match (a, b) {
        (Type::Object(a), Type::Object(b)) if !is_secret => {
            let lacking = a.names().iter().chain(b.names().iter()).find(|name| a.get(name).and(b.get(name)).is_none());
            let name = lacking.map_or("", |name| name.as_str());
            format!("only one of the objects has {name:?}, and their attributes differ too much in type to form maps")
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() != b.len() && !is_secret => {
            format!("the tuples have {} and {} elements, which differ too much in type to form lists", a.len(), b.len())
        }
        _ => format!("the first is {} and the second is {}", a.with_article(), b.with_article()),
    };
    format!("Both results must convert to one type, but{place} {reason}.")
}

fn clashing_children<'a>(a: &'a Type, b: &'a Type) -> Option<(Step, &'a Type, &'a Type)> {
    let clash = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    match (a, b) {
        (Type::Object(a), Type::Object(b)) => {
            a.iter().find_map(|(name, a)| b.get(name).filter(|b| clash(a, b)).map(|b| (Step::Attr(name.clone()), a, b)))
        }
        (Type::Tuple(a), Type::Tuple(b)) => {
            let position = a.iter().zip(b.iter()).position(|(a, b)| clash(a, b))?;
            Some((Step::Index(Value::int(position as i64)), &a[position], &b[position]))
        }
        _ => None,
    }
}
