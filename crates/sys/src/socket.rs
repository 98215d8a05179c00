//! Local sockets, which are addressed by a path.

use std::io;

use crate::files;

/// The path of a socket must fit in 104 bytes, and a provider uses 17 of them for the file name.
const MAX_TEMP_DIRECTORY_BYTES: usize = 64;

/// Deleted with its content when it is dropped.
pub type SocketDirectory = tempfile::TempDir;

pub type LocalStream = std::os::unix::net::UnixStream;

#[cfg(feature = "tokio")]
pub type AsyncLocalStream = tokio::net::UnixStream;

/// Creates a private temporary directory whose path is short enough to contain sockets.
pub fn create_socket_directory(prefix: &str) -> io::Result<SocketDirectory> {
    match std::path::absolute(std::env::temp_dir()) {
        Ok(parent) if parent.as_os_str().len() <= MAX_TEMP_DIRECTORY_BYTES => {
            files::create_private_temp_directory(&parent, prefix)
        }
        _ => files::create_private_temp_directory("/tmp".as_ref(), prefix),
    }
}
