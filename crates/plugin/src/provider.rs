//! The `Provider` trait over either plugin protocol.

use std::sync::Arc;

use async_trait::async_trait;
use prost::Message;
use terrane_addr::{Mode, ProviderSource};
use terrane_diagnostics::Diagnostic;
use terrane_provider::*;
use terrane_value::{Type, Value};

use crate::catalog::Catalog;
use crate::codec;
use crate::restart::RestartableProcess;
use crate::wire::{self, Method};

/// The language level, which providers compare against and put in their user agents.
const TERRAFORM_VERSION: &str = "1.15.5";

pub struct Plugin {
    pub source: ProviderSource,
    pub process: RestartableProcess,
    pub catalog: Arc<Catalog>,
}

type CallResult<T> = Result<T, Diagnostic>;

fn build_capabilities(deferral_allowed: bool) -> Option<wire::ClientCapabilities> {
    Some(wire::ClientCapabilities { deferral_allowed, write_only_allowed: true })
}

/// Appends the error of `result`, if any, to the provider's `diagnostics`.
fn build_response<T>(result: CallResult<T>, mut diagnostics: Vec<ProviderDiagnostic>) -> Response<T> {
    match result {
        Ok(value) => Response { value: Some(value), diagnostics },
        Err(error) => {
            diagnostics.push(error.into());
            Response { value: None, diagnostics }
        }
    }
}

impl Plugin {
    /// Builds a request, sends it and reads the response. The provider's diagnostics are retained if decoding fails.
    async fn call<Q: Message, R: Message + Default, T>(
        &self,
        method: Method,
        request: impl FnOnce() -> CallResult<Q>,
        diagnostics_field: fn(&mut R) -> &mut Vec<wire::Diagnostic>,
        decode_response: impl FnOnce(R) -> CallResult<T>,
    ) -> Response<T> {
        let exchange = async {
            let request = wire::frame(&request()?);
            self.process.acquire_session(method, &request).await.call(method, request, diagnostics_field).await
        };
        match exchange.await {
            Ok((response, diagnostics)) => build_response(
                decode_response(response),
                diagnostics.into_iter().map(codec::decode_diagnostic).collect(),
            ),
            Err(error) => Response::from_error(error),
        }
    }

    async fn stream<R: Message + Default>(
        &self,
        method: Method,
        request: CallResult<impl Message>,
        receive: impl FnMut(R) -> CallResult<bool>,
    ) -> CallResult<()> {
        let request = wire::frame(&request?);
        self.process.acquire_session(method, &request).await.stream(method, request, receive).await
    }

    /// For calls whose response has only diagnostics.
    async fn call_without_value<Q: Message>(
        &self,
        method: Method,
        request: impl FnOnce() -> CallResult<Q>,
    ) -> Response<()> {
        self.call(method, request, |r: &mut wire::DiagnosticsResponse| &mut r.diagnostics, |_| Ok(())).await
    }

    fn encode(&self, value: &Value, ty: &Type) -> CallResult<Option<wire::DynamicValue>> {
        codec::encode(value, ty).map(Some).map_err(|error| {
            Diagnostic::error("Invalid value for provider")
                .detail(format!("A value does not fit the schema of provider {}: {error}.", self.source))
        })
    }

    fn decode(&self, value: Option<wire::DynamicValue>, ty: &Type) -> CallResult<Value> {
        codec::decode(value, ty)
            .map_err(|error| self.build_protocol_error(&format!("a value that its schema forbids: {error}")))
    }

    fn build_protocol_error(&self, description: &str) -> Diagnostic {
        Diagnostic::error("Provider produced invalid object")
            .detail(format!("Provider {} answered with {description}.", self.source))
            .help("This is a bug in the provider: report it to its maintainers.")
    }

    fn reject_deferral(&self, deferred: &Option<wire::Deferred>) -> CallResult<()> {
        deferred
            .as_ref()
            .map_or(Ok(()), |_| Err(self.build_protocol_error("a deferral, which this call did not allow")))
    }

    fn encode_meta(&self, ty: ResourceType<'_>) -> CallResult<Option<wire::DynamicValue>> {
        let Some(block) = &self.catalog.meta else { return Ok(None) };
        self.encode(ty.meta.unwrap_or(&Value::null(block.ty().clone())), block.ty())
    }

    fn encode_identity(
        &self,
        ty: ResourceType<'_>,
        identity: Option<&Value>,
    ) -> CallResult<Option<wire::IdentityData>> {
        let Some((value, schema)) = identity.filter(|value| !value.is_null()).zip(ty.schema.identity.as_ref()) else {
            return Ok(None);
        };
        Ok(Some(wire::IdentityData { value: self.encode(value, schema.block.ty())? }))
    }

    fn decode_identity(&self, ty: ResourceType<'_>, identity: Option<wire::IdentityData>) -> CallResult<Option<Value>> {
        let Some((identity, schema)) = identity.zip(ty.schema.identity.as_ref()) else { return Ok(None) };
        Ok(Some(self.decode(identity.value, schema.block.ty())?).filter(|value| !value.is_null()))
    }

    fn decode_object(
        &self,
        ty: ResourceType<'_>,
        state: Option<wire::DynamicValue>,
        private: Vec<u8>,
        identity: Option<wire::IdentityData>,
    ) -> CallResult<RemoteObject> {
        let value = self.decode(state, ty.schema.block.ty())?;
        Ok(RemoteObject { value, private, identity: self.decode_identity(ty, identity)? })
    }

    fn build_config_request(&self, ty: ResourceType<'_>, config: &Value) -> CallResult<wire::ConfigRequest> {
        let config = self.encode(config, ty.schema.block.ty())?;
        Ok(wire::ConfigRequest { type_name: ty.name.into(), config, capabilities: build_capabilities(false) })
    }
}

fn build_upgrade_request(ty: ResourceType<'_>, version: u64, raw: RawState<'_>) -> CallResult<wire::UpgradeRequest> {
    Ok(wire::UpgradeRequest { type_name: ty.name.into(), version: version as i64, raw: codec::encode_raw_state(raw) })
}

fn build_lease_request(ty: ResourceType<'_>, lease: &Lease) -> CallResult<wire::LeaseRequest> {
    Ok(wire::LeaseRequest { type_name: ty.name.into(), private: lease.private.clone() })
}

#[async_trait(?Send)]
impl Provider for Plugin {
    async fn validate_config(&self, config: &Value) -> Response<Value> {
        let request = || Ok(wire::ValidateProviderRequest { config: self.encode(config, self.catalog.config.ty())? });
        // Protocol 5 can respond with defaults filled in, but providers expect to be configured without them.
        let decode_response = |_: wire::ValidateProviderResponse| Ok(config.unmarked_deep());
        self.call(Method::ValidateProviderConfig, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn configure(&self, config: &Value) -> Response<()> {
        let request = || {
            Ok(wire::ConfigureRequest {
                terraform_version: TERRAFORM_VERSION.into(),
                config: self.encode(config, self.catalog.config.ty())?,
                capabilities: build_capabilities(false),
            })
        };
        self.call_without_value(Method::ConfigureProvider, request).await
    }

    async fn validate_resource(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        let method = match mode {
            Mode::Managed => Method::ValidateResourceConfig,
            Mode::Data => Method::ValidateDataResourceConfig,
            Mode::Ephemeral => Method::ValidateEphemeralResourceConfig,
            Mode::Action => Method::ValidateActionConfig,
            Mode::List => {
                // In this request, the number of `capabilities` belongs to another field.
                let request =
                    || Ok(wire::ConfigRequest { capabilities: None, ..self.build_config_request(ty, config)? });
                return self.call_without_value(Method::ValidateListResourceConfig, request).await;
            }
        };
        self.call_without_value(method, || self.build_config_request(ty, config)).await
    }

    async fn upgrade_state(&self, ty: ResourceType<'_>, version: u64, state: RawState<'_>) -> Response<Value> {
        let request = || build_upgrade_request(ty, version, state);
        let decode_response = |r: wire::UpgradeStateResponse| self.decode(r.state, ty.schema.block.ty());
        self.call(Method::UpgradeResourceState, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn upgrade_identity(&self, ty: ResourceType<'_>, version: u64, json: &str) -> Response<Value> {
        let request = || build_upgrade_request(ty, version, RawState::Json(json));
        let decode_response = |r: wire::UpgradeIdentityResponse| {
            Ok(self.decode_identity(ty, r.identity)?.unwrap_or(Value::null(Type::Dynamic)))
        };
        self.call(Method::UpgradeResourceIdentity, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn read(&self, ty: ResourceType<'_>, current: &RemoteObject) -> Response<RemoteObject> {
        let request = || {
            Ok(wire::ReadRequest {
                type_name: ty.name.into(),
                state: self.encode(&current.value, ty.schema.block.ty())?,
                private: current.private.clone(),
                meta: self.encode_meta(ty)?,
                capabilities: build_capabilities(false),
                identity: self.encode_identity(ty, current.identity.as_ref())?,
            })
        };
        let decode_response = |r: wire::ReadResponse| {
            self.reject_deferral(&r.deferred)?;
            self.decode_object(ty, r.state, r.private, r.identity)
        };
        self.call(Method::ReadResource, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn plan(&self, ty: ResourceType<'_>, request: PlanRequest<'_>) -> Response<Planned> {
        let PlanRequest { prior, proposed, config, allow_deferral } = request;
        let encode = |value| self.encode(value, ty.schema.block.ty());
        let request = || {
            Ok(wire::PlanRequest {
                type_name: ty.name.into(),
                prior: encode(&prior.value)?,
                proposed: encode(proposed)?,
                config: encode(config)?,
                private: prior.private.clone(),
                meta: self.encode_meta(ty)?,
                capabilities: build_capabilities(allow_deferral),
                identity: self.encode_identity(ty, prior.identity.as_ref())?,
            })
        };
        let decode_response = |r: wire::PlanResponse| {
            if !allow_deferral {
                self.reject_deferral(&r.deferred)?;
            }
            Ok(Planned {
                object: self.decode_object(ty, r.state, r.private, r.identity)?,
                requires_replace: r.requires_replace.into_iter().map(codec::decode_path).collect(),
                legacy_type_system: r.legacy_type_system,
                deferred: r.deferred.map(codec::decode_defer_reason),
            })
        };
        self.call(Method::PlanResourceChange, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn apply(&self, ty: ResourceType<'_>, request: ApplyRequest<'_>) -> Response<Applied> {
        let ApplyRequest { prior, planned, config } = request;
        let encode = |value| self.encode(value, ty.schema.block.ty());
        let request = || {
            Ok(wire::ApplyRequest {
                type_name: ty.name.into(),
                prior: encode(prior)?,
                planned: encode(&planned.value)?,
                config: encode(config)?,
                private: planned.private.clone(),
                meta: self.encode_meta(ty)?,
                identity: self.encode_identity(ty, planned.identity.as_ref())?,
            })
        };
        let mut identity_error = None;
        let decode_response = |r: wire::ApplyResponse| {
            let mut object = self.decode_object(ty, r.state, r.private, None)?;
            // The object exists by now, so an invalid identity must not drop it from the state.
            object.identity = self.decode_identity(ty, r.identity).map_err(|e| identity_error = Some(e)).ok().flatten();
            Ok(Applied { object, legacy_type_system: r.legacy_type_system })
        };
        let mut response =
            self.call(Method::ApplyResourceChange, request, |r| &mut r.diagnostics, decode_response).await;
        response.diagnostics.extend(identity_error.map(ProviderDiagnostic::from));
        response
    }

    async fn import(&self, ty: ResourceType<'_>, by: ImportBy<'_>) -> Response<Vec<RemoteObject>> {
        let request = || {
            let (id, identity) = match by {
                ImportBy::Id(id) => (id.into(), None),
                ImportBy::Identity(identity) => (String::new(), self.encode_identity(ty, Some(identity))?),
            };
            Ok(wire::ImportRequest { type_name: ty.name.into(), id, capabilities: build_capabilities(false), identity })
        };
        let decode_response = |r: wire::ImportResponse| {
            self.reject_deferral(&r.deferred)?;
            let matching = r.objects.into_iter().filter(|object| object.type_name == ty.name);
            matching.map(|object| self.decode_object(ty, object.state, object.private, object.identity)).collect()
        };
        self.call(Method::ImportResourceState, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn move_state(&self, ty: ResourceType<'_>, from: MoveRequest<'_>) -> Response<RemoteObject> {
        let request = || {
            Ok(wire::MoveRequest {
                source_provider: from.source_provider.to_string(),
                source_type: from.source_type.into(),
                source_version: from.source_version as i64,
                state: codec::encode_raw_state(from.state),
                type_name: ty.name.into(),
                private: from.private.into(),
                identity: from.identity.and_then(|(_, json)| codec::encode_raw_state(RawState::Json(json))),
                identity_version: from.identity.map_or(0, |(version, _)| version as i64),
            })
        };
        let decode_response = |r: wire::MoveResponse| self.decode_object(ty, r.state, r.private, r.identity);
        self.call(Method::MoveResourceState, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Response<Value> {
        let request = || {
            let wire::ConfigRequest { type_name, config, capabilities } = self.build_config_request(ty, config)?;
            Ok(wire::ReadDataRequest { type_name, config, meta: self.encode_meta(ty)?, capabilities })
        };
        let decode_response = |r: wire::ReadDataResponse| {
            self.reject_deferral(&r.deferred)?;
            self.decode(r.state, ty.schema.block.ty())
        };
        self.call(Method::ReadDataSource, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn open_ephemeral(&self, ty: ResourceType<'_>, config: &Value) -> Response<(Value, Lease)> {
        let request = || self.build_config_request(ty, config);
        let decode_response = |r: wire::OpenResponse| {
            self.reject_deferral(&r.deferred)?;
            Ok((self.decode(r.result, ty.schema.block.ty())?, codec::decode_lease(r.private, r.renew_at)))
        };
        self.call(Method::OpenEphemeralResource, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn renew_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<Lease> {
        let decode_response = |r: wire::RenewResponse| Ok(codec::decode_lease(r.private, r.renew_at));
        self.call(
            Method::RenewEphemeralResource,
            || build_lease_request(ty, lease),
            |r| &mut r.diagnostics,
            decode_response,
        )
        .await
    }

    async fn close_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<()> {
        self.call_without_value(Method::CloseEphemeralResource, || build_lease_request(ty, lease)).await
    }

    async fn generate_config(&self, ty: ResourceType<'_>, object: &Value) -> Response<Value> {
        let request = || Ok(wire::ConfigRequest { capabilities: None, ..self.build_config_request(ty, object)? });
        let decode_response = |r: wire::UpgradeStateResponse| self.decode(r.state, ty.schema.block.ty());
        self.call(Method::GenerateResourceConfig, request, |r| &mut r.diagnostics, decode_response).await
    }

    async fn plan_action(&self, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        let decode_response = |r: wire::PlanActionResponse| self.reject_deferral(&r.deferred);
        self.call(Method::PlanAction, || self.build_config_request(ty, config), |r| &mut r.diagnostics, decode_response)
            .await
    }

    async fn invoke_action(
        &self,
        ty: ResourceType<'_>,
        config: &Value,
        progress: &dyn for<'m> Fn(&'m str),
    ) -> Response<()> {
        let mut completed = None;
        let receive = |event: wire::InvokeEvent| {
            if let Some(update) = &event.progress {
                progress(&update.message);
            }
            completed = event.completed;
            Ok(completed.is_none())
        };
        let result = self.stream(Method::InvokeAction, self.build_config_request(ty, config), receive).await;
        match result
            .and_then(|()| completed.ok_or_else(|| self.build_protocol_error("no word that the action had finished")))
        {
            Ok(end) => Response {
                value: Some(()),
                diagnostics: end.diagnostics.into_iter().map(codec::decode_diagnostic).collect(),
            },
            Err(error) => Response::from_error(error),
        }
    }

    async fn list(&self, ty: ResourceType<'_>, request: ListRequest<'_>) -> Response<Vec<Listed>> {
        let ListRequest { listed, config, include_objects, limit } = request;
        let request = self.encode(config, ty.schema.block.ty()).map(|config| wire::ListRequest {
            type_name: ty.name.into(),
            config,
            include_objects,
            limit,
        });
        let (mut results, mut diagnostics) = (Vec::new(), Vec::new());
        let receive = |event: wire::ListEvent| {
            let failed = event.diagnostics.iter().any(|diagnostic| diagnostic.severity != wire::SEVERITY_WARNING);
            let is_warning_only = !event.diagnostics.is_empty() && event.identity.is_none();
            diagnostics.extend(event.diagnostics.into_iter().map(codec::decode_diagnostic));
            if failed || is_warning_only {
                return Ok(!failed);
            }
            let identity = self
                .decode_identity(listed, event.identity)?
                .ok_or_else(|| self.build_protocol_error("a result that has no identity"))?;
            let object = self.decode(event.object.filter(|_| include_objects), listed.schema.block.ty())?;
            results.push(Listed {
                identity,
                display_name: event.display_name,
                object: Some(object).filter(|object| !object.is_null()),
            });
            Ok((results.len() as i64) < limit)
        };
        let result = self.stream(Method::ListResource, request, receive).await;
        build_response(result.map(|()| results), diagnostics)
    }

    async fn stop(&self) {
        let (method, request) = (Method::StopProvider, wire::frame(&()));
        // If this fails, so do the calls in flight, which report the error.
        let _ = self.process.acquire_session(method, &request).await.exchange::<()>(method, request).await;
    }
}
