//! What `init` does for providers: select, install into the data directory, and bring the lock file up to date.

use std::path::PathBuf;

use terrane_addr::ProviderSource;
use terrane_diagnostics::{Diagnostic, Diagnostics};

use super::fetch::{Fetch, Fetched};
use super::lock::{Entry, LOCK_FILE, Lock, LockChange};
use super::origins::Origins;
use super::package::{Hashes, Platform, Release, content_hash};
use super::requirements::{Requirement, Requirements};
use super::select::{Selection, not_installed, select};
use crate::error::{Error, Result};
use crate::files;
use crate::parallel::{self, Progress};
use crate::settings::Settings;

#[derive(Debug, Default)]
pub struct ProviderOptions {
    pub upgrade: bool,
    /// `-lockfile=readonly`
    pub readonly: bool,
    /// If there are none, those of an earlier run apply. A single empty path forgets them.
    pub plugin_dirs: Vec<PathBuf>,
}

pub fn install_providers(
    settings: &Settings,
    requirements: &Requirements,
    options: &ProviderOptions,
    say: &mut dyn FnMut(&str),
) -> (LockChange, Diagnostics) {
    let mut diagnostics: Diagnostics = super::installed::override_warning(settings).into_iter().collect();
    let outcome = install_all(settings, requirements, options, say, &mut diagnostics);
    (diagnostics.take(outcome).unwrap_or(LockChange::Unchanged), diagnostics)
}

fn install_all(
    settings: &Settings,
    requirements: &Requirements,
    options: &ProviderOptions,
    say: &mut dyn FnMut(&str),
    diagnostics: &mut Diagnostics,
) -> Result<LockChange, Diagnostics> {
    let before = Lock::read()?;
    let plugin_dirs = remembered_plugin_dirs(settings, &options.plugin_dirs)
        .map_err(|error| error.explain("Failed to use -plugin-dir", "The list of plugin directories is unusable"))?;
    let origins = Origins::configured(settings, plugin_dirs);
    let wanted = requirements.to_install(settings)?;
    if settings.is_incomplete && !wanted.is_empty() && options.plugin_dirs.is_empty() {
        let detail = "No provider was installed, because the file that could not be read may restrict their origin.";
        return Err(Diagnostic::error("Invalid CLI configuration").detail(detail).into());
    }
    if requirements.contains(&ProviderSource::builtin()) {
        say("- terraform.io/builtin/terraform is built in to Terrane");
    }
    for requirement in &wanted {
        say(&announcement(requirement, before.get(&requirement.source).is_some() && !options.upgrade));
    }
    let outcomes = parallel::map(&wanted, say, |requirement, progress| {
        let locked = before.get(&requirement.source);
        let selection = select(&origins, requirement, locked, options.upgrade)?;
        let installed = install(&origins, requirement, locked, &selection, progress)?;
        Ok::<_, Diagnostic>((installed, selection.warning))
    });
    let mut lock = before.clone();
    lock.retain(|source| requirements.contains(source));
    let mut incomplete = Vec::new();
    for outcome in outcomes {
        let Some((entry, warning)) = diagnostics.take(outcome) else { continue };
        diagnostics.extend(warning);
        if entry.hashes.len() == 1 && before.get(&entry.source).is_none_or(|old| old.hashes != entry.hashes) {
            incomplete.push(entry.source.short());
        }
        lock.insert(entry);
    }
    if diagnostics.has_errors() {
        return Ok(LockChange::Unchanged);
    }
    if options.readonly {
        diagnostics.extend(readonly_objection(&before, &lock));
        return Ok(LockChange::Unchanged);
    }
    diagnostics.extend(incomplete_warning(&incomplete));
    Ok(lock.save_if_changed(&before)?)
}

fn announcement(requirement: &Requirement, is_locked: bool) -> String {
    let name = requirement.source.short();
    match requirement.constraints.to_string().as_str() {
        _ if is_locked => format!("- Reusing previous version of {name} from the dependency lock file"),
        "" => format!("- Finding latest version of {name}..."),
        constraints => format!("- Finding {name} versions matching \"{constraints}\"..."),
    }
}

fn install(
    origins: &Origins,
    requirement: &Requirement,
    locked: Option<&Entry>,
    selection: &Selection,
    progress: &Progress,
) -> Result<Entry, Diagnostic> {
    let root = origins.settings.providers_dir();
    let source = locked.map_or(&requirement.source, |entry| &entry.source).clone();
    let mut release = Release { source, version: selection.version.clone(), platform: Platform::current() };
    let same_version = locked.filter(|entry| entry.version == release.version);
    let known = same_version.map(Entry::usable_hashes).unwrap_or_default();
    let is_intact = |_: &&Entry| content_hash(&release.dir_in(&root)).is_ok_and(|hash| known.contains(&hash));
    if let Some(entry) = same_version.filter(is_intact) {
        progress.say(format!("- Using previously-installed {release}"));
        return Ok(entry.clone());
    }
    progress.say(format!("- Installing {release}..."));
    let fetch = Fetch { origins, progress, locked: &known, use_plugin_cache: true, own_dir: &root };
    let fetched =
        selection.first_found(&release.source.short(), &release.platform, |place, found| fetch.obtain(place, found))?;
    if locked.is_none() {
        release.source = fetched.release.source.clone();
    }
    link(origins.settings, &fetched, &release).map_err(|error| not_installed(&release, error))?;
    progress.say(match &fetched.assurance {
        Some(assurance) => format!("- Installed {release} ({assurance})"),
        None => format!("- Using {release} from the shared cache directory"),
    });
    let mut hashes: Hashes = same_version.map(|entry| entry.hashes.clone()).unwrap_or_default();
    hashes.extend(fetched.vouched);
    hashes.insert(fetched.unpacked.content_hash);
    Ok(Entry {
        source: release.source,
        version: release.version,
        constraints: requirement.constraints.to_string(),
        hashes,
    })
}

fn link(settings: &Settings, fetched: &Fetched, release: &Release) -> Result<()> {
    let dir = &fetched.unpacked.dir;
    let in_plugin_cache = settings.plugin_cache_dir.as_ref().map(|root| release.dir_in(root));
    if let Some(entry) = in_plugin_cache.filter(|entry| !entry.exists()) {
        // The peers list a mirror's unpacked package in that cache too. Nothing here depends on the entry.
        let _ = files::link_dir(dir, &entry);
    }
    Ok(files::link_dir(dir, &release.dir_in(&settings.providers_dir()))?)
}

fn remembered_plugin_dirs(settings: &Settings, given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let path = settings.data_dir.join("plugin_path");
    let invalid = |error| Error::with_context(path.display(), error);
    match given {
        [] => {
            files::read_if_present(&path)?.map_or(Ok(Vec::new()), |text| serde_json::from_str(&text).map_err(invalid))
        }
        [only] if only.as_os_str().is_empty() => files::remove(&path).map(|()| Vec::new()).map_err(Error::from),
        _ => {
            files::replace(&path, &serde_json::to_string_pretty(given).map_err(invalid)?, 0o644)?;
            Ok(given.to_vec())
        }
    }
}

fn readonly_objection(before: &Lock, after: &Lock) -> Option<Diagnostic> {
    let (diagnostic, what) = match after.has_same_providers(before) {
        false => (Diagnostic::error("Provider dependency changes detected"), "Other providers are required than"),
        true if after.has_same_selections(before) => return None,
        true => (Diagnostic::warning("Provider lock file not updated"), "More checksums are known than"),
    };
    let detail = format!("{what} {LOCK_FILE} lists, and -lockfile=readonly forbids changing it.");
    Some(diagnostic.detail(detail).help("Run \"terrane init\" without that option, and commit the result."))
}

fn incomplete_warning(providers: &[String]) -> Option<Diagnostic> {
    let (names, platform) = (providers.join(", "), Platform::current());
    let warning = Diagnostic::warning("Incomplete lock file information for providers")
        .detail(format!("The lock file has only the {platform} checksum of {names}, so init will fail elsewhere."))
        .help("To add a platform, run \"terrane providers lock -platform=OS_ARCH\".");
    (!providers.is_empty()).then_some(warning)
}
