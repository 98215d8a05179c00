//! `.terraform/terraform.tfstate`, in which `init` records the backend in the form that Terraform and OpenTofu write and read.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use terrane_config::LANGUAGE_VERSION;
use terrane_diagnostics::Diagnostic;
use terrane_value::{Str, Type, Value, json};

use super::{Backend, arguments};
use crate::{Environment, map_to_diagnostic};

const FILE_NAME: &str = "terraform.tfstate";
const FORMAT_VERSION: u64 = 3;
const WRITE_FAILED: &str = "Failed to record the backend";

/// Terraform refuses a record that names these arguments, even as null, and OpenTofu's hash counts them. So they are
/// left out unless they are set, or the directory's record has them already.
const OPENTOFU_ONLY: [(&str, &str); 1] = [("http", "headers")];

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    #[serde(default)]
    terraform_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backend: Option<Record>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: String,
    /// Every argument that the backend has in the tool that wrote this, with what `-backend-config` added.
    config: Map<String, Json>,
    /// Of the block alone, so that a later command can tell whether it has changed.
    #[serde(default)]
    hash: u64,
}

fn build_read_error(environment: &Environment, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Failed to load the backend state")
        .detail(format!("{} cannot be used: {reason}.", environment.get_data_directory().join(FILE_NAME).display()))
        .help("Run `terrane init -reconfigure` to write it afresh. It holds settings, not your objects.")
}

impl Record {
    pub fn read(environment: &Environment) -> Result<Option<Record>, Diagnostic> {
        let text = environment.read_data_file(FILE_NAME).map_err(|error| build_read_error(environment, error))?;
        let Some(text) = text.filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        // The parser's own message can quote a password.
        let file: File = serde_json::from_str(&text)
            .map_err(|error| build_read_error(environment, format!("line {} is damaged", error.line())))?;
        if file.version != FORMAT_VERSION {
            return Err(build_read_error(
                environment,
                format!("its version is {}, not {FORMAT_VERSION}", file.version),
            ));
        }
        Ok(file.backend.filter(|record| !record.kind.is_empty()))
    }

    /// `declared` is the block by itself, and `backend` is with `-backend-config`.
    pub fn write(environment: &Environment, declared: &Backend, backend: &Backend) -> Result<(), Diagnostic> {
        let mut config = to_json(&backend.config).map_err(map_to_diagnostic(WRITE_FAILED))?;
        let previous = Record::read(environment).ok().flatten().map(|record| record.config).unwrap_or_default();
        config.retain(|name, value| {
            !value.is_null() || previous.contains_key(name) || !OPENTOFU_ONLY.contains(&(&backend.kind, name))
        });
        let hash = compute_hash(declared, &config);
        write_file(environment, Some(Record { kind: backend.kind.clone(), config, hash }))
    }

    pub fn clear(environment: &Environment) -> Result<(), Diagnostic> {
        let exists = environment.get_data_directory().join(FILE_NAME).exists();
        if exists { write_file(environment, None) } else { Ok(()) }
    }

    pub fn decode_backend(&self, environment: &Environment) -> Result<Backend, Diagnostic> {
        let schema = arguments::get_schema(&self.kind)?;
        let set = filter_set_members(&self.config);
        if let Some(name) = set.keys().find(|name| schema.ty().as_object().is_none_or(|ty| ty.get(name).is_none())) {
            return Err(arguments::build_unknown_argument_error(&self.kind, &schema, name));
        }
        let config = json::decode(Json::Object(set).to_string().as_bytes(), schema.ty())
            .map_err(|error| build_read_error(environment, error))?;
        Ok(Backend { kind: self.kind.clone(), config })
    }

    pub fn was_made_for(&self, declared: &Backend) -> bool {
        let Ok(configured) = to_json(&declared.config).map(|config| filter_set_members(&config)) else { return false };
        self.kind == declared.kind
            && configured.keys().all(|name| self.config.contains_key(name))
            && (self.hash == compute_hash(declared, &self.config) || configured == filter_set_members(&self.config))
    }
}

fn write_file(environment: &Environment, backend: Option<Record>) -> Result<(), Diagnostic> {
    let file = File { version: FORMAT_VERSION, terraform_version: LANGUAGE_VERSION.to_string(), backend };
    let bytes = serde_json::to_vec_pretty(&file).map_err(map_to_diagnostic(WRITE_FAILED))?;
    environment.write_data_file(FILE_NAME, &bytes).map_err(map_to_diagnostic(WRITE_FAILED))
}

fn to_json(config: &Value) -> Result<Map<String, Json>, String> {
    let mut bytes = Vec::new();
    json::encode_plain(config, &mut bytes).map_err(|error| error.to_string())?;
    serde_json::from_slice(&bytes).map_err(|error| error.to_string())
}

/// OpenTofu records a block that is absent as an empty list.
fn filter_set_members(config: &Map<String, Json>) -> Map<String, Json> {
    let is_set = |value: &Json| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    config.iter().filter(|(_, value)| is_set(value)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Arguments that are not set count too, and the tools differ in which they have, so the record supplies the names.
fn compute_hash(declared: &Backend, names: &Map<String, Json>) -> u64 {
    let member = |name: &String| {
        (Str::from(name.as_str()), declared.config.get(name).cloned().unwrap_or(Value::null(Type::Dynamic)))
    };
    let hashed_value =
        Value::tuple(vec![Value::string(declared.kind.as_str()), Value::object(names.keys().map(member))]);
    crc32fast::hash(hashed_value.hash_text().as_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(path: &str) -> Backend {
        Backend { kind: "local".into(), config: Value::object([("path".into(), Value::string(path))]) }
    }

    #[test]
    fn terraforms_hash_tells_the_block_from_what_was_added_to_it() {
        let written = r#"{"type":"local","config":{"path":"s.tfstate","workspace_dir":"added"},"hash":3497149457}"#;
        let record: Record = serde_json::from_str(written).unwrap();
        assert!(record.was_made_for(&local("s.tfstate")));
        assert!(!record.was_made_for(&local("other.tfstate")));
    }
}
