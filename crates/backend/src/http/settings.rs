//! The arguments of the `http` backend, and their environment variables.

use std::time::Duration;

use terrane_diagnostics::{Diagnostic, secrets};
use terrane_http::tls::{self, Tls};
use terrane_http::{
    Arguments, Client, HeaderMap, HeaderName, HeaderValue, Method, Proxies, Uri, format_basic_auth, optional,
    parse_address,
};
use terrane_schema::Block;
use terrane_value::{Type, Value};

use crate::Retries;

pub fn schema() -> Block {
    const STRINGS: &str =
        "address update_method lock_address lock_method unlock_address unlock_method username password
        client_ca_certificate_pem client_certificate_pem client_private_key_pem";
    let all = optional(Type::String, STRINGS)
        .chain(optional(Type::Number, "retry_max retry_wait_min retry_wait_max"))
        .chain(optional(Type::Bool, "skip_cert_verification"))
        .chain(optional(Type::map(Type::String), "headers"));
    Block::of_attributes(all)
}

pub struct Settings {
    pub address: Uri,
    pub update_method: Method,
    pub lock_address: Option<Uri>,
    pub lock_method: Method,
    pub unlock_address: Option<Uri>,
    pub unlock_method: Method,
    pub retries: Retries,
    /// The configured headers and basic authentication. All are treated as credentials.
    pub headers: Vec<(String, String)>,
}

pub fn read(configured: &Arguments) -> Result<(Settings, Client), Diagnostic> {
    let arguments = Reader(configured);
    let defaults = Retries::default();
    let seconds = |name, default| arguments.count(name).map(|n| n.map_or(default, |n| Duration::from_secs(n.into())));
    let settings = Settings {
        address: arguments.address("address")?.ok_or_else(|| build_argument_error("address", "is required"))?,
        update_method: arguments.method("update_method", "POST")?,
        lock_address: arguments.address("lock_address")?,
        lock_method: arguments.method("lock_method", "LOCK")?,
        unlock_address: arguments.address("unlock_address")?,
        unlock_method: arguments.method("unlock_method", "UNLOCK")?,
        retries: Retries {
            max: arguments.count("retry_max")?,
            wait_min: seconds("retry_wait_min", defaults.wait_min)?,
            wait_max: seconds("retry_wait_max", defaults.wait_max)?,
        },
        headers: arguments.headers()?,
    };
    let client = Client::new(arguments.tls()?, Proxies::from(&configured.environment));
    Ok((settings, client))
}

/// Never shows the value, which may hold a credential.
fn build_argument_error(name: &str, problem: &str) -> Diagnostic {
    let variable = if name == "headers" { String::new() } else { format!(" (or {})", format_variable_name(name)) };
    Diagnostic::error("Invalid backend configuration")
        .detail(format!("For the http backend, \"{name}\"{variable} {problem}."))
}

fn format_variable_name(name: &str) -> String {
    format!("TF_HTTP_{}", name.to_uppercase())
}

/// Reads each argument or its environment variable, with errors that name both.
struct Reader<'a>(&'a Arguments);

impl Reader<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0.text(name, &[&format_variable_name(name)])
    }

    fn count(&self, name: &str) -> Result<Option<u32>, Diagnostic> {
        let count = self.text(name).map(|text| text.parse()).transpose();
        count.map_err(|_| build_argument_error(name, "must be a whole number, zero or more"))
    }

    fn address(&self, name: &str) -> Result<Option<Uri>, Diagnostic> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let address = parse_address(&text.replace(' ', "%20"));
        address
            .map(Some)
            .ok_or_else(|| build_argument_error(name, "must be a URL that starts with http:// or https://"))
    }

    fn method(&self, name: &str, default: &str) -> Result<Method, Diagnostic> {
        self.text(name)
            .as_deref()
            .unwrap_or(default)
            .parse()
            .map_err(|_| build_argument_error(name, "is not an HTTP method"))
    }

    fn headers(&self) -> Result<Vec<(String, String)>, Diagnostic> {
        let mut headers = HeaderMap::new();
        let configured = self.0.value("headers").and_then(Value::as_dict);
        for (name, value) in configured.iter().flat_map(|headers| headers.iter()) {
            let value = HeaderValue::from_str(value.as_str().unwrap_or_default());
            match (name.parse::<HeaderName>(), value) {
                (Ok(name), _) if name == "content-type" || name == "content-md5" => {
                    return Err(build_argument_error(
                        "headers",
                        &format!("cannot set {name}, which terrane sets itself"),
                    ));
                }
                (Ok(name), Ok(value)) => drop(headers.insert(name, value)),
                _ => {
                    return Err(build_argument_error(
                        "headers",
                        &format!("has an entry {name:?} that is not a valid header"),
                    ));
                }
            }
        }
        if let Some(user) = self.text("username") {
            let password = self.text("password").unwrap_or_default();
            secrets::register(&password);
            let basic = format_basic_auth(format!("{user}:{password}"));
            let basic = HeaderValue::try_from(basic).map_err(|_| build_argument_error("username", "cannot be sent"))?;
            if headers.insert("authorization", basic).is_some() {
                return Err(build_argument_error("headers", "cannot set Authorization when there is a username"));
            }
        }
        Ok(headers
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect())
    }

    fn tls(&self) -> Result<Tls, Diagnostic> {
        const CA: &str = "client_ca_certificate_pem";
        const CERTIFICATE: &str = "client_certificate_pem";
        const KEY: &str = "client_private_key_pem";
        let certificates = |name| {
            let parse =
                |pem: String| tls::certificates(&pem).ok_or_else(|| build_argument_error(name, "holds no certificate"));
            self.text(name).map(parse).transpose()
        };
        let identity = match (certificates(CERTIFICATE)?, self.text(KEY)) {
            (None, None) => None,
            (Some(_), None) => return Err(build_argument_error(KEY, &format!("is required with \"{CERTIFICATE}\""))),
            (None, Some(_)) => return Err(build_argument_error(CERTIFICATE, &format!("is required with \"{KEY}\""))),
            (Some(chain), Some(key)) => Some(tls::identity(&chain, &key).ok_or_else(|| {
                build_argument_error(KEY, "is not the unencrypted private key of the client certificate")
            })?),
        };
        let skip_verification = self.0.value("skip_cert_verification").and_then(Value::as_bool);
        Ok(Tls { roots: certificates(CA)?, identity, skip_verification: skip_verification.unwrap_or_default() })
    }
}
