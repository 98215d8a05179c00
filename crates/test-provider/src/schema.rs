//! The test provider's schemas, and their form on the wire.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use terrane_plugin::wire::{self, Protocol};
use terrane_schema::{Attribute, Block, BlockType, NestedType, Nesting};
use terrane_value::Type;

use crate::{SchemaRule, Switches};

pub const OBJECT: &str = "test_object";
pub const CLUSTER: &str = "test_cluster";
pub const SERVER: &str = "test_server";

/// In the order of their numbers on the wire.
const NESTINGS: [(&str, Nesting); 5] = [
    ("single", Nesting::Single),
    ("list", Nesting::List),
    ("set", Nesting::Set),
    ("map", Nesting::Map),
    ("group", Nesting::Group),
];

pub struct Schemas {
    pub config: Block,
    pub meta: Block,
    pub resources: BTreeMap<&'static str, Block>,
    pub lookup: Block,
    pub lease: Block,
    pub identity: Type,
}

fn text() -> Attribute {
    Attribute::optional(Type::String)
}

fn computed() -> Attribute {
    Attribute::computed(Type::String)
}

fn resource(own: impl IntoIterator<Item = (&'static str, Attribute)>) -> Block {
    let common = [("name", Attribute::required(Type::String)), ("id", computed()), ("fault", text())];
    Block::of_attributes(common.into_iter().chain(own))
}

fn members() -> [(&'static str, Attribute); 3] {
    [("value", text()), ("secret", Attribute { sensitive: true, ..text() }), ("computed", computed())]
}

fn nested(protocol: Protocol) -> Block {
    let mut outer = resource([]);
    for (name, nesting) in NESTINGS {
        let block = Block::of_attributes(members());
        if protocol == Protocol::V6 && nesting != Nesting::Group {
            let mut attribute = Attribute::optional(nesting.of(block.ty().clone()));
            attribute.nested = Some(NestedType { nesting, block: block.clone() });
            outer.attributes.insert(format!("{name}_attr").into(), attribute);
        }
        outer.blocks.insert(name.into(), BlockType { nesting, block, min_items: 0, max_items: 0 });
    }
    outer
}

impl Schemas {
    pub fn new(protocol: Protocol) -> Schemas {
        let object =
            [("input", Attribute::optional(Type::Dynamic)), ("write_only", Attribute { write_only: true, ..text() })];
        let nodes = Attribute::computed(Type::set(Type::object([("name", Type::String), ("role", Type::String)])));
        let cluster = [("status", Attribute::computed(Type::map(Type::String))), ("nodes", nodes)];
        Schemas {
            config: Block::of_attributes([("dir", text()), ("legacy", Attribute::optional(Type::Bool))]),
            meta: Block::of_attributes([("module", text())]),
            resources: BTreeMap::from([
                (OBJECT, resource(members().into_iter().chain(object))),
                ("test_nested", nested(protocol)),
                (CLUSTER, resource(cluster)),
                (SERVER, resource([("size", text()), ("public_ip", computed())])),
            ]),
            lookup: resource([("value", computed())]),
            lease: resource([("renew_ms", Attribute::optional(Type::Number)), ("token", computed())]),
            identity: Type::object([("id", Type::String)]),
        }
    }

    pub fn describe(&self, switches: Switches) -> wire::SchemaResponse {
        let schema = |block, version| wire::Schema { version, block: Some(encode_block(block, switches.protocol)) };
        let resources = self.resources.iter().map(|(name, block)| named(name, schema(block, (*name == OBJECT).into())));
        let echo = wire::Function {
            parameters: vec![wire::Parameter {
                name: "text".into(),
                type_json: json(&Type::String),
                ..Default::default()
            }],
            returns: Some(wire::Return { type_json: json(&Type::String) }),
            ..Default::default()
        };
        let schema_optional = switches.schema_rule != SchemaRule::Required;
        wire::SchemaResponse {
            provider: Some(schema(&self.config, 0)),
            provider_meta: Some(schema(&self.meta, 0)),
            resources: resources.collect(),
            data_sources: vec![named(OBJECT, schema(&self.lookup, 0))],
            ephemeral_resources: vec![named("test_lease", schema(&self.lease, 0))],
            functions: vec![named("echo", echo)],
            capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                schema_optional,
                move_state: true,
                generate_config: false,
            }),
            diagnostics: Vec::new(),
            ..Default::default()
        }
    }

    pub fn describe_identities(&self) -> wire::IdentitySchemasResponse {
        let type_json = json(&Type::String);
        let id = wire::IdentityAttribute { name: "id".into(), type_json, required: true, ..Default::default() };
        let schema = wire::IdentitySchema { version: 0, attributes: vec![id] };
        let identities = self.resources.keys().map(|name| named(name, schema.clone())).collect();
        wire::IdentitySchemasResponse { identities, diagnostics: Vec::new() }
    }
}

fn named(name: &str, message: impl Message) -> wire::Named {
    wire::Named { name: name.into(), encoded: message.encode_to_vec().into() }
}

fn json(ty: &Type) -> Bytes {
    ty.to_json().into()
}

fn number(nesting: Nesting) -> i32 {
    NESTINGS.iter().position(|(_, listed)| *listed == nesting).map_or(0, |index| index as i32 + 1)
}

fn encode_block(block: &Block, protocol: Protocol) -> wire::Block {
    let blocks = block.blocks.iter().map(|(name, nested)| wire::NestedBlock {
        name: name.into(),
        block: Some(encode_block(&nested.block, protocol)),
        nesting: number(nested.nesting),
        ..Default::default()
    });
    let attributes = block.attributes.iter().map(|(name, attribute)| encode_attribute(name, attribute, protocol));
    wire::Block { attributes: attributes.collect(), blocks: blocks.collect(), ..Default::default() }
}

fn encode_attribute(name: &str, attribute: &Attribute, protocol: Protocol) -> Bytes {
    let Attribute { required, optional, computed, sensitive, write_only, .. } = *attribute;
    let nested = attribute.nested.as_ref().map(|nested| wire::NestedType {
        attributes: encode_block(&nested.block, protocol).attributes,
        nesting: number(nested.nesting),
    });
    let (name, type_json) = (name.into(), if nested.is_some() { Bytes::new() } else { json(&attribute.ty) });
    let shared = wire::Attribute { name, type_json, required, optional, computed, sensitive, ..Default::default() };
    let own = match protocol {
        Protocol::V5 => wire::Attribute5 { write_only, ..Default::default() }.encode_to_vec(),
        Protocol::V6 => wire::Attribute6 { nested, write_only, ..Default::default() }.encode_to_vec(),
    };
    [shared.encode_to_vec(), own].concat().into()
}
