//! The graph that a plan runs: the static graph, and two more nodes for each stored resource.

use crate::dag::{Dag, NodeId};

/// The indices are into `Planner::stored_resources`.
#[derive(Clone, Copy)]
pub enum PlanTask {
    /// A node of the static graph, which has the same ID.
    Evaluate,
    Refresh(usize),
    /// Emits the buffered refresh events, once the dependencies of the resource's block are planned.
    FlushEvents(usize),
}

pub struct PlanGraph {
    pub dag: Dag,
    tasks: Vec<PlanTask>,
}

impl PlanGraph {
    pub fn new(dag: Dag) -> PlanGraph {
        PlanGraph { tasks: vec![PlanTask::Evaluate; dag.len()], dag }
    }

    pub fn get_task(&self, node: NodeId) -> PlanTask {
        self.tasks[node]
    }

    /// Adds the refresh of a stored resource, which its `block` waits for. Returns the refresh node.
    pub fn add_refresh(&mut self, index: usize, block: Option<NodeId>, dependencies: Vec<NodeId>) -> NodeId {
        let refresh = self.add_node(PlanTask::Refresh(index), dependencies);
        let mut block_dependencies = Vec::new();
        if let Some(block) = block {
            block_dependencies = self.dag.dependencies[block].clone();
            self.dag.dependencies[block].push(refresh);
        }
        self.add_node(PlanTask::FlushEvents(index), block_dependencies);
        refresh
    }

    fn add_node(&mut self, task: PlanTask, dependencies: Vec<NodeId>) -> NodeId {
        self.tasks.push(task);
        self.dag.dependencies.push(dependencies);
        self.tasks.len() - 1
    }
}
