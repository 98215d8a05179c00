//! Orders destroys among themselves and against creates and updates, by their stored dependencies.
//!
//! Where B depends on A: B is destroyed before A is destroyed, created or updated, and A is destroyed before B is
//! created or updated. `create_before_destroy` turns a destroy's edges to creates and updates around.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, Mode, ModuleInstance, ModulePath, ProviderConfigAddr};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Action, Plan, PlanMode, Reason, ResourceChange};
use terrane_value::Str;

use super::graph::{ApplyGraph, Task};
use crate::dag::NodeId;
use crate::graph::{Graph, NodeKind, cycle_error};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Role {
    Write,
    Destroy,
    LateDestroy,
}

const ROLES: [Role; 3] = [Role::Write, Role::Destroy, Role::LateDestroy];

/// Operations between two joins, so that one edge orders them all.
#[derive(Clone, Copy)]
struct Stage {
    begin: NodeId,
    end: NodeId,
}

struct Operation<'p> {
    node: NodeId,
    role: Role,
    addr: &'p AbsInstance,
    provider: &'p ProviderConfigAddr,
    dependencies: Arc<[Str]>,
}

/// Why an edge may be dropped if it closes a cycle. Edges are dropped in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OptionalKind {
    /// Orders a read or the end of a module after a destroy, which no stored dependency requires.
    Unstored,
    /// Orders a create-before-destroy deletion after the write of its dependency.
    LateDestroy,
    CrossProvider,
}

struct Optional {
    kind: OptionalKind,
    node: NodeId,
    needs: NodeId,
}

/// The operations of one block, all together and by module instance.
struct Stages<'p> {
    module: ModulePath,
    provider: &'p ProviderConfigAddr,
    by_role: FxHashMap<(Option<&'p ModuleInstance>, Role), Stage>,
}

/// Why the operations of a plan have no valid order.
pub enum OrderError {
    Cycle {
        errors: Diagnostics,
        /// The changes to which `create_before_destroy` could spread.
        create_before_destroy_candidates: Vec<usize>,
    },
    /// A data source that failed while planning cannot be read before every destroy.
    DestroyBeforeRetriedRead,
}

impl OrderError {
    pub fn into_diagnostics(self) -> Diagnostics {
        match self {
            OrderError::Cycle { errors, .. } => errors,
            OrderError::DestroyBeforeRetriedRead => Diagnostic::error("Invalid plan")
                .detail("It destroys an object before it retries a data source that failed.")
                .into(),
        }
    }
}

/// Makes sure that a plan's operations have an order. Where they have none because `create_before_destroy` has not
/// reached what an old object depended on, it spreads there, as it does to what the configuration depends on.
pub fn propagate_create_before_destroy(graph: &Graph, plan: &mut Plan) -> Result<(), OrderError> {
    while let Some(error) = ApplyGraph::new(graph, plan).err() {
        let OrderError::Cycle { create_before_destroy_candidates, .. } = &error else { return Err(error) };
        if create_before_destroy_candidates.is_empty() {
            return Err(error);
        }
        for &index in create_before_destroy_candidates {
            let change = &mut plan.changes[index];
            if change.action == Action::DeleteThenCreate {
                change.action = Action::CreateThenDelete;
            }
            let Some(object) = plan.prior_state.get_current_mut(&change.addr) else { return Err(error) };
            Arc::make_mut(object).create_before_destroy = true;
        }
    }
    Ok(())
}

impl ApplyGraph<'_> {
    /// False if the operations follow the static graph alone, which has no cycles.
    pub fn may_have_cycles(graph: &Graph, plan: &Plan) -> bool {
        !plan.invocations.is_empty()
            || plan.changes.iter().any(|change| change.action.deletes() || change.action == Action::Forget)
            || graph.blocks().any(|block| block.find_mutual_references().is_some())
    }

    pub(super) fn order_destroys(&mut self, graph: &Graph, plan: &Plan) -> Result<(), OrderError> {
        let stored_data = self.destroyed_data(plan);
        if stored_data.is_empty() && !ApplyGraph::may_have_cycles(graph, plan) {
            return Ok(());
        }
        let mut operations = self.operations(graph, plan);
        for (index, (addr, provider)) in stored_data.iter().enumerate() {
            let node = self.add(Task::DropData(index), Vec::new());
            operations.push(Operation { node, role: Role::Destroy, addr, provider, dependencies: Arc::default() });
        }
        let stages = self.stages(&operations);
        let mut optional = self.connect(&operations, &stages, plan.options.mode == PlanMode::Destroy);
        self.order_reads_after_destroys(graph, plan, &stages, &mut optional);
        self.order_module_ends_after_destroys(graph, &operations, &mut optional);
        self.stored_data = stored_data.iter().map(|(addr, _)| addr.clone()).collect();
        self.break_cycles(&optional).map_err(|cycles| OrderError::Cycle {
            errors: cycles.iter().map(|cycle| self.explain(graph, plan, cycle)).collect(),
            create_before_destroy_candidates: cycles
                .iter()
                .flat_map(|cycle| self.create_before_destroy_candidates(&operations, cycle))
                .collect(),
        })?;
        self.order_destroys_after_retried_reads(plan)
    }

    /// A data source sees its dependencies without the instances that the plan deletes.
    fn order_reads_after_destroys(
        &mut self,
        graph: &Graph,
        plan: &Plan,
        stages: &FxHashMap<Str, Stages>,
        optional: &mut Vec<Optional>,
    ) {
        let mut reads: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
        for (index, change) in plan.changes.iter().enumerate().filter(|(_, change)| change.action == Action::Read) {
            reads.entry(change.addr.whole()).or_default().extend(self.writes.get(&index));
        }
        for (addr, nodes) in reads {
            let Some(block) = graph.block_at(&addr.config()) else { continue };
            let node = self.stage(&nodes).begin;
            for other in block.dependencies.iter().filter_map(|name| stages.get(name)) {
                let module = (other.module == block.addr.module).then_some(&addr.module);
                if let Some(stage) = other.by_role.get(&(module, Role::Destroy)) {
                    self.dag.dependencies[node].push(stage.end);
                    optional.push(Optional { kind: OptionalKind::Unstored, node, needs: stage.end });
                }
            }
        }
    }

    /// What depends on a whole module also waits for the objects whose blocks were removed from it.
    fn order_module_ends_after_destroys(
        &mut self,
        graph: &Graph,
        operations: &[Operation],
        optional: &mut Vec<Optional>,
    ) {
        for operation in operations.iter().filter(|it| it.role == Role::Destroy && !it.addr.module.is_root()) {
            let addr = operation.addr.config();
            let module = graph.modules_along(&addr.module).pop().filter(|&module| module != 0);
            if graph.block_at(&addr).is_none()
                && let Some(node) = module.and_then(|module| graph.id(module, NodeKind::End))
            {
                self.dag.dependencies[node].push(operation.node);
                optional.push(Optional { kind: OptionalKind::Unstored, node, needs: operation.node });
            }
        }
    }

    /// A data source that failed while planning may fail again, and by then nothing must have been destroyed.
    fn order_destroys_after_retried_reads(&mut self, plan: &Plan) -> Result<(), OrderError> {
        let is_retried = |index: usize| matches!(plan.changes[index].reason, Some(Reason::ReadBecauseNotYetCreated(_)));
        let reads: Vec<NodeId> =
            self.writes.iter().filter(|(index, _)| is_retried(**index)).map(|(_, &node)| node).collect();
        if reads.is_empty() {
            return Ok(());
        }
        let after_reads = self.add(Task::Join, reads);
        for (_, &node) in self.destroys.iter().filter(|(index, _)| plan.changes[**index].action.deletes()) {
            self.dag.dependencies[node].push(after_reads);
        }
        self.dag.order().map(drop).map_err(|_| OrderError::DestroyBeforeRetriedRead)
    }

    /// The destroys in a cycle that come first though they must wait for one that comes last.
    fn create_before_destroy_candidates(&self, operations: &[Operation], cycle: &[NodeId]) -> Vec<usize> {
        let cycle: FxHashSet<&NodeId> = cycle.iter().collect();
        let members =
            |role: Role| operations.iter().filter(|op| cycle.contains(&op.node)).filter(move |op| op.role == role);
        let needed_late: FxHashSet<&str> =
            members(Role::LateDestroy).flat_map(|op| op.dependencies.iter().map(Str::as_str)).collect();
        let early = members(Role::Destroy).filter(|op| needed_late.contains(op.addr.config().to_string().as_str()));
        early.filter_map(|op| if let Task::Destroy(index) = self.task(op.node) { Some(index) } else { None }).collect()
    }

    /// In a destroy, the data sources that leave the state.
    fn destroyed_data<'p>(&self, plan: &'p Plan) -> Vec<(AbsInstance, &'p ProviderConfigAddr)> {
        let selects = crate::plan::build_selection_filter(&plan.options);
        let data = plan.prior_state.instances().filter(|(addr, ..)| addr.resource.mode == Mode::Data);
        let pending_deletions = data.filter(|(addr, ..)| plan.options.mode == PlanMode::Destroy && selects(addr));
        pending_deletions.map(|(addr, resource, _)| (addr, &resource.provider)).collect()
    }

    /// Also puts each instance's own create and destroys in order.
    fn operations<'p>(&mut self, graph: &Graph, plan: &'p Plan) -> Vec<Operation<'p>> {
        let (mut operations, mut write): (Vec<Operation>, Option<(&AbsInstance, NodeId)>) = (Vec::new(), None);
        for (index, change) in plan.changes.iter().enumerate() {
            let ResourceChange { addr, provider, .. } = change;
            let object = plan.prior_state.instance(addr).and_then(|instance| instance.object(change.deposed.as_ref()));
            let dependencies = match object.filter(|_| addr.resource.mode == Mode::Managed) {
                Some(object) => object.dependencies.clone(),
                None => graph.block_at(&addr.config()).map(|block| block.dependencies.clone()).unwrap_or_default(),
            };
            if let Some(&node) = self.writes.get(&index).filter(|_| addr.resource.mode == Mode::Managed) {
                write = Some((addr, node));
                operations.push(Operation {
                    node,
                    role: Role::Write,
                    addr,
                    provider,
                    dependencies: dependencies.clone(),
                });
            }
            let Some(&node) = self.destroys.get(&index) else { continue };
            let is_late = match change.action {
                Action::DeleteThenCreate => false,
                Action::CreateThenDelete => true,
                _ => change.deposed.is_some() || object.is_some_and(|object| object.create_before_destroy),
            };
            match write.filter(|(written, _)| *written == addr) {
                Some((_, write)) if is_late => self.dag.dependencies[node].push(write),
                Some((_, write)) => self.dag.dependencies[write].push(node),
                None => {}
            }
            operations.push(Operation {
                node,
                role: if is_late { Role::LateDestroy } else { Role::Destroy },
                addr,
                provider,
                dependencies,
            });
        }
        operations
    }

    fn stage(&mut self, members: &[NodeId]) -> Stage {
        if let &[only] = members {
            return Stage { begin: only, end: only };
        }
        let begin = self.add(Task::Join, Vec::new());
        members.iter().for_each(|&member| self.dag.dependencies[member].push(begin));
        Stage { begin, end: self.add(Task::Join, members.to_vec()) }
    }

    fn stages<'p>(&mut self, operations: &[Operation<'p>]) -> FxHashMap<Str, Stages<'p>> {
        let mut members: BTreeMap<_, (&ProviderConfigAddr, Vec<NodeId>)> = BTreeMap::new();
        for Operation { node, role, addr, provider, .. } in operations {
            for module in [None, Some(&addr.module)] {
                members.entry((addr.config(), module, *role)).or_insert((provider, Vec::new())).1.push(*node);
            }
        }
        let mut stages: FxHashMap<Str, Stages> = FxHashMap::default();
        for ((addr, module, role), (provider, nodes)) in members {
            let stage = self.stage(&nodes);
            let new = || Stages { module: addr.module.clone(), provider, by_role: FxHashMap::default() };
            stages.entry(addr.to_string().into()).or_insert_with(new).by_role.insert((module, role), stage);
        }
        stages
    }

    fn connect(
        &mut self,
        operations: &[Operation],
        stages: &FxHashMap<Str, Stages>,
        is_full_destroy: bool,
    ) -> Vec<Optional> {
        let mut optional = Vec::new();
        let mut groups: BTreeMap<_, (&Operation, Vec<NodeId>)> = BTreeMap::new();
        for operation in operations.iter().filter(|operation| !operation.dependencies.is_empty()) {
            let key = (&operation.addr.module, &operation.addr.resource, operation.role, &operation.dependencies);
            groups.entry(key).or_insert((operation, Vec::new())).1.push(operation.node);
        }
        for (dependent, nodes) in groups.into_values() {
            let (own, addr) = (self.stage(&nodes), dependent.addr.config());
            let own_name = addr.to_string();
            for other in
                dependent.dependencies.iter().filter(|name| **name != own_name).filter_map(|name| stages.get(name))
            {
                let module = (other.module == addr.module).then_some(&dependent.addr.module);
                for (role, stage) in
                    ROLES.into_iter().filter_map(|role| Some((role, other.by_role.get(&(module, role))?)))
                {
                    let dependent_goes_first = match (dependent.role, role) {
                        (Role::Write, Role::Write) => continue,
                        (Role::Write, Role::Destroy) | (Role::LateDestroy, Role::Write) => false,
                        _ => true,
                    };
                    let (node, needs) =
                        if dependent_goes_first { (stage.begin, own.end) } else { (own.begin, stage.end) };
                    self.dag.dependencies[node].push(needs);
                    // Nothing is harmed if an object that is on its way out goes before its dependency is written.
                    if (dependent.role, role) == (Role::LateDestroy, Role::Write) {
                        optional.push(Optional { kind: OptionalKind::LateDestroy, node, needs });
                    } else if other.provider != dependent.provider && !is_full_destroy {
                        optional.push(Optional { kind: OptionalKind::CrossProvider, node, needs });
                    }
                }
            }
        }
        optional
    }

    fn break_cycles(&mut self, optional: &[Optional]) -> Result<(), Vec<Vec<NodeId>>> {
        for kind in [OptionalKind::Unstored, OptionalKind::LateDestroy, OptionalKind::CrossProvider] {
            let Err(cycles) = self.dag.order() else { return Ok(()) };
            let cycle_of: FxHashMap<NodeId, usize> =
                cycles.iter().enumerate().flat_map(|(i, cycle)| cycle.iter().map(move |&node| (node, i))).collect();
            for edge in optional.iter().filter(|edge| edge.kind == kind) {
                if cycle_of.get(&edge.node).is_some_and(|cycle| cycle_of.get(&edge.needs) == Some(cycle)) {
                    self.dag.dependencies[edge.node].retain(|&other| other != edge.needs);
                }
            }
        }
        self.dag.order().map(drop)
    }

    fn explain(&self, graph: &Graph, plan: &Plan, cycle: &[NodeId]) -> Diagnostic {
        let has_action = cycle.iter().any(|&node| matches!(self.task(node), Task::Invoke(_)));
        cycle_error(cycle.iter().filter_map(|&node| self.describe(graph, plan, node)).collect()).help(
            match has_action {
                true => "An action that runs before a change cannot refer to that resource, or to what depends on it.",
                false => "Apply part of the change first, with -target.",
            },
        )
    }
}
