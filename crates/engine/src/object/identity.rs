//! Decides whether two state objects of one type and provider configuration are the same remote object.

use terrane_provider::RemoteObject;
use terrane_schema::Block;
use terrane_value::Value;

use super::unchanged;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sameness {
    Different,
    /// The ids are equal and only arguments differ. Those may locate the object, or may be settings that an import
    /// cannot read.
    Ambiguous,
    Same,
}

/// A value that is equal for all objects that [`compare`] could match, for use as a hash key.
pub fn get_lookup_key(object: &RemoteObject) -> Option<Value> {
    let id = object.value.get("id").filter(|id| !id.is_null());
    id.or(get_identity(object)).map(Value::unmarked_deep)
}

fn get_identity(object: &RemoteObject) -> Option<&Value> {
    object.identity.as_ref().filter(|identity| !identity.is_null())
}

pub fn compare(schema: &Block, first: &RemoteObject, second: &RemoteObject) -> Sameness {
    if let Some((first, second)) = get_identity(first).zip(get_identity(second)) {
        return if unchanged(first, second) { Sameness::Same } else { Sameness::Different };
    }
    if get_lookup_key(first).is_none_or(|key| Some(key) != get_lookup_key(second)) {
        return Sameness::Different;
    }
    let mut sameness = Sameness::Same;
    for (name, attribute) in schema.attributes.iter() {
        let Some((a, b)) = first.value.get(name).zip(second.value.get(name)) else { continue };
        if a.is_null() || b.is_null() || unchanged(a, b) {
            continue;
        }
        if attribute.is_read_only() {
            return Sameness::Different;
        }
        sameness = Sameness::Ambiguous;
    }
    sameness
}
