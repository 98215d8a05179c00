//! What a state holds. Objects stay encoded, because only a provider's schema says how to read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsInstance, AbsResource, Key, ProviderConfigAddr};
use terrane_value::{Path, Str, Value};

use crate::Intent;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Empty until the state is first stored.
    pub lineage: String,
    pub serial: u64,
    /// Of the tool that wrote it.
    pub terraform_version: String,
    pub outputs: BTreeMap<Str, Output>,
    pub resources: BTreeMap<AbsResource, Resource>,
    pub checks: Vec<CheckResult>,
    /// Operations that were started and have no recorded outcome. One address can have several.
    pub unresolved: Vec<Intent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Without marks.
    pub value: Value,
    pub sensitive: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub provider: ProviderConfigAddr,
    pub instances: BTreeMap<Key, Instance>,
}

/// Eight hexadecimal digits.
pub type DeposedKey = Str;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub current: Option<Arc<Object>>,
    /// Objects that `create_before_destroy` has replaced but not yet destroyed.
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub tainted: bool,
    pub schema_version: u64,
    pub attributes: Attributes,
    pub sensitive_paths: Vec<Path>,
    pub identity: Option<Identity>,
    pub private: Vec<u8>,
    /// Sorted addresses of resource blocks, shared by the instances of a block.
    pub dependencies: Arc<[Str]>,
    pub create_before_destroy: bool,
    /// Which instance of a provider configuration with `for_each` manages it.
    pub provider_key: Key,
    /// What its destroy-time provisioners refer to, by reference, with sensitive marks. The peers ignore this field.
    pub captures: BTreeMap<Str, Value>,
    /// OpenTofu's record of `lifecycle { destroy = false }`: the object is forgotten instead of destroyed.
    pub skip_destroy: bool,
    /// An import found that another entry tracks the same remote object. Terraform and OpenTofu ignore this field.
    pub is_duplicate: bool,
    /// The `replace_triggered_by` sources, by address, whose change requires a replacement that has not been applied.
    /// Terraform and OpenTofu ignore this field.
    pub pending_triggers: BTreeMap<Str, TriggerStatus>,
}

/// The progress of the change to a `replace_triggered_by` source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerStatus {
    /// Sent to the provider, with no outcome recorded.
    Started,
    Applied,
}

impl TriggerStatus {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            TriggerStatus::Started => "started",
            TriggerStatus::Applied => "applied",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Attributes {
    /// An object without white space, so that equal bytes mean an unchanged object.
    Json(Arc<str>),
    /// The flattened form of Terraform 0.11.
    Flat(BTreeMap<String, String>),
}

impl Default for Attributes {
    fn default() -> Attributes {
        Attributes::Json("null".into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub schema_version: u64,
    pub json: Arc<str>,
}

/// The outcome of the conditions in one block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub kind: CheckKind,
    /// Such as `module.m.output.name` or `check.health`.
    pub config_addr: String,
    pub status: CheckStatus,
    /// `None` until the block's instances are known.
    pub objects: Option<Vec<CheckObject>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckObject {
    pub addr: String,
    pub status: CheckStatus,
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CheckKind {
    Resource,
    Output,
    Check,
    Variable,
}

/// Ordered so that the worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}

impl Instance {
    pub fn object(&self, deposed: Option<&DeposedKey>) -> Option<&Arc<Object>> {
        deposed.map_or(self.current.as_ref(), |key| self.deposed.get(key))
    }

    /// The current object, then the deposed ones.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }
}

impl State {
    /// Whether discarding this state would lose no resource, output or unresolved record.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty() && self.unresolved.is_empty()
    }

    pub fn instance(&self, addr: &AbsInstance) -> Option<&Instance> {
        self.resources.get(&addr.whole())?.instances.get(&addr.key)
    }

    pub fn get_current_mut(&mut self, addr: &AbsInstance) -> Option<&mut Arc<Object>> {
        self.resources.get_mut(&addr.whole())?.instances.get_mut(&addr.key)?.current.as_mut()
    }

    pub fn instances(&self) -> impl Iterator<Item = (AbsInstance, &Resource, &Instance)> {
        self.resources.iter().flat_map(|(addr, resource)| {
            resource.instances.iter().map(move |(key, instance)| (addr.instance(key.clone()), resource, instance))
        })
    }
}
