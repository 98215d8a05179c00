//! Tests of the built-in functions, through expressions.

mod behaviour;
mod conformance;
mod formatter;
mod properties;
mod size_limit;
