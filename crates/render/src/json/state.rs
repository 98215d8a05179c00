//! `show -json` of a state.

use terrane_addr::{AbsResource, Key, ProviderSource};
use terrane_diagnostics::Diagnostic;
use terrane_plan::Schemas;
use terrane_schema::ResourceSchema;
use terrane_state::{DeposedKey, Object, State};

use super::checks::checks;
use super::tree::{ModuleTree, identify};
use super::values::sensitive_mask;
use super::writer::{Fields, line};
use crate::{FORMAT_LEVEL, stored};

struct Entry<'a> {
    addr: &'a AbsResource,
    key: &'a Key,
    deposed: Option<&'a DeposedKey>,
    provider: &'a ProviderSource,
    schema: &'a ResourceSchema,
    object: &'a Object,
}

/// After an error, `out` holds a document that is of no use.
pub fn state(out: &mut Vec<u8>, state: Option<&State>, schemas: &Schemas) -> Result<(), Diagnostic> {
    out.reserve(state.map_or(0, State::generous_length));
    line(out, |fields| {
        let Some(state) = state.filter(|state| !state.is_empty()) else {
            fields.string("format_version", "1.0");
            return Ok(());
        };
        document(fields, state, schemas)?;
        checks(fields, &state.checks);
        crate::unresolved::write_json(fields, &state.unresolved);
        Ok(())
    })
}

pub(super) fn is_empty(state: &State) -> bool {
    state.outputs.is_empty() && state.resources.values().all(|resource| resource.instances.is_empty())
}

pub(super) fn document(fields: &mut Fields, state: &State, schemas: &Schemas) -> Result<(), Diagnostic> {
    let mut tree = ModuleTree::default();
    for (addr, resource) in state.resources.iter().filter(|(_, resource)| !resource.instances.is_empty()) {
        let (provider, schema) = (&resource.provider.source, stored::schema_of(addr, resource, schemas)?);
        tree.resources_in(&addr.module).extend(resource.instances.iter().flat_map(|(key, instance)| {
            instance.objects().map(move |(deposed, object)| Entry { addr, key, deposed, provider, schema, object })
        }));
    }
    fields.string("format_version", "1.0");
    fields.string("terraform_version", FORMAT_LEVEL);
    let mut result = Ok(());
    fields.object("values", |values| {
        values.named("outputs", &state.outputs, |fields, output| fields.output(output.sensitive, &output.value, true));
        values.object("root_module", |root| {
            tree.write(root, "", &mut |fields, entry| {
                if result.is_ok() {
                    result = resource(fields, entry);
                }
            });
        });
    });
    result
}

fn resource(fields: &mut Fields, entry: &Entry) -> Result<(), Diagnostic> {
    let &Entry { addr, key, object, .. } = entry;
    let value = stored::decode(addr, key, object, entry.schema)?;
    fields.display("address", format_args!("{addr}{key}"));
    identify(fields, &addr.resource, key, entry.provider);
    fields.literal("schema_version", object.schema_version);
    if !value.is_empty() {
        fields.value("values", &value);
    }
    sensitive_mask(fields.key("sensitive_values"), &value);
    fields.strings("depends_on", object.dependencies.iter());
    fields.flag("tainted", object.tainted);
    fields.optional("deposed_key", entry.deposed.map(|key| key.as_str()));
    if let Some(identity) = &object.identity {
        fields.literal("identity_schema_version", identity.schema_version);
        fields.key("identity").extend_from_slice(identity.json.as_bytes());
    }
    Ok(())
}
