//! A plugin's schemas, stored encoded and decoded one type at a time.

use std::sync::{Arc, OnceLock};

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use sha2::{Digest, Sha256};
use terrane_addr::Mode;
use terrane_provider::{Capabilities, FunctionParameter, FunctionSchema, ProviderSchema};
use terrane_schema::{Attribute, Block, BlockType, Docs, IdentitySchema, NestedType, Nesting, ResourceSchema};
use terrane_value::{Str, Type};

use crate::wire::{self, Protocol};

/// Levels of blocks and nested attributes. The deepest of the AWS provider has about 15.
const MAX_NESTING: usize = 100;

/// The responses to `GetProviderSchema` and `GetResourceIdentitySchemas`, still encoded.
pub struct SchemaResponses {
    pub protocol: Protocol,
    pub schemas: Bytes,
    pub identities: Bytes,
}

impl SchemaResponses {
    pub fn decode(mut entry: Bytes) -> Option<SchemaResponses> {
        let protocol = Protocol::from_number(entry.try_get_u8().ok()?.into())?;
        let length = usize::try_from(entry.try_get_u64().ok()?).ok().filter(|length| *length <= entry.len())?;
        Some(SchemaResponses { protocol, schemas: entry.split_to(length), identities: entry })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut header = vec![self.protocol as u8];
        header.put_u64(self.schemas.len() as u64);
        [&header[..], &self.schemas, &self.identities].concat()
    }

    /// Equal for equal schemas, although Go serializes map entries in random order.
    pub fn compute_digest(&self) -> Option<String> {
        let mut schemas = wire::SchemaResponse::decode(self.schemas.clone()).ok()?;
        let mut identities = wire::IdentitySchemasResponse::decode(self.identities.clone()).ok()?;
        for entries in [
            &mut schemas.resources,
            &mut schemas.data_sources,
            &mut schemas.ephemeral_resources,
            &mut schemas.actions,
            &mut schemas.lists,
            &mut schemas.functions,
            &mut identities.identities,
        ] {
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        }
        let mut hasher = Sha256::new_with_prefix([self.protocol as u8]);
        hasher.update(schemas.encode_length_delimited_to_vec());
        hasher.update(identities.encode_to_vec());
        Some(hex::encode(hasher.finalize()))
    }
}

/// Encoded messages sorted by name, each with its lazily decoded value.
struct Index<T>(Vec<(wire::Named, OnceLock<Option<Arc<T>>>)>);

impl<T> Index<T> {
    fn new(mut entries: Vec<wire::Named>) -> Index<T> {
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Index(entries.into_iter().map(|entry| (entry, OnceLock::new())).collect())
    }

    fn get<M: Message + Default>(&self, name: &str, convert: impl FnOnce(M) -> Option<T>) -> Option<Arc<T>> {
        let (entry, decoded) = &self.0[self.0.binary_search_by(|(entry, _)| entry.name.as_str().cmp(name)).ok()?];
        decoded.get_or_init(|| convert(M::decode(entry.encoded.clone()).ok()?).map(Arc::new)).clone()
    }

    fn names(&self) -> Vec<Str> {
        self.0.iter().map(|(entry, _)| entry.name.as_str().into()).collect()
    }
}

/// A type whose schema is malformed is listed, but its lookup returns `None`.
pub struct Catalog {
    protocol: Protocol,
    pub config: Arc<Block>,
    pub meta: Option<Arc<Block>>,
    pub capabilities: wire::ServerCapabilities,
    resources: Index<ResourceSchema>,
    data_sources: Index<ResourceSchema>,
    ephemeral_resources: Index<ResourceSchema>,
    actions: Index<ResourceSchema>,
    lists: Index<ResourceSchema>,
    identities: Index<IdentitySchema>,
    functions: Index<FunctionSchema>,
}

impl Catalog {
    pub fn new(responses: &SchemaResponses) -> Result<Catalog, String> {
        let malformed = |error| format!("its schema cannot be decoded: {error}.");
        let schemas = wire::SchemaResponse::decode(responses.schemas.clone()).map_err(malformed)?;
        let identities = wire::IdentitySchemasResponse::decode(responses.identities.clone()).map_err(malformed)?;
        let mut diagnostics = schemas.diagnostics.iter().chain(&identities.diagnostics);
        if let Some(error) = diagnostics.find(|diagnostic| diagnostic.severity != wire::SEVERITY_WARNING) {
            return Err(format!("it could not give its schema.\n\n{}: {}", error.summary, error.detail));
        }
        let root = |schema: wire::Schema| {
            let block = convert_block(schema.block.unwrap_or_default(), responses.protocol, 0);
            block.map(Arc::new).ok_or("the schema of its own configuration is malformed.")
        };
        Ok(Catalog {
            protocol: responses.protocol,
            config: root(schemas.provider.unwrap_or_default())?,
            meta: schemas.provider_meta.filter(|meta| meta.block.is_some()).map(root).transpose()?,
            capabilities: schemas.capabilities.unwrap_or_default(),
            resources: Index::new(schemas.resources),
            data_sources: Index::new(schemas.data_sources),
            ephemeral_resources: Index::new(schemas.ephemeral_resources),
            actions: Index::new(schemas.actions),
            lists: Index::new(schemas.lists),
            identities: Index::new(identities.identities),
            functions: Index::new(schemas.functions),
        })
    }

    fn index(&self, mode: Mode) -> &Index<ResourceSchema> {
        match mode {
            Mode::Managed => &self.resources,
            Mode::Data => &self.data_sources,
            Mode::Ephemeral => &self.ephemeral_resources,
            Mode::Action => &self.actions,
            Mode::List => &self.lists,
        }
    }
}

impl ProviderSchema for Catalog {
    fn config(&self) -> Arc<Block> {
        self.config.clone()
    }

    fn meta(&self) -> Option<Arc<Block>> {
        self.meta.clone()
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<ResourceSchema>> {
        let convert = |schema: wire::Schema| {
            let identity = (mode == Mode::Managed).then(|| self.identities.get(type_name, convert_identity)).flatten();
            Some(ResourceSchema {
                version: schema.version.try_into().ok()?,
                block: convert_block(schema.block.unwrap_or_default(), self.protocol, 0)?,
                identity: identity.map(Arc::unwrap_or_clone),
            })
        };
        match mode {
            Mode::Action => {
                self.actions.get(type_name, |action: wire::ActionSchema| convert(action.schema.unwrap_or_default()))
            }
            _ => self.index(mode).get(type_name, convert),
        }
    }

    fn resource_types(&self, mode: Mode) -> Vec<Str> {
        self.index(mode).names()
    }

    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        self.functions.get(name, convert_function)
    }

    fn function_names(&self) -> Vec<Str> {
        self.functions.names()
    }

    fn capabilities(&self) -> Capabilities {
        let wire::ServerCapabilities { plan_destroy, move_state, generate_config, .. } = self.capabilities;
        Capabilities { plan_destroy, move_state, generate_config }
    }
}

fn build_docs(description: String, markdown: bool, deprecated: bool, deprecation_message: String) -> Docs {
    Docs { description: description.into(), markdown, deprecated, deprecation_message: deprecation_message.into() }
}

fn convert_block(message: wire::Block, protocol: Protocol, depth: usize) -> Option<Block> {
    if depth > MAX_NESTING {
        return None;
    }
    let attributes = message.attributes.into_iter().map(|encoded| convert_attribute(encoded, protocol, depth));
    let blocks = message.blocks.into_iter().map(|nested| {
        let block_type = BlockType {
            nesting: convert_nesting(nested.nesting)?,
            block: convert_block(nested.block.unwrap_or_default(), protocol, depth + 1)?,
            min_items: nested.min_items.max(0) as u64,
            max_items: nested.max_items.max(0) as u64,
        };
        Some((nested.name.into(), block_type))
    });
    let mut block = Block::new(attributes.collect::<Option<_>>()?, blocks.collect::<Option<_>>()?);
    block.docs = build_docs(message.description, message.markdown, message.deprecated, message.deprecation_message);
    Some(block)
}

fn convert_attribute(encoded: Bytes, protocol: Protocol, depth: usize) -> Option<(Str, Attribute)> {
    let message = wire::Attribute::decode(encoded.clone()).ok()?;
    let wire::Attribute6 { nested, write_only, deprecation_message } = match protocol {
        Protocol::V6 => wire::Attribute6::decode(encoded).ok()?,
        Protocol::V5 => {
            let wire::Attribute5 { write_only, deprecation_message } = wire::Attribute5::decode(encoded).ok()?;
            wire::Attribute6 { nested: None, write_only, deprecation_message }
        }
    };
    let (ty, nested) = match nested {
        Some(nested) => {
            let members = wire::Block { attributes: nested.attributes, ..Default::default() };
            let nested = NestedType {
                nesting: convert_nesting(nested.nesting)?,
                block: convert_block(members, protocol, depth + 1)?,
            };
            (nested.nesting.of(nested.block.ty().clone()), Some(nested))
        }
        None => (Type::from_json(&message.type_json).ok()?, None),
    };
    let wire::Attribute { required, optional, computed, sensitive, .. } = message;
    let docs = build_docs(message.description, message.markdown, message.deprecated, deprecation_message);
    Some((message.name.into(), Attribute { ty, nested, required, optional, computed, sensitive, write_only, docs }))
}

fn convert_nesting(number: i32) -> Option<Nesting> {
    let by_number = [Nesting::Single, Nesting::List, Nesting::Set, Nesting::Map, Nesting::Group];
    by_number.get(usize::try_from(number).ok()?.checked_sub(1)?).copied()
}

fn convert_identity(message: wire::IdentitySchema) -> Option<IdentitySchema> {
    let attributes = message.attributes.into_iter().map(|message| {
        let mut attribute = Attribute::optional(Type::from_json(&message.type_json).ok()?);
        (attribute.required, attribute.optional) = (message.required, message.optional);
        attribute.docs.description = message.description.into();
        Some((message.name.into(), attribute))
    });
    let block = Block::new(attributes.collect::<Option<_>>()?, Default::default());
    Some(IdentitySchema { version: message.version.try_into().ok()?, block })
}

fn convert_function(message: wire::Function) -> Option<FunctionSchema> {
    let parameter = |message: wire::Parameter| {
        Some(FunctionParameter {
            name: message.name.into(),
            ty: Type::from_json(&message.type_json).ok()?,
            allow_null: message.allow_null,
            allow_unknown: message.allow_unknown,
            description: message.description.into(),
        })
    };
    Some(FunctionSchema {
        parameters: message.parameters.into_iter().map(parameter).collect::<Option<_>>()?,
        variadic: message.variadic.map_or(Some(None), |message| parameter(message).map(Some))?,
        returns: Type::from_json(&message.returns?.type_json).ok()?,
        summary: message.summary.into(),
        description: message.description.into(),
        deprecation_message: message.deprecation_message.into(),
    })
}
