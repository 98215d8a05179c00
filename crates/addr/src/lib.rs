//! Addresses of modules, resources and providers: how they are spelled, parsed and ordered.
//! Knows nothing of what a configuration declares.

mod event;
mod module;
mod parse;
mod provider;
mod resource;
mod target;

pub use event::ActionEvent;
pub use module::{Key, ModuleInstance, ModulePath, ModuleStep};
pub use provider::{LocalProvider, OPENTOFU_REGISTRY, ProviderConfigAddr, ProviderSource, TERRAFORM_REGISTRY};
pub use resource::{AbsInstance, AbsResource, ConfigResource, Mode, ResourceName};
pub use target::Target;
