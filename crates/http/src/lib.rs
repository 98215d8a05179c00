//! The blocking HTTP client, with redirects and retries, and what its callers share: settings from arguments and the
//! environment, and expiring credentials. Knows no particular service.

mod arguments;
mod client;
mod connection;
mod credentials;
mod error;
#[cfg(any(test, feature = "mock"))]
pub mod mock;
mod proxy;
mod redirect;
mod request;
mod response;
mod retry;
#[cfg(test)]
mod tests;
pub mod tls;
mod verifier;

pub use arguments::{Arguments, Environment, optional};
pub use client::{Body, Client, ClientOptions, origin, parse_address};
pub use credentials::{Cache, Expiring, read_text, run_program};
pub use error::{Error, Result, failed};
pub use proxy::{Proxies, is_loopback};
pub use redirect::RedirectPolicy;
pub use request::{Request, encode, encode_pairs, encode_path, format_basic_auth};
pub use response::{Response, get_json_string, parse_json};
pub use retry::{RetryPolicy, Retryable};
pub use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
