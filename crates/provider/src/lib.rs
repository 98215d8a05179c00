//! The traits through which the engine calls providers, and their types. Knows no process, protocol or graph.
//!
//! Marks on the values in a request are ignored. The values in a response have no marks.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use terrane_addr::{Mode, ProviderSource};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_schema::{Block, ResourceSchema};
use terrane_value::{Path, Str, Type, Value};

/// Starts providers. Called only from the thread that runs the engine, which lives as long as the process.
#[async_trait(?Send)]
pub trait ProviderHost {
    /// Returns the cached schema. On a cache miss, the process that returns it is reused by the next `start`.
    async fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic>;

    /// Spawns a process for a later `start` without waiting for its handshake. `start` reports any failure.
    fn prepare(&self, source: &ProviderSource);

    /// Returns an unconfigured, unshared provider. Dropping it terminates its process in the background.
    async fn start(&self, source: &ProviderSource) -> Result<Rc<dyn Provider>, Diagnostic>;

    /// Blocks until the provider responds, because evaluation is synchronous. Call `schema` for `source` first.
    fn call_function(&self, source: &ProviderSource, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;
}

/// A provider's schemas, each decoded on first use.
pub trait ProviderSchema: Send + Sync {
    fn config(&self) -> Arc<Block>;
    fn meta(&self) -> Option<Arc<Block>>;
    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<ResourceSchema>>;
    /// Sorted.
    fn resource_types(&self, mode: Mode) -> Vec<Str>;
    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>>;
    /// Sorted.
    fn function_names(&self) -> Vec<Str>;
    fn capabilities(&self) -> Capabilities;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// The provider expects a `plan` call before a destroy.
    pub plan_destroy: bool,
    pub move_state: bool,
    pub generate_config: bool,
}

#[derive(Clone, Debug)]
pub struct FunctionSchema {
    pub parameters: Vec<FunctionParameter>,
    pub variadic: Option<FunctionParameter>,
    pub returns: Type,
    pub summary: Str,
    pub description: Str,
    pub deprecation_message: Str,
}

#[derive(Clone, Debug)]
pub struct FunctionParameter {
    pub name: Str,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: Str,
}

#[derive(Clone, Debug)]
pub struct FunctionError {
    pub message: String,
    pub argument: Option<usize>,
}

impl FunctionError {
    pub fn new(message: impl Into<String>) -> FunctionError {
        FunctionError { message: message.into(), argument: None }
    }
}

impl From<Diagnostic> for FunctionError {
    fn from(diagnostic: Diagnostic) -> FunctionError {
        FunctionError::new(diagnostic.detail.clone())
    }
}

/// A diagnostic from a provider. The engine resolves the attribute `path` to a source location.
#[derive(Clone, Debug)]
pub struct ProviderDiagnostic {
    pub diagnostic: Diagnostic,
    pub path: Option<Path>,
}

impl From<Diagnostic> for ProviderDiagnostic {
    fn from(diagnostic: Diagnostic) -> ProviderDiagnostic {
        ProviderDiagnostic { diagnostic, path: None }
    }
}

#[derive(Clone, Debug)]
pub struct Response<T> {
    /// `None` if the provider crashed or its response cannot be decoded; `diagnostics` then contains an error.
    /// A response with errors and no value is decoded as a null value.
    pub value: Option<T>,
    pub diagnostics: Vec<ProviderDiagnostic>,
}

impl<T> Response<T> {
    pub fn from_value(value: T) -> Response<T> {
        Response { value: Some(value), diagnostics: Vec::new() }
    }

    pub fn from_error(error: impl Into<ProviderDiagnostic>) -> Response<T> {
        Response { value: None, diagnostics: vec![error.into()] }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|entry| entry.diagnostic.is_error())
    }

    /// Returns the diagnostics without their attribute paths.
    pub fn to_diagnostics(&self) -> Diagnostics {
        self.diagnostics.iter().map(|entry| entry.diagnostic.clone()).collect()
    }
}

/// A resource type with the schema that encodes its values.
#[derive(Clone, Copy, Debug)]
pub struct ResourceType<'a> {
    pub name: &'a str,
    pub schema: &'a ResourceSchema,
    /// The module's `provider_meta`, if it has one.
    pub meta: Option<&'a Value>,
}

/// An object in the provider's representation. A null `value` means that the object does not exist.
#[derive(Clone, Debug)]
pub struct RemoteObject {
    pub value: Value,
    pub private: Vec<u8>,
    pub identity: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub enum RawState<'a> {
    Json(&'a str),
    Flat(&'a BTreeMap<String, String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeferReason {
    Unknown,
    ResourceConfigUnknown,
    ProviderConfigUnknown,
    AbsentPrerequisite,
}

#[derive(Clone, Copy, Debug)]
pub struct PlanRequest<'a> {
    pub prior: &'a RemoteObject,
    pub proposed: &'a Value,
    pub config: &'a Value,
    pub allow_deferral: bool,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: RemoteObject,
    pub requires_replace: Vec<Path>,
    /// Set by the legacy SDK, which is exempt from the protocol's consistency rules.
    pub legacy_type_system: bool,
    pub deferred: Option<DeferReason>,
}

#[derive(Clone, Copy, Debug)]
pub struct ApplyRequest<'a> {
    pub prior: &'a Value,
    pub planned: &'a RemoteObject,
    pub config: &'a Value,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub object: RemoteObject,
    pub legacy_type_system: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ImportBy<'a> {
    Id(&'a str),
    Identity(&'a Value),
}

#[derive(Clone, Copy, Debug)]
pub struct MoveRequest<'a> {
    pub source_provider: &'a ProviderSource,
    pub source_type: &'a str,
    pub source_version: u64,
    pub state: RawState<'a>,
    pub private: &'a [u8],
    /// The schema version and the JSON of the source identity.
    pub identity: Option<(u64, &'a str)>,
}

#[derive(Clone, Copy, Debug)]
pub struct ListRequest<'a> {
    /// The managed resource type of the results.
    pub listed: ResourceType<'a>,
    pub config: &'a Value,
    pub include_objects: bool,
    pub limit: i64,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub identity: Value,
    pub display_name: String,
    pub object: Option<Value>,
}

/// An open ephemeral resource.
#[derive(Clone, Debug)]
pub struct Lease {
    pub private: Vec<u8>,
    pub renew_at: Option<std::time::SystemTime>,
}

/// One provider process. Calls may overlap; the engine bounds how many do.
#[async_trait(?Send)]
pub trait Provider {
    /// Returns the configuration to pass to `configure`.
    async fn validate_config(&self, config: &Value) -> Response<Value>;
    async fn configure(&self, config: &Value) -> Response<()>;
    async fn validate_resource(&self, mode: Mode, ty: ResourceType<'_>, config: &Value) -> Response<()>;
    async fn upgrade_state(&self, ty: ResourceType<'_>, version: u64, state: RawState<'_>) -> Response<Value>;
    async fn upgrade_identity(&self, ty: ResourceType<'_>, version: u64, json: &str) -> Response<Value>;
    async fn read(&self, ty: ResourceType<'_>, current: &RemoteObject) -> Response<RemoteObject>;
    async fn plan(&self, ty: ResourceType<'_>, request: PlanRequest<'_>) -> Response<Planned>;
    async fn apply(&self, ty: ResourceType<'_>, request: ApplyRequest<'_>) -> Response<Applied>;
    /// Returns the imported objects that are of type `ty`.
    async fn import(&self, ty: ResourceType<'_>, by: ImportBy<'_>) -> Response<Vec<RemoteObject>>;
    async fn move_state(&self, ty: ResourceType<'_>, request: MoveRequest<'_>) -> Response<RemoteObject>;
    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Response<Value>;
    /// Only the built-in provider uses the address, which selects the encryption keys of a remote state.
    async fn read_data_at(
        &self,
        _addr: &terrane_addr::AbsInstance,
        ty: ResourceType<'_>,
        config: &Value,
    ) -> Response<Value> {
        self.read_data(ty, config).await
    }
    async fn open_ephemeral(&self, ty: ResourceType<'_>, config: &Value) -> Response<(Value, Lease)>;
    async fn renew_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<Lease>;
    async fn close_ephemeral(&self, ty: ResourceType<'_>, lease: &Lease) -> Response<()>;
    /// Returns a configuration that produces `object`. Requires `Capabilities::generate_config`.
    async fn generate_config(&self, ty: ResourceType<'_>, _object: &Value) -> Response<Value> {
        reject_unsupported("generate configuration", ty)
    }
    async fn plan_action(&self, ty: ResourceType<'_>, _config: &Value) -> Response<()> {
        reject_unsupported("plan actions", ty)
    }
    /// Calls `progress` for each progress message from the provider.
    async fn invoke_action(
        &self,
        ty: ResourceType<'_>,
        _config: &Value,
        _progress: &dyn for<'m> Fn(&'m str),
    ) -> Response<()> {
        reject_unsupported("invoke actions", ty)
    }
    async fn list(&self, ty: ResourceType<'_>, _request: ListRequest<'_>) -> Response<Vec<Listed>> {
        reject_unsupported("list objects", ty)
    }
    /// Requests cancellation of the calls in flight. Those calls still return.
    async fn stop(&self);
}

fn reject_unsupported<T>(operation: &str, ty: ResourceType<'_>) -> Response<T> {
    let detail = format!("The provider of {} cannot {operation}.", ty.name);
    Response::from_error(Diagnostic::error("Unsupported plugin method").detail(detail))
}
