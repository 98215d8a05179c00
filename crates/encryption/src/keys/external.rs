//! Asks a program for keys.

use serde::{Deserialize, Serialize};
use terrane_schema::Block;
use terrane_value::Value;

use super::{KeySource, NewKey, read_meta};
use crate::command::Command;
use crate::envelope::{Bytes, to_json};
use crate::{Error, Result};

struct External(Command);

#[derive(Default, Serialize, Deserialize)]
struct Meta {
    external_data: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Answer {
    keys: Keys,
    meta: Option<Meta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    encryption_key: Bytes,
    decryption_key: Bytes,
}

pub fn schema() -> Block {
    Block::of_attributes([("command", Command::attribute())])
}

pub fn build(arguments: &Value) -> Result<Box<dyn KeySource>> {
    Ok(Box::new(External(Command::new(arguments, "command", "OpenTofu-External-Key-Provider")?)))
}

fn given(key: Bytes, name: &str) -> Result<Bytes> {
    if key.0.is_empty() { Err(Error::Failed(format!("the command gave no `{name}`"))) } else { Ok(key) }
}

impl KeySource for External {
    fn generate(&self, _: Option<&Bytes>) -> Result<NewKey> {
        let Answer { keys, meta } = self.0.exchange(&Meta::default())?;
        let meta = Bytes(to_json(&meta.unwrap_or_default())?);
        Ok(NewKey { key: given(keys.encryption_key, "encryption_key")?, meta })
    }

    fn recover(&self, meta: Option<&Bytes>, _: Option<&Bytes>) -> Result<Bytes> {
        // A program with a fixed key needs no metadata.
        let meta = if meta.is_some() { read_meta(meta)? } else { Meta::default() };
        given(self.0.exchange::<Answer>(&meta)?.keys.decryption_key, "decryption_key")
    }
}
