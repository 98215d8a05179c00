//! The `h1:` hash of a provider package, with cached digests for its large files.

use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fs_err::File;
use sha2::{Digest, Sha256};
use terrane_sys::files::{FileId, get_change_time, get_modification_time};

use crate::Cache;

const SUBDIRECTORY: &str = "hashes-v1";

/// Hashing a file of at most one chunk is as fast as a cache lookup.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

/// The resolution of file timestamps. Two writes within one tick can have equal timestamps.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// The same on file systems that store whole seconds, such as FAT, HFS+ and some network mounts.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

impl Cache {
    /// Returns the lock file hash for the unpacked package in `directory`. A file is read again only when its device,
    /// inode, size, mtime or ctime has changed, so renaming or linking to `directory` keeps the cache entries valid.
    pub fn compute_package_hash(&self, directory: &Path) -> io::Result<String> {
        let mut listing = Sha256::new();
        for name in list_files(directory)? {
            listing.update(hex::encode(self.compute_file_digest(&directory.join(&name))?));
            listing.update("  ");
            listing.update(name.as_os_str().as_encoded_bytes());
            listing.update("\n");
        }
        Ok(format!("h1:{}", BASE64_STANDARD.encode(listing.finalize())))
    }

    fn compute_file_digest(&self, path: &Path) -> io::Result<Vec<u8>> {
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other(format!("`{}` is not a regular file", path.display())));
        }
        if metadata.len() <= CHUNK_BYTES as u64 {
            return Ok(Sha256::digest(fs_err::read(path)?).to_vec());
        }
        let (name, version) = compute_cache_key(&metadata);
        let entry = self.read(SUBDIRECTORY, &name);
        if let Some(digest) = entry.as_ref().and_then(|entry| entry.strip_prefix(version.as_bytes())) {
            return Ok(digest.to_vec());
        }
        let is_version_final = wait_for_next_tick(&metadata);
        let file = File::open(path)?;
        let digest = digest_while_reading(&file)?;
        let (name_after, version_after) = compute_cache_key(&file.metadata()?);
        if is_version_final && name_after == name && version_after == version {
            self.write(SUBDIRECTORY, &name, &[version.as_bytes(), &digest].concat());
        }
        Ok(digest)
    }
}

/// Returns the name of the file's cache entry, and a version that changes with its content.
fn compute_cache_key(file: &Metadata) -> (String, String) {
    let id = FileId::from_metadata(file);
    let modified = get_modification_time(file);
    let changed = get_change_time(file);
    let times = (modified.seconds, modified.nanoseconds, changed.seconds, changed.nanoseconds);
    (format!("{}-{}", id.device, id.inode), format!("{} {times:?}\n", file.len()))
}

/// Returns whether any later write will change the ctime of `file`. Does not wait for a coarse clock.
fn wait_for_next_tick(file: &Metadata) -> bool {
    let change_time = get_change_time(file);
    let changed = Duration::new(change_time.seconds.max(0) as u64, change_time.nanoseconds as u32);
    let age = SystemTime::now().duration_since(UNIX_EPOCH).ok().and_then(|now| now.checked_sub(changed));
    if change_time.nanoseconds == 0 {
        return age.is_some_and(|age| age > COARSE_CLOCK_TICK);
    }
    if let Some(age) = age {
        std::thread::sleep(CLOCK_TICK.saturating_sub(age));
    }
    true
}

/// Returns paths relative to `root`, sorted bytewise.
fn list_files(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut directories) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(directory) = directories.pop() {
        for entry in fs_err::read_dir(root.join(&directory))? {
            let entry = entry?;
            let list = if entry.file_type()?.is_dir() { &mut directories } else { &mut files };
            list.push(directory.join(entry.file_name()));
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// SHA-256 cannot be parallelized, but a second thread can read ahead.
fn digest_while_reading(mut file: &File) -> io::Result<Vec<u8>> {
    let (empty_sender, empty_chunks) = mpsc::channel();
    let (filled_sender, filled_chunks) = mpsc::channel();
    for _ in 0..CHUNKS_IN_FLIGHT {
        let _ = empty_sender.send(vec![0; CHUNK_BYTES]);
    }
    std::thread::scope(move |scope| {
        scope.spawn(move || {
            empty_chunks
                .iter()
                .try_for_each(|mut chunk| filled_sender.send(file.read(&mut chunk).map(|n| (chunk, n))).ok())
        });
        let (empty_sender, mut hasher) = (empty_sender, Sha256::new());
        for read in filled_chunks {
            let (chunk, length @ 1..) = read? else { break };
            hasher.update(&chunk[..length]);
            let _ = empty_sender.send(chunk);
        }
        Ok(hasher.finalize().to_vec())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_listed_in_byte_order() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("a")).unwrap();
        for name in ["a/b", "a.txt", "B"] {
            std::fs::write(directory.path().join(name), name).unwrap();
        }
        // sha256sum B a.txt a/b | openssl sha256 -binary | base64
        assert_eq!(
            Cache::default().compute_package_hash(directory.path()).unwrap(),
            "h1:K97ye4WnhR47SmXLxDx6tlXGTskEJKruqp2mbEAkdqo="
        );
    }

    #[test]
    fn a_change_that_keeps_size_and_mtime_is_detected() {
        let (package, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (path, digest_cache) = (package.path().join("binary"), Cache::at(cache.path()));
        let hashes = [1, 2].map(|byte| {
            std::fs::write(&path, vec![byte; 5 * CHUNK_BYTES + 1]).unwrap();
            std::fs::File::open(&path).unwrap().set_modified(UNIX_EPOCH).unwrap();
            let digest = digest_cache.compute_file_digest(&path).unwrap();
            assert_eq!(digest, Sha256::digest(std::fs::read(&path).unwrap()).to_vec());
            assert_eq!(digest, digest_cache.compute_file_digest(&path).unwrap());
            digest
        });
        assert_ne!(hashes[0], hashes[1]);
        assert_eq!(std::fs::read_dir(cache.path().join(SUBDIRECTORY)).unwrap().count(), 1);
    }
}
