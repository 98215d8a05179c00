//! Assuming roles, and asking whose credentials these are.

use jiff::{SignedDuration, Timestamp};
use terrane_http::{Arguments, Expiring, Request, Response, Result, failed, read_text};

use crate::chain::ExpiringCredentials;
use crate::profiles::Section;
use crate::{Aws, Credentials};

/// The parameters of a call that assumes a role.
pub struct Role(Vec<(String, String)>);

impl Role {
    fn new(arn: String, session: Option<String>) -> Role {
        let session = session.unwrap_or_else(|| format!("terrane-{}", Timestamp::now().as_millisecond()));
        Role(vec![("RoleArn".into(), arn), ("RoleSessionName".into(), session)])
    }

    fn with(mut self, name: &str, text: Option<String>) -> Role {
        self.0.extend(text.map(|text| (name.into(), text)));
        self
    }

    /// `name` has `#` where the position goes.
    fn with_list(mut self, name: &str, texts: impl IntoIterator<Item = String>) -> Role {
        self.0.extend(texts.into_iter().zip(1..).map(|(text, n)| (name.replace('#', &n.to_string()), text)));
        self
    }

    /// Some of the `block`'s arguments start with `prefix`.
    fn with_limits(self, block: &Arguments, prefix: &str) -> Result<Role> {
        let parse = |text: String| text.parse::<SignedDuration>().map(|duration| duration.as_secs().to_string());
        let duration = block.text("duration", &[]).map(parse).transpose();
        let duration = duration.map_err(|_| failed("the \"duration\" of a role must be like \"1h30m\""))?;
        let (keys, values): (Vec<_>, Vec<_>) = block.map(&format!("{prefix}tags")).into_iter().unzip();
        Ok(self
            .with("DurationSeconds", duration.or_else(|| block.text("assume_role_duration_seconds", &[])))
            .with("ExternalId", block.text("external_id", &[]))
            .with("SourceIdentity", block.text("source_identity", &[]))
            .with("Policy", block.text(&format!("{prefix}policy"), &[]).map(|policy| policy.trim().into()))
            .with_list("PolicyArns.member.#.arn", block.list(&format!("{prefix}policy_arns")))
            .with_list("Tags.member.#.Key", keys)
            .with_list("Tags.member.#.Value", values)
            .with_list("TransitiveTagKeys.member.#", block.list(&format!("{prefix}transitive_tag_keys"))))
    }

    pub fn from_arguments(arguments: &Arguments) -> Result<Option<Role>> {
        let (block, prefix) = match (arguments.object("assume_role"), arguments.text("role_arn", &[])) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => return Err(failed("\"assume_role\" and \"role_arn\" cannot both be set")),
            (Some(block), None) => (block, ""),
            (None, Some(_)) => (arguments.clone(), "assume_role_"),
        };
        Role::new(block.required("role_arn", &[])?, block.text("session_name", &[]))
            .with_limits(&block, prefix)
            .map(Some)
    }

    pub fn from_profile(profile: &Section) -> Option<Role> {
        let get = |name| profile.get(name).cloned();
        let role = Role::new(get("role_arn")?, get("role_session_name"));
        Some(role.with("ExternalId", get("external_id")).with("DurationSeconds", get("duration_seconds")))
    }
}

impl Aws {
    fn call_sts(&self, action: &str, fields: &[(String, String)], caller: Option<&Credentials>) -> Result<Response> {
        let region = self.arguments.text("sts_region", &[]).unwrap_or_else(|| self.region.clone());
        let fields = [&[("Action".into(), action.into()), ("Version".into(), "2011-06-15".into())], fields].concat();
        let request = Request::new("POST", format!("{}/", self.endpoint_in("sts", &region)?)).form(&fields);
        let response = match caller {
            Some(caller) => self.send_as(caller, "sts", &region, request),
            None => self.client.send(&request),
        };
        response?.check_status(&format!("STS {action}"))
    }

    pub(crate) fn assume(&self, role: &Role, caller: &Credentials) -> Result<ExpiringCredentials> {
        parse_credentials(&self.call_sts("AssumeRole", &role.0, Some(caller))?)
    }

    pub(crate) fn assume_with_web_identity(&self, role: &Role, token: &str) -> Result<ExpiringCredentials> {
        let fields = [&role.0[..], &[("WebIdentityToken".into(), token.into())]].concat();
        parse_credentials(&self.call_sts("AssumeRoleWithWebIdentity", &fields, None)?)
    }

    pub(crate) fn web_identity_from(&self, block: &Arguments) -> Result<ExpiringCredentials> {
        block.at_most_one("web_identity_token", "web_identity_token_file")?;
        let file = || block.required("web_identity_token_file", &["AWS_WEB_IDENTITY_TOKEN_FILE"]);
        let token = match block.text("web_identity_token", &["AWS_WEB_IDENTITY_TOKEN"]) {
            Some(token) => token,
            None => read_text(block.environment.path(&file()?))?,
        };
        let session = block.text("session_name", &["AWS_ROLE_SESSION_NAME"]);
        let role = Role::new(block.required("role_arn", &["AWS_ROLE_ARN"])?, session).with_limits(block, "")?;
        self.assume_with_web_identity(&role, &token)
    }

    pub(crate) fn check_account(&self, credentials: &Credentials) -> Result<()> {
        let [allowed, forbidden] =
            ["allowed_account_ids", "forbidden_account_ids"].map(|name| self.arguments.list(name));
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let account = field(&self.call_sts("GetCallerIdentity", &[], Some(credentials))?, "Account")?;
        if forbidden.contains(&account) {
            return Err(failed(format!("the AWS account {account} is among the \"forbidden_account_ids\"")));
        }
        if !allowed.is_empty() && !allowed.contains(&account) {
            return Err(failed(format!("the AWS account {account} is not among the \"allowed_account_ids\"")));
        }
        Ok(())
    }
}

fn field(response: &Response, name: &str) -> Result<String> {
    response
        .find_xml_element(name)
        .map(|text| text.trim().into())
        .ok_or_else(|| failed(format!("the response of STS has no {name}")))
}

fn parse_credentials(response: &Response) -> Result<ExpiringCredentials> {
    let (key_id, secret) = (field(response, "AccessKeyId")?, field(response, "SecretAccessKey")?);
    let credentials = Credentials { key_id, secret, token: Some(field(response, "SessionToken")?) };
    Ok(Expiring::at(credentials, Some(&field(response, "Expiration")?)))
}
