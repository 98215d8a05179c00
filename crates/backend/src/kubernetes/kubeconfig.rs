//! Resolves the cluster and the user from the pod, kubeconfig files and the arguments, which take precedence.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use terrane_http::{Arguments, Environment, read_text};

use crate::remote::{Result, failed};

const POD_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Certificates and keys are PEM text.
#[derive(Clone, Default)]
pub struct ClusterConfig {
    pub server: Option<String>,
    pub authority: Option<String>,
    pub insecure: bool,
    pub proxy: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub token: Option<String>,
    /// Read for each request, because the token is rotated.
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub plugin: Option<Plugin>,
    pub impersonation: Vec<(&'static str, String)>,
}

/// A program that prints credentials.
#[derive(Clone)]
pub struct Plugin {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

pub fn load_cluster_config(arguments: &Arguments) -> Result<ClusterConfig> {
    let environment = &arguments.environment;
    let files = load_kubeconfigs(arguments)?;
    let host = arguments.text("host", &["KUBE_HOST"]);
    let in_pod = files.is_empty() && host.is_none() && environment.get("KUBERNETES_SERVICE_HOST").is_some();
    let mut cluster_config = if arguments.flag("in_cluster_config", &["KUBE_IN_CLUSTER_CONFIG"])? || in_pod {
        load_in_cluster_config(environment)?
    } else {
        merge_kubeconfigs(&files, arguments)?
    };
    for (field, name, variable) in [
        (&mut cluster_config.server, "host", "KUBE_HOST"),
        (&mut cluster_config.authority, "cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
        (&mut cluster_config.proxy, "proxy_url", "KUBE_PROXY_URL"),
        (&mut cluster_config.certificate, "client_certificate", "KUBE_CLIENT_CERT_DATA"),
        (&mut cluster_config.key, "client_key", "KUBE_CLIENT_KEY_DATA"),
        (&mut cluster_config.token, "token", "KUBE_TOKEN"),
        (&mut cluster_config.username, "username", "KUBE_USER"),
        (&mut cluster_config.password, "password", "KUBE_PASSWORD"),
    ] {
        *field = arguments.text(name, &[variable]).or(field.take());
    }
    cluster_config.insecure = arguments.flag_or("insecure", &["KUBE_INSECURE"], cluster_config.insecure)?;
    if let Some(exec) = arguments.object("exec") {
        let (api_version, command) = (exec.required("api_version", &[])?, exec.required("command", &[])?.into());
        cluster_config.plugin = Some(Plugin { api_version, command, args: exec.list("args"), env: exec.map("env") });
    }
    Ok(cluster_config)
}

fn load_in_cluster_config(environment: &Environment) -> Result<ClusterConfig> {
    let (host, port) = (environment.get("KUBERNETES_SERVICE_HOST").zip(environment.get("KUBERNETES_SERVICE_PORT")))
        .ok_or_else(|| failed("\"in_cluster_config\" needs KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT"))?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    Ok(ClusterConfig {
        server: Some(format!("https://{host}:{port}")),
        authority: Some(read_text(format!("{POD_DIRECTORY}/ca.crt"))?),
        token_file: Some(format!("{POD_DIRECTORY}/token").into()),
        ..ClusterConfig::default()
    })
}

/// A kubeconfig file or an entry in one.
struct Section {
    members: Arguments,
    /// The base directory of its relative paths.
    directory: PathBuf,
}

impl Section {
    fn text(&self, name: &str) -> Option<String> {
        self.members.text(name, &[])
    }

    fn read_pem(&self, name: &str) -> Result<Option<String>> {
        let Some(data) = self.text(&format!("{name}-data")) else {
            return Ok(self.text(name).map(|path| read_text(self.directory.join(path))).transpose()?);
        };
        let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        let bytes = bytes.map_err(|_| failed(format!("{name}-data in the kubeconfig is not base64")))?;
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }
}

/// As in Terraform, `KUBECONFIG` and `~/.kube/config` are not read by default.
fn load_kubeconfigs(arguments: &Arguments) -> Result<Vec<Section>> {
    let environment = &arguments.environment;
    let single = arguments.text("config_path", &["KUBE_CONFIG_PATH"]);
    let mut paths = single.map_or_else(|| arguments.list("config_paths"), |path| vec![path]);
    if paths.is_empty() {
        paths.extend(environment.get("KUBE_CONFIG_PATHS").iter().flat_map(|list| list.split(':').map(String::from)));
    }
    let read = |path: PathBuf| {
        let value = terrane_functions::decode_yaml(&read_text(&path)?)
            .map_err(|error| failed(format!("`{}` is not a kubeconfig ({})", path.display(), error.message)))?;
        let directory = path.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Section { members: Arguments::new(value, environment.clone()), directory })
    };
    paths.iter().map(|path| environment.path(path)).filter(|path| paths.len() == 1 || path.exists()).map(read).collect()
}

/// The first file that has the name wins.
fn find_section(files: &[Section], kind: &str, name: Option<String>) -> Result<Option<Section>> {
    let Some(name) = name else { return Ok(None) };
    let section = files.iter().find_map(|file| {
        let mut entries = file.members.objects(&format!("{kind}s")).into_iter();
        let entry = entries.find(|entry| entry.text("name", &[]).as_ref() == Some(&name))?;
        Some(Section { members: entry.within(kind), directory: file.directory.clone() })
    });
    section.map(Some).ok_or_else(|| failed(format!("the kubeconfig has no {kind} named {name:?}")))
}

fn merge_kubeconfigs(files: &[Section], arguments: &Arguments) -> Result<ClusterConfig> {
    let mut cluster_config = ClusterConfig::default();
    if files.is_empty() {
        return Ok(cluster_config);
    }
    let current = || files.iter().find_map(|file| file.text("current-context"));
    let context = find_section(files, "context", arguments.text("config_context", &["KUBE_CTX"]).or_else(current))?;
    let select_section = |kind, name, variable| {
        find_section(files, kind, arguments.text(name, &[variable]).or_else(|| context.as_ref()?.text(kind)))
    };
    if let Some(cluster) = select_section("cluster", "config_context_cluster", "KUBE_CTX_CLUSTER")? {
        if cluster.text("tls-server-name").is_some() {
            return Err(failed("tls-server-name in a kubeconfig is not supported"));
        }
        (cluster_config.server, cluster_config.proxy) = (cluster.text("server"), cluster.text("proxy-url"));
        cluster_config.authority = cluster.read_pem("certificate-authority")?;
        cluster_config.insecure = cluster.members.flag("insecure-skip-tls-verify", &[])?;
    }
    match select_section("user", "config_context_auth_info", "KUBE_CTX_AUTH_INFO")? {
        Some(user) => apply_user(cluster_config, &user),
        None => Ok(cluster_config),
    }
}

fn apply_user(cluster_config: ClusterConfig, user: &Section) -> Result<ClusterConfig> {
    let provider = user.members.within("auth-provider");
    if let Some(name) = provider.text("name", &[]).filter(|name| name != "oidc") {
        return Err(failed(format!(
            "the auth-provider {name:?} in a kubeconfig is not supported; use its exec plugin"
        )));
    }
    let groups = user.members.list("as-groups").into_iter().map(|group| ("impersonate-group", group));
    let user_fields = [("impersonate-user", "as"), ("impersonate-uid", "as-uid")].into_iter();
    Ok(ClusterConfig {
        certificate: user.read_pem("client-certificate")?,
        key: user.read_pem("client-key")?,
        token: user.text("token").or(provider.within("config").text("id-token", &[])),
        token_file: user.text("tokenFile").map(|path| user.directory.join(path)),
        username: user.text("username"),
        password: user.text("password"),
        plugin: user.members.object("exec").map(|exec| parse_plugin(&exec, &user.directory)).transpose()?,
        impersonation: user_fields
            .filter_map(|(header, name)| Some((header, user.text(name)?)))
            .chain(groups)
            .collect(),
        ..cluster_config
    })
}

fn parse_plugin(exec: &Arguments, directory: &Path) -> Result<Plugin> {
    let command = exec.required("command", &[])?;
    let variable = |entry: Arguments| Some((entry.text("name", &[])?, entry.text("value", &[]).unwrap_or_default()));
    Ok(Plugin {
        api_version: exec.required("apiVersion", &[])?,
        command: if command.contains('/') { directory.join(command) } else { command.into() },
        args: exec.list("args"),
        env: exec.objects("env").into_iter().filter_map(variable).collect(),
    })
}
