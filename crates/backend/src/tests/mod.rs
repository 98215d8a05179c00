//! Fixtures for session tests: a working directory, an in-memory store and edits.

mod crash;
mod credentials;
mod http;
mod local;
mod locks;
mod recovery;
mod remote;
mod unresolved;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use terrane_addr::ProviderConfigAddr;
use terrane_diagnostics::Diagnostics;
use terrane_state::{Attributes, Edit, Intent, Object, Operation, State, StateSink};

use crate::{Access, LockInfo, Request, Retries, Session, Store, StoreError};

fn put(addr: &str, id: Option<&str>) -> Edit {
    let attributes = |id| Attributes::Json(format!(r#"{{"id":"{id}","password":"hunter2"}}"#).into());
    Edit::Object {
        addr: addr.parse().unwrap(),
        deposed: None,
        provider: ProviderConfigAddr::parse(r#"provider["example.com/a/b"]"#).unwrap().0,
        object: id.map(|id| Arc::new(Object { attributes: attributes(id), ..Object::default() })),
    }
}

fn intent(addr: &str, operation: Operation) -> Intent {
    Intent { hints: [("name".into(), "web".into())].into(), ..Intent::new(addr.parse().unwrap(), operation) }
}

fn create(session: &Session, addr: &str) {
    let id = session.record_intent(intent(addr, Operation::Create)).unwrap();
    session.record(Some(id), vec![put(addr, Some(addr))]).unwrap();
}

fn addresses(state: &State) -> Vec<String> {
    state.instances().map(|(addr, ..)| addr.to_string()).collect()
}

fn summaries(diagnostics: &Diagnostics) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| diagnostic.summary.as_str()).collect()
}

fn finish(session: Session) {
    assert_eq!(session.finish(), Diagnostics::new());
}

fn open_in(dir: &Path, store: Box<dyn Store>, access: Access) -> (Option<Session>, Diagnostics) {
    Session::open(store, Request { working_dir: dir, ..Request::new(access, dir) })
}

/// The files that survive a killed process.
#[derive(Clone, Debug, Default)]
struct CrashImage {
    stored: Option<Vec<u8>>,
    journal: Option<Vec<u8>>,
}

#[derive(Default)]
struct StoreContents {
    stored: Option<Vec<u8>>,
    lock: Option<LockInfo>,
    /// How many more writes fail.
    failing_write_count: u32,
    /// Writes that fail are stored all the same.
    loses_responses: bool,
    /// What a kill would have left just before and just after each write.
    images: Vec<CrashImage>,
}

#[derive(Clone)]
struct Fixture {
    dir: Arc<tempfile::TempDir>,
    remote: Arc<Mutex<StoreContents>>,
}

impl Fixture {
    fn new(image: &CrashImage) -> Fixture {
        let remote = StoreContents { stored: image.stored.clone(), ..StoreContents::default() };
        let fixture = Fixture { dir: Arc::new(tempfile::tempdir().unwrap()), remote: Arc::new(remote.into()) };
        image.journal.iter().for_each(|journal| std::fs::write(fixture.journal(), journal).unwrap());
        fixture
    }

    fn remote(&self) -> MutexGuard<'_, StoreContents> {
        self.remote.lock().unwrap()
    }

    fn journal(&self) -> PathBuf {
        self.dir.path().join("journal")
    }

    fn image(&self) -> CrashImage {
        CrashImage { stored: self.remote().stored.clone(), journal: std::fs::read(self.journal()).ok() }
    }

    fn stored(&self) -> State {
        self.image().stored.map(|bytes| State::decode(&bytes).unwrap()).unwrap_or_default()
    }

    fn try_open(&self, access: Access) -> (Option<Session>, Diagnostics) {
        open_in(self.dir.path(), Box::new(self.clone()), access)
    }

    fn open(&self, access: Access) -> Session {
        let (session, diagnostics) = self.try_open(access);
        session.unwrap_or_else(|| panic!("{diagnostics:?}"))
    }
}

impl Store for Fixture {
    fn location(&self) -> String {
        "memory".into()
    }

    fn identity(&self) -> String {
        self.location()
    }

    fn workspace(&self) -> &str {
        crate::DEFAULT_WORKSPACE
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.remote().stored.clone())
    }

    fn write(&mut self, state: &[u8]) -> Result<(), StoreError> {
        let before = self.image();
        let mut remote = self.remote();
        let fails = remote.failing_write_count > 0;
        remote.failing_write_count = remote.failing_write_count.saturating_sub(1);
        if !fails || remote.loses_responses {
            remote.stored = Some(state.to_vec());
        }
        let after = CrashImage { stored: remote.stored.clone(), ..before.clone() };
        remote.images.extend([before, after]);
        if fails { Err(StoreError::Unavailable("it is down".into())) } else { Ok(()) }
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        match self.remote().lock.get_or_insert_with(|| info.clone()) {
            holder if holder == info => Ok(()),
            holder => Err(StoreError::Locked(Some(Box::new(holder.clone())))),
        }
    }

    fn unlock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        self.force_unlock(&info.id)
    }

    fn force_unlock(&mut self, id: &str) -> Result<(), StoreError> {
        let released = self.remote().lock.take_if(|holder| holder.id == id);
        released.map(drop).ok_or(StoreError::Failed("another holds the lock".into()))
    }

    fn workspaces(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(vec![self.workspace().into()])
    }

    fn create_workspace(&mut self, name: &str) -> Result<(), StoreError> {
        Err(StoreError::Failed(format!("there is no room for {name}")))
    }

    fn delete_workspace(&mut self, name: &str) -> Result<(), StoreError> {
        Err(StoreError::Failed(format!("there is no {name}")))
    }

    fn retries(&self) -> Retries {
        Retries { wait_min: Duration::ZERO, ..Retries::default() }
    }

    fn journal_path(&self) -> Option<PathBuf> {
        Some(self.journal())
    }
}
