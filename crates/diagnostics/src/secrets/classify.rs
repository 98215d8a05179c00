//! Decides whether an occurrence of a sensitive string is a copy or a coincidence.
//!
//! A mark covers a whole object, including its region and port. Those also occur in unrelated values, so the decision
//! depends on the string's origin, its form, and the context in which it is printed.

use serde::{Deserialize, Serialize};

/// Hiding a shorter string would garble ordinary words, and the gaps would reveal it.
pub(super) const MIN_SECRET_LENGTH: usize = 4;
/// A word or number of up to this length occurs by chance inside longer ones.
const MAX_COMMON_LENGTH: usize = 8;
/// A word or number of up to this length, such as `admin` or a port, is by chance the whole of unrelated values.
const MAX_GENERIC_LENGTH: usize = 5;

const KEYWORDS: [&str; 3] = ["true", "false", "null"];
const CREDENTIAL_KEY_PARTS: [&str; 6] = ["pass", "pwd", "secret", "token", "credential", "private"];
const CREDENTIAL_KEY_SUFFIXES: [&str; 3] = ["key", "auth", "pin"];
const DESCRIPTIVE_KEY_SUFFIXES: [&str; 21] = [
    "account",
    "address",
    "arn",
    "bucket",
    "database",
    "domain",
    "endpoint",
    "engine",
    "env",
    "environment",
    "host",
    "id",
    "location",
    "name",
    "namespace",
    "port",
    "project",
    "region",
    "type",
    "user",
    "zone",
];

/// Why a string is sensitive, from the weakest evidence that it is a secret to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// Sensitive only by containment: an attribute of a resource in a sensitive output, or a line such as `data:`.
    Incidental,
    /// A member of a sensitive collection whose key, such as `region`, names an identifier.
    Descriptive,
    /// Any other member of a sensitive collection.
    Member,
    /// A value that has its own mark.
    Marked,
    /// A sensitive value whose key, such as `password`, names a credential.
    Credential,
    /// A sensitive import id, which is hidden whatever its length.
    ImportId,
}

/// What kind of output a string is printed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// Diagnostics and logs.
    FreeText,
    /// Free text in which the results of `nonsensitive()` are shown.
    CommandOutput,
    /// An attribute or output value that a person reads.
    Value,
    /// A value that a provider computed, where a result of `nonsensitive()` is not there by the user's choice.
    ComputedValue,
    /// An identifier or a value that a program reads.
    Identifier,
}

impl Context {
    pub(super) fn shows_declassified(self) -> bool {
        !matches!(self, Context::FreeText | Context::ComputedValue)
    }
}

/// Which occurrences of a string are hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MatchMode {
    Never,
    WholeText,
    WholeWord,
    Substring,
}

impl Origin {
    /// Adjusts the origin of `text` for the attribute name or map `key` that it is stored under.
    pub fn refine(self, key: &str, text: &str) -> Origin {
        match (self, classify_key(key)) {
            (Origin::ImportId, _) => self,
            (_, KeyKind::Credential) => Origin::Credential,
            (Origin::Marked, KeyKind::Descriptive) => Origin::Member,
            (Origin::Member, KeyKind::Descriptive) if !looks_generated(text) => Origin::Descriptive,
            (_, KeyKind::Other) if looks_generated(text) => self.max(Origin::Marked),
            _ => self,
        }
    }

    /// The origin of a string that is registered again with `later`.
    pub(super) fn merge(self, later: Origin) -> Origin {
        // `var.database.region` has its own mark, but is still a region.
        if self == Origin::Descriptive && later < Origin::Credential { self } else { self.max(later) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyKind {
    Credential,
    Descriptive,
    Other,
}

/// The suffix decides first, so `secret_name` is descriptive.
pub(super) fn classify_key(key: &str) -> KeyKind {
    let key = key.to_ascii_lowercase();
    // A bare `key` is usually the name of a tag or of a stored object.
    let has_credential_suffix = key != "key" && CREDENTIAL_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
    if DESCRIPTIVE_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix)) {
        KeyKind::Descriptive
    } else if has_credential_suffix || CREDENTIAL_KEY_PARTS.iter().any(|part| key.contains(part)) {
        KeyKind::Credential
    } else {
        KeyKind::Other
    }
}

/// Whether `text` has the form of a password or token: one word with digits and letters of both cases.
pub fn looks_generated(text: &str) -> bool {
    let has = |predicate: fn(&u8) -> bool| text.as_bytes().iter().any(predicate);
    text.len() >= MAX_COMMON_LENGTH
        && !text.starts_with("arn:")
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_digit)
        && !has(u8::is_ascii_whitespace)
}

pub(super) fn is_searchable(text: &str) -> bool {
    text.len() >= MIN_SECRET_LENGTH && !KEYWORDS.contains(&text)
}

/// Whether a line of a document has no value that could be a secret, as in `metadata:` or `replicas: 3`.
pub(super) fn is_structural_line(line: &str) -> bool {
    let assignment = line.split_once(": ").or_else(|| line.split_once(" = "));
    line.ends_with(':')
        || line.starts_with("-----")
        || assignment.is_some_and(|(_, value)| !is_searchable(value.trim_end_matches(',')))
}

/// Matches `us-east-1`, `us-east-1a` and `europe-west4`.
fn is_region(text: &[u8]) -> bool {
    const DIRECTIONS: [&[u8]; 5] = [b"north", b"south", b"east", b"west", b"central"];
    const MAX_REGION_LENGTH: usize = 26;
    text.len() <= MAX_REGION_LENGTH
        && text.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && text.iter().filter(|byte| byte.is_ascii_digit()).count() == 1
        && text.split(|byte| *byte == b'-').skip(1).any(|part| DIRECTIONS.iter().any(|word| part.starts_with(word)))
}

/// Matches `env=prod`: two words that are each too generic to hide.
fn is_generic_assignment(text: &[u8]) -> bool {
    let is_generic_word =
        |word: &[u8]| (1..=MAX_GENERIC_LENGTH).contains(&word.len()) && word.iter().all(u8::is_ascii_lowercase);
    text.len() <= 2 * MAX_GENERIC_LENGTH + 1 && text.splitn(2, |byte| *byte == b'=').all(is_generic_word)
}

pub(super) fn select_match_mode(secret: &[u8], origin: Origin, context: Context) -> MatchMode {
    let is_number = secret.iter().all(u8::is_ascii_digit);
    let is_word = secret.iter().all(u8::is_ascii_lowercase);
    let is_common = secret.len() <= MAX_COMMON_LENGTH && (is_number || is_word);
    let is_generic = is_common && secret.len() <= MAX_GENERIC_LENGTH;
    let broadest_mode = if is_common { MatchMode::WholeWord } else { MatchMode::Substring };
    match context {
        Context::FreeText | Context::CommandOutput => broadest_mode,
        Context::Value | Context::ComputedValue => match origin {
            Origin::Incidental => MatchMode::Never,
            Origin::ImportId if is_generic || is_region(secret) => MatchMode::WholeText,
            Origin::Marked | Origin::Credential if is_generic && is_number => MatchMode::WholeText,
            _ if is_generic || is_region(secret) => MatchMode::Never,
            _ if origin != Origin::ImportId && is_generic_assignment(secret) => MatchMode::Never,
            Origin::Descriptive if is_common => MatchMode::Never,
            Origin::Descriptive => MatchMode::WholeText,
            _ => broadest_mode,
        },
        Context::Identifier => match origin {
            Origin::Incidental | Origin::Descriptive => MatchMode::Never,
            Origin::Member if is_region(secret) => MatchMode::Never,
            Origin::Member => MatchMode::WholeText,
            // Without evidence of a credential, a longer identifier may contain the string by chance.
            Origin::Marked if !str::from_utf8(secret).is_ok_and(looks_generated) => MatchMode::WholeText,
            _ if is_common || is_number || is_region(secret) => MatchMode::WholeText,
            _ => MatchMode::Substring,
        },
    }
}
