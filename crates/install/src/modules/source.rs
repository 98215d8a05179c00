//! Module source addresses that are not local paths. Each prints in the form that the peers' manifests record.

use std::fmt;

use crate::error::{Result, failed};
use crate::settings::{host_key, one_public_host};

/// A package, and the module's directory in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub package: Package,
    /// Empty for the package's root. May hold wildcards.
    pub subdir: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Package {
    /// `path` is `namespace/name/system`.
    Registry {
        host: String,
        path: String,
    },
    Remote(Remote),
}

/// `[getter::]url[?query]`
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    getter: Option<String>,
    pub url: String,
    query: String,
}

impl Source {
    pub fn parse(text: &str, default_registry: &str) -> Result<Source> {
        let (address, subdir, query) = split(text);
        match registry_address(address, default_registry).filter(|_| query.is_empty()) {
            Some(package) => Ok(Source { package, subdir: clean_subdir(subdir)? }),
            None => Remote::parse(text).map(|(remote, subdir)| Source { package: Package::Remote(remote), subdir }),
        }
    }

    /// The two public registries name the same modules.
    pub fn is_same_as(&self, other: &Source) -> bool {
        let same_package = match (&self.package, &other.package) {
            (Package::Registry { host, path }, Package::Registry { host: other_host, path: other_path }) => {
                one_public_host(host) == one_public_host(other_host) && path == other_path
            }
            (package, other) => package == other,
        };
        same_package && self.subdir == other.subdir
    }
}

/// The address, what follows `//`, and what follows `?`.
fn split(text: &str) -> (&str, &str, &str) {
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let start = text.find("://").map_or(0, |scheme| scheme + 3);
    match text[start..].find("//") {
        Some(offset) => (&text[..start + offset], &text[start + offset + 2..], query),
        None => (text, "", query),
    }
}

fn clean_subdir(subdir: &str) -> Result<String> {
    let mut parts = Vec::new();
    for part in subdir.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or_else(|| failed!("the subdirectory \"{subdir}\" is outside the package"))?,
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

fn registry_address(address: &str, default_host: &str) -> Option<Package> {
    let parts: Vec<&str> = address.split('/').collect();
    let (host, [namespace, name, system]) = match parts[..] {
        [namespace, name, system] => (default_host.to_owned(), [namespace, name, system]),
        [host, namespace, name, system] => (host_key(host), [namespace, name, system]),
        _ => return None,
    };
    let is_name = |part: &str| {
        !part.is_empty()
            && part.trim_matches(['-', '_']) == part
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let (domain, port) = host.split_once(':').unwrap_or((&host, "443"));
    let is_host = domain.contains('.')
        && domain.split('.').all(|label| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-'))
        && port.parse::<u16>().is_ok()
        && !["github.com", "bitbucket.org"].contains(&domain);
    let is_system = !system.is_empty() && system.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    (is_host && is_name(namespace) && is_name(name) && is_system)
        .then(|| Package::Registry { host, path: format!("{namespace}/{name}/{system}") })
}

impl Remote {
    /// Also gives the subdirectory.
    pub fn parse(text: &str) -> Result<(Remote, String)> {
        let forced = text.split_once("::").filter(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let (address, subdir, query) = split(forced.map_or(text, |(_, rest)| rest));
        let (implied, url, inner) = expand_shorthand(address, forced.is_some()).ok_or_else(|| {
            failed!("it is not a registry address, a URL or a known shorthand, and a local path starts with ./ or ../")
        })?;
        let getter = forced.map(|(name, _)| name).or(implied).map(String::from);
        Ok((Remote { getter, url, query: query.into() }, clean_subdir(&format!("{inner}/{subdir}"))?))
    }

    /// The way to fetch it, such as `git` or `https`.
    pub fn kind(&self) -> &str {
        self.getter.as_deref().unwrap_or_else(|| self.url.split(':').next().unwrap_or_default())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
    }

    /// With the parameters that are meant for the server exactly as they were written, since they may be signed.
    pub fn url_without(&self, names: &[&str]) -> String {
        let is_kept = |pair: &&str| !pair.is_empty() && !names.contains(&pair.split('=').next().unwrap_or_default());
        let kept: Vec<&str> = self.query.split('&').filter(is_kept).collect();
        if kept.is_empty() { self.url.clone() } else { format!("{}?{}", self.url, kept.join("&")) }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, subdir: &str) -> fmt::Result {
        self.getter.iter().try_for_each(|getter| write!(f, "{getter}::"))?;
        write!(f, "{}{}{}", self.url, after("//", subdir), after("?", &self.query))
    }
}

/// The getter that an address implies, its URL, and a subdirectory that it names without `//`.
fn expand_shorthand(address: &str, is_forced: bool) -> Option<(Option<&'static str>, String, &str)> {
    if address.contains("://") {
        return Some((None, address.into(), ""));
    }
    if address.starts_with('/') {
        return Some((None, format!("file://{address}"), ""));
    }
    let with_suffix = |path: &str| format!("{}.git", path.strip_suffix(".git").unwrap_or(path));
    let (host, path) = address.split_once(['/', ':'])?;
    if address[host.len()..].starts_with(':') {
        let is_git = host.starts_with("git@") || (is_forced && host.contains('@'));
        return is_git.then(|| (Some("git"), format!("ssh://{host}/{}", path.trim_start_matches('/')), ""));
    }
    match host {
        "github.com" => {
            let mut parts = path.splitn(3, '/');
            let (owner, repository) = (parts.next()?, parts.next()?);
            let url = format!("https://{host}/{owner}/{}", with_suffix(repository));
            Some((Some("git"), url, parts.next().unwrap_or_default()))
        }
        "bitbucket.org" => Some((Some("git"), format!("https://{host}/{}", with_suffix(path)), "")),
        _ if host.ends_with(".amazonaws.com") => Some((Some("s3"), format!("https://{address}"), "")),
        _ if host.ends_with(".googleapis.com") => Some((Some("gcs"), format!("https://{address}"), "")),
        _ => None,
    }
}

fn after(marker: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{marker}{text}") }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, "")
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.package {
            Package::Registry { host, path } => write!(f, "{host}/{path}{}", after("//", &self.subdir)),
            Package::Remote(remote) => remote.write(f, &self.subdir),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Source> {
        Source::parse(text, "registry.opentofu.org")
    }

    #[test]
    fn each_spelling_prints_as_the_manifest_has_it() {
        for (text, expected) in [
            ("acme/vpc/aws//modules/./a/", "registry.opentofu.org/acme/vpc/aws//modules/a"),
            ("Example.com:8443/acme/vpc/aws", "example.com:8443/acme/vpc/aws"),
            ("github.com/acme/vpc", "git::https://github.com/acme/vpc.git"),
            ("github.com/acme/vpc/modules//a?ref=v1", "git::https://github.com/acme/vpc.git//modules/a?ref=v1"),
            ("bitbucket.org/acme/vpc.git", "git::https://bitbucket.org/acme/vpc.git"),
            ("git@example.com:acme/vpc.git//a?ref=x/y", "git::ssh://git@example.com/acme/vpc.git//a?ref=x/y"),
            ("git::me@example.com:vpc.git", "git::ssh://me@example.com/vpc.git"),
            ("git::/srv/vpc", "git::file:///srv/vpc"),
            ("https://example.com/a.zip//*?u=http://b//c", "https://example.com/a.zip//*?u=http://b//c"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn refuses_what_names_no_package_or_leaves_it() {
        for text in
            ["modules/vpc", "vpc", "", "github.com/acme", "acme/vpc/aws//a/../..", "https://example.com/a.zip//.."]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn either_public_registry_names_the_same_module() {
        assert!(parse("acme/vpc/aws").unwrap().is_same_as(&parse("registry.terraform.io/acme/vpc/aws").unwrap()));
        assert!(!parse("acme/vpc/aws").unwrap().is_same_as(&parse("example.com/acme/vpc/aws").unwrap()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_subdirectory_never_leaves_its_package(text in r"(git::|git@|https://|github\.com/|a/b/c)[aé/:?.]{0,12}") {
            if let Ok(source) = parse(&text) {
                prop_assert!(!source.subdir.starts_with('/') && source.subdir.split('/').all(|part| part != ".."));
            }
        }
    }
}
