//! The difference between two values, as a tree that is built by a schema and then printed.

mod align;
mod build;
mod print;
mod sides;
mod strings;

pub(crate) use build::{resource, typed, untyped};
pub(crate) use print::{Look, Printer};
pub(crate) use sides::{Paths, Sides};
use terrane_value::{Str, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Keep,
    Add,
    Remove,
    Change,
}

pub(crate) struct Node<'a> {
    pub op: Op,
    /// This change is why the object is replaced.
    forces: bool,
    shape: Shape<'a>,
    /// The values before and after, which may be copies of secrets.
    values: [Option<&'a Value>; 2],
    /// A provider computed this attribute of an object that has sensitive values.
    is_computed_from_secrets: bool,
}

type Members<'a> = Vec<(&'a Str, Node<'a>)>;

enum Shape<'a> {
    /// Numbers and bools. A side that is `None` is null.
    Scalar(Option<&'a Value>, Option<&'a Value>),
    Text(Option<&'a str>, Option<&'a str>),
    /// With what was there before, as a removal.
    Unknown(Option<Box<Node<'a>>>),
    Sensitive(Secrecy),
    WriteOnly {
        sensitive: bool,
    },
    /// A removal, and an addition of another kind of value.
    Retyped(Box<[Node<'a>; 2]>),
    /// `nested` tells an attribute with a schema of its own from a plain value.
    Object {
        members: Members<'a>,
        nested: bool,
    },
    Map {
        entries: Members<'a>,
        nested: bool,
    },
    /// `context` shows the neighbours of each changed element.
    Sequence {
        elements: Vec<Node<'a>>,
        context: bool,
    },
    Block {
        attributes: Members<'a>,
        blocks: Vec<BlockGroup<'a>>,
    },
    SensitiveBlock(Secrecy),
}

#[derive(Clone, Copy)]
struct Secrecy {
    before: bool,
    after: bool,
    /// What happens to the hidden value itself.
    inner: Op,
}

/// The blocks of one type, each with its label if they form a map.
struct BlockGroup<'a> {
    name: &'a Str,
    blocks: Vec<(Option<&'a Str>, Node<'a>)>,
}
