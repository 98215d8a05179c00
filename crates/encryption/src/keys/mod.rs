//! The `key_provider` blocks: each makes a key, and metadata from which it can make the same key again.

mod aws_kms;
mod external;
mod openbao;
mod pbkdf2;
mod service;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use terrane_schema::Block;
use terrane_value::Value;

use crate::envelope::{Bytes, Metadata};
use crate::{Error, Result};

/// `chained` is the key of the provider that `chain` names, if any.
pub trait KeySource: Send + Sync {
    fn generate(&self, chained: Option<&Bytes>) -> Result<NewKey>;

    /// `meta` is `None` if the file has none for this provider.
    fn recover(&self, meta: Option<&Bytes>, chained: Option<&Bytes>) -> Result<Bytes>;

    /// Whether it asks no service and runs no program.
    fn is_local(&self) -> bool {
        false
    }

    /// Whether `meta` shows that a new key would be made in the same way. A service may have rotated its own key.
    fn is_current(&self, _meta: Option<&Bytes>) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct NewKey {
    key: Bytes,
    meta: Bytes,
}

pub struct Kind {
    pub schema: fn() -> Block,
    pub build: fn(&Value) -> Result<Box<dyn KeySource>>,
}

impl Kind {
    pub const NAMES: &str = "pbkdf2, aws_kms, openbao and external";

    pub fn named(name: &str) -> Option<Kind> {
        Some(match name {
            "aws_kms" => Kind { schema: aws_kms::schema, build: aws_kms::build },
            "external" => Kind { schema: external::schema, build: external::build },
            "openbao" => Kind { schema: openbao::schema, build: openbao::build },
            "pbkdf2" => Kind { schema: pbkdf2::schema, build: pbkdf2::build },
            _ => return None,
        })
    }
}

/// Remembers its keys, which are slow to derive or to fetch.
pub struct KeyProvider {
    address: String,
    /// Its name in a file's metadata.
    pub alias: String,
    pub chain: Option<Arc<KeyProvider>>,
    source: Box<dyn KeySource>,
    generated: Mutex<Option<NewKey>>,
    /// By metadata and chained key.
    recovered: Mutex<BTreeMap<[Option<Bytes>; 2], Bytes>>,
}

fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KeyProvider {
    pub fn new(address: String, alias: String, chain: Option<Arc<KeyProvider>>, source: Box<dyn KeySource>) -> Self {
        KeyProvider { address, alias, chain, source, generated: Mutex::default(), recovered: Mutex::default() }
    }

    /// Does the work of making a new key now, if that needs nothing but a processor.
    pub fn prepare(&self) {
        if self.chain.is_none() && self.source.is_local() {
            // A failure comes again when the key is needed.
            let _ = self.encryption_key(&mut Metadata::default());
        }
    }

    pub fn encryption_key(&self, meta: &mut Metadata) -> Result<Bytes> {
        let chained = self.chain.as_ref().map(|chain| chain.encryption_key(meta)).transpose()?;
        let mut generated = hold(&self.generated);
        let new = match &*generated {
            Some(new) => new.clone(),
            None => self.source.generate(chained.as_ref()).map_err(|error| error.with_address(&self.address))?,
        };
        *generated = Some(new.clone());
        meta.insert(self.alias.clone(), new.meta);
        Ok(new.key)
    }

    pub fn decryption_key(&self, meta: &Metadata) -> Result<Bytes> {
        let chained = self.chain.as_ref().map(|chain| chain.decryption_key(meta)).transpose()?;
        let inputs = [meta.get(&self.alias).cloned(), chained];
        let mut recovered = hold(&self.recovered);
        if let Some(key) = recovered.get(&inputs) {
            return Ok(key.clone());
        }
        let key = self.source.recover(inputs[0].as_ref(), inputs[1].as_ref()).map_err(|error| match &inputs[0] {
            Some(_) => error.with_address(&self.address),
            None => Error::MissingKeyMetadata {
                address: self.address.clone(),
                stored_aliases: meta.keys().cloned().collect(),
                source: Box::new(error),
            },
        })?;
        recovered.insert(inputs, key.clone());
        Ok(key)
    }

    pub fn is_current(&self, meta: &Metadata) -> bool {
        self.source.is_current(meta.get(&self.alias)) && self.chain.iter().all(|chain| chain.is_current(meta))
    }
}

fn read_meta<T: DeserializeOwned>(meta: Option<&Bytes>) -> Result<T> {
    let meta = meta.ok_or_else(|| Error::new("no key of this name was used"))?;
    serde_json::from_slice(&meta.0).map_err(|_| Error::new("its metadata in the file is damaged or of another kind"))
}

/// A string argument that is set and not empty.
pub fn text<'a>(arguments: &'a Value, name: &str) -> Option<&'a str> {
    arguments.get(name)?.as_str().filter(|text| !text.is_empty())
}

fn number(arguments: &Value, name: &str, default: u32) -> Result<u32> {
    let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else { return Ok(default) };
    let number = value.as_i64().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| Error::Failed(format!("`{name}` must be a whole number from 0 to {}", u32::MAX)))
}
