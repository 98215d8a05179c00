//! File operations, with those that must stay correct when a run is killed or another runs beside it.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use digest_io::IoWrapper;
use sha2::Digest;
use sha2::digest::Update;
use tempfile::TempDir;
use terrane_sys::files::{copy_owner_and_mode, create_symlink, create_temp_file_with_mode, get_parent_directory};

/// The names in a directory, sorted. What cannot be listed has none.
pub fn names(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

pub fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match fs_err::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    let parent = get_parent_directory(path);
    fs_err::create_dir_all(parent).map(|()| parent)
}

/// A reader sees the old content or the new, never a part.
pub fn replace(path: &Path, content: &str, mode: u32) -> io::Result<()> {
    let mut file = create_temp_file_with_mode(make_parent(path)?, mode)?;
    file.write_all(content.as_bytes())?;
    fs_err::rename(file.into_temp_path(), path)
}

/// Like [`replace`], but an existing file keeps its mode and, where permitted, its owner and group.
pub fn replace_preserving_metadata(path: &Path, content: &str, default_mode: u32) -> io::Result<()> {
    let Ok(existing) = path.metadata() else { return replace(path, content, default_mode) };
    let mut file = tempfile::NamedTempFile::new_in(make_parent(path)?)?;
    copy_owner_and_mode(&existing, file.as_file())?;
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    fs_err::rename(file.into_temp_path(), path)
}

/// Removes a file, a link or a whole tree, if there is one.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// A scratch directory from which something can be renamed to `path`.
pub fn scratch_beside(path: &Path) -> io::Result<TempDir> {
    tempfile::tempdir_in(make_parent(path)?)
}

/// For whoever holds the lock on `path`. The name is always the same, so what a killed run left is cleared away.
pub fn sole_scratch_beside(path: &Path) -> io::Result<TempDir> {
    let name = format!(".{}.partial", path.file_name().unwrap_or_default().display());
    remove(&path.with_file_name(&name))?;
    tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(make_parent(path)?)
}

/// Parents come first, and links are not followed.
pub fn walk(root: &Path) -> impl Iterator<Item = io::Result<walkdir::DirEntry>> {
    walkdir::WalkDir::new(root).sort_by_file_name().into_iter().map(|entry| entry.map_err(io::Error::from))
}

pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let objects = from.join(".git/objects");
    for entry in walk(from) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let copy: PathBuf = to.iter().chain(path.strip_prefix(from).map_err(io::Error::other)?).collect();
        if kind.is_dir() || (entry.depth() == 0 && path.is_dir()) {
            fs_err::create_dir_all(copy)?;
        } else if kind.is_symlink() {
            create_symlink(&fs_err::read_link(path)?, &copy)?;
        } else if !path.starts_with(&objects) || std::fs::hard_link(path, &copy).is_err() {
            // Git never changes an object, so those alone can be shared.
            fs_err::copy(path, copy)?;
        }
    }
    Ok(())
}

pub fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    remove(to)?;
    fs_err::rename(from, to)
}

/// Makes `link` lead to the directory `target`, unless it does or is that directory.
pub fn link_dir(target: &Path, link: &Path) -> io::Result<()> {
    if link.canonicalize().ok() == Some(fs_err::canonicalize(target)?) {
        return Ok(());
    }
    let scratch = scratch_beside(link)?;
    let staged = scratch.path().join("link");
    create_symlink(&std::path::absolute(target)?, &staged)?;
    fs_err::rename(&staged, link).or_else(|_| move_over(&staged, link))
}

/// Waits for other runs to release the file at `path`. The lock ends with the value, or with the process.
pub fn lock(path: &Path) -> io::Result<std::fs::File> {
    make_parent(path)?;
    let file: std::fs::File = fs_err::OpenOptions::new().create(true).append(true).open(path)?.into();
    file.lock()?;
    Ok(file)
}

/// In hexadecimal.
pub fn digest<D: Digest + Update>(mut content: impl Read) -> io::Result<String> {
    let mut hasher = IoWrapper(D::new());
    io::copy(&mut content, &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}
