//! Reads another root module's outputs, for `terraform_remote_state`.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use terrane_backend::{Access, Request, Session};
use terrane_diagnostics::Diagnostic;
use terrane_plugin::{RemoteStateError, RemoteStateReader};
use terrane_schema::Block;
use terrane_value::{Str, Value, convert};

use super::{Backend, arguments};
use crate::Environment;
use crate::encryption::EncryptionCell;

pub(crate) struct RemoteStates {
    pub environment: Arc<Environment>,
    pub encryption: Arc<EncryptionCell>,
}

fn get_detail(diagnostic: Diagnostic) -> String {
    diagnostic.detail.clone()
}

fn build_backend(kind: &str, configured: &Value) -> Result<Backend, RemoteStateError> {
    let schema = arguments::get_schema(kind).map_err(get_detail).map_err(RemoteStateError::Backend)?;
    Ok(Backend { kind: kind.into(), config: conform_to_schema(kind, &schema, configured)? })
}

/// Converts `configured` to the type of `schema`, with nulls for omitted attributes at any depth.
fn conform_to_schema(kind: &str, schema: &Block, configured: &Value) -> Result<Value, RemoteStateError> {
    let empty = schema.empty_value();
    let defaults = empty.as_dict().into_iter().flat_map(|members| members.iter());
    let mut members: BTreeMap<Str, Value> = defaults.map(|(name, value)| (name.clone(), value.clone())).collect();
    for (name, value) in configured.as_dict().into_iter().flat_map(|members| members.iter()) {
        let unknown =
            || RemoteStateError::Config(get_detail(arguments::build_unknown_argument_error(kind, schema, name)));
        let member = members.get_mut(name).ok_or_else(unknown)?;
        // OpenTofu takes a nested block as a list of one.
        let object = value.as_slice().and_then(|list| list.first()).unwrap_or(value);
        *member = match schema.inner(name) {
            Some((_, inner)) if object.as_dict().is_some() => conform_to_schema(kind, inner, object)?,
            _ => convert(value, &member.ty())
                .map_err(|error| RemoteStateError::Config(format!("The argument \"{name}\" is not valid: {error}.")))?,
        };
    }
    Ok(Value::object(members))
}

#[async_trait(?Send)]
impl RemoteStateReader for RemoteStates {
    fn validate(&self, kind: &str, config: &Value) -> Result<(), RemoteStateError> {
        build_backend(kind, config).map(drop)
    }

    async fn outputs(
        &self,
        address: &str,
        kind: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<BTreeMap<Str, Value>>, RemoteStateError> {
        let store = build_backend(kind, config)?
            .locate(&self.environment, workspace)
            .open_store()
            .map_err(get_detail)
            .map_err(RemoteStateError::Config)?;
        let cipher = self.encryption.get().remote_state(address).clone();
        let environment = self.environment.clone();
        let read = tokio::task::spawn_blocking(move || {
            let data_dir = environment.get_data_directory();
            let (session, diagnostics) = Session::open(
                store,
                Request {
                    cipher: Some(&cipher),
                    working_dir: &environment.working_directory,
                    ..Request::new(Access::Outline, &data_dir)
                },
            );
            let reasons = || diagnostics.into_iter().map(get_detail).collect::<Vec<_>>().join(" ");
            let session = session.ok_or_else(|| RemoteStateError::Read(reasons()))?;
            let sensitive_outputs = session.state().outputs.values().filter(|output| output.sensitive);
            sensitive_outputs.for_each(|output| output.value.register_output_secrets());
            let outputs = session.state().outputs.iter().map(|(name, output)| (name.clone(), output.value.clone()));
            Ok(session.exists().then(|| outputs.collect()))
        });
        read.await.unwrap_or_else(|error| Err(RemoteStateError::Read(error.to_string())))
    }
}
