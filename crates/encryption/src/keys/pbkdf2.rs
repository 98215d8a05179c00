//! Derives a key from a passphrase, or from another provider's key.

use std::num::NonZeroU32;

use ring::pbkdf2::{Algorithm, PBKDF2_HMAC_SHA256, PBKDF2_HMAC_SHA512};
use serde::{Deserialize, Serialize};
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::{KeySource, NewKey, number, read_meta, text};
use crate::envelope::{Bytes, to_json};
use crate::{Error, Result, aes};

const MIN_PASSPHRASE_BYTES: usize = 16;
const MIN_ITERATIONS: u32 = 200_000;
/// A file says how much work its key takes, so there must be an end to it.
const MAX_ITERATIONS: u32 = 100_000_000;
const MAX_BYTES: u32 = 1024;

struct Pbkdf2 {
    passphrase: Bytes,
    salt_length: usize,
    effort: Effort,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Effort {
    iterations: u32,
    hash_function: String,
    key_length: u32,
}

#[derive(Serialize, Deserialize)]
struct Meta {
    salt: Bytes,
    #[serde(flatten)]
    effort: Effort,
}

pub fn schema() -> Block {
    let strings = ["passphrase", "hash_function"].map(|name| (name, Attribute::optional(Type::String)));
    let numbers = ["key_length", "iterations", "salt_length"].map(|name| (name, Attribute::optional(Type::Number)));
    Block::of_attributes(strings.into_iter().chain(numbers).chain([("chain", Attribute::optional(Type::Dynamic))]))
}

pub fn build(arguments: &Value) -> Result<Box<dyn KeySource>> {
    let passphrase = match (text(arguments, "passphrase"), arguments.get("chain").is_some_and(|v| !v.is_null())) {
        (Some(_), true) | (None, false) => return Err(Error::new("exactly one of `passphrase` and `chain` is needed")),
        (Some(passphrase), _) if passphrase.len() < MIN_PASSPHRASE_BYTES => {
            return Err(Error::Failed(format!("the passphrase must have at least {MIN_PASSPHRASE_BYTES} characters")));
        }
        (passphrase, _) => Bytes(passphrase.unwrap_or_default().into()),
    };
    let effort = Effort {
        iterations: number(arguments, "iterations", 600_000)?,
        hash_function: text(arguments, "hash_function").unwrap_or("sha512").into(),
        key_length: number(arguments, "key_length", 32)?,
    };
    effort.check(MIN_ITERATIONS)?;
    let salt_length = check_length("salt_length", number(arguments, "salt_length", 32)?)?;
    Ok(Box::new(Pbkdf2 { passphrase, salt_length, effort }))
}

fn check_length(name: &str, length: u32) -> Result<usize> {
    match length {
        1..=MAX_BYTES => Ok(length as usize),
        _ => Err(Error::Failed(format!("`{name}` is {length}, and must be from 1 to {MAX_BYTES}"))),
    }
}

impl Effort {
    fn check(&self, least: u32) -> Result<(Algorithm, NonZeroU32, usize)> {
        let algorithm = match self.hash_function.as_str() {
            "sha256" => PBKDF2_HMAC_SHA256,
            "sha512" => PBKDF2_HMAC_SHA512,
            other => return Err(Error::Failed(format!("`hash_function` is {other:?}, and must be sha256 or sha512"))),
        };
        let count = self.iterations;
        let iterations = NonZeroU32::new(count).filter(|_| (least..=MAX_ITERATIONS).contains(&count));
        let iterations = iterations.ok_or_else(|| {
            Error::Failed(format!("`iterations` is {count}, and must be from {least} to {MAX_ITERATIONS}"))
        })?;
        Ok((algorithm, iterations, check_length("key_length", self.key_length)?))
    }
}

impl Pbkdf2 {
    fn derive(&self, meta: &Meta, chained: Option<&Bytes>) -> Result<Bytes> {
        let secret = &chained.unwrap_or(&self.passphrase).0;
        if secret.len() < MIN_PASSPHRASE_BYTES {
            return Err(Error::Failed(format!("the key from `chain` must have at least {MIN_PASSPHRASE_BYTES} bytes")));
        }
        let (algorithm, iterations, length) = meta.effort.check(1)?;
        let mut key = vec![0; length];
        ring::pbkdf2::derive(algorithm, iterations, &meta.salt.0, secret, &mut key);
        Ok(Bytes(key))
    }
}

impl KeySource for Pbkdf2 {
    fn generate(&self, chained: Option<&Bytes>) -> Result<NewKey> {
        let meta = Meta { salt: Bytes(aes::random(self.salt_length)?), effort: self.effort.clone() };
        Ok(NewKey { key: self.derive(&meta, chained)?, meta: Bytes(to_json(&meta)?) })
    }

    fn recover(&self, meta: Option<&Bytes>, chained: Option<&Bytes>) -> Result<Bytes> {
        self.derive(&read_meta(meta)?, chained)
    }

    fn is_local(&self) -> bool {
        true
    }

    fn is_current(&self, meta: Option<&Bytes>) -> bool {
        read_meta(meta).is_ok_and(|meta: Meta| meta.effort == self.effort && meta.salt.0.len() == self.salt_length)
    }
}
