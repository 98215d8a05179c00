//! `terraform_remote_state`: the outputs of another root module.

use std::collections::BTreeMap;

use async_trait::async_trait;
use terrane_diagnostics::Diagnostic;
use terrane_provider::ProviderDiagnostic;
use terrane_value::{Str, Type, Value};

use super::{attribute_path, get_attribute, with_attribute};

/// Reads states from backends, on which this crate does not depend. `config` is a known object with no marks.
#[async_trait(?Send)]
pub trait RemoteStateReader: Send + Sync {
    /// Checks the arguments without contacting the backend.
    fn validate(&self, backend: &str, config: &Value) -> Result<(), RemoteStateError>;

    /// `None` if the workspace has no state. `address` is that of the data source's instance.
    async fn outputs(
        &self,
        address: &str,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<BTreeMap<Str, Value>>, RemoteStateError>;
}

/// Each message is a complete sentence.
#[derive(Clone, Debug)]
pub enum RemoteStateError {
    /// The backend type is unknown.
    Backend(String),
    /// The backend configuration is invalid.
    Config(String),
    Read(String),
}

impl From<RemoteStateError> for ProviderDiagnostic {
    fn from(error: RemoteStateError) -> ProviderDiagnostic {
        match error {
            RemoteStateError::Backend(detail) => {
                build_argument_error("backend", "Invalid backend configuration", detail)
            }
            RemoteStateError::Config(detail) => build_argument_error("config", "Invalid backend configuration", detail),
            RemoteStateError::Read(detail) => build_argument_error("backend", "Error loading state error", detail),
        }
    }
}

fn build_argument_error(argument: &str, summary: &str, detail: String) -> ProviderDiagnostic {
    ProviderDiagnostic { diagnostic: Diagnostic::error(summary).detail(detail), path: Some(attribute_path(argument)) }
}

fn has_keys(value: &Value) -> bool {
    matches!(value.ty_ref(), Type::Object(_) | Type::Map(_) | Type::Dynamic)
}

fn entries(value: &Value) -> impl Iterator<Item = (Str, Value)> {
    value.as_dict().into_iter().flat_map(|dict| dict.iter()).map(|(name, value)| (name.clone(), value.clone()))
}

fn backend_config(arguments: &Value) -> Value {
    Value::object(entries(get_attribute(arguments, "config")))
}

pub fn validate(reader: Option<&dyn RemoteStateReader>, arguments: &Value) -> Vec<ProviderDiagnostic> {
    let mut diagnostics = Vec::new();
    let (config, defaults) = (get_attribute(arguments, "config"), get_attribute(arguments, "defaults"));
    let not_an_object = |name, value: &Value| format!("`{name}` must be an object, not {}.", value.ty().with_article());
    if !has_keys(config) {
        diagnostics.push(RemoteStateError::Config(not_an_object("config", config)).into());
    } else if let Some((reader, backend)) = reader.zip(get_attribute(arguments, "backend").as_str())
        && config.is_wholly_known()
    {
        diagnostics.extend(reader.validate(backend, &backend_config(arguments)).err().map(ProviderDiagnostic::from));
    }
    if !has_keys(defaults) {
        diagnostics.push(build_argument_error(
            "defaults",
            "Invalid default values",
            not_an_object("defaults", defaults),
        ));
    }
    diagnostics
}

pub async fn read(
    reader: Option<&dyn RemoteStateReader>,
    address: &str,
    arguments: &Value,
) -> Result<Value, ProviderDiagnostic> {
    let reader = reader.ok_or(RemoteStateError::Read("This command does not read remote states.".into()))?;
    let backend = get_attribute(arguments, "backend").as_str().unwrap_or_default();
    let workspace = get_attribute(arguments, "workspace").as_str().unwrap_or("default");
    let stored = reader.outputs(address, backend, &backend_config(arguments), workspace).await?.ok_or_else(|| {
        let detail = format!("This \"{backend}\" backend holds no state for the workspace \"{workspace}\".");
        build_argument_error("workspace", "Unable to find remote state", detail)
    })?;
    let mut outputs: BTreeMap<Str, Value> = entries(get_attribute(arguments, "defaults")).collect();
    outputs.extend(stored);
    Ok(with_attribute(arguments, "outputs", Value::object(outputs).unmarked_deep()))
}
