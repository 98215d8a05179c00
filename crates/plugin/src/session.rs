//! A connection to one provider: sends calls, requests the schema when required, and describes failures.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use terrane_addr::ProviderSource;
use terrane_diagnostics::Diagnostic;
use tokio::sync::OnceCell;
use tracing::{Instrument, Span};

use crate::catalog::SchemaResponses;
use crate::endpoint::Endpoint;
use crate::grpc::{self, CallError, Channel};
use crate::output_tail::OutputTail;
use crate::process::Process;
use crate::wire::{self, Method, Protocol};

/// The errors that some releases of the plugin framework return before `GetProviderSchema` is called, although they
/// declare that call optional.
const SCHEMA_REQUIRED_SUMMARIES: [&str; 4] = [
    "Resource Type Not Found",
    "Data Source Type Not Found",
    "Resource Not Implemented",
    "Data Source Not Implemented",
];

/// A provider that has no connection yet.
pub enum Target {
    Child(Arc<Process>),
    /// An externally managed process, which is never terminated.
    Running(Endpoint),
}

pub struct Session {
    pub source: ProviderSource,
    protocol: Protocol,
    channel: Channel,
    process: Option<Arc<Process>>,
    schema_requested: OnceCell<()>,
}

/// Terraform's summary for any provider that fails to start.
const START_ERROR_SUMMARY: &str = "Failed to load plugin schemas";

pub fn build_start_error(source: &ProviderSource, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(START_ERROR_SUMMARY).detail(format!("Provider {source} cannot be used: {reason}"))
}

impl Session {
    pub async fn open(source: &ProviderSource, target: Target, needs_schema: bool) -> Result<Session, Diagnostic> {
        let session = Session::connect(source, target).await?;
        if needs_schema {
            session.ensure_schema_requested().await?;
        }
        Ok(session)
    }

    /// Opens a session with a new process of the same executable.
    pub async fn open_another(&self) -> Result<Session, Diagnostic> {
        let process =
            self.process.as_ref().ok_or_else(|| build_start_error(&self.source, "its process is not ours"))?;
        let another = process.spawn_another().map_err(|error| build_start_error(&self.source, error))?;
        Session::open(&self.source, Target::Child(another), self.schema_requested.initialized()).await
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        self.process.as_ref()?.resident_bytes()
    }

    async fn connect(source: &ProviderSource, target: Target) -> Result<Session, Diagnostic> {
        let (endpoint, process) = match target {
            Target::Child(process) => (process.wait_for_endpoint().await, Some(process)),
            Target::Running(endpoint) => (Ok(endpoint), None),
        };
        let connect = async {
            let Endpoint { protocol, address } = endpoint?;
            let channel = Channel::connect(&address).await.map_err(|error| format!("cannot connect to it: {error}"))?;
            Ok::<_, String>((protocol, channel))
        };
        match connect.await {
            Ok((protocol, channel)) => {
                let tail = process.as_ref().map(|process| process.tail.clone()).unwrap_or_default();
                tokio::spawn(drain_stdio(channel.clone(), tail));
                Ok(Session { source: source.clone(), protocol, channel, process, schema_requested: OnceCell::new() })
            }
            Err(reason) => Err(build_start_error(source, format!("{reason}.{}", describe_exit(&process).await))),
        }
    }

    async fn send(&self, method: Method, request: Bytes) -> Result<Bytes, CallError> {
        self.channel.call(method.path(self.protocol), request).instrument(self.create_call_span(method)).await
    }

    fn create_call_span(&self, method: Method) -> Span {
        tracing::debug_span!("call", provider = %self.source, ?method)
    }

    pub async fn fetch_schemas(&self) -> Result<SchemaResponses, Diagnostic> {
        let fetch = async {
            let schemas = self.send(Method::GetProviderSchema, wire::frame(&())).await?;
            let _ = self.schema_requested.set(());
            match self.send(Method::GetResourceIdentitySchemas, wire::frame(&())).await {
                Err(CallError::Status { code: grpc::STATUS_UNIMPLEMENTED, .. }) => Ok((schemas, Bytes::new())),
                identities => Ok((schemas, identities?)),
            }
        };
        match fetch.await {
            Ok((schemas, identities)) => Ok(SchemaResponses { protocol: self.protocol, schemas, identities }),
            Err(error) => {
                let mut failure = self.describe_error(Method::GetProviderSchema, error).await;
                failure.summary = START_ERROR_SUMMARY.into();
                Err(failure)
            }
        }
    }

    /// Some providers initialize themselves only in `GetProviderSchema`.
    async fn ensure_schema_requested(&self) -> Result<(), Diagnostic> {
        let request_schema = || async { self.exchange::<()>(Method::GetProviderSchema, wire::frame(&())).await };
        self.schema_requested.get_or_try_init(request_schema).await.copied()
    }

    pub async fn exchange<R: Message + Default>(&self, method: Method, request: Bytes) -> Result<R, Diagnostic> {
        match self.send(method, request).await.and_then(|message| Ok(R::decode(message)?)) {
            Ok(response) => Ok(response),
            Err(error) => Err(Box::pin(self.describe_error(method, error)).await),
        }
    }

    /// Returns the response and, separately, the diagnostics taken from its `field`.
    pub async fn call<R: Message + Default>(
        &self,
        method: Method,
        request: Bytes,
        field: fn(&mut R) -> &mut Vec<wire::Diagnostic>,
    ) -> Result<(R, Vec<wire::Diagnostic>), Diagnostic> {
        loop {
            let was_schema_requested = self.schema_requested.initialized();
            let mut response = self.exchange(method, request.clone()).await?;
            let diagnostics = std::mem::take(field(&mut response));
            if was_schema_requested
                || !diagnostics
                    .iter()
                    .any(|diagnostic| SCHEMA_REQUIRED_SUMMARIES.contains(&diagnostic.summary.as_str()))
            {
                return Ok((response, diagnostics));
            }
            Box::pin(self.ensure_schema_requested()).await?;
        }
    }

    /// Passes each message of the response stream to `receive`, until that returns `false`.
    pub async fn stream<R: Message + Default>(
        &self,
        method: Method,
        request: Bytes,
        mut receive: impl FnMut(R) -> Result<bool, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let exchange = async {
            let mut messages = self.channel.open(method.path(self.protocol), request).await?;
            while let Some(message) = messages.next().await? {
                match receive(R::decode(message)?) {
                    Ok(true) => {}
                    result => return Ok(result.map(drop)),
                }
            }
            Ok(Ok(()))
        };
        match exchange.instrument(self.create_call_span(method)).await {
            Ok(result) => result,
            Err(error) => Err(self.describe_error(method, error).await),
        }
    }

    async fn describe_error(&self, method: Method, error: CallError) -> Diagnostic {
        let source = &self.source;
        let summary = match error {
            CallError::Transport(_) => {
                let exit_description = describe_exit(&self.process).await;
                return Diagnostic::error("Plugin did not respond")
                    .detail(format!(
                        "Provider {source} stopped answering during {method:?} ({error}).{exit_description}"
                    ))
                    .help("If it crashed, report this to its maintainers. If it was killed, check the free memory.");
            }
            CallError::Status { code: grpc::STATUS_CANCELLED, .. } => "Request cancelled",
            CallError::Status { code: grpc::STATUS_UNIMPLEMENTED, .. } => "Unsupported plugin method",
            _ => "Plugin error",
        };
        Diagnostic::error(summary).detail(format!("The call {method:?} to provider {source} failed: {error}."))
    }
}

async fn describe_exit(process: &Option<Arc<Process>>) -> String {
    match process {
        Some(process) => process.describe_exit().await,
        None => String::new(),
    }
}

/// After the handshake a Go provider prints into this stream, and blocks unless it is read.
async fn drain_stdio(channel: Channel, tail: Arc<OutputTail>) -> Result<(), CallError> {
    let mut messages = channel.open(wire::STDIO_PATH, wire::frame(&())).await?;
    while let Some(message) = messages.next().await? {
        tail.push(&wire::StdioData::decode(message)?.data);
    }
    Ok(())
}
