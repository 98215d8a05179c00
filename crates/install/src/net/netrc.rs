//! The passwords in `.netrc`, for module sources that are plain URLs.

use std::path::PathBuf;

use url::Url;

use crate::settings::{env_text, in_home};

/// The `Authorization` header that `.netrc` has for a URL without credentials of its own.
pub fn from_netrc(url: &Url) -> Option<String> {
    let path = env_text("NETRC").map(PathBuf::from).or_else(|| in_home(".netrc"))?;
    let text = std::fs::read_to_string(path).ok().filter(|_| url.username().is_empty())?;
    let hosts = [&url[url::Position::BeforeHost..url::Position::AfterPort], url.host_str()?];
    hosts.into_iter().find_map(|host| netrc_entry(&text, host)).map(terrane_http::format_basic_auth)
}

/// `login:password`. A `default` entry is never used, because it would go to every host.
fn netrc_entry(text: &str, host: &str) -> Option<String> {
    let mut words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
    let (mut is_ours, mut login, mut password) = (false, "", None);
    while let Some(word) = words.next() {
        match word {
            "machine" | "default" if is_ours => break,
            "machine" => is_ours = words.next()?.eq_ignore_ascii_case(host),
            "login" if is_ours => login = words.next()?,
            "password" if is_ours => password = words.next(),
            "login" | "password" | "account" => _ = words.next(),
            _ => {}
        }
    }
    Some(format!("{login}:{}", password?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_gives_only_the_entry_of_the_host() {
        let text =
            "machine a.example login a password machine\nmachine b.example\n login b\n password 2\ndefault password 3";
        assert_eq!(netrc_entry(text, "b.example").as_deref(), Some("b:2"));
        assert_eq!(netrc_entry(text, "c.example"), None);
    }
}
