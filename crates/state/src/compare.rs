//! What differs between two states.

use std::sync::Arc;

use terrane_addr::AbsResource;

use crate::{CheckObject, CheckResult, Edit, Object, Resource, State};

impl State {
    /// Whether storing one in place of the other would change anything but the lineage, serial and version.
    pub fn same_content(&self, other: &State) -> bool {
        let same_resource = |((a_addr, a), (b_addr, b)): ((_, &Resource), (_, &Resource))| {
            a_addr == b_addr
                && a.provider == b.provider
                && a.provider.source.host == b.provider.source.host
                && a.instances.len() == b.instances.len()
                && a.instances.iter().zip(&b.instances).all(|((a_key, a), (b_key, b))| {
                    a_key == b_key && same_object(a.current.as_ref(), b.current.as_ref()) && a.deposed == b.deposed
                })
        };
        self.resources.len() == other.resources.len()
            && self.unresolved == other.unresolved
            && self.outputs == other.outputs
            && sorted(&self.checks) == sorted(&other.checks)
            && self.resources.iter().zip(&other.resources).all(same_resource)
    }

    /// The edits that turn this state's objects, outputs and checks into those of `new`.
    pub fn edits_to(&self, new: &State) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (addr, resource) in &self.resources {
            let gone = |_: &Arc<Object>, other: Option<&Arc<Object>>| other.is_none().then_some(None);
            object_edits(addr, resource, new.resources.get(addr), gone, &mut edits);
        }
        for (addr, resource) in &new.resources {
            let old = self.resources.get(addr).filter(|old| old.provider == resource.provider);
            let changed = |own: &Arc<Object>, other: Option<&Arc<Object>>| {
                (!same_object(Some(own), other)).then(|| Some(own.clone()))
            };
            object_edits(addr, resource, old, changed, &mut edits);
        }
        for name in self.outputs.keys().filter(|name| !new.outputs.contains_key(*name)) {
            edits.push(Edit::Output { name: name.clone(), output: None });
        }
        for (name, output) in new.outputs.iter().filter(|(name, output)| self.outputs.get(*name) != Some(output)) {
            edits.push(Edit::Output { name: name.clone(), output: Some(output.clone()) });
        }
        if self.checks != new.checks {
            edits.push(Edit::Checks(new.checks.clone()));
        }
        edits
    }
}

/// Adds an edit for each object of `resource` to which `edit`, given its counterpart in `other`, says what to store.
fn object_edits(
    addr: &AbsResource,
    resource: &Resource,
    other: Option<&Resource>,
    edit: impl Fn(&Arc<Object>, Option<&Arc<Object>>) -> Option<Option<Arc<Object>>>,
    edits: &mut Vec<Edit>,
) {
    for (key, instance) in &resource.instances {
        let other = other.and_then(|other| other.instances.get(key));
        for (deposed, own) in instance.objects() {
            if let Some(object) = edit(own, other.and_then(|other| other.object(deposed))) {
                let (addr, provider) = (addr.instance(key.clone()), resource.provider.clone());
                edits.push(Edit::Object { addr, deposed: deposed.cloned(), provider, object });
            }
        }
    }
}

fn same_object(a: Option<&Arc<Object>>, b: Option<&Arc<Object>>) -> bool {
    a.zip(b).is_some_and(|(a, b)| Arc::ptr_eq(a, b)) || a == b
}

/// The peers write check results in no fixed order, and no objects in the same way as unknown ones.
fn sorted(checks: &[CheckResult]) -> Vec<impl PartialEq> {
    let mut checks: Vec<_> = checks
        .iter()
        .map(|check| {
            let mut objects: Vec<&CheckObject> = check.objects.iter().flatten().collect();
            objects.sort_by_key(|object| &object.addr);
            (&check.config_addr, check.status, objects)
        })
        .collect();
    checks.sort_by_key(|check| check.0);
    checks
}
