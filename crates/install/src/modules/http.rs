//! Fetches a package over HTTP: an archive, or a page that points to another source.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::source::Remote;
use crate::archive::{self, Format};
use crate::error::{Error, Result, failed};
use crate::files;
use crate::net::{Download, Downloader, GetRequest, from_netrc, resolve, without_secrets};
use crate::parallel::Progress;

/// `None` if the source is not an archive.
pub fn archive_format(remote: &Remote) -> Result<Option<Format>> {
    match remote.parameter("archive") {
        None => Ok(Format::of_file(&remote.url)),
        Some(name) if name == "false" => Ok(None),
        Some(name) => Format::of_file(&format!(".{name}"))
            .map(Some)
            .ok_or_else(|| failed!("the archive format \"{name}\" is none of zip, tar, tar.gz, tar.bz2 and tar.xz")),
    }
}

fn url_of(remote: &Remote) -> Result<Url> {
    Url::parse(&remote.url_without(&["archive", "checksum"])).map_err(|error| Error::wrap("its URL is invalid", error))
}

/// Gives the header with which to ask next time whether it has changed, or `None` if `cached` showed that it has not.
pub fn fetch_archive(
    downloader: &Downloader,
    (remote, format): (&Remote, Format),
    cached: Option<&str>,
    into: &Path,
    progress: &Progress,
) -> Result<Option<String>> {
    if cached.is_some() && remote.parameter("checksum").is_some() {
        return Ok(None);
    }
    let url = url_of(remote)?;
    let authorization = from_netrc(&url);
    let condition = cached.and_then(|header| header.split_once(": "));
    let request = GetRequest { url: &url, authorization: authorization.as_deref(), condition };
    let scratch = files::scratch_beside(into)?;
    let download = scratch.path().join("archive");
    let response = downloader.download_file(&request, &download, &without_secrets(&remote.url), progress)?;
    if response.status == 304 {
        return Ok(None);
    }
    unpack(remote, format, &download, into)?;
    Ok(Some(condition_for(&response).unwrap_or_default()))
}

pub fn unpack(remote: &Remote, format: Format, file: &Path, into: &Path) -> Result<()> {
    remote.parameter("checksum").map_or(Ok(()), |checksum| verify(file, &checksum))?;
    archive::unpack(file, format, into)
}

fn condition_for(response: &Download<()>) -> Option<String> {
    // A file that was changed within the second of the reply could change again and keep its date and its tag.
    let modified = response.get_header("last-modified");
    if modified.is_some() && modified == response.get_header("date") {
        return None;
    }
    let by_tag = response.get_header("etag").map(|tag| format!("if-none-match: {tag}"));
    by_tag.or_else(|| Some(format!("if-modified-since: {}", modified?)))
}

fn verify(path: &Path, checksum: &str) -> Result<()> {
    let (kind, expected) = checksum.split_once(':').unwrap_or(("", checksum));
    let file = fs_err::File::open(path)?;
    let actual = match (kind, expected.len()) {
        ("md5", _) | ("", 32) => files::digest::<md5::Md5>(file)?,
        ("sha1", _) | ("", 40) => files::digest::<sha1::Sha1>(file)?,
        ("sha256", _) | ("", 64) => files::digest::<sha2::Sha256>(file)?,
        ("sha512", _) | ("", 128) => files::digest::<sha2::Sha512>(file)?,
        _ => return Err(failed!("a checksum is supported only as md5:, sha1:, sha256: or sha512: and its digits")),
    };
    match actual.eq_ignore_ascii_case(expected) {
        true => Ok(()),
        false => Err(failed!("the archive's checksum is {actual}, but the source asks for {expected}")),
    }
}

/// The source that a page points to.
pub fn follow_page(downloader: &Downloader, remote: &Remote) -> Result<String> {
    let mut url = url_of(remote)?;
    url.query_pairs_mut().append_pair("terraform-get", "1");
    let response = downloader
        .read_document(&GetRequest { authorization: from_netrc(&url).as_deref(), ..GetRequest::new(&url) })?;
    let location = response.get_header("x-terraform-get").map(String::from);
    let location = location.or_else(|| meta_tag(&String::from_utf8_lossy(&response.body))).ok_or_else(|| {
        failed!("the page names no source in X-Terraform-Get or a meta tag. If it is an archive, add ?archive=zip or the like")
    })?;
    absolute(&response.url, &location)
}

/// A location is relative only if it starts like a path, because shorthands have no scheme either.
pub fn absolute(base: &Url, location: &str) -> Result<String> {
    let is_relative = ["/", "./", "../"].iter().any(|start| location.starts_with(start));
    Ok(if is_relative { resolve(base, location)?.into() } else { location.to_owned() })
}

fn meta_tag(page: &str) -> Option<String> {
    static TAG: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#"(?i)<meta\s[^>]*name\s*=\s*["']?terraform-get[^>]*>"#, r#"(?i)\scontent\s*=\s*(?:"([^"]*)"|'([^']*)')"#]
            .map(|pattern| Regex::new(pattern).expect("the pattern is a valid constant"))
    });
    let (_, [content]) = TAG[1].captures(TAG[0].find(page)?.as_str())?.extract();
    Some(content.replace("&amp;", "&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_meta_tag_whatever_the_order_of_its_attributes() {
        let page = r#"<meta name="a" content="b"><META content='git::x?ref=1&amp;depth=1' name="terraform-get" />"#;
        assert_eq!(meta_tag(page).as_deref(), Some("git::x?ref=1&depth=1"));
        assert_eq!(meta_tag("<meta name=\"a\" content=\"b\">"), None);
    }
}
