//! Builds the static graph from a configuration.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, ProviderConfigAddr, Target};
use terrane_config::{BoundBody, Config, Module, ModuleId};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};

use super::link::link;
use super::{Edge, EdgeKind, Graph, Node, NodeKind, ProviderKey, ResourceBlock, Schemas, bind, providers};
use crate::dag::{Dag, NodeId};

impl<'a> Graph<'a> {
    /// Fails only where there can be no graph. Other mistakes wait on their nodes.
    pub fn build(config: &'a Config, schemas: Schemas) -> Result<Graph<'a>, Diagnostics> {
        let mut graph = Graph::linked(config, schemas)?;
        graph.sort()?;
        graph.compute_dependencies();
        Ok(graph)
    }

    /// Only the nodes and their edges, which may form cycles.
    pub fn linked(config: &'a Config, schemas: Schemas) -> Result<Graph<'a>, Diagnostics> {
        let mut graph = Graph {
            config,
            schemas,
            nodes: Vec::new(),
            dag: Dag::default(),
            order: Vec::new(),
            ids: FxHashMap::default(),
            blocks: FxHashMap::default(),
            by_addr: FxHashMap::default(),
            removed: FxHashMap::default(),
            provider_nodes: FxHashMap::default(),
            provider_blocks: FxHashMap::default(),
        };
        (0..config.modules.len()).for_each(|id| graph.declare_module(id));
        graph.declare_blocks()?;
        for node in 0..graph.nodes.len() {
            let (edges, diagnostics) = link(&graph, node);
            graph.nodes[node].edges.extend(edges);
            graph.nodes[node].diagnostics.extend(diagnostics);
        }
        Ok(graph)
    }

    fn declare_module(&mut self, id: ModuleId) {
        let module = self.module(id);
        let start = self.declare(id, NodeKind::Start);
        let checked = (0..module.variables.len()).filter(|&i| !module.variables[i].validations.is_empty());
        let capturing = (0..module.resources.len()).filter(|&i| {
            module.resources[i].provisioning.provisioners.iter().any(|provisioner| provisioner.on_destroy)
        });
        let triggering =
            (0..module.resources.len()).filter(|&i| !module.resources[i].lifecycle.action_triggers.is_empty());
        let kinds = ((0..module.variables.len()).map(NodeKind::Variable))
            .chain(checked.map(NodeKind::Validation))
            .chain((0..module.locals.len()).map(NodeKind::Local))
            .chain((0..module.providers.len()).map(NodeKind::Provider))
            .chain((0..module.imports.len()).map(NodeKind::Import))
            .chain((0..module.resources.len()).map(NodeKind::Resource))
            .chain(capturing.map(NodeKind::Capture))
            .chain(triggering.map(NodeKind::Triggers))
            .chain((0..module.outputs.len()).map(NodeKind::Output))
            .chain((0..module.checks.len()).map(NodeKind::Check));
        let end = self.declare(id, NodeKind::End);
        self.follow(end, start);
        for kind in kinds {
            let node = self.declare(id, kind);
            self.follow(node, start);
            let is_scoped = matches!(kind, NodeKind::Resource(i) if module.resources[i].check.is_some());
            if !is_scoped && !matches!(kind, NodeKind::Capture(_) | NodeKind::Check(_)) {
                self.follow(end, node);
            }
        }
        for block in &module.removed {
            let name = match &block.from {
                Target::Resource(addr) => Some(&addr.resource.name),
                other => other.module().0.last().map(|step| &step.name),
            };
            self.removed.entry((id, name.cloned().unwrap_or_default())).or_default().push(block);
        }
        if let Some((parent, _)) = self.call(id) {
            self.follow(start, self.ids[&(parent, NodeKind::Start)]);
            self.follow(self.ids[&(parent, NodeKind::End)], end);
        }
    }

    fn declare(&mut self, module: ModuleId, kind: NodeKind) -> NodeId {
        self.nodes.push(Node { module, kind, edges: Vec::new(), diagnostics: Diagnostics::new() });
        self.ids.insert((module, kind), self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    pub(super) fn follow(&mut self, node: NodeId, to: NodeId) {
        self.nodes[node].edges.push(Edge { to, kind: EdgeKind::Structure, span: None, part: None });
    }

    /// Binds providers and resources to their schemas, and each resource to its provider and its imports.
    fn declare_blocks(&mut self) -> Result<(), Diagnostics> {
        let (mut bound, mut errors) = (FxHashMap::default(), Diagnostics::new());
        for node in 0..self.nodes.len() {
            let id = self.nodes[node].module;
            let (module, path) = (self.module(id), &self.config.modules[id].path);
            match self.nodes[node].kind {
                NodeKind::Provider(index) => self.declare_provider(node, index),
                NodeKind::Resource(index) => {
                    let config = &module.resources[index];
                    let bind = || Rc::new(bind::bind_resource(&self.schemas, module, config));
                    let bound = bound.entry((module as *const Module, index)).or_insert_with(bind).clone();
                    let (provider, passed_key) = providers::resolve(self.config, id, &config.provider.local);
                    let provider_key =
                        config.provider.key.as_ref().map(|expr| ProviderKey { expr, call: None }).or(passed_key);
                    errors.extend(self.check_provider_key(&provider, provider_key, config.provider.span).err());
                    match self.provider_nodes.get(&provider) {
                        Some(&to) => self.follow(node, to),
                        None if provider.alias.is_none() => {}
                        None => errors.push(
                            Diagnostic::error("Provider configuration not present")
                                .detail(format!("{} uses {provider}, which is not declared.", self.name(node)))
                                .help("Add a provider block with that alias, or pass one to the module."),
                        ),
                    }
                    let addr = ConfigResource { module: path.clone(), resource: config.name.clone() };
                    self.by_addr.insert(addr.clone(), node);
                    let (create_before_destroy, dependencies) =
                        (config.lifecycle.create_before_destroy, Arc::default());
                    let block = ResourceBlock {
                        node,
                        index,
                        addr,
                        config,
                        provider,
                        provider_key,
                        bound,
                        create_before_destroy,
                        dependencies,
                        applied_dependencies: Arc::default(),
                    };
                    self.blocks.insert(node, block);
                }
                _ => {}
            }
        }
        for node in 0..self.nodes.len() {
            if let Some(resource) = self.find_import_target(node).map(|block| block.node) {
                self.follow(resource, node);
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn check_provider_key(
        &self,
        provider: &ProviderConfigAddr,
        key: Option<ProviderKey>,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let is_repeated = self
            .provider_nodes
            .get(provider)
            .is_some_and(|&node| self.provider_declaration(node).is_some_and(|block| block.for_each.is_some()));
        let error = Diagnostic::error("Invalid resource provider configuration");
        match key {
            None if is_repeated => Err(error
                .at(span)
                .detail(format!("{provider} has for_each, so one of its instances must be picked by key."))),
            Some(key) if !is_repeated => {
                Err(error.at(key.expr.span).detail(format!("{provider} has no for_each, so it takes no key.")))
            }
            _ => Ok(()),
        }
    }

    fn declare_provider(&mut self, node: NodeId, index: usize) {
        let id = self.nodes[node].module;
        let block = &self.module(id).providers[index];
        let (addr, _) = providers::resolve(self.config, id, &block.local);
        if let (true, Some(schema)) = (addr.module == self.config.modules[id].path, self.schemas.get(&addr.source)) {
            // Arguments that a provider requires may come from its environment, so an empty block is left to it.
            let mut diagnostics = Diagnostics::new();
            let body = BoundBody::bind(&block.body, &schema.config(), &mut diagnostics);
            self.provider_blocks.insert(node, (addr.clone(), body));
            self.nodes[node].diagnostics.extend(diagnostics.into_iter().filter(|_| !block.body.items.is_empty()));
            self.provider_nodes.insert(addr, node);
        }
    }
}
