//! Derives, resolves and compares paths that may not exist yet.

use std::path::{Component, Path, PathBuf};

use super::FileId;

const MAX_SYMLINK_DEPTH: usize = 40;

/// Returns `.` if `path` has no directory part.
pub fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Returns `directory/.name.suffix` for `directory/name`.
pub fn build_hidden_sibling(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{}.{suffix}", name.strip_prefix('.').unwrap_or(&name)))
}

pub fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Follows the symbolic links at the last component of `path`, even if the final target does not exist.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        let Ok(target) = std::fs::read_link(&path) else { break };
        path = get_parent_directory(&path).join(target);
    }
    path
}

/// Returns whether two paths refer to the same file, through any symbolic or hard link. The file need not exist.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let first = normalize_path(first);
    let second = normalize_path(second);
    let read_id = |path| std::fs::metadata(path).map(|metadata| FileId::from_metadata(&metadata)).ok();
    first == second || read_id(&first).is_some_and(|id| Some(id) == read_id(&second))
}

/// Returns the canonical path that `path` has once its missing directories are created.
fn normalize_path(path: &Path) -> PathBuf {
    let path = resolve_symlinks(path);
    let mut normalized = PathBuf::new();
    for component in std::path::absolute(&path).unwrap_or(path).components() {
        if component == Component::ParentDir {
            normalized.pop();
        } else {
            normalized.push(component);
            normalized = normalized.canonicalize().unwrap_or(normalized);
        }
    }
    normalized
}
