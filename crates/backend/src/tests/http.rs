//! The http backend, against a scripted server on loopback.

use terrane_diagnostics::Diagnostic;
use terrane_http::mock::MockServer;
use terrane_value::Value;

use super::{create, finish, open_in, summaries};
use crate::{Access, Options, Store};

fn serve(responses: &[(&str, &str)]) -> (String, MockServer) {
    let server = MockServer::serve(responses);
    (format!("{}/state", server.url), server)
}

fn store(arguments: &[(&str, &str)]) -> Result<Box<dyn Store>, Diagnostic> {
    let strings = arguments.iter().map(|(name, text)| ((*name).into(), Value::string(*text)));
    let config = Value::object(strings.chain([("retry_wait_min".into(), Value::int(0))]));
    crate::open("http", &config, &Options::default())
}

fn locking(address: &str) -> Box<dyn Store> {
    let addresses = ["address", "lock_address", "unlock_address"].map(|name| (name, address));
    store(&[&addresses[..], &[("username", "user"), ("password", "secret")]].concat()).unwrap()
}

const OK: (&str, &str) = ("200 OK", "");

#[test]
fn a_write_sends_the_lock_id_and_retries_transient_errors() {
    const DOWN: (&str, &str) = ("503 Down", "");
    let (address, server) = serve(&[OK, ("404 None", ""), DOWN, DOWN, DOWN, OK, OK]);
    let dir = tempfile::tempdir().unwrap();
    let session = open_in(dir.path(), locking(&address), Access::Write).0.unwrap();
    create(&session, "a.a");
    finish(session);
    let requests = server.requests();
    let methods: Vec<_> = requests.iter().filter_map(|request| request.split(' ').next()).collect();
    assert_eq!(methods, ["LOCK", "GET", "POST", "POST", "POST", "POST", "UNLOCK"]);
    assert!(requests[5].starts_with("POST /state?ID=") && requests[5].contains("content-md5: "));
    assert!(requests.iter().all(|request| request.contains("authorization: Basic dXNlcjpzZWNyZXQ=")));
}

#[test]
fn a_denied_read_is_an_error_and_releases_the_lock() {
    let (address, server) = serve(&[OK, ("403 Forbidden", ""), OK]);
    let dir = tempfile::tempdir().unwrap();
    let (session, diagnostics) = open_in(dir.path(), locking(&address), Access::Write);
    assert!(session.is_none() && diagnostics[0].detail.contains("403"));
    assert!(server.requests()[2].starts_with("UNLOCK"));
}

#[test]
fn a_held_lock_names_its_holder() {
    let (address, _server) = serve(&[("423 Locked", r#"{"ID": "theirs"}"#)]);
    let dir = tempfile::tempdir().unwrap();
    let diagnostics = open_in(dir.path(), locking(&address), Access::Write).1;
    assert_eq!(summaries(&diagnostics), ["Error acquiring the state lock"]);
    assert!(diagnostics[0].detail.contains("ID:        theirs"));
}

#[test]
fn a_write_follows_only_a_redirect_that_keeps_its_body() {
    let (address, server) = serve(&[("307 There\r\nlocation: /new", ""), OK, ("302 There\r\nlocation: /login", "")]);
    let mut store = locking(&address);
    store.write(b"{}").unwrap();
    assert!(store.write(b"{}").is_err());
    assert!(server.requests()[1].starts_with("POST /new "));
}

#[test]
fn credentials_in_the_address_are_sent_but_never_shown() {
    let (address, server) = serve(&[("204 None", "")]);
    let mut store =
        store(&[("address", &format!("{}?token=secret", address.replace("//", "//user:secret@")))]).unwrap();
    assert_eq!(store.read().unwrap(), None);
    assert!(server.requests()[0].contains("dXNlcjpzZWNyZXQ="));
    assert_eq!(store.location(), address);
    assert!(!store.identity().contains("secret"));
}

#[test]
fn a_bad_argument_is_named() {
    let address = ("address", "http://127.0.0.1/");
    for (arguments, name) in [
        ([("address", "ftp://127.0.0.1/"), ("username", "u")], "\"address\""),
        ([address, ("lock_method", "a b")], "lock_method"),
        ([address, ("retry_max", "many")], "TF_HTTP_RETRY_MAX"),
        ([address, ("client_ca_certificate_pem", "nonsense")], "client_ca_certificate_pem"),
        ([address, ("client_private_key_pem", "key")], "client_certificate_pem"),
    ] {
        let error = store(&arguments).err().unwrap();
        assert!(error.detail.contains(name), "{error:?}");
    }
}
