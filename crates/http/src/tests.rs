//! Redirects, retries and errors, against mock servers on loopback.

use std::error::Error as _;
use std::time::Duration;

use crate::mock::MockServer;
use crate::tls::Tls;
use crate::{Client, ClientOptions, Error, Proxies, RedirectPolicy, Request, Response, Result, RetryPolicy, Retryable};

const OK: (&str, &str) = ("200 OK", "");

fn send_request(method: &str, url: &str, policy: RedirectPolicy) -> Result<Response> {
    let credentials = vec![("authorization".into(), "secret".into())];
    Client::new(Tls::default(), Proxies::default())
        .send(&Request::new(method, url).follow_redirects(policy, credentials))
}

#[test]
fn credentials_follow_a_redirect_only_within_the_origin() {
    for policy in [RedirectPolicy::Always, RedirectPolicy::PreserveMethod] {
        let other = MockServer::serve(&[OK]);
        let to_other = format!("302 Found\r\nlocation: {}/c", other.url);
        let server = MockServer::serve(&[("302 Found\r\nlocation: b", ""), (&to_other, "")]);
        let response = send_request("GET", &format!("{}/dir/a", server.url), policy).unwrap();
        assert_eq!(response.redirected_url.unwrap().as_str(), format!("{}/c", other.url));
        server.expect(&[&["GET /dir/a ", "secret"], &["GET /dir/b ", "secret"]]);
        assert!(!other.requests()[0].contains("secret"));
    }
}

#[test]
fn credentials_reach_another_port_only_by_https_and_with_preserve_method() {
    for (target, expected) in
        [("https://a.test:8443/", true), ("http://a.test:8080/", false), ("https://b.test/", false)]
    {
        let target = target.parse().unwrap();
        assert_eq!(RedirectPolicy::PreserveMethod.allows_credentials("http://a.test/", &target), expected);
        assert!(!RedirectPolicy::Always.allows_credentials("http://a.test/", &target));
    }
}

#[test]
fn the_policy_and_the_method_decide_whether_a_redirect_is_followed() {
    for (policy, method, status, expected_status) in [
        (RedirectPolicy::Never, "GET", 307, 307),
        (RedirectPolicy::PreserveMethod, "POST", 302, 302),
        (RedirectPolicy::PreserveMethod, "POST", 307, 200),
        (RedirectPolicy::Always, "GET", 300, 200),
    ] {
        let server = MockServer::serve(&[(&format!("{status} Moved\r\nlocation: /b"), ""), OK]);
        assert_eq!(send_request(method, &server.url, policy).unwrap().status, expected_status);
    }
}

#[test]
fn a_redirect_loop_and_a_non_http_location_are_permanent_errors() {
    let server = MockServer::serve(&[("302 Found\r\nlocation: /a", ""); 12]);
    let error = send_request("GET", &format!("{}/?token=secret", server.url), RedirectPolicy::Always).err().unwrap();
    assert_eq!(error.to_string(), format!("{} redirects more than 10 times", server.url));
    assert!(!error.is_transient());
    assert_eq!(server.requests().len(), 11);

    let server = MockServer::serve(&[("302 Found\r\nlocation: mailto:a", "")]);
    let error = send_request("GET", &server.url, RedirectPolicy::Always).err().unwrap();
    assert!(matches!(error, Error::InvalidRedirect { .. }) && !error.is_transient());
}

#[test]
fn url_credentials_are_decoded_on_request() {
    let server = MockServer::serve(&[OK]);
    let options = ClientOptions { decodes_url_credentials: true, ..ClientOptions::default() };
    let client = Client::with_options(Tls::default(), Proxies::default(), options);
    client.send(&Request::new("GET", server.url.replace("//", "//a:b%40@"))).unwrap();
    server.expect(&[&[&crate::format_basic_auth("a:b@")]]);
}

#[test]
fn only_transient_errors_are_retried_and_only_up_to_the_limit() {
    let policy =
        RetryPolicy { max_retries: 2, initial_delay: Duration::ZERO, delay_multiplier: 2, max_delay: Duration::ZERO };
    for (status, expected_request_count) in [("503 Unavailable", 3), ("403 Forbidden", 1), ("200 OK", 1)] {
        let server = MockServer::serve(&[(status, ""); 4]);
        let result = policy.run(|| send_request("GET", &server.url, RedirectPolicy::Never)?.check_status("the mock"));
        assert_eq!(result.is_ok(), status == "200 OK");
        assert_eq!(server.requests().len(), expected_request_count);
    }
}

#[test]
fn a_transport_error_keeps_its_source_and_stays_transient_with_context() {
    let server = MockServer::serve(&[("invalid status line", "")]);
    let error = send_request("GET", &server.url, RedirectPolicy::Never).err().unwrap();
    assert!(error.source().is_some_and(|source| source.is::<ureq::Error>()));
    assert!(error.with_context("no credentials are set").is_transient());
}
