//! One build of a provider: its name, where it is, and the hashes that identify it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use terrane_addr::ProviderSource;
use terrane_config::Version;
use url::Url;

use crate::error::{Result, failed};
use crate::files;

/// `h1:` hashes cover the files of a package, and `zh:` hashes its zip archive.
pub type Hashes = BTreeSet<String>;

pub fn is_known_scheme(hash: &str) -> bool {
    hash.starts_with("h1:") || hash.starts_with("zh:")
}

pub fn content_hash(dir: &Path) -> Result<String> {
    Ok(terrane_cache::Cache::of_user().compute_package_hash(dir)?)
}

pub fn archive_hash(archive: &Path) -> Result<String> {
    Ok(format!("zh:{}", files::digest::<sha2::Sha256>(fs_err::File::open(archive)?)?))
}

/// An operating system and an architecture, by Go's names for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    pub(crate) os: String,
    pub(crate) arch: String,
}

impl Platform {
    pub fn current() -> Platform {
        let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            other => other,
        };
        Platform { os: os.into(), arch: arch.into() }
    }

    pub(crate) fn or_current(platforms: &[Platform]) -> Vec<Platform> {
        if platforms.is_empty() { vec![Platform::current()] } else { platforms.to_vec() }
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Platform, String> {
        let is_word = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
        match text.split_once('_') {
            Some((os, arch)) if is_word(os) && is_word(arch) => Ok(Platform { os: os.into(), arch: arch.into() }),
            _ => Err(format!("\"{text}\" is not a platform such as linux_amd64.")),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os, self.arch)
    }
}

#[derive(Clone, Debug)]
pub struct Release {
    pub source: ProviderSource,
    pub version: Version,
    pub platform: Platform,
}

impl Release {
    /// Its directory in the unpacked layout, which mirrors, caches and `.terraform/providers` share.
    pub fn dir_in(&self, root: &Path) -> PathBuf {
        root.join(format!("{}/{}/{}", self.source, self.version, self.platform))
    }

    pub fn archive_name(&self) -> String {
        format!("terraform-provider-{}_{}_{}.zip", self.source.name, self.version, self.platform)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", self.source.short(), self.version)
    }
}

pub enum Location {
    Unpacked(PathBuf),
    Archive(PathBuf),
    Url(Url),
}

/// What a registry or a mirror says of a release.
pub struct Package {
    pub location: Location,
    /// The package must match one of these, if there are any.
    pub expected: Hashes,
    /// For the lock file, once the package has matched. They may be of other platforms.
    pub vouched: Hashes,
    /// How far the package can be trusted, as the progress line puts it.
    pub assurance: String,
}

impl Package {
    pub fn unauthenticated(location: Location) -> Package {
        Package { location, expected: Hashes::new(), vouched: Hashes::new(), assurance: "unauthenticated".into() }
    }
}

pub fn executable_in(dir: &Path, source: &ProviderSource) -> Result<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    let mut paths = files::names(dir).into_iter().filter(|name| name.starts_with(&prefix)).map(|name| dir.join(name));
    paths
        .find(|path| path.is_file())
        .ok_or_else(|| failed!("the package has no program whose name starts with {prefix}"))
}
