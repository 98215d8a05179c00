//! Signs the JWT assertions that authenticate a service account or an application.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value as Json;
use terrane_http::{Result, failed};

const LIFETIME_SECONDS: i64 = 600;
/// Tolerates a local clock that is ahead of the server's.
const BACKDATING_SECONDS: i64 = 10;

/// Adds the algorithm to `header` and the times to `claims`, which are both objects.
pub fn sign(mut header: Json, mut claims: Json, key_pem: &str) -> Result<String> {
    let key = match PrivateKeyDer::from_pem_slice(key_pem.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
        Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
        _ => None,
    };
    let key = key.ok_or_else(|| failed("the private key is not an RSA key of 2048 to 4096 bits"))?;
    let issued = jiff::Timestamp::now().as_second() - BACKDATING_SECONDS;
    (header["alg"], header["typ"]) = ("RS256".into(), "JWT".into());
    (claims["iat"], claims["exp"]) = (issued.into(), (issued + LIFETIME_SECONDS).into());
    let text = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &ring::rand::SystemRandom::new(), text.as_bytes(), &mut signature)
        .map_err(|_| failed("the private key cannot sign"))?;
    Ok(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
