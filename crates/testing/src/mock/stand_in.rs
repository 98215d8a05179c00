//! Answers for one mocked or overridden instance. The real provider only checks its arguments.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use terrane_addr::{AbsInstance, Mode};
use terrane_diagnostics::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, ImportBy, Lease, MoveRequest, PlanRequest, Planned, Provider, RawState, RemoteObject,
    ResourceType, Response,
};
use terrane_value::{Type, Value, json};

use super::Given;
use super::host::{Checker, refusal};
use super::values::{Fill, Misfit, fill};

/// The private data of an object that was made up. It is JSON, since a later run may hand it to a real provider.
const MADE_UP: &[u8] = br#"{"terrane_mock":"e30="}"#;

pub(super) struct StandIn {
    pub addr: AbsInstance,
    pub checker: Rc<Checker>,
    pub given: Given,
    pub during_plan: bool,
    pub is_overridden: bool,
    pub seed: u64,
    pub abandoned: Rc<RefCell<Vec<AbsInstance>>>,
}

fn answer<T>(answer: T) -> Response<T> {
    Response { value: Some(answer), diagnostics: Vec::new() }
}

fn made_up(value: Value) -> RemoteObject {
    RemoteObject { value, private: MADE_UP.to_vec(), identity: None }
}

fn decode(text: &str, ty: &Type) -> Option<Response<Value>> {
    json::decode_lenient(text.as_bytes(), ty).ok().map(answer)
}

impl StandIn {
    /// After a misfit the value is null, which says that nothing was made.
    fn filled<T>(&self, ty: ResourceType<'_>, value: &Value, mode: Fill, wrap: impl FnOnce(Value) -> T) -> Response<T> {
        match fill(&ty.schema.block, &value.unmarked_deep(), self.given.value.as_ref(), mode, self.seed) {
            Ok(value) => answer(wrap(value)),
            Err(Misfit { path, reason }) => {
                let place = self.given.span.map(|span| format!(" at {span}")).unwrap_or_default();
                let error = Diagnostic::error("Failed to compute attribute")
                    .detail(format!("The value{place} does not fit {}{path}: {reason}.", ty.name));
                Response { value: Some(wrap(Value::null(ty.schema.block.ty().clone()))), ..refusal(error) }
            }
        }
    }
}

#[async_trait(?Send)]
impl Provider for StandIn {
    async fn validate_config(&self, config: &Value) -> Response<Value> {
        answer(config.clone())
    }

    async fn configure(&self, _: &Value) -> Response<()> {
        answer(())
    }

    async fn validate_resource(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        self.checker.validate(mode, ty, config).await
    }

    async fn upgrade_state(&self, ty: ResourceType<'_>, version: u64, state: RawState<'_>) -> Response<Value> {
        if let RawState::Json(text) = state
            && let Some(reply) = decode(text, ty.schema.block.ty())
        {
            return reply;
        }
        self.checker.process.ask(async |provider| provider.upgrade_state(ty, version, state).await).await
    }

    async fn upgrade_identity(&self, ty: ResourceType<'_>, version: u64, json: &str) -> Response<Value> {
        self.checker.process.ask(async |provider| provider.upgrade_identity(ty, version, json).await).await
    }

    async fn read(&self, _: ResourceType<'_>, current: &RemoteObject) -> Response<RemoteObject> {
        answer(RemoteObject { value: current.value.unmarked_deep(), ..current.clone() })
    }

    async fn plan(&self, ty: ResourceType<'_>, request: PlanRequest<'_>) -> Response<Planned> {
        let planned =
            |object| Planned { object, requires_replace: Vec::new(), legacy_type_system: false, deferred: None };
        if !request.prior.value.is_null() {
            return answer(planned(RemoteObject { value: request.proposed.unmarked_deep(), ..request.prior.clone() }));
        }
        let mode = if self.during_plan { Fill::Nulls } else { Fill::NullsAsUnknown };
        self.filled(ty, request.proposed, mode, |value| planned(made_up(value)))
    }

    async fn apply(&self, ty: ResourceType<'_>, request: ApplyRequest<'_>) -> Response<Applied> {
        let planned = request.planned;
        if planned.value.is_null() && planned.private != MADE_UP {
            self.abandoned.borrow_mut().push(self.addr.clone());
        }
        let applied = |value| Applied { object: RemoteObject { value, ..planned.clone() }, legacy_type_system: false };
        self.filled(ty, &planned.value, Fill::Unknowns, applied)
    }

    async fn import(&self, ty: ResourceType<'_>, _: ImportBy<'_>) -> Response<Vec<RemoteObject>> {
        if !self.is_overridden {
            let error = Diagnostic::error("Invalid import request")
                .detail(format!("{} is to be imported, and a mock has nothing to import it from.", self.addr));
            return refusal(error.help("Give it an override_resource block."));
        }
        self.filled(ty, &ty.schema.block.empty_value(), Fill::Nulls, |value| vec![made_up(value)])
    }

    async fn move_state(&self, ty: ResourceType<'_>, request: MoveRequest<'_>) -> Response<RemoteObject> {
        self.checker.process.ask(async |provider| provider.move_state(ty, request).await).await
    }

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Response<Value> {
        self.filled(ty, config, Fill::Nulls, |value| value)
    }

    async fn open_ephemeral(&self, ty: ResourceType<'_>, config: &Value) -> Response<(Value, Lease)> {
        self.filled(ty, config, Fill::Nulls, |value| (value, Lease { private: Vec::new(), renew_at: None }))
    }

    async fn renew_ephemeral(&self, _: ResourceType<'_>, lease: &Lease) -> Response<Lease> {
        answer(lease.clone())
    }

    async fn close_ephemeral(&self, _: ResourceType<'_>, _: &Lease) -> Response<()> {
        answer(())
    }

    async fn plan_action(&self, _: ResourceType<'_>, _: &Value) -> Response<()> {
        answer(())
    }

    async fn invoke_action(&self, _: ResourceType<'_>, _: &Value, _: &dyn for<'m> Fn(&'m str)) -> Response<()> {
        answer(())
    }

    async fn stop(&self) {}
}
