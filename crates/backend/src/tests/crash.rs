//! Stops a random apply at every journal and storage step, and checks what the next command finds.

use std::collections::BTreeSet;

use fastrand::Rng;
use terrane_state::{Intent, IntentId, Operation, State, StateSink};

use super::{CrashImage, Fixture, create, finish, intent, put};
use crate::{Access, Session};

/// The changes that the session has acknowledged as durable.
#[derive(Clone, Default)]
struct Guarantees {
    objects: State,
    in_flight: Vec<(IntentId, Intent)>,
}

impl Guarantees {
    fn check(&self, recovered: &State, context: &str) {
        assert_eq!(recovered.resources, self.objects.resources, "{context}");
        let name = |intent: &Intent| (intent.addr.clone(), intent.operation.as_str());
        let in_flight: BTreeSet<_> = self.in_flight.iter().map(|(_, intent)| name(intent)).collect();
        assert_eq!(recovered.unresolved.iter().map(name).collect::<BTreeSet<_>>(), in_flight, "{context}");
    }

    /// Reads without a lock, then recovers under it, then does both again from each step of that recovery.
    fn check_recovery(&self, image: &CrashImage, again: bool, context: &str) {
        let fixture = Fixture::new(image);
        let seen = fixture.open(Access::Read).state().clone();
        self.check(&seen, context);
        assert_eq!(fixture.image().stored, image.stored, "{context}");

        finish(fixture.open(Access::Write));
        let stored = fixture.stored();
        self.check(&stored, context);
        assert_eq!((&stored.lineage, stored.serial), (&seen.lineage, seen.serial), "{context}");
        assert_eq!(std::fs::read_dir(fixture.dir.path()).unwrap().count(), 0, "{context}");
        for image in fixture.remote().images.iter().filter(|_| again) {
            self.check_recovery(image, false, context);
        }
    }
}

fn run_random_step(session: &Session, fixture: &Fixture, guarantees: &mut Guarantees, rng: &mut Rng) {
    let addr = format!("a.b[{}]", rng.u8(..5));
    let busy = guarantees.in_flight.iter().position(|(_, intent)| intent.addr.to_string() == addr);
    let id = rng.u32(..).to_string();
    match (rng.u8(..8), busy) {
        (0 | 1, _) => {
            fixture.remote().failing_write_count = rng.bool().into();
            fixture.remote().loses_responses = rng.bool();
            session.take_snapshot();
        }
        (2, None) => {
            guarantees.objects.apply(put(&addr, rng.bool().then_some(&id)));
            session.rebase(&guarantees.objects, &[]).unwrap();
        }
        (_, None) => {
            let intent = intent(&addr, [Operation::Create, Operation::Update, Operation::Delete][rng.usize(..3)]);
            guarantees.in_flight.push((session.record_intent(intent.clone()).unwrap(), intent));
        }
        (_, Some(index)) => {
            let (settled, intent) = guarantees.in_flight.swap_remove(index);
            let succeeded = rng.u8(..5) > 0;
            let edit = put(&addr, (intent.operation != Operation::Delete).then_some(&id));
            let edits = Vec::from_iter(succeeded.then_some(edit));
            edits.iter().for_each(|edit| guarantees.objects.apply(edit.clone()));
            session.record(Some(settled), edits).unwrap();
        }
    }
}

/// Checks each write to the store that `action` makes, each torn write to the journal, and the end.
fn check_crash_at_each_step(
    fixture: &Fixture,
    guarantees: &mut Guarantees,
    rng: &mut Rng,
    action: impl FnOnce(&mut Guarantees, &mut Rng),
) {
    let context = format!("generator at {}", rng.get_seed());
    let (earlier, before) = (guarantees.clone(), fixture.image());
    action(guarantees, rng);
    let mut images = std::mem::take(&mut fixture.remote().images);
    images.push(fixture.image());

    let start = before.journal.map_or(0, |journal| journal.len());
    if let Some(journal) = images[0].journal.as_ref().filter(|journal| journal.len() > start) {
        for length in [start, rng.usize(start..journal.len()), journal.len() - 1] {
            let torn = CrashImage { stored: before.stored.clone(), journal: Some(journal[..length].to_vec()) };
            earlier.check_recovery(&torn, false, &context);
        }
    }
    images.iter().for_each(|image| guarantees.check_recovery(image, true, &context));
}

#[test]
fn a_kill_at_any_step_keeps_every_outcome_and_names_every_operation_in_flight() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let fixture = Fixture::new(&CrashImage::default());
        if seed % 2 == 0 {
            create(&fixture.open(Access::Write), "a.b[0]");
            fixture.remote().images.clear();
        }
        let session = fixture.open(Access::Write);
        let guarantees = &mut Guarantees { objects: session.state().clone(), in_flight: Vec::new() };
        // Snapshots are taken only once there is a journal.
        guarantees.in_flight.extend([intent("a.b[1]", Operation::Create)].map(|it| (IntentId(1), it)));
        assert_eq!(session.record_intent(guarantees.in_flight[0].1.clone()), Ok(IntentId(1)));
        for _ in 0..24 {
            check_crash_at_each_step(&fixture, guarantees, rng, |guarantees, rng| {
                run_random_step(&session, &fixture, guarantees, rng)
            });
        }
        fixture.remote().failing_write_count = rng.u32(..3);
        check_crash_at_each_step(&fixture, guarantees, rng, |_, _| finish(session));
        guarantees.check(&fixture.stored(), "at the end");
    }
}
