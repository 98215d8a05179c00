//! What a test may put in place of providers and modules, and what it may see of a plan or an apply.

use std::rc::Rc;
use std::sync::Arc;

use terrane_addr::{AbsInstance, ModuleInstance, ProviderConfigAddr};
use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_eval::{Context, Function, FunctionResult, Scope};
use terrane_provider::Provider;
use terrane_state::State;
use terrane_syntax::{StepKind, Traversal};
use terrane_value::{Str, Type, Value};

use crate::context::{EvalContext, InstanceScope, ModuleValues, RepetitionData};
use crate::graph::{NodeKind, ReferenceContext};

pub trait Harness {
    /// Such a configuration is never sent to its provider.
    fn is_mocked(&self, provider: &ProviderConfigAddr) -> bool;

    /// The mock that replaces the provider for one instance.
    fn stand_in(&self, addr: &AbsInstance, provider: &ProviderConfigAddr) -> Option<Rc<dyn Provider>>;

    /// An object with the outputs of a module instance in which nothing is to be evaluated.
    fn module_outputs(&self, addr: &ModuleInstance) -> Option<Value>;

    /// `diagnostic` is about to report that a condition of the object at `addr` does not hold.
    fn condition_failed(&self, addr: &str, diagnostic: &Diagnostic);

    /// A plan or an apply has ended, perhaps with errors.
    fn finished(&self, scene: &Scene);
}

/// The root module as a plan or an apply left it, where `output.NAME` can be referred to as well.
pub struct Scene<'s> {
    context: &'s EvalContext<'s>,
    scope: InstanceScope<'s>,
}

impl Scene<'_> {
    pub fn context(&self) -> &Context {
        &self.context.expression_context
    }

    /// An object. An output that was not reached is unknown.
    pub fn outputs(&self) -> Value {
        let names = self.context.graph.module(0).outputs.keys().enumerate();
        Value::object(names.map(|(index, name)| (name.clone(), self.output(index))))
    }

    fn output(&self, index: usize) -> Value {
        self.scope.frame.computed(NodeKind::Output(index)).unwrap_or_else(Value::dynamic)
    }

    /// Fails if a traversal names nothing, which not even `try` may hide.
    pub fn check(&self, traversal: &Traversal) -> Result<(), Diagnostic> {
        match self.output_index(traversal) {
            Some(index) => index.map(drop),
            None => self.context.graph.link(ReferenceContext::new(0), traversal, &mut Vec::new()).map(drop),
        }
    }

    fn output_index(&self, traversal: &Traversal) -> Option<Result<usize, Diagnostic>> {
        let StepKind::Attr(name) = &traversal.steps.first().filter(|_| traversal.root == "output")?.kind else {
            return None;
        };
        let outputs = &self.context.graph.module(0).outputs;
        Some(outputs.get_index_of(name).ok_or_else(|| {
            Diagnostic::error("Reference to undeclared output value")
                .at(traversal.span)
                .detail(format!("This module has no output named \"{name}\"."))
                .maybe_help(did_you_mean(name, outputs.keys().map(Str::as_str)))
        }))
    }
}

impl Scope for Scene<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.output_index(traversal) {
            Some(index) => Ok((self.output(index?), 1)),
            None => self.scope.resolve(traversal),
        }
    }

    fn function(&self, name: &str) -> Option<Arc<Function>> {
        self.scope.function(name)
    }

    fn call_external(&self, name: &str, arguments: &[Value]) -> FunctionResult {
        self.scope.call_external(name, arguments)
    }
}

impl EvalContext<'_> {
    pub(crate) fn record_condition_failure(&self, addr: impl Fn() -> String, diagnostics: &[Diagnostic]) {
        if let Some(harness) = self.settings.harness {
            diagnostics.iter().for_each(|diagnostic| harness.condition_failed(&addr(), diagnostic));
        }
    }

    /// Sets the outputs of an instance that a test overrides, and says whether it is one.
    pub(crate) fn override_module(&self, frame: &ModuleValues) -> bool {
        let harness = self.settings.harness.filter(|_| self.phase != terrane_eval::Phase::Validate);
        let Some(given) = harness.and_then(|harness| harness.module_outputs(&frame.addr)) else { return false };
        for (index, name) in self.graph.module(frame.module).outputs.keys().enumerate() {
            let value = given.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic));
            frame.set(NodeKind::Output(index), Ok(value));
        }
        true
    }

    /// Call it last, once the diagnostics have been taken. An apply gives the state that it left.
    pub(crate) fn notify_harness(&self, applied: Option<&State>) {
        let Some(harness) = self.settings.harness else { return };
        applied.into_iter().for_each(|state| self.fill_in(state));
        if let Some(root) = self.frames(0).pop() {
            harness.finished(&Scene { context: self, scope: self.scope(&root, &RepetitionData::default()) });
        }
    }

    /// Computes the values that the apply skipped. A value that fails stays unknown.
    fn fill_in(&self, state: &State) {
        for &node in &self.graph.order {
            let (frames, kind) = (self.frames(self.graph.nodes[node].module), self.graph.nodes[node].kind);
            match (kind, self.graph.block(node)) {
                (NodeKind::Start, _) if frames.is_empty() => _ = self.start_module_as_stored(node, state),
                (NodeKind::Variable(_) | NodeKind::Local(_) | NodeKind::Output(_), _)
                    if frames.iter().any(|frame| frame.computed(kind).is_none()) =>
                {
                    _ = self.compute(node)
                }
                (_, Some(block)) => {
                    for frame in frames.iter().filter(|frame| frame.expansion(block.index).is_none()) {
                        frame.load(state, block, |_| true);
                        if let Ok(expansion) = self.expand(node, frame, &block.config.repetition) {
                            frame.set_expansion(block.index, Rc::new(expansion));
                        }
                    }
                }
                _ => {}
            }
        }
    }
}
