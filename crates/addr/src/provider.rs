//! Provider source addresses, and the addresses of their configurations.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use terrane_diagnostics::Diagnostic;
use terrane_value::Str;

use crate::ModulePath;

pub const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
pub const OPENTOFU_REGISTRY: &str = "registry.opentofu.org";

/// `host/namespace/name`. The two public registries name the same providers, so addresses that differ only in
/// that way are equal, and each still prints the host that it was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

impl ProviderSource {
    pub fn builtin() -> ProviderSource {
        ProviderSource { host: "terraform.io".into(), namespace: "builtin".into(), name: "terraform".into() }
    }

    /// What a local name means when `required_providers` does not say.
    pub fn implied(name: &str) -> ProviderSource {
        match name {
            "terraform" => ProviderSource::builtin(),
            _ => ProviderSource {
                host: TERRAFORM_REGISTRY.into(),
                namespace: "hashicorp".into(),
                name: name.to_lowercase().into(),
            },
        }
    }

    /// Reads `[[host/]namespace/]name`, in any case. The caller adds the position to an error.
    pub fn parse(text: &str) -> Result<ProviderSource, Diagnostic> {
        let lower = text.to_lowercase();
        let parts: Vec<&str> = lower.split('/').collect();
        let (host, namespace, name) = match parts[..] {
            _ if parts.contains(&"") => return Err(malformed(text)),
            [name] => (TERRAFORM_REGISTRY, "hashicorp", name),
            [namespace, name] => (TERRAFORM_REGISTRY, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return Err(malformed(text)),
        };
        check_part("Invalid provider type", name)?;
        // States of Terraform 0.13 name providers of unknown origin with the namespace "-".
        if namespace != "-" {
            check_part("Invalid provider namespace", namespace)?;
        }
        if !host.chars().all(|c| c.is_alphanumeric() || ".-:".contains(c)) || host.starts_with('.') {
            return Err(Diagnostic::error("Invalid provider source hostname")
                .detail(format!("\"{host}\" in \"{text}\" is not a host name.")));
        }
        if let Some(short) = name.strip_prefix("terraform-") {
            return Err(Diagnostic::error("Invalid provider type")
                .detail("A provider's type leaves out the prefix that the name of its repository has.")
                .help(format!("Did you mean \"{namespace}/{}\"?", short.trim_start_matches("provider-"))));
        }
        let host = host.strip_suffix(":443").unwrap_or(host);
        Ok(ProviderSource { host: host.into(), namespace: namespace.into(), name: name.into() })
    }

    pub fn is_builtin(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }

    pub fn is_public(&self) -> bool {
        self.host == TERRAFORM_REGISTRY || self.host == OPENTOFU_REGISTRY
    }

    pub fn with_host(&self, host: &str) -> ProviderSource {
        ProviderSource { host: host.into(), ..self.clone() }
    }

    /// Without the host, if that is a public registry.
    pub fn short(&self) -> String {
        if self.is_public() { format!("{}/{}", self.namespace, self.name) } else { self.to_string() }
    }

    fn identity(&self) -> (&str, &str, &str) {
        (if self.is_public() { TERRAFORM_REGISTRY } else { &self.host }, &self.namespace, &self.name)
    }
}

fn malformed(text: &str) -> Diagnostic {
    Diagnostic::error("Invalid provider source string")
        .detail(format!("\"{text}\" is not of the form \"namespace/name\" or \"host/namespace/name\"."))
}

fn check_part(summary: &str, part: &str) -> Result<(), Diagnostic> {
    if part.split('-').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric)) {
        return Ok(());
    }
    Err(Diagnostic::error(summary).detail(format!("\"{part}\" may hold only letters, digits and single inner dashes.")))
}

impl PartialEq for ProviderSource {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ProviderSource {}

impl Hash for ProviderSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for ProviderSource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ProviderSource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// A provider configuration as one module calls it: `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalProvider {
    pub name: Str,
    pub alias: Option<Str>,
}

impl fmt::Display for LocalProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

/// A provider configuration as the state records it: `module.m.provider["host/namespace/name"].alias`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProviderConfigAddr {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderConfigAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        write!(f, "provider[\"{}\"]", self.source)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_registries_name_the_same_provider() {
        let open = ProviderSource::parse("registry.opentofu.org/HashiCorp/Null").unwrap();
        assert_eq!(open, ProviderSource::implied("null"));
        assert_eq!(open.to_string(), "registry.opentofu.org/hashicorp/null");
        assert_ne!(open, ProviderSource::parse("example.com/hashicorp/null").unwrap());
    }

    #[test]
    fn a_source_cannot_name_a_parent_folder() {
        for text in ["../a/b", "a/../b", "a/b/..", "a//b", "a/b/c/d"] {
            assert!(ProviderSource::parse(text).is_err(), "{text}");
        }
    }
}
