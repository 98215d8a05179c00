//! The one way in which an apply changes a state.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsInstance, Key, ProviderConfigAddr};
use terrane_diagnostics::Diagnostic;
use terrane_value::Str;

use crate::{CheckResult, DeposedKey, Object, Output, Resource, State};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// Stores an object, or with `None` removes it.
    Object {
        addr: AbsInstance,
        deposed: Option<DeposedKey>,
        provider: ProviderConfigAddr,
        object: Option<Arc<Object>>,
    },
    Output {
        name: Str,
        output: Option<Output>,
    },
    Checks(Vec<CheckResult>),
    /// Replaces [`State::unresolved`].
    Unresolved(Vec<Intent>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// An operation that a provider is about to be asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Intent {
    /// Unique across runs, so that two equal operations stay two records. The sink assigns it.
    pub id: Option<Str>,
    pub addr: AbsInstance,
    pub operation: Operation,
    /// The provider configuration, with its instance key.
    pub provider: Option<(ProviderConfigAddr, Key)>,
    /// Planned attributes that are known and not sensitive, such as a name, by which a person can find the object.
    pub hints: BTreeMap<Str, Str>,
}

impl Intent {
    pub fn new(addr: AbsInstance, operation: Operation) -> Intent {
        Intent { id: None, addr, operation, provider: None, hints: BTreeMap::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IntentId(pub u64);

/// Takes every change that an apply makes. When a call returns `Ok`, killing the process cannot lose what it was
/// given. After an error the apply starts nothing new, but goes on reporting the outcomes of what is in flight.
pub trait StateSink {
    /// Starts from the state that a plan was made against, after its moves, imports and refresh.
    /// The lineage, serial and unresolved creates stay the sink's own, except for the records that the objects at
    /// `imported` resolve.
    fn rebase(&self, state: &State, imported: &[AbsInstance]) -> Result<(), Diagnostic>;

    fn record_intent(&self, intent: Intent) -> Result<IntentId, Diagnostic>;

    /// Makes `edits` as one, and settles the intent whose outcome they are. An intent that is never settled ends up
    /// in [`State::unresolved`].
    fn record(&self, settles: Option<IntentId>, edits: Vec<Edit>) -> Result<(), Diagnostic>;

    /// The state with everything recorded so far.
    fn current(&self) -> State;
}

impl State {
    pub fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Object { addr, deposed, provider, object } => self.set_object(&addr, deposed, provider, object),
            Edit::Output { name, output: Some(output) } => drop(self.outputs.insert(name, output)),
            Edit::Output { name, output: None } => drop(self.outputs.remove(&name)),
            Edit::Checks(checks) => self.checks = checks,
            Edit::Unresolved(intents) => self.unresolved = intents,
        }
    }

    /// Leaves no instance without objects and no resource without instances.
    pub fn set_object(
        &mut self,
        addr: &AbsInstance,
        deposed: Option<DeposedKey>,
        provider: ProviderConfigAddr,
        object: Option<Arc<Object>>,
    ) {
        let whole = addr.whole();
        let new = || Resource { provider: provider.clone(), instances: BTreeMap::new() };
        let resource = self.resources.entry(whole.clone()).or_insert_with(new);
        if object.is_some() && resource.provider != provider {
            resource.provider = provider;
        }
        let instance = resource.instances.entry(addr.key.clone()).or_default();
        match (deposed, object) {
            (None, object) => instance.current = object,
            (Some(key), Some(object)) => drop(instance.deposed.insert(key, object)),
            (Some(key), None) => drop(instance.deposed.remove(&key)),
        }
        if instance.objects().next().is_none() {
            resource.instances.remove(&addr.key);
            if resource.instances.is_empty() {
                self.resources.remove(&whole);
            }
        }
    }
}
