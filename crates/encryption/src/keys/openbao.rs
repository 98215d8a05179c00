//! Has the transit engine of OpenBao or Vault make a data key, and keeps the copy that it encrypted.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use terrane_http::tls::Tls;
use terrane_http::{
    Arguments, Client, Environment, Proxies, Request, Response, encode, encode_path, optional, read_text,
};
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::service::{bytes_at, send_with_retries};
use super::{KeySource, NewKey, hold, read_meta};
use crate::envelope::{Bytes, to_json};
use crate::{Error, Result};

const SERVICE: &str = "the transit engine";

struct Transit {
    client: Mutex<Client>,
    /// With no slash at its end.
    engine_url: String,
    key_name: String,
    key_length: u32,
    token: Option<String>,
    namespace: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Meta {
    ciphertext: Bytes,
}

pub fn schema() -> Block {
    let others =
        optional(Type::String, "address token transit_engine_path").chain(optional(Type::Number, "key_length"));
    Block::of_attributes(others.chain([("key_name", Attribute::required(Type::String))]))
}

pub fn build(arguments: &Value) -> Result<Box<dyn KeySource>> {
    let arguments = Arguments::new(arguments.clone(), Environment::of_process());
    let variable = |name: &str| arguments.environment.first(&[&format!("BAO_{name}"), &format!("VAULT_{name}")]);
    let key_length = arguments.count("key_length", &[])?.unwrap_or(32);
    if ![16, 32, 64].contains(&key_length) {
        return Err(Error::Failed(format!("`key_length` is {key_length}, and must be 16, 32 or 64")));
    }
    let pem = |name| variable(name).map(read_text).transpose();
    let (authorities, certificate, key) = (pem("CACERT")?, pem("CLIENT_CERT")?, pem("CLIENT_KEY")?);
    let tls = Tls {
        skip_verification: arguments.environment.flag(&["BAO_SKIP_VERIFY", "VAULT_SKIP_VERIFY"])? == Some(true),
        ..Tls::from_pem(authorities.as_deref(), certificate.as_deref(), key.as_deref())?
    };
    let address = arguments.text("address", &[]).or(variable("ADDR")).unwrap_or("https://127.0.0.1:8200".into());
    let path = arguments.text("transit_engine_path", &[]).unwrap_or("transit".into());
    Ok(Box::new(Transit {
        client: Client::new(tls, Proxies::from(&arguments.environment)).into(),
        engine_url: format!("{}/v1/{}", address.trim_end_matches('/'), encode_path(path.trim_matches('/'))),
        key_name: arguments.required("key_name", &[])?,
        key_length,
        token: arguments.text("token", &[]).or(variable("TOKEN")),
        namespace: variable("NAMESPACE"),
    }))
}

impl Transit {
    fn call(&self, action: &str, input: &Json) -> Result<Json> {
        let request = Request::new("PUT", format!("{}/{action}/{}", self.engine_url, encode(&self.key_name)))
            .maybe_header("x-vault-token", self.token.as_ref())
            .maybe_header("x-vault-namespace", self.namespace.as_ref())
            .header("x-vault-request", "true")
            .json(input);
        send_with_retries(|| parse_response(hold(&self.client).send(&request)?))
    }
}

fn parse_response(response: Response) -> terrane_http::Result<Json> {
    let json: Json = serde_json::from_slice(&response.body).unwrap_or_default();
    match json["errors"][0].as_str().filter(|_| !response.is_transient()) {
        Some(reason) => {
            let explanation = Vec::from_iter(reason.split_whitespace()).join(" ");
            Err(terrane_http::Error::Status {
                service: SERVICE.into(),
                status: response.status,
                explanation,
                is_transient: false,
            })
        }
        None => response.json(SERVICE),
    }
}

impl KeySource for Transit {
    fn generate(&self, _: Option<&Bytes>) -> Result<NewKey> {
        let output = self.call("datakey/plaintext", &json!({ "bits": self.key_length * 8 }))?;
        let meta = Meta { ciphertext: Bytes(terrane_http::get_json_string(&output, "/data/ciphertext")?.into()) };
        Ok(NewKey { key: bytes_at(&output, "/data/plaintext")?, meta: Bytes(to_json(&meta)?) })
    }

    fn recover(&self, meta: Option<&Bytes>, _: Option<&Bytes>) -> Result<Bytes> {
        let Meta { ciphertext } = read_meta(meta)?;
        let output = self.call("decrypt", &json!({ "ciphertext": String::from_utf8_lossy(&ciphertext.0) }))?;
        bytes_at(&output, "/data/plaintext")
    }
}
