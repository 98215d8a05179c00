//! What `var` and `run` stand for in a test file, and the inputs of each run.

use std::cell::RefCell;

use terrane_config::{Map, Module, Variable};
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics, did_you_mean};
use terrane_engine::{Input, Inputs};
use terrane_eval::{Context, Evaluator, Phase, Scope};
use terrane_syntax::{Expr, StepKind, Traversal};
use terrane_value::{Marks, Str, Value};

use crate::{Run, TestFile};

/// How many file variables may wait for one another.
const MAX_CHAIN: usize = 200;

/// The values from flags, the environment and variable files.
pub trait Globals {
    /// `declared` says how to read text, and whether it is secret.
    fn get(&self, file: &TestFile, name: &str, declared: Option<&Variable>) -> Option<Result<Input, Diagnostics>>;
}

pub(crate) struct FileScope<'a> {
    file: &'a TestFile,
    globals: &'a dyn Globals,
    context: Context,
    /// Each is evaluated once, so that every run sees the same `uuid()`.
    evaluated: RefCell<Map<Str, Value>>,
    /// Spares each further use of a broken variable the work of failing again, which doubles with every link of a
    /// chain. Forgotten once nothing is pending, since a later run may supply what was missing.
    failed: RefCell<Map<Str, Diagnostics>>,
    pending: RefCell<Vec<Str>>,
    /// Of the runs so far.
    pub outputs: Map<Str, Value>,
}

/// The name after `var.` or `run.`.
pub(crate) fn first_name(traversal: &Traversal) -> Option<&str> {
    match &traversal.steps.first()?.kind {
        StepKind::Attr(name) => Some(name),
        StepKind::Index(key) => key.as_str(),
    }
}

pub(crate) fn into_first_error(errors: Diagnostics) -> Diagnostic {
    errors.into_iter().find(Diagnostic::is_error).unwrap_or_else(|| Diagnostic::error("Invalid expression"))
}

impl<'a> FileScope<'a> {
    pub fn new(file: &'a TestFile, globals: &'a dyn Globals) -> FileScope<'a> {
        let (evaluated, failed, pending, outputs) = Default::default();
        let context = Context::new(terrane_functions::TABLE, Phase::Apply);
        FileScope { file, globals, context, evaluated, failed, pending, outputs }
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let mut evaluator = Evaluator::new(&self.context, self);
        let value = evaluator.eval(expr);
        if evaluator.diagnostics.has_errors() {
            return Err(evaluator.diagnostics);
        }
        if !value.is_wholly_known() {
            return Err(Diagnostic::error("Reference to unknown value")
                .at(expr.span)
                .detail("This uses a value that an earlier run did not come to know, as when it only planned.")
                .help("Give that run command = apply.")
                .into());
        }
        Ok(value)
    }

    pub fn variable(&self, name: &str, declared: Option<&Variable>) -> Option<Result<Input, Diagnostics>> {
        // In `a = var.a`, the second is the one from outside the block.
        let is_own = self.pending.borrow().last().is_some_and(|last| last == name);
        match (self.file.variables.get(name).filter(|_| !is_own), self.file.declarations.get(name)) {
            (Some(expr), _) => Some(self.assigned(name, expr).map(|value| input(value, expr))),
            (None, Some(declaration)) => Some(self.declared(declaration)),
            (None, None) => self.globals.get(self.file, name, declared),
        }
    }

    fn assigned(&self, name: &str, expr: &Expr) -> Result<Value, Diagnostics> {
        if let Some(value) = self.evaluated.borrow().get(name) {
            return Ok(value.clone());
        }
        if let Some(errors) = self.failed.borrow().get(name) {
            return Err(errors.clone());
        }
        let pending = self.pending.borrow().clone();
        if let Some(start) = pending.iter().position(|other| other == name) {
            let names = Vec::from_iter(pending[start..].iter().map(|name| format!("var.{name}")));
            let error = Diagnostic::error(format!("Cycle: {}", names.join(", ")));
            return Err(error.at(expr.span).detail("Each of these variables needs the value of the next.").into());
        }
        if pending.len() == MAX_CHAIN {
            let detail = format!("At most {MAX_CHAIN} variables may refer to one another in a row.");
            return Err(Diagnostic::error("Too many nested variables").at(expr.span).detail(detail).into());
        }
        self.pending.borrow_mut().push(name.into());
        let value = self.eval(expr);
        self.pending.borrow_mut().pop();
        match &value {
            Ok(value) => _ = self.evaluated.borrow_mut().insert(name.into(), value.clone()),
            Err(errors) => _ = self.failed.borrow_mut().insert(name.into(), errors.clone()),
        }
        if pending.is_empty() {
            self.failed.borrow_mut().clear();
        }
        value
    }

    fn declared(&self, variable: &Variable) -> Result<Input, Diagnostics> {
        let (name, error) = (&variable.name, |summary| Diagnostic::error(summary).at(variable.span));
        let given = self.globals.get(self.file, name, Some(variable)).transpose()?.map(|input| input.value);
        let value = given.or_else(|| variable.default.clone()).ok_or_else(|| {
            error("Required variable not set")
                .with_code(DiagnosticCode::TestVariableUnset)
                .detail(format!("var.{name} has no default. Set it with -var, -var-file or TF_VAR_{name}."))
        })?;
        let value = if variable.sensitive { value.with_marks(Marks::SENSITIVE) } else { value };
        value.register_secrets();
        let value = variable.prepare(&value).map_err(|reason| {
            error("Invalid value for input variable").detail(format!("It does not fit the type: {reason}."))
        })?;
        Ok(Input { value, span: Some(variable.span), origin: String::new() })
    }

    /// All that the run sets, and whatever else the module declares and is given. Warnings go to `diagnostics` too.
    pub fn inputs(&self, run: &Run, module: &Module, diagnostics: &mut Diagnostics) -> Inputs {
        let mut inputs = Inputs::new();
        for (name, expr) in &run.variables {
            inputs.extend(diagnostics.take(self.eval(expr)).map(|value| (name.clone(), input(value, expr))));
            if !module.variables.contains_key(name) && !is_asserted(run, name) {
                diagnostics.push(
                    Diagnostic::warning("Value for undeclared variable")
                        .at(expr.span)
                        .detail(format!("The module has no variable named \"{name}\"."))
                        .maybe_help(did_you_mean(name, module.variables.keys().map(Str::as_str))),
                );
            }
        }
        for (name, variable) in module.variables.iter().filter(|(name, _)| !run.variables.contains_key(*name)) {
            let given = self.variable(name, Some(variable)).and_then(|input| diagnostics.take(input));
            inputs.extend(given.map(|input| (name.clone(), input)));
        }
        inputs
    }

    fn outputs_of(&self, name: &str, reference: &Traversal) -> Result<Value, Diagnostic> {
        self.outputs.get(name).cloned().ok_or_else(|| {
            let error = match self.file.runs.iter().any(|run| run.name == name) {
                true => Diagnostic::error("Reference to unavailable run block")
                    .detail(format!("\"{name}\" has not run yet. A run can use only those above it.")),
                false => Diagnostic::error("Reference to unknown run block")
                    .detail(format!("This file has no run named \"{name}\"."))
                    .maybe_help(did_you_mean(name, self.outputs.keys().map(Str::as_str))),
            };
            error.at(reference.span)
        })
    }
}

fn input(value: Value, expr: &Expr) -> Input {
    Input { value, span: Some(expr.span), origin: String::new() }
}

fn is_asserted(run: &Run, name: &str) -> bool {
    let mut found = false;
    for expr in run.assertions.iter().flat_map(|assertion| [&assertion.condition, &assertion.error_message]) {
        expr.for_each_traversal(&mut |used| found |= used.root == "var" && first_name(used) == Some(name));
    }
    found
}

impl Scope for FileScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let error = |summary| Diagnostic::error(summary).at(traversal.span);
        let value = match (traversal.root.as_str(), first_name(traversal)) {
            ("run", Some(name)) => self.outputs_of(name, traversal)?,
            ("var", Some(name)) => {
                let missing = || {
                    error("Reference to unavailable variable")
                        .detail(format!("Neither this file nor the command line gives var.{name} a value."))
                };
                self.variable(name, None).ok_or_else(missing)?.map_err(into_first_error)?.value
            }
            _ => return Err(error("Invalid reference").detail("Only var.NAME and run.NAME.OUTPUT can be used here.")),
        };
        Ok((value, 1))
    }
}
