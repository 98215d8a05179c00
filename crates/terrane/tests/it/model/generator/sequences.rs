//! Generates edits to related blocks, followed by a run. Independent edits rarely combine in these ways.

use super::Generator;
use crate::model::configuration::{BlockId, Configuration, Edit, Lookup, Repetition};
use crate::model::simulation::Simulation;
use crate::model::step::{Approval, Fault, Mode, Run, Step};

impl Generator {
    /// Returns no steps if the configuration has no related blocks.
    pub(super) fn generate_sequence(&mut self, simulation: &Simulation) -> Vec<Step> {
        let configuration = &simulation.configuration;
        let random_run = self.generate_run(simulation, Mode::Apply);
        let plain_run = Run::new(Mode::Apply);
        let denied_run = Run { fault: Some(Fault::DenyLookups), ..random_run.clone() };
        let interrupted_run = match self.generate_write_fault() {
            _ if self.draw_bool(25) => Run { approval: Approval::DeclineAfter(1), ..plain_run.clone() },
            fault => Run { fault: Some(Fault::Write(self.rng.usize(..3), fault)), ..random_run.clone() },
        };
        let candidates = [
            (1, Some((Vec::new(), None))),
            (30, self.replace_lookup_source(configuration).map(|edits| (edits, Some(denied_run)))),
            (30, self.change_trigger_source(configuration).map(|edits| (edits, Some(interrupted_run)))),
            (25, self.replace_count_source(configuration).map(|edits| (edits, Some(random_run)))),
            (20, self.break_deferred_precondition(configuration).map(|edits| (edits, Some(plain_run.clone())))),
            (15, self.rename_and_replace(configuration).map(|edits| (edits, Some(plain_run)))),
        ];
        let (edits, run) = self.choose_weighted(candidates);
        edits.into_iter().map(Step::Edit).chain(run.map(Step::Run)).collect()
    }

    /// Chooses a block with an unknown count, and one of its dependencies.
    fn choose_deferrable_pair(&mut self, configuration: &Configuration) -> Option<(BlockId, BlockId)> {
        let blocks = configuration.blocks.iter();
        let (&id, block) =
            self.choose(blocks.filter(|(_, block)| matches!(block.repetition, Repetition::UnknownCount(_))))?;
        Some((id, *self.choose(&block.dependencies)?))
    }

    fn replace_lookup_source(&mut self, configuration: &Configuration) -> Option<Vec<Edit>> {
        let sources = configuration.blocks.values().filter_map(|block| match block.lookup {
            Some(Lookup::ThroughLocal(source)) => Some(source),
            _ => None,
        });
        Some(vec![Edit::Replace(self.choose(sources)?)])
    }

    fn change_trigger_source(&mut self, configuration: &Configuration) -> Option<Vec<Edit>> {
        let source = self.choose(configuration.blocks.values().filter_map(|block| block.trigger))?;
        Some(vec![if self.draw_bool(70) { Edit::Update(source) } else { Edit::Replace(source) }])
    }

    fn replace_count_source(&mut self, configuration: &Configuration) -> Option<Vec<Edit>> {
        let (_, dependency) = self.choose_deferrable_pair(configuration)?;
        Some(vec![Edit::Replace(dependency)])
    }

    /// The precondition of a deferred block must also stop the destroy of an unrelated block.
    fn break_deferred_precondition(&mut self, configuration: &Configuration) -> Option<Vec<Edit>> {
        let (dependent, dependency) = self.choose_deferrable_pair(configuration)?;
        let other = *self.choose(configuration.blocks.keys().filter(|id| **id != dependent))?;
        Some(vec![Edit::Update(dependency), Edit::BreakPrecondition(dependent), Edit::Replace(other)])
    }

    /// Only the state knows that the removed block depended on the renamed one, and by its old address.
    fn rename_and_replace(&mut self, configuration: &Configuration) -> Option<Vec<Edit>> {
        let blocks = configuration.blocks.iter();
        let (&dependent, block) = self.choose(blocks.filter(|(_, block)| !block.dependencies.is_empty()))?;
        let dependency = *self.choose(&block.dependencies)?;
        let label = self.generate_label(dependency, configuration.blocks[&dependency].labels.len());
        Some(vec![Edit::Rename(dependency, label), Edit::Replace(dependency), Edit::Remove(dependent)])
    }
}
