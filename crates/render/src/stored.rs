//! Reads the objects in a state as values.

use terrane_addr::{AbsResource, Key};
use terrane_diagnostics::Diagnostic;
use terrane_plan::Schemas;
use terrane_schema::ResourceSchema;
use terrane_state::{Attributes, Object, Resource};
use terrane_value::{Marks, Value, json};

const SUMMARY: &str = "Failed to marshal state to json";

pub(crate) fn find_schema<'a>(
    addr: &AbsResource,
    resource: &Resource,
    schemas: &'a Schemas,
) -> Option<&'a ResourceSchema> {
    let name = &addr.resource;
    schemas.get(&(resource.provider.source.clone(), name.mode, name.type_name.clone())).map(|schema| &**schema)
}

pub(crate) fn schema_of<'a>(
    addr: &AbsResource,
    resource: &Resource,
    schemas: &'a Schemas,
) -> Result<&'a ResourceSchema, Diagnostic> {
    let (source, name) = (&resource.provider.source, &addr.resource);
    find_schema(addr, resource, schemas).ok_or_else(|| {
        Diagnostic::error(SUMMARY)
            .detail(format!("The state holds {addr}, but {source} has no {} of that type.", name.mode.noun()))
            .help("Install the version of the provider that created it.")
    })
}

/// With the sensitive marks of both the state and the schema.
pub(crate) fn decode(
    addr: &AbsResource,
    key: &Key,
    object: &Object,
    schema: &ResourceSchema,
) -> Result<Value, Diagnostic> {
    let decoded = match &object.attributes {
        Attributes::Json(text) => json::decode_lenient(text.as_bytes(), schema.block.ty()).map_err(|e| e.to_string()),
        Attributes::Flat(_) => Err("it is in the format of Terraform 0.11".to_owned()),
    };
    let value = decoded.map_err(|problem| {
        Diagnostic::error(SUMMARY)
            .detail(format!("{addr}{key} does not fit the schema of the installed provider: {problem}."))
            .help("Run `terrane apply -refresh-only` to have the provider upgrade it.")
    })?;
    Ok(schema.block.mark_sensitive(&value.mark_paths(&object.sensitive_paths, Marks::SENSITIVE)))
}
