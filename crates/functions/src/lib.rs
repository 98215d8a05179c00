//! The built-in functions of Terraform and OpenTofu, but for `try`, `can` and `convert`, which take expressions.
//! Knows nothing of modules or resources.

mod args;
mod cidr;
mod collections;
mod conversion;
mod crypto;
mod encoding;
mod files;
mod format;
mod gzip;
mod numeric;
mod provider;
mod regex;
mod size_limit;
mod strings;
mod time;
mod yaml;

pub use provider::{write_attribute, write_key, write_value};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use terrane_eval::{Function, FunctionTable};
pub use yaml::decode as decode_yaml;

/// What a [`terrane_eval::Context`] needs to call the built-in functions.
pub const TABLE: FunctionTable = FunctionTable { lookup, names };

fn all() -> impl Iterator<Item = &'static Function> {
    let families = [
        cidr::FUNCTIONS,
        collections::lists::FUNCTIONS,
        collections::maps::FUNCTIONS,
        collections::queries::FUNCTIONS,
        collections::sets::FUNCTIONS,
        conversion::FUNCTIONS,
        crypto::FUNCTIONS,
        encoding::FUNCTIONS,
        files::FUNCTIONS,
        format::FUNCTIONS,
        numeric::FUNCTIONS,
        regex::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
    ];
    families.into_iter().flatten()
}

/// `name` may start with `core::`.
pub fn lookup(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name(), function)).collect());
    BY_NAME.get(name.strip_prefix("core::").unwrap_or(name)).copied()
}

/// In alphabetical order.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = all().map(Function::name).collect();
    names.sort_unstable();
    names
}

/// A function of the built-in provider, by its bare name, such as `encode_tfvars`.
pub fn terraform_provider_function(name: &str) -> Option<std::sync::Arc<Function>> {
    provider::function(name).map(Into::into)
}
