//! Credentials that come from programs. These tests have a process to themselves, because a child that is starting
//! shares for a moment the file locks that other tests release.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use terrane_backend::{DEFAULT_WORKSPACE, Store, open_remote};
use terrane_http::mock::{MockServer, arguments};

/// A program cannot run while another test's child has it open for writing.
static SERIAL_TEST_LOCK: Mutex<()> = Mutex::new(());

fn open(kind: &str, configured: Json, variables: &[(&str, &str)]) -> Box<dyn Store> {
    open_remote(kind, arguments(configured, variables), DEFAULT_WORKSPACE).unwrap()
}

fn save(dir: &TempDir, name: &str, text: &str) -> String {
    let path = dir.path().join(name);
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o700)
        .open(&path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
    path.display().to_string()
}

/// A program that prints `output`, with its arguments and variables expanded.
fn program(dir: &TempDir, name: &str, output: &Json) {
    save(dir, name, &format!("#!/bin/sh\necho \"{}\"\n", output.to_string().replace('"', "\\\"")));
}

#[test]
fn the_azure_cli_provides_the_token_and_the_subscription() {
    let _guard = SERIAL_TEST_LOCK.lock();
    let (manager, dir) = (MockServer::serve(&[("403 Denied", "")]), tempfile::tempdir().unwrap());
    program(&dir, "az", &json!({"accessToken": "$*", "id": "current"}));
    let login = json!({"loginEndpoint": manager.url, "audiences": ["api"]});
    let cloud = json!({"resourceManager": manager.url, "authentication": login, "suffixes": {"storage": "localhost"}});
    let metadata = MockServer::ok(&[&cloud.to_string()]);
    let configured = json!({"storage_account_name": "a", "container_name": "c", "key": "k", "tenant_id": "t",
        "resource_group_name": "g", "metadata_host": metadata.url});
    assert!(open("azurerm", configured, &[("PATH", dir.path().to_str().unwrap())]).read().is_err());
    let token = "Bearer account get-access-token --scope=api/.default --tenant=t --output=json";
    manager.expect(&[&["POST /subscriptions/current/", "/storageAccounts/a/listKeys", token]]);
}

#[test]
fn the_first_kubeconfig_wins_and_its_plugin_gives_the_token() {
    let _guard = SERIAL_TEST_LOCK.lock();
    let (mock, dir) = (MockServer::ok(&[r#"{"items": []}"#; 2]), tempfile::tempdir().unwrap());
    program(&dir, "plugin", &json!({"status": {"token": "$1-$WHO"}}));
    let exec = "{apiVersion: v1, command: ./plugin, args: [a], env: [{name: WHO, value: b}]}";
    let first = save(&dir, "first", &format!("current-context: c\r\nusers:\r\n- name: u\r\n  user: {{exec: {exec}}}"));
    let second = json!({"current-context": "other", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": mock.url}}], "users": [{"name": "u", "user": {"token": "no"}}]});
    let configured = json!({"secret_suffix": "s", "config_paths": [first, save(&dir, "second", &second.to_string())]});
    open("kubernetes", configured.clone(), &[]).workspaces().unwrap();
    open("kubernetes", configured, &[("KUBE_TOKEN", "given"), ("KUBE_NAMESPACE", "n")]).workspaces().unwrap();
    mock.expect(&[&["/namespaces/default/secrets", "Bearer a-b"], &["/namespaces/n/secrets", "Bearer given"]]);
}
