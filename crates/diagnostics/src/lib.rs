//! Source files, spans and the one [`Diagnostic`] type. Knows nothing else about the product.

mod code;
mod diagnostic;
pub mod secrets;
mod source;
mod suggest;

pub use code::DiagnosticCode;
pub use diagnostic::{Diagnostic, DiagnosticData, Diagnostics, Label, Severity, ValueNote};
pub use source::{Source, SourceId, Span};
pub use suggest::{did_you_mean, nearest};
