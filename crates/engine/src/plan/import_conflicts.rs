//! Ensures that an object that is imported at one address is not destroyed at another.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, ConfigResource, Key, Mode};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, Reason};
use terrane_provider::RemoteObject;
use terrane_state::{DeposedKey, Object, State};
use terrane_value::Str;

use super::Planner;
use super::deletion::PendingDeletion;
use super::refresh::PriorObject;
use crate::object::identity::{self, Sameness};
use crate::object::stored;

/// A state entry that has the id or identity of `original`.
pub struct Duplicate<'p> {
    pub original: &'p PriorObject,
    pub addr: AbsInstance,
    pub deposed: Option<DeposedKey>,
    pub sameness: Sameness,
}

/// Compares `originals` with the entries of `state` at other addresses that `filter` accepts.
fn find_duplicates<'p>(
    state: &State,
    originals: &[&'p PriorObject],
    filter: impl Fn(&Object) -> bool,
) -> Vec<Duplicate<'p>> {
    let mut by_type = FxHashMap::default();
    // An object of the built-in provider exists only in the state.
    for &original in originals.iter().filter(|original| !original.provider.source.is_builtin()) {
        let key = (&original.provider, &original.addr.resource.type_name);
        let (_, by_id) = by_type.entry(key).or_insert((original, FxHashMap::<_, Vec<_>>::default()));
        by_id.entry(get_lookup_key(&original.object, &original.remote)).or_default().push(original);
    }
    let mut duplicates = Vec::new();
    for (addr, resource) in state.resources.iter().filter(|(addr, _)| addr.resource.mode == Mode::Managed) {
        let Some((PriorObject { schema, .. }, by_id)) = by_type.get(&(&resource.provider, &addr.resource.type_name))
        else {
            continue;
        };
        for (key, instance) in &resource.instances {
            let addr = addr.instance(key.clone());
            for (deposed, object) in instance.objects().filter(|(_, object)| filter(object)) {
                let Some(remote) = stored::decode(schema, object) else { continue };
                for &original in by_id.get(&get_lookup_key(object, &remote)).into_iter().flatten() {
                    let sameness = identity::compare(&schema.block, &remote, &original.remote);
                    if sameness != Sameness::Different && addr != original.addr {
                        duplicates.push(Duplicate {
                            original,
                            addr: addr.clone(),
                            deposed: deposed.cloned(),
                            sameness,
                        });
                    }
                }
            }
        }
    }
    duplicates
}

fn get_lookup_key(object: &Object, remote: &RemoteObject) -> (Key, Option<terrane_value::Value>) {
    (object.provider_key.clone(), identity::get_lookup_key(remote))
}

/// Finds the other entries for the `imported` objects of `state`, and sets `is_duplicate` on both where that is certain.
pub fn mark_duplicates<'p>(state: &mut State, imported: &[&'p PriorObject]) -> Vec<Duplicate<'p>> {
    let duplicates = find_duplicates(state, imported, |_| true);
    for duplicate in duplicates.iter().filter(|it| it.sameness == Sameness::Same && it.deposed.is_none()) {
        for addr in [&duplicate.addr, &duplicate.original.addr] {
            if let Some(object) = state.get_current_mut(addr) {
                Arc::make_mut(object).is_duplicate = true;
            }
        }
    }
    duplicates
}

impl Planner<'_> {
    /// Turns the deletion of an object that stays at another address into a forget. Reports an error if the object is
    /// replaced, or if it may be a different one.
    pub(super) fn retain_imported_objects(&self, deletions: &mut [PendingDeletion]) {
        let imported = self.imported.take();
        let deleted = deletions.iter().map(|deletion| &deletion.prior);
        let marked: Vec<&PriorObject> = deleted.filter(|prior| prior.object.is_duplicate).collect();
        if imported.is_empty() && marked.is_empty() {
            return;
        }
        // For each entry that may be deleted, the other addresses of its object.
        let mut other_addresses: FxHashMap<_, Vec<(AbsInstance, Sameness)>> = FxHashMap::default();
        {
            let state = &mut self.plan.borrow_mut().prior_state;
            for Duplicate { original, addr, sameness, .. } in find_duplicates(state, &marked, |it| it.is_duplicate) {
                other_addresses.entry((original.addr.clone(), None)).or_default().push((addr, sameness));
            }
            for Duplicate { original, addr, deposed, sameness } in mark_duplicates(state, &Vec::from_iter(&imported)) {
                other_addresses.entry((addr, deposed)).or_default().push((original.addr.clone(), sameness));
            }
        }
        let current = deletions.iter().filter(|deletion| deletion.prior.deposed.is_none());
        let leaving: FxHashSet<AbsInstance> = current.map(|deletion| deletion.prior.addr.clone()).collect();
        for deletion in deletions.iter_mut().filter(|deletion| deletion.action.deletes()) {
            let PriorObject { addr, deposed, .. } = &deletion.prior;
            let mut others = other_addresses.get(&(addr.clone(), deposed.clone())).into_iter().flatten();
            let Some((other, sameness)) = others.find(|(other, _)| !leaving.contains(other)) else { continue };
            if *sameness == Sameness::Same && deletion.action == Action::Delete {
                deletion.action = Action::Forget;
                deletion.reason = Some(Reason::ForgetBecauseImported(other.to_string()));
                continue;
            }
            self.context.report(
                Diagnostic::error("Imported object would be destroyed")
                    .at(self.imports.borrow().get(other).and_then(|import| import.span))
                    .detail(format!("This plan destroys {addr}, which has the same id as the object at {other}."))
                    .help(
                        "If they are one object, use a moved block, or remove one address with `state rm`. \
                         If not, apply the destroy before adding the import block.",
                    ),
            );
        }
    }

    /// A test for the blocks that have the resource type of a deferred import, whose id may not be known yet.
    pub(super) fn match_deferred_imports(&self) -> impl Fn(&ConfigResource) -> bool + use<> {
        let graph = self.context.graph;
        let deferrals = self.deferrals.borrow();
        let targets = (0..graph.nodes.len()).filter_map(|node| graph.find_import_target(node));
        let deferred = targets.filter(|block| deferrals.contains_key(&block.node));
        let type_names: FxHashSet<Str> = deferred.map(|block| block.addr.resource.type_name.clone()).collect();
        move |addr| type_names.contains(&addr.resource.type_name)
    }
}
