//! Gives expressions the values that a state holds, where no provider is asked about them.

use std::collections::BTreeMap;
use std::rc::Rc;

use terrane_addr::{AbsResource, Key};
use terrane_config::ModuleCall;
use terrane_plan::ResourceChange;
use terrane_state::State;
use terrane_value::Value;

use super::{EvalContext, Expansion, ModuleValues, NodeError, NodeResult};
use crate::dag::NodeId;
use crate::graph::{NodeKind, ResourceBlock};
use crate::object::stored;

impl ModuleValues {
    /// Sets the values of those of the block's stored instances whose keys pass `filter`.
    pub fn load(&self, state: &State, block: &ResourceBlock, filter: impl Fn(&Key) -> bool) {
        let addr = AbsResource { module: self.addr.clone(), resource: block.addr.resource.clone() };
        let instances = state.resources.get(&addr).into_iter().flat_map(|resource| &resource.instances);
        for (key, object) in instances.filter_map(|(key, instance)| Some((key, instance.current.as_ref()?))) {
            if filter(key) {
                let value =
                    stored::decode(&block.bound.schema, object).map_or_else(Value::dynamic, |found| found.value);
                value.register_secrets();
                self.set_instance(block.index, key.clone(), value);
            }
        }
    }

    /// Takes the block's instances to be those that have been given values.
    pub fn expand_to_values(&self, block: &ResourceBlock) {
        let expansion = Expansion::covering(&block.config.repetition, self.keys(block.index).iter());
        self.set_expansion(block.index, Rc::new(expansion));
    }
}

impl EvalContext<'_> {
    /// Computes every value that needs no provider, with the objects of `state` as sorted `changes` would leave them.
    pub fn evaluate_offline(&self, state: &State, changes: &[ResourceChange]) {
        let graph = self.graph;
        for &node in &graph.order {
            let outcome = match (graph.nodes[node].kind, graph.block(node)) {
                (NodeKind::Start, _) => self.start_module_as_stored(node, state),
                (NodeKind::Variable(_) | NodeKind::Local(_), _) => self.compute(node),
                (NodeKind::Output(_), _) if !graph.is_root_output(node) => self.compute(node),
                (_, Some(block)) => {
                    self.frames(graph.nodes[node].module)
                        .iter()
                        .for_each(|frame| self.load_changed(frame, block, state, changes));
                    Ok(())
                }
                _ => Ok(()),
            };
            self.finish_node(node, self.check_diagnostics(graph.nodes[node].diagnostics.clone()).and(outcome));
        }
    }

    fn load_changed(&self, frame: &ModuleValues, block: &ResourceBlock, state: &State, changes: &[ResourceChange]) {
        let own = (&frame.addr, &block.addr.resource);
        let changes = &changes[changes.partition_point(|change| (&change.addr.module, &change.addr.resource) < own)..];
        let current = changes
            .iter()
            .take_while(|change| (&change.addr.module, &change.addr.resource) == own)
            .filter(|change| change.deposed.is_none());
        let planned: BTreeMap<&Key, &Value> = current.map(|change| (&change.addr.key, &change.after)).collect();
        frame.load(state, block, |key| !planned.contains_key(key));
        for (key, value) in planned.into_iter().filter(|(_, value)| !value.is_null()) {
            frame.set_instance(block.index, key.clone(), value.clone());
        }
        if let Ok(expansion) = self.expand(block.node, frame, &block.config.repetition) {
            frame.set_expansion(block.index, Rc::new(expansion));
        }
    }

    /// Starts a module in a run that creates nothing, where the state can stand in for an unknown `count`.
    pub fn start_module_as_stored(&self, node: NodeId, state: &State) -> NodeResult {
        self.start_module(node, &|parent: &ModuleValues, call: &ModuleCall| match self.expand(
            node,
            parent,
            &call.repetition,
        ) {
            Err(NodeError::Deferred(_)) => {
                let below =
                    state.resources.keys().filter_map(|addr| addr.module.0.strip_prefix(&*parent.addr.0)?.first());
                Ok(Expansion::covering(
                    &call.repetition,
                    below.filter(|step| step.name == call.name).map(|step| &step.key),
                ))
            }
            other => other,
        })
    }
}
