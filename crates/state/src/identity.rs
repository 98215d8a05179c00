//! Decides whether two stored objects stand for the same remote object.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;
use terrane_addr::{AbsInstance, AbsResource, Mode, ProviderConfigAddr};
use terrane_value::{Path, Step, Str};

use crate::{Attributes, DeposedKey, Object, State};

const IDENTIFYING_ATTRIBUTES: [&str; 9] =
    ["id", "arn", "name", "filename", "bucket", "identifier", "path", "project", "region"];

/// Whether a top-level attribute called `name` distinguishes an object from others of its type.
pub fn is_identifying_attribute(name: &str) -> bool {
    IDENTIFYING_ATTRIBUTES.contains(&name) || name.ends_with("_name")
}

/// A managed object and its position in a state.
#[derive(Clone, Debug)]
pub struct ManagedObject<'a> {
    pub addr: AbsInstance,
    pub deposed: Option<&'a DeposedKey>,
    pub provider: &'a ProviderConfigAddr,
    pub object: &'a Object,
}

impl State {
    pub fn iter_managed_objects(&self) -> impl Iterator<Item = ManagedObject<'_>> {
        let is_managed = |(addr, _): &(&AbsResource, _)| addr.resource.mode == Mode::Managed;
        self.resources.iter().filter(is_managed).flat_map(|(addr, resource)| {
            resource.instances.iter().flat_map(move |(key, instance)| {
                instance.objects().map(move |(deposed, object)| ManagedObject {
                    addr: addr.instance(key.clone()),
                    deposed,
                    provider: &resource.provider,
                    object,
                })
            })
        })
    }

    /// The managed objects that have no counterpart in `other`. Each object of `other` is the counterpart of at most
    /// one. IDs are not unique, so a counterpart at another address must have equal attributes.
    pub fn objects_missing_from(&self, other: &State) -> Vec<ManagedObject<'_>> {
        let mut matched = HashSet::new();
        let mut missing = Vec::new();
        for own in self.iter_managed_objects() {
            let resource = other.resources.get(&own.addr.whole()).filter(|found| found.provider == *own.provider);
            let instance = resource.and_then(|resource| resource.instances.get(&own.addr.key));
            let mut candidates = instance.into_iter().flat_map(|instance| instance.objects());
            if !candidates.any(|(deposed, object)| {
                own.object.has_same_identity(object) && matched.insert((own.addr.clone(), deposed))
            }) {
                missing.push(own);
            }
        }
        if missing.is_empty() {
            return missing;
        }
        let mut unmatched_counts = HashMap::new();
        for found in other.iter_managed_objects() {
            if !matched.contains(&(found.addr.clone(), found.deposed)) {
                *unmatched_counts.entry(found.get_content_key()).or_insert(0_usize) += 1;
            }
        }
        missing.retain(|own| match unmatched_counts.get_mut(&own.get_content_key()) {
            Some(count) if *count > 0 && (own.object.identity.is_some() || own.object.id().is_some()) => {
                *count -= 1;
                false
            }
            _ => true,
        });
        missing
    }
}

impl<'a> ManagedObject<'a> {
    /// Equal for an object and its moved copy.
    fn get_content_key(&self) -> impl std::hash::Hash + Eq + use<'a> {
        let Object { provider_key, identity, attributes, .. } = self.object;
        (self.provider, provider_key, self.addr.resource.type_name.clone(), identity, attributes)
    }
}

impl Object {
    pub fn id(&self) -> Option<Str> {
        #[derive(Deserialize)]
        struct WithId {
            id: Str,
        }
        match &self.attributes {
            Attributes::Json(json) => serde_json::from_str::<WithId>(json).ok().map(|object| object.id),
            Attributes::Flat(flat) => flat.get("id").map(Str::from),
        }
    }

    /// The `id`, unless it is sensitive or contains a sensitive attribute.
    pub(crate) fn get_nonsensitive_id(&self) -> Option<Str> {
        let attributes = self.decode_string_attributes();
        let id = attributes.get("id")?;
        let is_in_id = |path: &Path| match path.0.first() {
            Some(Step::Attr(name)) => attributes.get(name).is_some_and(|secret| id.contains(secret.as_str())),
            first => first.is_none(),
        };
        if self.sensitive_paths.iter().any(is_in_id) { None } else { Some(id.clone()) }
    }

    /// The top-level attributes that are non-empty strings.
    pub(crate) fn decode_string_attributes(&self) -> BTreeMap<Str, Str> {
        let mut attributes: BTreeMap<Str, Str> = match &self.attributes {
            Attributes::Json(json) => {
                let members: BTreeMap<Str, &RawValue> = serde_json::from_str(json).unwrap_or_default();
                members
                    .into_iter()
                    .filter_map(|(name, raw)| Some((name, serde_json::from_str(raw.get()).ok()?)))
                    .collect()
            }
            Attributes::Flat(flat) => flat.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        };
        attributes.retain(|_, value| !value.is_empty());
        attributes
    }

    /// For two objects of one address and provider configuration. Without an identity or an ID, all attributes must
    /// be equal.
    fn has_same_identity(&self, other: &Object) -> bool {
        if self.provider_key != other.provider_key {
            return false;
        }
        if let (Some(own), Some(other)) = (&self.identity, &other.identity)
            && own.schema_version == other.schema_version
        {
            return own.json == other.json;
        }
        if self.attributes == other.attributes {
            return true;
        }
        let (own, other) = (self.decode_string_attributes(), other.decode_string_attributes());
        let mut identifying = own.iter().filter(|(name, _)| is_identifying_attribute(name));
        own.contains_key("id") && identifying.all(|(name, value)| other.get(name) == Some(value))
    }
}
