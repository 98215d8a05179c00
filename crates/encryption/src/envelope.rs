//! The JSON object around encrypted data, which carries what the key providers need to find their keys again.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

const VERSION: &str = "v0";

/// Bytes that JSON holds as base64. Has no `Debug`, since they may be a key.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        // `base64` and `openssl` wrap their lines, which OpenTofu accepts from an external command.
        let decoded = STANDARD.decode(&text).or_else(|_| STANDARD.decode(text.replace(['\r', '\n'], "")));
        decoded.map(Bytes).map_err(D::Error::custom)
    }
}

/// Each key provider's own JSON, under its address or its alias.
pub type Metadata = BTreeMap<String, Bytes>;

/// What an encrypted state leaves readable, for backends that look at it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    pub serial: u64,
    pub lineage: String,
}

impl Label {
    /// Of a state, encrypted or not.
    pub fn of(file: &[u8]) -> Option<Label> {
        serde_json::from_slice(without_mark(file)).ok()
    }
}

#[derive(Deserialize)]
pub struct Envelope {
    #[serde(default)]
    pub meta: Metadata,
    pub encrypted_data: Bytes,
}

#[derive(Serialize)]
struct Written<'a> {
    #[serde(flatten)]
    label: Option<Label>,
    meta: &'a Metadata,
    encrypted_data: &'a Bytes,
    encryption_version: &'a str,
}

fn without_mark(file: &[u8]) -> &[u8] {
    file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file)
}

fn version(file: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Versioned {
        encryption_version: String,
    }
    // Spares a large plain state a second parse.
    memchr::memmem::find(file, b"\"encryption_version\"")?;
    serde_json::from_slice::<Versioned>(without_mark(file)).ok().map(|found| found.encryption_version)
}

pub fn is_encrypted(file: &[u8]) -> bool {
    version(file).is_some()
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(Error::Encode)
}

impl Envelope {
    /// `None` for a file that is not encrypted.
    pub fn read(file: &[u8]) -> Result<Option<Envelope>> {
        match version(file).as_deref() {
            None => Ok(None),
            Some(VERSION) => serde_json::from_slice(without_mark(file))
                .map_err(|_| Error::new("its encrypted data or the metadata of its keys is damaged")),
            Some(other) => {
                Err(Error::Failed(format!("it has encryption version {other:?}, and terrane reads only {VERSION}")))
            }
        }
    }

    /// Gives one line.
    pub fn write(&self, label: Option<Label>) -> Result<Vec<u8>> {
        to_json(&Written { label, meta: &self.meta, encrypted_data: &self.encrypted_data, encryption_version: VERSION })
    }
}
