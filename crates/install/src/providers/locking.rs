//! `providers lock`: adds each platform's hashes to the lock file, and installs nothing.

use std::path::PathBuf;

use terrane_addr::ProviderSource;
use terrane_diagnostics::{Diagnostic, Diagnostics};

use super::fetch::Fetch;
use super::lock::{Entry, Lock, LockChange};
use super::origins::Origins;
use super::package::{Hashes, Platform};
use super::requirements::{Requirement, Requirements};
use super::select::select;
use crate::error::{Error, all_or_errors};
use crate::parallel::{self, Progress};
use crate::settings::{Place, Settings};

#[derive(Debug, Default)]
pub struct LockOptions {
    /// This platform if there are none.
    pub platforms: Vec<Platform>,
    /// Every required provider if there are none.
    pub providers: Vec<ProviderSource>,
    pub filesystem_mirror: Option<PathBuf>,
    pub network_mirror: Option<String>,
    pub use_plugin_cache: bool,
}

pub fn lock_providers(
    settings: &Settings,
    requirements: &Requirements,
    options: &LockOptions,
    say: &mut dyn FnMut(&str),
) -> Result<LockChange, Diagnostics> {
    if let Some(stranger) = options.providers.iter().find(|source| !requirements.contains(source)) {
        let detail = format!("The configuration does not need {}.", stranger.short());
        return Err(Diagnostic::error("Invalid provider argument").detail(detail).into());
    }
    let mirror = options.filesystem_mirror.clone().map(Place::Directory);
    let mirror = mirror.or(options.network_mirror.clone().map(Place::NetworkMirror));
    let origins = Origins::only(settings, [mirror.unwrap_or(Place::Direct)]);
    let before = Lock::read()?;
    let mut wanted = requirements.to_install(settings)?;
    wanted.retain(|requirement| options.providers.is_empty() || options.providers.contains(&requirement.source));
    let entries = parallel::map(&wanted, say, |requirement, progress| {
        lock_one(&origins, requirement, before.get(&requirement.source), options, progress).map_err(|mut error| {
            error.summary = "Could not retrieve providers for locking".into();
            error
        })
    });
    let mut lock = before.clone();
    lock.retain(|source| requirements.contains(source));
    all_or_errors(entries)?.into_iter().for_each(|entry| lock.insert(entry));
    Ok(lock.save_if_changed(&before)?)
}

fn lock_one(
    origins: &Origins,
    requirement: &Requirement,
    locked: Option<&Entry>,
    options: &LockOptions,
    progress: &Progress,
) -> Result<Entry, Diagnostic> {
    let selection = select(origins, requirement, locked, false)?;
    let (name, version) = (requirement.source.short(), &selection.version);
    let scratch = tempfile::tempdir()
        .map_err(|error| Error::from(error).explain("Could not create temporary directory", "Nothing was fetched"))?;
    let use_plugin_cache = options.use_plugin_cache;
    // The lock file cannot yet vouch for a platform that is being added to it.
    let fetch = Fetch { origins, progress, locked: &Hashes::new(), use_plugin_cache, own_dir: scratch.path() };
    let mut source = locked.map(|entry| entry.source.clone());
    let mut hashes = locked.map(|entry| entry.hashes.clone()).unwrap_or_default();
    for platform in &Platform::or_current(&options.platforms) {
        progress.say(format!("- Fetching {name} {version} for {platform}..."));
        let fetched = selection.first_found(&name, platform, |place, release| fetch.obtain(place, release))?;
        let assurance = fetched.assurance.as_deref().unwrap_or("from the plugin cache");
        progress.say(format!("- Retrieved {name} {version} for {platform} ({assurance})"));
        source.get_or_insert(fetched.release.source);
        hashes.extend(fetched.vouched);
        hashes.insert(fetched.unpacked.content_hash);
    }
    let source = source.unwrap_or_else(|| requirement.source.clone());
    Ok(Entry { source, version: version.clone(), constraints: requirement.constraints.to_string(), hashes })
}
