//! Caches the schemas of large Go providers by package hash and environment.
//!
//! A schema depends on the environment: SDKv2 reports a required argument as optional while the variable behind its
//! default is set, and feature flags add or remove attributes. `docs/architecture.md` states the matching rule.

mod environment;
mod string_index;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use environment::ReadableEnvironment;
use serde::{Deserialize, Serialize};
pub use string_index::StringIndex;
use terrane_cache::Cache;

use crate::catalog::SchemaResponses;

const SUBDIRECTORY: &str = "schemas-v2";
const MANIFEST_FILE: &str = "manifest";
const INDEX_FILE: &str = "strings";

/// A smaller provider returns its schema within milliseconds, so every run requests it.
const MIN_EXECUTABLE_BYTES: u64 = 64 << 20;

const MAX_VARIANTS: usize = 4;
/// For each variant. Root modules with different `TF_VAR_` names need one fingerprint each.
const MAX_FINGERPRINTS: usize = 1024;
const MAX_VOLATILE_NAMES: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Manifest {
    salt: String,
    /// The most recently stored comes first.
    variants: Vec<Variant>,
}

/// One distinct schema of a package, and the environments that produced it.
#[derive(Default, Serialize, Deserialize)]
struct Variant {
    /// Also the name of the schema's file.
    digest: String,
    fingerprints: Vec<String>,
    /// Variables that received a new opaque value without changing the schema.
    volatile_names: BTreeSet<String>,
    /// Of the opaque values in the most recently stored environment.
    checksums: BTreeMap<String, u8>,
}

impl Variant {
    fn add_environment(&mut self, environment: &ReadableEnvironment, salt: &str) {
        let checksums = environment.compute_checksums(salt);
        if !self.fingerprints.is_empty() {
            let changed = checksums.iter().filter(|(name, checksum)| self.checksums.get(*name) != Some(checksum));
            let capacity = MAX_VOLATILE_NAMES.saturating_sub(self.volatile_names.len());
            self.volatile_names.extend(changed.map(|(name, _)| name.clone()).take(capacity));
        }
        self.checksums = checksums;
        self.fingerprints.insert(0, environment.compute_fingerprint(salt, &self.volatile_names));
        self.fingerprints.truncate(MAX_FINGERPRINTS);
    }

    fn matches_environment(&self, environment: &ReadableEnvironment, salt: &str) -> bool {
        self.fingerprints.contains(&environment.compute_fingerprint(salt, &self.volatile_names))
    }
}

pub fn is_worth_caching(executable: &Path) -> bool {
    executable.metadata().is_ok_and(|metadata| metadata.len() >= MIN_EXECUTABLE_BYTES)
}

/// The cached schemas of one package, as seen from one environment.
pub struct SchemaCache<'a> {
    cache: &'a Cache,
    subdirectory: String,
    environment: Vec<(OsString, OsString)>,
}

impl<'a> SchemaCache<'a> {
    pub fn new(cache: &'a Cache, package_hash: &str, environment: Vec<(OsString, OsString)>) -> SchemaCache<'a> {
        SchemaCache { cache, subdirectory: format!("{SUBDIRECTORY}/{}", hex::encode(package_hash)), environment }
    }

    pub fn load_index(&self) -> Option<StringIndex> {
        StringIndex::from_bytes(self.cache.read(&self.subdirectory, INDEX_FILE)?)
    }

    fn load_manifest(&self) -> Option<Manifest> {
        serde_json::from_slice(&self.cache.read(&self.subdirectory, MANIFEST_FILE)?).ok()
    }

    pub fn load_schema(&self, index: &StringIndex) -> Option<SchemaResponses> {
        let Manifest { salt, variants } = self.load_manifest()?;
        let environment = ReadableEnvironment::select(&self.environment, index);
        let variant = variants.iter().find(|variant| variant.matches_environment(&environment, &salt))?;
        SchemaResponses::decode(self.cache.read(&self.subdirectory, &variant.digest)?)
    }

    /// Concurrent runs may overwrite each other's manifest, which causes only a cache miss.
    pub fn store_schema(&self, index: &StringIndex, responses: &SchemaResponses) {
        let Some(digest) = responses.compute_digest() else { return };
        let create_manifest = || Manifest { salt: uuid::Uuid::new_v4().to_string(), variants: Vec::new() };
        let mut manifest = self.load_manifest().unwrap_or_else(create_manifest);
        let environment = ReadableEnvironment::select(&self.environment, index);

        self.cache.write(&self.subdirectory, INDEX_FILE, index.as_bytes());
        self.cache.write(&self.subdirectory, &digest, &responses.encode());
        let mut variant = match manifest.variants.iter().position(|variant| variant.digest == digest) {
            Some(position) => manifest.variants.remove(position),
            None => Variant { digest, ..Variant::default() },
        };
        variant.add_environment(&environment, &manifest.salt);
        manifest.variants.insert(0, variant);
        manifest.variants.truncate(MAX_VARIANTS);
        if let Ok(content) = serde_json::to_vec(&manifest) {
            self.cache.write(&self.subdirectory, MANIFEST_FILE, &content);
        }
        let digests = manifest.variants.iter().map(|variant| variant.digest.as_str());
        self.cache.retain_entries(&self.subdirectory, &digests.chain([MANIFEST_FILE, INDEX_FILE]).collect::<Vec<_>>());
    }
}
