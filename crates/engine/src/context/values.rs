//! The nodes that only compute: module calls, variables, locals, outputs and provider configurations.

use std::rc::{Rc, Weak};

use terrane_addr::ModuleInstance;
use terrane_config::{ModuleCall, Output, Variable};
use terrane_diagnostics::{Diagnostic, Span};
use terrane_eval::Phase;
use terrane_value::{Marks, Value, convert};

use super::{EvalContext, Expansion, ModuleValues, NodeError, NodeResult, RepetitionData, Rule, collect_results};
use crate::Input;
use crate::dag::NodeId;
use crate::graph::NodeKind;

/// Kept because every instance of a module is often given the same large value, which one conversion can serve.
pub struct Argument {
    node: NodeId,
    given: Value,
    prepared: Value,
}

pub fn marks_of(variable: &Variable) -> Marks {
    let mark = |is_set: bool, mark: Marks| if is_set { mark } else { Marks::NONE };
    mark(variable.sensitive, Marks::SENSITIVE) | mark(variable.ephemeral, Marks::EPHEMERAL)
}

/// A variable's value from what it was given, if anything.
pub fn prepare_input(variable: &Variable, given: Option<&Input>) -> Result<Value, Diagnostic> {
    let (name, span) = (&variable.name, given.and_then(|input| input.span).unwrap_or(variable.span));
    let marked = |value: &Value| {
        let value = value.clone().with_marks(marks_of(variable));
        value.register_named_secrets(name);
        value
    };
    let converted = given.map(|input| {
        variable.prepare(&marked(&input.value)).map_err(|error| {
            let origin = if input.origin.is_empty() { String::new() } else { format!(" from {}", input.origin) };
            let error = Diagnostic::error("Invalid value for input variable")
                .at(span)
                .detail(format!("The value{origin} does not fit the type of var.{name}: {error}."));
            if span == variable.span { error } else { error.secondary(variable.span, "the variable is declared here") }
        })
    });
    let value = match (converted.transpose()?, &variable.default) {
        (Some(value), _) if variable.nullable || !value.is_null() => value,
        (_, Some(default)) => default.clone(),
        (Some(_), None) => {
            let detail = format!("var.{name} is not nullable and has no default, but it is given null.");
            return Err(Diagnostic::error("Required variable not set").at(span).detail(detail));
        }
        (None, None) => {
            return Err(Diagnostic::error("No value for required variable")
                .at(span)
                .detail(format!("var.{name} has no default."))
                .help(format!("Set it with -var, -var-file or TF_VAR_{name}.")));
        }
    };
    if !variable.ephemeral && value.deep_marks().contains(Marks::EPHEMERAL) {
        return Err(ephemeral_not_allowed(span, &format!("var.{name}")));
    }
    Ok(marked(&if variable.nullable { value } else { value.refine_not_null() }))
}

fn ephemeral_not_allowed(span: Span, name: &str) -> Diagnostic {
    Diagnostic::error("Ephemeral value not allowed")
        .at(span)
        .detail(format!("This value is ephemeral, but {name} is not declared with ephemeral = true."))
}

impl EvalContext<'_> {
    /// Runs a node that needs no provider, in every instance of its module.
    pub fn compute(&self, node: NodeId) -> NodeResult {
        let (id, kind) = (self.graph.nodes[node].module, self.graph.nodes[node].kind);
        match kind {
            NodeKind::Start => self.start_module(node, &|frame, call| self.expand(node, frame, &call.repetition)),
            NodeKind::End => Ok(()),
            _ => {
                self.checks.begin(self.graph, node);
                collect_results(self.frames[id].borrow().iter().map(|frame| {
                    self.compute_in(node, frame)
                        .or_else(|node_error| self.defer_provisioner_error(node, frame, node_error))
                }))
            }
        }
    }

    fn compute_in(&self, node: NodeId, frame: &ModuleValues) -> NodeResult {
        let (module, kind) = (self.graph.module(frame.module), self.graph.nodes[node].kind);
        let each = RepetitionData::default();
        let scope = self.scope(frame, &each);
        let value = match kind {
            NodeKind::Variable(index) => self.variable(node, frame, &module.variables[index])?,
            NodeKind::Local(index) => self.local(node, scope, &module.locals[index].expr)?,
            NodeKind::Output(index) => {
                let output = &module.outputs[index];
                self.check(node, scope, Rule::OutputPrecondition, &output.preconditions)?;
                self.output(frame, output, scope.eval(&output.expr)?)?
            }
            NodeKind::Validation(index) => {
                let variable = &module.variables[index];
                let rule = Rule::Variable(self.given_at(frame, variable).unwrap_or(variable.span));
                return self.check(node, scope.checking(index), rule, &variable.validations);
            }
            NodeKind::Check(index) => return self.check(node, scope, Rule::Assertion, &module.checks[index].asserts),
            NodeKind::Provider(_) => return self.evaluate_provider(node, frame),
            _ => return Ok(()),
        };
        frame.set(kind, Ok(value));
        Ok(())
    }

    /// Makes the module's instances, with `expand` deciding which ones each instance of the caller has.
    pub fn start_module(
        &self,
        node: NodeId,
        expand: &dyn Fn(&ModuleValues, &ModuleCall) -> NodeResult<Expansion>,
    ) -> NodeResult {
        let id = self.graph.nodes[node].module;
        let Some((caller, call)) = self.graph.call(id) else {
            self.frames[id].replace(vec![ModuleValues::new(
                ModuleInstance::default(),
                id,
                Weak::new(),
                RepetitionData::default(),
            )]);
            return Ok(());
        };
        let mut frames = Vec::new();
        collect_results(self.frames[caller].borrow().iter().map(|parent| {
            let expansion = match expand(parent, call) {
                Ok(_) | Err(NodeError::Deferred(_)) if self.phase == Phase::Validate => Expansion::Single,
                expansion => expansion?,
            };
            self.limit_instances(frames.len() + expansion.len(), call.span)?;
            let first = frames.len();
            frames.extend(expansion.instances().map(|each| ModuleValues::new_child(parent, call, id, each)));
            parent.set_children(id, &frames[first..]);
            frames.extract_if(first.., |frame| self.override_module(frame)).for_each(drop);
            Ok(())
        }))?;
        self.frames[id].replace(frames);
        Ok(())
    }

    /// Starts a deferred module, with one keyless instance in place of each unknown expansion. The instances are not
    /// linked to their callers, to which the module's value stays unknown.
    pub fn start_module_symbolically(&self, node: NodeId) {
        let id = self.graph.nodes[node].module;
        let Some((caller, call)) = self.graph.call(id) else { return };
        let mut frames = Vec::new();
        for parent in self.frames(caller) {
            let expansion = self.expand(node, &parent, &call.repetition).unwrap_or(Expansion::Single);
            if self.limit_instances(frames.len() + expansion.len(), call.span).is_err() {
                break;
            }
            frames.extend(expansion.instances().map(|each| ModuleValues::new_child(&parent, call, id, each)));
        }
        self.frames[id].replace(frames);
    }

    /// The frame at an address: `Some(None)` if the configuration has no such instance, `None` if that is not known.
    pub fn find_frame(&self, addr: &ModuleInstance) -> Option<Option<Rc<ModuleValues>>> {
        let mut frame = self.frames[0].borrow().first()?.clone();
        for step in addr.0.iter() {
            let Some(&child) = self.graph.config.modules[frame.module].children.get(&step.name) else {
                return Some(None);
            };
            let Some(next) = frame.child(child, &step.key)? else { return Some(None) };
            frame = next;
        }
        Some(Some(frame))
    }

    fn given_at(&self, frame: &ModuleValues, variable: &Variable) -> Option<Span> {
        match self.graph.call(frame.module) {
            Some((_, call)) => call.arguments.get(&variable.name).map(|argument| argument.expr.span),
            None => self.inputs.get(&variable.name)?.span,
        }
    }

    fn variable(&self, node: NodeId, frame: &ModuleValues, variable: &Variable) -> NodeResult<Value> {
        let (Some(parent), Some((_, call))) = (frame.parent.upgrade(), self.graph.call(frame.module)) else {
            let unknown = || Value::unknown(variable.ty.without_optional()).with_marks(marks_of(variable));
            return Ok(self.inputs.get(&variable.name).map_or_else(unknown, |input| input.value.clone()));
        };
        let Some(argument) = call.arguments.get(&variable.name) else { return Ok(prepare_input(variable, None)?) };
        let value = self.scope(&parent, &frame.each).eval(&argument.expr)?;
        if self.graph.config.warns_of_deprecations(frame.module) {
            self.warn_if_deprecated(variable, &value, Some(argument.expr.span));
        }
        let mut latest = self.latest_argument.borrow_mut();
        if let Some(same) = latest.as_ref().filter(|latest| latest.node == node && latest.given.is_clone_of(&value)) {
            return Ok(same.prepared.clone());
        }
        let input = Input { value, span: Some(argument.expr.span), origin: String::new() };
        let prepared = prepare_input(variable, Some(&input))?;
        *latest = Some(Argument { node, given: input.value, prepared: prepared.clone() });
        Ok(prepared)
    }

    pub fn warn_if_deprecated(&self, variable: &Variable, value: &Value, span: Option<Span>) {
        if let Some((message, declared)) =
            variable.deprecated.as_ref().filter(|_| !value.is_null() && self.phase != Phase::Apply)
        {
            self.report(
                Diagnostic::warning("Deprecated variable got a value").at(span.unwrap_or(*declared)).detail(message),
            );
        }
    }

    fn output(&self, frame: &ModuleValues, output: &Output, mut value: Value) -> NodeResult<Value> {
        if let Some((ty, defaults)) = &output.ty {
            let filled = defaults.as_ref().map_or_else(|| value.clone(), |defaults| defaults.apply(&value));
            value = convert(&filled, ty).map_err(|error| {
                let detail = format!("The value does not fit the output's type: {error}.");
                Diagnostic::error("Invalid output value").at(output.expr.span).detail(detail)
            })?;
        }
        let (marks, is_root) = (value.deep_marks(), frame.addr.is_root());
        if is_root && output.ephemeral {
            let detail = "A root module's outputs are kept in the state, so none can be ephemeral.";
            return Err(Diagnostic::error("Ephemeral output not allowed").at(output.span).detail(detail).into());
        }
        if marks.contains(Marks::EPHEMERAL) && !output.ephemeral {
            return Err(ephemeral_not_allowed(output.expr.span, &format!("output.{}", output.name)).into());
        }
        // A value can turn out to be sensitive only during apply, and that is too late to reject it.
        if is_root && marks.contains(Marks::SENSITIVE) && !output.sensitive && self.phase != Phase::Apply {
            return Err(Diagnostic::error("Output refers to sensitive values")
                .at(output.span)
                .detail("Outputs are printed, and some of this one's value is sensitive.")
                .help("Add sensitive = true to hide it, or wrap the value in nonsensitive() to show it.")
                .into());
        }
        if output.sensitive {
            value.register_output_secrets();
            value = value.with_marks(Marks::SENSITIVE);
        }
        Ok(if output.ephemeral { value.with_marks(Marks::EPHEMERAL) } else { value })
    }
}
