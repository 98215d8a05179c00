//! Creates files and directories with explicit permissions.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};

/// The mode of a file that only its owner can read and write.
pub const PRIVATE_MODE: u32 = 0o600;
const PRIVATE_DIRECTORY_MODE: u32 = 0o700;
const EXECUTE_BITS: u32 = 0o111;

/// Returns options that create a new file with `mode`, restricted by the umask.
pub fn build_open_options(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(mode);
    options
}

pub fn create_temp_file_with_mode(directory: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(directory)
}

/// Creates `path` and its missing parents, accessible only to their owner.
pub fn create_private_directories(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_DIRECTORY_MODE).create(path)
}

pub fn create_private_temp_directory(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let permissions = Permissions::from_mode(PRIVATE_DIRECTORY_MODE);
    tempfile::Builder::new().prefix(prefix).permissions(permissions).tempdir_in(parent)
}

/// Copies the mode of `source` to `destination` and, where permitted, its owner and group.
pub fn copy_owner_and_mode(source: &Metadata, destination: &File) -> io::Result<()> {
    // Changing the owner requires privileges, but any member of the group can set the group.
    if fchown(destination, Some(source.uid()), Some(source.gid())).is_err() {
        let _ = fchown(destination, None, Some(source.gid()));
    }
    destination.set_permissions(source.permissions())
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & EXECUTE_BITS != 0)
}
