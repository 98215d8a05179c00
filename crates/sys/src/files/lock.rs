//! Open file description locks, which `rustix` does not provide.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Takes a write lock on all of `file`, and returns `false` if a conflicting lock exists.
///
/// The lock conflicts with the `fcntl` locks of Terraform and OpenTofu. Unlike those, it belongs to the open file
/// description, so it is not released when a configuration opens and closes its own state file.
pub fn try_lock(file: &File) -> io::Result<bool> {
    // SAFETY: `flock` is plain data, and a zero start and length select the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as _;
    // SAFETY: the descriptor is open, and `lock` outlives the call.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } == 0 {
        return Ok(true);
    }
    let error = io::Error::last_os_error();
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EACCES) => Ok(false),
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_another_descriptor_does_not_release_the_lock() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(try_lock(file.as_file()).unwrap());
        drop(file.reopen().unwrap());
        assert!(!try_lock(&file.reopen().unwrap()).unwrap());
    }
}
