//! Puts the package that a source names into a directory, through the cache.

use std::path::{Component, Path, PathBuf};

use terrane_config::{Constraints, Version};
use terrane_diagnostics::Diagnostic;

use super::cache::Cache;
use super::source::{Package, Remote, Source};
use super::{git, http, registry};
use crate::error::{Error, Result, failed, if_found};
use crate::files;
use crate::net::{Network, without_secrets};
use crate::parallel::{Memo, Progress};
use crate::settings::Settings;

const MAX_POINTERS: usize = 10;

pub struct Fetcher<'a> {
    settings: &'a Settings,
    network: Network<'a>,
    cache: Cache,
    /// By module, or `None` if its registry does not have it.
    versions: Memo<Option<Vec<(Version, String)>>>,
    /// Whether a registry's release is fetched again, in case it has been published anew.
    refresh: bool,
}

pub struct Fetched {
    /// The module's own directory.
    pub dir: PathBuf,
    pub version: Option<Version>,
}

/// A module to fetch.
pub struct Order<'a> {
    pub name: &'a str,
    pub source: &'a Source,
    pub constraints: &'a Constraints,
    pub destination: &'a Path,
}

impl<'a> Fetcher<'a> {
    pub fn new(settings: &'a Settings, refresh: bool) -> Result<Fetcher<'a>, Diagnostic> {
        let cache = Cache::open(settings).map_err(|error| {
            Error::from(error).explain("Failed to create local modules directory", "Nothing was installed")
        })?;
        Ok(Fetcher { settings, network: Network::new(settings), cache, versions: Memo::new(), refresh })
    }

    pub fn fetch(&self, order: &Order, progress: &Progress) -> Result<Fetched, Diagnostic> {
        let Order { name, source, destination, .. } = *order;
        let shown = without_secrets(&source.to_string());
        let (inner, version) = match &source.package {
            Package::Registry { host, path } => {
                let version = self.select(order, host, path)?;
                progress.say(format!("Downloading {host}/{path} {version} for {name}..."));
                (self.release(host, path, &version, destination, progress), Some(version))
            }
            Package::Remote(remote) => {
                progress.say(format!("Downloading {} for {name}...", without_secrets(&remote.to_string())));
                (self.remote(remote, destination, progress).map(|()| String::new()), None)
            }
        };
        let what_failed = format!("The module \"{name}\" could not be fetched from {shown}");
        let inner = inner.map_err(|error| error.explain("Failed to download module", &what_failed))?;
        let dir = find_subdir(destination, &inner).and_then(|dir| find_subdir(&dir, &source.subdir));
        Ok(Fetched { dir: dir.map_err(|error| error.explain("Failed to expand subdir globs", what_failed))?, version })
    }

    fn versions(&self, host: &str, path: &str) -> Result<Option<Vec<(Version, String)>>> {
        self.versions.get(&format!("{host}/{path}"), || if_found(registry::versions(&self.network, host, path)))
    }

    /// A `host` block can map the same address to another registry, and a release may be a git checkout.
    fn build_release_key(&self, host: &str, path: &str, version: &Version) -> String {
        let services = self.settings.services.get(host).map(ToString::to_string).unwrap_or_default();
        format!("{host}/{path} {version}{services}{}", git::get_checkout_settings())
    }

    fn select(&self, order: &Order, host: &str, path: &str) -> Result<Version, Diagnostic> {
        let Order { name, constraints, .. } = *order;
        let pinned = constraints.exact().filter(|version| constraints.allows_loosely(version));
        if let Some(version) = pinned.filter(|version| self.cache.has(&self.build_release_key(host, path, version))) {
            return Ok(version.clone());
        }
        let listed = self.versions(host, path).map_err(|error| {
            error.explain(
                "Error accessing remote module registry",
                format!("The versions of \"{name}\" could not be listed"),
            )
        })?;
        let listed = listed.ok_or_else(|| {
            Diagnostic::error("Module not found")
                .detail(format!("The registry {host} has no module {path}, or does not show it without a token."))
        })?;
        let versions = || listed.iter().map(|(version, _)| version);
        let newest = versions().max().ok_or_else(|| {
            Diagnostic::error("Module has no versions").detail(format!("The registry {host} lists none for {path}."))
        })?;
        versions().filter(|version| constraints.allows_loosely(version)).max().cloned().ok_or_else(|| {
            Diagnostic::error("Unresolvable module version constraint")
                .detail(format!("No release of {path} meets the constraint of \"{name}\". The newest is {newest}."))
                .help("Change the version argument. A prerelease must be named exactly.")
        })
    }

    /// Gives the subdirectory that the registry says the module is in.
    fn release(&self, host: &str, path: &str, version: &Version, to: &Path, progress: &Progress) -> Result<String> {
        self.cache.provide(&self.build_release_key(host, path, version), to, |cached, into| {
            if cached.is_some() && !self.refresh {
                return Ok(None);
            }
            let listed = self.versions(host, path)?.into_iter().flatten().find(|(listed, _)| listed == version);
            let (_, spelling) = listed.ok_or_else(|| failed!("the registry no longer lists version {version}"))?;
            let (remote, subdir) = Remote::parse(&registry::location(&self.network, host, path, version, &spelling)?)?;
            self.download(&remote, None, into, progress, MAX_POINTERS)?;
            Ok(Some(subdir))
        })
    }

    fn remote(&self, remote: &Remote, to: &Path, progress: &Progress) -> Result<()> {
        if remote.kind() == "file" && http::archive_format(remote)?.is_none() {
            return Ok(files::link_dir(&local_path(remote)?, to)?);
        }
        let update = |cached: Option<&str>, into: &Path| self.download(remote, cached, into, progress, MAX_POINTERS);
        let checkout_settings = if remote.kind() == "git" { git::get_checkout_settings() } else { "" };
        self.cache.provide(&format!("{remote}{checkout_settings}"), to, update).map(drop)
    }

    /// Follows the contract of [`Cache::provide`] for its `update`.
    fn download(
        &self,
        remote: &Remote,
        cached: Option<&str>,
        into: &Path,
        progress: &Progress,
        pointers_left: usize,
    ) -> Result<Option<String>> {
        let downloader = &self.network.downloader;
        match (remote.kind(), http::archive_format(remote)?) {
            ("git", _) => return git::fetch(remote, cached, into),
            ("http" | "https", Some(format)) => {
                return http::fetch_archive(downloader, (remote, format), cached, into, progress);
            }
            ("http" | "https", None) => {
                let left = pointers_left.checked_sub(1).ok_or_else(|| failed!("its pages point on without end"))?;
                let (next, subdir) = Remote::parse(&http::follow_page(downloader, remote)?)?;
                let scratch = files::scratch_beside(into)?;
                let whole = scratch.path().join("package");
                self.download(&next, None, &whole, progress, left)?;
                move_subdir(&whole, &subdir, into)?;
            }
            ("file", Some(format)) => http::unpack(remote, format, &local_path(remote)?, into)?,
            ("file", None) => files::copy_tree(&local_path(remote)?, into)?,
            (other, _) => {
                return Err(failed!("{other} sources are not supported. Use a registry, git or an HTTP archive"));
            }
        }
        Ok(Some(String::new()))
    }
}

fn local_path(remote: &Remote) -> Result<PathBuf> {
    let path = url::Url::parse(&remote.url).ok().and_then(|url| url.to_file_path().ok());
    path.ok_or_else(|| failed!("a file source needs an absolute path"))
}

/// The one directory that a pattern names.
fn find_subdir(package: &Path, pattern: &str) -> Result<PathBuf> {
    if pattern.is_empty() {
        return Ok(package.to_owned());
    }
    let whole = format!("{}/{pattern}", glob::Pattern::escape(&package.to_string_lossy()));
    let matches =
        glob::glob(&whole).map_err(|error| failed!("\"{pattern}\" is not a valid pattern ({})", error.msg))?;
    // A wildcard after a dot also matches `..`.
    let climbs = |path: &Path| path.components().filter(|part| *part == Component::ParentDir).count();
    match &matches.flatten().filter(|path| path.is_dir() && climbs(path) == climbs(package)).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(failed!("the package has no directory \"{pattern}\"")),
        several => Err(failed!("\"{pattern}\" matches {} directories of the package", several.len())),
    }
}

/// A server chose both the package and the pattern, so a link in the one must not take a directory from elsewhere.
fn move_subdir(package: &Path, pattern: &str, to: &Path) -> Result<()> {
    let dir = fs_err::canonicalize(find_subdir(package, pattern)?)?;
    if !dir.starts_with(fs_err::canonicalize(package)?) {
        return Err(failed!("the subdirectory \"{pattern}\" is outside the package"));
    }
    Ok(fs_err::rename(dir, to)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_wildcard_nor_a_link_leads_out_of_a_package() {
        let root = tempfile::tempdir().unwrap();
        let [package, outside, to] = ["package", "outside", "to"].map(|name| root.path().join(name));
        fs_err::create_dir_all(package.join("inner")).unwrap();
        fs_err::create_dir(&outside).unwrap();
        fs_err::os::unix::fs::symlink(root.path(), package.join("link")).unwrap();
        assert!(find_subdir(&package, ".?/outside").is_err());
        assert!(move_subdir(&package, "link/outside", &to).is_err() && outside.is_dir());
        move_subdir(&package, "in*", &to).unwrap();
        assert!(to.is_dir() && !package.join("inner").exists());
    }
}
