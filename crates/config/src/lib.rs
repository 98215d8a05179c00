//! The module tree as its files declare it, references, and bodies bound to provider schemas.
//! Never knows a provider's process, and evaluates only constants and bodies that the engine hands it.
//!
//! - [`Config::load`] reads the tree under the working directory from [`Files`], each directory parsed once, and a
//!   [`ModuleLocator`] says where the modules that are not local are installed. [`Config::load_with`] also takes the
//!   [`EarlyInputs`] that a computed module source needs. [`Module::load`] reads one directory.
//! - A [`Snapshot`] is both the files and the locator of a saved plan.
//! - [`Reference::parse`] says what a traversal refers to.
//! - [`BoundBody::bind`] checks a body against a schema once for each block of configuration, `dynamic` blocks and
//!   attributes written as blocks included. [`BoundBody::evaluate`] then runs for each instance.
//! - [`Content`] sorts a body by a fixed [`Shape`], for blocks that the language itself defines.
//! - [`Early`] evaluates variables and locals before there is a graph, for module sources and backends.

mod bind;
mod content;
mod decode;
mod early;
mod files;
mod generated;
mod model;
mod passing;
mod reference;
mod requirements;
mod snapshot;
mod sources;
mod tree;
mod version;

pub use bind::BoundBody;
pub use content::{Content, Shape};
pub use decode::Parts;
pub use early::{Early, EarlyInputs};
pub use files::{DiskFiles, Files, clean};
pub use model::*;
pub use reference::{Reference, Referent};
pub use requirements::ProviderRequirement;
pub use snapshot::Snapshot;
pub use sources::{parse_by_name, read_source, read_variables_file};
pub use tree::{ModuleLocator, ModuleOrigin, ModuleRequest};
pub use version::{Constraints, Version};

/// The level of the language, which `required_version` is checked against.
pub const LANGUAGE_VERSION: Version = Version::new(1, 15, 5);
