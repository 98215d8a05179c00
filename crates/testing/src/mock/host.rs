//! Starts no more provider processes than the tests need: one of each provider checks the arguments of every run,
//! and only a configuration that is not mocked gets its own.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use terrane_addr::{AbsInstance, Mode, ProviderSource};
use terrane_config::Map;
use terrane_diagnostics::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, FunctionError, ImportBy, Lease, MoveRequest, PlanRequest, Planned, Provider, ProviderHost,
    ProviderSchema, RawState, RemoteObject, ResourceType, Response,
};
use terrane_value::{Str, Value};
use tokio::sync::OnceCell;

pub(crate) struct SharingHost {
    real: Rc<dyn ProviderHost>,
    checkers: RefCell<Map<ProviderSource, Rc<Checker>>>,
}

pub(super) fn refusal<T>(error: Diagnostic) -> Response<T> {
    Response { value: None, diagnostics: vec![error.into()] }
}

/// A process that starts when it is first asked something.
pub(super) struct Process {
    host: Rc<dyn ProviderHost>,
    source: ProviderSource,
    started: OnceCell<Result<Rc<dyn Provider>, Diagnostic>>,
}

impl Process {
    fn new(host: Rc<dyn ProviderHost>, source: &ProviderSource) -> Process {
        Process { host, source: source.clone(), started: OnceCell::new() }
    }

    pub async fn ask<T>(&self, call: impl AsyncFnOnce(&dyn Provider) -> Response<T>) -> Response<T> {
        match self.started.get_or_init(|| self.host.start(&self.source)).await {
            Ok(provider) => call(provider.as_ref()).await,
            Err(error) => refusal(error.clone()),
        }
    }
}

/// A process that is never configured, so it cannot reach anything, and that answers each question once.
pub(super) struct Checker {
    pub process: Process,
    answers: RefCell<Map<(Mode, Str, Value), Response<()>>>,
}

impl Checker {
    pub async fn validate(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        let question = (mode, ty.name.into(), config.clone());
        if let Some(reply) = self.answers.borrow().get(&question) {
            return reply.clone();
        }
        let reply = self.process.ask(async |provider| provider.validate_resource(mode, ty, config).await).await;
        self.answers.borrow_mut().insert(question, reply.clone());
        reply
    }
}

impl SharingHost {
    pub fn new(real: Rc<dyn ProviderHost>) -> SharingHost {
        SharingHost { real, checkers: RefCell::default() }
    }

    pub(super) fn checker(&self, source: &ProviderSource) -> Rc<Checker> {
        let new = || Rc::new(Checker { process: Process::new(self.real.clone(), source), answers: RefCell::default() });
        self.checkers.borrow_mut().entry(source.clone()).or_insert_with(new).clone()
    }
}

#[async_trait(?Send)]
impl ProviderHost for SharingHost {
    async fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        self.real.schema(source).await
    }

    /// The configuration that it is meant for may be a mock.
    fn prepare(&self, _: &ProviderSource) {}

    async fn start(&self, source: &ProviderSource) -> Result<Rc<dyn Provider>, Diagnostic> {
        let provider = OnDemand { own: Process::new(self.real.clone(), source), checker: self.checker(source) };
        Ok(Rc::new(provider))
    }

    fn call_function(&self, source: &ProviderSource, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        self.real.call_function(source, name, arguments)
    }
}

struct OnDemand {
    own: Process,
    checker: Rc<Checker>,
}

#[async_trait(?Send)]
impl Provider for OnDemand {
    async fn validate_config(&self, config: &Value) -> Response<Value> {
        self.own.ask(async |provider| provider.validate_config(config).await).await
    }

    async fn configure(&self, config: &Value) -> Response<()> {
        self.own.ask(async |provider| provider.configure(config).await).await
    }

    async fn validate_resource(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        match self.own.started.get() {
            Some(Ok(provider)) => provider.validate_resource(mode, ty, config).await,
            _ => self.checker.validate(mode, ty, config).await,
        }
    }

    async fn upgrade_state(&self, ty: ResourceType<'_>, version: u64, state: RawState<'_>) -> Response<Value> {
        self.own.ask(async |provider| provider.upgrade_state(ty, version, state).await).await
    }

    async fn upgrade_identity(&self, ty: ResourceType<'_>, version: u64, json: &str) -> Response<Value> {
        self.own.ask(async |provider| provider.upgrade_identity(ty, version, json).await).await
    }

    async fn read(&self, ty: ResourceType<'_>, current: &RemoteObject) -> Response<RemoteObject> {
        self.own.ask(async |provider| provider.read(ty, current).await).await
    }

    async fn plan(&self, ty: ResourceType<'_>, request: PlanRequest<'_>) -> Response<Planned> {
        self.own.ask(async |provider| provider.plan(ty, request).await).await
    }

    async fn apply(&self, ty: ResourceType<'_>, request: ApplyRequest<'_>) -> Response<Applied> {
        self.own.ask(async |provider| provider.apply(ty, request).await).await
    }

    async fn import(&self, ty: ResourceType<'_>, by: ImportBy<'_>) -> Response<Vec<RemoteObject>> {
        self.own.ask(async |provider| provider.import(ty, by).await).await
    }

    async fn move_state(&self, ty: ResourceType<'_>, request: MoveRequest<'_>) -> Response<RemoteObject> {
        self.own.ask(async |provider| provider.move_state(ty, request).await).await
    }

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Response<Value> {
        self.own.ask(async |provider| provider.read_data(ty, config).await).await
    }

    async fn read_data_at(&self, addr: &AbsInstance, ty: ResourceType<'_>, config: &Value) -> Response<Value> {
        self.own.ask(async |provider| provider.read_data_at(addr, ty, config).await).await
    }

    async fn open_ephemeral(&self, ty: ResourceType<'_>, config: &Value) -> Response<(Value, Lease)> {
        self.own.ask(async |provider| provider.open_ephemeral(ty, config).await).await
    }

    async fn renew_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<Lease> {
        self.own.ask(async |provider| provider.renew_ephemeral(ty, lease).await).await
    }

    async fn close_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<()> {
        self.own.ask(async |provider| provider.close_ephemeral(ty, lease).await).await
    }

    async fn plan_action(&self, ty: ResourceType<'_>, config: &Value) -> Response<()> {
        self.own.ask(async |provider| provider.plan_action(ty, config).await).await
    }

    async fn invoke_action(
        &self,
        ty: ResourceType<'_>,
        config: &Value,
        progress: &dyn for<'m> Fn(&'m str),
    ) -> Response<()> {
        self.own.ask(async |provider| provider.invoke_action(ty, config, progress).await).await
    }

    async fn stop(&self) {
        if let Some(Ok(provider)) = self.own.started.get() {
            provider.stop().await;
        }
    }
}
