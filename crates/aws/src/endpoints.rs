//! Where each service is.

use terrane_http::{Result, failed};

use crate::Aws;

/// The start of a region's name, its domain, and its domain for both IP versions.
const PARTITIONS: [(&str, &str, &str); 6] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
];

impl Aws {
    /// A URL with no slash at its end.
    pub fn endpoint(&self, service: &str) -> Result<String> {
        self.endpoint_in(service, &self.region)
    }

    /// The endpoint, if the user chose one.
    pub fn custom_endpoint(&self, service: &str) -> Option<String> {
        let (arguments, upper) = (&self.arguments, service.to_uppercase());
        let older = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
        let given = arguments.within("endpoints").text(service, &[]).or_else(|| arguments.text(&older, &[]));
        let configured = || {
            let variables =
                [&format!("AWS_ENDPOINT_URL_{upper}"), &format!("AWS_{upper}_ENDPOINT"), "AWS_ENDPOINT_URL"];
            let services = self.profiles.setting("services").and_then(|name| self.profiles.find("services", &name));
            (arguments.environment.first(&variables))
                .or_else(|| services?.get(&format!("{service}.endpoint_url")).cloned())
                .or_else(|| self.profiles.setting("endpoint_url"))
                .filter(|_| !matches!(self.get_flag("ignore_configured_endpoint_urls"), Ok(true)))
        };
        let url = given.or_else(configured)?;
        Some(format!("{}{}", if url.contains("://") { "" } else { "https://" }, url.trim_end_matches('/')))
    }

    pub(crate) fn endpoint_in(&self, service: &str, region: &str) -> Result<String> {
        if let Some(url) = self.custom_endpoint(service) {
            return Ok(url);
        }
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(failed(format!("{region:?} is not the name of an AWS region")));
        }
        let partition = PARTITIONS.into_iter().find(|(start, ..)| region.starts_with(start));
        let (_, domain, dual_domain) = partition.unwrap_or(("", "amazonaws.com", "api.aws"));
        let host = match service {
            "sso" => "portal.sso",
            "sso_oidc" => "oidc",
            other => other,
        };
        // In GovCloud, the usual endpoints of these services are the validated ones.
        let always_fips = region.starts_with("us-gov-") && matches!(service, "sts" | "dynamodb" | "sso_oidc");
        let fips = if self.get_flag("use_fips_endpoint")? && !always_fips { "-fips" } else { "" };
        Ok(match (self.get_flag("use_dualstack_endpoint")?, service) {
            (false, _) => format!("https://{host}{fips}.{region}.{domain}"),
            (true, "s3") => format!("https://s3{fips}.dualstack.{region}.{domain}"),
            (true, _) => format!("https://{host}{fips}.{region}.{dual_domain}"),
        })
    }

    /// A flag that has the same name as an argument, a variable and a profile's setting.
    fn get_flag(&self, name: &str) -> Result<bool> {
        let in_profile = self.profiles.setting(name).is_some_and(|text| text.eq_ignore_ascii_case("true"));
        self.arguments.flag_or(name, &[&format!("AWS_{}", name.to_uppercase())], in_profile)
    }
}
