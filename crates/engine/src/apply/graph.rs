//! The graph that an apply runs: the static nodes, and a node for each operation. Reads a plan; never calls a provider.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, Key, Mode, ModuleInstance};
use terrane_plan::{Action, Plan, PlanMode, ResourceChange};
use terrane_state::Object;

use super::order::OrderError;
use crate::context::Checks;
use crate::dag::{Dag, NodeId};
use crate::graph::{EdgeKind, Graph, MutualReferences, NodeKind, ResourceBlock};
use crate::plan::{DestroyConfig, collect_deferred_dependencies};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Only orders other nodes.
    Join,
    /// A node of the static graph. A resource's comes after all of its operations.
    Compute,
    /// Returns a resource its instances and their values so far.
    Load(NodeId),
    /// Creates, updates or reads. Each of these holds a change's index in the plan.
    Write(usize),
    /// Destroys or forgets.
    Destroy(usize),
    /// Runs an action, by its index in the plan's invocations.
    Invoke(usize),
    /// Takes a data source out of the state, as a destroy does.
    DropData(usize),
}

pub struct ApplyGraph<'p> {
    pub dag: Dag,
    tasks: Vec<Task>,
    /// For each block, its changes other than the removal of objects, by module instance and key.
    pub changes: FxHashMap<NodeId, BTreeMap<(&'p ModuleInstance, &'p Key), usize>>,
    pub stored_data: Vec<AbsInstance>,
    /// The blocks whose conditions were evaluated while planning.
    pub checked: FxHashSet<NodeId>,
    pub(super) writes: FxHashMap<usize, NodeId>,
    pub(super) destroys: BTreeMap<usize, NodeId>,
}

fn writes(change: &ResourceChange) -> bool {
    change.action.creates() || matches!(change.action, Action::Update | Action::Read)
}

impl<'p> ApplyGraph<'p> {
    pub fn task(&self, node: NodeId) -> Task {
        self.tasks[node]
    }

    /// `None` for a node that only orders others.
    pub(super) fn describe(&self, graph: &Graph, plan: &Plan, node: NodeId) -> Option<String> {
        match self.task(node) {
            Task::Write(index) => Some(plan.changes[index].addr.to_string()),
            Task::Invoke(index) => Some(plan.invocations[index].addr.to_string()),
            Task::Destroy(index) => Some(format!("{} (destroy)", plan.changes[index].addr)),
            _ => graph.describe(node),
        }
    }

    pub(super) fn add(&mut self, task: Task, needs: Vec<NodeId>) -> NodeId {
        self.tasks.push(task);
        self.dag.dependencies.push(needs);
        self.tasks.len() - 1
    }

    /// Fails if the operations cannot be put in any order.
    pub fn new(graph: &Graph, plan: &'p Plan) -> Result<ApplyGraph<'p>, OrderError> {
        let evaluated: FxHashSet<&str> =
            plan.checks.iter().filter(|c| c.objects.is_some()).map(|c| c.config_addr.as_str()).collect();
        let is_checked =
            |&node: &NodeId| Checks::has_conditions(graph, node) && evaluated.contains(graph.name(node).as_str());
        let mut steps = ApplyGraph {
            dag: graph.dag.clone(),
            tasks: vec![Task::Join; graph.nodes.len()],
            changes: FxHashMap::default(),
            stored_data: Vec::new(),
            checked: (0..graph.nodes.len()).filter(is_checked).collect(),
            writes: FxHashMap::default(),
            destroys: BTreeMap::new(),
        };
        let mut required_nodes: Vec<NodeId> = graph.id(0, NodeKind::Start).into_iter().collect();
        steps.add_operations(graph, plan, &mut required_nodes);
        let is_active = steps.activate(graph, plan, required_nodes);
        steps.wire_resources(graph, plan, &is_active);
        steps.wire_actions(graph, plan);
        steps.order_destroys(graph, plan)?;
        Ok(steps)
    }

    fn add_operations(&mut self, graph: &Graph, plan: &'p Plan, required_nodes: &mut Vec<NodeId>) {
        let deferred_dependencies = collect_deferred_dependencies(plan);
        for (index, change) in plan.changes.iter().enumerate() {
            let addr = change.addr.config();
            let block = graph.block_at(&addr);
            if let Some(block) = block.filter(|_| writes(change) || change.action == Action::NoOp) {
                self.changes.entry(block.node).or_default().insert((&change.addr.module, &change.addr.key), index);
            }
            if writes(change) {
                let node = self.add(Task::Write(index), Vec::new());
                self.writes.insert(index, node);
            }
            let is_deferred =
                change.action == Action::CreateThenDelete && deferred_dependencies.contains(addr.to_string().as_str());
            if (change.action.deletes() || change.action == Action::Forget) && !is_deferred {
                let mut needs: Vec<NodeId> = graph.id(0, NodeKind::Start).into_iter().collect();
                needs.extend(graph.provider_nodes.get(&change.provider).filter(|_| change.action != Action::Forget));
                needs.extend(uncaptured(graph, plan, change));
                required_nodes.extend(&needs);
                let node = self.add(Task::Destroy(index), needs);
                self.destroys.insert(index, node);
            }
        }
    }

    /// Decides which static nodes are computed. The others stay only for the order that they pass on.
    fn activate(&mut self, graph: &Graph, plan: &Plan, mut required_nodes: Vec<NodeId>) -> Vec<bool> {
        let has_writes = |node: &NodeId| {
            self.changes.get(node).is_some_and(|changes| changes.values().any(|index| self.writes.contains_key(index)))
        };
        let evaluated: FxHashSet<NodeId> = self
            .changes
            .keys()
            .copied()
            .filter(has_writes)
            .chain(self.checked.iter().copied())
            .chain(plan.invocations.iter().filter_map(|found| Some(graph.block_at(&found.addr.config())?.node)))
            .collect();
        let capturing =
            graph.blocks().filter(|block| !block.bound.captured.is_empty() && self.changes.contains_key(&block.node));
        let outputs = plan.outputs.iter().filter(|change| change.action != Action::Delete);
        required_nodes.extend(
            outputs.filter_map(|change| {
                graph.id(0, NodeKind::Output(graph.module(0).outputs.get_index_of(&change.name)?))
            }),
        );
        required_nodes.extend(&evaluated);
        let mut dag =
            graph.value_dag(|block| block.addr.resource.mode == Mode::Ephemeral || evaluated.contains(&block.node));
        for block in capturing {
            required_nodes.extend(graph.id(graph.nodes[block.node].module, NodeKind::Capture(block.index)));
            dag.dependencies[block.node].extend(repetition_needs(graph, block));
        }
        let is_active = dag.closure(required_nodes);
        (0..is_active.len()).filter(|&node| is_active[node]).for_each(|node| self.tasks[node] = Task::Compute);
        is_active
    }

    /// An operation waits for the resources that its block names in the same module instance only, and for one
    /// instance only if that is named by a literal key. Joins keep the number of edges linear.
    fn wire_resources(&mut self, graph: &Graph, plan: &'p Plan, is_active: &[bool]) {
        let mut busy: FxHashMap<usize, FxHashSet<&ModuleInstance>> = FxHashMap::default();
        let mut operations: FxHashMap<(NodeId, &ModuleInstance), Vec<NodeId>> = FxHashMap::default();
        for (&node, changes) in &self.changes {
            for ((module, _), operation) in
                changes.iter().filter_map(|(key, index)| Some((key, self.writes.get(index)?)))
            {
                busy.entry(graph.nodes[node].module).or_default().insert(module);
                operations.entry((node, module)).or_default().push(*operation);
            }
        }
        let everything = self.after_all_changes(plan);
        let mut finished: FxHashMap<(NodeId, &ModuleInstance), NodeId> = FxHashMap::default();
        for &node in &graph.order {
            if matches!(graph.nodes[node].kind, NodeKind::Check(_)) {
                self.dag.dependencies[node].push(everything);
            }
            let Some(block) =
                graph.block(node).filter(|block| matches!(block.addr.resource.mode, Mode::Managed | Mode::Data))
            else {
                continue;
            };
            let module = graph.nodes[node].module;
            let start = graph.id(module, NodeKind::Start);
            let task = if is_active[node] { Task::Load(node) } else { Task::Join };
            let load = self.add(task, repetition_needs(graph, block).chain(start).collect());
            let is_sibling = |other: NodeId| graph.block(other).is_some() && !graph.is_mode(other, Mode::Ephemeral);
            let mut shared: Vec<NodeId> =
                graph.dag.dependencies[node].iter().copied().filter(|&other| !is_sibling(other)).collect();
            shared.push(load);
            shared.extend(block.config.check.as_ref().map(|_| everything));
            let ready = self.add(Task::Join, shared);
            self.dag.dependencies[node].push(ready);
            let self_referenced_keys = block.self_referenced_keys();
            let mutual_references = block.find_mutual_references();
            for &instance in busy.get(&module).into_iter().flatten() {
                let needs = graph.nodes[node].edges.iter().filter(|edge| is_sibling(edge.to)).map(|edge| {
                    let keyed = edge
                        .part
                        .as_deref()
                        .filter(|(key, _)| !key.is_none())
                        .and_then(|(key, _)| self.writes.get(self.changes.get(&edge.to)?.get(&(instance, key))?));
                    *keyed.or(finished.get(&(edge.to, instance))).unwrap_or(&edge.to)
                });
                let needs = needs.chain([ready]).collect();
                let begin = self.add(Task::Join, needs);
                let own = operations.remove(&(node, instance)).unwrap_or_default();
                own.iter().for_each(|&operation| self.dag.dependencies[operation].push(begin));
                self.lead(node, instance, &self_referenced_keys, &own);
                if let Some(references) = &mutual_references {
                    self.link_mutual_references(plan, &own, references);
                }
                // The block's own node checks the conditions of what is unchanged, so dependents have to wait for that.
                let is_checked_later = self.checked.contains(&node) && self.has_unchanged(node, instance, own.len());
                let end = if own.is_empty() { begin } else { self.add(Task::Join, own) };
                self.dag.dependencies[node].push(end);
                finished.insert((node, instance), if is_checked_later { node } else { end });
            }
        }
    }

    /// Puts the operations of the instances with the keys `self_referenced_keys` before the rest of `operations`.
    fn lead(&mut self, block: NodeId, module: &ModuleInstance, self_referenced_keys: &[Key], operations: &[NodeId]) {
        let write = |key| self.writes.get(self.changes.get(&block)?.get(&(module, key))?).copied();
        let self_referenced_keys: Vec<NodeId> = self_referenced_keys.iter().filter_map(write).collect();
        for &operation in operations {
            self.dag.dependencies[operation]
                .extend(self_referenced_keys.iter().take_while(|&&referenced| referenced != operation));
        }
    }

    /// Links the created instances among `operations` that need each other into a cycle, if there are two or more.
    fn link_mutual_references(&mut self, plan: &Plan, operations: &[NodeId], references: &MutualReferences) {
        let is_member = |&node: &NodeId| {
            let Task::Write(index) = self.task(node) else { return false };
            let change = &plan.changes[index];
            change.action.creates()
                && match references {
                    MutualReferences::All => true,
                    MutualReferences::Keys(keys) => keys.contains(&change.addr.key),
                }
        };
        let members: Vec<NodeId> = operations.iter().copied().filter(is_member).collect();
        for &[first, second] in members.array_windows() {
            self.dag.dependencies[first].push(second);
            self.dag.dependencies[second].push(first);
        }
    }

    /// A data source that was read while planning has no change at all.
    fn has_unchanged(&self, block: NodeId, module: &ModuleInstance, writes: usize) -> bool {
        let changes = self.changes.get(&block).into_iter().flat_map(|changes| changes.range((module, &Key::None)..));
        writes == 0 || changes.take_while(|((other, _), _)| *other == module).count() > writes
    }

    /// Checks are about what the apply leaves behind.
    fn after_all_changes(&mut self, plan: &Plan) -> NodeId {
        let is_managed = |(index, _): &(&usize, &NodeId)| plan.changes[**index].addr.resource.mode == Mode::Managed;
        let operations = self.writes.iter().chain(&self.destroys).filter(is_managed).map(|(_, &node)| node);
        let needs = if plan.options.mode == PlanMode::Normal { operations.collect() } else { Vec::new() };
        self.add(Task::Join, needs)
    }
}

fn repetition_needs<'g>(graph: &'g Graph, block: &ResourceBlock) -> impl Iterator<Item = NodeId> + use<'g> {
    let is_for_each = matches!(block.config.repetition, terrane_config::Repetition::ForEach(_));
    graph.nodes[block.node]
        .edges
        .iter()
        .filter(move |edge| is_for_each && edge.kind == EdgeKind::Repetition)
        .map(|edge| edge.to)
}

/// What a destroy-time provisioner takes from this run, which is only what is ephemeral.
fn uncaptured(graph: &Graph, plan: &Plan, change: &ResourceChange) -> Vec<NodeId> {
    let runs = change.deposed.is_none() && matches!(change.action, Action::Delete | Action::DeleteThenCreate);
    let object = plan.prior_state.instance(&change.addr).and_then(|instance| instance.current.as_ref());
    let needs = |object: &Arc<Object>| {
        Some(DestroyConfig::find(graph, &change.addr.config())?.needs(graph, &change.addr.key, object))
    };
    object.filter(|_| runs).and_then(needs).unwrap_or_default()
}
