//! The functions that expressions can call: the built-in ones and those of providers.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::ProviderSource;
use terrane_config::Module;
use terrane_eval::{Context, ExternalParam, Function, FunctionError, FunctionResult, Phase};
use terrane_provider::FunctionParameter;
use terrane_value::Value;

use super::EvalContext;

pub fn context(phase: Phase, timestamp: &str) -> Context {
    let context = Context::new(terrane_functions::TABLE, phase);
    if timestamp.is_empty() { context } else { context.with_plan_timestamp(timestamp) }
}

#[derive(Default)]
pub struct Functions(RefCell<FxHashMap<(ProviderSource, String), Arc<Function>>>);

/// The provider and the function in `provider::local_name::function`. The module must declare the provider.
fn split<'n>(module: &Module, name: &'n str) -> Option<(ProviderSource, &'n str)> {
    let (local_name, rest) = name.strip_prefix("provider::")?.split_once("::")?;
    Some((module.required_providers.get(local_name)?.source.clone(), rest))
}

impl EvalContext<'_> {
    pub(super) fn provider_function(&self, module: &Module, name: &str) -> Option<Arc<Function>> {
        let (source, short) = split(module, name)?;
        if source.is_builtin() {
            return terrane_functions::terraform_provider_function(short);
        }
        let key = (source, name.to_owned());
        if let Some(function) = self.functions.0.borrow().get(&key) {
            return Some(function.clone());
        }
        let schema = self.graph.schemas.get(&key.0)?.function(short)?;
        let param = |parameter: &FunctionParameter| ExternalParam {
            name: parameter.name.to_string(),
            ty: parameter.ty.clone(),
            allow_null: parameter.allow_null,
            allow_unknown: parameter.allow_unknown,
        };
        let (params, variadic) = (schema.parameters.iter().map(param).collect(), schema.variadic.as_ref().map(param));
        let function = Arc::new(Function::external(name, params, variadic, schema.returns.clone()));
        self.functions.0.borrow_mut().insert(key, function.clone());
        Some(function)
    }

    pub(super) fn call_provider(&self, module: &Module, name: &str, arguments: &[Value]) -> FunctionResult {
        let (source, short) = split(module, name).ok_or_else(|| FunctionError::new("its provider is not declared"))?;
        self.settings.providers.call_function(&source, short, arguments).map_err(|error| match error.argument {
            Some(position) => FunctionError::argument(position, error.message),
            None => FunctionError::new(error.message),
        })
    }
}
