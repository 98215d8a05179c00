//! Resolves the destroy-time provisioners and the `destroy` setting of a resource from its `resource` or `removed` block.

use std::rc::Rc;

use terrane_addr::{AbsInstance, ConfigResource, Key, ModuleInstance, ModulePath};
use terrane_config::{ModuleId, Removed};
use terrane_diagnostics::Diagnostics;
use terrane_state::Object;

use crate::context::{EvalContext, ModuleValues, uncaptured};
use crate::dag::NodeId;
use crate::graph::{BoundProvisioner, Captured, Graph, ResourceBlock, bind_provisioners, captured_references};

/// The `removed` block that names a resource, with its provisioners.
pub struct Removal<'c> {
    module: ModuleId,
    block: &'c Removed,
    provisioners: Vec<BoundProvisioner>,
    captured: Vec<Captured>,
    pub diagnostics: Diagnostics,
}

impl<'c> Removal<'c> {
    /// A block that forgets outranks one that destroys. Then one for the resource outranks one for a module around it.
    fn find(graph: &Graph<'c>, addr: &ConfigResource) -> Option<Removal<'c>> {
        let blocks = graph.modules_along(&addr.module).into_iter().enumerate().flat_map(|(depth, id)| {
            let module = ModulePath(addr.module.0[depth..].into()).unkeyed();
            let relative = AbsInstance { module, resource: addr.resource.clone(), key: Key::None };
            std::iter::once(&addr.resource.name)
                .chain(&addr.module.0[depth..])
                .flat_map(move |name| graph.removed_blocks(id, name))
                .filter(move |block| block.from.contains(&relative))
                .map(move |block| (id, block))
        });
        let (module, block) =
            blocks.min_by_key(|(_, block)| (block.destroy, matches!(block.from, terrane_addr::Target::Module(_))))?;
        let mut diagnostics = Diagnostics::new();
        let provisioners = bind_provisioners(&block.provisioning, &mut diagnostics);
        Some(Removal { module, block, captured: captured_references(&provisioners), provisioners, diagnostics })
    }
}

/// What runs before an object is destroyed: the provisioners of its block, or else of a `removed` block.
pub enum DestroyConfig<'g> {
    Declared(ModuleId, &'g ResourceBlock<'g>),
    Removed(Removal<'g>),
}

impl<'g> DestroyConfig<'g> {
    pub fn find(graph: &'g Graph<'g>, addr: &ConfigResource) -> Option<DestroyConfig<'g>> {
        match graph.block_at(addr) {
            Some(block) => Some(DestroyConfig::Declared(graph.nodes[block.node].module, block)),
            None => Removal::find(graph, addr).map(DestroyConfig::Removed),
        }
    }

    /// The module whose names the provisioners use.
    pub fn module(&self) -> ModuleId {
        match self {
            DestroyConfig::Declared(module, _) | DestroyConfig::Removed(Removal { module, .. }) => *module,
        }
    }

    pub fn provisioners(&self) -> &[BoundProvisioner] {
        match self {
            DestroyConfig::Declared(_, block) => &block.bound.provisioners,
            DestroyConfig::Removed(removal) => &removal.provisioners,
        }
    }

    pub fn captured(&self) -> &[Captured] {
        match self {
            DestroyConfig::Declared(_, block) => &block.bound.captured,
            DestroyConfig::Removed(removal) => &removal.captured,
        }
    }

    /// The instance of that module which holds `addr`, if the configuration still has it.
    pub fn frame(&self, context: &EvalContext, addr: &AbsInstance) -> Option<Rc<ModuleValues>> {
        let depth = context.graph.config.modules[self.module()].path.0.len();
        context.find_frame(&ModuleInstance(addr.module.0.get(..depth)?.into()))?
    }

    /// The nodes that must be computed because `object` has not captured their values.
    pub fn needs(&self, graph: &Graph, key: &Key, object: &Object) -> Vec<NodeId> {
        let missing = uncaptured(self.captured(), key, &object.captures).filter(|_| !object.tainted);
        missing.flat_map(|reference| graph.sources(self.module(), reference)).collect()
    }

    pub fn overrides_skip_destroy(&self) -> bool {
        matches!(self, DestroyConfig::Removed(removal) if removal.block.is_destroy_explicit)
    }

    /// Whether the object is removed from the state without being destroyed.
    pub fn forgets(&self) -> bool {
        match self {
            DestroyConfig::Declared(_, block) => block.config.lifecycle.forget,
            DestroyConfig::Removed(removal) => !removal.block.destroy,
        }
    }
}
