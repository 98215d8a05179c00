//! What the configuration adds to the secrets of a state, for the commands that print a state without evaluating it.
//!
//! These commands work without a valid configuration or variable values, so errors here are ignored.

use std::collections::HashSet;

use terrane_config::{Config, ModuleId, Reference, Referent};
use terrane_diagnostics::Diagnostics;
use terrane_diagnostics::secrets::{Context, lock_redactor};
use terrane_plan::Schemas;
use terrane_state::State;
use terrane_syntax::Expr;

use crate::{Assignment, RawVariableValues, RootModule};

impl RootModule {
    /// Registers the secrets of `state` and of the variables, and declassifies the outputs that use `nonsensitive()`.
    pub fn register_state_secrets(&self, state: &State, schemas: &Schemas, variables: &[Assignment]) {
        let _ = self.with_root_config(|config| self.register_variable_secrets(config, variables));
        terrane_render::secrets::register_state(state, schemas);
        let outputs = state.outputs.iter().filter(|(_, output)| !output.sensitive);
        let copies: Vec<_> =
            outputs.filter(|(_, output)| output.value.contains_secret(&mut lock_redactor(), Context::Value)).collect();
        if copies.is_empty() {
            return;
        }
        let Ok(config) = self.load_config(variables).map(|(config, _)| config).or_else(|_| self.load_root_config())
        else {
            return;
        };
        for (name, output) in copies {
            if config.root().module.outputs.get(name).is_some_and(|block| calls_nonsensitive(&config, &block.expr)) {
                output.value.declassify();
            }
        }
        self.dispose(config);
    }

    /// A state can hold an unmarked copy of a sensitive variable, such as an imported id, and no marked one.
    fn register_variable_secrets(&self, config: &Config, variables: &[Assignment]) {
        let root = &config.root().module;
        if root.variables.values().any(|variable| variable.sensitive || variable.ephemeral)
            && let Ok(values) = RawVariableValues::collect(root, &self.environment, variables)
        {
            values.evaluate(&mut Diagnostics::new());
        }
    }
}

/// Whether `root_expr` calls `nonsensitive()`, directly or through local values and module outputs.
fn calls_nonsensitive(config: &Config, root_expr: &Expr) -> bool {
    let mut pending: Vec<(ModuleId, &Expr)> = vec![(0, root_expr)];
    let (mut visited, mut has_call) = (HashSet::new(), false);
    while let Some((module_id, expr)) = pending.pop() {
        if !visited.insert((module_id, expr.span)) {
            continue;
        }
        let node = &config.modules[module_id];
        expr.for_each_call(&mut |call| has_call |= call.name.trim_start_matches("core::") == "nonsensitive");
        expr.for_each_traversal(&mut |traversal| match Reference::parse(traversal).map(|found| found.referent) {
            Ok(Referent::Local(name)) => {
                pending.extend(node.module.locals.get(&name).map(|local| (module_id, &local.expr)));
            }
            Ok(Referent::Module { call, output, .. }) => {
                let Some(&child_id) = node.children.get(&call) else { return };
                let blocks = config.modules[child_id].module.outputs.values();
                let referenced = blocks.filter(|block| output.as_ref().is_none_or(|name| *name == block.name));
                pending.extend(referenced.map(|block| (child_id, &block.expr)));
            }
            _ => {}
        });
    }
    has_call
}
