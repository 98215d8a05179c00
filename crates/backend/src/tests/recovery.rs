//! Outages and other writers.

use terrane_state::{Operation, State, StateSink};

use super::{CrashImage, Fixture, addresses, create, finish, intent, put, summaries};
use crate::Access;

pub(super) fn create_fixture_with_one_object() -> Fixture {
    let fixture = Fixture::new(&CrashImage::default());
    create(&fixture.open(Access::Write), "a.first");
    fixture
}

/// After a run that made `a.done` and was killed while it made `a.pending`.
fn simulate_killed_run() -> Fixture {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Write);
    create(&session, "a.done");
    session.record_intent(intent("a.pending", Operation::Create)).unwrap();
    Fixture::new(&fixture.image())
}

/// After a run that made `a.done` and could not store it.
fn simulate_failed_write() -> Fixture {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Write);
    create(&session, "a.done");
    fixture.remote().failing_write_count = u32::MAX;
    let diagnostics = session.finish();
    assert_eq!(summaries(&diagnostics), ["Failed to save state"]);
    assert!(diagnostics[0].detail.contains("errored.tfstate") && !format!("{diagnostics:?}").contains("hunter2"));
    assert_eq!(fixture.remote().lock, None);
    fixture.remote().failing_write_count = 0;
    fixture
}

pub(super) fn write_as_another_run(fixture: &Fixture) {
    let mut state = fixture.stored();
    state.apply(put("a.theirs", Some("theirs")));
    state.serial += 1;
    fixture.remote().stored = Some(state.encode());
}

#[test]
fn the_serial_increments_only_with_a_change() {
    let fixture = create_fixture_with_one_object();
    let first = fixture.stored();
    assert_eq!((first.serial, first.lineage.len()), (1, 36));
    let session = fixture.open(Access::Write);
    session.rebase(&first, &[]).unwrap();
    let failed = session.record_intent(intent("a.b", Operation::Create)).unwrap();
    session.record(Some(failed), vec![put("a.first", Some("a.first"))]).unwrap();
    fixture.remote().images.clear();
    finish(session);
    assert!(fixture.remote().images.is_empty());

    fixture.open(Access::Write).replace(State::default()).unwrap();
    assert_eq!((fixture.stored().serial, fixture.stored().lineage), (2, first.lineage));
}

#[test]
fn a_push_must_follow_from_the_stored_state_unless_forced() {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Overwrite);
    let pushed = |lineage: &str, serial| State { lineage: lineage.into(), serial, ..State::default() };
    let lineage = fixture.stored().lineage;
    for state in [pushed("other", 9), pushed(&lineage, 0), pushed(&lineage, 1)] {
        assert_eq!(session.push(state, false).unwrap_err().summary, "Failed to write state");
    }
    session.push(pushed("other", 6), true).unwrap();
    finish(session);
    assert_eq!((fixture.stored().serial, fixture.stored().lineage), (7, "other".into()));
}

#[test]
fn a_journal_is_not_replayed_over_the_state_of_another_run() {
    let fixture = simulate_killed_run();
    write_as_another_run(&fixture);
    let theirs = fixture.image().stored;
    let (session, diagnostics) = fixture.try_open(Access::Write);
    assert_eq!(summaries(&diagnostics), ["The state has changed since an interrupted run"]);
    finish(session.unwrap());
    assert_eq!(fixture.image().stored, theirs);

    create(&fixture.open(Access::Write), "a.later");
    assert_eq!(addresses(&fixture.stored()), ["a.first", "a.later", "a.theirs"]);
    let records = fixture.stored().unresolved;
    assert_eq!(records.iter().map(|record| record.addr.to_string()).collect::<Vec<_>>(), ["a.done", "a.pending"]);
    assert_eq!(records[0].hints["id"], "a.done");
}

#[test]
fn the_state_of_another_run_is_not_mistaken_for_a_snapshot_with_the_same_serial() {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Write);
    create(&session, "a.done");
    fixture.remote().failing_write_count = 1;
    session.take_snapshot();
    let fixture = Fixture::new(&fixture.image());
    write_as_another_run(&fixture);
    assert_eq!(addresses(fixture.open(Access::Read).state()), ["a.first", "a.theirs"]);
}

#[test]
fn a_state_that_could_not_be_stored_is_recovered_with_or_without_the_journal() {
    for keeps_journal in [true, false] {
        let fixture = simulate_failed_write();
        if !keeps_journal {
            std::fs::remove_file(fixture.journal()).unwrap();
        }
        assert_eq!(addresses(fixture.open(Access::Outline).state()), ["a.done", "a.first"]);
        finish(fixture.open(Access::Write));
        assert_eq!(addresses(&fixture.stored()), ["a.done", "a.first"]);
        assert_eq!(std::fs::read_dir(fixture.dir.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_state_that_could_not_be_stored_blocks_plans_once_another_has_written() {
    let fixture = simulate_failed_write();
    write_as_another_run(&fixture);
    let (session, diagnostics) = fixture.try_open(Access::Write);
    assert!(session.is_none() && fixture.remote().lock.is_none());
    assert!(diagnostics.last().unwrap().detail.contains("errored.tfstate"));

    let rescued = State::decode(&std::fs::read(fixture.dir.path().join("errored.tfstate")).unwrap()).unwrap();
    fixture.open(Access::Overwrite).push(rescued, true).unwrap();
    assert_eq!(addresses(fixture.open(Access::Write).state()), ["a.done", "a.first"]);
}

#[test]
fn stopping_at_once_stores_and_unlocks_and_later_outcomes_still_count() {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Write);
    let late = session.record_intent(intent("a.late", Operation::Create)).unwrap();
    session.stopper().stop_now();
    assert!(session.record_intent(intent("a.never", Operation::Create)).is_err());
    session.record(Some(late), vec![put("a.late", Some("late"))]).unwrap();
    finish(session);
    assert_eq!(fixture.remote().lock, None);
    finish(fixture.open(Access::Write));
    assert_eq!(addresses(&fixture.stored()), ["a.first", "a.late"]);
    assert_eq!(fixture.stored().unresolved, []);
}
