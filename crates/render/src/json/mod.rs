//! JSON documents, field for field as Terraform writes them.

mod checks;
mod configuration;
pub(crate) mod diagnostic;
mod expressions;
mod functions;
pub(crate) mod plan;
mod schemas;
mod state;
pub(crate) mod tree;
pub(crate) mod values;
pub(crate) mod writer;

use std::collections::BTreeMap;

pub use configuration::configuration_only;
pub use diagnostic::validation;
pub use functions::function_signatures;
pub use plan::plan;
pub use schemas::{Function, Parameter, ProviderSchema, provider_schemas};
pub use state::state;
use terrane_addr::AbsInstance;
use terrane_state::{Identity, Output};
use terrane_value::{Str, Value};

/// `output -json`, which shows sensitive values too.
pub fn outputs(out: &mut Vec<u8>, outputs: &BTreeMap<Str, Output>) {
    writer::indented(out, |all| {
        for (name, output) in outputs {
            all.object(name, |fields| fields.output(output.sensitive, &output.value, true));
        }
    });
}

/// `state identities -json`.
pub fn identities<'a>(out: &mut Vec<u8>, identities: impl Iterator<Item = (&'a AbsInstance, &'a Identity)>) {
    let decode = |identity: &Identity| terrane_value::json::decode_implied(identity.json.as_bytes()).ok();
    let sorted: BTreeMap<String, Value> =
        identities.filter_map(|(addr, identity)| Some((addr.to_string(), decode(identity)?))).collect();
    writer::indented(out, |all| sorted.iter().for_each(|(addr, identity)| all.value(addr, identity)));
}

/// `output -json NAME`.
pub fn value(out: &mut Vec<u8>, value: &Value) {
    values::known_parts(out, value);
    out.push(b'\n');
}
