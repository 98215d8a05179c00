//! The JSON of format 4 as it is written, before anything in it is interpreted.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use terrane_value::Str;

use super::{DecodeError, Result, damaged};
use crate::{FORMAT_VERSION, TriggerStatus};

#[derive(Deserialize)]
pub(crate) struct RawFile<'a, E> {
    pub version: u64,
    pub terraform_version: Option<String>,
    pub serial: Option<u64>,
    pub lineage: Option<String>,
    #[serde(borrow)]
    pub outputs: Option<BTreeMap<Str, RawTyped<'a>>>,
    pub resources: Option<Vec<RawResource<'a, E>>>,
    pub check_results: Option<Vec<RawCheck>>,
    pub unresolved: Option<Vec<RawIntent>>,
    pub origin: Option<String>,
}

/// As much as tells one format from another.
#[derive(Deserialize)]
struct RawFormat {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct RawResource<'a, E = Box<RawObject<'a>>> {
    pub module: Option<Str>,
    pub mode: Str,
    pub r#type: Str,
    pub name: Str,
    #[serde(borrow)]
    pub provider: Option<&'a RawValue>,
    pub instances: Option<Vec<E>>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct RawPlace<'a> {
    #[serde(borrow)]
    pub index_key: Option<&'a RawValue>,
    pub deposed: Option<Str>,
    pub provider: Option<&'a RawValue>,
    #[serde(borrow)]
    pub sensitive_attributes: Option<&'a RawValue>,
}

/// Like the peers, ignores the `each` and `depends_on` of Terraform 0.12.
#[derive(Deserialize)]
pub(crate) struct RawObject<'a> {
    #[serde(borrow)]
    pub index_key: Option<&'a RawValue>,
    pub status: Option<Str>,
    pub deposed: Option<Str>,
    pub provider: Option<&'a RawValue>,
    pub schema_version: Option<u64>,
    pub attributes: Option<&'a RawValue>,
    pub attributes_flat: Option<BTreeMap<String, String>>,
    pub sensitive_attributes: Option<Vec<Vec<RawStep<'a>>>>,
    pub identity_schema_version: Option<u64>,
    pub identity: Option<&'a RawValue>,
    pub private: Option<String>,
    pub dependencies: Option<&'a RawValue>,
    pub create_before_destroy: Option<bool>,
    pub captures: Option<BTreeMap<Str, RawTyped<'a>>>,
    pub skip_destroy: Option<bool>,
    pub duplicate: Option<bool>,
    pub pending_triggers: Option<BTreeMap<Str, TriggerStatus>>,
}

#[derive(Deserialize)]
pub(crate) struct RawStep<'a> {
    pub r#type: Str,
    #[serde(borrow)]
    pub value: &'a RawValue,
}

/// An output or a capture.
#[derive(Deserialize)]
pub(crate) struct RawTyped<'a> {
    #[serde(borrow)]
    pub value: &'a RawValue,
    pub r#type: &'a RawValue,
    pub sensitive: Option<bool>,
    pub sensitive_paths: Option<Vec<Vec<RawStep<'a>>>>,
}

#[derive(Deserialize)]
pub(crate) struct RawCheck {
    pub object_kind: Str,
    pub config_addr: String,
    pub status: Str,
    pub objects: Option<Vec<RawCheckObject>>,
}

#[derive(Deserialize)]
pub(crate) struct RawCheckObject {
    pub object_addr: String,
    pub status: Str,
    pub failure_messages: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct RawIntent {
    pub id: Option<Str>,
    pub address: String,
    pub operation: Str,
    pub provider: Option<String>,
    pub hints: BTreeMap<Str, Str>,
}

pub(super) fn parse_file<'a, E: Deserialize<'a>>(bytes: &'a [u8]) -> Result<RawFile<'a, E>> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return damaged("it is in UTF-16, as PowerShell's `>` writes files, and must be in UTF-8");
    }
    let text = str::from_utf8(bytes).or_else(|e| damaged(format!("it is not UTF-8 at byte {}", e.valid_up_to())))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match text.trim_ascii_start().bytes().next() {
        None => return Err(DecodeError::Empty),
        Some(b'{') => {}
        Some(_) => return damaged("it is not a JSON object"),
    }
    let parsed = serde_json::from_str::<RawFile<E>>(text);
    if !parsed.as_ref().is_ok_and(|file| file.version == FORMAT_VERSION) {
        let format: RawFormat = serde_json::from_str(text)?;
        match format.version {
            _ if format.encrypted_data.is_some() => return Err(DecodeError::Encrypted),
            None => return damaged("it has no \"version\", so it is not a state"),
            Some(version) if version < FORMAT_VERSION => return Err(DecodeError::Old(version)),
            Some(version) if version > FORMAT_VERSION => return Err(DecodeError::New(version)),
            Some(_) => {}
        }
    }
    Ok(parsed?)
}
