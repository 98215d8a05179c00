//! The provider `terraform.io/builtin/terraform`, which runs in this process.

mod data;
mod remote_state;
mod schema;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use terrane_addr::Mode;
use terrane_diagnostics::Diagnostic;
use terrane_provider::*;
use terrane_value::{Path, Step, Type, Value};

pub use remote_state::{RemoteStateError, RemoteStateReader};
pub use schema::schema;

pub struct Builtin {
    pub remote_state: Option<Arc<dyn RemoteStateReader>>,
}

pub fn call_function(name: &str, _arguments: &[Value]) -> Result<Value, FunctionError> {
    Err(FunctionError::new(format!("provider::terraform::{name} is evaluated with the language's own functions")))
}

fn to_response<T>(result: Result<T, impl Into<ProviderDiagnostic>>) -> Response<T> {
    result.map_or_else(Response::from_error, Response::from_value)
}

fn reject_ephemeral<T>(ty: ResourceType<'_>) -> Response<T> {
    to_response(Err(Diagnostic::error(format!("unsupported ephemeral type {:?}", ty.name))))
}

/// There is one type of each mode, so the mode of a call identifies the type.
#[async_trait(?Send)]
impl Provider for Builtin {
    async fn validate_config(&self, config: &Value) -> Response<Value> {
        Response::from_value(config.unmarked_deep())
    }

    async fn configure(&self, _: &Value) -> Response<()> {
        Response::from_value(())
    }

    async fn validate_resource(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        let diagnostics = match mode {
            Mode::Managed => data::validate(config),
            Mode::Data => remote_state::validate(self.remote_state.as_deref(), &config.unmarked_deep()),
            _ => return reject_ephemeral(ty),
        };
        Response { value: Some(()), diagnostics }
    }

    async fn upgrade_state(&self, ty: ResourceType<'_>, _: u64, state: RawState<'_>) -> Response<Value> {
        to_response(data::decode(state, ty.schema.block.ty()))
    }

    async fn upgrade_identity(&self, ty: ResourceType<'_>, _: u64, json: &str) -> Response<Value> {
        let identity = ty.schema.identity.as_ref();
        to_response(data::decode(RawState::Json(json), identity.map_or(&Type::Dynamic, |identity| identity.block.ty())))
    }

    async fn read(&self, _: ResourceType<'_>, current: &RemoteObject) -> Response<RemoteObject> {
        Response::from_value(data::object(current.value.unmarked_deep()))
    }

    async fn plan(&self, _: ResourceType<'_>, request: PlanRequest<'_>) -> Response<Planned> {
        Response::from_value(data::plan(&request.prior.value, request.proposed.unmarked_deep()))
    }

    async fn apply(&self, _: ResourceType<'_>, request: ApplyRequest<'_>) -> Response<Applied> {
        Response::from_value(Applied {
            object: data::apply(request.planned.value.unmarked_deep()),
            legacy_type_system: false,
        })
    }

    async fn import(&self, ty: ResourceType<'_>, by: ImportBy<'_>) -> Response<Vec<RemoteObject>> {
        Response::from_value(vec![data::import(&ty.schema.block, by)])
    }

    async fn move_state(&self, ty: ResourceType<'_>, request: MoveRequest<'_>) -> Response<RemoteObject> {
        to_response(data::adopt_null_resource(&ty.schema.block, request))
    }

    async fn read_data(&self, _: ResourceType<'_>, config: &Value) -> Response<Value> {
        to_response(remote_state::read(self.remote_state.as_deref(), "", &config.unmarked_deep()).await)
    }

    async fn read_data_at(
        &self,
        addr: &terrane_addr::AbsInstance,
        _: ResourceType<'_>,
        config: &Value,
    ) -> Response<Value> {
        to_response(remote_state::read(self.remote_state.as_deref(), &addr.to_string(), &config.unmarked_deep()).await)
    }

    async fn open_ephemeral(&self, ty: ResourceType<'_>, _: &Value) -> Response<(Value, Lease)> {
        reject_ephemeral(ty)
    }

    async fn renew_ephemeral(&self, ty: ResourceType<'_>, _: &Lease) -> Response<Lease> {
        reject_ephemeral(ty)
    }

    async fn close_ephemeral(&self, ty: ResourceType<'_>, _: &Lease) -> Response<()> {
        reject_ephemeral(ty)
    }

    async fn stop(&self) {}
}

fn get_attribute<'a>(object: &'a Value, name: &str) -> &'a Value {
    static NULL: LazyLock<Value> = LazyLock::new(|| Value::null(Type::Dynamic));
    object.get(name).unwrap_or(&NULL)
}

fn with_attribute(object: &Value, name: &str, value: Value) -> Value {
    object.replace_at(&attribute_path(name), value)
}

fn attribute_path(name: &str) -> Path {
    Path(vec![Step::Attr(name.into())])
}
