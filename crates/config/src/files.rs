//! Where configuration files come from.

use std::io;
use std::path::{Component, Path, PathBuf};

/// Far above any real file, and small enough that its tree fits in memory.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub trait Files {
    /// The names of what is in `dir`, other than directories.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Where `dir` really is, if symbolic links lead to it.
    fn follow_links(&self, dir: &Path) -> PathBuf {
        dir.to_owned()
    }
}

/// The file system, from the working directory.
pub struct DiskFiles;

impl Files for DiskFiles {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(dir)? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let metadata = std::fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is not a regular file of at most {} MiB", MAX_FILE_BYTES >> 20)));
        }
        std::fs::read(path)
    }

    fn follow_links(&self, dir: &Path) -> PathBuf {
        match (dir.canonicalize(), std::env::current_dir()) {
            (Ok(real), _) if dir.is_absolute() => real,
            (Ok(real), Ok(here)) if real != clean(&here.join(dir)) => {
                let shared = real.iter().zip(&here).take_while(|(a, b)| a == b).count();
                let up = here.iter().skip(shared).map(|_| "..".as_ref());
                clean(&up.chain(real.iter().skip(shared)).collect::<PathBuf>())
            }
            _ => dir.to_owned(),
        }
    }
}

/// Removes `.` and resolves `..`, by the text alone.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => _ = cleaned.pop(),
            _ => cleaned.push(component),
        }
    }
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned }
}
