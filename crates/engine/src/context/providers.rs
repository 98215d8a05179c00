//! The provider processes of one phase: starting each when it is first needed, and configuring it.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use futures_util::future::join_all;
use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Key, Mode, ProviderConfigAddr, ProviderSource};
use terrane_config::{BoundBody, ModuleId, Repetition};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_eval::{EmptyScope, Evaluator, Phase};
use terrane_plan::DeferredReason;
use terrane_provider::{Provider, ProviderSchema, Response};
use terrane_value::{Str, Type, Value, convert};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use super::{
    Deferral, DiagnosticLocation, EvalContext, Expansion, ModuleValues, NodeError, NodeResult, RepetitionData,
};
use crate::Settings;
use crate::dag::NodeId;
use crate::graph::ResourceBlock;

type Shared<K, V> = RefCell<FxHashMap<K, Rc<OnceCell<V>>>>;

fn shared<K: std::hash::Hash + Eq, V>(cells: &Shared<K, V>, key: K) -> Rc<OnceCell<V>> {
    cells.borrow_mut().entry(key).or_default().clone()
}

pub struct ProviderPool<'a> {
    pub settings: Settings<'a>,
    limit: Semaphore,
    /// The processes that validation uses. The first configuration of each provider takes its process over.
    unconfigured: Shared<ProviderSource, Result<Rc<Connection>, Diagnostic>>,
    configured: Shared<(ProviderConfigAddr, Key), NodeResult<Rc<Connection>>>,
    started: RefCell<Vec<Weak<dyn Provider>>>,
}

pub struct Connection {
    pub provider: Rc<dyn Provider>,
    pub schema: Arc<dyn ProviderSchema>,
    /// Its node, if part of its configuration is unknown.
    pub unknown_config: Option<NodeId>,
    /// Identical requests get identical responses within a phase, so each is sent once.
    validated: Shared<(Mode, Str, Value), Response<()>>,
}

/// A configured provider as one block uses it.
pub struct Client {
    pub connection: Rc<Connection>,
    /// Which instance of a configuration with `for_each` it is.
    pub key: Key,
    pub meta: Option<Value>,
}

impl Connection {
    fn new(
        provider: Rc<dyn Provider>,
        schema: Arc<dyn ProviderSchema>,
        unknown_config: Option<NodeId>,
    ) -> Rc<Connection> {
        Rc::new(Connection { provider, schema, unknown_config, validated: Shared::default() })
    }

    pub(super) async fn validate(&self, block: &ResourceBlock<'_>, config: &Value) -> Response<()> {
        let name = &block.addr.resource;
        let cell = shared(&self.validated, (name.mode, name.type_name.clone(), config.clone()));
        cell.get_or_init(|| self.provider.validate_resource(name.mode, block.ty(), config)).await.clone()
    }

    /// Turns a failure into a deferral if this provider may only be missing its configuration.
    pub fn defer_if_config_unknown(&self, node_error: NodeError) -> NodeError {
        defer_if_config_unknown(self.unknown_config, node_error)
    }
}

fn defer_if_config_unknown(unknown_config: Option<NodeId>, node_error: NodeError) -> NodeError {
    match (unknown_config, node_error) {
        (Some(node), NodeError::Failed(errors)) if !errors.is_empty() => {
            let (reason, subject) = (DeferredReason::ProviderConfigUnknown, "provider configuration".to_owned());
            NodeError::Deferred(Rc::new(Deferral { reason, node, subject, errors }))
        }
        (_, node_error) => node_error,
    }
}

impl<'a> ProviderPool<'a> {
    pub fn new(settings: &Settings<'a>) -> ProviderPool<'a> {
        let limit = Semaphore::new(settings.parallelism.clamp(1, Semaphore::MAX_PERMITS));
        let (unconfigured, configured, started) = Default::default();
        ProviderPool { settings: settings.clone(), limit, unconfigured, configured, started }
    }

    async fn start(&self, source: &ProviderSource) -> Result<Rc<Connection>, Diagnostic> {
        let schema = self.settings.providers.schema(source).await?;
        let provider = self.settings.providers.start(source).await?;
        self.started.borrow_mut().push(Rc::downgrade(&provider));
        Ok(Connection::new(provider, schema, None))
    }

    pub async fn unconfigured(&self, source: &ProviderSource) -> Result<Rc<Connection>, Diagnostic> {
        shared(&self.unconfigured, source.clone()).get_or_init(|| self.start(source)).await.clone()
    }

    async fn take(&self, source: &ProviderSource) -> Result<Rc<Connection>, Diagnostic> {
        let idle = self.unconfigured.borrow_mut().remove(source).and_then(|cell| cell.get().cloned());
        match idle {
            Some(connection) => connection,
            None => self.start(source).await,
        }
    }

    pub async fn stop(&self) {
        let started: Vec<_> = self.started.borrow().iter().filter_map(Weak::upgrade).collect();
        join_all(started.iter().map(|provider| provider.stop())).await;
    }
}

impl<'w> EvalContext<'w> {
    /// Acquires a permit from the `-parallelism` semaphore. Fails if the run was interrupted.
    pub async fn acquire_permit(&self) -> NodeResult<SemaphorePermit<'w>> {
        let permit = self.providers.limit.acquire().await.map_err(|_| NodeError::already_reported())?;
        self.ensure_running().map(|()| permit)
    }

    pub(super) fn evaluate_provider(&self, node: NodeId, frame: &ModuleValues) -> NodeResult {
        let (Some((addr, body)), Some(block)) =
            (self.graph.provider_block(node), self.graph.provider_declaration(node))
        else {
            return Ok(());
        };
        let Some(schema) = self.graph.schemas.get(&addr.source) else { return Ok(()) };
        let expansion =
            match self.expand(node, frame, &block.for_each.clone().map_or(Repetition::Single, Repetition::ForEach)) {
                Ok(_) | Err(NodeError::Deferred(_)) if self.phase == Phase::Validate => Expansion::Single,
                expansion => expansion?,
            };
        for each in expansion.instances() {
            let config = self.scope(frame, &each).body(body, &schema.config())?;
            self.provider_configs.borrow_mut().insert((node, each.key), config);
        }
        Ok(())
    }

    fn get_provider_location(&self, node: Option<NodeId>) -> DiagnosticLocation<'w> {
        let body = node
            .and_then(|node| Some((self.graph.provider_block(node)?.1, self.graph.provider_declaration(node)?.span)));
        DiagnosticLocation { addr: None, body }
    }

    /// Has the provider check a block's configuration without acting on it.
    pub async fn validate_provider(&self, node: NodeId, source: &ProviderSource) -> NodeResult {
        let Some(config) = self.provider_configs.borrow().get(&(node, Key::None)).cloned() else { return Ok(()) };
        let connection = self.providers.unconfigured(source).await?;
        self.check_response(connection.provider.validate_config(&config).await, self.get_provider_location(Some(node)))
            .map(drop)
    }

    /// Which instance of its provider's configuration an instance of a block uses.
    pub fn provider_key(&self, block: &ResourceBlock, frame: &ModuleValues, each: &RepetitionData) -> NodeResult<Key> {
        let Some(key) = block.provider_key else { return Ok(Key::None) };
        let value = match key.call {
            None => self.scope(frame, each).eval(key.expr)?,
            Some(module) => {
                let ancestors: Vec<Rc<ModuleValues>> =
                    std::iter::successors(frame.parent.upgrade(), |frame| frame.parent.upgrade()).collect();
                let chain: Vec<&ModuleValues> =
                    std::iter::once(frame).chain(ancestors.iter().map(|frame| &**frame)).collect();
                let pair =
                    chain.windows(2).find(|pair| pair[0].module == module).ok_or_else(NodeError::already_reported)?;
                self.scope(pair[1], &pair[0].each).eval(key.expr)?
            }
        };
        let text = convert(&value, &Type::String).ok().filter(|text| text.marks().is_empty());
        Ok(text.as_ref().and_then(Key::from_value).ok_or_else(|| {
            let detail =
                format!("The key must be a known string that is not sensitive, but it is {}.", value.describe());
            Diagnostic::error("Invalid provider instance key").at(key.expr.span).detail(detail)
        })?)
    }

    /// The provider of an instance that the configuration declares.
    pub async fn client_in(
        &self,
        block: &ResourceBlock<'_>,
        frame: &ModuleValues,
        each: &RepetitionData,
    ) -> NodeResult<Client> {
        let instance = frame.instance_addr(&block.addr.resource, &each.key);
        self.client_for(&instance, Some(block), &block.provider, self.provider_key(block, frame, each)?).await
    }

    /// The provider of one instance, or what a test puts in its place.
    pub async fn client_for(
        &self,
        instance: &AbsInstance,
        block: Option<&ResourceBlock<'_>>,
        addr: &ProviderConfigAddr,
        key: Key,
    ) -> NodeResult<Client> {
        let mut client = self.client(block, addr, key).await?;
        if let Some(stand_in) = self.settings.harness.and_then(|harness| harness.stand_in(instance, addr)) {
            client.connection = Connection::new(stand_in, client.connection.schema.clone(), None);
        }
        Ok(client)
    }

    /// A configured provider, whose block, if it has one, must have been computed.
    pub async fn client(
        &self,
        block: Option<&ResourceBlock<'_>>,
        addr: &ProviderConfigAddr,
        key: Key,
    ) -> NodeResult<Client> {
        let configure = async || match self.configure(addr, &key).await {
            Err(NodeError::Failed(errors)) => {
                self.report(errors.into_iter().map(|error| error.address(addr)).collect::<Diagnostics>());
                Err(NodeError::already_reported())
            }
            other => other,
        };
        let cell = shared(&self.providers.configured, (addr.clone(), key.clone()));
        let connection = cell.get_or_init(|| Box::pin(configure())).await.clone()?;
        let meta = block.map(|block| self.meta(self.graph.nodes[block.node].module, &addr.source)).transpose()?;
        Ok(Client { connection, key, meta: meta.flatten() })
    }

    async fn configure(&self, addr: &ProviderConfigAddr, key: &Key) -> NodeResult<Rc<Connection>> {
        if self.settings.harness.is_some_and(|harness| harness.is_mocked(addr)) {
            return Ok(self.providers.unconfigured(&addr.source).await?);
        }
        let node = self.graph.provider_nodes.get(addr).copied();
        let computed = node.and_then(|node| self.provider_configs.borrow().get(&(node, key.clone())).cloned());
        if computed.is_none() && (node.is_some() || !key.is_none()) {
            return Err(Diagnostic::error("Provider instance not present")
                .detail(format!("An object needs {addr}{key}, but the configuration has no such instance."))
                .help("Keep the key in the provider's for_each until its objects have been destroyed.")
                .into());
        }
        let Connection { provider, schema, .. } = &*self.providers.take(&addr.source).await?;
        let config = computed.unwrap_or_else(|| schema.config().empty_value());
        let location = self.get_provider_location(node);
        require_arguments(addr, schema.as_ref(), &config).map_err(|error| location.locate(error))?;
        self.check_response(provider.validate_config(&config).await, location)?;
        let unknown_config = node.filter(|_| self.phase == Phase::Plan && !config.is_wholly_known());
        self.check_response(provider.configure(&config).await, location)
            .map_err(|node_error| defer_if_config_unknown(unknown_config, node_error))?;
        Ok(Connection::new(provider.clone(), schema.clone(), unknown_config))
    }

    /// A module's `provider_meta` for a provider.
    pub fn meta(&self, module: ModuleId, source: &ProviderSource) -> NodeResult<Option<Value>> {
        let module = self.graph.module(module);
        let found = module.provider_metas.iter().find(|(name, _)| module.provider_source(name) == *source);
        let Some((_, (body, span))) = found else { return Ok(None) };
        let schema = self.graph.schemas.get(source).and_then(|schema| schema.meta()).ok_or_else(|| {
            Diagnostic::error(format!("Provider {source} doesn't support provider_meta"))
                .at(*span)
                .help("Remove the block.")
        })?;
        let mut evaluator = Evaluator::new(&self.expression_context, &EmptyScope);
        let value = BoundBody::bind(body, &schema, &mut evaluator.diagnostics).evaluate(&schema, &mut evaluator);
        self.check_diagnostics(evaluator.diagnostics).map(|()| Some(value))
    }
}

/// An empty or missing block has not been checked against the schema yet.
fn require_arguments(addr: &ProviderConfigAddr, schema: &dyn ProviderSchema, config: &Value) -> Result<(), Diagnostic> {
    let block = schema.config();
    let is_empty = config.same_as(&block.empty_value());
    match block.attributes.iter().find(|(_, attribute)| attribute.required && is_empty) {
        Some((name, _)) => Err(Diagnostic::error("Invalid provider configuration")
            .detail(format!("The provider {} needs the argument \"{name}\".", addr.source.short()))
            .help("Set it in a provider block in the root module.")),
        None => Ok(()),
    }
}
