//! Signature Version 4.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ring::{digest, hmac};
use terrane_http::{Request, Result, failed, parse_address};

use crate::Credentials;

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}

pub fn sign<'a>(
    request: Request<'a>,
    credentials: &Credentials,
    service: &str,
    region: &str,
    now: Timestamp,
) -> Result<Request<'a>> {
    let address = parse_address(&request.url).ok_or_else(|| failed(format!("the {service} endpoint is not a URL")))?;
    let usual_port = if address.scheme_str() == Some("https") { 443 } else { 80 };
    let port = address.port_u16().filter(|port| *port != usual_port).map(|port| format!(":{port}"));
    let (time, payload) = (now.strftime("%Y%m%dT%H%M%SZ").to_string(), sha256(&request.body));
    let request = request
        .header("host", format!("{}{}", address.host().unwrap_or_default(), port.unwrap_or_default()))
        .header("x-amz-date", &time)
        .maybe_header("x-amz-content-sha256", (service == "s3").then_some(&payload))
        .maybe_header("x-amz-security-token", credentials.token.as_ref());

    let headers: BTreeMap<_, _> = request.headers.iter().map(|(name, text)| (name.as_str(), text)).collect();
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: String = headers.iter().map(|(name, text)| format!("{name}:{}\n", tidy(text))).collect();
    let names = headers.into_keys().collect::<Vec<_>>().join(";");
    let pairs = address.query().into_iter().flat_map(|query| query.split('&'));
    let mut pairs: Vec<_> = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
    pairs.sort_unstable();
    let query = pairs.iter().map(|(name, text)| format!("{name}={text}")).collect::<Vec<_>>().join("&");
    let canonical = [&request.method, address.path(), &query, &lines, &names, &payload].join("\n");

    let scope = [&time[..8], region, service, "aws4_request"];
    let key = scope.into_iter().fold(format!("AWS4{}", credentials.secret).into_bytes(), mac);
    let scope = scope.join("/");
    let signature = mac(key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(canonical.as_bytes())));
    let (id, signature) = (&credentials.key_id, hex::encode(signature));
    let proof = format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    Ok(request.header("authorization", proof))
}
