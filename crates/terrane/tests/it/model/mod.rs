//! A model-based test of the safety invariants. Each seed generates a configuration and a sequence of edits, commands
//! and faults. The test provider's objects and calls are the oracle. CONTRIBUTING.md lists the environment variables.

mod accounting;
mod configuration;
mod generator;
mod invariants;
mod objects;
mod outcome;
mod process;
mod recorder;
mod simulation;
mod state_server;
mod state_view;
mod step;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use self::generator::Generator;
use self::invariants::Violation;
use self::simulation::Simulation;

const QUICK_SEEDS: Range<u64> = 0..48;
const STEPS_PER_SEED: usize = 20;
const THREAD_COUNT: usize = 2;
const MAX_FULL_REPORTS: usize = 3;

/// What the quick set must exercise, so that it cannot pass vacuously.
#[rustfmt::skip]
const REQUIRED_COVERAGE: &[&str] = &[
    // Edits.
    "Update", "Replace", "Add", "Remove", "Rename", "SetRepetition", "SetDependencies", "SetTrigger", "RotateSecret",
    "ToggleCreateBeforeDestroy", "TogglePreventDestroy", "BreakPrecondition",
    // Other steps.
    "Apply", "Destroy", "DestroyTarget", "SavedPlan", "DeleteExternally", "ImportUndeclared", "Dismiss", "Migrate",
    "SwitchCheckout", "ForceUnlock", "DropExtraFields", "ShowState", "import block", "imported by command",
    // Faults that took effect.
    "ProviderError", "PartialCreate", "ProviderCrash", "KillBefore", "KillAfter", "LookupDenied", "StateRejected",
    // Other outcomes.
    "Completed", "WorkRemains", "Declined", "RefusedByLock", "RefusedByPreventDestroy", "RefusedByPrecondition",
    "RefusedByDeferredDependents", "RefusedByMissingObject",
    // Situations that the invariants are about.
    "second round", "create before destroy", "object with a record", "saved plan with a record",
    "object behind a gate", "target without objects", "replacement triggered in the same run",
    "replacement triggered by an earlier run",
];

/// How often each kind of step, outcome and checked situation occurred.
#[derive(Default)]
pub struct Coverage(BTreeMap<String, usize>);

impl Coverage {
    pub fn count(&mut self, label: &str) {
        *self.0.entry(label.into()).or_default() += 1;
    }

    /// Counts the name of an enum variant.
    pub fn count_variant(&mut self, variant: &impl std::fmt::Debug) {
        let text = format!("{variant:?}");
        self.count(text.split(|c: char| !c.is_alphanumeric()).next().unwrap());
    }

    fn merge(&mut self, other: Coverage) {
        for (label, count) in other.0 {
            *self.0.entry(label).or_default() += count;
        }
    }
}

fn read_seed_range() -> Option<Range<u64>> {
    let text = std::env::var("TERRANE_MODEL_SEEDS").ok()?;
    let parse = |number: &str| number.parse::<u64>().expect("TERRANE_MODEL_SEEDS must be SEED or START..END");
    Some(match text.split_once("..") {
        Some((start, end)) => parse(start)..parse(end),
        None => parse(&text)..parse(&text) + 1,
    })
}

fn run_steps(generator: &mut Generator, simulation: &mut Simulation) -> Result<(), Violation> {
    simulation.initialize_backend()?;
    for _ in 0..STEPS_PER_SEED {
        let step = generator.generate_step(simulation);
        simulation.run_step(&step)?;
    }
    simulation.check_convergence()
}

struct Failure {
    summary: String,
    report: String,
}

fn run_seed(seed: u64) -> (Coverage, Option<Failure>) {
    let mut generator = Generator::new(seed);
    let mut simulation = Simulation::new(generator.generate_configuration(), generator.generate_backend());
    let failure = run_steps(&mut generator, &mut simulation).err().map(|violation| Failure {
        summary: format!("seed {seed}: {:?}: {}", violation.invariant, violation.message),
        report: simulation.format_report(),
    });
    (simulation.coverage, failure)
}

#[test]
fn safety_invariants_hold_after_every_step() {
    let selected_seeds = read_seed_range();
    let seeds = Mutex::new(selected_seeds.clone().unwrap_or(QUICK_SEEDS));
    let take_seed = || seeds.lock().unwrap().next();
    let results = Mutex::new(BTreeMap::new());
    std::thread::scope(|scope| {
        for _ in 0..THREAD_COUNT {
            scope.spawn(|| {
                while let Some(seed) = take_seed() {
                    let result = run_seed(seed);
                    results.lock().unwrap().insert(seed, result);
                }
            });
        }
    });

    let mut coverage = Coverage::default();
    let mut failures = Vec::new();
    for (seed_coverage, failure) in results.into_inner().unwrap().into_values() {
        coverage.merge(seed_coverage);
        failures.extend(failure);
    }
    println!("Coverage: {:?}", coverage.0);
    for failure in failures.iter().take(MAX_FULL_REPORTS) {
        println!("\n======== {}\n{}", failure.summary, failure.report);
    }
    let summaries: Vec<&str> = failures.iter().map(|failure| failure.summary.as_str()).collect();
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), summaries.join("\n"));
    if selected_seeds.is_none() {
        let missing: Vec<_> = REQUIRED_COVERAGE.iter().filter(|label| !coverage.0.contains_key(**label)).collect();
        assert!(missing.is_empty(), "the quick set never exercised {missing:?}");
    }
}
