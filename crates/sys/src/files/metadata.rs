//! The identity, link count and timestamps of a file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Equal for all paths and descriptors of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn from_metadata(metadata: &Metadata) -> FileId {
        FileId { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// A time relative to the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: i64,
}

pub fn get_modification_time(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() }
}

/// Returns the ctime. Unlike the modification time, a program cannot set it.
pub fn get_change_time(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.ctime(), nanoseconds: metadata.ctime_nsec() }
}

/// Returns 0 for an open file that has been deleted or replaced.
pub fn get_link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}
