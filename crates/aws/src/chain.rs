//! The order in which credentials are looked for. A source that is set up but fails is an error: going on to the
//! next could act as somebody else.

use std::process::Command;

use serde_json::Value as Json;
use terrane_http::{Expiring, Result, failed, get_json_string, parse_json, read_text, run_program};

use crate::profiles::Section;
use crate::sts::Role;
use crate::{Aws, Credentials};

const MAX_CHAINED_PROFILES: usize = 16;

pub type ExpiringCredentials = Expiring<Credentials>;

impl Aws {
    pub(crate) fn resolve(&self) -> Result<ExpiringCredentials> {
        let mut found = self.base_credentials()?;
        if let Some(role) = Role::from_arguments(&self.arguments)? {
            found = self.assume(&role, &found.value)?;
        }
        self.check_account(&found.value)?;
        Ok(found)
    }

    fn base_credentials(&self) -> Result<ExpiringCredentials> {
        let (arguments, environment) = (&self.arguments, &self.arguments.environment);
        let configured = |name| arguments.text(name, &[]);
        if let Some(block) = arguments.object("assume_role_with_web_identity") {
            return self.web_identity_from(&block);
        }
        if configured("access_key").is_some() || configured("secret_key").is_some() {
            let (key_id, secret) = (arguments.required("access_key", &[])?, arguments.required("secret_key", &[])?);
            return Ok(Expiring::never(Credentials { key_id, secret, token: configured("token") }));
        }
        if configured("profile").is_none() {
            if let Some(found) = self.environment_keys() {
                return Ok(found);
            }
            if environment.get("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
                return self.web_identity_from(&arguments.within("assume_role_with_web_identity"));
            }
        }
        let selected = &self.profiles.selected;
        if (selected != "default" || self.profiles.find("profile", selected).is_some())
            && let Some(found) = self.profile_credentials(selected, 0)?
        {
            return Ok(found);
        }
        self.container_credentials()?.map_or_else(|| self.instance_credentials(), Ok)
    }

    fn environment_keys(&self) -> Option<ExpiringCredentials> {
        let environment = &self.arguments.environment;
        Some(Expiring::never(Credentials {
            key_id: environment.first(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"])?,
            secret: environment.first(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])?,
            token: environment.get("AWS_SESSION_TOKEN"),
        }))
    }

    fn profile_credentials(&self, name: &str, depth: usize) -> Result<Option<ExpiringCredentials>> {
        if depth > MAX_CHAINED_PROFILES {
            return Err(failed(format!(
                "the source_profile chain of AWS profile {name:?} has a cycle or is longer than {MAX_CHAINED_PROFILES} profiles"
            )));
        }
        let profile = self.profiles.section("profile", name)?;
        // A profile with keys ends a chain, even if it also names a role.
        let role = Role::from_profile(profile).filter(|_| depth == 0 || profile_keys(profile).is_none());
        let Some(role) = role else { return self.load_direct_credentials(name, profile) };
        if let Some(path) = profile.get("web_identity_token_file") {
            return self.assume_with_web_identity(&role, &read_text(self.arguments.environment.path(path))?).map(Some);
        }
        if profile.contains_key("mfa_serial") {
            return Err(failed(format!(
                "the AWS profile {name:?} has mfa_serial, and terrane does not ask for codes; use a credential_process"
            )));
        }
        let source = match (profile.get("source_profile"), profile.get("credential_source").map(String::as_str)) {
            (Some(source), _) if source != name => self.profile_credentials(source, depth + 1)?,
            (None, Some("Environment")) => self.environment_keys(),
            (None, Some("EcsContainer")) => self.container_credentials()?,
            (None, Some("Ec2InstanceMetadata")) => Some(self.instance_credentials()?),
            (None, Some(other)) => return Err(failed(format!("{other:?} is not a credential_source"))),
            _ => self.load_direct_credentials(name, profile)?,
        };
        let source = source.ok_or_else(|| failed(format!("the source of the AWS profile {name:?} has no credentials")));
        self.assume(&role, &source?.value).map(Some)
    }

    fn load_direct_credentials(&self, name: &str, profile: &Section) -> Result<Option<ExpiringCredentials>> {
        if let Some(keys) = profile_keys(profile) {
            return Ok(Some(Expiring::never(keys)));
        }
        if profile.contains_key("sso_account_id") {
            return self.sso_credentials(name, profile).map(Some);
        }
        if profile.contains_key("login_session") {
            let export = ["configure", "export-credentials", "--format=process", &format!("--profile={name}")];
            return from_program(Command::new("aws").args(export), "`aws configure export-credentials`").map(Some);
        }
        let Some(line) = profile.get("credential_process") else { return Ok(None) };
        from_program(&mut terrane_sys::shell::build_shell_command(line), &format!("the credential_process of {name:?}"))
            .map(Some)
    }
}

fn profile_keys(profile: &Section) -> Option<Credentials> {
    let get = |name| profile.get(name).cloned();
    let token = get("aws_session_token");
    Some(Credentials { key_id: get("aws_access_key_id")?, secret: get("aws_secret_access_key")?, token })
}

fn from_program(command: &mut Command, name: &str) -> Result<ExpiringCredentials> {
    from_json(&parse_json(&run_program(command, name)?, &format!("the output of {name}"))?)
}

/// As programs, containers and instances give them.
pub fn from_json(json: &Json) -> Result<ExpiringCredentials> {
    let token = get_json_string(json, "/SessionToken").or_else(|_| get_json_string(json, "/Token")).ok();
    let (key_id, secret) = (get_json_string(json, "/AccessKeyId")?, get_json_string(json, "/SecretAccessKey")?);
    Ok(Expiring::at(Credentials { key_id, secret, token }, json["Expiration"].as_str()))
}
