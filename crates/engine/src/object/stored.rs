//! Between an object in the state and its value.

use std::sync::Arc;

use terrane_diagnostics::Diagnostic;
use terrane_provider::{RawState, RemoteObject};
use terrane_schema::{Block, ResourceSchema};
use terrane_state::{Attributes, Identity, Object};
use terrane_value::{Marks, Type, Value, json};

pub fn raw(object: &Object) -> RawState<'_> {
    match &object.attributes {
        Attributes::Json(text) => RawState::Json(text),
        Attributes::Flat(attributes) => RawState::Flat(attributes),
    }
}

/// Adds the marks that the state remembers and those that the schema calls for.
pub fn marked(schema: &ResourceSchema, object: &Object, value: &Value) -> Value {
    schema.block.mark_sensitive(&value.mark_paths(&object.sensitive_paths, Marks::SENSITIVE))
}

/// Reads an object without its provider's help, which is right once it is at the schema's version.
pub fn decode(schema: &ResourceSchema, object: &Object) -> Option<RemoteObject> {
    let Attributes::Json(text) = &object.attributes else { return None };
    let value = json::decode_lenient(text.as_bytes(), schema.block.ty()).ok()?;
    let value = marked(schema, object, &value);
    Some(RemoteObject { value, private: object.private.clone(), identity: identity(schema, object) })
}

/// Its identity, if that is at the schema's version.
pub fn identity(schema: &ResourceSchema, object: &Object) -> Option<Value> {
    let (schema, stored) = (schema.identity.as_ref()?, object.identity.as_ref()?);
    let current = schema.version == stored.schema_version;
    current.then(|| json::decode_lenient(stored.json.as_bytes(), schema.block.ty()).ok())?
}

/// `remote` as a state object, with what the provider does not know about taken from `base`.
pub fn encode(schema: &ResourceSchema, remote: &RemoteObject, base: &Object) -> Result<Object, Diagnostic> {
    let identity = schema.identity.as_ref().zip(remote.identity.as_ref().filter(|identity| !identity.is_null()));
    let identity = identity.map(|(schema, value)| {
        to_json(value, schema.block.ty()).map(|json| Identity { schema_version: schema.version, json })
    });
    Ok(Object {
        schema_version: schema.version,
        attributes: Attributes::Json(to_json(&remote.value, schema.block.ty())?),
        sensitive_paths: remote.value.marked_paths(Marks::SENSITIVE),
        identity: identity.transpose()?,
        private: remote.private.clone(),
        tainted: base.tainted,
        dependencies: base.dependencies.clone(),
        create_before_destroy: base.create_before_destroy,
        provider_key: base.provider_key.clone(),
        captures: base.captures.clone(),
        skip_destroy: base.skip_destroy,
        is_duplicate: base.is_duplicate,
        pending_triggers: base.pending_triggers.clone(),
    })
}

fn to_json(value: &Value, ty: &Type) -> Result<Arc<str>, Diagnostic> {
    let mut bytes = Vec::new();
    json::encode(&value.unknown_as_null().unmarked_deep(), ty, &mut bytes).map_err(|error| {
        Diagnostic::error("Failed to encode resource in state").detail(format!("Its value cannot be stored: {error}."))
    })?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The old SDK reports no blocks as null, where a configuration has an empty collection.
pub fn with_empty_blocks(block: &Block, value: &Value) -> Value {
    let Some(members) = value.as_dict().filter(|_| !block.blocks.is_empty()) else { return value.clone() };
    let member = |name: &str, value: &Value| match block.blocks.get(name) {
        Some(inner) if value.is_null() => inner.empty_value(),
        Some(inner) => inner.nesting.map_objects(value, |object| with_empty_blocks(&inner.block, object)),
        None => value.clone(),
    };
    value.with_children(members.iter().map(|(name, value)| member(name, value)).collect())
}

/// No object at all.
pub fn absent(schema: &ResourceSchema) -> RemoteObject {
    RemoteObject { value: Value::null(schema.block.ty().clone()), private: Vec::new(), identity: None }
}
