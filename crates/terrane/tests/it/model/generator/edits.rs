//! Generates the initial configuration, and edits to it.

use std::collections::BTreeSet;

use super::{Generator, MAX_COUNT};
use crate::model::configuration::{Block, BlockId, Configuration, Edit, Gate, Lookup, Repetition};

const MAX_BLOCKS: usize = 6;

impl Generator {
    pub fn generate_configuration(&mut self) -> Configuration {
        let has_secret_copy = self.draw_bool(self.features.sensitive);
        let mut configuration = Configuration { has_secret_copy, ..Configuration::default() };
        for _ in 0..self.rng.usize(3..MAX_BLOCKS) {
            configuration.apply_edit(self.generate_addition(&configuration));
        }
        configuration
    }

    /// The random prefix makes the order of addresses differ from the order of dependencies.
    pub(super) fn generate_label(&mut self, id: BlockId, version: usize) -> String {
        format!("{}_b{id}_v{version}", self.rng.lowercase())
    }

    fn generate_count(&mut self) -> Repetition {
        if self.features.unknown_count > 0 && self.draw_bool(60) {
            return Repetition::UnknownCount(self.rng.usize(1..=MAX_COUNT));
        }
        Repetition::Count(self.rng.usize(0..=MAX_COUNT))
    }

    fn generate_dependencies(&mut self, configuration: &Configuration, id: BlockId) -> BTreeSet<BlockId> {
        configuration.blocks.range(..id).map(|(id, _)| *id).filter(|_| self.draw_bool(45)).collect()
    }

    fn generate_trigger(&mut self, configuration: &Configuration, id: BlockId) -> Option<BlockId> {
        if !self.draw_bool(self.features.trigger) {
            return None;
        }
        self.choose(configuration.blocks.range(..id).map(|(id, _)| *id))
    }

    fn generate_lookup(&mut self, configuration: &Configuration) -> Option<Lookup> {
        if !self.draw_bool(self.features.lookup) {
            return None;
        }
        let sources = configuration.blocks.iter().filter(|(_, block)| block.repetition == Repetition::Single);
        let source = self.choose(sources.map(|(id, _)| *id))?;
        Some(if self.draw_bool(75) { Lookup::ThroughLocal(source) } else { Lookup::Direct(source) })
    }

    fn generate_gate(&mut self, dependencies: &BTreeSet<BlockId>) -> Option<Gate> {
        if !self.draw_bool(self.features.gate) {
            return None;
        }
        self.choose(dependencies.iter().copied().map(Gate::Resource).chain([Gate::DataSource]))
    }

    fn generate_addition(&mut self, configuration: &Configuration) -> Edit {
        let id = self.next_block;
        self.next_block += 1;
        let dependencies = self.generate_dependencies(configuration, id);
        let repetition = if !dependencies.is_empty() && self.draw_bool(self.features.unknown_count) {
            Repetition::UnknownCount(self.rng.usize(1..=MAX_COUNT))
        } else if self.draw_bool(25) {
            Repetition::Count(self.rng.usize(1..=MAX_COUNT))
        } else {
            Repetition::Single
        };
        let block = Block {
            labels: vec![self.generate_label(id, 0)],
            repetition,
            lookup: self.generate_lookup(configuration),
            gate: self.generate_gate(&dependencies),
            dependencies,
            trigger: self.generate_trigger(configuration, id),
            generation: 0,
            revision: 0,
            create_before_destroy: self.draw_bool(self.features.create_before_destroy),
            prevent_destroy: self.draw_bool(self.features.prevent_destroy),
            has_failing_precondition: false,
            is_sensitive: self.draw_bool(self.features.sensitive),
        };
        Edit::Add(id, block)
    }

    pub(super) fn generate_edit(&mut self, configuration: &Configuration) -> Edit {
        let (&id, block) = self.choose(&configuration.blocks).unwrap();
        // A change to an early block has the most consequences.
        let early_id = id.min(*self.choose(configuration.blocks.keys()).unwrap());
        let block_count = configuration.blocks.len();
        let is_counted = block.repetition != Repetition::Single;
        let candidates = [
            (22, Some(Edit::Update(early_id))),
            (24, Some(Edit::Replace(early_id))),
            (8, (block_count < MAX_BLOCKS).then(|| self.generate_addition(configuration))),
            (8, (block_count > 2).then_some(Edit::Remove(id))),
            (12, {
                let version = configuration.blocks[&early_id].labels.len();
                Some(Edit::Rename(early_id, self.generate_label(early_id, version)))
            }),
            (16, is_counted.then(|| Edit::SetRepetition(id, self.generate_count()))),
            (4, Some(Edit::SetDependencies(id, self.generate_dependencies(configuration, id)))),
            (3, Some(Edit::SetTrigger(id, self.generate_trigger(configuration, id)))),
            (3, Some(Edit::ToggleCreateBeforeDestroy(id))),
            (2, Some(Edit::TogglePreventDestroy(id))),
            (4, Some(Edit::BreakPrecondition(id))),
            (8, (self.features.sensitive > 0).then_some(Edit::RotateSecret)),
        ];
        self.choose_weighted(candidates)
    }
}
