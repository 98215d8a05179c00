//! Gets one release onto the disk, from a cache if it can, and accepts it only if its hashes are right.

use std::path::Path;

use super::origins::Origins;
use super::package::{Hashes, Location, Package, Release, archive_hash, executable_in};
use super::store::{Store, Unpacked};
use crate::archive::{self, Format};
use crate::error::{Result, failed};
use crate::parallel::Progress;
use crate::settings::Place;

pub struct Fetch<'a> {
    pub origins: &'a Origins<'a>,
    pub progress: &'a Progress,
    /// The package must match one of these, if there are any.
    pub locked: &'a Hashes,
    pub use_plugin_cache: bool,
    /// Where to unpack if there is no cache.
    pub own_dir: &'a Path,
}

pub struct Fetched {
    /// With the host that was really used.
    pub release: Release,
    pub unpacked: Unpacked,
    /// What the origin vouches for, beyond the content's own hash.
    pub vouched: Hashes,
    /// `None` if it came from a cache and no origin was asked.
    pub assurance: Option<String>,
}

impl Fetch<'_> {
    /// `None` if the place does not have the release.
    pub fn obtain(&self, place: &Place, release: &Release) -> Result<Option<Fetched>> {
        let is_remote = !matches!(place, Place::Directory(_));
        let has_plugin_cache = self.use_plugin_cache && self.origins.settings.plugin_cache_dir.is_some();
        if let Some(unpacked) = (is_remote || has_plugin_cache).then(|| self.cached(release)).flatten() {
            return Ok(Some(Fetched { release: release.clone(), unpacked, vouched: Hashes::new(), assurance: None }));
        }
        let Some(package) = self.origins.package(place, release)? else { return Ok(None) };
        let unpacked = match &package.location {
            Location::Unpacked(dir) => self.accept(Unpacked::at(dir.clone(), None)?, &package, release)?,
            _ => self.unpack(&package, release)?,
        };
        let mut vouched = package.vouched;
        vouched.extend(unpacked.archive_hash.clone().filter(|hash| package.expected.contains(hash)));
        Ok(Some(Fetched { release: release.clone(), unpacked, vouched, assurance: Some(package.assurance) }))
    }

    fn store(&self, release: &Release) -> Store {
        Store::open(self.origins.settings, release, self.use_plugin_cache, self.own_dir)
    }

    /// A package that can be used without asking anyone.
    fn cached(&self, release: &Release) -> Option<Unpacked> {
        let settings = self.origins.settings;
        if !self.locked.is_empty() {
            return self.store(release).find(self.locked);
        }
        let root =
            settings.plugin_cache_dir.as_ref().filter(|_| self.use_plugin_cache && settings.trust_plugin_cache)?;
        Unpacked::at(release.dir_in(root), None).ok()
    }

    fn unpack(&self, package: &Package, release: &Release) -> Result<Unpacked> {
        let store = self.store(release);
        let own_hashes = match &package.location {
            Location::Archive(path) => Hashes::from([archive_hash(path)?]),
            _ => package.expected.clone(),
        };
        if let Some(found) = store.find(&own_hashes) {
            return self.accept(found, package, release);
        }
        let scratch = store.scratch()?;
        store.keep(self.stage(package, release, scratch.path())?)
    }

    /// Leaves a download in `scratch` under the name of the release's archive, and the checked content beside it.
    pub fn stage(&self, package: &Package, release: &Release, scratch: &Path) -> Result<Unpacked> {
        let download = scratch.join(release.archive_name());
        let archive = match &package.location {
            Location::Url(url) => {
                self.origins.network.download(url, &download, &release.to_string(), self.progress)?;
                &download
            }
            Location::Archive(path) | Location::Unpacked(path) => path,
        };
        let hash = archive_hash(archive)?;
        // An archive that can already be told to be wrong is not even opened.
        if package.expected.iter().all(|hash| hash.starts_with("zh:")) {
            check_published(package, package.expected.contains(&hash), &hash)?;
        }
        let dir = scratch.join("content");
        archive::unpack(archive, Format::Zip, &dir)?;
        self.accept(Unpacked::at(dir, Some(hash))?, package, release)
    }

    fn accept(&self, unpacked: Unpacked, package: &Package, release: &Release) -> Result<Unpacked> {
        check_published(package, unpacked.matches(&package.expected), &unpacked.content_hash)?;
        if !self.locked.is_empty() && !unpacked.matches(self.locked) {
            return Err(failed!(
                "its checksum is {}, which is none of those in the lock file. Either the package has been changed, \
                 or the lock file was made on another platform: if so, add this one with \
                 \"terrane providers lock -platform={}\"",
                unpacked.content_hash,
                release.platform
            ));
        }
        executable_in(&unpacked.dir, &release.source)?;
        Ok(unpacked)
    }
}

fn check_published(package: &Package, matches: bool, actual: &str) -> Result<()> {
    match package.expected.first().filter(|_| !matches) {
        Some(expected) => Err(failed!("the download's checksum is {actual}, but {expected} was published for it")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use terrane_addr::ProviderSource;

    use super::*;
    use crate::archive::tests::write_zip;
    use crate::providers::Platform;
    use crate::settings::Settings;

    /// Publishes `content` in a packed mirror, and fetches it through the cache in `root`.
    fn publish_and_fetch(root: &Path, content: &str, locked: &Hashes) -> Result<Unpacked> {
        let source = ProviderSource::parse("example.com/acme/widget").unwrap();
        let release = Release { source, version: "1.0.0".parse().unwrap(), platform: Platform::current() };
        let archive = root.join("mirror/example.com/acme/widget").join(release.archive_name());
        write_zip(&archive, &[("terraform-provider-widget", content)]);
        let settings = Settings { cache_dir: Some(root.join("cache")), ..Settings::default() };
        let (origins, place) = (&Origins::only(&settings, []), Place::Directory(root.join("mirror")));
        let mut fetched = crate::parallel::map(&[release], &mut |_| {}, |release, progress| {
            Fetch { origins, progress, locked, use_plugin_cache: true, own_dir: root }.obtain(&place, release)
        });
        fetched.remove(0).map(|fetched| fetched.unwrap().unpacked)
    }

    #[test]
    fn two_builds_of_one_release_do_not_displace_each_other() {
        let root = tempfile::tempdir().unwrap();
        let fetched = ["a", "b", "a"].map(|content| publish_and_fetch(root.path(), content, &Hashes::new()).unwrap());
        let read =
            |unpacked: &Unpacked| fs_err::read_to_string(unpacked.dir.join("terraform-provider-widget")).unwrap();
        assert_eq!(fetched.each_ref().map(read), ["a", "b", "a"]);
        assert_eq!(fetched[0].dir, fetched[2].dir);
    }

    #[test]
    fn either_kind_of_locked_hash_admits_its_own_build_only() {
        let root = tempfile::tempdir().unwrap();
        let first = publish_and_fetch(root.path(), "a", &Hashes::new()).unwrap();
        for hash in [first.content_hash, first.archive_hash.unwrap()] {
            let locked = Hashes::from([hash]);
            assert!(publish_and_fetch(root.path(), "b", &locked).is_err());
            assert!(publish_and_fetch(root.path(), "a", &locked).is_ok());
        }
    }
}
