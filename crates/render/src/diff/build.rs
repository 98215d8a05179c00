//! Builds the tree of differences, following a schema or a type as far as there is one.

use std::sync::LazyLock;

use terrane_schema::{Attribute, Block, BlockType, NestedType, Nesting};
use terrane_value::{Kind, Str, Type, Value};

use super::align::{self, Pairing};
use super::sides::concrete;
use super::{BlockGroup, Members, Node, Op, Paths, Secrecy, Shape, Sides};
use crate::json::values::known_parts;

pub(crate) fn resource<'a>(sides: Sides<'a>, schema: &'a Block) -> Node<'a> {
    if sides.sensitive != (false, false) {
        return sensitive_block(sides.sensitive, resource(sides.hidden(false), schema));
    }
    if sides.becomes_unknown() {
        return unknown(sides, &|sides| resource(sides, schema));
    }
    let tells_empty_from_null = is_beyond_old_sdk(schema);
    let mut attributes = members(&sides, schema, tells_empty_from_null);
    let groups = schema.blocks.iter().map(|(name, block)| block_group(sides.member(name).without_nulls(), name, block));
    let blocks: Vec<BlockGroup> = groups.filter(|group| !group.blocks.is_empty()).collect();
    let block_ops = blocks.iter().flat_map(|group| &group.blocks).map(|(_, node)| node.op);
    let op = sides.op_over(attributes.iter().map(|(_, node)| node.op).chain(block_ops));
    for (name, attribute) in schema.attributes.iter().filter(|(_, attribute)| attribute.write_only) {
        let op = if op == Op::Change { Op::Keep } else { op };
        let node = node(&sides.member(name), op, Shape::WriteOnly { sensitive: attribute.sensitive });
        attributes.retain(|(other, _)| *other != name);
        attributes.insert(attributes.partition_point(|(other, _)| *other < name), (name, node));
    }
    node(&sides, op, Shape::Block { attributes, blocks })
}

fn node<'a>(sides: &Sides<'a>, op: Op, shape: Shape<'a>) -> Node<'a> {
    Node { op, forces: sides.forces(), shape, values: [sides.before, sides.after], is_computed_from_secrets: false }
}

/// Whether the block has something that the old SDK, which confuses `""` with null, cannot declare.
fn is_beyond_old_sdk(schema: &Block) -> bool {
    let is_rich = |ty: &Type| match ty.element() {
        Some(element) => ty.has_dynamic() || element.element().is_some_and(|inner| !inner.is_primitive()),
        None => !ty.is_primitive(),
    };
    schema.blocks.values().any(|block| matches!(block.nesting, Nesting::Map | Nesting::Group))
        || schema.attributes.values().any(|attribute| attribute.nested.is_some() || is_rich(&attribute.ty))
}

fn members<'a>(sides: &Sides<'a>, schema: &'a Block, tells_empty_from_null: bool) -> Members<'a> {
    let has_secrets = [sides.before, sides.after].into_iter().flatten().any(|side| !side.deep_marks().is_empty());
    let member = |(name, attribute): (&'a Str, &'a Attribute)| {
        let sides = Some(sides.member(name).without_nulls()).filter(|sides| !sides.is_absent())?;
        let node = match &attribute.nested {
            Some(nested) => nested_attribute(sides, nested),
            None if tells_empty_from_null => exactly_typed(sides, &attribute.ty),
            None => typed(sides, &attribute.ty),
        };
        let is_computed_from_secrets = has_secrets && attribute.computed && !attribute.optional;
        Some((name, Node { is_computed_from_secrets, ..node }))
    };
    schema.attributes.iter().filter_map(member).collect()
}

fn block_group<'a>(sides: Sides<'a>, name: &'a Str, schema: &'a BlockType) -> BlockGroup<'a> {
    let one = |member: Sides<'a>| {
        let mut node = resource(member, &schema.block);
        node.forces |= sides.forces();
        let (before, after) = sides.sensitive;
        let hides = before && node.op != Op::Add || after && node.op != Op::Remove;
        if hides { sensitive_block(sides.sensitive, node) } else { node }
    };
    let mut blocks = Vec::new();
    if sides.becomes_unknown() && !schema.nesting.is_single() {
        let op = if sides.before.is_some() { Op::Change } else { Op::Add };
        blocks.push((None, node(&sides, op, Shape::Unknown(None))));
    }
    match schema.nesting {
        _ if sides.is_absent() => {}
        Nesting::Single | Nesting::Group => blocks.push((None, resource(sides.clone(), &schema.block))),
        Nesting::Map => blocks.extend(keys(&sides).into_iter().map(|key| (Some(key), one(sides.member(key))))),
        Nesting::List => blocks.extend(positional_elements(&sides).map(|member| (None, one(member)))),
        Nesting::Set => blocks.extend(set_elements(&sides).map(|member| (None, one(member)))),
    }
    BlockGroup { name, blocks }
}

fn sensitive_block<'a>((before, after): (bool, bool), inner: Node<'a>) -> Node<'a> {
    let op = if inner.op == Op::Keep && before != after { Op::Change } else { inner.op };
    Node { op, shape: Shape::SensitiveBlock(Secrecy { before, after, inner: inner.op }), ..inner }
}

/// Deals with what is sensitive or unknown, and leaves everything else to `plain`.
fn guarded<'a>(sides: Sides<'a>, plain: &dyn Fn(Sides<'a>) -> Node<'a>) -> Node<'a> {
    let (before, after) = sides.sensitive;
    if before || after {
        let inner = guarded(sides.clone().hidden(false), plain).op;
        let op = if inner == Op::Keep && before != after && !sides.is_absent() { Op::Change } else { inner };
        return node(&sides, op, Shape::Sensitive(Secrecy { before, after, inner }));
    }
    if sides.becomes_unknown() { unknown(sides, plain) } else { plain(sides) }
}

fn unknown<'a>(sides: Sides<'a>, plain: &dyn Fn(Sides<'a>) -> Node<'a>) -> Node<'a> {
    let before = concrete(sides.before).map(|_| Box::new(plain(sides.removal().replacing(Paths::default()))));
    node(&sides, if before.is_some() { Op::Change } else { Op::Add }, Shape::Unknown(before))
}

fn nested_attribute<'a>(sides: Sides<'a>, nested: &'a NestedType) -> Node<'a> {
    let object = |sides: Sides<'a>| {
        guarded(sides, &|sides| {
            let members = members(&sides, &nested.block, false);
            node(&sides, sides.op_over(ops(&members)), Shape::Object { members, nested: true })
        })
    };
    if nested.nesting.is_single() {
        return object(sides);
    }
    guarded(sides, &|sides| {
        // Elements of a set or map say that they force replacement themselves.
        let blamed = |element: Sides<'a>| {
            let node = object(element);
            Node { forces: node.forces || sides.forces() && node.op != Op::Keep, ..node }
        };
        match nested.nesting {
            Nesting::Map => Node { forces: false, ..map(&sides, true, blamed) },
            Nesting::Set => Node { forces: false, ..sequence(&sides, false, set_elements(&sides).map(blamed)) },
            _ => sequence(&sides, false, positional_elements(&sides).map(object)),
        }
    })
}

/// Shows `""` as null, because providers on the old SDK return either for the other.
pub(crate) fn typed<'a>(mut sides: Sides<'a>, ty: &'a Type) -> Node<'a> {
    for side in [&mut sides.before, &mut sides.after] {
        side.take_if(|value| value.as_str() == Some(""));
    }
    exactly_typed(sides, ty)
}

/// An element of a collection is there even when it is empty, so `""` stays, and only reads as null.
fn typed_element<'a>(mut sides: Sides<'a>, ty: &'a Type) -> Node<'a> {
    static NULL: LazyLock<Value> = LazyLock::new(|| Value::null(Type::String));
    for side in [&mut sides.before, &mut sides.after].into_iter().flatten() {
        if side.as_str() == Some("") {
            *side = &NULL;
        }
    }
    exactly_typed(sides, ty)
}

fn exactly_typed<'a>(sides: Sides<'a>, ty: &'a Type) -> Node<'a> {
    let becomes_unknown = sides.becomes_unknown();
    guarded(sides, &|sides| match ty {
        // Before an unknown value, the peers show `""` as null whatever the provider.
        _ if becomes_unknown && sides.before.and_then(Value::as_str) == Some("") => {
            node(&sides, Op::Remove, Shape::Text(None, None))
        }
        Type::Dynamic => untyped(sides),
        Type::Bool | Type::Number | Type::String => primitive(&sides, *ty == Type::String),
        Type::Map(element) => map(&sides, false, |sides| typed_element(sides, element)),
        Type::Set(element) => sequence(&sides, false, set_elements(&sides).map(|sides| typed_element(sides, element))),
        Type::List(element) => {
            let elements = list_elements(&sides, |_| element.as_object().is_some());
            sequence(&sides, true, elements.map(|sides| typed_element(sides, element)))
        }
        Type::Tuple(types) => {
            let elements = positional_elements(&sides).zip(types.iter());
            sequence(&sides, true, elements.map(|(sides, ty)| typed_element(sides, ty)))
        }
        Type::Object(object) => {
            let attributes = object.iter().map(|(name, ty)| (name, sides.member(name).without_nulls(), ty));
            let present = attributes.filter(|(_, sides, _)| !sides.is_absent());
            plain_object(&sides, present.map(|(name, sides, ty)| (name, typed(sides, ty))).collect())
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum JsonKind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

fn json_kind(value: &Value) -> JsonKind {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) => JsonKind::Null,
        Kind::Bool(_) => JsonKind::Bool,
        Kind::Number(_) => JsonKind::Number,
        Kind::String(_) => JsonKind::String,
        Kind::List(_) | Kind::Set(_) | Kind::Tuple(_) => JsonKind::Array,
        Kind::Map(_) | Kind::Object(_) => JsonKind::Object,
    }
}

/// Compares values as the JSON that they encode to: sets are lists, and maps are objects.
pub(crate) fn untyped<'a>(sides: Sides<'a>) -> Node<'a> {
    guarded(sides.replacing(Paths::default()), &|sides| match (sides.before.map(json_kind), sides.after.map(json_kind))
    {
        (Some(before), Some(after)) if before != after => {
            node(&sides, Op::Change, Shape::Retyped(Box::new([untyped(sides.removal()), untyped(sides.addition())])))
        }
        (before, after) => match before.or(after) {
            Some(JsonKind::Array) => {
                sequence(&sides, true, list_elements(&sides, |element| element.as_dict().is_some()).map(untyped))
            }
            Some(JsonKind::Object) => {
                plain_object(&sides, keys(&sides).into_iter().map(|key| (key, untyped(sides.member(key)))).collect())
            }
            kind => primitive(&sides, kind == Some(JsonKind::String)),
        },
    })
}

fn primitive<'a>(sides: &Sides<'a>, is_text: bool) -> Node<'a> {
    let (before, after) = (concrete(sides.before), concrete(sides.after));
    let op = match (sides.before, sides.after) {
        (None, Some(_)) => Op::Add,
        (Some(_), None) => Op::Remove,
        (Some(old), Some(new)) if before.or(after).is_some() && !old.same_as(new) => Op::Change,
        _ => Op::Keep,
    };
    let text = |side: Option<&'a Value>| side?.as_str();
    node(sides, op, if is_text { Shape::Text(text(before), text(after)) } else { Shape::Scalar(before, after) })
}

fn ops<'m>(members: &'m Members) -> impl Iterator<Item = Op> + 'm {
    members.iter().map(|(_, node)| node.op)
}

fn plain_object<'a>(sides: &Sides<'a>, members: Members<'a>) -> Node<'a> {
    node(sides, sides.op_over(ops(&members)), Shape::Object { members, nested: false })
}

fn map<'a>(sides: &Sides<'a>, nested: bool, entry: impl Fn(Sides<'a>) -> Node<'a>) -> Node<'a> {
    let entries: Members = keys(sides).into_iter().map(|key| (key, entry(sides.member(key)))).collect();
    node(sides, sides.op_over(ops(&entries)), Shape::Map { entries, nested })
}

fn sequence<'a>(sides: &Sides<'a>, context: bool, elements: impl Iterator<Item = Node<'a>>) -> Node<'a> {
    let elements: Vec<Node> = elements.collect();
    node(sides, sides.op_over(elements.iter().map(|element| element.op)), Shape::Sequence { elements, context })
}

/// The keys of both sides, sorted.
fn keys<'a>(sides: &Sides<'a>) -> Vec<&'a Str> {
    let dicts = [sides.before, sides.after].into_iter().flatten().filter_map(Value::as_dict);
    let mut keys: Vec<&Str> = dicts.flat_map(|dict| dict.names().iter()).collect();
    keys.sort();
    keys.dedup();
    keys
}

fn paired<'a>(sides: Sides<'a>, pairings: Vec<Pairing>) -> impl Iterator<Item = Sides<'a>> {
    pairings.into_iter().map(move |(before, after)| sides.element(before, after))
}

fn positional_elements<'a>(sides: &Sides<'a>) -> impl Iterator<Item = Sides<'a>> + use<'a> {
    let (before, after) = sides.children();
    paired(sides.clone(), align::by_position(before.len(), after.len()))
}

fn set_elements<'a>(sides: &Sides<'a>) -> impl Iterator<Item = Sides<'a>> + use<'a> {
    let (before, after) = sides.children();
    // No path leads into a set, so any change in a relevant one is relevant.
    paired(sides.clone().only(None), align::sets(before.iter(), after.iter()))
}

fn list_elements<'a, F: Fn(&Value) -> bool>(
    sides: &Sides<'a>,
    is_object: F,
) -> impl Iterator<Item = Sides<'a>> + use<'a, F> {
    let (before, after) = sides.children();
    let key = |element: &Value| {
        let mut json = Vec::new();
        known_parts(&mut json, element);
        json
    };
    let pairings = if before.is_empty() || after.is_empty() || before.len() == 1 && after.len() == 1 {
        align::by_position(before.len(), after.len())
    } else {
        let edited = |old: usize, new: usize| is_object(&before[old]) && is_object(&after[new]);
        align::lists(before.iter().map(key), after.iter().map(key), edited)
    };
    paired(sides.clone(), pairings)
}
