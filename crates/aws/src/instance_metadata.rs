//! The credentials of the container or instance that terrane runs in.

use std::time::Duration;

use terrane_http::{Request, Result, encode, failed, is_loopback, parse_address, read_text};

use crate::Aws;
use crate::chain::{ExpiringCredentials, from_json};

/// The agents of ECS and EKS.
const CONTAINER_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];
const CONTAINER_TIMEOUT: Duration = Duration::from_secs(10);
const INSTANCE_TIMEOUT: Duration = Duration::from_secs(2);

impl Aws {
    pub(crate) fn container_credentials(&self) -> Result<Option<ExpiringCredentials>> {
        const FULL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
        let environment = &self.arguments.environment;
        let relative = environment.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let url = relative.map(|path| format!("http://{}{path}", CONTAINER_HOSTS[0])).or(environment.get(FULL));
        let Some(url) = url else { return Ok(None) };
        let near = |host| is_loopback(host) || CONTAINER_HOSTS.contains(&host);
        let address = parse_address(&url).ok_or_else(|| failed(format!("{FULL} is not a URL")))?;
        if address.scheme_str() != Some("https") && !address.host().is_some_and(near) {
            return Err(failed(format!("{FULL} must use https, or name this machine or its container agent")));
        }
        let token = environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").map(read_text).transpose()?;
        let request = Request::new("GET", url)
            .maybe_header("authorization", token.or(environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN")))
            .to_metadata_service(CONTAINER_TIMEOUT);
        from_json(&self.client.send(&request)?.json("the container's credential agent")?).map(Some)
    }

    /// The last resort. Wrappers look for the first words of its error.
    pub(crate) fn instance_credentials(&self) -> Result<ExpiringCredentials> {
        const NONE: &str = "No valid credential sources found: there are no AWS credentials in the arguments, the \
                            environment or the profile";
        if self.arguments.flag("skip_metadata_api_check", &["AWS_EC2_METADATA_DISABLED"])? {
            return Err(failed(NONE));
        }
        self.fetch_instance_credentials().map_err(|error| error.with_context(NONE))
    }

    fn instance_endpoint(&self) -> String {
        let setting = |name: &str| {
            self.arguments.text(name, &[&format!("AWS_{}", name.to_uppercase())]).or(self.profiles.setting(name))
        };
        let six = setting("ec2_metadata_service_endpoint_mode").is_some_and(|mode| mode.eq_ignore_ascii_case("ipv6"));
        let usual = if six { "http://[fd00:ec2::254]" } else { "http://169.254.169.254" };
        setting("ec2_metadata_service_endpoint").as_deref().unwrap_or(usual).trim_end_matches('/').into()
    }

    fn fetch_instance_credentials(&self) -> Result<ExpiringCredentials> {
        const SERVICE: &str = "the instance metadata service";
        const ROLES: &str = "meta-data/iam/security-credentials/";
        let endpoint = self.instance_endpoint();
        let request = |method, path: &str| {
            Request::new(method, format!("{endpoint}/latest/{path}")).to_metadata_service(INSTANCE_TIMEOUT)
        };
        let session =
            self.client.send(&request("PUT", "api/token").header("x-aws-ec2-metadata-token-ttl-seconds", "60"));
        // In a container, the answer can run out of hops where the first version of the protocol still works.
        let token = match session.and_then(|response| response.check_status(SERVICE)) {
            Err(error) if self.arguments.environment.flag(&["AWS_EC2_METADATA_V1_DISABLED"])? == Some(true) => {
                return Err(error);
            }
            session => session.ok().and_then(|response| String::from_utf8(response.body).ok()),
        };
        let get =
            |path| self.client.send(&request("GET", path).maybe_header("x-aws-ec2-metadata-token", token.as_ref()));
        let roles = get(ROLES)?.check_status(SERVICE)?.body;
        let path = format!("{ROLES}{}", encode(String::from_utf8_lossy(&roles).lines().next().unwrap_or_default()));
        from_json(&get(&path)?.json(SERVICE)?)
    }
}
