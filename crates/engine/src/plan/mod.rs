//! Makes a plan: refreshes the state, evaluates the configuration and asks providers for each change.

mod actions;
mod captures;
mod constraints;
mod data;
mod deferral;
mod deferred_dependents;
mod deferred_guards;
mod deletion;
mod destroy_config;
mod generation;
mod import_command;
mod import_conflicts;
mod import_id;
mod imports;
mod instance;
mod lists;
mod moved_dependencies;
mod moves;
mod outputs;
mod plan_checks;
mod plan_graph;
mod refresh;
mod refresh_events;
mod resource;
mod schedule;
mod selection;
mod selectors;
mod stored_resources;
mod triggers;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, Key, ModuleInstance, OPENTOFU_REGISTRY, ProviderConfigAddr};
use terrane_diagnostics::Diagnostics;
use terrane_eval::Phase;
use terrane_plan::{Deferred, Plan, PlanMode, PlanOptions, ResourceChange};
use terrane_state::{Object, State};

pub use self::constraints::PlanConstraints;
pub use self::data::downgrade_check_errors;
pub use self::deferred_dependents::collect_deferred_dependencies;
use self::deletion::PendingDeletion;
pub use self::destroy_config::DestroyConfig;
use self::imports::Import;
pub use self::imports::missing_target;
use self::moves::Moves;
pub use self::outputs::stored_output;
use self::refresh::PriorObject;
use self::selection::Selection;
pub use self::selection::build_selection_filter;
pub use self::selectors::Selectors;
use self::stored_resources::StoredResource;
use self::triggers::Triggers;
use crate::NextRound;
use crate::context::{Deferral, EvalContext, ProviderPool};
use crate::dag::NodeId;
use crate::graph::Graph;

/// What the plan does to one block, as far as other blocks care.
#[derive(Default)]
struct Pending {
    /// The module instances in which it has any change.
    modules: FxHashSet<ModuleInstance>,
    /// The instances that are created or replaced.
    created: FxHashMap<ModuleInstance, FxHashSet<Key>>,
    /// Applying it can make a value known.
    yields_values: bool,
}

pub struct Planner<'w> {
    pub context: EvalContext<'w>,
    options: &'w PlanOptions,
    previous: Option<&'w NextRound>,
    stored: &'w State,
    selection: Selection,
    moves: Moves<'w>,
    stored_resources: Vec<StoredResource>,
    stored_resource_indices: FxHashMap<NodeId, usize>,
    names_open_registry: bool,
    /// For each stored resource, its objects once they are refreshed.
    priors: Vec<RefCell<Vec<PriorObject>>>,
    imports: RefCell<BTreeMap<AbsInstance, Import>>,
    /// The objects that this plan imports.
    imported: RefCell<Vec<PriorObject>>,
    pending: RefCell<FxHashMap<NodeId, Pending>>,
    triggers: RefCell<Triggers>,
    constraints: &'w PlanConstraints,
    /// What this attempt found that another one has to respect.
    next_constraints: RefCell<PlanConstraints>,
    /// For each stored resource, the indices of the objects whose early read has to be repeated.
    unconfirmed_reads: Vec<RefCell<Vec<usize>>>,
    /// For each block with action triggers, the instances that are created, replaced or updated.
    triggering: RefCell<FxHashMap<NodeId, Vec<(AbsInstance, terrane_plan::Action)>>>,
    pending_deletions: RefCell<Vec<PendingDeletion>>,
    deferrals: RefCell<FxHashMap<NodeId, Rc<Deferral>>>,
    /// Has the prior state, the changes and the drift as they are found.
    plan: RefCell<Plan>,
}

/// A state with its objects where the configuration's moves put them.
pub fn moved(graph: &Graph, stored: &State) -> Result<State, Diagnostics> {
    let mut state = stored.clone();
    Moves::apply(graph, &mut state).map(|_| state)
}

impl<'w> Planner<'w> {
    pub fn new(
        graph: &'w Graph<'w>,
        providers: &'w ProviderPool<'w>,
        stored: &'w State,
        options: &'w PlanOptions,
        previous: Option<&'w NextRound>,
        constraints: &'w PlanConstraints,
    ) -> Result<Planner<'w>, Diagnostics> {
        let selection = Selection::new(graph, options)?;
        let mut state = stored.clone();
        for resource in state.resources.values_mut() {
            resource.provider.source = graph.config.stored_provider(&resource.provider);
        }
        let moves = Moves::apply(graph, &mut state)?;
        moved_dependencies::add_moved_dependencies(&mut state, &moves.previous);
        let stored_resources = stored_resources::group_stored_objects(graph, &state);
        let now = || jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let timestamp = previous.map_or_else(now, |round| round.timestamp.clone());
        let mut context = EvalContext::new(graph, providers, Phase::Plan, &timestamp);
        context.conditions_warn = options.mode != PlanMode::Normal;
        Ok(Planner {
            context,
            options,
            previous,
            stored,
            selection,
            moves,
            stored_resource_indices: stored_resources
                .iter()
                .enumerate()
                .filter_map(|(index, stored_resource)| Some((stored_resource.node?, index)))
                .collect(),
            names_open_registry: stored_resources::names_open_registry(&state),
            priors: stored_resources.iter().map(|_| RefCell::default()).collect(),
            unconfirmed_reads: stored_resources.iter().map(|_| RefCell::default()).collect(),
            triggers: RefCell::new(Triggers::new(&stored_resources)),
            constraints,
            next_constraints: RefCell::new(constraints.clone()),
            stored_resources,
            imports: RefCell::default(),
            imported: RefCell::default(),
            pending: RefCell::default(),
            triggering: RefCell::default(),
            pending_deletions: RefCell::default(),
            deferrals: RefCell::default(),
            plan: RefCell::new(Plan { options: options.clone(), timestamp, prior_state: state, ..Plan::default() }),
        })
    }

    /// If the returned constraints differ from the ones that the planner was created with, the plan is not valid and
    /// has to be made again with them.
    pub async fn run(self) -> (Plan, Diagnostics, PlanConstraints) {
        if self
            .context
            .check_diagnostics(self.check_before_planning())
            .map_err(|node_error| self.context.report(node_error.into_errors()))
            .is_ok()
        {
            self.context
                .supervise(async {
                    self.run_graph().await;
                    self.evaluate_deferred_triggers();
                    self.plan_deletions().await;
                    self.plan_outputs();
                    self.context.report(self.check_after_planning());
                    self.check_deferred_guards().await;
                })
                .await;
            self.store_triggers();
        }
        self.context.report(self.selection.warnings(!self.context.has_errors() && self.deferrals.borrow().is_empty()));
        let constraints = self.next_constraints.take();
        let (plan, diagnostics) = self.finish().await;
        (plan, diagnostics, constraints)
    }

    async fn finish(self) -> (Plan, Diagnostics) {
        let mut plan = self.plan.take();
        let by_address = |a: &ResourceChange, b: &ResourceChange| (&a.addr, &a.deposed).cmp(&(&b.addr, &b.deposed));
        plan.changes.sort_by(by_address);
        plan.drift.sort_by(by_address);
        let declared = |addr: &AbsInstance| self.context.graph.block_at(&addr.config()).map(|block| block.index);
        plan.listings.sort_by_cached_key(|listing| (declared(&listing.addr), listing.addr.key.clone()));
        plan.invocations.sort_by(|a, b| (&a.trigger, &a.addr).cmp(&(&b.trigger, &b.addr)));
        plan.deferred.sort_by(|a: &Deferred, b| a.addr.cmp(&b.addr));
        plan.relevant_attributes = self.relevant_attributes(&plan);
        plan.checks = match self.options.mode {
            PlanMode::Destroy => crate::context::Checks::default().results(self.context.graph),
            _ => self.context.checks.results(self.context.graph),
        };
        plan.file_results = self.context.expression_context.take_file_results();
        plan.errored = self.context.has_errors();
        self.add_schemas(&mut plan).await;
        let diagnostics = self.context.take_diagnostics();
        self.context.notify_harness(None);
        (plan, diagnostics)
    }

    async fn add_schemas(&self, plan: &mut Plan) {
        let changed =
            plan.changes.iter().chain(&plan.drift).map(|change| (&change.provider.source, &change.addr.resource));
        let stored =
            plan.prior_state.resources.iter().map(|(addr, resource)| (&resource.provider.source, &addr.resource));
        // The JSON plan describes blocks that have no instances too.
        let modules = self.context.settings.config.modules.iter().map(|node| &node.module);
        let declared: Vec<_> = modules
            .flat_map(|module| module.resources.values().map(|r| (module.provider_source(&r.provider.local.name), r)))
            .collect();
        for (source, name) in changed.chain(stored).chain(declared.iter().map(|(source, r)| (source, &r.name))) {
            let key = (source.clone(), name.mode, name.type_name.clone());
            if !plan.schemas.contains_key(&key)
                && let Ok(provider) = self.context.settings.providers.schema(source).await
            {
                plan.schemas.extend(provider.resource(name.mode, &name.type_name).map(|schema| (key, schema)));
            }
        }
    }

    /// A provider's address as this state spells it.
    fn to_state_provider_addr(&self, provider: &ProviderConfigAddr) -> ProviderConfigAddr {
        match self.names_open_registry && provider.source.is_public() {
            true => ProviderConfigAddr { source: provider.source.with_host(OPENTOFU_REGISTRY), ..provider.clone() },
            false => provider.clone(),
        }
    }

    /// A change that leaves an object as it is, for the caller to fill in.
    fn no_change(
        &self,
        addr: &AbsInstance,
        provider: &ProviderConfigAddr,
        object: &terrane_provider::RemoteObject,
    ) -> ResourceChange {
        ResourceChange {
            addr: addr.clone(),
            previous_addr: self.moves.previous.get(addr).cloned(),
            deposed: None,
            provider: self.to_state_provider_addr(provider),
            provider_key: Key::None,
            action: terrane_plan::Action::NoOp,
            reason: None,
            before: object.value.clone(),
            after: object.value.clone(),
            before_identity: object.identity.clone(),
            after_identity: object.identity.clone(),
            replace_paths: Vec::new(),
            private: object.private.clone(),
            importing: None,
            generated_config: None,
        }
    }

    fn get_current_object(&self, addr: &AbsInstance) -> Option<Arc<Object>> {
        self.plan.borrow().prior_state.instance(addr)?.current.clone()
    }

    /// Whether an earlier round of this apply has dealt with an instance.
    fn is_already_applied(&self, addr: &AbsInstance) -> bool {
        self.previous.is_some_and(|round| round.applied_instances.contains(addr))
    }
}
