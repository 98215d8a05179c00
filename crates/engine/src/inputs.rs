//! The values of root variables.

use std::collections::BTreeMap;

use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_plan::Plan;
use terrane_value::{Str, Value};

use crate::context::{EvalContext, prepare_input};

/// A value as it was given, before conversion.
#[derive(Clone, Debug)]
pub struct Input {
    pub value: Value,
    /// Its position in a variables file.
    pub span: Option<Span>,
    /// Such as `-var` or the name of a file.
    pub origin: String,
}

pub type Inputs = BTreeMap<Str, Input>;

impl EvalContext<'_> {
    /// Converts every root variable. With `allows_missing`, a required one that has no value is unknown.
    pub(crate) fn set_inputs(&mut self, inputs: &Inputs, allows_missing: bool) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        for (name, variable) in &self.graph.module(0).variables {
            let given = inputs.get(name);
            if allows_missing && given.is_none() && variable.default.is_none() {
                continue;
            }
            given.into_iter().for_each(|input| self.warn_if_deprecated(variable, &input.value, None));
            if let Some(value) = errors.take(prepare_input(variable, given)) {
                self.inputs.insert(
                    name.clone(),
                    Input { value, span: given.and_then(|input| input.span), origin: String::new() },
                );
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}

/// Puts into a plan the values that its apply will use.
pub fn store_in_plan(module: &terrane_config::Module, inputs: &Inputs, plan: &mut Plan) {
    for (name, variable) in &module.variables {
        let given = inputs.get(name).map(|input| &input.value);
        if variable.ephemeral {
            plan.ephemeral_variables.extend(given.filter(|value| !value.is_null()).map(|_| name.clone()));
        } else if let Some(value) = given.or(variable.default.as_ref()) {
            plan.variables.insert(name.clone(), value.unmarked_deep());
        }
    }
}

pub fn planned(plan: &Plan) -> Inputs {
    let input = |value: &Value| Input { value: value.clone(), span: None, origin: "the plan".into() };
    plan.variables.iter().map(|(name, value)| (name.clone(), input(value))).collect()
}

/// The plan's values, with the ephemeral ones of this run.
pub fn for_apply(module: &terrane_config::Module, plan: &Plan, inputs: &Inputs) -> Result<Inputs, Diagnostics> {
    let missing = plan.ephemeral_variables.iter().filter(|name| !inputs.contains_key(*name)).map(|name| {
        Diagnostic::error("No value for required variable")
            .at(module.variables.get(name).map(|variable| variable.span))
            .detail(format!("var.{name} is ephemeral, so the plan does not hold the value that it was made with."))
            .help(format!("Give it again, with -var, -var-file or TF_VAR_{name}."))
    });
    let errors: Diagnostics = missing.collect();
    let ephemeral =
        inputs.iter().filter(|(name, _)| module.variables.get(*name).is_some_and(|variable| variable.ephemeral));
    if errors.is_empty() {
        Ok(planned(plan).into_iter().chain(ephemeral.map(|(name, input)| (name.clone(), input.clone()))).collect())
    } else {
        Err(errors)
    }
}
