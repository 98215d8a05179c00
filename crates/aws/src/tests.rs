//! Signing, and each source of credentials against a mock on loopback.

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use terrane_http::mock::{MockServer, arguments};
use terrane_http::{Request, Result};

use crate::{Aws, Credentials, sign};

const GRANT: &str = "<R><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
    <SessionToken>a&amp;b</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></R>";
const MACHINE: &str = r#"{"AccessKeyId": "MACHINE", "SecretAccessKey": "s", "Token": "t"}"#;
const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s")];

/// A home directory, and a mock that stands in for every service.
struct Fixture {
    home: TempDir,
    mock: MockServer,
}

impl Fixture {
    fn new(bodies: &[&str]) -> Fixture {
        Fixture { home: tempfile::tempdir().unwrap(), mock: MockServer::ok(bodies) }
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.home.path().join(".aws").join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, text).unwrap();
        path.display().to_string()
    }

    fn aws(&self, configured: Json, variables: &[(&str, &str)]) -> Aws {
        let usual = [
            ("HOME", self.home.path().to_str().unwrap()),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ENDPOINT_URL", &self.mock.url),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &self.mock.url),
        ];
        Aws::new(arguments(configured, &[variables, &usual].concat())).unwrap()
    }

    fn key(&self, configured: Json, variables: &[(&str, &str)]) -> Result<String> {
        self.aws(configured, variables).resolve().map(|found| found.value.key_id)
    }

    fn resolve_error(&self, configured: Json, variables: &[(&str, &str)]) -> String {
        self.key(configured, variables).unwrap_err().to_string()
    }
}

/// The expected signature is botocore's.
#[test]
fn signs_as_the_official_library_does() {
    let credentials = Credentials { key_id: "AKID".into(), secret: "secret".into(), token: Some("token".into()) };
    let url = format!("https://b.s3.eu-west-1.amazonaws.com:443/{}", terrane_http::encode_path("env:/a b/ü+"));
    let request = Request::new("PUT", url).query("z", "a/b").query("a", "").body("text/plain", &b"hello"[..]);
    let signed = sign::sign(request, &credentials, "s3", "eu-west-1", "2024-01-02T03:04:05Z".parse().unwrap()).unwrap();
    assert!(
        signed.headers.last().unwrap().1.ends_with("=d25d050b85260b8d786afe262d6f10ce5058cf5b6c6ca67a533cd11bceb22a5a")
    );
}

#[test]
fn arguments_then_a_named_profile_then_the_environment_then_the_default_profile() {
    let fixture = Fixture::new(&[]);
    fixture.write("config", "[profile a]\naws_access_key_id = OLD\n[profile b]\nregion = x");
    let text = "\u{feff}[default]\r\naws_access_key_id=DEFAULT\r\naws_secret_access_key=s\r\n\
                [ a ] ; note\r\naws_access_key_id = A # note\r\naws_secret_access_key = s\r\n";
    fixture.write("credentials", text);
    assert_eq!(fixture.key(json!({"access_key": "GIVEN", "secret_key": "s", "profile": "a"}), &KEYS).unwrap(), "GIVEN");
    assert_eq!(fixture.key(json!({"profile": "a"}), &KEYS).unwrap(), "A");
    assert_eq!(fixture.key(json!({}), &[KEYS[0], KEYS[1], ("AWS_PROFILE", "a")]).unwrap(), "ENV");
    assert_eq!(fixture.key(json!({}), &[]).unwrap(), "DEFAULT");
    assert!(fixture.resolve_error(json!({"profile": "typo"}), &KEYS).contains("no profile named \"typo\""));
    let none = fixture.resolve_error(json!({"profile": "b", "skip_metadata_api_check": true}), &[]);
    assert!(none.starts_with("No valid credential sources found"));
}

#[test]
fn roles_chain_from_a_process_through_a_profile_to_the_block() {
    let fixture = Fixture::new(&[GRANT, GRANT, "{}", "{}"]);
    let process = format!("[profile base]\ncredential_process = echo '{MACHINE}'");
    fixture.write("config", &format!("[default]\nrole_arn = first\nsource_profile = base\nexternal_id = x\n{process}"));
    let role = json!({"role_arn": "second", "duration": "1h30m", "tags": {"a": "b c"}, "policy_arns": ["p"]});
    let aws = fixture.aws(json!({"assume_role": role, "sts_region": "us-east-2"}), &[]);
    for _ in 0..2 {
        aws.call("kms", "1.1", "TrentService.Decrypt", &json!({})).unwrap();
    }
    fixture.mock.expect(&[
        &["Credential=MACHINE/", "/us-east-2/sts/", "RoleArn=first", "ExternalId=x"],
        &["Credential=ROLE/", "=second", "DurationSeconds=5400", "Tags.member.1.Value=b%20c", "member.1.arn=p"],
        &["/eu-west-1/kms/", "x-amz-security-token: a&b"],
        &["x-amz-target: TrentService.Decrypt"],
    ]);
}

#[test]
fn a_source_profile_cycle_is_rejected() {
    let fixture = Fixture::new(&[]);
    fixture.write("config", "[default]\nrole_arn=r\nsource_profile=b\n[profile b]\nrole_arn=r\nsource_profile=default");
    assert!(fixture.resolve_error(json!({}), &[]).contains("has a cycle"));
}

#[test]
fn expired_web_identity_credentials_are_renewed_with_the_current_token() {
    let fixture = Fixture::new(&[&GRANT.replace("2999", "2001"), "{}", GRANT, "{}"]);
    let path = fixture.write("token", "");
    let aws = fixture.aws(json!({}), &[("AWS_WEB_IDENTITY_TOKEN_FILE", &path), ("AWS_ROLE_ARN", "r")]);
    for token in ["one", "two"] {
        fixture.write("token", &format!("{token}\n"));
        aws.call("kms", "1.1", "T", &json!({})).unwrap();
        fixture.mock.expect(&[&["=AssumeRoleWithWebIdentity", &format!("WebIdentityToken={token}")], &["=ROLE/"]]);
    }
}

#[test]
fn an_sso_token_is_refreshed_and_stored() {
    let granted = r#"{"roleCredentials": {"accessKeyId": "SSO", "secretAccessKey": "s", "sessionToken": "t"}}"#;
    let fixture =
        Fixture::new(&[r#"{"accessToken": "new", "expiresIn": 3600, "refreshToken": "r2"}"#, granted, granted]);
    fixture
        .write("config", "[default]\nsso_session=a\nsso_account_id=1\nsso_role_name=R\n[sso-session a]\nsso_region=x");
    assert!(fixture.resolve_error(json!({}), &[]).contains("aws sso login"));
    let token = r#"{"accessToken": "old", "expiresAt": "2001-01-01T00:00:00Z", "refreshToken": "r1"}"#;
    let path = fixture.write("sso/cache/86f7e437faa5a7fce15d1ddcb9eaeaea377667b8.json", token);
    for _ in 0..2 {
        assert_eq!(fixture.key(json!({}), &[]).unwrap(), "SSO");
    }
    let fetch = ["/federation/credentials?account_id=1&role_name=R", "x-amz-sso_bearer_token: new"];
    fixture.mock.expect(&[&["POST /token", "\"r1\""], &fetch, &fetch]);
    assert!(fs_err::read_to_string(path).unwrap().contains("\"r2\""));
}

#[test]
fn a_container_comes_before_the_instance() {
    let fixture = Fixture::new(&[MACHINE, "session", "web\n", MACHINE]);
    let url = format!("{}/task", fixture.mock.url);
    let container = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", url.as_str()), ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "t")];
    assert_eq!(fixture.key(json!({}), &container).unwrap(), "MACHINE");
    fixture.mock.expect(&[&["GET /task", "authorization: t"]]);
    assert_eq!(fixture.key(json!({}), &[]).unwrap(), "MACHINE");
    fixture.mock.expect(&[&["PUT /latest/api/token"], &["token: session"], &["security-credentials/web "]]);
}

#[test]
fn the_wrong_account_is_refused() {
    let fixture = Fixture::new(&["<R><Account>1</Account></R>"; 3]);
    assert!(fixture.resolve_error(json!({"allowed_account_ids": ["2"]}), &KEYS).contains("not among"));
    assert!(fixture.resolve_error(json!({"forbidden_account_ids": ["1"]}), &KEYS).contains("is among"));
    assert!(fixture.key(json!({"allowed_account_ids": ["1"]}), &KEYS).is_ok());
}

#[test]
fn endpoints_follow_the_region_and_the_settings() {
    let fixture = Fixture::new(&[]);
    let config = fixture.write("other", "[profile p]\nservices = s\n[services s]\nkms =\n  endpoint_url = http://k/");
    let endpoint = |service, configured| {
        Aws::new(arguments(configured, &[("AWS_CONFIG_FILE", &config)])).unwrap().endpoint(service).unwrap()
    };
    assert_eq!(endpoint("sts", json!({"region": "cn-north-1"})), "https://sts.cn-north-1.amazonaws.com.cn");
    let both = json!({"region": "us-east-1", "use_fips_endpoint": true, "use_dualstack_endpoint": true});
    assert_eq!(endpoint("s3", both), "https://s3-fips.dualstack.us-east-1.amazonaws.com");
    assert_eq!(endpoint("s3", json!({"region": "r", "endpoint": "store.test"})), "https://store.test");
    assert_eq!(endpoint("kms", json!({"region": "r", "profile": "p"})), "http://k");
}
