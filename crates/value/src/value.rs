//! Values: how they are built and read.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::collection::{Children, Summary, sort_by_name};
use crate::{Dict, Marks, Number, Seq, Str, Type, Unknown, normalize, set};

/// Immutable, and cheap to clone. Accessors ignore marks.
#[derive(Clone)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) marks: Marks,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Seq),
    /// In iteration order. The elements carry no marks; the set does.
    Set(Seq),
    Tuple(Seq),
    Map(Dict),
    Object(Dict),
}

/// How much of a string or number a description shows, in characters.
const DESCRIBED_LENGTH: usize = 120;

impl Value {
    pub(crate) const fn new(kind: Kind) -> Value {
        Value { kind, marks: Marks::NONE }
    }

    pub fn null(ty: Type) -> Value {
        Value::new(Kind::Null(if ty.has_optional() { ty.without_optional() } else { ty }))
    }

    pub fn unknown(ty: Type) -> Value {
        Value::new(Kind::Unknown(Arc::new(Unknown { ty: ty.without_optional(), refinements: Default::default() })))
    }

    /// An unknown value whose type is unknown too.
    pub fn dynamic() -> Value {
        static DYNAMIC: LazyLock<Value> = LazyLock::new(|| Value::unknown(Type::Dynamic));
        DYNAMIC.clone()
    }

    pub const fn bool(value: bool) -> Value {
        Value::new(Kind::Bool(value))
    }

    pub fn int(value: i64) -> Value {
        Value::number(Number::from(value))
    }

    pub fn number(value: Number) -> Value {
        Value::new(Kind::Number(value))
    }

    pub fn string(text: impl Into<Str>) -> Value {
        Value::new(Kind::String(normalize(text.into())))
    }

    /// The elements must be of one type, which replaces whatever is dynamic in `element`.
    pub fn list(element: Type, values: Vec<Value>) -> Value {
        Value::sequence_of(&Type::list(element), values)
    }

    /// Sorts the elements, drops duplicates and moves their marks to the set.
    pub fn set(element: Type, values: Vec<Value>) -> Value {
        Value::sequence_of(&Type::set(element), values)
    }

    pub fn tuple(values: Vec<Value>) -> Value {
        Value::new(Kind::Tuple(Seq::new(values, None)))
    }

    /// Of entries with one key, the last wins.
    pub fn map(element: Type, entries: impl IntoIterator<Item = (Str, Value)>) -> Value {
        let (names, values) = sort_by_name(entries);
        Value::dict_of(&Type::map(element), names, values)
    }

    /// Of attributes with one name, the last wins.
    pub fn object(attributes: impl IntoIterator<Item = (Str, Value)>) -> Value {
        let (names, values) = sort_by_name(attributes);
        Value::new(Kind::Object(Dict::new(names, values, None)))
    }

    /// An object that shares `names`, which normally come sorted from a type or from another object.
    pub fn object_with_names(names: Arc<[Str]>, values: Vec<Value>) -> Value {
        if names.len() != values.len() || !names.is_sorted_by(|a, b| a < b) {
            return Value::object(names.iter().cloned().zip(values));
        }
        Value::new(Kind::Object(Dict::new(names, values, None)))
    }

    /// A list or set if `ty` is one, and otherwise a tuple.
    pub(crate) fn sequence_of(ty: &Type, mut values: Vec<Value>) -> Value {
        match ty {
            Type::List(_) => {
                let ty = settle_collection_type(ty, &mut values);
                Value::new(Kind::List(Seq::new(values, Some(ty))))
            }
            Type::Set(_) => {
                let ty = settle_collection_type(ty, &mut values);
                let (values, marks) = set::arrange(values);
                Value { kind: Kind::Set(Seq::new(values, Some(ty))), marks }
            }
            _ => Value::tuple(values),
        }
    }

    /// A map if `ty` is one, and otherwise an object, whose attributes must already conform to `ty`.
    pub(crate) fn dict_of(ty: &Type, names: Arc<[Str]>, mut values: Vec<Value>) -> Value {
        Value::new(if let Type::Map(_) = ty {
            let ty = settle_collection_type(ty, &mut values);
            Kind::Map(Dict::new(names, values, Some(ty)))
        } else {
            Kind::Object(Dict::new(names, values, (!ty.has_dynamic()).then(|| ty.without_optional())))
        })
    }

    /// The same kind, keys and marks with other children. A value that has no children is returned as it is.
    pub fn with_children(&self, children: Vec<Value>) -> Value {
        let rebuilt = match &self.kind {
            Kind::List(_) | Kind::Set(_) => Value::sequence_of(self.ty_ref(), children),
            Kind::Tuple(_) => Value::tuple(children),
            Kind::Map(dict) if dict.len() == children.len() => {
                Value::dict_of(self.ty_ref(), dict.names().clone(), children)
            }
            Kind::Map(dict) => Value::map(Type::Dynamic, dict.names().iter().cloned().zip(children)),
            Kind::Object(dict) => Value::object_with_names(dict.names().clone(), children),
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks)
    }

    pub fn map_children(&self, replace: impl FnMut(&Value) -> Value) -> Value {
        self.with_children(self.children().iter().map(replace).collect())
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn ty(&self) -> Type {
        self.ty_ref().clone()
    }

    pub fn ty_ref(&self) -> &Type {
        match &self.kind {
            Kind::Null(ty) => ty,
            Kind::Unknown(unknown) => &unknown.ty,
            Kind::Bool(_) => &Type::Bool,
            Kind::Number(_) => &Type::Number,
            Kind::String(_) => &Type::String,
            Kind::List(seq) | Kind::Set(seq) | Kind::Tuple(seq) => seq.0.ty.get_or_init(|| Type::tuple(seq.0.types())),
            Kind::Map(dict) | Kind::Object(dict) => dict
                .children()
                .ty
                .get_or_init(|| Type::from_sorted(dict.names().clone(), dict.children().types().collect(), Vec::new())),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// A known collection can still hold unknown values.
    pub fn is_known(&self) -> bool {
        !matches!(self.kind, Kind::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.summary().has_unknown
    }

    /// Whether this is an untyped null or an unknown of unknown type.
    pub fn is_untyped(&self) -> bool {
        self.storage().is_none() && self.ty_ref().is_dynamic()
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(value) = self.kind { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Kind::String(text) = &self.kind { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Kind::Number(number) = &self.kind { Some(number) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The elements of a list, set or tuple.
    pub fn as_slice(&self) -> Option<&[Value]> {
        if let Kind::List(seq) | Kind::Set(seq) | Kind::Tuple(seq) = &self.kind { Some(seq) } else { None }
    }

    /// The entries of a map or object.
    pub fn as_dict(&self) -> Option<&Dict> {
        if let Kind::Map(dict) | Kind::Object(dict) = &self.kind { Some(dict) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_dict()?.get(name)
    }

    /// The elements or attributes; none for any other value.
    pub fn children(&self) -> &[Value] {
        self.storage().map_or(&[], |children| &children.values)
    }

    /// The number of children. See [`Value::length_range`] for what is certain about unknown values.
    pub fn len(&self) -> usize {
        self.children().len()
    }

    pub fn is_empty(&self) -> bool {
        self.children().is_empty()
    }

    /// Roughly the bytes that the value would take if nothing in it were shared.
    pub fn size(&self) -> u64 {
        self.summary().size
    }

    /// How many collections nest here; 0 for a primitive value.
    pub fn depth(&self) -> usize {
        self.summary().depth as usize
    }

    pub(crate) fn storage(&self) -> Option<&Children> {
        match &self.kind {
            Kind::List(seq) | Kind::Set(seq) | Kind::Tuple(seq) => Some(&seq.0),
            Kind::Map(dict) | Kind::Object(dict) => Some(dict.children()),
            _ => None,
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        let inner = match &self.kind {
            Kind::String(text) => Summary { size: Summary::LEAF.size + text.len() as u64, ..Summary::LEAF },
            Kind::Number(number) => {
                Summary { size: Summary::LEAF.size + number.estimate_magnitude_digits(), ..Summary::LEAF }
            }
            Kind::Unknown(unknown) => {
                Summary { has_unknown: true, has_unknown_type: unknown.ty.has_dynamic(), ..Summary::LEAF }
            }
            _ => self.storage().map_or(Summary::LEAF, |children| children.summary),
        };
        Summary { marks: inner.marks | self.marks, ..inner }
    }

    /// A few words that can follow "is" in a message. Never shows marked content.
    pub fn describe(&self) -> String {
        let count = |noun: &str| match self.len() {
            0 => format!("no {noun}s"),
            1 => format!("1 {noun}"),
            many => format!("{many} {noun}s"),
        };
        match &self.kind {
            _ if self.marks.contains(Marks::SENSITIVE) => "a sensitive value".to_owned(),
            _ if self.marks.contains(Marks::EPHEMERAL) => "an ephemeral value".to_owned(),
            Kind::Null(_) => "null".to_owned(),
            Kind::Unknown(unknown) if unknown.ty.is_dynamic() => "not known until apply".to_owned(),
            Kind::Unknown(unknown) => format!("{} that is not known until apply", unknown.ty.with_article()),
            Kind::Bool(value) => value.to_string(),
            Kind::Number(number) => shorten(&number.to_string()),
            // Part of a secret would not be recognised and hidden on the way out, so it is hidden before the cut.
            Kind::String(text) => format!("{:?}", shorten(&terrane_diagnostics::secrets::redact(text))),
            Kind::Tuple(_) => format!("a tuple with {}", count("element")),
            Kind::Object(_) => format!("an object with {}", count("attribute")),
            _ => format!("{} with {}", self.ty_ref().with_article(), count("element")),
        }
    }
}

impl Type {
    /// The friendly name after "a" or "an".
    pub fn with_article(&self) -> String {
        match self {
            Type::Dynamic => "a value of any type".to_owned(),
            Type::Object(_) => "an object".to_owned(),
            _ => format!("a {}", self.friendly_name()),
        }
    }
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(DESCRIBED_LENGTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The type of a collection of `values`: `declared`, unless they say otherwise. Untyped elements take the others' type.
fn settle_collection_type(declared: &Type, values: &mut [Value]) -> Type {
    let ty = match values.iter().find(|value| !value.is_untyped()).map(Value::ty_ref) {
        Some(element) if declared.element() != Some(element) => declared.map_children(|_, _| element.clone()),
        _ => declared.without_optional(),
    };
    if let Some(element) = ty.element().filter(|element| !element.is_dynamic()) {
        for value in values.iter_mut().filter(|value| value.is_untyped()) {
            let typed = if value.is_null() { Value::null(element.clone()) } else { Value::unknown(element.clone()) };
            value.kind = typed.kind;
        }
    }
    ty
}

/// Marked content is left out, so that no log can leak it.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks.is_empty() { self.kind.fmt(f) } else { write!(f, "({})", self.describe()) }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::bool(value)
    }
}

impl From<Number> for Value {
    fn from(value: Number) -> Value {
        Value::number(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::string(text)
    }
}
