//! Selects the environment variables on which a provider's schema may depend, and hashes them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use sha2::{Digest, Sha256};

use super::string_index::StringIndex;

const BOOLEAN_VALUES: [&str; 15] =
    ["", "0", "1", "t", "f", "true", "false", "y", "n", "yes", "no", "on", "off", "enabled", "disabled"];

/// Go compiles a comparison with a constant up to this length into instructions, which the index does not cover.
const MAX_INLINED_CONSTANT_BYTES: usize = 16;

/// Text with more digits is an identifier, such as a job id, and not a version or a word such as `route53`.
const MAX_KEYWORD_DIGITS: usize = 2;

struct Variable {
    value: Vec<u8>,
    /// The value is a token, an id or a path: nothing that the provider would compare with a constant.
    is_opaque: bool,
}

/// The variables that one provider can read, by name.
pub struct ReadableEnvironment(BTreeMap<String, Variable>);

impl ReadableEnvironment {
    pub fn select(environment: &[(OsString, OsString)], index: &StringIndex) -> ReadableEnvironment {
        let mut variables = BTreeMap::new();
        for (name, value) in environment {
            let (name_bytes, value) = (name.as_encoded_bytes(), value.as_encoded_bytes());
            let is_literal = index.may_contain(name_bytes);
            if !is_literal && !may_be_concatenated(name_bytes, index) {
                continue;
            }
            let is_constant = is_boolean(value) || (is_literal && may_be_keyword(value, index));
            let variable = Variable { value: value.into(), is_opaque: !is_constant };
            variables.insert(name_bytes.escape_ascii().to_string(), variable);
        }
        ReadableEnvironment(variables)
    }

    /// Hashes every name and value, except the opaque values of `volatile_names`.
    pub fn compute_fingerprint(&self, salt: &str, volatile_names: &BTreeSet<String>) -> String {
        let mut hasher = Sha256::new_with_prefix(salt);
        for (name, variable) in &self.0 {
            hasher.update(name);
            if !(variable.is_opaque && volatile_names.contains(name)) {
                hasher.update("=");
                hasher.update(&variable.value);
            }
            hasher.update("\0");
        }
        hex::encode(&hasher.finalize()[..16])
    }

    /// One byte for each opaque value: enough to detect most changes, and too little to confirm a guessed secret.
    pub fn compute_checksums(&self, salt: &str) -> BTreeMap<String, u8> {
        let compute_checksum = |value| Sha256::new_with_prefix(salt).chain_update(value).finalize()[0];
        let opaque_variables = self.0.iter().filter(|(_, variable)| variable.is_opaque);
        opaque_variables.map(|(name, variable)| (name.clone(), compute_checksum(&variable.value))).collect()
    }
}

fn count_digits(text: &[u8]) -> usize {
    text.iter().filter(|byte| byte.is_ascii_digit()).count()
}

/// Whether the provider could build `name` at run time, as in `"OCI_" + strings.ToUpper(attribute)`.
fn may_be_concatenated(name: &[u8], index: &StringIndex) -> bool {
    let mut words = name.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| count_digits(word) <= MAX_KEYWORD_DIGITS.min(word.len() - 1) && index.may_contain(word))
}

fn is_boolean(value: &[u8]) -> bool {
    BOOLEAN_VALUES.iter().any(|boolean| value.trim_ascii().eq_ignore_ascii_case(boolean.as_bytes()))
}

fn may_be_keyword(value: &[u8], index: &StringIndex) -> bool {
    !value.starts_with(b"/")
        && count_digits(value) <= MAX_KEYWORD_DIGITS
        && (value.len() <= MAX_INLINED_CONSTANT_BYTES || index.may_contain(value))
}
