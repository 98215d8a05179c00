//! Logic common to the remote backends: versioned objects, and compare-and-swap writes.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::Md5;
use sha2::{Digest, Sha256};
use terrane_state::State;

use crate::{DEFAULT_WORKSPACE, LockInfo, Retries, Store, StoreError};

/// The limit on the decompressed size of a state.
const MAX_STATE_BYTES: u64 = 4 << 30;

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct VersionedObject {
    pub bytes: Vec<u8>,
    pub version: String,
}

pub enum PutResult {
    Done {
        version: String,
    },
    /// The stored version is not the expected one. Nothing was written.
    Conflict,
}

/// A service that holds the states of many workspaces. Each call makes one attempt.
pub trait RemoteClient: Send {
    /// Holds no credentials.
    fn location(&self, workspace: &str) -> String;

    /// `None` only if the service says that there is no such state.
    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>>;

    /// Writes only if the stored version is `expected`, where `None` stands for no state.
    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult>;

    fn delete(&mut self, workspace: &str) -> Result<()>;

    /// The workspaces in any order, with or without the default one.
    fn list(&mut self) -> Result<Vec<String>>;

    /// Succeeds if an earlier attempt with the same `info` acquired the lock.
    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()>;

    /// Returns `false` if there was no lock. Fails with [`StoreError::Locked`] if the lock's ID is not `id`.
    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool>;

    fn retries(&self) -> Retries {
        Retries::default()
    }
}

/// One workspace of a [`RemoteClient`].
pub struct RemoteStore {
    remote: Box<dyn RemoteClient>,
    workspace: String,
    version: Option<String>,
    /// Digests of the state that was last read or written, and of later writes whose result is unknown.
    replaceable_digests: Vec<[u8; 32]>,
}

impl RemoteStore {
    pub fn new(remote: Box<dyn RemoteClient>, workspace: &str) -> RemoteStore {
        RemoteStore { remote, workspace: workspace.into(), version: None, replaceable_digests: Vec::new() }
    }

    /// Returns the stored version and content, or `None` and no bytes if there is no state.
    fn fetch(&mut self) -> Result<(Option<String>, Vec<u8>)> {
        let stored = self.remote.get(&self.workspace)?;
        Ok(stored.map(|stored| (Some(stored.version), stored.bytes)).unwrap_or_default())
    }

    fn try_write(&mut self, state: &[u8], digest: [u8; 32]) -> Result<bool> {
        let PutResult::Done { version } = self.remote.put(&self.workspace, state, self.version.as_deref())? else {
            return Ok(false);
        };
        self.version = Some(version);
        self.replaceable_digests = vec![digest];
        Ok(true)
    }

    fn release(&mut self, id: &str) -> Result<bool> {
        self.remote.unlock(&self.workspace, id).map_err(|error| match error {
            StoreError::Locked(Some(holder)) => failed(format!("the lock has the ID {:?}, not {id:?}", holder.id)),
            StoreError::Locked(None) => failed(format!("the lock does not have the ID {id:?}")),
            other => other,
        })
    }
}

impl Store for RemoteStore {
    fn location(&self) -> String {
        self.remote.location(&self.workspace)
    }

    fn identity(&self) -> String {
        self.location()
    }

    fn workspace(&self) -> &str {
        &self.workspace
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let (version, bytes) = self.fetch()?;
        self.version = version;
        self.replaceable_digests = vec![Sha256::digest(&bytes).into()];
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    fn write(&mut self, state: &[u8]) -> Result<()> {
        let digest = Sha256::digest(state).into();
        self.replaceable_digests.push(digest);
        if self.try_write(state, digest)? {
            return Ok(());
        }
        // The version also changes when the response to a write was lost, or when only labels or metadata changed.
        let (version, bytes) = self.fetch()?;
        if !self.replaceable_digests.contains(&Sha256::digest(&bytes).into()) {
            return Err(failed("another command has changed it since this one read it"));
        }
        self.version = version;
        if !self.try_write(state, digest)? {
            return Err(StoreError::Unavailable("its version changed during both write attempts".into()));
        }
        Ok(())
    }

    fn lock(&mut self, info: &LockInfo) -> Result<()> {
        self.remote.lock(&self.workspace, info)
    }

    fn unlock(&mut self, info: &LockInfo) -> Result<()> {
        self.release(&info.id).map(drop)
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        if self.retries().run(|| self.release(id))? { Ok(()) } else { Err(failed("the state is not locked")) }
    }

    fn workspaces(&mut self) -> Result<Vec<String>> {
        let mut names = self.retries().run(|| self.remote.list())?;
        names.retain(|name| name != DEFAULT_WORKSPACE && !name.is_empty() && !name.contains('/'));
        names.sort_unstable();
        names.dedup();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    fn create_workspace(&mut self, name: &str) -> Result<()> {
        let state = empty_state();
        self.retries().run(|| self.remote.put(name, &state, None)).map(drop)
    }

    fn delete_workspace(&mut self, name: &str) -> Result<()> {
        self.retries().run(|| self.remote.delete(name))
    }

    fn retries(&self) -> Retries {
        self.remote.retries()
    }
}

/// Returns the state of a new workspace. A remote workspace exists only if it has a state.
pub fn empty_state() -> Vec<u8> {
    State { lineage: uuid::Uuid::new_v4().to_string(), serial: 1, ..State::default() }.encode()
}

pub fn failed(message: impl Into<String>) -> StoreError {
    StoreError::Failed(message.into())
}

/// Fails if the response field `name` is missing.
pub fn require_field(text: Option<&str>, name: &str) -> Result<String> {
    text.map(str::to_owned).ok_or_else(|| failed(format!("the response has no {name}")))
}

/// Calls `fetch_page` with each page token, until it returns no next token.
pub fn for_each_page(mut fetch_page: impl FnMut(Option<&str>) -> Result<Option<String>>) -> Result<()> {
    const MAX_PAGES: usize = 10_000;
    let mut token = None;
    for _ in 0..MAX_PAGES {
        token = fetch_page(token.as_deref())?.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(());
        }
    }
    Err(failed(format!("the listing has more than {MAX_PAGES} pages")))
}

pub fn md5_hex(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}

pub fn md5_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

/// Decodes the AES-256 key in the argument `name`.
pub fn decode_customer_key(name: &str, text: &str) -> Result<Vec<u8>> {
    let key = BASE64_STANDARD.decode(text.trim()).ok().filter(|key| key.len() == 32);
    key.ok_or_else(|| failed(format!("\"{name}\" must be 32 bytes in base64")))
}

pub fn gzip(state: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(state)?;
    Ok(encoder.finish()?)
}

/// Verifies the gzip checksum, and ignores trailing bytes.
pub fn gunzip(compressed: &[u8]) -> Option<Vec<u8>> {
    let mut state = Vec::new();
    let length = flate2::bufread::GzDecoder::new(compressed).take(MAX_STATE_BYTES).read_to_end(&mut state).ok()?;
    ((length as u64) < MAX_STATE_BYTES).then_some(state)
}
