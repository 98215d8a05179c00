//! Modules: what a source address means, how its package is fetched, and the manifest of what is installed.

mod cache;
mod copy;
mod fetch;
mod git;
mod http;
mod init;
mod manifest;
mod registry;
mod source;

pub use copy::copy_module;
pub use init::install_modules;
pub use manifest::InstalledModules;
