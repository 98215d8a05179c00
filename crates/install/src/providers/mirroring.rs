//! `providers mirror`: saves each provider's archives in the packed layout, with a network mirror's indexes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use terrane_diagnostics::Diagnostics;

use super::directory;
use super::fetch::Fetch;
use super::lock::Lock;
use super::network_mirror::{Archive, Archives};
use super::origins::Origins;
use super::package::{Hashes, Platform, Release};
use super::requirements::Requirements;
use super::select::select;
use crate::error::{Result, all_or_errors};
use crate::settings::{Place, Settings};
use crate::{files, parallel};

#[derive(Debug)]
pub struct MirrorOptions {
    /// This platform if there are none.
    pub platforms: Vec<Platform>,
    pub dir: PathBuf,
    pub use_lock_file: bool,
}

pub fn mirror_providers(
    settings: &Settings,
    requirements: &Requirements,
    options: &MirrorOptions,
    say: &mut dyn FnMut(&str),
) -> Result<(), Diagnostics> {
    let lock = if options.use_lock_file { Lock::read()? } else { Lock::default() };
    let origins = Origins::only(settings, [Place::Direct]);
    let outcomes = parallel::map(&requirements.to_install(settings)?, say, |requirement, progress| {
        let name = requirement.source.short();
        progress.say(format!("- Mirroring {name}..."));
        let selection = select(&origins, requirement, lock.get(&requirement.source), false)?;
        let own_dir = &options.dir;
        let fetch = Fetch { origins: &origins, progress, locked: &Hashes::new(), use_plugin_cache: false, own_dir };
        let mirror = |place: &Place, release: &Release| mirror_one(&fetch, place, release);
        Platform::or_current(&options.platforms)
            .iter()
            .try_for_each(|platform| selection.first_found(&name, platform, mirror))
    });
    all_or_errors(outcomes).map(drop)
}

fn mirror_one(fetch: &Fetch, place: &Place, release: &Release) -> Result<Option<()>> {
    let Some(package) = fetch.origins.package(place, release)? else { return Ok(None) };
    let (dir, name) = (fetch.own_dir.join(release.source.to_string()), release.archive_name());
    let scratch = files::scratch_beside(&dir.join(&name))?;
    let unpacked = fetch.stage(&package, release, scratch.path())?;
    fs_err::rename(scratch.path().join(&name), dir.join(&name))?;

    let path = dir.join(format!("{}.json", release.version));
    let earlier = files::read_if_present(&path)?.and_then(|text| serde_json::from_str(&text).ok());
    let mut listing: Archives = earlier.unwrap_or_default();
    let archive = Archive { hashes: Some(Hashes::from([unpacked.content_hash])), url: name };
    listing.archives.get_or_insert_default().insert(release.platform.to_string(), archive);
    write_json(&path, &listing)?;
    let versions = directory::versions(fetch.own_dir, &release.source);
    let versions: BTreeMap<_, _> = versions.iter().map(|version| (version.to_string(), json!({}))).collect();
    write_json(&dir.join("index.json"), &json!({ "versions": versions }))?;
    fetch.progress.say(format!("  - Saved {release} for {} ({})", release.platform, package.assurance));
    Ok(Some(()))
}

fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(std::io::Error::from)?;
    Ok(files::replace(path, &text, 0o644)?)
}
