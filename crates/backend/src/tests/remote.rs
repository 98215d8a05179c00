//! Edge cases of the remote backends, against mock servers on loopback.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};
use terrane_http::Retryable;
use terrane_http::mock::{MockServer, arguments};

use crate::remote::{gzip, md5_hex};
use crate::{DEFAULT_WORKSPACE, Store, StoreError};

pub fn open(kind: &str, configured: Json, variables: &[(&str, &str)]) -> Box<dyn Store> {
    crate::open_remote(kind, arguments(configured, variables), DEFAULT_WORKSPACE).unwrap()
}

fn s3(mock: &MockServer, mut configured: Json) -> Box<dyn Store> {
    for name in ["bucket", "key", "region", "access_key", "secret_key"] {
        configured[name] = json!(&name[..1]);
    }
    open("s3", configured, &[("AWS_ENDPOINT_URL", &mock.url), ("AWS_EC2_METADATA_DISABLED", "true")])
}

const FIRST: &str = "200 OK\r\netag: 1";
const SECOND: &str = "200 OK\r\netag: 2";
const MOVED: (&str, &str) = ("412 Moved", "");

#[test]
fn a_lost_write_response_is_not_a_conflict_but_a_concurrent_write_is() {
    for (stored, should_succeed) in [("lost", true), ("theirs", false)] {
        let mock = MockServer::serve(&[
            (FIRST, "old"),
            ("503 Down", ""),
            MOVED,
            (SECOND, stored),
            (SECOND, stored),
            (FIRST, ""),
        ]);
        let mut store = s3(&mock, json!({}));
        store.read().unwrap();
        assert!(store.write(b"lost").unwrap_err().is_transient());
        assert_eq!(store.write(b"new").is_ok(), should_succeed);
        assert_eq!(mock.requests().iter().any(|request| request.contains("if-match: 2")), should_succeed);
    }
}

#[test]
fn a_store_without_conditional_writes_is_checked_and_then_written() {
    let mock = MockServer::serve(&[(FIRST, "old"), ("501 No", ""), (FIRST, "old"), (SECOND, "")]);
    let mut store = s3(&mock, json!({}));
    store.read().unwrap();
    store.write(b"new").unwrap();
    assert!(!mock.requests()[3].contains("if-match"));
}

#[test]
fn a_compatible_store_that_ignores_conditions_does_not_overwrite_a_lock_file() {
    let lock_info = crate::LockInfo { id: "ours".into(), ..Default::default() };
    let mock = MockServer::serve(&[(FIRST, r#"{"ID": "theirs"}"#), (SECOND, "")]);
    let result = s3(&mock, json!({"use_lockfile": true})).lock(&lock_info);
    assert!(matches!(result, Err(StoreError::Locked(Some(holder))) if holder.id == "theirs"));

    let mock = MockServer::serve(&[("403 Denied", ""), (FIRST, "")]);
    s3(&mock, json!({"use_lockfile": true})).lock(&lock_info).unwrap();
    assert!(mock.requests()[1].contains("if-none-match: *"));
}

#[test]
fn each_form_of_server_side_encryption_has_its_headers() {
    let key = BASE64_STANDARD.encode([7; 32]);
    let customer = format!("customer-key: {key}");
    for (configured, on_read, on_write) in [
        (json!({"encrypt": true, "acl": "private"}), "", ["encryption: AES256", "x-amz-acl: private"]),
        (json!({"encrypt": true, "kms_key_id": "id"}), "", ["encryption: aws:kms", "kms-key-id: id"]),
        (json!({"encrypt": true, "sse_customer_key": key}), &customer, [&customer, "customer-key-md5: "]),
    ] {
        let mock = MockServer::serve(&[(FIRST, "old"), (SECOND, "")]);
        let mut store = s3(&mock, configured);
        store.read().unwrap();
        store.write(b"new").unwrap();
        mock.expect(&[&[on_read], &on_write]);
    }
}

#[test]
fn an_object_may_be_ahead_of_its_digest_but_not_behind_or_gone() {
    let digest = json!({"Item": {"Digest": {"S": md5_hex(b"old")}}}).to_string();
    let ahead = format!("{SECOND}\r\nx-amz-meta-terrane-follows: {}", md5_hex(b"old"));
    let gone = ("404 None", "<Error><Code>NoSuchKey</Code></Error>");
    for (object, usable) in [((FIRST, "old"), true), ((&ahead, "new"), true), ((FIRST, "older"), false), (gone, false)]
    {
        let mock = MockServer::serve(&[object, ("200 OK", &digest)]);
        assert_eq!(s3(&mock, json!({"dynamodb_table": "t"})).read().is_ok(), usable);
    }
}

#[test]
fn a_403_or_an_unrecognized_404_is_not_an_empty_state() {
    for status in ["403 Denied", "404 None"] {
        let mock = MockServer::serve(&[(status, "{}"); 5]);
        for mut store in [
            s3(&mock, json!({})),
            open("consul", json!({"path": "p", "address": mock.url}), &[]),
            open("kubernetes", json!({"secret_suffix": "s", "host": mock.url}), &[]),
            open("gcs", json!({"bucket": "b", "access_token": "t", "storage_custom_endpoint": mock.url}), &[]),
        ] {
            assert!(store.read().unwrap_err().to_string().contains(&status[..3]));
        }
    }
}

#[test]
fn an_interrupted_multipart_write_is_read_from_the_staging_secrets() {
    let compressed = gzip(b"the whole of a new state").unwrap();
    let (first, rest) = compressed.split_at(20);
    let spare = format!("tfstate-default-s-spare-{}", &md5_hex(first)[..12]);
    let secret = |part: &[u8]| {
        let secret = json!({"metadata": {"resourceVersion": "1"}, "data": {"tfstate": BASE64_STANDARD.encode(part)}});
        ("200 OK", secret.to_string())
    };
    let missing = |name: &str| ("404 None", json!({"details": {"name": name}}).to_string());
    let responses = [
        secret(first),
        secret(b"old"),
        missing("tfstate-default-s-part-2"),
        secret(rest),
        missing(&format!("{spare}-2")),
    ];
    let mock = MockServer::serve(&responses.each_ref().map(|(status, body)| (*status, body.as_str())));
    let state = open("kubernetes", json!({"secret_suffix": "s", "host": mock.url}), &[]).read().unwrap();
    assert_eq!(state.unwrap(), b"the whole of a new state");
}

#[test]
fn a_non_object_transaction_response_is_an_error() {
    let mock = MockServer::ok(&["true"]);
    let error = open("consul", json!({"path": "p", "address": mock.url}), &[]).write(b"new").unwrap_err();
    assert!(error.to_string().contains("ModifyIndex"), "{error}");
}
