//! When a lock that another run left behind is broken.

use super::{CrashImage, Fixture, addresses, create, summaries};
use crate::{Access, LockInfo};

const RELEASED: &str = "Released a lock whose holder is gone";
const REFUSED: &str = "Error acquiring the state lock";

/// The files, the state and the lock that a kill of the running session in `world` would leave.
fn simulate_kill(fixture: &Fixture) -> Fixture {
    let killed = Fixture::new(&fixture.image());
    for entry in std::fs::read_dir(fixture.dir.path()).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), killed.dir.path().join(entry.file_name())).unwrap();
    }
    let lock = fixture.remote().lock.clone().unwrap();
    let info = lock.info.replace(&format!(" {} ", std::process::id()), &format!(" {} ", i32::MAX));
    killed.remote().lock = Some(LockInfo { info, ..lock });
    killed
}

#[track_caller]
fn assert_lock_is_retained(fixture: &Fixture) {
    let lock = fixture.remote().lock.clone();
    let count_files = || std::fs::read_dir(fixture.dir.path()).unwrap().count();
    let file_count = count_files();
    assert_eq!(summaries(&fixture.try_open(Access::Write).1), [REFUSED]);
    assert_eq!((fixture.remote().lock.clone(), count_files()), (lock, file_count));
}

#[test]
fn a_holder_that_was_killed_before_its_journal_is_unlocked_from_its_own_directory() {
    let fixture = Fixture::new(&CrashImage::default());
    let _session = fixture.open(Access::Write);
    let killed = simulate_kill(&fixture);
    assert_eq!(summaries(&killed.try_open(Access::Write).1), [RELEASED]);
    assert_eq!(std::fs::read_dir(killed.dir.path()).unwrap().count(), 0);
}

#[test]
fn a_lock_is_broken_only_with_the_journal_of_its_holder() {
    let fixture = Fixture::new(&CrashImage::default());
    let session = fixture.open(Access::Write);
    create(&session, "a.done");

    let other_checkout = Fixture::new(&CrashImage::default());
    other_checkout.remote().lock = simulate_kill(&fixture).remote().lock.clone();
    assert_lock_is_retained(&other_checkout);

    let without_journal = simulate_kill(&fixture);
    std::fs::remove_file(without_journal.journal()).unwrap();
    assert_lock_is_retained(&without_journal);

    let killed = simulate_kill(&fixture);
    assert_eq!(summaries(&killed.try_open(Access::Write).1)[0], RELEASED);
    assert_eq!(addresses(&killed.stored()), ["a.done"]);
}

#[test]
fn a_lock_is_retained_unless_its_holder_has_provably_ended() {
    let fixture = Fixture::new(&CrashImage::default());
    let _session = fixture.open(Access::Write);
    assert_lock_is_retained(&fixture);
    let killed = simulate_kill(&fixture);
    let lock = killed.remote().lock.clone().unwrap();
    for info in [String::new(), lock.info.replace(" in ", " in another host "), format!("{}/../x", lock.info)] {
        killed.remote().lock = Some(LockInfo { info, ..lock.clone() });
        assert_lock_is_retained(&killed);
    }
}

#[test]
fn a_second_interrupt_keeps_the_lock_if_the_state_was_not_stored() {
    let fixture = Fixture::new(&CrashImage::default());
    let session = fixture.open(Access::Write);
    create(&session, "a.done");
    fixture.remote().failing_write_count = u32::MAX;
    assert_eq!(summaries(&session.stopper().stop_now()), ["Stopped before the backend had everything"]);
    assert_eq!(addresses(simulate_kill(&fixture).open(Access::Write).state()), ["a.done"]);
}
