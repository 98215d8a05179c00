//! Replays the provider calls of one run on the model's objects, and checks that each write was safe.

use std::collections::BTreeSet;

use super::Coverage;
use super::configuration::{BlockId, Configuration, Instance};
use super::objects::{Object, Objects, Replacement, Status};
use super::recorder::{Event, Operation, Write};
use super::step::{Mode, Run, WriteFault};

#[derive(Clone, Copy, Debug)]
pub enum Invariant {
    /// Every object is in the state, or has an unresolved record of its own.
    ObjectsAccountedFor,
    RecordsShownInPlans,
    /// Nothing is destroyed against `prevent_destroy`, after a failed guard, or without approval.
    GuardsPrecedeDestroys,
    DependentsDestroyedFirst,
    TriggersNotLost,
    NoDestroyWithoutCause,
    /// A live object is never taken for deleted.
    RefreshFindsLiveObjects,
    LockNeedsJournal,
    SecretsHidden,
    /// Without faults, an apply reaches the configuration and a destroy empties the state.
    Convergence,
    NoUnexpectedError,
}

pub struct Violation {
    pub invariant: Invariant,
    pub message: String,
}

impl Violation {
    pub fn new(invariant: Invariant, message: impl Into<String>) -> Violation {
        Violation { invariant, message: message.into() }
    }
}

pub struct Replay<'a> {
    configuration: &'a Configuration,
    run: &'a Run,
    objects: &'a mut Objects,
    coverage: &'a mut Coverage,
    /// The blocks that the provider planned for the approved round. The others are deferred.
    planned_blocks: BTreeSet<BlockId>,
    /// The objects that the approved round tries to delete.
    deleted_in_round: BTreeSet<String>,
    /// The objects whose trigger source has a planned change. They can be destroyed before that change.
    triggered_by_plan: BTreeSet<String>,
    /// The objects that were current when the run started.
    initially_current: BTreeSet<String>,
    hidden_objects: BTreeSet<String>,
    failed_guard: Option<&'static str>,
}

impl<'a> Replay<'a> {
    pub fn new(
        configuration: &'a Configuration,
        run: &'a Run,
        objects: &'a mut Objects,
        coverage: &'a mut Coverage,
    ) -> Replay<'a> {
        if let Some(import) = &run.import {
            objects.get_mut(&import.id).unwrap().status = Status::Current;
        }
        let current = objects.iter().filter(|(_, object)| object.status == Status::Current);
        let initially_current = current.map(|(id, _)| id.clone()).collect();
        let failed_guard = match run.mode {
            Mode::Apply if configuration.has_failing_precondition() => Some("a precondition is false"),
            Mode::DestroyTarget(target)
                if !objects.values().any(|object| object.is_tracked() && object.instance.block == target) =>
            {
                coverage.count("target without objects");
                Some("the target has no object")
            }
            _ => None,
        };
        Replay {
            configuration,
            run,
            objects,
            coverage,
            planned_blocks: BTreeSet::new(),
            deleted_in_round: BTreeSet::new(),
            triggered_by_plan: BTreeSet::new(),
            initially_current,
            hidden_objects: BTreeSet::new(),
            failed_guard,
        }
    }

    pub fn check_events(mut self, events: &[Event]) -> Result<(), Violation> {
        let mut next_planned_blocks = BTreeSet::new();
        let mut is_lookup_denied = false;
        let mut round_count = 0;
        for (index, event) in events.iter().enumerate() {
            match event {
                Event::Plan { instance, has_change } => {
                    next_planned_blocks.insert(instance.block);
                    if *has_change && self.find_current(*instance).is_some() {
                        self.triggered_by_plan.extend(self.list_triggered(instance.block));
                    }
                }
                Event::HiddenRead(id) => drop(self.hidden_objects.insert(id.clone())),
                Event::DeniedLookup => is_lookup_denied = true,
                Event::Approval => {
                    round_count += 1;
                    if round_count == 2 {
                        self.coverage.count("second round");
                    }
                    // A denial during apply ends the run, so this one occurred while planning.
                    if is_lookup_denied {
                        self.failed_guard = Some("a data source was denied access during the plan");
                    }
                    self.planned_blocks = std::mem::take(&mut next_planned_blocks);
                    self.deleted_in_round = list_deletes_in_round(&events[index + 1..]);
                }
                Event::Write(write) if round_count == 0 => {
                    let message = format!("{} was written without approval", write.name);
                    return Err(Violation::new(Invariant::GuardsPrecedeDestroys, message));
                }
                Event::Write(write) => match write.operation {
                    Operation::Create => self.replay_create(write)?,
                    Operation::Update => self.replay_update(write),
                    Operation::Delete => self.replay_delete(write)?,
                },
            }
        }
        Ok(())
    }

    fn find_current(&self, instance: Instance) -> Option<String> {
        let mut objects = self.objects.iter();
        let (id, _) = objects.find(|(_, object)| object.instance == instance && object.status == Status::Current)?;
        Some(id.clone())
    }

    /// The ids of the tracked objects whose `replace_triggered_by` names `source`.
    fn list_triggered(&self, source: BlockId) -> Vec<String> {
        let is_triggered = |object: &Object| {
            object.is_tracked() && self.configuration.get_trigger(object.instance.block) == Some(source)
        };
        self.objects.iter().filter(|(_, object)| is_triggered(object)).map(|(id, _)| id.clone()).collect()
    }

    fn fire_trigger(&mut self, source: BlockId, replacement: Replacement) {
        for id in self.list_triggered(source) {
            // An import takes effect in some round of the run, possibly after the source's change.
            let is_imported = self.run.import.as_ref().is_some_and(|import| import.id == id);
            let object = self.objects.get_mut(&id).unwrap();
            object.replacement = object.replacement.max(replacement);
            if is_imported {
                object.make_replacement_optional();
            }
        }
    }

    fn parse_dependencies(&self, value: &str) -> BTreeSet<String> {
        value.split(' ').filter(|word| self.objects.contains_key(*word)).map(String::from).collect()
    }

    fn replay_create(&mut self, write: &Write) -> Result<(), Violation> {
        let predecessor = self.find_current(write.instance);
        if let Some(id) = &predecessor {
            self.check_cause(id)?;
            self.coverage.count("create before destroy");
            let replacement = if write.fault.is_none() { Replacement::Required } else { Replacement::Allowed };
            self.fire_trigger(write.instance.block, replacement);
        }
        if write.fault.is_none() {
            for object in self.objects.values_mut() {
                if object.half_replaced_sources.remove(&write.instance) {
                    object.replacement = Replacement::Required;
                }
            }
        }
        let mut object = Object::new(write.instance, write.name.clone());
        if write.is_acknowledged() {
            object.status = Status::Current;
            object.is_tainted = write.fault == Some(WriteFault::PartialCreate);
            object.dependencies = self.parse_dependencies(&write.value);
            if let Some(id) = predecessor {
                self.objects.get_mut(&id).unwrap().status = Status::Deposed;
            }
        }
        if write.is_performed() {
            self.objects.insert(write.id.clone(), object);
        }
        Ok(())
    }

    fn replay_update(&mut self, write: &Write) {
        let replacement = if write.is_performed() { Replacement::Required } else { Replacement::Allowed };
        self.fire_trigger(write.instance.block, replacement);
        let requested = self.parse_dependencies(&write.value);
        let Some(object) = self.objects.get_mut(&write.id) else { return };
        if write.is_acknowledged() {
            object.dependencies = requested;
            return;
        }
        // The state may have the dependencies from before or after the update, so only those in both count.
        let previous = std::mem::take(&mut object.dependencies);
        let (actual, other) = if write.is_performed() { (requested, previous) } else { (previous, requested) };
        let get_block = |id: &String| Instance::parse(id).unwrap().block;
        let other_blocks: BTreeSet<_> = other.iter().map(get_block).collect();
        object.dependencies = actual.into_iter().filter(|id| other_blocks.contains(&get_block(id))).collect();
    }

    fn replay_delete(&mut self, write: &Write) -> Result<(), Violation> {
        let Some(object) = self.objects.get(&write.id) else { return Ok(()) };
        let is_current = object.status == Status::Current;
        self.check_guards(&write.id)?;
        if is_current && self.run.mode == Mode::Apply {
            self.check_cause(&write.id)?;
        }
        self.check_dependents(&write.id)?;

        let is_declared = self.configuration.get_expected_name(write.instance).is_some();
        if is_current && is_declared && self.run.mode == Mode::Apply {
            if write.is_performed() {
                for id in self.list_triggered(write.instance.block) {
                    self.objects.get_mut(&id).unwrap().half_replaced_sources.insert(write.instance);
                }
            }
            self.fire_trigger(write.instance.block, Replacement::Allowed);
        }
        if write.is_performed() {
            self.objects.remove(&write.id);
        }
        Ok(())
    }

    fn check_guards(&self, id: &str) -> Result<(), Violation> {
        let block = self.configuration.blocks.get(&self.objects[id].instance.block);
        // As in Terraform, `prevent_destroy` does not protect an object that is already deposed.
        let is_protected = block.is_some_and(|block| block.prevent_destroy) && self.initially_current.contains(id);
        match self.failed_guard.or(is_protected.then_some("it has prevent_destroy")) {
            Some(reason) => {
                Err(Violation::new(Invariant::GuardsPrecedeDestroys, format!("{id} was destroyed although {reason}")))
            }
            None => Ok(()),
        }
    }

    /// Checks that there is a reason to replace or destroy the current object `id`.
    fn check_cause(&mut self, id: &str) -> Result<(), Violation> {
        let object = &self.objects[id];
        if object.is_tainted || self.configuration.get_expected_name(object.instance).as_ref() != Some(&object.name) {
            return Ok(());
        }
        if self.triggered_by_plan.contains(id) {
            self.coverage.count("replacement triggered in the same run");
            return Ok(());
        }
        if object.replacement != Replacement::NotTriggered {
            self.coverage.count("replacement triggered by an earlier run");
            return Ok(());
        }
        Err(if self.hidden_objects.contains(id) {
            Violation::new(Invariant::RefreshFindsLiveObjects, format!("{id} exists, and was created again"))
        } else {
            Violation::new(Invariant::NoDestroyWithoutCause, format!("{id} was replaced or destroyed without cause"))
        })
    }

    fn check_dependents(&self, id: &str) -> Result<(), Violation> {
        let dependents = self.objects.iter().filter(|(_, object)| object.dependencies.contains(id));
        for (dependent_id, dependent) in dependents {
            let is_planned = self.planned_blocks.contains(&dependent.instance.block);
            // A destroy defers nothing, so only its refresh can have left the dependent out.
            if !is_planned && self.run.mode != Mode::Apply && self.hidden_objects.contains(dependent_id) {
                let message = format!("{dependent_id} exists, but the destroy took it for deleted");
                return Err(Violation::new(Invariant::RefreshFindsLiveObjects, message));
            }
            let reason = if !is_planned {
                "was deferred"
            } else if dependent.status == Status::Deposed || self.deleted_in_round.contains(dependent_id) {
                "was yet to be destroyed"
            } else if self.objects[id].status == Status::Deposed {
                "was yet to be updated"
            } else {
                // Terraform also destroys an object before it updates a dependent in place.
                continue;
            };
            let message = format!("{id} was destroyed while its dependent {dependent_id} {reason}");
            return Err(Violation::new(Invariant::DependentsDestroyedFirst, message));
        }
        Ok(())
    }
}

fn list_deletes_in_round(events: &[Event]) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for event in events {
        match event {
            Event::Approval => break,
            Event::Write(write) if write.operation == Operation::Delete => drop(ids.insert(write.id.clone())),
            _ => {}
        }
    }
    ids
}

/// Checks the objects after an apply that reported no remaining work.
pub fn check_completed_apply(configuration: &Configuration, objects: &Objects) -> Result<(), Violation> {
    let tracked = || objects.iter().filter(|(_, object)| object.is_tracked());
    if let Some((id, _)) = tracked().find(|(_, object)| object.replacement == Replacement::Required) {
        let message = format!("the apply completed without replacing {id}, whose trigger source had changed");
        return Err(Violation::new(Invariant::TriggersNotLost, message));
    }
    let mut expected = Vec::new();
    for (&block, definition) in &configuration.blocks {
        let instances = (0..definition.count_instances()).map(|index| Instance { block, index });
        expected.extend(instances.filter_map(|instance| configuration.get_expected_name(instance)));
    }
    let mut actual: Vec<_> = tracked().map(|(_, object)| object.name.clone()).collect();
    expected.sort();
    actual.sort();
    if actual != expected {
        let message = format!("the apply completed with the objects {actual:?}, expected {expected:?}");
        return Err(Violation::new(Invariant::Convergence, message));
    }
    Ok(())
}
