//! Reads format 4, as any version of Terraform or OpenTofu has written it.

mod error;
mod raw;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use terrane_addr::{AbsResource, Key, Mode, ModuleInstance, ProviderConfigAddr, ResourceName};
use terrane_value::{Marks, Path, Step, Str, Type, Value, json};

pub use self::error::DecodeError;
pub(crate) use self::error::{Result, damaged};
pub(crate) use self::raw::{RawCheck, RawIntent, RawResource, RawTyped};
use self::raw::{RawCheckObject, RawObject, RawPlace, RawStep, parse_file};
use crate::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, DeposedKey, Identity, Instance, Intent, Object,
    Operation, Output, Resource, State,
};

impl State {
    pub fn decode(bytes: &[u8]) -> Result<State> {
        State::decode_with_origin(bytes).map(|(state, _)| state)
    }

    /// Quicker than [`State::decode`], but every object is blank, and is sensitive as a whole if any part of it was.
    /// For listing addresses and outputs, never for storing.
    pub fn decode_outline(bytes: &[u8]) -> Result<State> {
        Decoder::default().file::<RawPlace>(bytes).map(|(state, _)| state)
    }

    /// Also gives what [`State::encode_with_origin`] was told.
    pub fn decode_with_origin(bytes: &[u8]) -> Result<(State, Option<String>)> {
        Decoder::default().file::<Box<RawObject>>(bytes)
    }
}

/// An entry of `instances`, read whole or only as far as an outline needs.
pub(crate) trait RawEntry<'a>: Deserialize<'a> {
    fn place(&self) -> RawPlace<'a>;

    fn object(self, decoder: &mut Decoder<'a>, provider: &ProviderConfigAddr) -> Result<Arc<Object>>;
}

impl<'a> RawEntry<'a> for RawPlace<'a> {
    fn place(&self) -> RawPlace<'a> {
        self.clone()
    }

    fn object(self, decoder: &mut Decoder<'a>, _: &ProviderConfigAddr) -> Result<Arc<Object>> {
        if self.sensitive_attributes.is_some_and(|paths| paths.get().contains('{')) {
            return Ok(Arc::new(Object { sensitive_paths: vec![Path::default()], ..Object::default() }));
        }
        Ok(decoder.blank.clone())
    }
}

/// Boxed, so that a long list is never copied as it grows, and each entry's memory serves the next one's object.
impl<'a> RawEntry<'a> for Box<RawObject<'a>> {
    fn place(&self) -> RawPlace<'a> {
        RawPlace {
            index_key: self.index_key,
            deposed: self.deposed.clone(),
            provider: self.provider,
            sensitive_attributes: None,
        }
    }

    fn object(self, decoder: &mut Decoder<'a>, provider: &ProviderConfigAddr) -> Result<Arc<Object>> {
        decoder.object(*self, provider)
    }
}

/// Remembers what it has parsed, so that equal texts cost nothing more and share their memory.
#[derive(Default)]
pub(crate) struct Decoder<'a> {
    /// Stands in for every object of an outline.
    blank: Arc<Object>,
    modules: HashMap<Str, ModuleInstance>,
    providers: HashMap<&'a str, (ProviderConfigAddr, Key)>,
    dependencies: HashMap<&'a str, Arc<[Str]>>,
    names: HashSet<Str>,
    scratch: String,
}

impl<'a> Decoder<'a> {
    fn file<E: RawEntry<'a>>(mut self, bytes: &'a [u8]) -> Result<(State, Option<String>)> {
        let raw = parse_file::<E>(bytes)?;
        let mut state = State {
            lineage: raw.lineage.unwrap_or_default(),
            serial: raw.serial.unwrap_or_default(),
            terraform_version: raw.terraform_version.unwrap_or_default(),
            checks: checks(raw.check_results.unwrap_or_default()),
            unresolved: intents(raw.unresolved.unwrap_or_default())?,
            ..State::default()
        };
        for (name, output) in raw.outputs.into_iter().flatten() {
            let output = output.output().or_else(|error| damaged(format!("in the output {name:?}, {error}")))?;
            state.outputs.insert(name, output);
        }
        for resource in raw.resources.into_iter().flatten() {
            self.resource(resource, &mut state.resources)?;
        }
        Ok((state, raw.origin))
    }

    /// Adds nothing for a resource without objects.
    pub fn resource(
        &mut self,
        raw: RawResource<'a, impl RawEntry<'a>>,
        into: &mut BTreeMap<AbsResource, Resource>,
    ) -> Result<()> {
        let mode = match raw.mode.as_str() {
            "managed" => Mode::Managed,
            "data" => Mode::Data,
            // OpenTofu can leave an entry for one, which stands for nothing that exists.
            "ephemeral" => return Ok(()),
            other => return damaged(format!("{}.{} has the unknown mode {other:?}", raw.r#type, raw.name)),
        };
        let resource = ResourceName { mode, type_name: self.share(raw.r#type), name: raw.name };
        let addr = AbsResource { module: self.module(raw.module.unwrap_or_default())?, resource };
        let objects = raw.instances.unwrap_or_default();
        let Some(first) = objects.first() else { return Ok(()) };
        let Some(provider) = first.place().provider.or(raw.provider) else {
            return damaged(format!("{addr} has no provider"));
        };
        let provider = self.provider(provider)?.0.clone();
        let resource = into.entry(addr.clone()).or_insert(Resource { provider, instances: BTreeMap::new() });
        for entry in objects {
            let place = entry.place();
            let key = key(place.index_key).or_else(|error| damaged(format!("in {addr}, {error}")))?;
            let deposed = place.deposed.filter(|key| !key.is_empty());
            let added = entry
                .object(self, &resource.provider)
                .and_then(|object| add(resource.instances.entry(key.clone()).or_default(), deposed, object));
            added.or_else(|error| damaged(format!("in {addr}{key}, {error}")))?;
        }
        Ok(())
    }

    fn object(&mut self, raw: RawObject<'a>, provider: &ProviderConfigAddr) -> Result<Arc<Object>> {
        let tainted = match raw.status.as_deref() {
            None | Some("") => false,
            Some("tainted") => true,
            Some(other) => return damaged(format!("the status {other:?} is unknown")),
        };
        let attributes = match (raw.attributes, raw.attributes_flat) {
            (Some(json), _) => Attributes::Json(self.compact(json)),
            (None, Some(flat)) => Attributes::Flat(flat),
            (None, None) => Attributes::Json("{}".into()),
        };
        let provider_key = match raw.provider.map(|text| self.provider(text)).transpose()? {
            None => Key::None,
            Some((own, key)) if own == provider => key.clone(),
            Some((own, _)) => return damaged(format!("the provider is {own}, but its resource has {provider}")),
        };
        let identity_version = raw.identity_schema_version.unwrap_or_default();
        let captures = raw.captures.into_iter().flatten().map(|(name, capture)| Ok((name, capture.value()?)));
        Ok(Arc::new(Object {
            tainted,
            schema_version: raw.schema_version.unwrap_or_default(),
            attributes,
            sensitive_paths: paths(raw.sensitive_attributes)?,
            identity: raw.identity.map(|json| Identity { schema_version: identity_version, json: self.compact(json) }),
            private: BASE64_STANDARD
                .decode(raw.private.unwrap_or_default())
                .or_else(|_| damaged("the private data is not base64"))?,
            dependencies: self.dependencies(raw.dependencies.map_or("[]", RawValue::get))?,
            create_before_destroy: raw.create_before_destroy.unwrap_or_default(),
            provider_key,
            captures: captures.collect::<Result<_>>()?,
            skip_destroy: raw.skip_destroy.unwrap_or_default(),
            is_duplicate: raw.duplicate.unwrap_or_default(),
            pending_triggers: raw.pending_triggers.unwrap_or_default(),
        }))
    }

    fn compact(&mut self, json: &RawValue) -> Arc<str> {
        self.scratch.clear();
        json::strip_layout(json.get(), &mut self.scratch);
        self.scratch.as_str().into()
    }

    fn share(&mut self, name: Str) -> Str {
        self.names.get(&name).cloned().unwrap_or_else(|| {
            self.names.insert(name.clone());
            name
        })
    }

    fn module(&mut self, text: Str) -> Result<ModuleInstance> {
        if let Some(module) = self.modules.get(&text) {
            return Ok(module.clone());
        }
        let module: ModuleInstance = text.parse().or_else(|_| damaged(format!("{text:?} is not a module address")))?;
        self.modules.insert(text, module.clone());
        Ok(module)
    }

    pub fn provider(&mut self, raw: &'a RawValue) -> Result<&(ProviderConfigAddr, Key)> {
        if !self.providers.contains_key(raw.get()) {
            let text: String = serde_json::from_str(raw.get()).unwrap_or_default();
            let parsed = ProviderConfigAddr::parse(&text);
            let parsed = parsed.or_else(|_| damaged(format!("{text:?} is not the address of a provider")))?;
            self.providers.insert(raw.get(), parsed);
        }
        Ok(&self.providers[raw.get()])
    }

    fn dependencies(&mut self, json: &'a str) -> Result<Arc<[Str]>> {
        if let Some(list) = self.dependencies.get(json) {
            return Ok(list.clone());
        }
        let mut list: Vec<Str> = serde_json::from_str(json).or_else(|_| damaged("a dependency is not a string"))?;
        list.sort();
        list.dedup();
        let list: Arc<[Str]> = list.into_iter().map(|addr| self.share(addr)).collect();
        self.dependencies.insert(json, list.clone());
        Ok(list)
    }
}

fn add(instance: &mut Instance, deposed: Option<DeposedKey>, object: Arc<Object>) -> Result<()> {
    let previous = match deposed {
        Some(key) if key.len() != 8 => return damaged(format!("the deposed key {key:?} is not 8 characters long")),
        Some(key) => instance.deposed.insert(key, object),
        None => instance.current.replace(object),
    };
    previous.map_or(Ok(()), |_| damaged("one object is listed twice"))
}

fn key(raw: Option<&RawValue>) -> Result<Key> {
    let Some(json) = raw.map(RawValue::get) else { return Ok(Key::None) };
    let key = match json.parse() {
        Ok(index) => Some(Key::Int(index)),
        Err(_) => json::decode_implied(json.as_bytes()).ok().and_then(|value| Key::from_value(&value)),
    };
    key.map_or_else(|| damaged("an index_key is neither a string nor a whole number"), Ok)
}

fn paths(raw: Option<Vec<Vec<RawStep>>>) -> Result<Vec<Path>> {
    let step = |step: RawStep| match step.r#type.as_str() {
        "get_attr" => serde_json::from_str(step.value.get()).ok().map(Step::Attr),
        "index" => json::decode(step.value.get().as_bytes(), &Type::Dynamic).ok().map(Step::Index),
        _ => None,
    };
    let paths = raw.into_iter().flatten().map(|steps| steps.into_iter().map(step).collect::<Option<_>>().map(Path));
    paths.collect::<Option<_>>().map_or_else(|| damaged("the path of a sensitive value is malformed"), Ok)
}

impl RawTyped<'_> {
    fn value(self) -> Result<Value> {
        let ty = Type::from_json(self.r#type.get().as_bytes()).or_else(|_| damaged("the type is malformed"))?;
        let value = json::decode(self.value.get().as_bytes(), &ty);
        let value = value.or_else(|_| damaged("the value does not fit its type"))?;
        Ok(value.mark_paths(&paths(self.sensitive_paths)?, Marks::SENSITIVE))
    }

    pub fn output(self) -> Result<Output> {
        let sensitive = self.sensitive.unwrap_or_default();
        Ok(Output { value: self.value()?.unmarked_deep(), sensitive })
    }
}

/// Leaves out kinds that a later tool may add: the next apply works out every result anew.
pub(crate) fn checks(raw: Vec<RawCheck>) -> Vec<CheckResult> {
    let status = |word: &str| {
        let known = [CheckStatus::Pass, CheckStatus::Fail, CheckStatus::Error];
        known.into_iter().find(|status| status.as_str() == word).unwrap_or(CheckStatus::Unknown)
    };
    let object = |raw: RawCheckObject| CheckObject {
        addr: raw.object_addr,
        status: status(&raw.status),
        failures: raw.failure_messages.unwrap_or_default(),
    };
    let kinds = [CheckKind::Resource, CheckKind::Output, CheckKind::Check, CheckKind::Variable];
    let check = |raw: RawCheck| {
        Some(CheckResult {
            kind: kinds.into_iter().find(|kind| raw.object_kind == kind.file_name())?,
            config_addr: raw.config_addr,
            status: status(&raw.status),
            objects: raw.objects.map(|objects| objects.into_iter().map(object).collect()),
        })
    };
    raw.into_iter().filter_map(check).collect()
}

pub(crate) fn intents(raw: Vec<RawIntent>) -> Result<Vec<Intent>> {
    raw.into_iter().map(intent).collect()
}

pub(crate) fn intent(raw: RawIntent) -> Result<Intent> {
    let operations = [Operation::Create, Operation::Update, Operation::Delete];
    let operation = operations.into_iter().find(|operation| raw.operation == operation.as_str());
    let provider = raw.provider.as_deref().map(ProviderConfigAddr::parse).transpose();
    match (raw.address.parse(), operation, provider) {
        (Ok(addr), Some(operation), Ok(provider)) => {
            Ok(Intent { id: raw.id, addr, operation, provider, hints: raw.hints })
        }
        _ => damaged(format!("the unresolved operation on {:?} is malformed", raw.address)),
    }
}
