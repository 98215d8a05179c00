//! Authenticated requests for the objects of one namespace.

use std::io::IsTerminal;
use std::process::Command;

use serde_json::{Value as Json, json};
use terrane_http::tls::Tls;
use terrane_http::{
    Arguments, Cache, Client, Expiring, Proxies, Request, Response, encode, get_json_string, origin, parse_address,
    parse_json, read_text, run_program,
};

use super::kubeconfig::{self, ClusterConfig, Plugin};
use crate::remote::{Result, failed};

const SERVICE: &str = "Kubernetes";

#[derive(Clone, Copy)]
pub enum Kind {
    Secret,
    Lease,
}

pub struct Api {
    cluster_config: ClusterConfig,
    server: String,
    namespace: String,
    client: Client,
    proxies: Proxies,
    /// The plugin's credentials: a token, or a client with its certificate.
    plugin_credentials: Cache<(Option<String>, Option<Client>)>,
}

fn build_client(
    cluster_config: &ClusterConfig,
    proxies: &Proxies,
    certificate: Option<&str>,
    key: Option<&str>,
) -> terrane_http::Result<Client> {
    let tls = Tls {
        skip_verification: cluster_config.insecure,
        ..Tls::from_pem(cluster_config.authority.as_deref(), certificate, key)?
    };
    Ok(Client::new(tls, proxies.clone()))
}

impl Api {
    pub fn new(arguments: &Arguments) -> Result<Api> {
        let cluster_config = kubeconfig::load_cluster_config(arguments)?;
        let server = cluster_config.server.as_deref().map(|server| server.trim_end_matches('/'));
        let server = server.ok_or_else(|| failed("no cluster is named: set \"config_path\" or \"host\""))?;
        let uses_tls =
            cluster_config.authority.is_some() || cluster_config.certificate.is_some() || cluster_config.insecure;
        let scheme = if uses_tls { "https" } else { "http" };
        let server = if server.contains("://") { server.into() } else { format!("{scheme}://{server}") };
        let proxies = match &cluster_config.proxy {
            Some(proxy) => Proxies { http: Some(proxy.clone()), https: Some(proxy.clone()), exceptions: None },
            None => Proxies::from(&arguments.environment),
        };
        let client = build_client(
            &cluster_config,
            &proxies,
            cluster_config.certificate.as_deref(),
            cluster_config.key.as_deref(),
        )?;
        let namespace = arguments.text("namespace", &["KUBE_NAMESPACE"]).unwrap_or("default".into());
        Ok(Api { cluster_config, server, namespace, client, proxies, plugin_credentials: Cache::default() })
    }

    pub fn location(&self, secret: &str) -> String {
        let server =
            parse_address(&self.server).map(|url| format!("{}{}", origin(&url), url.path().trim_end_matches('/')));
        format!("{} (secret {}/{secret})", server.unwrap_or_default(), self.namespace)
    }

    fn run_credential_plugin(
        &self,
        plugin: &Plugin,
    ) -> terrane_http::Result<Expiring<(Option<String>, Option<Client>)>> {
        let spec = json!({"interactive": std::io::stdin().is_terminal(), "cluster": {"server": self.server}});
        let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
        let mut command = Command::new(&plugin.command);
        command.args(&plugin.args).envs(plugin.env.clone()).env("KUBERNETES_EXEC_INFO", info.to_string());
        let name = format!("the credential plugin `{}`", plugin.command.display());
        let status = &parse_json(&run_program(&mut command, &name)?, &format!("the output of {name}"))?["status"];
        let [token, certificate, key, expiry] =
            ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"]
                .map(|name| status[name].as_str());
        let client =
            certificate.map(|_| build_client(&self.cluster_config, &self.proxies, certificate, key)).transpose()?;
        Ok(Expiring::at((token.map(str::to_owned), client), expiry))
    }

    fn send(&self, request: Request<'_>) -> Result<Response> {
        let cluster_config = &self.cluster_config;
        let (token, client) = match (&cluster_config.token, &cluster_config.token_file, &cluster_config.plugin) {
            (None, Some(path), _) => (Some(read_text(path)?), None),
            (None, None, Some(plugin)) => self.plugin_credentials.get(|| self.run_credential_plugin(plugin))?,
            (token, ..) => (token.clone(), None),
        };
        let request = match (token, &cluster_config.username) {
            (Some(token), _) => request.bearer(&token),
            (None, Some(user)) => request.basic(user, cluster_config.password.as_deref().unwrap_or_default()),
            (None, None) => request,
        };
        Ok(client.as_ref().unwrap_or(&self.client).send(&request.headers(&cluster_config.impersonation))?)
    }

    fn build_request<'a>(&self, method: &str, kind: Kind, name: Option<&str>) -> Request<'a> {
        let (group, plural) = match kind {
            Kind::Secret => ("api/v1", "secrets"),
            Kind::Lease => ("apis/coordination.k8s.io/v1", "leases"),
        };
        let name = name.map(|name| format!("/{}", encode(name))).unwrap_or_default();
        Request::new(method, format!("{}/{group}/namespaces/{}/{plural}{name}", self.server, encode(&self.namespace)))
    }

    /// Returns `None` only if the 404 response names this object, so that a wrong URL is an error.
    fn send_object_request(&self, method: &str, kind: Kind, name: &str) -> Result<Option<Json>> {
        let response = self.send(self.build_request(method, kind, Some(name)))?;
        let names_object = || parse_json(&response.body, SERVICE).is_ok_and(|status| status["details"]["name"] == name);
        Ok(if response.status == 404 && names_object() { None } else { Some(response.json(SERVICE)?) })
    }

    pub fn get(&self, kind: Kind, name: &str) -> Result<Option<Json>> {
        self.send_object_request("GET", kind, name)
    }

    pub fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.send_object_request("DELETE", kind, name).map(drop)
    }

    /// Creates `object`, or replaces its `resourceVersion`. Returns the new version, or `None` on a conflict.
    pub fn store(&self, kind: Kind, object: &Json) -> Result<Option<String>> {
        let request = if object["metadata"]["resourceVersion"].is_null() {
            self.build_request("POST", kind, None)
        } else {
            self.build_request("PUT", kind, object["metadata"]["name"].as_str())
        };
        let response = self.send(request.json(object))?;
        Ok(if response.status == 409 { None } else { Some(get_resource_version(&response.json(SERVICE)?)?) })
    }

    /// The metadata of the secrets with these labels.
    pub fn list(&self, selector: &str) -> Result<Vec<Json>> {
        let only_metadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        let request = self.build_request("GET", Kind::Secret, None).query("labelSelector", selector);
        let list = self.send(request.header("accept", only_metadata))?.json(SERVICE)?;
        Ok(list["items"].as_array().into_iter().flatten().map(|item| item["metadata"].clone()).collect())
    }
}

pub fn get_resource_version(object: &Json) -> Result<String> {
    Ok(get_json_string(object, "/metadata/resourceVersion")?)
}
