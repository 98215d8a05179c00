//! Ensures that no object is destroyed while an object that depends on it is deferred.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, ConfigResource, ProviderConfigAddr};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Action, DeferredReason, Plan, Reason};
use terrane_schema::Block;
use terrane_state::is_identifying_attribute;
use terrane_value::{Str, Value};

use super::Planner;
use super::deletion::PendingDeletion;
use super::refresh::PriorObject;
use crate::context::{Deferral, NodeError};
use crate::dag::NodeId;
use crate::graph::{EdgeKind, NodeKind, ResourceBlock};

const MAX_LISTED_DEPENDENTS: usize = 10;

/// What a round has to apply, and therefore cannot defer.
struct RoundScope {
    /// The nodes whose unknown values cause deferrals.
    unknown_sources: BTreeSet<NodeId>,
    required_nodes: FxHashSet<NodeId>,
}

/// The names of the blocks that the stored objects of deferred blocks depend on, directly or indirectly.
pub fn collect_deferred_dependencies(plan: &Plan) -> FxHashSet<Str> {
    let mut dependencies = FxHashSet::default();
    if plan.deferred.is_empty() {
        return dependencies;
    }
    let mut lists_by_block: FxHashMap<Str, FxHashSet<&[Str]>> = FxHashMap::default();
    for (addr, resource) in &plan.prior_state.resources {
        let objects = resource.instances.values().flat_map(|instance| instance.objects());
        let lists = lists_by_block.entry(addr.config().to_string().into()).or_default();
        lists.extend(objects.map(|(_, object)| &*object.dependencies));
    }
    let mut stack: Vec<Str> = plan.deferred.iter().map(|entry| entry.addr.config().to_string().into()).collect();
    while let Some(name) = stack.pop() {
        for dependency in lists_by_block.remove(&name).into_iter().flatten().flatten() {
            if dependencies.insert(dependency.clone()) {
                stack.push(dependency.clone());
            }
        }
    }
    dependencies
}

/// The deferral of a block in `PlanConstraints::deferred_blocks`.
pub fn defer_replacement(node: NodeId) -> NodeError {
    let reason = DeferredReason::DeferredPrereq;
    NodeError::Deferred(Rc::new(Deferral {
        reason,
        node,
        subject: "replacement".to_owned(),
        errors: Diagnostics::new(),
    }))
}

/// Destroying such an object only edits the state, so its replacement can safely be created first.
fn is_state_only(block: &ResourceBlock) -> bool {
    block.provider.source.is_builtin() && !block.bound.provisioners.iter().any(|provisioner| provisioner.on_destroy)
}

/// The arguments by which an API names an object, such as `name` or `filename`. `None` if none is known.
fn collect_names(
    addr: &AbsInstance,
    provider: &ProviderConfigAddr,
    schema: &Block,
    object: &Value,
) -> Option<ObjectNames> {
    let is_argument = |name: &Str| name != "id" && schema.attributes.get(name).is_some_and(|it| !it.is_read_only());
    let attributes = object.as_dict()?.iter().filter(|(name, _)| is_identifying_attribute(name) && is_argument(name));
    let strings = attributes.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
    let names: Vec<(Str, Str)> = strings.collect();
    (!names.is_empty()).then(|| (provider.clone(), addr.resource.type_name.clone(), names))
}

type ObjectNames = (ProviderConfigAddr, Str, Vec<(Str, Str)>);

impl Planner<'_> {
    /// Removes from `deletions` those that have to wait for a later round. Every change that must not precede one of
    /// them, and every destroy-first replacement that would have to wait, is reordered, deferred or rejected.
    pub(super) fn defer_deletions(&self, deletions: &mut Vec<PendingDeletion>) {
        if self.deferrals.borrow().is_empty() {
            return;
        }
        let explanation = "a deferred import may name one of its objects";
        let mut deferred = self.defer_deletes(deletions, explanation, self.match_deferred_imports());
        let dependencies = collect_deferred_dependencies(&self.plan.borrow());
        let is_dependency = |addr: &ConfigResource| dependencies.contains(addr.to_string().as_str());
        let explanation = "its objects are destroyed only after the deferred ones that depend on them";
        deferred.extend(self.defer_deletes(deletions, explanation, is_dependency));

        let scope = self.compute_round_scope();
        for (block, deleted) in self.find_changes_after_deletions(&deferred) {
            self.defer_or_reject(&scope, block, || reject_change_before_deletion(block, deleted));
        }
        let replaced = deletions.iter().filter(|deletion| deletion.action == Action::DeleteThenCreate);
        let replaced: BTreeSet<ConfigResource> = replaced.map(|deletion| deletion.prior.addr.config()).collect();
        let reordered = self.resolve_replacements(&scope, replaced.into_iter().filter(is_dependency));
        let reorder = |addr: &AbsInstance, action: &mut Action| {
            if *action == Action::DeleteThenCreate && reordered.contains(&addr.config()) {
                *action = Action::CreateThenDelete;
            }
        };
        for deletion in deletions {
            reorder(&deletion.prior.addr, &mut deletion.action);
        }
        for change in &mut self.plan.borrow_mut().changes {
            reorder(&change.addr, &mut change.action);
        }
    }

    fn defer_deletes(
        &self,
        deletions: &mut Vec<PendingDeletion>,
        explanation: &str,
        filter: impl Fn(&ConfigResource) -> bool,
    ) -> Vec<PendingDeletion> {
        let mut listed: FxHashSet<ConfigResource> =
            self.plan.borrow().deferred.iter().map(|entry| entry.addr.config()).collect();
        let is_deferred = |it: &mut PendingDeletion| it.action == Action::Delete && filter(&it.prior.addr.config());
        let deferred: Vec<PendingDeletion> = deletions.extract_if(.., is_deferred).collect();
        for deletion in &deferred {
            if let Err(node_error) = self.check_deletion_protection(deletion) {
                self.context.report(node_error.into_errors());
            }
            let addr = deletion.prior.addr.config();
            if listed.insert(addr.clone()) {
                let provider = &deletion.prior.provider.source;
                self.list_deferred(&addr, provider, DeferredReason::DeferredPrereq, explanation.to_owned());
            }
        }
        deferred
    }

    /// The blocks with a change that has to follow one of `deletions`, each with the deleted address: a read that waits
    /// for it, or a create of an object with the same name, which the later delete would remove.
    fn find_changes_after_deletions<'d>(
        &self,
        deletions: &'d [PendingDeletion],
    ) -> Vec<(&ResourceBlock<'_>, &'d AbsInstance)> {
        let graph = self.context.graph;
        let mut deleted_by_names = FxHashMap::default();
        let mut deleted_by_node = FxHashMap::default();
        for PriorObject { addr, provider, schema, remote, .. } in deletions.iter().map(|deletion| &deletion.prior) {
            deleted_by_names
                .extend(collect_names(addr, provider, &schema.block, &remote.value).map(|names| (names, addr)));
            let module_end = || graph.id(graph.modules_along(&addr.module.path()).pop()?, NodeKind::End);
            let node = graph.block_at(&addr.config()).map(|block| block.node).or_else(module_end);
            deleted_by_node.extend(node.map(|node| (node, addr)));
        }
        let mut deleted_by_block = BTreeMap::new();
        for change in self.plan.borrow().changes.iter().filter(|_| !deletions.is_empty()) {
            let Some(block) = graph.block_at(&change.addr.config()) else { continue };
            if change.action == Action::Read && block.config.check.is_none() {
                deleted_by_block.entry(block.node).or_insert_with(|| {
                    graph.read_waits_for(block).iter().find_map(|node| deleted_by_node.get(node).copied())
                });
            } else if change.action.creates()
                && let Some(names) =
                    collect_names(&change.addr, &change.provider, &block.bound.schema.block, &change.after)
                && let Some(&deleted) = deleted_by_names.get(&names)
            {
                deleted_by_block.insert(block.node, Some(deleted));
            }
        }
        deleted_by_block.into_iter().filter_map(|(node, deleted)| graph.block(node).zip(deleted)).collect()
    }

    /// Returns the blocks that are replaced create-first instead.
    fn resolve_replacements(
        &self,
        scope: &RoundScope,
        replaced: impl Iterator<Item = ConfigResource>,
    ) -> FxHashSet<ConfigResource> {
        let mut reordered = FxHashSet::default();
        for block in replaced.filter_map(|addr| self.context.graph.block_at(&addr)) {
            let dependents = self.find_deferred_dependents(block);
            let is_protected =
                |(dependent, addr): &(&ResourceBlock, _)| self.check_protection(dependent, addr).is_err();
            if is_state_only(block) && !dependents.iter().any(is_protected) {
                reordered.insert(block.addr.clone());
            } else {
                self.defer_or_reject(scope, block, || reject_replacement(block, dependents.iter().map(|(it, _)| *it)));
            }
        }
        reordered
    }

    /// Defers `block` in the next attempt, unless this round has to apply it.
    fn defer_or_reject(&self, scope: &RoundScope, block: &ResourceBlock, reject: impl FnOnce() -> Diagnostic) {
        if scope.required_nodes.contains(&block.node) {
            return self.context.report(reject());
        }
        let mut constraints = self.next_constraints.borrow_mut();
        constraints.deferred_blocks.insert(block.node);
        constraints.unknown_sources.clone_from(&scope.unknown_sources);
    }

    fn compute_round_scope(&self) -> RoundScope {
        let graph = self.context.graph;
        let mut unknown_sources = self.constraints.unknown_sources.clone();
        for deferral in self.deferrals.borrow().values() {
            if deferral.reason == DeferredReason::InstanceCountUnknown {
                let edges = graph.nodes[deferral.node].edges.iter();
                unknown_sources.extend(edges.filter(|edge| edge.kind == EdgeKind::Repetition).map(|edge| edge.to));
            } else if !self.constraints.deferred_blocks.contains(&deferral.node) {
                unknown_sources.insert(deferral.node);
            }
        }
        // A deferred `-replace` would be lost if the plan is saved.
        let plan = self.plan.borrow();
        let requested = plan.changes.iter().filter(|change| change.reason == Some(Reason::ReplaceByRequest));
        let requested_nodes = requested.filter_map(|change| Some(graph.block_at(&change.addr.config())?.node));
        let required_nodes =
            graph.find_transitive_dependencies(unknown_sources.iter().copied().chain(requested_nodes).collect());
        RoundScope { unknown_sources, required_nodes }
    }

    /// Each deferred block that depends on `block`, with one of its stored instances.
    fn find_deferred_dependents(&self, block: &ResourceBlock) -> Vec<(&ResourceBlock<'_>, AbsInstance)> {
        let name = Str::from(block.addr.to_string());
        let dependents = self.list_deferred_resources().into_iter().filter_map(|(dependent, stored_resource)| {
            let stored =
                stored_resource.objects.iter().find(|stored| stored.dependencies.binary_search(&name).is_ok())?;
            Some((dependent, stored.addr.clone()))
        });
        dependents.collect()
    }
}

fn reject_replacement<'b>(
    block: &ResourceBlock,
    dependents: impl Iterator<Item = &'b ResourceBlock<'b>>,
) -> Diagnostic {
    let addr = &block.addr;
    let lines: String = dependents.take(MAX_LISTED_DEPENDENTS).map(|it| format!("\n  {}", it.addr)).collect();
    Diagnostic::error("Replacement has deferred dependents")
        .at(block.config.span)
        .detail(format!(
            "This plan would destroy {addr} and create it again, but existing objects depend on it, and their \
             changes cannot be planned until it has been replaced.{lines}"
        ))
        .help(format!(
            "Set create_before_destroy on {addr}, or destroy the dependents first with `destroy -target`. \
             To replace it and leave them in place, use `apply -target`."
        ))
}

fn reject_change_before_deletion(block: &ResourceBlock, deleted: &AbsInstance) -> Diagnostic {
    Diagnostic::error("Deletion has deferred dependents")
        .at(block.config.span)
        .detail(format!(
            "{} has to be applied after {deleted} is destroyed, but objects that depend on {deleted} cannot be \
             planned until then.",
            block.addr
        ))
        .help("Destroy the dependents first with `destroy -target`. To leave them in place, use `apply -target`.")
}
