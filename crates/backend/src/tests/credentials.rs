//! Authentication of the remote backends, against mock servers on loopback.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use terrane_http::mock::{MockServer, arguments};
use terrane_http::{Client, Request};

use super::remote::open;
use crate::azurerm::identity::Identity;
use crate::gcs::auth::Auth;

/// Generated for these tests, and used nowhere else.
const KEY: &[u8] = include_bytes!("test-key.der");
const TOKEN: &str = r#"{"access_token": "granted", "expires_in": "3600"}"#;
const IMPERSONATED: &str = r#"{"accessToken": "other", "expireTime": "2999-01-01T00:00:00Z"}"#;

fn write(dir: &TempDir, name: &str, text: &str) -> String {
    let path = dir.path().join(name);
    fs_err::write(&path, text).unwrap();
    path.display().to_string()
}

/// The headers of a request, and of a second one for which no token is fetched.
fn get_google_authorization(mock: &MockServer, configured: Json, variables: &[(&str, &str)]) -> String {
    let metadata = [("GCE_METADATA_HOST", mock.url.trim_start_matches("http://"))];
    let mut auth = Auth::new(arguments(configured, &[variables, &metadata].concat()));
    auth.iam_url = mock.url.clone();
    let [first, second] = [(); 2].map(|()| auth.authorize(Request::new("GET", "")).unwrap().headers);
    assert_eq!(first, second);
    first.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_google_service_account_signs_for_a_token_and_impersonates() {
    let mock = MockServer::ok(&[TOKEN, IMPERSONATED]);
    let pem = format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", BASE64_STANDARD.encode(KEY));
    let file = json!({"type": "service_account", "client_email": "me", "private_key": pem, "token_uri": mock.url});
    let configured = json!({"impersonate_service_account": "b", "impersonate_service_account_delegates": ["a"]});
    assert_eq!(
        get_google_authorization(&mock, configured, &[("GOOGLE_CREDENTIALS", &file.to_string())]),
        "Bearer other"
    );
    let requests = mock.requests();
    let (signed, signature) = requests[0].split_once("assertion=").unwrap().1.rsplit_once('.').unwrap();
    let decode = |text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
    let key = RsaKeyPair::from_pkcs8(KEY).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(signed.as_bytes(), &decode(signature)).unwrap();
    let claims: Json = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!((&claims["iss"], &claims["aud"]), (&json!("me"), &json!(mock.url)));
    for text in ["/serviceAccounts/b:generateAccessToken", "Bearer granted", "\"projects/-/serviceAccounts/a\""] {
        assert!(requests[1].contains(text), "{text}");
    }
}

#[test]
fn google_default_credentials_come_from_gcloud_and_then_the_machine() {
    let (mock, dir) = (MockServer::ok(&[TOKEN, TOKEN]), tempfile::tempdir().unwrap());
    let config = [("CLOUDSDK_CONFIG", dir.path().to_str().unwrap())];
    assert_eq!(get_google_authorization(&mock, json!({}), &config), "Bearer granted");
    mock.expect(&[&["/computeMetadata/v1/instance/service-accounts/default/token", "metadata-flavor: Google"]]);
    let user = json!({"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r",
        "quota_project_id": "payer", "token_uri": mock.url});
    write(&dir, "application_default_credentials.json", &user.to_string());
    assert_eq!(get_google_authorization(&mock, json!({}), &config), "Bearer granted, payer");
    mock.expect(&[&["grant_type=refresh_token&refresh_token=r", "Basic aTpz"]]);
}

#[test]
fn google_federation_exchanges_an_external_token() {
    let (mock, dir) = (MockServer::ok(&[r#"{"value": "outside"}"#, TOKEN, IMPERSONATED]), tempfile::tempdir().unwrap());
    let format = json!({"type": "json", "subject_token_field_name": "value"});
    let file = json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": mock.url,
        "credential_source": {"url": mock.url, "headers": {"A": "b"}, "format": format},
        "service_account_impersonation_url": format!("{}/as", mock.url)});
    let path = write(&dir, "file", &file.to_string());
    assert_eq!(
        get_google_authorization(&mock, json!({}), &[("GOOGLE_APPLICATION_CREDENTIALS", &path)]),
        "Bearer other"
    );
    mock.expect(&[&["a: b"], &["audience=pool", "subject_token=outside"], &["POST /as", "Bearer granted"]]);
}

fn fetch_azure_token(mock: &MockServer, configured: Json, variables: &[(&str, &str)]) -> String {
    let default_variables = [("ARM_MSI_ENDPOINT", mock.url.as_str()), ("ARM_USE_CLI", "false")];
    let arguments = arguments(configured, &[variables, &default_variables].concat());
    let identity = Identity {
        arguments: &arguments,
        client: &Client::from_environment(&arguments.environment),
        login_url: &mock.url,
    };
    identity.fetch_token("api").unwrap().value
}

#[test]
fn an_azure_application_authenticates_by_secret_or_federated_token() {
    let mock = MockServer::ok(&[TOKEN, r#"{"value": "hub"}"#, TOKEN, r#"{"oidcToken": "pipe"}"#, TOKEN, TOKEN]);
    let ids = [("ARM_CLIENT_ID", "app"), ("ARM_TENANT_ID", "t")];
    assert_eq!(fetch_azure_token(&mock, json!({"client_secret": "a&b"}), &ids), "granted");
    mock.expect(&[&["POST /t/oauth2/v2.0/token", "client_id=app&scope=api%2F.default&client_secret=a%26b"]]);

    let mut configured = json!({"use_oidc": true, "oidc_request_url": mock.url, "oidc_request_token": "job"});
    fetch_azure_token(&mock, configured.clone(), &ids);
    mock.expect(&[&["GET /?audience=api%3A%2F%2FAzureADTokenExchange", "Bearer job"], &["client_assertion=hub"]]);
    configured["ado_pipeline_service_connection_id"] = json!("c");
    fetch_azure_token(&mock, configured, &ids);
    mock.expect(&[&["POST /?api-version=7.1&serviceConnectionId=c"], &["client_assertion=pipe"]]);

    let dir = tempfile::tempdir().unwrap();
    let path = write(&dir, "token", "pod\n");
    let pod = [("AZURE_CLIENT_ID", "a"), ("AZURE_TENANT_ID", "u"), ("AZURE_FEDERATED_TOKEN_FILE", path.as_str())];
    fetch_azure_token(&mock, json!({"use_aks_workload_identity": true}), &pod);
    mock.expect(&[&["POST /u/", "client_id=a&", "client_assertion=pod"]]);
}

#[test]
fn a_managed_identity_uses_the_metadata_service() {
    let mock = MockServer::ok(&[TOKEN]);
    assert_eq!(fetch_azure_token(&mock, json!({"use_msi": true, "client_id": "i"}), &[]), "granted");
    mock.expect(&[&["resource=api&client_id=i", "metadata: true"]]);
}

#[test]
fn an_azure_account_is_looked_up_and_used_by_key_token_or_signature() {
    for (more, lookups, proof) in [
        (json!({}), vec![TOKEN, r#"{"keys": [{"value": "a2V5"}]}"#], "authorization: SharedKey a:"),
        (json!({"use_azuread_auth": true}), vec![TOKEN], "authorization: Bearer granted"),
        (json!({"sas_token": "?sv=1&sig=x"}), vec![], "GET /c/k?sv=1&sig=x "),
    ] {
        let blobs = MockServer::serve(&[("200 OK\r\netag: 1", "state")]);
        let account = json!({"properties": {"primaryEndpoints": {"blob": blobs.url}}}).to_string();
        let services = MockServer::ok(&[&[TOKEN, account.as_str()], &lookups[..]].concat());
        let cloud = json!({"resourceManager": services.url, "authentication": {"loginEndpoint": services.url},
            "suffixes": {"storage": "localhost"}});
        let metadata = MockServer::ok(&[&cloud.to_string()]);
        let mut configured = json!({"storage_account_name": "a", "container_name": "c", "key": "k", "client_id": "i",
            "client_secret": "s", "tenant_id": "t", "subscription_id": "s", "resource_group_name": "g",
            "lookup_blob_endpoint": true, "metadata_host": metadata.url});
        configured.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        assert_eq!(open("azurerm", configured, &[]).read().unwrap().unwrap(), b"state");
        assert!(services.requests()[1].contains("/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/"));
        blobs.expect(&[&[proof]]);
    }
}
