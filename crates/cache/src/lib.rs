//! The user's cache directory, and the hashes of provider packages that it stores. Never runs a provider.
//!
//! An entry that is corrupt or cannot be written causes only a cache miss.

mod package_hash;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

const CHECKSUM_BYTES: usize = 4;

/// A directory of checksummed entries. The default value stores nothing.
#[derive(Clone, Debug, Default)]
pub struct Cache {
    directory: Option<PathBuf>,
}

impl Cache {
    pub fn at(directory: impl Into<PathBuf>) -> Cache {
        Cache { directory: Some(directory.into()) }
    }

    /// `$XDG_CACHE_HOME/terrane`, or `~/.cache/terrane`.
    pub fn of_user() -> Cache {
        let configured =
            std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|directory| directory.is_absolute());
        let base = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        Cache { directory: base.map(|base| base.join("terrane")) }
    }

    pub fn read(&self, subdirectory: &str, name: &str) -> Option<Bytes> {
        let mut content = Bytes::from(std::fs::read(self.directory.as_ref()?.join(subdirectory).join(name)).ok()?);
        let stored = content.split_off(content.len().checked_sub(CHECKSUM_BYTES)?);
        (stored[..] == compute_checksum(name, &content)).then_some(content)
    }

    pub fn write(&self, subdirectory: &str, name: &str, content: &[u8]) {
        if let Some(Err(error)) =
            self.directory.as_ref().map(|directory| write_entry(&directory.join(subdirectory), name, content))
        {
            tracing::debug!("cannot cache {subdirectory}/{name}: {error}");
        }
    }

    /// Deletes the other entries of `subdirectory`, but not the temporary files of concurrent writers.
    pub fn retain_entries(&self, subdirectory: &str, names: &[&str]) {
        let Some(directory) = &self.directory else { return };
        for entry in std::fs::read_dir(directory.join(subdirectory)).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !names.contains(&name)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

/// Includes `name`, so that an entry is invalid under any other name.
fn compute_checksum(name: &str, content: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(name.as_bytes());
    hasher.update(content);
    hasher.finalize().to_le_bytes()
}

/// Does not sync: an entry that is torn by a power failure fails its checksum.
fn write_entry(directory: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.write_all(&compute_checksum(name, content))?;
    file.persist(directory.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrupt_entry_reads_as_absent() {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::at(directory.path());
        cache.write("f", "n", b"content");
        assert_eq!(cache.read("f", "n").unwrap(), "content");
        let path = directory.path().join("f/n");
        let intact = std::fs::read(&path).unwrap();
        for index in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[index] ^= 1;
            for corrupt in [&flipped, &intact[..index]] {
                std::fs::write(&path, corrupt).unwrap();
                assert_eq!(cache.read("f", "n"), None);
            }
        }
    }
}
