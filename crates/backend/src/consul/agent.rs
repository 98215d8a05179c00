//! Requests to a Consul agent, and the sessions that hold locks.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_http::tls::Tls;
use terrane_http::{
    Arguments, Client, Proxies, Request, Response, encode_path, get_json_string, origin, parse_address, read_text,
};

use crate::remote::{Result, failed};

pub const SERVICE: &str = "Consul";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Agent {
    client: Client,
    url: String,
    /// The datacenter, namespace and partition, as a query.
    scope: Vec<(&'static str, String)>,
    token: Option<String>,
    login: Option<String>,
}

impl Agent {
    pub fn new(arguments: &Arguments) -> Result<Agent> {
        let environment = &arguments.environment;
        let address = arguments.text("address", &["CONSUL_HTTP_ADDR"]).unwrap_or("127.0.0.1:8500".into());
        let default_scheme = if environment.flag(&["CONSUL_HTTP_SSL"])? == Some(true) { "https" } else { "http" };
        let scheme = arguments.text("scheme", &[]).unwrap_or(default_scheme.into());
        let url = if address.contains("://") { address } else { format!("{scheme}://{address}") };
        parse_address(&url).ok_or_else(|| failed("\"address\" must be a host and port, reached by http or https"))?;
        let file = |name, variable| arguments.text(name, &[variable]).map(read_text).transpose();
        let (certificate, key) = (file("cert_file", "CONSUL_CLIENT_CERT")?, file("key_file", "CONSUL_CLIENT_KEY")?);
        let mut tls =
            Tls::from_pem(file("ca_file", "CONSUL_CACERT")?.as_deref(), certificate.as_deref(), key.as_deref())?;
        tls.skip_verification = environment.flag(&["CONSUL_HTTP_SSL_VERIFY"])? == Some(false);
        let scope = [
            ("dc", arguments.text("datacenter", &[])),
            ("ns", environment.get("CONSUL_NAMESPACE")),
            ("partition", environment.get("CONSUL_PARTITION")),
        ];
        let file_token = environment.get("CONSUL_HTTP_TOKEN_FILE").map(read_text).transpose()?;
        Ok(Agent {
            client: Client::new(tls, Proxies::from(environment)),
            url: url.trim_end_matches('/').into(),
            scope: scope.into_iter().filter_map(|(name, text)| Some((name, text?))).collect(),
            token: arguments.text("access_token", &[]).or(file_token).or(environment.get("CONSUL_HTTP_TOKEN")),
            login: arguments.text("http_auth", &["CONSUL_HTTP_AUTH"]),
        })
    }

    pub fn location(&self, key: &str) -> String {
        let scope: String = self.scope.iter().map(|(name, text)| format!(" ({name} {text})")).collect();
        format!("{}/v1/kv/{key}{scope}", parse_address(&self.url).as_ref().map(origin).unwrap_or_default())
    }

    pub fn build_request<'a>(&self, method: &str, path: &str) -> Request<'a> {
        let request = Request::new(method, format!("{}/v1/{}", self.url, encode_path(path)));
        let request = self.scope.iter().fold(request, |request, (name, text)| request.query(name, text));
        let request = request.maybe_header("x-consul-token", self.token.as_ref());
        let login = self.login.iter().map(|login| login.split_once(':').unwrap_or((login, "")));
        login.fold(request, |request, (user, password)| request.basic(user, password))
    }

    pub fn send(&self, request: &Request<'_>) -> Result<Response> {
        Ok(self.client.send(request)?.check_status(SERVICE)?)
    }

    /// `query_flag` is a parameter without a value, such as `raw`.
    pub fn read_key(&self, key: &str, query_flag: Option<&str>) -> Result<Option<Response>> {
        let request = self.build_request("GET", &format!("kv/{key}")).query("consistent", "");
        let response =
            self.client.send(&query_flag.iter().fold(request, |request, query_flag| request.query(query_flag, "")))?;
        // A 404 without this header is from a proxy, not from Consul.
        let missing = response.status == 404 && response.header("x-consul-index").is_some();
        Ok(if missing { None } else { Some(response.check_status(SERVICE)?) })
    }

    /// Runs `operations` atomically. Returns their results, or the index of the first one that failed.
    pub fn transact(&self, operations: &[Json]) -> Result<std::result::Result<Json, u64>> {
        let operations = operations.iter().map(|operation| json!({"KV": operation})).collect();
        let response = self.client.send(&self.build_request("PUT", "txn").json(&operations))?;
        if response.status != 409 {
            return Ok(Ok(response.json(SERVICE)?.get_mut("Results").map(Json::take).unwrap_or_default()));
        }
        let error = &terrane_http::parse_json(&response.body, "the answer of Consul")?["Errors"][0];
        match get_json_string(error, "/What")? {
            message if message.contains("Permission denied") => Err(failed(format!("Consul answered {message:?}"))),
            _ => Ok(Err(error["OpIndex"].as_u64().unwrap_or_default())),
        }
    }

    pub fn start_session(&self) -> Result<Session> {
        let settings = json!({"Name": "terrane", "TTL": "15s", "LockDelay": "5s"});
        let id = get_json_string(
            &self.send(&self.build_request("PUT", "session/create").json(&settings))?.json(SERVICE)?,
            "/ID",
        )?;
        let (agent, renewal) = (self.clone(), self.build_request("PUT", &format!("session/renew/{id}")));
        let (keep_alive, receiver) = mpsc::channel();
        std::thread::Builder::new().name("session".into()).spawn(move || {
            while receiver.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // The next write detects an expired session.
                let _ = agent.send(&renewal);
            }
        })?;
        Ok(Session { id, _keep_alive: keep_alive })
    }

    /// Ignores errors, because the session expires after its TTL.
    pub fn end_session(&self, id: &str) {
        let _ = self.send(&self.build_request("PUT", &format!("session/destroy/{id}")));
    }
}

/// Renewed in the background until it is dropped.
pub struct Session {
    pub id: String,
    _keep_alive: mpsc::Sender<()>,
}
