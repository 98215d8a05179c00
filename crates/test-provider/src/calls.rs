//! Answers the calls of the provider protocol.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use prost::Message;
use terrane_plugin::wire::{self, Method};
use terrane_schema::Block;
use terrane_value::{Type, Value, json, msgpack};
use tokio::sync::watch;

use crate::schema::{OBJECT, SERVER, Schemas};
use crate::world::{Outcome, World, now, text, with};
use crate::{Call, Interceptor, SchemaRule, Switches};

const ABSENT_PREREQUISITE: i32 = 3;

pub enum Answer {
    Framed(Bytes),
    Death,
}

pub struct Provider {
    switches: Switches,
    schemas: Schemas,
    schema_asked: OnceLock<()>,
    world: OnceLock<World>,
    stopped: watch::Sender<bool>,
    interceptor: Option<Arc<dyn Interceptor>>,
}

fn reply(message: impl Message) -> Answer {
    Answer::Framed(wire::frame(&message))
}

fn decode(value: &Option<wire::DynamicValue>, ty: &Type) -> Outcome<Value> {
    Ok(value.as_ref().map_or(Ok(Value::null(ty.clone())), |value| msgpack::decode(&value.msgpack, ty))?)
}

fn encode(value: &Value, ty: &Type) -> Outcome<Option<wire::DynamicValue>> {
    let mut bytes = Vec::new();
    msgpack::encode(value, ty, &mut bytes)?;
    Ok(Some(wire::DynamicValue { msgpack: bytes.into(), ..Default::default() }))
}

fn path(attribute: &str) -> wire::AttributePath {
    wire::AttributePath { steps: vec![wire::PathStep { attribute: Some(attribute.into()), ..Default::default() }] }
}

fn error_if(failed: bool, summary: &str) -> Vec<wire::Diagnostic> {
    let error = wire::Diagnostic { severity: wire::SEVERITY_ERROR, summary: summary.into(), ..Default::default() };
    Vec::from_iter(failed.then_some(error))
}

/// The first that is not null.
fn either<'a>(new: &'a Value, old: &'a Value) -> &'a Value {
    if new.is_null() { old } else { new }
}

impl Provider {
    pub fn new(switches: Switches, interceptor: Option<Arc<dyn Interceptor>>) -> Provider {
        let (schema_asked, world, stopped) = Default::default();
        Provider { switches, schemas: Schemas::new(switches.protocol), schema_asked, world, stopped, interceptor }
    }

    pub async fn answer(&self, method: Method, request: &[u8]) -> Outcome<Answer> {
        Ok(match method {
            Method::GetProviderSchema => {
                self.schema_asked.get_or_init(|| ());
                reply(self.schemas.describe(self.switches))
            }
            Method::GetResourceIdentitySchemas => reply(self.schemas.describe_identities()),
            Method::ValidateProviderConfig
            | Method::ValidateDataResourceConfig
            | Method::ValidateEphemeralResourceConfig => reply(()),
            Method::ValidateResourceConfig => reply(self.validate(Message::decode(request)?)?),
            Method::ConfigureProvider => reply(self.configure(Message::decode(request)?)?),
            Method::UpgradeResourceState => reply(self.upgrade(Message::decode(request)?)?),
            Method::UpgradeResourceIdentity => reply(self.upgrade_identity(Message::decode(request)?)?),
            Method::ReadResource => reply(self.read(Message::decode(request)?)?),
            Method::PlanResourceChange => reply(self.plan(Message::decode(request)?)?),
            Method::ApplyResourceChange => self.apply(Message::decode(request)?).await?,
            Method::ImportResourceState => reply(self.import(Message::decode(request)?)?),
            Method::MoveResourceState => reply(self.move_state(Message::decode(request)?)?),
            Method::ReadDataSource => reply(self.lookup(Message::decode(request)?)?),
            Method::OpenEphemeralResource => reply(self.open(Message::decode(request)?)?),
            Method::RenewEphemeralResource => reply(self.lease("renew", Message::decode(request)?)?),
            Method::CloseEphemeralResource => self.lease("close", Message::decode(request)?).map(|_| reply(()))?,
            Method::CallFunction => reply(echo(Message::decode(request)?)),
            Method::StopProvider => {
                self.stopped.send_replace(true);
                reply(())
            }
            _ => return Err(format!("nothing that this provider declares calls for {method:?}").into()),
        })
    }

    fn world(&self) -> Outcome<&World> {
        Ok(self.world.get().ok_or("the provider is not configured")?)
    }

    fn block(&self, type_name: &str) -> Outcome<&Block> {
        Ok(self.schemas.resources.get(type_name).ok_or("no such type")?)
    }

    fn log(&self, verb: &str, ty: &str, object: &Value, meta: &Option<wire::DynamicValue>) -> Outcome<()> {
        let meta = decode(meta, self.schemas.meta.ty())?;
        let extras = [("meta", text(&meta, "module")), ("write_only", text(object, "write_only"))];
        let extras = extras.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| format!(" {key}={value}"));
        self.world()?.log(&format!("{verb} {ty} {}{}", text(object, "name"), extras.collect::<String>()))
    }

    fn select_fault(&self, call: Call<'_>) -> Outcome<String> {
        match self.interceptor.as_ref().and_then(|interceptor| interceptor.select_fault(call)) {
            Some(fault) => Ok(fault.into()),
            None => Ok(self.world()?.fault(either(call.proposed, call.prior))),
        }
    }

    fn identity(&self, object: &Value) -> Outcome<Option<wire::IdentityData>> {
        let Some(id) = object.get("id").filter(|id| id.is_known()) else { return Ok(None) };
        let identity = Value::object([("id".into(), id.clone())]);
        Ok(Some(wire::IdentityData { value: encode(&identity, &self.schemas.identity)? }))
    }

    fn validate(&self, request: wire::ConfigRequest) -> Outcome<wire::DiagnosticsResponse> {
        let config = decode(&request.config, self.block(&request.type_name)?.ty())?;
        let diagnostics = match (self.switches.schema_rule, self.schema_asked.get()) {
            (SchemaRule::Required, None) => return Err("the schema was not asked for".into()),
            (SchemaRule::Trap, None) => error_if(true, "Resource Type Not Found"),
            _ => error_if(config.get("name") == Some(&"".into()), "Empty name"),
        };
        let located = diagnostics.into_iter().map(|error| wire::Diagnostic { attribute: Some(path("name")), ..error });
        Ok(wire::DiagnosticsResponse { diagnostics: located.collect() })
    }

    fn configure(&self, request: wire::ConfigureRequest) -> Outcome<wire::DiagnosticsResponse> {
        let config = decode(&request.config, self.schemas.config.ty())?;
        let dir = config.get("dir").and_then(Value::as_str).map(Into::into);
        let world = World { dir, legacy: config.get("legacy").and_then(Value::as_bool) == Some(true) };
        Ok(wire::DiagnosticsResponse { diagnostics: error_if(self.world.set(world).is_err(), "Configured twice") })
    }

    fn upgrade(&self, request: wire::UpgradeRequest) -> Outcome<wire::UpgradeStateResponse> {
        let (ty, raw) = (self.block(&request.type_name)?.ty(), request.raw.unwrap_or_default().json);
        let mut state = json::decode_lenient(&raw, ty)?;
        if request.type_name == OBJECT && request.version == 0 {
            let old = json::decode_lenient(&raw, &Type::object([("old_value", Type::String)]))?;
            state = with(&state, "value", old.get("old_value").ok_or("the state is null")?.clone());
        }
        Ok(wire::UpgradeStateResponse { state: encode(&state, ty)?, diagnostics: Vec::new() })
    }

    fn upgrade_identity(&self, request: wire::UpgradeRequest) -> Outcome<wire::UpgradeIdentityResponse> {
        let identity = json::decode_lenient(&request.raw.unwrap_or_default().json, &self.schemas.identity)?;
        Ok(wire::UpgradeIdentityResponse { identity: self.identity(&identity)?, diagnostics: Vec::new() })
    }

    fn read(&self, request: wire::ReadRequest) -> Outcome<wire::ReadResponse> {
        let (world, block) = (self.world()?, self.block(&request.type_name)?);
        let known = decode(&request.state, block.ty())?;
        self.log("read", &request.type_name, &known, &request.meta)?;
        let fault = self.select_fault(Call { verb: "read", prior: &known, proposed: &known })?;
        let object = match fault.as_str() {
            "not_found" => Value::null(block.ty().clone()),
            _ => world.read(&request.type_name, block, &known)?,
        };
        Ok(wire::ReadResponse {
            state: encode(&object, block.ty())?,
            identity: self.identity(&object)?,
            private: request.private,
            diagnostics: error_if(fault == "fail_read", "Failed to read"),
            deferred: None,
        })
    }

    fn plan(&self, request: wire::PlanRequest) -> Outcome<wire::PlanResponse> {
        let (world, block) = (self.world()?, self.block(&request.type_name)?);
        let (prior, proposed) = (decode(&request.prior, block.ty())?, decode(&request.proposed, block.ty())?);
        self.log("plan", &request.type_name, either(&proposed, &prior), &request.meta)?;
        let fault = self.select_fault(Call { verb: "plan", prior: &prior, proposed: &proposed })?;
        let planned = world.plan(block, &prior, &proposed);
        let renamed = prior.get("name").zip(proposed.get("name")).is_some_and(|(old, new)| old != new);
        let may_defer = request.capabilities.is_some_and(|client| client.deferral_allowed);
        Ok(wire::PlanResponse {
            state: encode(&planned, block.ty())?,
            identity: self.identity(&planned)?,
            requires_replace: Vec::from_iter(renamed.then(|| path("name"))),
            private: request.private,
            legacy_type_system: world.legacy || request.type_name == SERVER,
            deferred: (may_defer && fault == "defer" && !proposed.is_null())
                .then_some(wire::Deferred { reason: ABSENT_PREREQUISITE }),
            diagnostics: error_if(fault == "fail_plan" && !proposed.is_null(), "Failed to plan"),
        })
    }

    async fn apply(&self, request: wire::ApplyRequest) -> Outcome<Answer> {
        let (world, block) = (self.world()?, self.block(&request.type_name)?);
        let (prior, planned) = (decode(&request.prior, block.ty())?, decode(&request.planned, block.ty())?);
        let verb = match (prior.is_null(), planned.is_null()) {
            (_, true) => "delete",
            (true, _) => "create",
            _ => "update",
        };
        self.log(verb, &request.type_name, either(&decode(&request.config, block.ty())?, &prior), &request.meta)?;
        let fault = self.select_fault(Call { verb, prior: &prior, proposed: &planned })?;
        if fault == "hang" {
            self.stopped.subscribe().wait_for(|stopped| *stopped).await?;
        }
        let refused = fault == "hang" || fault == format!("fail_{verb}");
        let object = match verb {
            _ if refused => prior,
            "delete" => world.delete(&prior).map(|()| planned)?,
            _ => world.apply(&request.type_name, block, &prior, &planned)?,
        };
        if !refused && let Some(interceptor) = &self.interceptor {
            interceptor.observe_write(&object);
        }
        let object = match fault.as_str() {
            "die" => return Ok(Answer::Death),
            "unknown_after_apply" => with(&object, "computed", Value::unknown(Type::String)),
            _ => object,
        };
        let failed = refused || (fault == "partial_create" && verb == "create");
        Ok(reply(wire::ApplyResponse {
            state: encode(&object, block.ty())?,
            identity: self.identity(&object)?,
            private: text(&object, "id").into(),
            legacy_type_system: world.legacy || request.type_name == SERVER,
            diagnostics: error_if(failed, &format!("Failed to {verb}")),
        }))
    }

    fn import(&self, request: wire::ImportRequest) -> Outcome<wire::ImportResponse> {
        let (world, block) = (self.world()?, self.block(&request.type_name)?);
        let identity = decode(&request.identity.unwrap_or_default().value, &self.schemas.identity)?;
        let id = if identity.is_null() { &request.id } else { text(&identity, "id") };
        world.log(&format!("import {} {id}", request.type_name))?;
        // Like most providers, it leaves all but the id to the read that follows.
        let object = with(&block.empty_value(), "id", id);
        let (state, identity) = (encode(&object, block.ty())?, self.identity(&object)?);
        let imported = wire::ImportedObject { type_name: request.type_name, state, identity, private: Vec::new() };
        Ok(wire::ImportResponse { objects: vec![imported], ..Default::default() })
    }

    fn move_state(&self, request: wire::MoveRequest) -> Outcome<wire::MoveResponse> {
        let ty = self.block(&request.type_name)?.ty();
        let object = json::decode_lenient(&request.state.unwrap_or_default().json, ty)?;
        let diagnostics = error_if(request.type_name != OBJECT, "Unsupported move");
        let (state, identity) = (encode(&object, ty)?, self.identity(&object)?);
        Ok(wire::MoveResponse { state, identity, private: request.private, diagnostics })
    }

    fn lookup(&self, request: wire::ReadDataRequest) -> Outcome<wire::ReadDataResponse> {
        let (world, ty) = (self.world()?, self.schemas.lookup.ty());
        let config = decode(&request.config, ty)?;
        self.log("lookup", &request.type_name, &config, &request.meta)?;
        let found = world.find(&self.schemas.lookup, text(&config, "name"))?;
        let fault = self.select_fault(Call { verb: "lookup", prior: &config, proposed: &config })?;
        let diagnostics = match fault.as_str() {
            "deny_lookup" => error_if(true, "Access denied"),
            _ => error_if(found.is_none() && fault != "empty", "No such object"),
        };
        // JSON, which the protocol also allows, so that clients' reading of it is tested.
        let mut bytes = Vec::new();
        json::encode(&found.unwrap_or(Value::null(ty.clone())), ty, &mut bytes)?;
        let state = Some(wire::DynamicValue { json: bytes.into(), ..Default::default() });
        Ok(wire::ReadDataResponse { state, diagnostics, deferred: None })
    }

    fn open(&self, request: wire::ConfigRequest) -> Outcome<wire::OpenResponse> {
        let ty = self.schemas.lease.ty();
        let config = decode(&request.config, ty)?;
        let result = with(&config, "token", format!("token-of-{}", text(&config, "name")).as_str());
        let private = request.config.unwrap_or_default().msgpack.into();
        let wire::RenewResponse { renew_at, private, .. } =
            self.lease("open", wire::LeaseRequest { type_name: request.type_name, private })?;
        Ok(wire::OpenResponse { result: encode(&result, ty)?, renew_at, private, ..Default::default() })
    }

    /// A lease's private data is its configuration.
    fn lease(&self, verb: &str, request: wire::LeaseRequest) -> Outcome<wire::RenewResponse> {
        let config = msgpack::decode(&request.private, self.schemas.lease.ty())?;
        self.log(verb, &request.type_name, &config, &None)?;
        let renew_at = config.get("renew_ms").and_then(Value::as_i64).map(|millis| {
            let nanos = now() as i64 + millis * 1_000_000;
            wire::Timestamp { seconds: nanos / 1_000_000_000, nanos: (nanos % 1_000_000_000) as i32 }
        });
        Ok(wire::RenewResponse { renew_at, private: request.private, diagnostics: Vec::new() })
    }
}

fn echo(mut request: wire::FunctionRequest) -> wire::FunctionResponse {
    let argument = request.arguments.pop();
    if decode(&argument, &Type::String).is_ok_and(|text| text == "".into()) {
        let error = wire::FunctionError { text: "must not be empty".into(), argument: Some(0) };
        return wire::FunctionResponse { result: None, error: Some(error) };
    }
    wire::FunctionResponse { result: argument, error: None }
}
