//! Keeps stored dependencies pointing at objects that `moved` blocks have renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::AbsInstance;
use terrane_state::State;
use terrane_value::Str;

/// Adds the new name of each moved block to the dependency lists that have its old name. `moves` maps new addresses
/// to old ones.
pub fn add_moved_dependencies(state: &mut State, moves: &BTreeMap<AbsInstance, AbsInstance>) {
    let mut new_names: FxHashMap<Str, BTreeSet<Str>> = FxHashMap::default();
    for (to, from) in moves.iter().filter(|(to, from)| to.config() != from.config()) {
        new_names.entry(from.config().to_string().into()).or_default().insert(to.config().to_string().into());
    }
    if new_names.is_empty() {
        return;
    }
    let list_new_names =
        |list: &[Str]| -> Vec<Str> { list.iter().filter_map(|name| new_names.get(name)).flatten().cloned().collect() };

    let mut lists: FxHashSet<(Str, Arc<[Str]>)> = FxHashSet::default();
    for (addr, resource) in &state.resources {
        let name = Str::from(addr.config().to_string());
        let objects = resource.instances.values().flat_map(|instance| instance.objects());
        lists.extend(objects.map(|(_, object)| (name.clone(), object.dependencies.clone())));
    }
    let moved_blocks: FxHashSet<&Str> = new_names.values().flatten().collect();
    let mut edges: FxHashSet<(Str, Str)> = FxHashSet::default();
    for (name, list) in lists.iter().filter(|(name, _)| moved_blocks.contains(name)) {
        edges.extend(list.iter().cloned().chain(list_new_names(list)).map(|dependency| (name.clone(), dependency)));
    }

    let mut extended_lists = FxHashMap::<_, Arc<[Str]>>::default();
    for (name, list) in lists {
        let mut added = list_new_names(&list);
        // Merging two blocks into one can make a dependency run both ways, which would be a cycle.
        added.retain(|dependency| !edges.contains(&(dependency.clone(), name.clone())));
        if !added.is_empty() {
            let extended: BTreeSet<Str> = added.into_iter().chain(list.iter().cloned()).collect();
            extended_lists.insert((name, list), extended.into_iter().collect());
        }
    }
    for (addr, resource) in &mut state.resources {
        let name = Str::from(addr.config().to_string());
        for instance in resource.instances.values_mut() {
            for object in instance.current.iter_mut().chain(instance.deposed.values_mut()) {
                if let Some(extended) = extended_lists.get(&(name.clone(), object.dependencies.clone())) {
                    Arc::make_mut(object).dependencies = extended.clone();
                }
            }
        }
    }
}
