//! Generates a seed's configuration and steps. A step depends on the simulation so far, so that it is applicable.

mod edits;
mod sequences;

use std::collections::VecDeque;

use fastrand::Rng;

use super::configuration::{BlockId, Repetition};
use super::objects::Status;
use super::outcome::Outcome;
use super::simulation::Simulation;
use super::step::{Approval, Backend, Fault, Import, Mode, Run, Step, WriteFault};

const MAX_COUNT: usize = 2;
const SHOW_FLAGS: [&str; 4] = ["-no-color", "-format=markdown", "-format=html", "-json"];

/// The percentage of blocks with each feature. A seed turns some features off, because with all of them on, most
/// plans are refused and one violation masks the others.
struct Features {
    unknown_count: u32,
    lookup: u32,
    gate: u32,
    trigger: u32,
    create_before_destroy: u32,
    prevent_destroy: u32,
    sensitive: u32,
}

pub struct Generator {
    rng: Rng,
    features: Features,
    next_block: BlockId,
    edits_since_run: usize,
    /// The rest of the current sequence.
    queued_steps: VecDeque<Step>,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        let mut enable = |seed_percent, block_percent| if rng.u32(..100) < seed_percent { block_percent } else { 0 };
        let features = Features {
            unknown_count: enable(60, 45),
            lookup: enable(45, 60),
            gate: enable(30, 50),
            trigger: enable(60, 60),
            create_before_destroy: enable(65, 45),
            prevent_destroy: enable(30, 25),
            sensitive: enable(25, 40),
        };
        Generator { rng, features, next_block: 0, edits_since_run: 0, queued_steps: VecDeque::new() }
    }

    fn draw_bool(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Skips the candidates that are `None`.
    fn choose_weighted<T>(&mut self, candidates: impl IntoIterator<Item = (u32, Option<T>)>) -> T {
        let candidates: Vec<_> = candidates.into_iter().filter_map(|(weight, item)| Some((weight, item?))).collect();
        let mut remainder = self.rng.u32(..candidates.iter().map(|(weight, _)| weight).sum::<u32>());
        for (weight, item) in candidates {
            if remainder < weight {
                return item;
            }
            remainder -= weight;
        }
        unreachable!("remainder is less than the sum of the weights")
    }

    fn choose<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(Vec::from_iter(items))
    }

    pub fn generate_backend(&mut self) -> Backend {
        if self.draw_bool(60) { Backend::Http } else { Backend::Local }
    }

    fn generate_write_fault(&mut self) -> WriteFault {
        self.choose_weighted([
            (10, Some(WriteFault::ProviderError)),
            (4, Some(WriteFault::PartialCreate)),
            (12, Some(WriteFault::ProviderCrash)),
            (7, Some(WriteFault::KillBefore)),
            (18, Some(WriteFault::KillAfter)),
        ])
    }

    fn generate_fault(&mut self, simulation: &Simulation) -> Option<Fault> {
        if self.draw_bool(45) {
            return None;
        }
        let write_index = self.rng.usize(..4).min(self.rng.usize(..4));
        let has_lookup = simulation.configuration.blocks.values().any(|block| block.lookup.is_some());
        let candidates = [
            (50, Some(Fault::Write(write_index, self.generate_write_fault()))),
            (8, has_lookup.then_some(Fault::DenyLookups)),
            (9, (simulation.backend == Backend::Http).then_some(Fault::RejectStateWrites)),
        ];
        Some(self.choose_weighted(candidates))
    }

    fn generate_run(&mut self, simulation: &Simulation, mode: Mode) -> Run {
        let show_flag = self.choose(SHOW_FLAGS).unwrap();
        let approval = self.choose_weighted([
            (55, Some(Approval::ApproveAll)),
            (3, Some(Approval::DeclineAfter(0))),
            (17, Some(Approval::DeclineAfter(1))),
            (25, Some(Approval::SavedPlan(show_flag))),
        ]);
        Run { mode, approval, fault: self.generate_fault(simulation), import: None }
    }

    /// Chooses a possibly created object and the address that it was created for, if that is vacant.
    fn generate_import(&mut self, simulation: &Simulation) -> Option<Import> {
        let candidates = simulation.objects.iter().filter_map(|(id, object)| {
            simulation.configuration.get_expected_name(object.instance)?;
            let block = &simulation.configuration.blocks[&object.instance.block];
            // An imported object has no sensitive marks, so terrane cannot know an earlier secret in it.
            let is_eligible = object.needs_record(simulation.checkout)
                && !block.is_sensitive
                && !simulation.view.has_current_object(object.instance);
            is_eligible.then(|| Import { address: block.get_instance_address(object.instance.index), id: id.clone() })
        });
        self.choose(candidates)
    }

    fn generate_undeclared_import(&mut self, simulation: &Simulation) -> Option<Import> {
        let blocks = simulation.configuration.blocks.values();
        let block = self.choose(blocks.filter(|block| matches!(block.repetition, Repetition::Count(_))))?;
        Some(Import { address: block.get_instance_address(MAX_COUNT), id: "external-1".into() })
    }

    /// Prefers a block whose object is already gone. Targeting is an error while a move is pending.
    fn generate_target(&mut self, simulation: &Simulation) -> Option<(u32, BlockId)> {
        if simulation.view.has_pending_move(&simulation.configuration) {
            return None;
        }
        let blocks = &simulation.configuration.blocks;
        let deleted = simulation.view.objects.iter().filter(|(id, _)| !simulation.objects.contains_key(*id));
        match self.choose(deleted.map(|(_, stored)| stored.instance.block).filter(|id| blocks.contains_key(id))) {
            Some(id) => Some((25, id)),
            None => Some((3, *self.choose(blocks.keys())?)),
        }
    }

    /// The steps that apply after a kill, a crash or a rejected state.
    fn list_recovery_steps(&mut self, simulation: &Simulation) -> Vec<(u32, Option<Step>)> {
        let has_records = !simulation.view.records.is_empty();
        let has_only_records = has_records && simulation.view.objects.is_empty();
        let is_unsaved = simulation.has_unsaved_state[simulation.checkout];
        let is_other_unsaved = simulation.has_unsaved_state[1 - simulation.checkout];
        let can_migrate = !is_other_unsaved && !simulation.has_errored_state();
        let can_rewrite = !is_unsaved && !is_other_unsaved;
        let import = self.generate_import(simulation);
        let import_run =
            import.clone().map(|import| Run { import: Some(import), ..self.generate_run(simulation, Mode::Apply) });
        let record = self.choose(&simulation.view.records);
        let switch_weight = if is_unsaved || is_other_unsaved { 45 } else { 4 };
        vec![
            (22, import.map(Step::ImportCommand)),
            (22, import_run.map(Step::Run)),
            (7, record.map(|record| Step::Dismiss(record.address.clone()))),
            (switch_weight, (simulation.backend == Backend::Http).then_some(Step::SwitchCheckout)),
            (if has_only_records { 90 } else { 5 }, can_migrate.then(|| Step::Migrate(self.generate_backend()))),
            (if has_records { 6 } else { 3 }, can_rewrite.then_some(Step::DropExtraFields)),
        ]
    }

    pub fn generate_step(&mut self, simulation: &Simulation) -> Step {
        let step = self.choose_step(simulation);
        match step {
            Step::Edit(_) => self.edits_since_run += 1,
            Step::Run(_) => self.edits_since_run = 0,
            _ => {}
        }
        step
    }

    fn choose_step(&mut self, simulation: &Simulation) -> Step {
        if simulation.is_locked_by_other_checkout() {
            return match simulation.last_outcome {
                Some(Outcome::RefusedByLock) if self.draw_bool(60) => Step::ForceUnlock,
                Some(Outcome::RefusedByLock) => Step::SwitchCheckout,
                _ => Step::Run(Run::new(Mode::Apply)),
            };
        }
        if let Some(remedy) = simulation.last_outcome.and_then(Outcome::get_remedy)
            && (simulation.has_errored_state() || self.draw_bool(75))
        {
            return remedy;
        }

        let is_converged = simulation.last_outcome == Some(Outcome::Completed);
        if is_converged && self.draw_bool(65) {
            self.queued_steps = self.generate_sequence(simulation).into();
        }
        if let Some(step) = self.queued_steps.pop_front() {
            return step;
        }
        let (edit_weight, apply_weight) = match self.edits_since_run {
            _ if simulation.objects.is_empty() => (10, 150),
            0 if is_converged => (100, 3),
            0 => (45, 55),
            1 => (50, 55),
            _ => (25, 80),
        };
        let current = simulation.objects.iter().filter(|(_, object)| object.status == Status::Current);
        let mut candidates = vec![
            (edit_weight, Some(Step::Edit(self.generate_edit(&simulation.configuration)))),
            (apply_weight, Some(Step::Run(self.generate_run(simulation, Mode::Apply)))),
            (2, Some(Step::Run(self.generate_run(simulation, Mode::Destroy)))),
            (4, self.choose(current).map(|(id, _)| Step::DeleteExternally(id.clone()))),
            (2, self.generate_undeclared_import(simulation).map(Step::ImportUndeclared)),
            (6, (self.features.sensitive > 0).then_some(Step::ShowState)),
        ];
        if let Some((weight, target)) = self.generate_target(simulation) {
            candidates.push((weight, Some(Step::Run(self.generate_run(simulation, Mode::DestroyTarget(target))))));
        }
        candidates.extend(self.list_recovery_steps(simulation));
        self.choose_weighted(candidates)
    }
}
