//! The module registry protocol.

use serde::Deserialize;
use terrane_config::Version;

use super::http::absolute;
use crate::error::{Result, failed, if_found};
use crate::net::{Listed, Network};

const SERVICE: &str = "modules.v1";

#[derive(Deserialize)]
struct Listing {
    modules: Option<Vec<Versions>>,
}

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Download {
    location: String,
}

/// Each with the registry's own spelling of it.
pub fn versions(network: &Network, host: &str, path: &str) -> Result<Vec<(Version, String)>> {
    let pages = network.service(host, SERVICE)?.pages::<Listing>(&format!("{path}/versions"))?;
    // Any later element of `modules` describes some other module.
    let listed = pages.into_iter().filter_map(|page| page.modules?.into_iter().next()?.versions).flatten();
    Ok(listed.filter_map(|listed| Some((listed.version.parse().ok()?, listed.version))).collect())
}

/// The source address of a version's package.
pub fn location(network: &Network, host: &str, path: &str, version: &Version, spelling: &str) -> Result<String> {
    let service = network.service(host, SERVICE)?;
    let ask = |name: &str| service.get(&format!("{path}/{name}/download"));
    // Terraform asks for "1.2.0" even where the registry lists "v1.2.0", so a registry may know either.
    let reply = if_found(ask(&version.to_string()))?.map_or_else(|| ask(spelling), Ok)?;
    let in_body = reply.parse_json::<Download>().ok().map(|download| download.location).filter(|text| !text.is_empty());
    let location = in_body.or_else(|| reply.get_header("x-terraform-get").map(String::from));
    absolute(&reply.url, &location.ok_or_else(|| failed!("the registry did not say where version {version} is"))?)
}
