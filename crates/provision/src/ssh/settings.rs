//! What a `connection` block says, with its defaults.

use std::time::Duration;

use terrane_value::Value;

use super::agent::Agent;
use super::credentials::Credentials;
use super::proxy::Proxy;
use super::shell::Platform;
use super::trust::Trust;
use crate::arguments::{flag, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// No clock can count to the longest timeouts that can be written.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Settings<'a> {
    pub target: Hop<'a>,
    pub bastion: Option<Hop<'a>>,
    pub proxy: Option<Proxy<'a>>,
    pub agent: Option<Agent>,
    pub timeout: Duration,
    pub platform: Platform,
    pub script_path: &'a str,
}

/// An SSH server, and how to log in to it.
pub struct Hop<'a> {
    pub host: &'a str,
    pub port: u16,
    pub credentials: Credentials<'a>,
    pub trust: Trust,
}

/// Zero counts as unset.
pub fn port(block: &Value, name: &str) -> Result<Option<u16>, String> {
    let Some(value) = block.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
    let port = value.as_i64().and_then(|port| u16::try_from(port).ok());
    port.map(|port| (port != 0).then_some(port)).ok_or(format!("`{name}` must be a whole number from 1 to 65535."))
}

/// An IPv6 address may be written in brackets.
pub fn bare_host(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl<'a> Settings<'a> {
    pub fn read(block: &'a Value) -> Result<Settings<'a>, String> {
        match text(block, "type").unwrap_or("ssh") {
            "ssh" => {}
            "winrm" => {
                return Err("terrane cannot connect over WinRM. Windows has an SSH server too: use \
                `type = \"ssh\"` with `target_platform = \"windows\"`."
                    .into());
            }
            other => return Err(format!("The connection's `type` must be \"ssh\", not {other:?}.")),
        }
        let (platform, script_path) = match text(block, "target_platform").unwrap_or("unix") {
            "unix" => (Platform::Unix, "/tmp/terraform_%RAND%.sh"),
            "windows" => (Platform::Windows, "C:/windows/temp/terraform_%RAND%.cmd"),
            other => return Err(format!("`target_platform` must be \"unix\" or \"windows\", not {other:?}.")),
        };
        // As in Terraform, a timeout that is not a duration means the default.
        let timeout = text(block, "timeout").and_then(|text| text.parse::<jiff::SignedDuration>().ok());
        Ok(Settings {
            target: Hop::read(block, "")?.ok_or("The connection's `host` is empty or null.")?,
            bastion: Hop::read(block, "bastion_")?,
            proxy: Proxy::read(block)?,
            agent: Agent::find(flag(block, "agent"), text(block, "agent_identity"))?,
            timeout: timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.unsigned_abs().min(MAX_TIMEOUT)),
            platform,
            script_path: text(block, "script_path").unwrap_or(script_path),
        })
    }

    /// The lines that announce each attempt to connect.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = vec!["Connecting to remote host via SSH...".into()];
        lines.extend(self.target.describe(self.agent.is_some()));
        lines.push(format!("  Target Platform: {}", if self.platform == Platform::Unix { "unix" } else { "windows" }));
        if let Some(bastion) = &self.bastion {
            lines.push("Using configured bastion host...".into());
            lines.extend(bastion.describe(self.agent.is_some()));
        }
        lines.extend(self.proxy.iter().flat_map(Proxy::describe));
        lines
    }
}

impl<'a> Hop<'a> {
    /// A bastion has the target's port and credentials unless it is given its own.
    fn read(block: &'a Value, prefix: &str) -> Result<Option<Hop<'a>>, String> {
        let own = |name: &str| text(block, &format!("{prefix}{name}"));
        let inherited = |name: &str| own(name).or(text(block, name));
        let Some(host) = own("host").map(bare_host) else { return Ok(None) };
        let user = inherited("user").unwrap_or("root");
        let credentials =
            Credentials::new(user, inherited("password"), inherited("private_key"), inherited("certificate"));
        Ok(Some(Hop {
            host,
            port: port(block, &format!("{prefix}port"))?.or(port(block, "port")?).unwrap_or(22),
            credentials: credentials.map_err(|reason| format!("Cannot log in to {host}: {reason}."))?,
            trust: Trust::new(host, own("host_key")).ok_or(format!(
                "`{prefix}host_key` is not a public key in OpenSSH's format, such as \"ssh-ed25519 AAAA...\"."
            ))?,
        }))
    }

    fn describe(&self, agent: bool) -> [String; 7] {
        [
            format!("  Host: {}", self.host),
            format!("  User: {}", self.credentials.user),
            format!("  Password: {}", self.credentials.password.is_some()),
            format!("  Private key: {}", self.credentials.key.is_some()),
            format!("  Certificate: {}", self.credentials.certificate.is_some()),
            format!("  SSH Agent: {agent}"),
            format!("  Checking Host Key: {}", self.trust.is_checked()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(arguments: &[(&str, Value)]) -> Value {
        let arguments = arguments.iter().map(|(name, value)| ((*name).into(), value.clone()));
        Value::object(arguments.chain([("host".into(), "[::1]".into()), ("agent".into(), false.into())]))
    }

    #[test]
    fn a_bastion_inherits_what_it_is_not_given() {
        let block = block(&[
            ("port", Value::int(2222)),
            ("password", "p".into()),
            ("timeout", "1h30m".into()),
            ("bastion_host", "b".into()),
            ("bastion_user", "jump".into()),
        ]);
        let Settings { target, bastion, timeout, .. } = Settings::read(&block).unwrap();
        let bastion = bastion.unwrap();
        assert_eq!((target.host, target.credentials.user, timeout.as_secs()), ("::1", "root", 5400));
        assert_eq!((bastion.port, bastion.credentials.user, bastion.credentials.password), (2222, "jump", Some("p")));
    }

    #[test]
    fn what_can_never_work_is_refused_before_connecting() {
        for (name, value, expected) in [
            ("type", "winrm".into(), "WinRM"),
            ("port", Value::int(70_000), "65535"),
            ("private_key", "~/.ssh/id_rsa".into(), "file("),
            ("host_key", "SHA256:abc".into(), "host_key"),
        ] {
            let error = Settings::read(&block(&[(name, value)])).err().unwrap();
            assert!(error.contains(expected), "{error}");
        }
    }
}
