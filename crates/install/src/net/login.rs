//! Obtains a host's token by the login protocol (OAuth with PKCE), or from the user for HCP Terraform and its like.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use terrane_diagnostics::Diagnostic;
use url::Url;

use super::credentials::Saved;
use super::{GetRequest, Network, resolve};
use crate::error::{Result, failed};
use crate::settings::{Settings, env_text, host_key};

const MAX_CALLBACK_BYTES: u64 = 1 << 16;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(5);

/// The person who is logging in.
pub trait Dialogue {
    fn say(&self, text: &str);
    fn confirm(&self, question: &str) -> impl Future<Output = Result<bool, Diagnostic>>;
    fn ask_secret(&self, question: &str) -> impl Future<Output = Result<String, Diagnostic>>;
    fn is_interrupted(&self) -> bool;
}

/// The service `login.v1`.
#[derive(Deserialize)]
struct OAuthClient {
    client: String,
    authz: String,
    token: String,
    ports: Option<(u16, u16)>,
    scopes: Option<Vec<String>>,
}

pub async fn login(settings: &Settings, host: &str, dialogue: &impl Dialogue) -> Result<(), Diagnostic> {
    let host = &checked_host(host)?;
    let saved = open_saved(settings, host)?;
    let network = Network::new(settings);
    let (services, base) = network
        .discover(host)
        .map_err(|error| error.explain(&format!("Service discovery failed for {host}"), "Nothing was saved"))?;
    let (oauth, api) = (OAuthClient::deserialize(&services["login.v1"]).ok(), services["tfe.v2"].as_str());
    if oauth.is_none() && api.is_none() {
        return Err(Diagnostic::error("Host does not support Terraform tokens API")
            .detail(format!("{host} offers no way to log in from the command line."))
            .help("Get a token from the host, and put it in a credentials block or a TF_TOKEN_ variable."));
    }
    dialogue
        .say(&format!("terrane will get a token for {host} through your browser, and keep it in {}.", saved.place()));
    if !dialogue.confirm("Do you want to proceed?").await? {
        return Err(Diagnostic::error("Login cancelled"));
    }
    let token = match oauth {
        Some(oauth) => authorize(&network, &base, &oauth, dialogue),
        None => {
            let page = resolve(&base, "/app/settings/tokens?source=terraform-login");
            page.iter().for_each(|page| open_page(page, dialogue));
            let token = dialogue.ask_secret(&format!("Token for {host}:")).await?;
            check_token(&network, &base, api.unwrap_or_default(), token.trim())
        }
    };
    let token = token.map_err(|error| error.explain("Failed to obtain auth token", "Nothing was saved"))?;
    saved.store(&token).map_err(|error| error.explain("Failed to save API token", "The token was not saved"))
}

/// Says whether there was a token to remove.
pub fn logout(settings: &Settings, host: &str) -> Result<bool, Diagnostic> {
    let host = checked_host(host)?;
    let forgotten = open_saved(settings, &host)?.forget();
    forgotten.map_err(|error| error.explain("Failed to remove API token", "The token is still saved"))
}

fn checked_host(given: &str) -> Result<String, Diagnostic> {
    if given.contains(['/', '@', '?', '#']) || Url::parse(&format!("https://{given}")).is_err() {
        return Err(
            Diagnostic::error("Invalid hostname").detail("Give a host name alone, such as registry.example.com.")
        );
    }
    Ok(host_key(given))
}

fn open_saved<'a>(settings: &'a Settings, host: &'a str) -> Result<Saved<'a>, Diagnostic> {
    let saved =
        Saved::open(settings, host).map_err(|error| error.explain("Invalid credentials file", "It was left alone"))?;
    if saved.is_set_by_hand() {
        return Err(Diagnostic::error(format!("Credentials for {host} are manually configured"))
            .detail("The CLI configuration has a credentials block for this host.")
            .help("Change or remove that block."));
    }
    Ok(saved)
}

fn open_page(url: &Url, dialogue: &impl Dialogue) {
    dialogue.say(&format!("If no browser opens, go to this page:\n    {url}\n"));
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(env_text("BROWSER").as_deref().unwrap_or(opener));
    // The page's address has been shown, so a machine without a browser loses nothing.
    let _ = command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

fn check_token(network: &Network, base: &Url, api: &str, token: &str) -> Result<String> {
    let url = resolve(base, &format!("{}/account/details", api.trim_end_matches('/')))?;
    network
        .downloader
        .read_document(&GetRequest { authorization: Some(&format!("Bearer {token}")), ..GetRequest::new(&url) })?;
    Ok(token.to_owned())
}

fn authorize(network: &Network, base: &Url, oauth: &OAuthClient, dialogue: &impl Dialogue) -> Result<String> {
    let (low, high) = oauth.ports.unwrap_or((0, 0));
    let listener = (low..=high).find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
    let listener = listener.ok_or_else(|| failed!("no local port from {low} to {high} is free for the reply"))?;
    let redirect = format!("http://localhost:{}/login", listener.local_addr()?.port());
    let random = || uuid::Uuid::new_v4().simple().to_string();
    let (state, verifier) = (random(), random() + &random());
    let challenge = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
    let client = [("client_id", oauth.client.as_str()), ("redirect_uri", &redirect)];

    let mut page = resolve(base, &oauth.authz)?;
    page.query_pairs_mut()
        .extend_pairs(client)
        .extend_pairs([("response_type", "code"), ("state", &state)])
        .extend_pairs([("code_challenge_method", "S256"), ("code_challenge", &challenge)])
        .extend_pairs(oauth.scopes.iter().map(|scopes| ("scope", scopes.join(" "))));
    open_page(&page, dialogue);
    let code = await_code(&listener, &state, dialogue)?;
    let grant = [("grant_type", "authorization_code"), ("code", code.as_str()), ("code_verifier", &verifier)];
    let response = network.downloader.post_form(&resolve(base, &oauth.token)?, &[&client[..], &grant].concat())?;
    let token = response.parse_json::<Value>().ok().and_then(|json| json["access_token"].as_str().map(String::from));
    token.ok_or_else(|| failed!("the host answered {} and gave no token", response.status))
}

fn await_code(listener: &TcpListener, state: &str, dialogue: &impl Dialogue) -> Result<String> {
    listener.set_nonblocking(true)?;
    while !dialogue.is_interrupted() {
        match listener.accept().ok().and_then(|(stream, _)| read_callback(stream, state)) {
            Some(result) => return result,
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
    Err(failed!("the login was interrupted"))
}

/// `None` if the connection is not the browser's return from this login.
fn read_callback(mut stream: TcpStream, state: &str) -> Option<Result<String>> {
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(CALLBACK_TIMEOUT))).ok()?;
    let lines = BufReader::new((&stream).take(MAX_CALLBACK_BYTES)).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let (_, query) = head.first()?.split(' ').nth(1)?.split_once('?')?;
    let parameter =
        |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|pair| pair.1);
    parameter("state").filter(|given| given == state)?;
    let page = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nReturn to the terminal.\n";
    let _ = stream.write_all(page.as_bytes());
    let build_denied_error =
        || failed!("the host refused the login ({})", parameter("error").unwrap_or_default().escape_debug());
    Some(parameter("code").map(String::from).ok_or_else(build_denied_error))
}
