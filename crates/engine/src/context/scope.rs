//! What the names in an expression stand for, in one instance of one block.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use terrane_addr::{Key, ResourceName};
use terrane_config::{BoundBody, Module, Reference, Referent, Repetition};
use terrane_diagnostics::Diagnostic;
use terrane_eval::{Evaluator, Function, FunctionResult, Phase, Scope};
use terrane_schema::Block;
use terrane_syntax::{Expr, ExprKind, StepKind, Traversal, TraversalStep};
use terrane_value::{Marks, Str, Type, Value, convert};

use super::{EvalContext, ModuleValues, NodeResult, RepetitionData};
use crate::graph::{Captured, NodeKind};

#[derive(Clone, Copy)]
pub struct InstanceScope<'s> {
    context: &'s EvalContext<'s>,
    pub frame: &'s ModuleValues,
    pub each: &'s RepetitionData,
    /// `self`
    own: Option<&'s Value>,
    /// Values from an earlier apply, which replace the current ones.
    captures: Option<(&'s [Captured], &'s BTreeMap<Str, Value>)>,
    /// The variable whose rules are being checked, which keeps its value even during validation.
    checked: Option<usize>,
}

impl EvalContext<'_> {
    pub fn scope<'s>(&'s self, frame: &'s ModuleValues, each: &'s RepetitionData) -> InstanceScope<'s> {
        InstanceScope { context: self, frame, each, own: None, captures: None, checked: None }
    }
}

/// The name under which the value of a traversal's first `steps` steps is captured.
pub fn capture_key(traversal: &Traversal, steps: usize) -> Str {
    let mut key = traversal.root.clone();
    for step in traversal.steps.iter().take(steps) {
        // Writing to a string cannot fail.
        let _ = match &step.kind {
            StepKind::Attr(name) => write!(key, ".{name}"),
            StepKind::Index(index) => write!(key, "{}", Key::from_value(index).unwrap_or_default()),
        };
    }
    key
}

impl<'s> InstanceScope<'s> {
    pub fn with_self(self, own: &'s Value) -> InstanceScope<'s> {
        InstanceScope { own: Some(own), ..self }
    }

    pub fn with_captures(self, references: &'s [Captured], captures: &'s BTreeMap<Str, Value>) -> InstanceScope<'s> {
        InstanceScope { captures: Some((references, captures)), ..self }
    }

    pub fn checking(self, variable: usize) -> InstanceScope<'s> {
        InstanceScope { checked: Some(variable), ..self }
    }

    pub fn eval(&self, expr: &Expr) -> NodeResult<Value> {
        self.with_evaluator(|evaluator| evaluator.eval(expr))
    }

    pub fn body(&self, body: &BoundBody, schema: &Block) -> NodeResult<Value> {
        let value = self.with_evaluator(|evaluator| body.evaluate(schema, evaluator))?;
        value.register_secrets();
        Ok(value)
    }

    /// The value of a traversal's first `steps` steps, if they can be followed.
    pub fn lookup(&self, traversal: &Traversal, steps: usize) -> Option<Value> {
        let prefix = Traversal { steps: traversal.steps[..steps].to_vec(), ..traversal.clone() };
        self.eval(&Expr { span: prefix.span, kind: ExprKind::Traversal(prefix) }).ok()
    }

    fn with_evaluator(&self, evaluate: impl FnOnce(&mut Evaluator) -> Value) -> NodeResult<Value> {
        let mut evaluator = Evaluator::new(&self.context.expression_context, self);
        let value = evaluate(&mut evaluator);
        self.context.check_diagnostics(evaluator.diagnostics).map(|()| value)
    }

    /// The captured value of at least `least` steps of a traversal, and how many steps it stands for.
    fn captured(&self, traversal: &Traversal, least: usize) -> Option<(Value, usize)> {
        let (references, captures) = self.captures?;
        let is_same = |other: &Traversal| {
            other.span == traversal.span && capture_key(other, usize::MAX) == capture_key(traversal, usize::MAX)
        };
        let reference = references.iter().find(|reference| is_same(&reference.traversal));
        let whole = reference.map_or(Cow::Borrowed(traversal), |reference| reference.of(&self.each.key));
        let mut prefixes = (least..=whole.steps.len()).rev();
        let (value, steps) = prefixes.find_map(|n| Some((captures.get(&capture_key(&whole, n))?.clone(), n)))?;
        // The expression has yet to pick its element, so that is put back into a collection of one.
        let wrap = |inner: Value, step: &TraversalStep| {
            let name = match &step.kind {
                StepKind::Attr(name) => name.clone(),
                StepKind::Index(key) => convert(key, &Type::String).ok()?.as_str()?.into(),
            };
            Some(Value::object([(name, inner)]))
        };
        let taken = steps.min(traversal.steps.len());
        Some((whole.steps[taken..steps].iter().rev().try_fold(value, wrap)?, taken))
    }

    fn module(&self) -> &'s Module {
        self.context.graph.module(self.frame.module)
    }

    fn variable(&self, name: &str) -> Result<Value, Diagnostic> {
        let Some((index, _, variable)) = self.module().variables.get_full(name) else { return Ok(Value::dynamic()) };
        // Validation has to hold for every value that the variable could be given.
        if self.context.phase == Phase::Validate && self.checked != Some(index) {
            return Ok(Value::unknown(variable.ty.without_optional()).with_marks(super::values::marks_of(variable)));
        }
        self.frame.get(NodeKind::Variable(index))
    }

    /// Returns the value, and whether it is that of the instance with `key`.
    fn resource(&self, name: &ResourceName, key: &Key) -> (Value, bool) {
        let Some((index, _, resource)) = self.module().resources.get_full(name) else {
            return (Value::dynamic(), false);
        };
        let is_repeated = matches!(resource.repetition, Repetition::Count(_) | Repetition::ForEach(_));
        if self.context.phase == Phase::Validate {
            let single = self.frame.instance(index, &Key::None).filter(|_| !is_repeated);
            return (single.unwrap_or_else(Value::dynamic), false);
        }
        // Reading one instance must not build the whole while the others are still being applied.
        match (is_repeated && !key.is_none()).then(|| self.frame.instance(index, key)).flatten() {
            Some(instance) => (instance, true),
            None => (self.frame.resource(index, &resource.repetition), false),
        }
    }

    /// Returns the value, and how many steps past the call's name it stands for.
    fn call(&self, name: &Str, key: &Key, output: Option<&Str>) -> Result<(Value, usize), Diagnostic> {
        let graph = self.context.graph;
        let id = graph.config.modules[self.frame.module].children.get(name).copied();
        let Some((id, (_, call))) = id.and_then(|id| Some((id, graph.call(id)?))) else {
            return Ok((Value::dynamic(), 0));
        };
        let outputs = &graph.module(id).outputs;
        if self.context.phase == Phase::Validate {
            let object = Type::object(outputs.keys().map(|name| (name.clone(), Type::Dynamic)));
            let ty = match call.repetition {
                Repetition::Count(_) => Type::list(object),
                Repetition::ForEach(_) if key.is_none() && output.is_some() => Type::Dynamic,
                Repetition::ForEach(_) => Type::map(object),
                _ => object,
            };
            return Ok((Value::unknown(ty), 0));
        }
        let index = output.and_then(|name| outputs.get_index_of(name));
        if let (Some(index), Some(Some(child))) = (index, self.frame.child(id, key)) {
            return Ok((child.get(NodeKind::Output(index))?, 1 + usize::from(!key.is_none())));
        }
        let object = |child: &ModuleValues| {
            let values =
                outputs.keys().enumerate().map(|(i, name)| Ok((name.clone(), child.get(NodeKind::Output(i))?)));
            Ok(Value::object(values.collect::<Result<Vec<_>, Diagnostic>>()?))
        };
        Ok((self.frame.call(id, &call.repetition, index.is_none(), object)?, 0))
    }

    fn path(&self, name: &str) -> Value {
        let modules = &self.context.graph.config.modules;
        let path = match name {
            "cwd" => &self.context.settings.original_dir,
            "root" => &modules[0].dir,
            _ => &modules[self.frame.module].dir,
        };
        Value::string(path.to_string_lossy().as_ref())
    }

    fn key(&self, ty: Type) -> Value {
        self.each.key.to_value().unwrap_or_else(|| Value::unknown(ty))
    }
}

impl Scope for InstanceScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let Reference { referent, steps, .. } = Reference::parse(traversal)?;
        if let Some(found) = self.captured(traversal, steps) {
            return Ok(found);
        }
        let (value, more_steps) = match &referent {
            Referent::Variable(name) => (self.variable(name)?, 0),
            Referent::Local(name) => match self.module().locals.get_index_of(name) {
                Some(index) => (self.frame.get(NodeKind::Local(index))?, 0),
                None => (Value::dynamic(), 0),
            },
            Referent::Resource(name, key) => {
                let (value, is_instance) = self.resource(name, key);
                (value, usize::from(is_instance))
            }
            Referent::Module { call, key, output } => self.call(call, key, output.as_ref())?,
            Referent::Count(_) => (self.key(Type::Number), 0),
            Referent::Each(name) if name == "key" => (self.key(Type::String), 0),
            Referent::Each(_) => (self.each.value.clone().unwrap_or_else(Value::dynamic), 0),
            Referent::Path(name) => (self.path(name), 0),
            Referent::Terraform(name) if name == "applying" => {
                (Value::bool(self.context.phase == Phase::Apply).with_marks(Marks::EPHEMERAL), 0)
            }
            Referent::Terraform(_) => (Value::string(self.context.settings.workspace.clone()), 0),
            Referent::SelfObject => (self.own.cloned().unwrap_or_else(Value::dynamic), 0),
        };
        Ok((value, steps + more_steps))
    }

    fn function(&self, name: &str) -> Option<Arc<Function>> {
        self.context.provider_function(self.module(), name)
    }

    fn call_external(&self, name: &str, arguments: &[Value]) -> FunctionResult {
        self.context.call_provider(self.module(), name, arguments)
    }
}
