//! Evaluates `replace_triggered_by`, against the changes of this plan and the triggers that the state has pending.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Key, ModuleInstance};
use terrane_config::{KeyedStep, Repetition, Trigger};
use terrane_diagnostics::Diagnostic;
use terrane_plan::TriggeredReplacement;
use terrane_state::{Object, TriggerStatus};
use terrane_value::{Path, Step as PathStep, Str, Value};

use super::Planner;
use super::stored_resources::StoredResource;
use crate::context::{InstanceScope, NodeResult, RepetitionData, differs_at};
use crate::dag::NodeId;
use crate::graph::{NodeKind, ResourceBlock};
use crate::object::is_identical;

/// What one element of `replace_triggered_by` selects.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TriggerSource {
    node: NodeId,
    module: ModuleInstance,
    /// `None` selects every instance.
    key: Option<Key>,
    path: Path,
}

#[derive(Default)]
pub struct Triggers {
    /// For each block in each module instance, the values before and after of its updated or replaced instances.
    updates: FxHashMap<(NodeId, ModuleInstance), BTreeMap<Key, (Value, Value)>>,
    replacements: FxHashMap<TriggerSource, TriggeredReplacement>,
    /// The sources that the state lists as `Started`, and for those that were refreshed, whether they had changed.
    started_sources: FxHashMap<Str, Option<bool>>,
    /// The instances whose current object has pending triggers.
    pending_dependents: Vec<AbsInstance>,
}

impl Triggers {
    pub fn new(stored_resources: &[StoredResource]) -> Triggers {
        let mut triggers = Triggers::default();
        for stored in stored_resources.iter().flat_map(|stored_resource| &stored_resource.objects) {
            let pending = &stored.object.pending_triggers;
            if stored.deposed.is_none() && !pending.is_empty() {
                triggers.pending_dependents.push(stored.addr.clone());
                let started = pending.iter().filter(|(_, status)| **status == TriggerStatus::Started);
                triggers.started_sources.extend(started.map(|(source, _)| (source.clone(), None)));
            }
        }
        triggers
    }

    pub fn record_refresh(&mut self, addr: &AbsInstance, has_changed: bool) {
        if !self.started_sources.is_empty()
            && let Some(entry) = self.started_sources.get_mut(addr.to_string().as_str())
        {
            *entry = Some(has_changed);
        }
    }

    pub fn record_update(&mut self, node: NodeId, addr: &AbsInstance, before: &Value, after: &Value) {
        let instances = self.updates.entry((node, addr.module.clone())).or_default();
        instances.insert(addr.key.clone(), (before.clone(), after.clone()));
    }

    /// Whether the plan changes `source`. If so, records that the object at `dependent` has to be replaced.
    fn fire(&mut self, source: TriggerSource, trigger: &Trigger, dependent: Option<&AbsInstance>) -> bool {
        let Some(updates) = self.updates.get(&(source.node, source.module.clone())) else { return false };
        let replacement = self.replacements.entry(source).or_insert_with_key(|source| {
            let selected = match &source.key {
                Some(key) => updates.range(key..=key),
                None => updates.range::<Key, _>(..),
            };
            let changed = selected.filter(|(_, (before, after))| changes_path(before, after, &source.path));
            let to_address = |key: &Key| AbsInstance {
                module: source.module.clone(),
                resource: trigger.resource.clone(),
                key: key.clone(),
            };
            TriggeredReplacement { sources: changed.map(|(key, _)| to_address(key)).collect(), ..Default::default() }
        });
        if replacement.sources.is_empty() {
            return false;
        }
        replacement.dependents.extend(dependent.cloned());
        true
    }
}

fn changes_path(before: &Value, after: &Value, path: &Path) -> bool {
    if path.0.is_empty() {
        return true;
    }
    match before.at_path(path).zip(after.at_path(path)) {
        Some((before, after)) => !is_identical(before, after),
        None => differs_at(before, after, path),
    }
}

impl Planner<'_> {
    /// Whether `replace_triggered_by` requires replacing `object`, the current object at `addr`.
    pub(super) fn is_triggered(
        &self,
        block: &ResourceBlock,
        scope: InstanceScope,
        addr: &AbsInstance,
        object: Option<&Object>,
    ) -> NodeResult<bool> {
        let mut is_triggered = object.is_some_and(|object| {
            self.resolve_pending_triggers(block, addr, object).values().any(|&status| status == TriggerStatus::Applied)
        });
        for trigger in &block.config.lifecycle.replace_triggered_by {
            if let Some(source) = self.evaluate_trigger(trigger, scope)? {
                is_triggered |= self.triggers.borrow_mut().fire(source, trigger, object.map(|_| addr));
            }
        }
        Ok(is_triggered)
    }

    fn evaluate_trigger(&self, trigger: &Trigger, scope: InstanceScope) -> NodeResult<Option<TriggerSource>> {
        let (graph, frame) = (self.context.graph, scope.frame);
        let Some((index, _, resource)) = graph.module(frame.module).resources.get_full(&trigger.resource) else {
            return Ok(None);
        };
        let evaluate_step = |step: &KeyedStep| match step {
            KeyedStep::Attr(name) => Ok(PathStep::Attr(name.clone())),
            KeyedStep::Index(expr) => scope.eval(expr).map(|key| PathStep::Index(key.unmarked_deep())),
        };
        let mut path = Path(trigger.steps.iter().map(evaluate_step).collect::<NodeResult<_>>()?);
        let key = match (&resource.repetition, path.0.first()) {
            (Repetition::Count(_) | Repetition::ForEach(_), Some(PathStep::Index(key))) => Key::from_value(key),
            _ => None,
        };
        if let Some(key) = &key {
            path.0.remove(0);
            let is_undeclared = frame.expansion(index).is_some_and(|expansion| expansion.get(key).is_none());
            if is_undeclared && self.previous.is_none() {
                self.require_stored_instance(&frame.instance_addr(&trigger.resource, key))?;
            }
        }
        let node = graph.id(frame.module, NodeKind::Resource(index));
        Ok(node.map(|node| TriggerSource { node, module: frame.addr.clone(), key, path }))
    }

    /// A trigger can name an undeclared instance only in the plan that deletes it.
    fn require_stored_instance(&self, addr: &AbsInstance) -> Result<(), Diagnostic> {
        if self.plan.borrow().prior_state.instance(addr).is_some() {
            return Ok(());
        }
        let module = if addr.module.is_root() { "the root module".to_owned() } else { addr.module.to_string() };
        Err(Diagnostic::error(format!("no change found for {}{} in {module}", addr.resource, addr.key))
            .detail(format!("replace_triggered_by names {addr}, and there is no such instance.")))
    }

    /// The pending triggers of `object` that still hold. The refresh of a `Started` source decides whether its
    /// change was applied, and removing a source from `replace_triggered_by` cancels its trigger.
    fn resolve_pending_triggers(
        &self,
        block: &ResourceBlock,
        addr: &AbsInstance,
        object: &Object,
    ) -> BTreeMap<Str, TriggerStatus> {
        let configured = &block.config.lifecycle.replace_triggered_by;
        let mut resolved = BTreeMap::new();
        if configured.is_empty() {
            return resolved;
        }
        for (name, &status) in &object.pending_triggers {
            let Ok(source) = name.parse::<AbsInstance>() else { continue };
            // A source that is no longer in the state may have been renamed.
            let is_stored = self.plan.borrow().prior_state.instance(&source).is_some();
            let is_configured = configured.iter().any(|trigger| trigger.resource == source.resource);
            if is_stored && source.module == addr.module && !is_configured {
                continue;
            }
            let has_changed = self.triggers.borrow().started_sources.get(name).copied().flatten();
            if status == TriggerStatus::Applied || !is_stored || has_changed == Some(true) {
                resolved.insert(name.clone(), TriggerStatus::Applied);
            } else if has_changed.is_none() {
                resolved.insert(name.clone(), TriggerStatus::Started);
            }
        }
        resolved
    }

    /// Evaluates the triggers of the stored objects of deferred blocks, whose sources may change in this round.
    pub(super) fn evaluate_deferred_triggers(&self) {
        for (block, stored_resource) in self.list_deferred_resources() {
            if block.config.lifecycle.replace_triggered_by.is_empty() {
                continue;
            }
            let is_selected = self.build_instance_filter(block.node);
            for stored in
                stored_resource.objects.iter().filter(|stored| stored.deposed.is_none() && is_selected(&stored.addr))
            {
                let Some(frame) = self.context.find_frame(&stored.addr.module).flatten() else { continue };
                let each = RepetitionData::of_key(stored.addr.key.clone());
                // A stored key may no longer be declared, so errors wait for the round that knows the instances.
                let _ = self.is_triggered(block, self.context.scope(&frame, &each), &stored.addr, Some(&stored.object));
            }
        }
    }

    /// Writes the fired triggers to the plan, and the resolved pending triggers to its prior state.
    pub(super) fn store_triggers(&self) {
        let dependents = std::mem::take(&mut self.triggers.borrow_mut().pending_dependents);
        for addr in dependents {
            let Some(block) = self.context.graph.block_at(&addr.config()) else { continue };
            let Some(object) = self.get_current_object(&addr) else { continue };
            let pending_triggers = self.resolve_pending_triggers(block, &addr, &object);
            if let Some(object) = self.plan.borrow_mut().prior_state.get_current_mut(&addr) {
                Arc::make_mut(object).pending_triggers = pending_triggers;
            }
        }
        let replacements = self.triggers.take().replacements.into_values();
        self.plan.borrow_mut().triggered_replacements = replacements.filter(|it| !it.dependents.is_empty()).collect();
    }
}
