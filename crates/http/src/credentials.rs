//! Credentials that expire, and the files and programs that they come from.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::path::Path;
use std::process::{Command, Stdio};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use crate::{Error, Result, get_json_string};

/// A credential is renewed this long before it expires, to allow for a slow upload and clock skew.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone)]
pub struct Expiring<T> {
    pub value: T,
    pub expires: Option<Timestamp>,
}

impl<T> Expiring<T> {
    pub fn never(value: T) -> Expiring<T> {
        Expiring { value, expires: None }
    }

    /// With a time in RFC 3339.
    pub fn at(value: T, time: Option<&str>) -> Expiring<T> {
        Expiring { value, expires: time.and_then(|time| time.parse().ok()) }
    }

    pub fn after(value: T, seconds: i64) -> Expiring<T> {
        Expiring { value, expires: Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok() }
    }

    pub fn is_fresh(&self) -> bool {
        self.expires.is_none_or(|expires| Timestamp::now().duration_until(expires) > RENEWAL_MARGIN)
    }
}

impl Expiring<String> {
    /// Reads an OAuth 2 token response. Azure sends its numbers as strings, and sometimes only the time of expiry.
    pub fn from_oauth(response: &Json) -> Result<Expiring<String>> {
        let number = |name| response[name].as_i64().or_else(|| response[name].as_str()?.parse().ok());
        let remaining_seconds = || number("expires_on").map(|time| time.saturating_sub(Timestamp::now().as_second()));
        Ok(Expiring::after(
            get_json_string(response, "/access_token")?,
            number("expires_in").or_else(remaining_seconds).unwrap_or(0),
        ))
    }
}

/// Caches a credential until it expires, because an apply can run longer than its lifetime.
pub struct Cache<T>(RefCell<Option<Expiring<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Cache<T> {
        Cache(RefCell::new(None))
    }
}

impl<T: Clone> Cache<T> {
    pub fn get(&self, fetch: impl FnOnce() -> Result<Expiring<T>>) -> Result<T> {
        let credential = match self.0.take().filter(Expiring::is_fresh) {
            Some(credential) => credential,
            None => fetch()?,
        };
        self.0.replace(Some(credential.clone()));
        Ok(credential.value)
    }
}

/// Without a byte order mark or surrounding white space.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    Ok(fs_err::read_to_string(path)?.trim_start_matches('\u{feff}').trim().into())
}

/// Returns the standard output of `command`. It inherits standard input only if that is a terminal.
pub fn run_program(command: &mut Command, name: &str) -> Result<Vec<u8>> {
    let input = if std::io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::null() };
    let output = command.stdin(input).stderr(Stdio::inherit()).output();
    let output = output.map_err(|source| Error::Spawn { program: name.into(), source })?;
    if !output.status.success() {
        return Err(Error::ProgramFailed { program: name.into(), status: output.status });
    }
    Ok(output.stdout)
}
