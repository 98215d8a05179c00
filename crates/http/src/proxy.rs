//! Selects the proxy for a URL, with the rules of Terraform and OpenTofu.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

use crate::{Environment, Result, failed};

#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Hosts, domains and networks that are reached directly, with commas between them.
    pub exceptions: Option<String>,
}

impl Proxies {
    pub fn from(environment: &Environment) -> Proxies {
        Proxies {
            http: environment.first(&["HTTP_PROXY", "http_proxy"]),
            https: environment.first(&["HTTPS_PROXY", "https_proxy"]),
            exceptions: environment.first(&["NO_PROXY", "no_proxy"]),
        }
    }

    pub fn for_address(&self, address: &Uri) -> Result<Option<Proxy>> {
        let Some(text) = self.select_proxy(address) else { return Ok(None) };
        let proxy = Proxy::new(text).ok().filter(|_| !text.to_lowercase().starts_with("socks"));
        proxy
            .map(Some)
            .ok_or_else(|| failed("the proxy's address is not an http or https URL (see HTTPS_PROXY and HTTP_PROXY)"))
    }

    fn select_proxy(&self, address: &Uri) -> Option<&str> {
        let (proxy, port) = if address.scheme_str() == Some("https") { (&self.https, 443) } else { (&self.http, 80) };
        let host = address.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
        let port = format!(":{}", address.port_u16().unwrap_or(port));
        let mut exceptions = self.exceptions.iter().flat_map(|list| list.split(',')).map(str::trim);
        let is_excepted = exceptions
            .any(|entry| matches_exception(&entry.strip_suffix(&port).unwrap_or(entry).to_lowercase(), &host));
        proxy.as_deref().filter(|_| !is_excepted && !is_loopback(&host))
    }
}

fn matches_exception(entry: &str, host: &str) -> bool {
    if let (Ok(network), Ok(ip)) = (entry.parse::<IpNet>(), host.parse::<IpAddr>()) {
        return network.contains(&ip);
    }
    let domain = entry.trim_start_matches('*').trim_start_matches('.');
    entry == "*" || entry == host || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[test]
fn the_scheme_and_the_exceptions_decide() {
    let exceptions = ("no_proxy", "a.test, .b.test,10.0.0.0/8,c.test:8443");
    let proxies = Proxies::from(&Environment::only(&[("HTTPS_PROXY", "proxy"), exceptions]));
    let proxied = |address: &str| proxies.select_proxy(&address.parse().unwrap()).is_some();
    for direct in ["a.test", "x.A.test", "x.b.test", "10.1.2.3", "c.test:8443", "localhost", "[::1]"] {
        assert!(!proxied(&format!("https://{direct}/")), "{direct}");
    }
    for other in ["xa.test", "b.test", "11.1.2.3", "c.test"] {
        assert!(proxied(&format!("https://{other}/")) && !proxied(&format!("http://{other}/")), "{other}");
    }
}
