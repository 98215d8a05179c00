//! The local backend, on real files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use terrane_diagnostics::Diagnostics;
use terrane_state::{State, StateSink};
use terrane_value::Value;

use super::{addresses, create, finish, open_in, summaries};
use crate::{Access, Options, Session, Store};

struct Project(tempfile::TempDir, Options);

impl Project {
    fn new() -> Project {
        Project(tempfile::Builder::new().prefix("état 1").tempdir().unwrap(), Options::default())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn store(&self) -> Box<dyn Store> {
        let path = |name| Value::string(self.path(name).to_str().unwrap());
        let config = Value::object([("path".into(), path("s")), ("workspace_dir".into(), path("spaces"))]);
        crate::open("local", &config, &self.1).unwrap()
    }

    fn try_open(&self, access: Access) -> (Option<Session>, Diagnostics) {
        open_in(self.0.path(), self.store(), access)
    }

    fn open(&self) -> Session {
        self.try_open(Access::Write).0.unwrap()
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn addresses_in(&self, name: &str) -> Vec<String> {
        addresses(&State::decode(&fs::read(self.path(name)).unwrap()).unwrap())
    }

    fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    fn with_backup() -> Project {
        let project = Project::new();
        create(&project.open(), "a.a");
        create(&project.open(), "a.b");
        project
    }
}

#[test]
fn a_plan_leaves_nothing_and_an_empty_apply_leaves_a_state() {
    let project = Project::new();
    finish(project.open());
    assert!(project.files().is_empty());
    project.open().rebase(&State::default(), &[]).unwrap();
    assert_eq!(project.files(), ["s"]);
}

#[test]
fn new_files_are_private_and_the_backup_is_the_state_before_the_command() {
    let project = Project::with_backup();
    let session = project.open();
    create(&session, "a.c");
    session.take_snapshot();
    create(&session, "a.d");
    assert_eq!(["s", "s.backup", ".s.journal"].map(|name| project.mode(name)), [0o600; 3]);
    finish(session);
    assert_eq!(project.files(), ["s", "s.backup"]);
    assert_eq!(project.addresses_in("s.backup"), ["a.a", "a.b"]);
}

#[test]
fn a_link_and_a_mode_are_kept() {
    let project = Project::new();
    symlink("real", project.path("s")).unwrap();
    create(&project.open(), "a.a");
    fs::set_permissions(project.path("real"), fs::Permissions::from_mode(0o664)).unwrap();
    create(&project.open(), "a.b");
    assert!(project.path("s").is_symlink());
    assert_eq!((project.mode("real"), project.addresses_in("real").len()), (0o664, 2));
}

#[test]
fn the_lock_holds_across_a_snapshot_and_readers_ignore_a_live_journal() {
    let project = Project::new();
    let session = project.open();
    create(&session, "a.a");
    session.take_snapshot();
    create(&session, "a.b");
    let (reader, diagnostics) = project.try_open(Access::Read);
    assert_eq!((addresses(reader.unwrap().state()), diagnostics.len()), (vec!["a.a".into()], 0));
    assert_eq!(summaries(&project.try_open(Access::Write).1), ["Error acquiring the state lock"]);
    finish(session);
    assert_eq!(addresses(project.open().state()), ["a.a", "a.b"]);
}

#[test]
fn whoever_still_has_the_replaced_file_open_cannot_parse_it() {
    let project = Project::with_backup();
    let stale = fs::File::open(project.path("s")).unwrap();
    create(&project.open(), "a.c");
    assert!(State::decode(std::io::read_to_string(stale).unwrap().as_bytes()).is_err());
}

#[test]
fn a_damaged_or_emptied_state_is_refused_and_left_alone() {
    for contents in ["", "{\"version\": 4, \"resou", "\u{1}garbage"] {
        let project = Project::with_backup();
        fs::write(project.path("s"), contents).unwrap();
        for access in [Access::Read, Access::Write] {
            let (session, diagnostics) = project.try_open(access);
            assert!(session.is_none() && diagnostics[0].help.as_ref().unwrap().contains("s.backup"));
        }
        assert_eq!(project.try_open(Access::Overwrite).0.is_some(), contents.is_empty());
        assert_eq!(fs::read_to_string(project.path("s")).unwrap(), contents);
        assert_eq!(project.files(), ["s", "s.backup"]);
    }
}

#[test]
fn deleting_the_state_starts_afresh_even_after_a_kill() {
    let project = Project::with_backup();
    fs::remove_file(project.path("s")).unwrap();
    let mut killed = project.store();
    killed.lock(&crate::LockInfo::default()).unwrap();
    drop(killed);
    assert!(!project.try_open(Access::Read).0.unwrap().exists());
    assert!(!project.open().exists());
    assert_eq!(project.files(), ["s.backup"]);
}

#[test]
fn state_out_is_written_even_without_a_change() {
    let mut project = Project::with_backup();
    project.1.state_out = Some(project.path("out"));
    let session = project.open();
    session.rebase(session.state(), &[]).unwrap();
    finish(session);
    assert_eq!(project.addresses_in("out"), ["a.a", "a.b"]);
}

#[test]
fn workspaces_are_directories() {
    let mut project = Project::new();
    let mut store = project.store();
    ["b", "a"].iter().for_each(|name| store.create_workspace(name).unwrap());
    project.1.workspace = "b".into();
    create(&project.open(), "a.a");
    assert_eq!(project.addresses_in("spaces/b/terraform.tfstate"), ["a.a"]);
    assert_eq!(store.workspaces().unwrap(), ["default", "a", "b"]);
    assert!(["..", "", "a/..", "default"].iter().all(|name| store.delete_workspace(name).is_err()));
    store.delete_workspace("b").unwrap();
    assert_eq!(store.workspaces().unwrap(), ["default", "a"]);
}
