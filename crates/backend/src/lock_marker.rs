//! A file beside the journal that proves which working directory a lock was taken from.
//!
//! It exists from before the lock is requested until after it is released. It is empty while its run has no journal.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use terrane_sys::files;
use uuid::Uuid;

const SUFFIX: &str = ".lock";

pub struct LockMarker {
    path: PathBuf,
    /// Locked, so that other runs do not remove it as stale.
    file: File,
}

fn get_marker_path(journal: &Path, run_id: Uuid) -> PathBuf {
    files::append_suffix(journal, &format!(".{run_id}{SUFFIX}"))
}

impl LockMarker {
    pub fn create(journal: &Path, run_id: Uuid) -> io::Result<LockMarker> {
        let path = get_marker_path(journal, run_id);
        std::fs::create_dir_all(files::get_parent_directory(&path))?;
        let file = File::options().append(true).create_new(true).open(&path)?;
        let _ = file.try_lock();
        Ok(LockMarker { path, file })
    }

    /// Call it after the journal is created, and before the first operation starts.
    pub fn require_journal(&self) -> io::Result<()> {
        (&self.file).write_all(b"journal\n")
    }

    /// Call it once the backend has the final state, and before the journal is removed.
    pub fn clear_journal_requirement(&self) {
        // After a failure, a lock that is left behind needs `force-unlock`, which is the safe outcome.
        let _ = self.file.set_len(0);
    }

    pub fn remove(&self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Whether `journal` holds everything that the run `run_id` recorded, which may be nothing.
pub fn has_journal_of(journal: &Path, run_id: Uuid) -> bool {
    std::fs::metadata(get_marker_path(journal, run_id)).is_ok_and(|marker| marker.len() == 0 || journal.exists())
}

/// Removes the markers of runs that have ended. Only the holder of the state lock may call it.
pub fn remove_stale_markers(journal: &Path) {
    let prefix = journal.file_name().unwrap_or_default().to_string_lossy();
    for entry in std::fs::read_dir(files::get_parent_directory(journal)).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_marker = name.to_str().is_some_and(|name| name.starts_with(&*prefix) && name.ends_with(SUFFIX));
        if is_marker && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok()) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
