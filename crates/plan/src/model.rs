//! A plan: everything that one round of apply will do, and what it was worked out from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsInstance, AbsResource, Key, Mode, ProviderConfigAddr, ProviderSource};
use terrane_schema::ResourceSchema;
use terrane_state::{CheckResult, DeposedKey, State};
use terrane_value::{Path, Str, Value};

use crate::{Invocation, Listing};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    List,
    GenerateConfig,
}

/// What the user asked of a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanOptions {
    pub mode: PlanMode,
    pub skip_refresh: bool,
    /// Addresses as they were typed, which may hold `*`. The engine parses them and reports mistakes.
    pub targets: Vec<String>,
    pub excludes: Vec<String>,
    pub replace: Vec<String>,
    /// The action to run, in a refresh-only plan of just what it refers to.
    pub invoke: Option<String>,
    /// Runs the `list` blocks, in a refresh-only plan of just what they refer to.
    pub query: Option<Query>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub options: PlanOptions,
    /// RFC 3339, in UTC.
    pub timestamp: String,
    /// Every root variable that is not ephemeral, as it was given or defaulted, without marks.
    pub variables: BTreeMap<Str, Value>,
    /// Ephemeral variables that had a value, and so need one again at apply.
    pub ephemeral_variables: Vec<Str>,
    /// Sorted by address. Managed objects that stay as they are have a `NoOp`; data sources read while planning have
    /// no entry.
    pub changes: Vec<ResourceChange>,
    /// What changed outside, as `Update` or `Delete`, and moves as `NoOp`. Sorted by address.
    pub drift: Vec<ResourceChange>,
    /// Root outputs, sorted by name.
    pub outputs: Vec<OutputChange>,
    pub deferred: Vec<Deferred>,
    pub triggered_replacements: Vec<TriggeredReplacement>,
    /// Sorted by trigger, and then by address.
    pub invocations: Vec<Invocation>,
    /// What a query found, in the order of its blocks.
    pub listings: Vec<Listing>,
    pub checks: Vec<CheckResult>,
    /// The attributes that the changes may derive from. Drift in anything else is not worth showing.
    pub relevant_attributes: Vec<(AbsInstance, Path)>,
    /// The state after moves, upgrades, imports and refresh, with the data sources that were read. Its lineage and
    /// serial are those of the stored state that the plan was made against.
    pub prior_state: State,
    /// For every type in `changes`, `drift`, `prior_state` and the configuration.
    pub schemas: Schemas,
    /// A digest of what each call of a file function returned, so that apply can tell when a file has changed.
    pub file_results: BTreeMap<String, String>,
    /// Planning failed, so this shows only how far it got and cannot be applied.
    pub errored: bool,
}

pub type Schemas = BTreeMap<(ProviderSource, Mode, Str), Arc<ResourceSchema>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    NoOp,
    Create,
    /// A data source that is read during apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Leaves the state and goes on existing.
    Forget,
    /// A replacement that forgets the old object.
    CreateThenForget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Action::DeleteThenCreate | Action::CreateThenDelete | Action::CreateThenForget)
    }

    pub fn creates(self) -> bool {
        self == Action::Create || self.is_replace()
    }

    pub fn deletes(self) -> bool {
        matches!(self, Action::Delete | Action::DeleteThenCreate | Action::CreateThenDelete)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseNoModule,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseNoMoveTarget,
    DeleteBecauseDisabled,
    /// The stored object has `skip_destroy`.
    ForgetBecauseSkipDestroy,
    /// An import has put the same remote object at this address too.
    ForgetBecauseImported(String),
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
    /// The read was tried and found nothing, and its arguments come from this resource, which is yet to be created.
    /// JSON gives it as `read_because_dependency_pending`.
    ReadBecauseNotYetCreated(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceChange {
    pub addr: AbsInstance,
    /// Set if it has moved.
    pub previous_addr: Option<AbsInstance>,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderConfigAddr,
    pub provider_key: Key,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Both carry every sensitive mark, the schema's too. Null where there is no object.
    pub before: Value,
    pub after: Value,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
    pub replace_paths: Vec<Path>,
    pub private: Vec<u8>,
    pub importing: Option<Importing>,
    /// The configuration that `-generate-config-out` wrote for it.
    pub generated_config: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Importing {
    Id(String),
    Identity(Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    pub name: Str,
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// Without marks.
    pub before: Value,
    pub after: Value,
    pub before_sensitive: bool,
    pub after_sensitive: bool,
}

/// Once the change to any of `sources` is applied, `replace_triggered_by` requires replacing the current objects of
/// `dependents`, which may be deferred.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TriggeredReplacement {
    pub sources: Vec<AbsInstance>,
    pub dependents: BTreeSet<AbsInstance>,
}

/// A resource block that cannot be planned until this plan has been applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deferred {
    /// If a module call on the way is itself deferred, that step has no key.
    pub addr: AbsResource,
    pub provider: ProviderSource,
    pub reason: DeferredReason,
    /// What it waits for, in words: "its count depends on a.b.id".
    pub waits_for: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeferredReason {
    InstanceCountUnknown,
    ResourceConfigUnknown,
    ProviderConfigUnknown,
    AbsentPrereq,
    DeferredPrereq,
}

/// The figures of a plan's or an apply's last line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub import: usize,
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub forget: usize,
    pub invoke: usize,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.import += other.import;
        self.add += other.add;
        self.change += other.change;
        self.destroy += other.destroy;
        self.forget += other.forget;
        self.invoke += other.invoke;
    }
}

impl Plan {
    pub fn schema(&self, change: &ResourceChange) -> Option<&Arc<ResourceSchema>> {
        let resource = &change.addr.resource;
        self.schemas.get(&(change.provider.source.clone(), resource.mode, resource.type_name.clone()))
    }

    pub fn triggered_by(&self, resource: &AbsInstance) -> &[Invocation] {
        let place = |found: &Invocation| found.trigger.as_ref().map(|trigger| &trigger.resource).cmp(&Some(resource));
        let rest = &self.invocations[self.invocations.partition_point(|found| place(found).is_lt())..];
        &rest[..rest.partition_point(|found| place(found).is_eq())]
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals { invoke: self.invocations.len(), ..Totals::default() };
        for change in self.changes.iter().filter(|change| change.addr.resource.mode == Mode::Managed) {
            totals.import += usize::from(change.importing.is_some());
            totals.add += usize::from(change.action.creates());
            totals.change += usize::from(change.action == Action::Update);
            totals.destroy += usize::from(change.action.deletes());
            totals.forget += usize::from(matches!(change.action, Action::Forget | Action::CreateThenForget));
        }
        totals
    }

    /// Whether there is anything to approve, which is also when `-detailed-exitcode` gives 2.
    pub fn has_changes(&self) -> bool {
        let acts = |c: &ResourceChange| c.action != Action::NoOp || c.previous_addr.is_some() || c.importing.is_some();
        self.changes.iter().any(acts)
            || self.outputs.iter().any(|output| output.action != Action::NoOp)
            || !self.deferred.is_empty()
            || !self.invocations.is_empty()
            || (self.options.mode == PlanMode::RefreshOnly && !self.drift.is_empty())
    }

    /// Whether applying it leaves nothing for another plan to do.
    pub fn is_complete(&self) -> bool {
        !self.errored && self.deferred.is_empty() && self.options.targets.is_empty() && self.options.excludes.is_empty()
    }
}
