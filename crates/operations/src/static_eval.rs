//! Evaluates what is needed before the engine runs: constants, module sources and the backend's arguments.

use std::cell::LazyCell;

use terrane_config::{EarlyInputs, Variable};
use terrane_diagnostics::Source;
use terrane_eval::{Context, Phase, eval_constant};
use terrane_value::Value;

use crate::{Assignment, RawVariableValues, Result, RootModule};

/// Evaluates the constant expression `text`. Diagnostics show `source_name` as its file name.
pub(crate) fn evaluate_text(source_name: String, text: &str) -> Result<Value> {
    let (expr, diagnostics) = terrane_syntax::parse_expression(Source::add(source_name, text));
    if diagnostics.has_errors() { Err(diagnostics) } else { eval_constant(&expr) }
}

impl RootModule {
    /// Variable values are collected only if an expression refers to one, which is rare.
    pub fn with_static_inputs<T>(
        &self,
        variables: &[Assignment],
        action: impl FnOnce(EarlyInputs<'_>) -> T,
    ) -> Result<T> {
        let config = LazyCell::new(|| self.load_root_config());
        let values = LazyCell::new(|| {
            let config = config.as_ref().map_err(Clone::clone)?;
            RawVariableValues::collect(&config.root().module, &self.environment, variables)
        });
        self.with_variable_values(&|| values.as_ref().map_err(Clone::clone), action)
    }

    pub(crate) fn with_variable_values<'a, T>(
        &self,
        get_values: &dyn Fn() -> Result<&'a RawVariableValues<'a>>,
        action: impl FnOnce(EarlyInputs<'_>) -> T,
    ) -> Result<T> {
        let variable = &|variable: &Variable| {
            let value = get_values().and_then(|values| values.get_value(variable).transpose());
            value.or_else(|errors| errors.into_iter().next().map_or(Ok(None), Err))
        };
        let context =
            &Context::new(terrane_functions::TABLE, Phase::Plan).with_base_dir(&self.environment.working_directory);
        Ok(action(EarlyInputs { context, workspace: &self.environment.read_workspace()?, variable }))
    }
}
