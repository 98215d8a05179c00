//! Unresolved records across crashes, other writers and `errored.tfstate`.

use std::sync::Arc;

use terrane_state::{Edit, Operation, State, StateSink};
use terrane_value::{Path, Step};

use super::recovery::{create_fixture_with_one_object, write_as_another_run};
use super::{Fixture, addresses, create, finish, intent, put};
use crate::{Access, Session};

fn list_record_addresses(state: &State) -> Vec<String> {
    state.unresolved.iter().map(|record| record.addr.to_string()).collect()
}

/// Starts an apply, and leaves the create of `a.pending` in flight.
fn start_create(fixture: &Fixture) -> Session {
    let session = fixture.open(Access::Write);
    session.rebase(session.state(), &[]).unwrap();
    session.record_intent(intent("a.pending", Operation::Create)).unwrap();
    session
}

#[test]
fn each_crash_adds_exactly_one_record_with_or_without_a_snapshot() {
    let mut fixture = create_fixture_with_one_object();
    for crash_count in 1..=4 {
        let session = start_create(&fixture);
        if crash_count % 2 == 0 {
            session.take_snapshot();
        }
        fixture = Fixture::new(&fixture.image());
        assert_eq!(fixture.open(Access::Read).state().unresolved.len(), crash_count);
    }
}

#[test]
fn only_an_import_removes_a_record() {
    let fixture = create_fixture_with_one_object();
    finish(start_create(&fixture));
    let records = fixture.stored().unresolved;
    assert_eq!(records.len(), 1);
    let mut with_object = State { unresolved: Vec::new(), ..fixture.stored() };
    with_object.apply(put("a.pending", Some("found")));

    create(&fixture.open(Access::Write), "a.pending");
    fixture.open(Access::Write).rebase(&State::default(), &[]).unwrap();
    fixture.open(Access::Write).rebase(&with_object, &[]).unwrap();
    fixture.open(Access::Overwrite).push(State { serial: 99, ..with_object.clone() }, false).unwrap();
    fixture.open(Access::Overwrite).push(State::default(), true).unwrap();
    assert_eq!(fixture.stored().unresolved, records);

    fixture.open(Access::Write).rebase(&with_object, &["a.pending".parse().unwrap()]).unwrap();
    assert_eq!(fixture.stored().unresolved, []);
}

#[test]
fn a_state_with_only_records_is_not_replaced_by_another_lineage_without_force() {
    let fixture = Fixture::new(&Default::default());
    finish(start_create(&fixture));
    let unrelated = State { lineage: "other".into(), serial: 9, ..State::default() };
    assert_eq!(fixture.open(Access::Overwrite).push(unrelated, false).unwrap_err().summary, "Failed to write state");
}

#[test]
fn a_create_in_flight_is_retained_when_another_run_has_used_its_address() {
    for has_snapshot in [false, true] {
        let fixture = create_fixture_with_one_object();
        let session = start_create(&fixture);
        if has_snapshot {
            session.take_snapshot();
        }
        let killed = Fixture::new(&fixture.image());
        let other_checkout = Fixture::new(&super::CrashImage { journal: None, ..fixture.image() });
        create(&start_create(&other_checkout), "a.pending");
        killed.remote().stored = other_checkout.image().stored;
        // One record is the killed run's, and one is the other run's.
        assert_eq!(list_record_addresses(killed.open(Access::Read).state()), ["a.pending", "a.pending"]);

        killed.open(Access::Write).store_recovered_state().unwrap();
        let interrupted_recovery =
            Fixture::new(&super::CrashImage { stored: killed.image().stored, ..fixture.image() });
        assert_eq!(interrupted_recovery.open(Access::Read).state().unresolved.len(), 2);
    }
}

#[test]
fn a_completed_create_is_recorded_with_its_id_unless_that_is_sensitive() {
    for (sensitive_attribute, id, expected_hint) in
        [("password", "i-1", Some("i-1")), ("id", "i-1", None), ("password", "user:hunter2", None)]
    {
        let fixture = create_fixture_with_one_object();
        let session = fixture.open(Access::Write);
        let mut edit = put("a.done", Some(id));
        if let Edit::Object { object: Some(object), .. } = &mut edit {
            Arc::make_mut(object).sensitive_paths = vec![Path(vec![Step::Attr(sensitive_attribute.into())])];
        }
        let intent_id = session.record_intent(intent("a.done", Operation::Create)).unwrap();
        session.take_snapshot();
        session.record(Some(intent_id), vec![edit]).unwrap();
        let killed = Fixture::new(&fixture.image());
        write_as_another_run(&killed);
        let state = killed.open(Access::Read).state().clone();
        assert_eq!(list_record_addresses(&state), ["a.done"]);
        assert_eq!(state.unresolved[0].hints.get("id").map(|id| id.as_str()), expected_hint);
    }
}

#[test]
fn the_records_of_errored_tfstate_are_retained_when_another_run_has_written() {
    let fixture = create_fixture_with_one_object();
    let session = start_create(&fixture);
    fixture.remote().failing_write_count = u32::MAX;
    assert!(session.finish().has_errors());
    fixture.remote().failing_write_count = 0;
    std::fs::remove_file(fixture.journal()).unwrap();
    write_as_another_run(&fixture);
    create(&fixture.open(Access::Write), "a.later");
    assert_eq!(list_record_addresses(&fixture.stored()), ["a.pending"]);
}

#[test]
fn errored_tfstate_does_not_replace_the_journal_of_a_later_run() {
    let fixture = create_fixture_with_one_object();
    let session = fixture.open(Access::Write);
    create(&session, "a.done");
    fixture.remote().failing_write_count = u32::MAX;
    assert!(session.finish().has_errors());

    let other_directory = Fixture::new(&fixture.image());
    let later_session = other_directory.open(Access::Write);
    create(&later_session, "a.later");
    let killed = Fixture::new(&other_directory.image());
    std::fs::copy(fixture.dir.path().join("errored.tfstate"), killed.dir.path().join("errored.tfstate")).unwrap();
    finish(killed.open(Access::Write));
    assert_eq!(addresses(&killed.stored()), ["a.done", "a.first", "a.later"]);
}
