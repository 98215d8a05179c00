//! Has AWS KMS make a data key, and keeps the copy that KMS encrypted.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use terrane_aws::Aws;
use terrane_http::{Arguments, Environment};
use terrane_schema::{Attribute, Block, BlockType, Nesting};
use terrane_value::{Type, Value};

use super::service::{bytes_at, send_with_retries};
use super::{KeySource, NewKey, hold, read_meta};
use crate::envelope::{Bytes, to_json};
use crate::{Error, Result};

struct Kms {
    aws: Mutex<Aws>,
    key_id: String,
    key_spec: String,
}

#[derive(Serialize, Deserialize)]
struct Meta {
    ciphertext_blob: Bytes,
}

pub fn schema() -> Block {
    let own = ["kms_key_id", "key_spec"].map(|name| (name, Attribute::required(Type::String)));
    let mut attributes = Block::of_attributes(terrane_aws::attributes("iam kms sts").into_iter().chain(own)).attributes;
    // Here it is a block, though the S3 backend takes it as an argument.
    let endpoints = attributes.remove("endpoints").and_then(|attribute| attribute.nested);
    let endpoints = endpoints.map(|nested| {
        ("endpoints".into(), BlockType { nesting: Nesting::List, block: nested.block, min_items: 0, max_items: 1 })
    });
    Block::new(attributes, endpoints.into_iter().collect())
}

pub fn build(arguments: &Value) -> Result<Box<dyn KeySource>> {
    let arguments = Arguments::new(arguments.clone(), Environment::of_process());
    let (key_id, key_spec) = (arguments.required("kms_key_id", &[])?, arguments.required("key_spec", &[])?);
    if !matches!(key_spec.as_str(), "AES_128" | "AES_256") {
        return Err(Error::Failed(format!("`key_spec` is {key_spec:?}, and must be AES_128 or AES_256")));
    }
    Ok(Box::new(Kms { aws: Aws::new(arguments)?.into(), key_id, key_spec }))
}

impl Kms {
    fn call(&self, action: &str, input: &Json) -> Result<Json> {
        send_with_retries(|| hold(&self.aws).call("kms", "1.1", &format!("TrentService.{action}"), input)?.json("KMS"))
    }
}

impl KeySource for Kms {
    fn generate(&self, _: Option<&Bytes>) -> Result<NewKey> {
        let answer = self.call("GenerateDataKey", &json!({ "KeyId": self.key_id, "KeySpec": self.key_spec }))?;
        let meta = Meta { ciphertext_blob: bytes_at(&answer, "/CiphertextBlob")? };
        Ok(NewKey { key: bytes_at(&answer, "/Plaintext")?, meta: Bytes(to_json(&meta)?) })
    }

    fn recover(&self, meta: Option<&Bytes>, _: Option<&Bytes>) -> Result<Bytes> {
        let Meta { ciphertext_blob } = read_meta(meta)?;
        let answer = self.call("Decrypt", &json!({ "KeyId": self.key_id, "CiphertextBlob": ciphertext_blob }))?;
        bytes_at(&answer, "/Plaintext")
    }
}
