//! The AWS credential chain, endpoints and signed requests, all blocking. Knows no service but those that give out
//! credentials.
//!
//! A block adds [`attributes`] to its schema and passes its arguments to [`Aws::new`].

mod chain;
mod endpoints;
mod instance_metadata;
mod profiles;
mod sign;
mod sso;
mod sts;
#[cfg(test)]
mod tests;

use serde_json::Value as Json;
use terrane_http::tls::Tls;
use terrane_http::{Arguments, Cache, Client, Proxies, Request, Response, Result, failed, optional, read_text};
use terrane_schema::{Attribute, Block, NestedType, Nesting};
use terrane_value::Type;

use crate::profiles::Profiles;

#[derive(Clone)]
struct Credentials {
    key_id: String,
    secret: String,
    token: Option<String>,
}

/// The arguments that say who is calling and where. `services` are the members of `endpoints`, with spaces between.
pub fn attributes(services: &'static str) -> Vec<(&'static str, Attribute)> {
    const STRINGS: &str = "access_key secret_key token profile region sts_region sts_endpoint iam_endpoint retry_mode
        shared_credentials_file custom_ca_bundle http_proxy https_proxy no_proxy ec2_metadata_service_endpoint
        ec2_metadata_service_endpoint_mode";
    const FLAGS: &str = "insecure skip_credentials_validation skip_metadata_api_check skip_region_validation
        skip_requesting_account_id use_dualstack_endpoint use_fips_endpoint";
    let strings = |names| optional(Type::String, names);
    let sets = |names| optional(Type::set(Type::String), names);
    let role = |more| strings("role_arn duration policy session_name").chain(sets("policy_arns")).chain(strings(more));
    let tags = optional(Type::map(Type::String), "tags").chain(sets("transitive_tag_keys"));
    let objects = [
        ("endpoints", nested(strings(services))),
        ("assume_role", nested(role("external_id source_identity").chain(tags))),
        ("assume_role_with_web_identity", nested(role("web_identity_token web_identity_token_file"))),
    ];
    (strings(STRINGS).chain(optional(Type::Bool, FLAGS)).chain(optional(Type::Number, "max_retries")))
        .chain(optional(Type::list(Type::String), "shared_config_files shared_credentials_files"))
        .chain(sets("allowed_account_ids forbidden_account_ids"))
        .chain(objects)
        .collect()
}

/// OpenTofu's older spelling of `assume_role`, which [`Aws::new`] also reads.
pub fn flat_role_attributes() -> impl Iterator<Item = (&'static str, Attribute)> {
    optional(Type::String, "role_arn session_name external_id assume_role_policy")
        .chain(optional(Type::Number, "assume_role_duration_seconds"))
        .chain(optional(Type::set(Type::String), "assume_role_policy_arns assume_role_transitive_tag_keys"))
        .chain(optional(Type::map(Type::String), "assume_role_tags"))
}

fn nested(members: impl Iterator<Item = (&'static str, Attribute)>) -> Attribute {
    let block = Block::of_attributes(members);
    let attribute = Attribute::optional(block.ty().clone());
    Attribute { nested: Some(NestedType { nesting: Nesting::Single, block }), ..attribute }
}

/// Each call makes one attempt.
pub struct Aws {
    arguments: Arguments,
    profiles: Profiles,
    region: String,
    client: Client,
    credentials: Cache<Credentials>,
}

impl Aws {
    /// Reads the shared files. Credentials are looked for at the first request, and again when they expire.
    pub fn new(arguments: Arguments) -> Result<Aws> {
        arguments.at_most_one("allowed_account_ids", "forbidden_account_ids")?;
        let profiles = Profiles::load(&arguments)?;
        let region = arguments.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
        let region = region.or_else(|| profiles.setting("region"));
        let region = region.ok_or_else(|| failed("\"region\" (or AWS_REGION) is required"))?;
        let bundle = arguments.text("custom_ca_bundle", &["AWS_CA_BUNDLE"]).or_else(|| profiles.setting("ca_bundle"));
        let bundle = bundle.map(|path| read_text(arguments.environment.path(&path))).transpose()?;
        let skip_verification = arguments.flag("insecure", &[])?;
        let tls = Tls { skip_verification, ..Tls::from_pem(bundle.as_deref(), None, None)? };
        let default_proxies = Proxies::from(&arguments.environment);
        let http = arguments.text("http_proxy", &[]);
        let proxies = Proxies {
            https: arguments.text("https_proxy", &[]).or(default_proxies.https).or(http.clone()),
            http: http.or(default_proxies.http),
            exceptions: arguments.text("no_proxy", &[]).or(default_proxies.exceptions),
        };
        Ok(Aws { arguments, profiles, region, client: Client::new(tls, proxies), credentials: Cache::default() })
    }

    /// Signs for `service`, such as `s3` or `kms`. The URL must be encoded as [`terrane_http::encode_path`] and
    /// [`Request::query`] do it.
    pub fn send(&self, service: &str, request: Request<'_>) -> Result<Response> {
        let credentials = self.credentials.get(|| self.resolve())?;
        self.send_as(&credentials, service, &self.region, request)
    }

    fn send_as(
        &self,
        credentials: &Credentials,
        service: &str,
        region: &str,
        request: Request<'_>,
    ) -> Result<Response> {
        self.client.send(&sign::sign(request, credentials, service, region, jiff::Timestamp::now())?)
    }

    /// Calls a JSON API such as KMS (`version` 1.1, `target` `TrentService.Decrypt`) or DynamoDB (1.0). Being
    /// throttled is an error; any other refusal is a reply.
    pub fn call(&self, service: &str, version: &str, target: &str, input: &Json) -> Result<Response> {
        let request = Request::new("POST", format!("{}/", self.endpoint(service)?))
            .header("x-amz-target", target)
            .body(&format!("application/x-amz-json-{version}"), input.to_string().into_bytes());
        let response = self.send(service, request)?;
        let throttled = ["ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded"];
        if throttled.iter().any(|kind| is_exception(&response, kind)) {
            return Err(response.build_transient_error(service));
        }
        Ok(response)
    }
}

/// Whether a JSON API refused with this kind of error.
pub fn is_exception(response: &Response, kind: &str) -> bool {
    let named = |json: Json| json["__type"].as_str().is_some_and(|name| name.rsplit('#').next() == Some(kind));
    !response.is_success() && serde_json::from_slice(&response.body).is_ok_and(named)
}
