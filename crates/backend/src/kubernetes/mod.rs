//! The `kubernetes` backend: a compressed state in one secret or several, locked by a lease.
//!
//! Secrets cannot be updated atomically together. So the later parts of a new state are first written to staging
//! secrets (`-spare-`), named after the hash of its first part. Replacing the first part commits the write, and the
//! other parts are then copied to their final secrets. A reader that finds inconsistent parts uses the staging secrets.

mod api;
mod kubeconfig;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value as Json, json};
use terrane_http::{Arguments, optional};
use terrane_schema::{Block, BlockType, Nesting};
use terrane_value::Type;

use self::api::{Api, Kind, get_resource_version};
use crate::lock::check_lock_id;
use crate::remote::{PutResult, RemoteClient, Result, VersionedObject, failed, gunzip, gzip, md5_hex};
use crate::{LockInfo, StoreError};

/// Kubernetes's limit on a secret.
const PART_BYTES: usize = 1 << 20;
/// During a write, etcd holds the parts three times over, and it usually has room for 2 GiB.
const MAX_PARTS: usize = 256;
const LOCK_RECORD: &str = "app.terraform.io/lock-info";

pub fn schema() -> Block {
    const STRINGS: &str = "secret_suffix namespace host username password token client_certificate client_key
        cluster_ca_certificate config_path config_context config_context_auth_info config_context_cluster proxy_url";
    let (list, map) = (Type::list(Type::String), Type::map(Type::String));
    let exec = optional(Type::String, "api_version command").chain(optional(list.clone(), "args"));
    let exec = Block::of_attributes(exec.chain(optional(map.clone(), "env")));
    let all =
        optional(Type::String, STRINGS).chain(optional(Type::Bool, "in_cluster_config load_config_file insecure"));
    let mut block = Block::of_attributes(all.chain(optional(list, "config_paths")).chain(optional(map, "labels")));
    block.blocks.insert("exec".into(), BlockType { nesting: Nesting::Single, block: exec, min_items: 0, max_items: 0 });
    block
}

struct Kubernetes {
    api: Api,
    suffix: String,
    labels: Vec<(String, String)>,
    locked: bool,
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    let suffix = arguments.required("secret_suffix", &[])?;
    Ok(Box::new(Kubernetes { api: Api::new(&arguments)?, suffix, labels: arguments.map("labels"), locked: false }))
}

fn decode_secret(secret: &Json) -> Result<Vec<u8>> {
    let text = secret["data"]["tfstate"].as_str().unwrap_or_default();
    BASE64_STANDARD.decode(text).map_err(|_| failed("a secret is not base64"))
}

/// Returns the object at `path` in `json`. Replaces any other value on the path with an empty object.
fn get_or_create_object<'a>(json: &'a mut Json, path: &[&str]) -> &'a mut Map<String, Json> {
    if !json.is_object() {
        *json = json!({});
    }
    match path {
        [name, rest @ ..] => get_or_create_object(&mut json[*name], rest),
        [] => json.as_object_mut().expect("a non-object was replaced above"),
    }
}

/// The secrets that follow a first part: `<prefix>-1` and so on.
struct Series {
    prefix: String,
    labels: Json,
}

impl Kubernetes {
    fn format_secret_name(&self, workspace: &str) -> String {
        format!("tfstate-{workspace}-{}", self.suffix)
    }

    fn format_lease_name(&self, workspace: &str) -> String {
        format!("lock-{}", self.format_secret_name(workspace))
    }

    fn build_labels(&self, workspace: &str, marker: &str) -> Json {
        let standard_labels = [
            (marker, "true"),
            ("tfstateSecretSuffix", &self.suffix),
            ("tfstateWorkspace", workspace),
            ("app.kubernetes.io/managed-by", "terraform"),
        ];
        standard_labels
            .into_iter()
            .chain(self.labels.iter().map(|(name, text)| (name.as_str(), text.as_str())))
            .collect()
    }

    fn get_part_series(&self, workspace: &str) -> Series {
        Series {
            prefix: format!("{}-part", self.format_secret_name(workspace)),
            labels: self.build_labels(workspace, "tfstate"),
        }
    }

    /// Terraform and OpenTofu find parts by the label `tfstate`, which staging secrets do not have.
    fn get_staging_series(&self, workspace: &str, first: &[u8]) -> Series {
        let prefix = format!("{}-spare-{}", self.format_secret_name(workspace), &md5_hex(first)[..12]);
        Series { prefix, labels: self.build_labels(workspace, "tfstateSpare") }
    }

    fn read_series(&self, first: &[u8], series: &Series) -> Result<Vec<u8>> {
        let mut compressed = first.to_vec();
        for index in 1..MAX_PARTS {
            let Some(secret) = self.api.get(Kind::Secret, &format!("{}-{index}", series.prefix))? else { break };
            compressed.extend(decode_secret(&secret)?);
        }
        Ok(compressed)
    }

    /// Preserves the other fields of `secret`, such as the annotations of other tools.
    fn store_secret(&self, mut secret: Json, name: &str, labels: &Json, part: &[u8]) -> Result<Option<String>> {
        get_or_create_object(&mut secret, &["data"]).insert("tfstate".into(), BASE64_STANDARD.encode(part).into());
        get_or_create_object(&mut secret, &["metadata"]).insert("name".into(), name.into());
        get_or_create_object(&mut secret, &["metadata", "annotations"]).insert("encoding".into(), "gzip".into());
        get_or_create_object(&mut secret, &["metadata", "labels"])
            .extend(labels.as_object().cloned().unwrap_or_default());
        self.api.store(Kind::Secret, &secret)
    }

    fn write_series(&self, compressed: &[u8], series: &Series) -> Result<()> {
        for (index, part) in compressed.chunks(PART_BYTES).enumerate().skip(1) {
            let name = format!("{}-{index}", series.prefix);
            let stored =
                self.store_secret(self.api.get(Kind::Secret, &name)?.unwrap_or_default(), &name, &series.labels, part)?;
            stored.ok_or_else(|| StoreError::Unavailable(format!("the secret {name} was modified concurrently")))?;
        }
        Ok(())
    }

    /// Deletes the workspace's staging secrets, and its parts with an index of at least `count`.
    fn delete_unused_secrets(&self, workspace: &str, count: usize) -> Result<()> {
        let (part, staging) = (
            format!("{}-part-", self.format_secret_name(workspace)),
            format!("{}-spare-", self.format_secret_name(workspace)),
        );
        let is_unused_part = |name: &str| {
            name.strip_prefix(&part).and_then(|index| index.parse().ok()).is_some_and(|index: usize| index >= count)
        };
        let all = self.api.list(&format!("tfstateSecretSuffix={},tfstateWorkspace={workspace}", self.suffix))?;
        let names = all.iter().filter_map(|metadata| metadata["name"].as_str());
        names
            .filter(|name| is_unused_part(name) || name.starts_with(&staging))
            .try_for_each(|name| self.api.delete(Kind::Secret, name))
    }

    fn write_parts(&self, workspace: &str, compressed: &[u8]) -> Result<()> {
        self.write_series(compressed, &self.get_part_series(workspace))?;
        self.delete_unused_secrets(workspace, compressed.len().div_ceil(PART_BYTES))
    }

    /// `None` if the lease is free.
    fn check_holder(lease: &Json, id: &str) -> Option<Result<()>> {
        let holder = lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
        let fallback_record = json!({"ID": holder}).to_string();
        Some(check_lock_id(
            lease["metadata"]["annotations"][LOCK_RECORD].as_str().unwrap_or(&fallback_record).as_bytes(),
            id,
        ))
    }
}

impl RemoteClient for Kubernetes {
    fn location(&self, workspace: &str) -> String {
        self.api.location(&self.format_secret_name(workspace))
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let Some(secret) = self.api.get(Kind::Secret, &self.format_secret_name(workspace))? else { return Ok(None) };
        let (first, version) = (decode_secret(&secret)?, get_resource_version(&secret)?);
        let state = if first.is_empty() { Some(Vec::new()) } else { gunzip(&first) };
        let state = match state {
            None => gunzip(&self.read_series(&first, &self.get_part_series(workspace))?),
            state => state,
        };
        if let Some(bytes) = state {
            return Ok(Some(VersionedObject { bytes, version }));
        }
        let compressed = self.read_series(&first, &self.get_staging_series(workspace, &first))?;
        let build_incomplete_error = || StoreError::Unavailable("its secrets do not form a complete state".into());
        let bytes = gunzip(&compressed).ok_or_else(build_incomplete_error)?;
        if self.locked {
            self.write_parts(workspace, &compressed)?;
        }
        Ok(Some(VersionedObject { bytes, version }))
    }

    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        let (name, compressed) = (self.format_secret_name(workspace), gzip(state)?);
        if compressed.len() > MAX_PARTS * PART_BYTES {
            return Err(failed(format!("even compressed, it is over the limit of {MAX_PARTS} secrets of 1 MiB")));
        }
        let old = self.api.get(Kind::Secret, &name)?;
        if old.as_ref().map(get_resource_version).transpose()?.as_deref() != expected {
            return Ok(PutResult::Conflict);
        }
        let old = old.unwrap_or_default();
        let is_multipart = compressed.len() > PART_BYTES || decode_secret(&old)?.len() >= PART_BYTES;
        let first = &compressed[..compressed.len().min(PART_BYTES)];
        if is_multipart {
            self.write_series(&compressed, &self.get_staging_series(workspace, first))?;
        }
        let Some(version) = self.store_secret(old, &name, &self.build_labels(workspace, "tfstate"), first)? else {
            return Ok(PutResult::Conflict);
        };
        if is_multipart {
            self.write_parts(workspace, &compressed)?;
        }
        Ok(PutResult::Done { version })
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        self.api.delete(Kind::Secret, &self.format_secret_name(workspace))?;
        self.delete_unused_secrets(workspace, 0)?;
        self.api.delete(Kind::Lease, &self.format_lease_name(workspace))
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let all = self.api.list(&format!("tfstate=true,tfstateSecretSuffix={}", self.suffix))?;
        Ok(all.iter().filter_map(|metadata| Some(metadata["labels"]["tfstateWorkspace"].as_str()?.into())).collect())
    }

    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        let name = self.format_lease_name(workspace);
        let new = || json!({"metadata": {"name": name, "labels": self.build_labels(workspace, "tfstate")}});
        let mut lease = self.api.get(Kind::Lease, &name)?.unwrap_or_else(new);
        if Kubernetes::check_holder(&lease, &info.id).transpose()?.is_none() {
            get_or_create_object(&mut lease, &["spec"]).insert("holderIdentity".into(), info.id.clone().into());
            get_or_create_object(&mut lease, &["metadata", "annotations"])
                .insert(LOCK_RECORD.into(), info.encode_record("").into());
            self.api.store(Kind::Lease, &lease)?.ok_or(StoreError::Locked(None))?;
        }
        self.locked = true;
        Ok(())
    }

    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool> {
        self.locked = false;
        let mut lease = self.api.get(Kind::Lease, &self.format_lease_name(workspace))?.unwrap_or_default();
        if Kubernetes::check_holder(&lease, id).transpose()?.is_none() {
            return Ok(false);
        }
        get_or_create_object(&mut lease, &["spec"]).remove("holderIdentity");
        get_or_create_object(&mut lease, &["metadata", "annotations"]).remove(LOCK_RECORD);
        let released = self.api.store(Kind::Lease, &lease)?;
        released.map(|_| true).ok_or_else(|| StoreError::Unavailable("its lease was modified concurrently".into()))
    }
}
