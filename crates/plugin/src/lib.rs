//! Implements the provider traits: provider processes, plugin protocols 5 and 6, the schema cache and the built-in
//! provider. Never knows the graph.

mod builtin;
mod catalog;
mod codec;
mod endpoint;
mod functions;
mod grpc;
mod host;
mod location;
mod output_tail;
mod process;
mod provider;
mod restart;
mod schema_cache;
mod session;
pub mod wire;

pub use builtin::{RemoteStateError, RemoteStateReader};
pub use endpoint::Endpoint;
pub use host::{HostOptions, PluginHost};
pub use location::Location;
