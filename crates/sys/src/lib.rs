//! The platform code for Linux and macOS: files, processes, the host, local sockets, the shell and the terminal.
//! Knows no other crate of the workspace.
//!
//! System calls go through `rustix`. `libc` is used only where `rustix` has no equivalent call.

pub mod files;
pub mod host;
pub mod process;
pub mod shell;
pub mod socket;
pub mod terminal;
