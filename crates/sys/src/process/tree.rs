//! Lists and kills the descendants of a process.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Returns parents before their children, without `root_pid` itself.
pub fn list_descendants(root_pid: u32) -> Vec<u32> {
    let mut pids = list_children(root_pid);
    let mut next_index = 0;
    while let Some(&pid) = pids.get(next_index) {
        pids.extend(list_children(pid));
        next_index += 1;
    }
    pids
}

/// Kills `child` with its descendants, such as the program behind a wrapper script, and its group if it leads one.
pub fn kill_process_tree(child: &mut Child) {
    // Once a child has been reaped, its pid may belong to another process.
    if !matches!(child.try_wait(), Ok(None)) {
        return;
    }
    let mut pids = vec![child.id()];
    let mut next_index = 0;
    while let Some(&pid) = pids.get(next_index) {
        // A stopped process cannot fork after its children have been listed.
        send_signal(pid, Signal::STOP);
        pids.extend(list_children(pid));
        next_index += 1;
    }
    for pid in pids.into_iter().rev() {
        send_signal(pid, Signal::KILL);
    }
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.wait();
}

/// Ignores errors, because the process may have exited already.
fn send_signal(pid: u32, signal: Signal) {
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, signal);
    }
}

#[cfg(not(target_os = "macos"))]
fn list_children(pid: u32) -> Vec<u32> {
    let mut children = Vec::new();
    for thread in std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
        let listing = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(listing.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
    }
    children
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn list_children(pid: u32) -> Vec<u32> {
    const MAX_CHILD_COUNT: usize = 4096;

    let mut children = vec![0u32; MAX_CHILD_COUNT];
    let buffer_size = size_of_val(&children[..]) as libc::c_int;
    // SAFETY: the call writes at most `buffer_size` bytes, and a pid has the size of a `u32`.
    unsafe { libc::proc_listchildpids(pid as libc::pid_t, children.as_mut_ptr().cast(), buffer_size) };
    children.retain(|child| *child != 0);
    children
}
