//! What the providers that call a key service share.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value as Json;
use terrane_http::RetryPolicy;

use crate::envelope::Bytes;
use crate::{Error, Result};

const RETRY_POLICY: RetryPolicy = RetryPolicy {
    max_retries: 3,
    initial_delay: Duration::from_millis(250),
    delay_multiplier: 4,
    max_delay: Duration::from_secs(2),
};

pub fn send_with_retries(send: impl Fn() -> terrane_http::Result<Json>) -> Result<Json> {
    Ok(RETRY_POLICY.run(send)?)
}

/// The base64 at a JSON pointer.
pub fn bytes_at(response: &Json, pointer: &str) -> Result<Bytes> {
    let bytes = response.pointer(pointer).and_then(|text| Bytes::deserialize(text).ok());
    bytes
        .filter(|bytes| !bytes.0.is_empty())
        .ok_or_else(|| Error::Failed(format!("the response has no usable {pointer}")))
}
