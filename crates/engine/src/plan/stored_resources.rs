//! The stored objects, grouped by the resource block that they belong to.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, ConfigResource, OPENTOFU_REGISTRY, ProviderConfigAddr};
use terrane_state::{DeposedKey, Object, State};
use terrane_value::Str;

use crate::dag::NodeId;
use crate::graph::Graph;

pub struct StoredResource {
    pub addr: ConfigResource,
    /// `addr` as lists of dependencies spell it.
    pub name: Str,
    /// Its block, if the configuration still has one.
    pub node: Option<NodeId>,
    /// Sorted by address.
    pub objects: Vec<StoredObject>,
}

#[derive(Clone)]
pub struct StoredObject {
    pub addr: AbsInstance,
    pub deposed: Option<DeposedKey>,
    /// The one that wrote it.
    pub provider: ProviderConfigAddr,
    pub object: Arc<Object>,
    /// Its stored dependencies, and the configured ones that would not form a cycle with those.
    pub dependencies: Arc<[Str]>,
}

pub fn group_stored_objects(graph: &Graph, state: &State) -> Vec<StoredResource> {
    let mut grouped: BTreeMap<ConfigResource, Vec<StoredObject>> = BTreeMap::new();
    for (addr, resource) in &state.resources {
        let objects = grouped.entry(addr.config()).or_default();
        for (key, instance) in &resource.instances {
            objects.extend(instance.objects().map(|(deposed, object)| StoredObject {
                addr: addr.instance(key.clone()),
                deposed: deposed.cloned(),
                provider: resource.provider.clone(),
                object: object.clone(),
                dependencies: object.dependencies.clone(),
            }));
        }
    }
    let stored_resource = |(addr, objects): (ConfigResource, _)| StoredResource {
        name: addr.to_string().into(),
        node: graph.block_at(&addr).map(|block| block.node),
        addr,
        objects,
    };
    let mut stored_resources: Vec<StoredResource> = grouped.into_iter().map(stored_resource).collect();
    add_configured_dependencies(graph, &mut stored_resources);
    stored_resources
}

/// Destroys are ordered by the state, so a dependency that was added since the last apply has to be added there too.
fn add_configured_dependencies(graph: &Graph, stored_resources: &mut [StoredResource]) {
    let mut remembered: FxHashMap<Str, FxHashSet<Arc<[Str]>>> = FxHashMap::default();
    for stored_resource in stored_resources.iter() {
        let lists = stored_resource
            .objects
            .chunk_by(|a, b| a.dependencies == b.dependencies)
            .map(|run| run[0].dependencies.clone());
        remembered.insert(stored_resource.name.clone(), lists.collect());
    }
    for stored_resource in stored_resources {
        let Some(block) = stored_resource.node.and_then(|node| graph.block(node)) else { continue };
        let runs_back = |other: &Str| {
            remembered.get(other).into_iter().flatten().any(|list| list.binary_search(&stored_resource.name).is_ok())
        };
        for run in stored_resource.objects.chunk_by_mut(|a, b| a.dependencies == b.dependencies) {
            let own = &run[0].dependencies;
            let added = block.dependencies.iter().filter(|name| own.binary_search(name).is_err() && !runs_back(name));
            let mut merged: Vec<Str> = added.cloned().collect();
            if !merged.is_empty() {
                merged.extend(own.iter().cloned());
                merged.sort();
                merged.dedup();
                let merged: Arc<[Str]> = merged.into();
                run.iter_mut().for_each(|stored| stored.dependencies = merged.clone());
            }
        }
    }
}

/// Whether new entries are to name OpenTofu's registry, as the state's others do.
pub fn names_open_registry(state: &State) -> bool {
    state.resources.values().any(|resource| resource.provider.source.host == OPENTOFU_REGISTRY)
}
