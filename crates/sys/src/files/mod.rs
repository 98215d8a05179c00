//! File locks, atomic replacement, permissions, metadata and paths.

mod lock;
mod metadata;
mod paths;
mod permissions;
mod replace;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub use lock::try_lock;
pub use metadata::{FileId, FileTime, get_change_time, get_link_count, get_modification_time};
pub use paths::{append_suffix, build_hidden_sibling, get_parent_directory, is_same_file, resolve_symlinks};
pub use permissions::{
    PRIVATE_MODE, build_open_options, copy_owner_and_mode, create_private_directories, create_private_temp_directory,
    create_temp_file_with_mode, is_executable,
};
pub use replace::{remove_temp_files, replace_atomically, sync_parent_directory, write_private};

/// Writes `content` at `offset` without moving the cursor of `file`.
pub fn write_all_at(file: &File, content: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(content, offset)
}

pub fn create_symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

/// Converts a `NotFound` error to `None`, and returns any other error.
pub fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Prefixes the message of `error` with `path`, and retains its kind.
pub fn add_path_context(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("`{}`: {error}", path.display()))
}
