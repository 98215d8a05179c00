//! Edits of a state that involve no provider. Store the result with [`RootModule::save_state`](crate::RootModule::save_state).

mod moves;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use moves::move_objects;
use terrane_addr::{AbsInstance, AbsResource, ProviderSource, Target};
use terrane_state::State;

/// Returns the addresses of the instances of `state` within `target`.
pub fn find_instances(state: &State, target: &Target) -> Vec<AbsInstance> {
    let Some(instance) = target.clone().into_instance() else {
        return state.instances().map(|(addr, ..)| addr).filter(|addr| target.contains(addr)).collect();
    };
    if matches!(target, Target::Instance(_)) {
        return state.instance(&instance).map(|_| instance).into_iter().collect();
    }
    let resource_addr = instance.whole();
    let keys = state.resources.get(&resource_addr).into_iter().flat_map(|resource| resource.instances.keys());
    keys.map(|key| resource_addr.instance(key.clone())).collect()
}

/// Removes the instances at `addresses` without destroying their objects.
pub fn remove_instances(state: &mut State, addresses: &BTreeSet<AbsInstance>) {
    state.resources.retain(|resource_addr, resource| {
        resource.instances.retain(|key, _| !addresses.contains(&resource_addr.instance(key.clone())));
        !resource.instances.is_empty()
    });
}

/// Returns the previous value of the flag, or `None` if `addr` has no current object.
pub fn set_tainted(state: &mut State, addr: &AbsInstance, is_tainted: bool) -> Option<bool> {
    let object = state.resources.get_mut(&addr.whole())?.instances.get_mut(&addr.key)?.current.as_mut()?;
    Some(std::mem::replace(&mut Arc::make_mut(object).tainted, is_tainted))
}

/// Replaces the provider `from` with `to` in resources and unresolved records. Returns the changed resources.
pub fn replace_provider(state: &mut State, from: &ProviderSource, to: &ProviderSource) -> Vec<AbsResource> {
    let mut changed = Vec::new();
    for (addr, resource) in &mut state.resources {
        if resource.provider.source == *from {
            resource.provider.source = to.clone();
            changed.push(addr.clone());
        }
    }
    for (provider, _) in state.unresolved.iter_mut().filter_map(|record| record.provider.as_mut()) {
        if provider.source == *from {
            provider.source = to.clone();
        }
    }
    changed
}
