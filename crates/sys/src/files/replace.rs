//! Replaces a file atomically: after a crash it has either its old or its new content.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::{
    add_path_context, build_hidden_sibling, copy_owner_and_mode, get_parent_directory, ignore_not_found,
    resolve_symlinks,
};

/// Calls [`replace_atomically`] with `content`.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_atomically(path, |mut file| file.write_all(content)).map(drop)
}

/// Calls `write_content` on a temporary file, syncs it and renames it to the target of `path`. Returns the open file.
///
/// A new file gets mode 0600, and an existing file retains its mode.
pub fn replace_atomically(path: &Path, write_content: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    replace_target(&resolve_symlinks(path), write_content).map_err(|error| add_path_context(path, error))
}

fn replace_target(path: &Path, write_content: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    let existing = ignore_not_found(std::fs::metadata(path))?;
    // A rename would destroy a special file such as /dev/null.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        let file = File::options().write(true).open(path)?;
        write_content(&file)?;
        return Ok(file);
    }
    let temp_file =
        tempfile::Builder::new().prefix(&build_temp_prefix(path)).tempfile_in(get_parent_directory(path))?;
    if let Some(existing) = existing {
        copy_owner_and_mode(&existing, temp_file.as_file())?;
    }
    write_content(temp_file.as_file())?;
    temp_file.as_file().sync_all()?;
    let file = temp_file.persist(path)?;
    sync_parent_directory(path)?;
    Ok(file)
}

fn build_temp_prefix(path: &Path) -> String {
    build_hidden_sibling(path, "draft-").file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Removes the temporary files that remain if a process is killed while it replaces `path`.
pub fn remove_temp_files(path: &Path) {
    let path = resolve_symlinks(path);
    let prefix = build_temp_prefix(&path);
    for entry in std::fs::read_dir(get_parent_directory(&path)).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

pub fn sync_parent_directory(path: &Path) -> io::Result<()> {
    match File::open(get_parent_directory(path))?.sync_all() {
        // Some network file systems cannot sync a directory.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}
