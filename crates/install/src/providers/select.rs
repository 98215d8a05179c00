//! Chooses a provider's version, and explains why none fits.

use terrane_addr::ProviderSource;
use terrane_config::Version;
use terrane_diagnostics::Diagnostic;

use super::lock::Entry;
use super::origins::{Origin, Origins, searched};
use super::package::{Platform, Release};
use super::requirements::Requirement;
use crate::error::{Error, Result};
use crate::settings::Place;

const SUMMARY: &str = "Failed to query available provider packages";
const VERSIONS_SHOWN: usize = 5;

pub struct Selection<'a> {
    pub version: Version,
    /// Those that may have the version, in the order to try them.
    pub origins: Vec<Origin<'a>>,
    /// Whether an origin has just said that the version exists.
    pub is_listed: bool,
    pub warning: Option<Diagnostic>,
}

impl Selection<'_> {
    /// The first answer that `attempt` gives for an origin's release.
    pub fn first_found<T>(
        &self,
        name: &str,
        platform: &Platform,
        attempt: impl Fn(&Place, &Release) -> Result<Option<T>>,
    ) -> Result<T, Diagnostic> {
        let Selection { version, origins, .. } = self;
        for origin in origins {
            let release =
                Release { source: origin.source.clone(), version: version.clone(), platform: platform.clone() };
            if let Some(found) = attempt(origin.place, &release).map_err(|error| not_installed(&release, error))? {
                return Ok(found);
            }
        }
        let summary = if self.is_listed { "Incompatible provider version" } else { SUMMARY };
        let detail = format!("{name} {version} has no package for {platform}. {}", searched(origins));
        Err(Diagnostic::error(summary).detail(detail))
    }
}

pub fn not_installed(release: &Release, error: Error) -> Diagnostic {
    error.explain("Failed to install provider", format!("{release} was not installed"))
}

/// The locked version, unless `upgrade` is set or there is none: then the newest that every constraint allows.
pub fn select<'a>(
    origins: &'a Origins,
    requirement: &Requirement,
    locked: Option<&Entry>,
    upgrade: bool,
) -> Result<Selection<'a>, Diagnostic> {
    let source = locked.map_or(&requirement.source, |entry| &entry.source);
    let candidates = origins.of(source, locked.is_some() || requirement.names_host);
    if let Some(Entry { version, .. }) = locked.filter(|_| !upgrade) {
        if !requirement.constraints.allows(version) {
            let problem = format!("The lock file selects {} {version}, which a constraint rules out.", source.short());
            return Err(conflict(requirement, problem, Some(version))
                .help("Run \"terrane init -upgrade\" to select another version."));
        }
        return Ok(Selection { version: version.clone(), origins: candidates, is_listed: false, warning: None });
    }
    let mut notices = Vec::new();
    let offers = candidates.iter().map(|origin| origins.versions(origin, &mut notices));
    let offers: Vec<Vec<Version>> = offers
        .collect::<Result<_, _>>()
        .map_err(|error| error.explain(SUMMARY, format!("The versions of {} could not be listed", source.short())))?;
    let Some(version) =
        offers.iter().flatten().filter(|version| requirement.constraints.allows(version)).max().cloned()
    else {
        return Err(nothing_fits(requirement, &candidates, offers.concat()));
    };
    let having = candidates.into_iter().zip(offers).filter(|(_, versions)| versions.contains(&version));
    let origins = having.map(|(origin, _)| origin).collect();
    Ok(Selection { version, origins, is_listed: true, warning: registry_warning(source, &notices) })
}

fn registry_warning(source: &ProviderSource, notices: &[String]) -> Option<Diagnostic> {
    let detail = format!("The registry says of {}:\n{}", source.short(), notices.join("\n"));
    (!notices.is_empty()).then(|| Diagnostic::warning("Additional provider information from registry").detail(detail))
}

fn nothing_fits(requirement: &Requirement, origins: &[Origin], mut available: Vec<Version>) -> Diagnostic {
    let name = requirement.source.short();
    if available.is_empty() {
        let users = requirement.users();
        let help = "Each module that uses a provider outside the hashicorp namespace must give its source in \
                    required_providers.";
        return Diagnostic::error(SUMMARY)
            .detail(format!("The provider {name}, which {users} needs, was not found. {}", searched(origins)))
            .maybe_help((requirement.source.namespace == "hashicorp" && !origins.is_empty()).then(|| help.into()));
    }
    available.sort_by(|a, b| b.cmp(a));
    available.dedup();
    let newest: Vec<String> = available.iter().take(VERSIONS_SHOWN).map(Version::to_string).collect();
    let problem = format!("No version of {name} meets every constraint. The newest are {}.", newest.join(", "));
    conflict(requirement, problem, None)
        .help("Loosen a constraint or update the module that has it. A prerelease must be named exactly.")
}

fn conflict(requirement: &Requirement, problem: String, version: Option<&Version>) -> Diagnostic {
    Diagnostic::error(SUMMARY).detail(format!("{problem}{}", requirement.list_constraints(version)))
}
