//! The shared cache of module packages.
//!
//! A working directory gets files of its own, which are clones where the file system can make them. Modules write into
//! `path.module` and people edit them there, so a link would let one directory change another's plan.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};
use terrane_sys::files::create_private_directories;

use crate::error::Result;
use crate::files;
use crate::settings::Settings;

const SHARED: &str = "modules-v1";

pub struct Cache {
    root: PathBuf,
    /// Stands in for a shared cache that is turned off or cannot be written.
    _scratch: Option<tempfile::TempDir>,
    /// The keys that this run has already brought up to date.
    current: Mutex<BTreeSet<String>>,
}

impl Cache {
    pub fn open(settings: &Settings) -> io::Result<Cache> {
        // Private modules, and the credentials in their git remotes, are for this user alone.
        let is_usable =
            |root: &PathBuf| create_private_directories(root).and_then(|()| tempfile::tempfile_in(root)).is_ok();
        let (root, _scratch) = match settings.cache_dir.as_ref().map(|dir| dir.join(SHARED)).filter(is_usable) {
            Some(root) => (root, None),
            None => {
                let scratch = files::scratch_beside(&settings.data_dir.join(SHARED))?;
                (std::path::absolute(scratch.path())?, Some(scratch))
            }
        };
        Ok(Cache { root, _scratch, current: Mutex::default() })
    }

    fn entry(&self, key: &str) -> PathBuf {
        self.root.join(hex::encode(Sha256::digest(key)))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_dir()
    }

    /// Puts the package known by `key` at `destination`, and gives the note that is kept with it.
    ///
    /// `update` gets the note of the cached package, if there is one, and a free path. It gives `None` if that package
    /// is still right, and otherwise fetches to the path and gives a new note. The receipt is written last and covers
    /// the files, so a package that a killed run left half replaced is fetched again.
    pub fn provide(
        &self,
        key: &str,
        destination: &Path,
        update: impl FnOnce(Option<&str>, &Path) -> Result<Option<String>>,
    ) -> Result<String> {
        let entry = self.entry(key);
        let _turn = files::lock(&entry.with_extension("lock"))?;
        let receipt = std::fs::read_to_string(entry.with_extension("receipt")).unwrap_or_default();
        let mut note = fingerprint(&entry).ok().and_then(|print| receipt.strip_prefix(&print)).map(String::from);
        let current = || self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if note.is_none() || !current().contains(key) {
            let scratch = files::sole_scratch_beside(&entry)?;
            let staged = scratch.path().join("package");
            if let Some(new) = update(note.as_deref(), &staged)? {
                files::move_over(&staged, &entry)?;
                files::replace(&entry.with_extension("receipt"), &(fingerprint(&entry)? + &new), 0o600)?;
                note = Some(new);
            }
            current().insert(key.to_owned());
        }
        files::remove(destination)?;
        files::copy_tree(&entry, destination)?;
        Ok(note.unwrap_or_default())
    }
}

/// Changes when a file is added, lost or written to.
fn fingerprint(root: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    for entry in files::walk(root) {
        let entry = entry?;
        hasher.update(entry.file_name().as_encoded_bytes());
        if !entry.file_type().is_dir() {
            let metadata = entry.metadata()?;
            let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            hasher.update(format!("/{} {}.{}/", metadata.len(), modified.as_secs(), modified.subsec_nanos()));
        }
    }
    Ok(hex::encode(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_fetched_again_only_if_the_cache_was_damaged() {
        let dir = tempfile::tempdir().unwrap();
        let settings = Settings { cache_dir: Some(dir.path().into()), ..Settings::default() };
        let install = |name: &str| {
            let update = |cached: Option<&str>, path: &Path| {
                files::replace(&path.join("main.tf"), name, 0o644)?;
                Ok(cached.is_none().then(|| "note".into()))
            };
            let note = Cache::open(&settings).unwrap().provide("key", &dir.path().join(name), update).unwrap();
            assert_eq!(note, "note");
            fs_err::read_to_string(dir.path().join(name).join("main.tf")).unwrap()
        };
        assert_eq!(install("first"), "first");
        fs_err::write(dir.path().join("first/main.tf"), "edited in place").unwrap();
        assert_eq!(install("second"), "first");
        let entry = Cache::open(&settings).unwrap().entry("key");
        fs_err::write(entry.join("main.tf"), "damaged").unwrap();
        assert_eq!(install("third"), "third");
    }
}
