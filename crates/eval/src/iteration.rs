//! `for` expressions, and the loop that they share with templates.

use std::collections::BTreeMap;

use terrane_diagnostics::Span;
use terrane_syntax::{Expr, ForExpr};
use terrane_value::{Kind, Marks, Str, Type, Value};

use crate::evaluator::{Role, Walk};
use crate::forecast::Body;

const FILTER: Role = Role::new("condition", "Invalid 'for' condition");
const KEY: Role = Role::new("key", "Invalid object key");

/// The names that a loop binds.
#[derive(Clone, Copy)]
pub(crate) struct LoopNames<'a> {
    pub key: Option<&'a Str>,
    pub value: &'a Str,
}

/// The result of a `for` expression so far.
#[derive(Default)]
struct Gathered {
    elements: Vec<Value>,
    attributes: BTreeMap<Str, Value>,
    groups: BTreeMap<Str, Vec<Value>>,
    marks: Marks,
    size: u64,
    is_unknown: bool,
}

impl Walk<'_> {
    /// Runs `body`, which works on the insides of `source`.
    pub(crate) fn veiled_by<T>(&mut self, source: &Value, body: impl FnOnce(&mut Self) -> T) -> T {
        let was_veiled = self.nesting.veiled;
        self.nesting.veiled |= !source.marks().is_empty();
        let result = body(self);
        self.nesting.veiled = was_veiled;
        result
    }

    /// A collection, or an unknown.
    pub(crate) fn iterable(&mut self, expr: &Expr) -> Value {
        let value = self.eval(expr);
        if value.is_null() {
            return self.fail("Iteration over null value", expr, |_| {
                "This value is null, so it has no elements. Use an empty collection in its place.".into()
            });
        }
        if value.is_empty() && value.ty_ref().is_primitive() {
            return self.fail("Iteration over non-iterable value", expr, |_| {
                format!("This value is {}, but `for` needs a collection.", value.ty_ref().with_article())
            });
        }
        value
    }

    fn bound<T>(
        &mut self,
        names: LoopNames,
        key: impl FnOnce() -> Value,
        value: Value,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bindings.len();
        self.bindings.extend(names.key.map(|name| (name.clone(), key())));
        self.bindings.push((names.value.clone(), value));
        let result = body(self);
        self.bindings.truncate(outer);
        result
    }

    /// Runs `body` for each element. It returns the size of the result so far.
    pub(crate) fn each(
        &mut self,
        names: LoopNames,
        source: &Value,
        span: Span,
        mut body: impl FnMut(&mut Self) -> u64,
    ) {
        if !self.spend(source.len() as u64, span) {
            return;
        }
        self.count_handled(source);
        self.veiled_by(source, |walk| {
            for (position, element) in source.children().iter().enumerate() {
                let key = || match source.kind() {
                    Kind::Map(dict) | Kind::Object(dict) => Value::string(dict.names()[position].clone()),
                    Kind::Set(_) => element.clone(),
                    _ => Value::int(position as i64),
                };
                let size = walk.bound(names, key, element.clone(), &mut body);
                if !walk.check_size(size, span) {
                    break;
                }
            }
        });
    }

    pub(crate) fn for_expr(&mut self, for_expr: &ForExpr, span: Span) -> Value {
        let names = LoopNames { key: for_expr.key_var.as_ref(), value: &for_expr.value_var };
        let source = self.iterable(&for_expr.collection);
        let is_sound = !source.is_untyped() && for_expr.condition.as_ref().is_none_or(|it| self.precheck(names, it));
        if !is_sound || !source.is_known() || !self.may_start(names, source.len(), Body::of(for_expr), span) {
            return Value::dynamic().with_marks(source.marks());
        }
        let mut gathered = Gathered { marks: source.marks(), ..Gathered::default() };
        if for_expr.key.is_none() && for_expr.condition.is_none() {
            gathered.elements.reserve_exact(source.len());
        }
        self.each(names, &source, span, |walk| {
            walk.gather(for_expr, &mut gathered);
            gathered.size
        });
        let result = match &for_expr.key {
            _ if gathered.is_unknown => Value::dynamic(),
            None => Value::tuple(gathered.elements),
            Some(_) if for_expr.group => {
                Value::object(gathered.groups.into_iter().map(|(key, group)| (key, Value::tuple(group))))
            }
            Some(_) => Value::object(gathered.attributes),
        };
        result.with_marks(gathered.marks)
    }

    /// A condition that is wrong for every element is an error even when there are none.
    fn precheck(&mut self, names: LoopNames, condition: &Expr) -> bool {
        let before = self.failures;
        self.bound(names, Value::dynamic, Value::dynamic(), |walk| {
            let value = walk.eval(condition);
            walk.require(&value, &Type::Bool, condition, &Role { if_null: "Condition is null", ..FILTER });
        });
        self.failures == before
    }

    /// Evaluates a part that decides the result's shape, which is unknown if that part is.
    fn deciding(&mut self, expr: &Expr, ty: &Type, role: &Role, gathered: &mut Gathered) -> Value {
        let given = self.eval(expr);
        let value = if given.is_known() { self.require(&given, ty, expr, role) } else { given };
        gathered.marks |= value.marks();
        gathered.is_unknown |= !value.is_known();
        value
    }

    fn gather(&mut self, for_expr: &ForExpr, gathered: &mut Gathered) {
        if let Some(condition) = &for_expr.condition
            && self.deciding(condition, &Type::Bool, &FILTER, gathered).as_bool() != Some(true)
        {
            return;
        }
        let Some(key_expr) = &for_expr.key else {
            let value = self.eval(&for_expr.value);
            gathered.size = gathered.size.saturating_add(value.size());
            return gathered.elements.push(value);
        };
        let key = self.deciding(key_expr, &Type::String, &KEY, gathered);
        let Kind::String(name) = key.kind() else { return };
        let value = self.eval(&for_expr.value);
        gathered.size = gathered.size.saturating_add(key.size()).saturating_add(value.size());
        if for_expr.group {
            gathered.groups.entry(name.clone()).or_default().push(value);
        } else if gathered.attributes.insert(name.clone(), value).is_some() {
            let marks = gathered.marks;
            self.fail("Duplicate object key", key_expr, |walk| {
                let key = walk.describe(&key.clone().with_marks(marks));
                format!("Two elements have the same key, {key}. To collect their values, put `...` after the value.")
            });
        }
    }
}
