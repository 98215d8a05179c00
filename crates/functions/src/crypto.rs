//! Hashes of strings and files, UUIDs, bcrypt and RSA.

use digest_io::IoWrapper;
use md5::Md5;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{Pkcs1v15Encrypt, PrivateKey};
use sha1::Sha1;
use sha2::digest::Update;
use sha2::{Digest, Sha256, Sha512};
use terrane_eval::{CallContext, Function, FunctionError, FunctionResult};
use terrane_value::Value;
use uuid::Uuid;

use crate::args::{Args, bad_argument, failure, number, string, textual};
use crate::encoding::{base64, decode_base64, utf8};
use crate::files::{self, PATH};
use crate::strings::STR;

/// Each step doubles the work, and this one takes about a minute.
const MAX_BCRYPT_COST: i64 = 20;

pub static FUNCTIONS: &[Function] = &[
    textual("base64sha256", STR, |_, args| Ok(base64(Sha256::digest(args.text(0))))),
    textual("base64sha512", STR, |_, args| Ok(base64(Sha512::digest(args.text(0))))),
    textual("bcrypt", STR, bcrypt).variadic(number("cost")).impure(),
    textual("filebase64sha256", PATH, |call, args| hash_file::<Sha256>(call, args).map(base64)).reading_files(),
    textual("filebase64sha512", PATH, |call, args| hash_file::<Sha512>(call, args).map(base64)).reading_files(),
    textual("filemd5", PATH, |call, args| hash_file::<Md5>(call, args).map(hex)).reading_files(),
    textual("filesha1", PATH, |call, args| hash_file::<Sha1>(call, args).map(hex)).reading_files(),
    textual("filesha256", PATH, |call, args| hash_file::<Sha256>(call, args).map(hex)).reading_files(),
    textual("filesha512", PATH, |call, args| hash_file::<Sha512>(call, args).map(hex)).reading_files(),
    textual("md5", STR, |_, args| Ok(hex(Md5::digest(args.text(0))))),
    textual("rsadecrypt", &[string("ciphertext"), string("privatekey")], rsadecrypt),
    textual("sha1", STR, |_, args| Ok(hex(Sha1::digest(args.text(0))))),
    textual("sha256", STR, |_, args| Ok(hex(Sha256::digest(args.text(0))))),
    textual("sha512", STR, |_, args| Ok(hex(Sha512::digest(args.text(0))))),
    textual("uuid", &[], |_, _| Ok(Value::string(Uuid::new_v4().to_string()))).impure(),
    textual("uuidv5", &[string("namespace"), string("name")], uuidv5),
];

fn hex(bytes: impl AsRef<[u8]>) -> Value {
    Value::string(hex::encode(bytes))
}

fn hash_file<D: Digest + Update>(call: &CallContext, args: &[Value]) -> FunctionResult<Vec<u8>> {
    let mut hasher = IoWrapper(D::new());
    let copied = files::copy(call, args.text(0), &mut hasher, u64::MAX);
    // The peers blame the call here, and the argument in `file`.
    copied.map_err(|mut error| {
        error.argument = None;
        error
    })?;
    Ok(hasher.0.finalize().to_vec())
}

fn bcrypt(_: &CallContext, args: &[Value]) -> FunctionResult {
    let cost = match args.len() {
        1 => 10,
        2 => Some(args.whole(1)?).filter(|cost| *cost >= 4).unwrap_or(10),
        _ => return Err(failure("it takes at most two arguments")),
    };
    if cost > MAX_BCRYPT_COST {
        return Err(FunctionError::new(format!("the cost must not be over {MAX_BCRYPT_COST}")).public());
    }
    if args.text(0).len() > 72 {
        return Err(failure("the text is longer than the 72 bytes that bcrypt can hash"));
    }
    let hash = bcrypt::hash_with_result(args.text(0), cost as u32).map_err(FunctionError::new)?;
    Ok(Value::string(hash.format_for_version(bcrypt::Version::TwoA)))
}

/// Reads a PEM block in the PKCS #1, PKCS #8 or OpenSSH form.
fn private_key(pem: &str) -> Option<PrivateKey> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let bytes = decode_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], "")).ok()?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).ok(),
        "OPENSSH PRIVATE KEY" => ssh_key::PrivateKey::from_bytes(&bytes).ok()?.key_data().rsa()?.try_into().ok(),
        _ => None,
    }
}

fn rsadecrypt(_: &CallContext, args: &[Value]) -> FunctionResult {
    let ciphertext = decode_base64(args.text(0)).map_err(|error| bad_argument(0, error))?;
    let key = private_key(args.text(1));
    let key = key.ok_or_else(|| bad_argument(1, "it is not an RSA private key in PEM form with no passphrase"))?;
    let plain = key.decrypt(Pkcs1v15Encrypt, &ciphertext);
    utf8(plain.map_err(|_| failure("the ciphertext was not made for this key with PKCS #1 v1.5 padding"))?)
}

fn uuidv5(_: &CallContext, args: &[Value]) -> FunctionResult {
    let namespace = match args.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::try_parse(other).map_err(|_| failure("the namespace must be dns, url, oid, x500 or a UUID"))?,
    };
    Ok(Value::string(Uuid::new_v5(&namespace, args.text(1).as_bytes()).to_string()))
}
