//! Where actions and their triggers are in the graph.

use std::borrow::Cow;

use terrane_addr::ResourceName;
use terrane_config::ModuleId;

use super::{Graph, NodeKind, ResourceBlock};
use crate::dag::{Dag, NodeId};

impl<'a> Graph<'a> {
    pub fn find_block(&self, module: ModuleId, name: &ResourceName) -> Option<&ResourceBlock<'a>> {
        self.block(self.id(module, NodeKind::Resource(self.module(module).resources.get_index_of(name)?))?)
    }

    /// `None` unless the node is a resource's triggers.
    pub fn owner_of_triggers(&self, node: NodeId) -> Option<&ResourceBlock<'a>> {
        let NodeKind::Triggers(index) = self.nodes[node].kind else { return None };
        self.block(self.id(self.nodes[node].module, NodeKind::Resource(index))?)
    }

    /// What cannot be planned without what. It has cycles, since a resource is never planned without its triggers.
    pub fn inseparable(&self) -> Cow<'_, Dag> {
        let mut dag = Cow::Borrowed(&self.dag);
        for node in 0..self.nodes.len() {
            if let Some(owner) = self.owner_of_triggers(node) {
                dag.to_mut().dependencies[owner.node].push(node);
            }
        }
        dag
    }
}
