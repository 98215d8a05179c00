//! Selects the nodes and stored objects that a plan covers, and runs them.

use terrane_addr::{AbsInstance, Mode};
use terrane_plan::PlanMode;

use super::plan_graph::{PlanGraph, PlanTask};
use super::refresh_events::RefreshEventBuffer;
use super::stored_resources::StoredResource;
use super::{DestroyConfig, Planner};
use crate::context::{NodeResult, uncaptured};
use crate::dag::{Dag, NodeId, Work};
use crate::graph::{Captured, Edge, EdgeKind, NodeKind, ResourceBlock};

/// For each stored resource, whether each of its objects is selected.
pub type ObjectSelection = Vec<Vec<bool>>;

impl Planner<'_> {
    pub(super) async fn run_graph(&self) {
        if self.options.mode == PlanMode::Destroy {
            return self.run_destroy_graph().await;
        }
        let graph = self.context.graph;
        let mut required_nodes: Vec<NodeId> = (0..graph.nodes.len())
            .filter(|&node| self.selection.nodes[node])
            .filter(|&node| !matches!(graph.nodes[node].kind, NodeKind::Provider(_) | NodeKind::End))
            .collect();
        let mut selected = ObjectSelection::new();
        for resource in &self.stored_resources {
            let is_selected = self.selection.instances_of(graph, &resource.addr);
            let is_orphan = resource.node.is_none();
            // A query does not read objects that no block declares.
            let is_skipped = is_orphan && self.options.query.is_some();
            let objects: Vec<bool> = resource.objects.iter().map(|it| !is_skipped && is_selected(&it.addr)).collect();
            if is_orphan && self.options.mode == PlanMode::Normal && objects.contains(&true) {
                self.record_orphan_deletion(&resource.addr);
                required_nodes.extend(self.uncaptured_needs(resource, &objects));
            }
            selected.push(objects);
        }
        self.run_dag(graph.dag.clone(), required_nodes, &selected).await;
    }

    async fn run_destroy_graph(&self) {
        let is_destroyed = self.selection.select_for_destroy(&self.stored_resources, |_| true);
        let select = |resource: &StoredResource| resource.objects.iter().map(|it| is_destroyed(&it.addr)).collect();
        let mut selected: ObjectSelection = self.stored_resources.iter().map(select).collect();
        let required_nodes = self.destroy_needs(&selected);
        let ordered_blocks = self.constraints.ordered_blocks.iter().copied().collect();
        let upstream_nodes = self.context.graph.find_transitive_dependencies(ordered_blocks);
        for (resource, objects) in self.stored_resources.iter().zip(&mut selected) {
            if resource.node.is_some_and(|node| upstream_nodes.contains(&node)) {
                objects.fill(true);
            }
        }
        self.run_only(required_nodes, &selected).await;
        // A target that the refresh found deleted does not select its dependents.
        let exists = |addr: &AbsInstance| self.plan.borrow().prior_state.instance(addr).is_some();
        self.schedule_selected_deletions(&self.selection.select_for_destroy(&self.stored_resources, exists));
    }

    /// Evaluates only `required_nodes` and the providers of the `selected` objects. Resources have their stored values.
    pub(super) async fn run_only(&self, required_nodes: Vec<NodeId>, selected: &[Vec<bool>]) {
        let graph = self.context.graph;
        let mut dag = graph.value_dag(|block| block.addr.resource.mode != Mode::Managed);
        for block in graph.blocks().filter(|block| block.bound.captured.iter().any(Captured::is_each_value)) {
            dag.dependencies[block.node]
                .extend(graph.nodes[block.node].edges.iter().filter(|e| e.kind == EdgeKind::Repetition).map(|e| e.to));
        }
        self.run_dag(dag, required_nodes, selected).await;
    }

    /// What a destroy evaluates beyond providers: the rules for root variables, `prevent_destroy`, and what
    /// destroy-time provisioners have not captured.
    fn destroy_needs(&self, selected: &[Vec<bool>]) -> Vec<NodeId> {
        let graph = self.context.graph;
        let is_rule = |&node: &NodeId| {
            graph.nodes[node].module == 0 && matches!(graph.nodes[node].kind, NodeKind::Start | NodeKind::Validation(_))
        };
        let mut required_nodes: Vec<NodeId> = (0..graph.nodes.len()).filter(is_rule).collect();
        for (resource, objects) in self.stored_resources.iter().zip(selected).filter(|(_, it)| it.contains(&true)) {
            required_nodes.extend(self.uncaptured_needs(resource, objects));
            let Some(block) = resource.node.and_then(|node| graph.block(node)) else { continue };
            required_nodes.extend(
                block.config.lifecycle.prevent_destroy.iter().flat_map(|expr| graph.used_within(block.node, expr.span)),
            );
        }
        required_nodes
    }

    /// The nodes whose current values the destroy-time provisioners of the `selected` objects need.
    fn uncaptured_needs(&self, stored_resource: &StoredResource, selected: &[bool]) -> Vec<NodeId> {
        let (graph, mut needs) = (self.context.graph, Vec::new());
        let Some(destroy_config) = DestroyConfig::find(graph, &stored_resource.addr) else { return needs };
        for (stored, _) in stored_resource.objects.iter().zip(selected).filter(|(_, is_selected)| **is_selected) {
            let (key, object) = (&stored.addr.key, &stored.object);
            needs.extend(destroy_config.needs(graph, key, object));
            let lacks_each = uncaptured(destroy_config.captured(), key, &object.captures).any(Captured::is_each_value);
            needs.extend(stored_resource.node.filter(|_| lacks_each));
        }
        needs
    }

    async fn run_dag(&self, dag: Dag, mut required_nodes: Vec<NodeId>, selected: &[Vec<bool>]) {
        let graph = self.context.graph;
        let mut plan_graph = PlanGraph::new(dag);
        for (index, resource) in self.stored_resources.iter().enumerate() {
            if resource.addr.resource.mode == Mode::Managed {
                let refresh = plan_graph.add_refresh(index, resource.node, self.refresh_needs(resource));
                if selected[index].contains(&true) {
                    required_nodes.push(refresh);
                }
            }
        }
        let event_buffers: Vec<_> = self.stored_resources.iter().map(|_| RefreshEventBuffer::buffering()).collect();
        let is_active = plan_graph.dag.closure(required_nodes);
        let start = |node: NodeId| {
            let task = plan_graph.get_task(node);
            match task {
                PlanTask::FlushEvents(index) => event_buffers[index].flush_events(&self.context),
                _ if !is_active[node] => {}
                PlanTask::Evaluate if graph.owner_of_triggers(node).is_some() => {
                    return self.spawn_task(node, task, self.plan_triggers(node));
                }
                _ if let Some(deferral) = self.find_inherited_deferral(&plan_graph, node) => {
                    self.defer(node, task, deferral);
                }
                PlanTask::Refresh(index) => {
                    return self.spawn_task(node, task, self.refresh(index, &selected[index], &event_buffers[index]));
                }
                PlanTask::Evaluate if let Some(block) = graph.block(node) => {
                    return self.spawn_task(node, task, self.plan_block(block));
                }
                PlanTask::Evaluate => return Work::Done(self.finish_node(node, task, self.compute(node))),
            }
            Work::Done(true)
        };
        let describe = |node: NodeId| match plan_graph.get_task(node) {
            PlanTask::Evaluate if is_active[node] => graph.describe(node),
            PlanTask::Refresh(index) if is_active[node] => {
                Some(format!("{} (refresh)", self.stored_resources[index].addr))
            }
            _ => None,
        };
        self.context.run(&plan_graph.dag, |_| false, describe, start).await;
        for buffer in &event_buffers {
            buffer.flush_events(&self.context);
        }
    }

    fn spawn_task<'a>(&'a self, node: NodeId, task: PlanTask, work: impl Future<Output = NodeResult> + 'a) -> Work<'a> {
        Work::Pending(Box::pin(async move { self.finish_node(node, task, work.await) }))
    }

    /// A read needs only its provider, unless a data source or an ephemeral resource may be opening the way for it.
    fn refresh_needs(&self, stored_resource: &StoredResource) -> Vec<NodeId> {
        let graph = self.context.graph;
        let Some(block) = stored_resource.node.and_then(|node| graph.block(node)) else {
            let mut providers: Vec<NodeId> =
                stored_resource.objects.iter().filter_map(|s| graph.provider_nodes.get(&s.provider).copied()).collect();
            providers.dedup();
            return providers;
        };
        let waiters = graph.starts_around(block.node).chain([block.node]);
        let may_open_tunnel = |node: NodeId, need: EdgeKind| {
            graph.is_mode(node, Mode::Ephemeral) || (graph.is_mode(node, Mode::Data) && need == EdgeKind::DependsOn)
        };
        let openers =
            waiters.flat_map(|node| &graph.nodes[node].edges).filter(|edge| may_open_tunnel(edge.to, edge.kind));
        let mut needs: Vec<NodeId> = openers.map(|edge| edge.to).chain(self.provider_needs(block)).collect();
        if self.constraints.ordered_blocks.contains(&block.node) {
            needs.extend(self.find_upstream_blocks(block.node));
        }
        needs
    }

    fn find_upstream_blocks(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let graph = self.context.graph;
        let is_read =
            move |&other: &NodeId| other != node && graph.block(other).is_some() && !graph.is_mode(other, Mode::Action);
        graph.find_transitive_dependencies(vec![node]).into_iter().filter(is_read)
    }

    /// What configures a block's provider, and what picks an instance of it.
    pub(super) fn provider_needs(&self, block: &ResourceBlock) -> Vec<NodeId> {
        let graph = self.context.graph;
        let mut needs: Vec<NodeId> = graph.provider_nodes.get(&block.provider).copied().into_iter().collect();
        if let Some(key) = block.provider_key {
            let edges = graph.nodes[block.node].edges.iter();
            let picks_key =
                |edge: &&Edge| edge.kind == EdgeKind::Repetition || graph.nodes[edge.to].kind == NodeKind::Start;
            needs.extend(
                edges.filter(picks_key).map(|edge| edge.to).chain(graph.used_within(block.node, key.expr.span)),
            );
        }
        needs
    }

    fn compute(&self, node: NodeId) -> NodeResult {
        match self.context.graph.nodes[node].kind {
            NodeKind::Import(index) if self.options.mode == PlanMode::Normal => self.collect_imports(node, index),
            NodeKind::Start if self.options.mode != PlanMode::Normal => {
                self.context.start_module_as_stored(node, &self.plan.borrow().prior_state)
            }
            _ => self.context.compute(node),
        }
    }

    pub(super) fn build_instance_filter(&self, node: NodeId) -> impl Fn(&AbsInstance) -> bool {
        let graph = self.context.graph;
        let test = graph.block(node).map(|block| self.selection.instances_of(graph, &block.addr));
        move |addr| self.options.mode == PlanMode::Destroy || test.as_ref().is_some_and(|test| test(addr))
    }
}
