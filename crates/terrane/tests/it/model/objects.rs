//! What the model knows about each live object of the provider.

use std::collections::{BTreeMap, BTreeSet};

use super::configuration::Instance;

/// By object id.
pub type Objects = BTreeMap<String, Object>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Current,
    Deposed,
    Untracked,
}

/// Whether `replace_triggered_by` calls for the object's replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Replacement {
    NotTriggered,
    /// The source's change was attempted, or the record of it was legitimately lost.
    Allowed,
    Required,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub instance: Instance,
    pub name: String,
    pub status: Status,
    pub is_tainted: bool,
    /// The ids in the object's `value`, without those of blocks that the state need not know as its dependencies.
    pub dependencies: BTreeSet<String>,
    pub replacement: Replacement,
    /// Instances of the trigger source whose destroy-first replacement has done the delete, but not the create.
    pub half_replaced_sources: BTreeSet<Instance>,
    /// Whether a dismissal or a rewrite legitimately removed the object's unresolved record.
    pub is_exempt: bool,
    /// The checkout that created the object and has not stored a state since.
    pub known_only_to: Option<usize>,
}

impl Object {
    pub fn new(instance: Instance, name: String) -> Object {
        Object {
            instance,
            name,
            status: Status::Untracked,
            is_tainted: false,
            dependencies: BTreeSet::new(),
            replacement: Replacement::NotTriggered,
            half_replaced_sources: BTreeSet::new(),
            is_exempt: false,
            known_only_to: None,
        }
    }

    pub fn is_tracked(&self) -> bool {
        self.status != Status::Untracked
    }

    /// Whether the state, as `checkout` sees it, must have an unresolved record for this object.
    pub fn needs_record(&self, checkout: usize) -> bool {
        !self.is_tracked() && !self.is_exempt && self.known_only_to.is_none_or(|creator| creator == checkout)
    }

    pub fn make_replacement_optional(&mut self) {
        self.replacement = self.replacement.min(Replacement::Allowed);
        self.half_replaced_sources.clear();
    }
}
