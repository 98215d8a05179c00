//! URLs that come from servers, and URLs that go into messages.

use url::Url;

use crate::error::{Result, failed};

/// The HTTP URL that a server means by `reference`.
pub fn resolve(base: &Url, reference: &str) -> Result<Url> {
    let url = base.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| failed!("\"{}\" is not an http or https URL", without_secrets(reference)))
}

/// A URL or module source for a message: without the user and password, or parameters that may be signatures or keys.
pub fn without_secrets(text: &str) -> String {
    let text = match text.split_once("://") {
        Some((scheme, rest)) if !scheme.ends_with("ssh") && !scheme.contains('?') => {
            format!("{scheme}://{}", strip_userinfo(rest))
        }
        _ => text.to_owned(),
    };
    let (address, query) = text.split_once('?').unwrap_or((&text, ""));
    let mut redacted = address.to_owned();
    let public_parameters =
        query.split('&').filter(|pair| ["ref=", "depth=", "archive="].iter().any(|name| pair.starts_with(name)));
    redacted.extend(public_parameters.enumerate().flat_map(|(index, pair)| [if index == 0 { "?" } else { "&" }, pair]));
    redacted
}

fn strip_userinfo(after_scheme: &str) -> &str {
    let authority = after_scheme.split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit(['@', ']']).next().unwrap_or_default();
    // What looks like a bad port is the start of a password with / or ? in it, which is why the source was refused.
    let is_truncated = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let userinfo_end = if is_truncated { after_scheme } else { authority }.rfind('@');
    &after_scheme[userinfo_end.map_or(0, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_leave_out_passwords_and_signatures() {
        let source = "git::https://me:p@ss@example.com/a@b.git?sshkey=k&ref=v1&sig=s&depth=1";
        assert_eq!(without_secrets(source), "git::https://example.com/a@b.git?ref=v1&depth=1");
        assert_eq!(without_secrets("git::ssh://git@example.com/a.git"), "git::ssh://git@example.com/a.git");
    }

    #[test]
    fn a_password_that_ends_the_host_is_left_out_too() {
        assert_eq!(without_secrets("https://me:se?cret@example.com/a.zip?sig=s"), "https://example.com/a.zip");
        assert_eq!(without_secrets("https://me:se/cret@example.com/a.zip"), "https://example.com/a.zip");
        for plain in ["https://example.com:8443/a@b.zip", "https://[::1]/a@b.zip"] {
            assert_eq!(without_secrets(plain), plain);
        }
    }

    #[test]
    fn a_server_can_point_only_to_http() {
        let base = Url::parse("https://example.com/v1/a/b").unwrap();
        assert_eq!(resolve(&base, "../c.zip").unwrap().as_str(), "https://example.com/v1/c.zip");
        assert!(resolve(&base, "file:///tmp/c.zip").is_err());
    }
}
