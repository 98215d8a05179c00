//! Gets providers and modules onto the disk, and finds them there: the CLI configuration, registries, mirrors, module
//! sources, the shared cache and the lock file. Never evaluates a resource. Everything blocks; downloads use threads.
//!
//! All paths are relative to the working directory, and every command starts with [`Settings::load`].
//!
//! - [`installed_providers`] and [`InstalledModules`] find what is there, without the network.
//! - [`install_modules`], [`install_providers`] and [`copy_module`] are the parts of `init`. Their `say` gets each
//!   progress line, under a heading that the caller prints.
//! - [`lock_providers`], [`mirror_providers`], [`login`] and [`logout`] are the commands of those names.

mod archive;
mod error;
mod files;
mod modules;
mod net;
mod parallel;
mod providers;
mod settings;
mod terminal;

pub use modules::{InstalledModules, copy_module, install_modules};
pub use net::{Dialogue, login, logout};
pub use providers::{
    InstalledProvider, InstalledProviders, LOCK_FILE, LockChange, LockOptions, MirrorOptions, Platform,
    ProviderOptions, Requirements, install_providers, installed_providers, lock_providers, mirror_providers,
};
pub use settings::Settings;
