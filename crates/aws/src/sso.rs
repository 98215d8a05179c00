//! Credentials from IAM Identity Center, by the token that `aws sso login` leaves.

use std::io::Write;
use std::path::Path;

use jiff::Timestamp;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value as Json, json};
use terrane_http::{Expiring, Request, Result, failed, get_json_string, parse_json, read_text};

use crate::chain::ExpiringCredentials;
use crate::profiles::Section;
use crate::{Aws, Credentials};

impl Aws {
    pub(crate) fn sso_credentials(&self, name: &str, profile: &Section) -> Result<ExpiringCredentials> {
        let session = profile.get("sso_session");
        let shared = session.map(|session| self.profiles.section("sso-session", session)).transpose()?;
        let setting = |key: &str| {
            let text = shared.and_then(|shared| shared.get(key)).or(profile.get(key));
            text.ok_or_else(|| failed(format!("the AWS profile {name:?} has no {key}")))
        };
        let region = setting("sso_region")?;
        let cache_key = session.map_or_else(|| setting("sso_start_url"), Ok)?;
        let file = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, cache_key.as_bytes()));
        let path = self.arguments.environment.path(&format!("~/.aws/sso/cache/{file}.json"));
        let token = self
            .sso_token(&path, region)
            .map_err(|error| error.with_hint(format!("sign in with `aws sso login --profile {name}`")))?;
        let request = Request::new("GET", format!("{}/federation/credentials", self.endpoint_in("sso", region)?))
            .query("account_id", setting("sso_account_id")?)
            .query("role_name", setting("sso_role_name")?)
            .header("x-amz-sso_bearer_token", token);
        let granted = &self.client.send(&request)?.json("IAM Identity Center")?["roleCredentials"];
        let (key_id, secret) =
            (get_json_string(granted, "/accessKeyId")?, get_json_string(granted, "/secretAccessKey")?);
        let value = Credentials { key_id, secret, token: Some(get_json_string(granted, "/sessionToken")?) };
        let expires = granted["expiration"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
        Ok(Expiring { value, expires })
    }

    fn sso_token(&self, path: &Path, region: &str) -> Result<String> {
        let mut cached = parse_json(read_text(path)?.as_bytes(), "the cached SSO token")?;
        let token = Expiring::at(get_json_string(&cached, "/accessToken")?, cached["expiresAt"].as_str());
        if token.is_fresh() {
            return Ok(token.value);
        }
        if cached["refreshToken"].is_null() {
            let valid = token.expires > Some(Timestamp::now());
            return if valid { Ok(token.value) } else { Err(failed("the SSO session has expired")) };
        }
        let input = json!({
            "grantType": "refresh_token",
            "clientId": cached["clientId"],
            "clientSecret": cached["clientSecret"],
            "refreshToken": cached["refreshToken"],
        });
        let request = Request::new("POST", format!("{}/token", self.endpoint_in("sso_oidc", region)?)).json(&input);
        let answer = self.client.send(&request)?.json("IAM Identity Center")?;
        let token =
            Expiring::after(get_json_string(&answer, "/accessToken")?, answer["expiresIn"].as_i64().unwrap_or(0));
        cached["accessToken"] = json!(token.value);
        cached["expiresAt"] = json!(token.expires.map(|time| format!("{time:.0}")));
        if answer["refreshToken"].is_string() {
            cached["refreshToken"] = answer["refreshToken"].clone();
        }
        store(path, &cached)?;
        Ok(token.value)
    }
}

/// The old refresh token may be spent, so other tools need the new one.
fn store(path: &Path, token: &Json) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(token.to_string().as_bytes())?;
    file.persist(path)?;
    Ok(())
}
