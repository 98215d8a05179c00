//! Providers: which are required, where they come from, and how they are locked and installed.

mod directory;
mod fetch;
mod init;
mod installed;
mod lock;
mod locking;
mod mirroring;
mod network_mirror;
mod origins;
mod package;
mod registry;
mod requirements;
mod select;
mod signature;
mod store;

pub use init::{ProviderOptions, install_providers};
pub use installed::{InstalledProvider, InstalledProviders, installed_providers};
pub use lock::{LOCK_FILE, LockChange};
pub use locking::{LockOptions, lock_providers};
pub use mirroring::{MirrorOptions, mirror_providers};
pub use package::Platform;
pub use requirements::Requirements;
