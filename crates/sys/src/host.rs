//! Identifies the machine on which this process runs.

pub fn get_host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Returns bytes that are equal in two processes only if both have the same host, boot and PID namespace.
pub fn read_pid_namespace_id() -> Option<Vec<u8>> {
    let mut id = get_host_name().into_bytes();
    id.extend(read_boot_and_namespace_id()?);
    Some(id)
}

#[cfg(target_os = "linux")]
fn read_boot_and_namespace_id() -> Option<Vec<u8>> {
    let mut id = std::fs::read("/proc/sys/kernel/random/boot_id").ok()?;
    id.extend(std::fs::read_link("/proc/self/ns/pid").ok()?.as_os_str().as_encoded_bytes());
    Some(id)
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn read_boot_and_namespace_id() -> Option<Vec<u8>> {
    let mut id = vec![0u8; 64];
    let mut length = id.len();
    let name = c"kern.bootsessionuuid";
    // SAFETY: `length` is the size of the buffer, and the new value is null.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0) };
    (status == 0).then_some(id)
}
