//! The `consul` backend: a key for each state, which lists chunks if it is large, locked through a session.

mod agent;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use terrane_http::{Arguments, get_json_string, optional};
use terrane_schema::Block;
use terrane_value::Type;

use self::agent::{Agent, SERVICE, Session};
use crate::remote::{PutResult, RemoteClient, Result, VersionedObject, failed, gunzip, gzip, md5_hex, require_field};
use crate::{DEFAULT_WORKSPACE, LockInfo, StoreError};

/// Consul's limit on a value.
const CHUNK_BYTES: usize = 512 << 10;
/// The largest value that stays within that limit in a transaction, where it is base64-encoded.
const MAX_UNCHUNKED_BYTES: usize = 360 << 10;
/// The flags by which Consul's clients recognize a lock key.
const LOCK_FLAGS: u64 = 3_304_740_253_564_472_344;
/// The index of the session check in the transaction that writes a state.
const SESSION_CHECK_INDEX: u64 = 1;

pub fn schema() -> Block {
    let strings = "path access_token address scheme datacenter http_auth ca_file cert_file key_file";
    Block::of_attributes(optional(Type::String, strings).chain(optional(Type::Bool, "gzip lock")))
}

/// Stored instead of a state that is too large for one key.
#[derive(Serialize, Deserialize)]
struct Manifest {
    chunks: Vec<String>,
    #[serde(rename = "current-hash")]
    hash: String,
}

struct Consul {
    agent: Agent,
    path: String,
    gzip: bool,
    is_locking_enabled: bool,
    /// The hash in the last manifest that was read or written. Its chunks are deleted when it is replaced.
    chunk_hash: Option<String>,
    /// Set before the lock is requested, so that the request can be retried after a lost response.
    holder: Option<(LockInfo, Session)>,
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    Ok(Box::new(Consul {
        path: arguments.required("path", &[])?.trim_start_matches('/').into(),
        agent: Agent::new(&arguments)?,
        gzip: arguments.flag("gzip", &[])?,
        is_locking_enabled: arguments.flag_or("lock", &[], true)?,
        chunk_hash: None,
        holder: None,
    }))
}

fn decode_value(entry: &Json) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(entry["Value"].as_str().unwrap_or_default()).map_err(|_| failed("a value is not base64"))
}

fn get_modify_index(entry: &Json) -> Result<String> {
    require_field(entry["ModifyIndex"].as_u64().map(|index| index.to_string()).as_deref(), "ModifyIndex")
}

impl Consul {
    fn format_state_key(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE { self.path.clone() } else { format!("{}-env:{workspace}", self.path) }
    }

    fn format_child_key(&self, workspace: &str, name: &str) -> String {
        format!("{}/{name}", self.format_state_key(workspace).trim_end_matches('/'))
    }

    fn read_entry(&self, key: &str) -> Result<Option<Json>> {
        let Some(response) = self.agent.read_key(key, None)? else { return Ok(None) };
        Ok(response.json(SERVICE)?.get(0).cloned())
    }

    fn read_chunks(&self, manifest: &Manifest) -> Result<Vec<u8>> {
        let mut payload = Vec::new();
        for key in &manifest.chunks {
            // A newer state may just have replaced it.
            let build_missing_chunk_error = || StoreError::Unavailable(format!("its chunk {key:?} is missing"));
            payload.extend(self.agent.read_key(key, Some("raw"))?.ok_or_else(build_missing_chunk_error)?.body);
        }
        Ok(payload)
    }

    fn write_chunks(&self, workspace: &str, payload: &[u8], hash: &str) -> Result<Vec<u8>> {
        let mut manifest = Manifest { chunks: Vec::new(), hash: hash.into() };
        for (index, chunk) in payload.chunks(CHUNK_BYTES).enumerate() {
            let key = self.format_child_key(workspace, &format!("tfstate.{hash}/{index}"));
            self.agent
                .send(&self.agent.build_request("PUT", &format!("kv/{key}")).body("application/octet-stream", chunk))?;
            manifest.chunks.push(key);
        }
        Ok(json!(manifest).to_string().into_bytes())
    }

    fn delete_child_keys(&self, workspace: &str, prefix: &str) -> Result<()> {
        let request = self.agent.build_request("DELETE", &format!("kv/{}", self.format_child_key(workspace, prefix)));
        self.agent.send(&request.query("recurse", "")).map(drop)
    }

    fn build_session_check(&self, workspace: &str, session: &str) -> Json {
        json!({"Verb": "check-session", "Key": self.format_child_key(workspace, ".lock"), "Session": session})
    }

    /// As in Terraform, the ID in the lock record is the session ID.
    fn try_acquire_lock(&self, workspace: &str, info: &LockInfo, session: &Session) -> Result<bool> {
        let record =
            LockInfo { id: session.id.clone(), ..info.clone() }.encode_record(&self.format_state_key(workspace));
        let result = self.agent.transact(&[
            json!({"Verb": "lock", "Key": self.format_child_key(workspace, ".lock"), "Session": session.id, "Flags": LOCK_FLAGS}),
            json!({"Verb": "set", "Key": self.format_child_key(workspace, ".lockinfo"), "Value": BASE64_STANDARD.encode(record)}),
        ])?;
        if result.is_err() {
            self.agent.end_session(&session.id);
        }
        Ok(result.is_ok())
    }

    /// Acquires the lock with a new session, after the old one expired during an outage.
    fn reacquire_lock(&mut self, workspace: &str) -> Result<()> {
        let Some((info, _)) = &self.holder else { return Ok(()) };
        let session = self.agent.start_session()?;
        if !self.try_acquire_lock(workspace, info, &session)? {
            return Err(StoreError::Unavailable("the session that held its lock has ended".into()));
        }
        self.holder = Some((info.clone(), session));
        Ok(())
    }

    fn compare_and_swap(&self, workspace: &str, value: &[u8], index: u64) -> Result<std::result::Result<Json, u64>> {
        let swap = json!({"Verb": "cas", "Key": self.format_state_key(workspace), "Value": BASE64_STANDARD.encode(value), "Index": index});
        let check = self.holder.iter().map(|(_, session)| self.build_session_check(workspace, &session.id));
        self.agent.transact(&[swap].into_iter().chain(check).collect::<Vec<_>>())
    }

    fn build_locked_error(&self, workspace: &str) -> Result<StoreError> {
        let record =
            self.read_entry(&self.format_child_key(workspace, ".lockinfo"))?.as_ref().map(decode_value).transpose()?;
        Ok(StoreError::Locked(record.and_then(|record| serde_json::from_slice(&record).ok())))
    }
}

impl RemoteClient for Consul {
    fn location(&self, workspace: &str) -> String {
        self.agent.location(&self.format_state_key(workspace))
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let Some(entry) = self.read_entry(&self.format_state_key(workspace))? else { return Ok(None) };
        let value = decode_value(&entry)?;
        let manifest: Option<Manifest> = serde_json::from_slice(&value).ok();
        let mut bytes = manifest.as_ref().map_or(Ok(value), |manifest| self.read_chunks(manifest))?;
        if bytes.starts_with(b"\x1f\x8b") {
            bytes = gunzip(&bytes).ok_or_else(|| failed("its compressed data is damaged"))?;
        }
        self.chunk_hash = manifest.map(|manifest| manifest.hash);
        if self.chunk_hash.as_ref().is_some_and(|hash| *hash != md5_hex(&bytes)) {
            return Err(failed("its chunks do not match their hash"));
        }
        Ok(Some(VersionedObject { bytes, version: get_modify_index(&entry)? }))
    }

    /// The old chunks stay until the key names the new ones.
    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        let compressed = self.gzip.then(|| gzip(state)).transpose()?;
        let payload = compressed.as_deref().unwrap_or(state);
        let hash = (payload.len() > MAX_UNCHUNKED_BYTES).then(|| md5_hex(state));
        let manifest = hash.as_ref().map(|hash| self.write_chunks(workspace, payload, hash)).transpose()?;
        let (value, index) = (manifest.as_deref().unwrap_or(payload), expected.and_then(|index| index.parse().ok()));
        let mut result = self.compare_and_swap(workspace, value, index.unwrap_or(0))?;
        if result == Err(SESSION_CHECK_INDEX) {
            self.reacquire_lock(workspace)?;
            result = self.compare_and_swap(workspace, value, index.unwrap_or(0))?;
        }
        let Ok(results) = result else { return Ok(PutResult::Conflict) };
        if let Some(old) =
            std::mem::replace(&mut self.chunk_hash, hash).filter(|old| Some(old) != self.chunk_hash.as_ref())
        {
            // The state is stored, so an error here only leaves unused chunks.
            let _ = self.delete_child_keys(workspace, &format!("tfstate.{old}/"));
        }
        Ok(PutResult::Done { version: get_modify_index(&results[0]["KV"])? })
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        self.agent.send(&self.agent.build_request("DELETE", &format!("kv/{}", self.format_state_key(workspace))))?;
        self.delete_child_keys(workspace, "tfstate.")
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let prefix = self.format_state_key("");
        let Some(response) = self.agent.read_key(&prefix, Some("keys"))? else { return Ok(Vec::new()) };
        let keys = response.json(SERVICE)?;
        let keys = keys.as_array().into_iter().flatten();
        Ok(keys.filter_map(|key| Some(key.as_str()?.strip_prefix(&prefix)?.into())).collect())
    }

    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        if self.is_locking_enabled && self.holder.is_none() {
            self.holder = Some((info.clone(), self.agent.start_session()?));
        }
        if self.holder.as_ref().map_or(Ok(true), |(info, session)| self.try_acquire_lock(workspace, info, session))? {
            return Ok(());
        }
        self.holder = None;
        Err(self.build_locked_error(workspace)?)
    }

    /// Deletes the key before it destroys the session, so that the next holder avoids Consul's lock delay.
    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool> {
        if !self.is_locking_enabled {
            return Ok(false);
        }
        let own_lock = self.holder.as_ref().filter(|(info, _)| info.id == id);
        let session = own_lock.map_or(id, |(_, session)| &session.id);
        let [lock, record] = [".lock", ".lockinfo"].map(|name| self.format_child_key(workspace, name));
        let delete = |key| json!({"Verb": "delete", "Key": key});
        if self.agent.transact(&[self.build_session_check(workspace, session), delete(&lock), delete(&record)])?.is_ok()
        {
            self.agent.end_session(session);
            self.holder = None;
            return Ok(true);
        }
        if self.read_entry(&lock)?.is_some_and(|entry| get_json_string(&entry, "/Session").is_ok()) {
            Err(self.build_locked_error(workspace)?)
        } else {
            Ok(false)
        }
    }
}
