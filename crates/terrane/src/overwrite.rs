//! Overwrites a user's file in place, which preserves its links, owner, mode and extended attributes.

use std::io;
use std::path::Path;

use terrane_sys::files::{add_path_context, write_all_at};

/// Replaces `old_content`, which the file must hold, and restores it after a write error.
pub fn overwrite_file(path: &Path, old_content: &[u8], new_content: &[u8]) -> io::Result<()> {
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    let write_at = |content: &[u8], offset| {
        write_all_at(file.file(), content, offset).map_err(|error| add_path_context(path, error))
    };
    // Growing the file first detects a full disk before any content changes. Trailing newlines keep it valid meanwhile.
    let padding = vec![b'\n'; new_content.len().saturating_sub(old_content.len())];
    if let Err(error) = write_at(&padding, old_content.len() as u64) {
        file.set_len(old_content.len() as u64)?;
        return Err(error);
    }
    let write_content = |content: &[u8]| {
        write_at(content, 0)?;
        file.set_len(content.len() as u64)
    };
    // A copy-on-write file system needs free space for an overwrite too.
    write_content(new_content).inspect_err(|_| drop(write_content(old_content)))
}
