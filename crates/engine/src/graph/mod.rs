//! The static graph: one node for each block of configuration, however many instances it turns out to have.
//! Validate, plan and apply all walk it.

mod actions;
mod bind;
mod build;
mod captured;
mod cycles;
mod dependencies;
mod link;
mod providers;
mod references;
mod schemas;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{ConfigResource, Key, Mode, ModulePath, ProviderConfigAddr};
use terrane_config::{
    BoundBody, Config, Module, ModuleCall, ModuleId, ProviderBlock, Reference, Referent, Removed, Resource,
};
use terrane_diagnostics::{Diagnostics, Span};
use terrane_provider::ResourceType;
use terrane_syntax::Traversal;
use terrane_value::{Path, Str};

pub use self::bind::{BoundProvisioner, BoundResource, bind_provisioners};
pub use self::captured::{Captured, captured_references};
pub use self::cycles::cycle_error;
pub use self::providers::ProviderKey;
pub use self::references::ReferenceContext;
pub use self::schemas::{Schemas, load_schemas};
use crate::dag::{Dag, NodeId};

/// Each index is into the matching list of the node's module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    /// Expands the module call. Everything in the module waits for it.
    Start,
    /// Waits for everything in the module.
    End,
    Variable(usize),
    /// A variable's rules, apart from its value because they may refer to things that use the value.
    Validation(usize),
    Local(usize),
    Output(usize),
    Resource(usize),
    /// What a resource's destroy-time provisioners refer to. Nothing waits for it, so it is in no cycle.
    Capture(usize),
    /// A resource's `action_trigger` blocks. They come after it, because an action may refer to it.
    Triggers(usize),
    Provider(usize),
    Check(usize),
    Import(usize),
}

/// Why one node waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    Value,
    /// For `count`, `for_each` or `enabled`.
    Repetition,
    /// For a provisioner or a connection.
    Provisioner,
    DependsOn,
    /// For being in its module, for its provider, or to come after it.
    Structure,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: NodeId,
    pub kind: EdgeKind,
    /// The traversal that makes the reference.
    pub span: Option<Span>,
    pub part: Part,
}

/// Of a resource, the literal key and attributes that are asked for.
pub type Part = Option<Box<(Key, Path)>>;

impl Edge {
    pub fn carries_value(&self) -> bool {
        matches!(self.kind, EdgeKind::Value | EdgeKind::Repetition | EdgeKind::Provisioner)
    }
}

pub struct Node {
    pub module: ModuleId,
    pub kind: NodeKind,
    pub edges: Vec<Edge>,
    /// What is wrong with its references. Reported when validation reaches it.
    pub diagnostics: Diagnostics,
}

/// A resource block with the properties that the graph derives for it.
pub struct ResourceBlock<'a> {
    pub node: NodeId,
    /// Its index among the resources of its module.
    pub index: usize,
    pub addr: ConfigResource,
    pub config: &'a Resource,
    pub provider: ProviderConfigAddr,
    pub provider_key: Option<ProviderKey<'a>>,
    pub bound: Rc<BoundResource>,
    /// Also set when something that depends on it has it.
    pub create_before_destroy: bool,
    /// Every resource block that it waits for, however indirectly, as the state lists them.
    pub dependencies: Arc<[Str]>,
    /// The same without those of its `import` blocks, which play no part in an apply.
    pub applied_dependencies: Arc<[Str]>,
}

pub enum MutualReferences {
    All,
    Keys(BTreeSet<Key>),
}

impl ResourceBlock<'_> {
    /// Its type, for a request that takes no `provider_meta`.
    pub fn ty(&self) -> ResourceType<'_> {
        ResourceType { name: &self.addr.resource.type_name, schema: &self.bound.schema, meta: None }
    }

    /// The keys of its own instances that it names, as where each node of a cluster joins the first.
    pub fn self_referenced_keys(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.list_provisioner_keys());
        let mut visit = |traversal: &Traversal| keys.extend(self.get_own_key(traversal));
        self.config.postconditions.iter().for_each(|rule| rule.condition.for_each_traversal(&mut visit));
        self.config.depends_on.iter().for_each(visit);
        keys
    }

    /// The instances that need each other if they are created together, because their provisioners refer to them.
    pub fn find_mutual_references(&self) -> Option<MutualReferences> {
        if captured::refers_to_all_instances(&self.bound.provisioners, &self.config.name) {
            return Some(MutualReferences::All);
        }
        let keys = self.list_provisioner_keys();
        (keys.len() > 1).then_some(MutualReferences::Keys(keys))
    }

    /// The literal keys of its own instances that its create-time provisioners refer to.
    fn list_provisioner_keys(&self) -> BTreeSet<Key> {
        let mut keys = BTreeSet::new();
        let provisioners = self.bound.provisioners.iter().filter(|provisioner| !provisioner.on_destroy);
        for body in provisioners.flat_map(BoundProvisioner::bodies) {
            body.for_each_traversal(&mut |traversal| keys.extend(self.get_own_key(traversal)));
        }
        keys
    }

    fn get_own_key(&self, traversal: &Traversal) -> Option<Key> {
        match Reference::parse(traversal).ok()?.referent {
            Referent::Resource(name, key) if name == self.config.name && !key.is_none() => Some(key),
            _ => None,
        }
    }
}

pub struct Graph<'a> {
    pub config: &'a Config,
    pub schemas: Schemas,
    pub nodes: Vec<Node>,
    pub dag: Dag,
    /// Every node after those that it waits for.
    pub order: Vec<NodeId>,
    ids: FxHashMap<(ModuleId, NodeKind), NodeId>,
    blocks: FxHashMap<NodeId, ResourceBlock<'a>>,
    by_addr: FxHashMap<ConfigResource, NodeId>,
    /// Each module's `removed` blocks, by the last name in their addresses.
    removed: FxHashMap<(ModuleId, Str), Vec<&'a Removed>>,
    /// The configurations that have a block. Any other is the empty one that the root module implies.
    pub provider_nodes: FxHashMap<ProviderConfigAddr, NodeId>,
    provider_blocks: FxHashMap<NodeId, (ProviderConfigAddr, BoundBody)>,
}

impl<'a> Graph<'a> {
    pub fn id(&self, module: ModuleId, kind: NodeKind) -> Option<NodeId> {
        self.ids.get(&(module, kind)).copied()
    }

    pub fn module(&self, id: ModuleId) -> &'a Module {
        &self.config.modules[id].module
    }

    /// The caller of a module, with its call.
    pub fn call(&self, id: ModuleId) -> Option<(ModuleId, &'a ModuleCall)> {
        self.config.modules[id].parent.map(|(parent, index)| (parent, &self.module(parent).calls[index]))
    }

    /// Whether a call above the module has `ignore_nested_deprecations`.
    pub fn ignores_deprecations(&self, id: ModuleId) -> bool {
        std::iter::successors(self.call(id), |&(caller, _)| self.call(caller))
            .any(|(_, call)| call.ignore_nested_deprecations)
    }

    /// The root, and each module on the way to `path` as far as it is declared.
    pub fn modules_along(&self, path: &ModulePath) -> Vec<ModuleId> {
        let mut names = path.0.iter();
        std::iter::successors(Some(0), |&id| self.config.modules[id].children.get(names.next()?).copied()).collect()
    }

    pub fn block(&self, node: NodeId) -> Option<&ResourceBlock<'a>> {
        self.blocks.get(&node)
    }

    pub fn block_at(&self, addr: &ConfigResource) -> Option<&ResourceBlock<'a>> {
        self.block(*self.by_addr.get(addr)?)
    }

    /// The address of the `to` block of an import node, from the root module. `None` for any other node.
    pub fn get_import_address(&self, node: NodeId) -> Option<ConfigResource> {
        let Node { module, kind: NodeKind::Import(index), .. } = self.nodes[node] else { return None };
        let to = &self.module(module).imports[index].to;
        let names = self.config.modules[module].path.0.iter().chain(to.module.0.iter());
        Some(ConfigResource { module: ModulePath(names.cloned().collect()), resource: to.resource.clone() })
    }

    pub fn find_import_target(&self, node: NodeId) -> Option<&ResourceBlock<'a>> {
        self.block_at(&self.get_import_address(node)?)
    }

    /// The `removed` blocks of a module whose addresses end in `name`.
    pub fn removed_blocks(&self, module: ModuleId, name: &str) -> Vec<&'a Removed> {
        self.removed.get(&(module, name.into())).cloned().unwrap_or_default()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &ResourceBlock<'a>> {
        (0..self.nodes.len()).filter_map(|node| self.block(node))
    }

    /// `None` for a block that only stands for a configuration that its caller passes.
    pub fn provider_block(&self, node: NodeId) -> Option<(&ProviderConfigAddr, &BoundBody)> {
        self.provider_blocks.get(&node).map(|(addr, body)| (addr, body))
    }

    pub fn provider_declaration(&self, node: NodeId) -> Option<&'a ProviderBlock> {
        let NodeKind::Provider(index) = self.nodes[node].kind else { return None };
        Some(&self.module(self.nodes[node].module).providers[index])
    }

    pub fn is_root_output(&self, node: NodeId) -> bool {
        matches!(self.nodes[node], Node { module: 0, kind: NodeKind::Output(_), .. })
    }

    /// The node's name within its module, such as `local.name`.
    pub fn local_name(&self, node: NodeId) -> String {
        let module = self.module(self.nodes[node].module);
        match self.nodes[node].kind {
            NodeKind::Start | NodeKind::End => String::new(),
            NodeKind::Variable(i) | NodeKind::Validation(i) => format!("var.{}", module.variables[i].name),
            NodeKind::Local(i) => format!("local.{}", module.locals[i].name),
            NodeKind::Output(i) => format!("output.{}", module.outputs[i].name),
            NodeKind::Resource(i) | NodeKind::Capture(i) | NodeKind::Triggers(i) => {
                module.resources[i].name.to_string()
            }
            NodeKind::Provider(i) => format!("provider.{}", module.providers[i].local),
            NodeKind::Check(i) => format!("check.{}", module.checks[i].name),
            NodeKind::Import(i) => format!("import.{}", module.imports[i].to),
        }
    }

    pub fn name(&self, node: NodeId) -> String {
        qualified(&self.config.modules[self.nodes[node].module].path, &self.local_name(node))
    }

    /// The name of a node, unless it is the start or end of the root module or is not in this graph.
    pub fn describe(&self, node: NodeId) -> Option<String> {
        self.nodes.get(node)?;
        Some(self.name(node)).filter(|name| !name.is_empty())
    }

    /// The references to resources that `edges` make, directly or through locals, variables, outputs and `each`.
    pub fn origins<'e>(&'e self, edges: impl IntoIterator<Item = &'e Edge>) -> Vec<&'e Edge> {
        let mut stack: Vec<&Edge> = edges.into_iter().collect();
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(edge) = stack.pop() {
            let node = &self.nodes[edge.to];
            match node.kind {
                NodeKind::Resource(_) if edge.carries_value() => found.push(edge),
                NodeKind::Resource(_) | NodeKind::Provider(_) | NodeKind::End => {}
                _ if edge.kind == EdgeKind::DependsOn || !seen.insert(edge.to) => {}
                // An argument can use `each.value`, and that comes from the start of its module.
                NodeKind::Variable(_) | NodeKind::Validation(_) => stack.extend(&node.edges),
                _ => stack.extend(node.edges.iter().filter(|edge| edge.carries_value())),
            }
        }
        found.sort_by_key(|edge| edge.to);
        found
    }

    /// What a node's own value or arguments are made from.
    pub fn argument_origins(&self, node: NodeId) -> Vec<&Edge> {
        self.origins(
            self.nodes[node].edges.iter().filter(|edge| matches!(edge.kind, EdgeKind::Value | EdgeKind::Repetition)),
        )
    }

    pub fn is_mode(&self, node: NodeId, mode: Mode) -> bool {
        self.block(node).is_some_and(|block| block.addr.resource.mode == mode)
    }
}

/// A name with the module that it is in.
pub fn qualified(module: &impl ToString, name: &str) -> String {
    let module = module.to_string();
    if module.is_empty() || name.is_empty() { module + name } else { format!("{module}.{name}") }
}
