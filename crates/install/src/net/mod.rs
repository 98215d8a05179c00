//! Talks to registries and mirrors: finds a host's services, and sends them its token.

mod credentials;
mod downloader;
mod login;
mod netrc;
mod urls;

use std::path::Path;

pub use downloader::{Download, Downloader, GetRequest};
pub use login::{Dialogue, login, logout};
pub use netrc::from_netrc;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
pub use urls::{resolve, without_secrets};

use crate::error::{Error, Result, failed};
use crate::parallel::{Memo, Progress};
use crate::settings::{Settings, host_key};

const MAX_PAGES: usize = 1000;

/// An element of a list of versions.
#[derive(Deserialize)]
pub struct Listed {
    pub version: String,
}

pub struct Network<'a> {
    pub downloader: Downloader,
    settings: &'a Settings,
    /// By host, its discovery document and the URL that it came from.
    discovered: Memo<(Value, Url)>,
    tokens: Memo<Option<String>>,
}

/// A base URL, and the `Authorization` header that goes to that URL's origin and to no other.
pub struct Service<'a> {
    downloader: &'a Downloader,
    base: Url,
    authorization: Option<String>,
}

impl<'a> Network<'a> {
    pub fn new(settings: &'a Settings) -> Network<'a> {
        Network { downloader: Downloader::from_environment(), settings, discovered: Memo::new(), tokens: Memo::new() }
    }

    /// A host's token goes to wherever the host itself says that its service is.
    pub fn service(&self, host: &str, id: &str) -> Result<Service<'_>> {
        let (document, url) = self.discover(host)?;
        let location = document[id].as_str().ok_or_else(|| failed!("{host} does not offer the service {id}"))?;
        self.at(host, resolve(&url, location)?)
    }

    pub fn mirror(&self, base: &str) -> Result<Service<'_>> {
        let url = Url::parse(base).ok().filter(|url| url.scheme() == "https");
        let url = url.ok_or_else(|| failed!("the network mirror {} is not an https URL", without_secrets(base)))?;
        self.at(&host_key(&url[url::Position::BeforeHost..url::Position::AfterPort]), url.clone())
    }

    fn at(&self, host: &str, mut base: Url) -> Result<Service<'_>> {
        if !base.path().ends_with('/') {
            base.set_path(&format!("{}/", base.path()));
        }
        let token = self.tokens.get(host, || credentials::token(self.settings, host))?;
        Ok(Service { downloader: &self.downloader, base, authorization: token.map(|token| format!("Bearer {token}")) })
    }

    fn discover(&self, host: &str) -> Result<(Value, Url)> {
        self.discovered.get(host, || {
            let root = Url::parse(&format!("https://{host}/")).map_err(|_| failed!("\"{host}\" is not a host name"))?;
            if let Some(services) = self.settings.services.get(host) {
                return Ok((services.clone(), root));
            }
            let document = self.at(host, root)?.json(".well-known/terraform.json");
            document
                .map_err(|error| Error::with_context(format!("the services of {host} could not be discovered"), error))
        })
    }

    pub fn bytes(&self, url: &Url) -> Result<Vec<u8>> {
        self.downloader
            .read_document(&GetRequest::new(url))
            .map(|response| response.body)
            .map_err(Error::disallow_not_found)
    }

    pub fn download(&self, url: &Url, path: &Path, name: &str, progress: &Progress) -> Result<()> {
        self.downloader
            .download_file(&GetRequest::new(url), path, name, progress)
            .map(drop)
            .map_err(Error::disallow_not_found)
    }
}

impl Service<'_> {
    pub fn get(&self, path: &str) -> Result<Download<Vec<u8>>> {
        self.get_url(&resolve(&self.base, &format!("./{path}"))?)
    }

    fn get_url(&self, url: &Url) -> Result<Download<Vec<u8>>> {
        let authorization = self.authorization.as_deref().filter(|_| url.origin() == self.base.origin());
        self.downloader.read_document(&GetRequest { authorization, ..GetRequest::new(url) })
    }

    /// Also gives the URL after redirects, to which URLs in the document are relative.
    pub fn json<T: DeserializeOwned>(&self, path: &str) -> Result<(T, Url)> {
        let response = self.get(path)?;
        Ok((response.parse_json()?, response.url))
    }

    /// A listing, with the later pages that registries of the extended API point to.
    pub fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut response = self.get(path)?;
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            pages.push(response.parse_json()?);
            let document: Value = response.parse_json()?;
            let Some(next) = document["meta"]["next_url"].as_str().filter(|next| !next.is_empty()) else {
                return Ok(pages);
            };
            response = self.get_url(&resolve(&response.url, next)?).map_err(Error::disallow_not_found)?;
        }
        Err(failed!("the list of versions goes on for more than {MAX_PAGES} pages"))
    }
}
