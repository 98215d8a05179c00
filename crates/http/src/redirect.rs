//! Decides which redirects a request follows, and which URLs receive its credentials.

use url::Url;

use crate::Response;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectPolicy {
    /// Returns a redirect as the response.
    Never,
    /// For downloads. Follows every 3xx response that has a location. Credentials go only to the original origin.
    Always,
    /// Follows 301, 302 and 303 only for a GET, because a write that became a GET would appear to succeed.
    /// Credentials go to the original origin, and to any https URL on the same host.
    PreserveMethod,
}

impl RedirectPolicy {
    pub(crate) fn get_max_redirects(self) -> usize {
        match self {
            RedirectPolicy::Never => 0,
            RedirectPolicy::Always => 10,
            RedirectPolicy::PreserveMethod => 9,
        }
    }

    pub(crate) fn should_follow<B>(self, method: &str, response: &Response<B>) -> bool {
        match self {
            RedirectPolicy::Never => false,
            RedirectPolicy::Always => (300..400).contains(&response.status) && get_location(response).is_some(),
            RedirectPolicy::PreserveMethod => matches!((response.status, method), (307 | 308, _) | (301..=303, "GET")),
        }
    }

    pub(crate) fn allows_credentials(self, original_url: &str, target: &Url) -> bool {
        let Ok(original) = Url::parse(original_url) else { return false };
        let is_https_on_same_host = original.host() == target.host() && target.scheme() == "https";
        original.origin() == target.origin() || (self == RedirectPolicy::PreserveMethod && is_https_on_same_host)
    }
}

fn get_location<B>(response: &Response<B>) -> Option<&str> {
    response.header("location").filter(|location| !location.is_empty())
}

/// Returns the target of the redirect `response` from `url`, if it is an http or https URL.
pub(crate) fn resolve_location<B>(url: &str, response: &Response<B>) -> Option<Url> {
    let target = Url::parse(url).ok()?.join(get_location(response)?).ok()?;
    matches!(target.scheme(), "http" | "https").then_some(target)
}
