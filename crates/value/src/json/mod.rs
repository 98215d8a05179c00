//! Values and types as JSON, byte for byte as state files and providers have them. Marks are ignored.

mod decode;
mod encode;
mod layout;
mod reader;
mod types;

pub use decode::{decode, decode_implied, decode_lenient};
pub use encode::{encode, encode_plain, write_string};
pub use layout::{Writer, strip_layout};

pub type Error = crate::PathError;
