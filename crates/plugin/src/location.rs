//! The location of a provider: a package on disk, or the endpoint of a running process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use terrane_addr::ProviderSource;
use terrane_cache::Cache;
use terrane_diagnostics::Diagnostic;

use crate::Endpoint;
use crate::grpc::Address;
use crate::wire::Protocol;

#[derive(Clone, Debug)]
pub enum Location {
    Package {
        /// Its directory is the package.
        executable: PathBuf,
        /// The hashes in the lock file; an empty list accepts any package. `None` is for a development
        /// override, which is neither checked nor cached.
        hashes: Option<Vec<String>>,
    },
    /// Started by another program, such as a debugger, and never terminated.
    Reattach(Endpoint),
}

impl Location {
    /// Reads the value of `TF_REATTACH_PROVIDERS`.
    pub fn parse_reattach(json: &str) -> Result<BTreeMap<ProviderSource, Location>, Diagnostic> {
        let invalid = |reason: String| Diagnostic::error("Invalid format for TF_REATTACH_PROVIDERS").detail(reason);
        let entries: BTreeMap<String, Reattach> = serde_json::from_str(json)
            .map_err(|error| invalid(format!("It is not the JSON that a provider prints in debug mode: {error}.")))?;
        let entry = |(name, entry): (String, Reattach)| {
            // Providers older than protocol 6 report no version.
            let protocol = Protocol::from_number(if entry.protocol_version == 0 { 5 } else { entry.protocol_version });
            let (protocol, address) =
                protocol.zip(Address::new(&entry.addr.network, &entry.addr.string)).ok_or_else(|| {
                    invalid(format!("The entry for {name} needs protocol 5 or 6, on the network \"unix\" or \"tcp\"."))
                })?;
            Ok((ProviderSource::parse(&name)?, Location::Reattach(Endpoint { protocol, address })))
        };
        entries.into_iter().map(entry).collect()
    }

    /// Checks a package against the lock file, and returns the hash under which its schema is cached.
    pub(crate) fn verify(&self, source: &ProviderSource, cache: &Cache) -> Result<Option<String>, Diagnostic> {
        let Location::Package { executable, hashes: Some(accepted) } = self else { return Ok(None) };
        let directory = executable.parent().unwrap_or(Path::new("."));
        let hash = cache
            .compute_package_hash(directory)
            .map_err(|error| build_not_installed_error(source, &format!("cannot be read: {error}")))?;
        if accepted.is_empty() || accepted.contains(&hash) {
            return Ok(Some(hash));
        }
        let reason = format!("in `{}` has the checksum {hash}, which the lock file does not list", directory.display());
        Err(build_not_installed_error(source, &format!("{reason}, so it was not run")))
    }
}

pub fn build_not_installed_error(source: &ProviderSource, reason: &str) -> Diagnostic {
    Diagnostic::error("Required plugins are not installed")
        .detail(format!("The package of provider {source} {reason}."))
        .help("Run `terrane init` to install it.")
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reattach {
    #[serde(default)]
    protocol_version: u64,
    addr: ReattachAddress,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReattachAddress {
    network: String,
    string: String,
}
