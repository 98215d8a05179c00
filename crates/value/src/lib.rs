//! The language's types and values: numbers, marks, refined unknowns, conversion, JSON and MessagePack.
//! Knows nothing of syntax.
#![expect(clippy::mutable_key_type, reason = "clippy.toml exempts these types, but only in other crates")]

mod collection;
mod convert;
mod equality;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod saved;
mod secrets;
mod set;
mod text;
mod types;
mod unify;
mod unknown;
mod value;

pub use collection::{Dict, Seq};
pub use convert::{ConversionError, convert};
pub use dashu_int::IBig;
pub use marks::Marks;
pub use number::{Notation, Number, NumberError};
pub use path::{Path, PathError, Step};
pub use text::{normalize, quote_like_go};
pub use types::{ObjectType, Type};
pub use unify::{is_convertible, unify};
pub use unknown::{Bound, Refinements, Unknown};
pub use value::{Kind, Value};

pub type Str = ecow::EcoString;

/// How deeply values may nest. Code that walks a value recurses, so whatever builds values from input refuses more.
pub const MAX_DEPTH: usize = 1200;

/// The largest [`Value::size`] that an expression may compute.
pub const MAX_SIZE: u64 = 1 << 30;
