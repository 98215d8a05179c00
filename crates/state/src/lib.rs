//! The state model, its file format and the journal. Never knows where a state is kept.

mod compare;
mod decode;
mod edit;
mod encode;
mod identity;
pub mod journal;
mod model;
mod replay;
#[cfg(test)]
mod tests;
mod unresolved;

pub use decode::DecodeError;
pub use edit::{Edit, Intent, IntentId, Operation, StateSink};
pub use identity::{ManagedObject, is_identifying_attribute};
pub use model::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, DeposedKey, Identity, Instance, Object, Output,
    Resource, State, TriggerStatus,
};
pub use replay::JournaledState;

/// The language level, which states and lock records name as the version of their writer.
pub const TERRAFORM_VERSION: &str = "1.15.5";

const FORMAT_VERSION: u64 = 4;
