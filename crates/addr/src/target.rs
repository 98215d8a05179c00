//! An address that may stand for many instances.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{AbsInstance, AbsResource, Key, ModuleInstance, ModuleStep, ResourceName};

/// Anything that `-target`, `moved` or a `state` command can name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Target {
    /// With no key on its last step, every instance of that call.
    Module(ModuleInstance),
    Resource(AbsResource),
    Instance(AbsInstance),
}

impl Target {
    pub fn module(&self) -> &ModuleInstance {
        match self {
            Target::Module(module) => module,
            Target::Resource(AbsResource { module, .. }) | Target::Instance(AbsInstance { module, .. }) => module,
        }
    }

    /// `None` for a module.
    pub fn resource(&self) -> Option<&ResourceName> {
        match self {
            Target::Module(_) => None,
            Target::Resource(AbsResource { resource, .. }) | Target::Instance(AbsInstance { resource, .. }) => {
                Some(resource)
            }
        }
    }

    /// A resource with no key stands for its one unkeyed instance.
    pub fn into_instance(self) -> Option<AbsInstance> {
        match self {
            Target::Module(_) => None,
            Target::Resource(resource) => Some(resource.instance(Key::None)),
            Target::Instance(instance) => Some(instance),
        }
    }

    pub fn contains(&self, addr: &AbsInstance) -> bool {
        match self {
            Target::Module(module) => encloses(module, &addr.module),
            Target::Resource(whole) => whole.resource == addr.resource && whole.module == addr.module,
            Target::Instance(instance) => instance == addr,
        }
    }
}

fn encloses(outer: &ModuleInstance, inner: &ModuleInstance) -> bool {
    let Some((last, before)) = outer.0.split_last() else { return true };
    let is_named = |step: &ModuleStep| step.name == last.name && (last.key.is_none() || last.key == step.key);
    inner.0.starts_with(before) && inner.0.get(before.len()).is_some_and(is_named)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::Module(module) => module.fmt(f),
            Target::Resource(resource) => resource.fmt(f),
            Target::Instance(instance) => instance.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_without_a_key_holds_all_its_instances() {
        let holds = |target: &str, addr: &str| target.parse::<Target>().unwrap().contains(&addr.parse().unwrap());
        assert!(holds("module.m", "module.m[1].module.n.a.b"));
        assert!(!holds("module.m[0]", "module.m[1].a.b"));
        assert!(holds("a.b", "a.b[2]"));
        assert!(!holds("a.b", "module.m.a.b"));
    }
}
