//! The rules for adding records to [`State::unresolved`] and for removing them.

use std::collections::HashMap;

use terrane_addr::{AbsInstance, Target};

use crate::{Intent, Operation, State};

impl Intent {
    pub fn is_create(&self) -> bool {
        self.operation == Operation::Create
    }

    /// Equal for two copies of one record. A record without an `id` is compared by content.
    fn get_merge_key(&self) -> impl std::hash::Hash + Eq + use<> {
        self.id.clone().ok_or_else(|| (self.addr.clone(), self.operation, self.hints.clone()))
    }
}

impl State {
    /// The records of objects that may exist without being tracked.
    pub fn iter_unresolved_creates(&self) -> impl Iterator<Item = &Intent> {
        self.unresolved.iter().filter(|record| record.is_create())
    }

    /// Removes and returns the records within `target`.
    pub fn dismiss_unresolved(&mut self, target: &Target) -> Vec<Intent> {
        self.unresolved.extract_if(.., |record| target.contains(&record.addr)).collect()
    }

    /// Adds the `records` that this state lacks, and returns their addresses. A record that it has gains their hints.
    pub fn merge_unresolved(&mut self, records: Vec<Intent>) -> Vec<AbsInstance> {
        let mut indexes_by_key = HashMap::<_, Vec<usize>>::new();
        for (index, record) in self.unresolved.iter().enumerate() {
            indexes_by_key.entry(record.get_merge_key()).or_default().push(index);
        }
        let mut added = Vec::new();
        for record in records {
            match indexes_by_key.get_mut(&record.get_merge_key()).and_then(Vec::pop) {
                Some(index) => self.unresolved[index].hints.extend(record.hints),
                None => {
                    added.push(record.addr.clone());
                    self.unresolved.push(record);
                }
            }
        }
        added
    }

    /// Adds the unresolved creates of `superseded`, except those whose `id` hint names an object that only this state
    /// tracks. Returns the addresses of the added records.
    pub fn inherit_unresolved(&mut self, superseded: &State) -> Vec<AbsInstance> {
        let (mut with_id, without_id): (Vec<_>, Vec<_>) =
            superseded.iter_unresolved_creates().cloned().partition(|record| record.hints.contains_key("id"));
        if !with_id.is_empty() {
            let new_objects = self.objects_missing_from(superseded).into_iter().filter(|found| found.deposed.is_none());
            with_id = self.exclude_imported(&with_id, &new_objects.map(|found| found.addr).collect::<Vec<_>>());
        }
        self.merge_unresolved([with_id, without_id].concat())
    }

    /// Removes the records that are resolved by the import of this state's objects at `imported`.
    pub fn resolve_imports(&mut self, imported: &[AbsInstance]) {
        self.unresolved = self.exclude_imported(&self.unresolved, imported);
    }

    /// The `records` that remain after the import of this state's objects at `imported`. Each import resolves at most
    /// one create: a record at its address, or one elsewhere with its provider configuration, type and ID. No hint may
    /// contradict the object.
    pub fn exclude_imported(&self, records: &[Intent], imported: &[AbsInstance]) -> Vec<Intent> {
        if records.is_empty() {
            return Vec::new();
        }
        let mut indexes_by_addr = HashMap::<_, Vec<usize>>::new();
        let mut indexes_by_id = HashMap::<_, Vec<usize>>::new();
        for (index, record) in records.iter().enumerate().filter(|(_, record)| record.is_create()) {
            indexes_by_addr.entry(&record.addr).or_default().push(index);
            if let (Some(id), Some(_)) = (record.hints.get("id"), &record.provider) {
                indexes_by_id.entry(id).or_default().push(index);
            }
        }
        let mut is_resolved = vec![false; records.len()];
        for addr in imported {
            let Some(resource) = self.resources.get(&addr.whole()) else { continue };
            let Some(object) = self.instance(addr).and_then(|instance| instance.current.as_ref()) else { continue };
            let attributes = object.decode_string_attributes();
            let provider = (resource.provider.clone(), object.provider_key.clone());
            let is_compatible = |record: &Intent| {
                record.addr.resource.type_name == addr.resource.type_name
                    && record.provider.as_ref().is_none_or(|recorded| *recorded == provider)
                    && record.hints.iter().all(|(name, hint)| attributes.get(name).is_none_or(|value| value == hint))
            };
            let with_same_id = attributes.get("id").and_then(|id| indexes_by_id.get(id));
            let candidates = indexes_by_addr.get(addr).into_iter().chain(with_same_id).flatten().copied();
            let best_match = candidates
                .filter(|&index| !is_resolved[index] && is_compatible(&records[index]))
                .max_by_key(|&index| {
                    let record = &records[index];
                    let equal_hint_count = record.hints.keys().filter(|name| attributes.contains_key(*name)).count();
                    (record.hints.contains_key("id"), record.addr == *addr, equal_hint_count)
                });
            if let Some(index) = best_match {
                is_resolved[index] = true;
            }
        }
        records
            .iter()
            .zip(is_resolved)
            .filter(|(_, is_resolved)| !is_resolved)
            .map(|(record, _)| record.clone())
            .collect()
    }
}
