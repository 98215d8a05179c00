//! State storage and locking. A [`Store`] reads and writes opaque bytes. A [`Session`] adds the journal, snapshots,
//! retries and recovery for every kind of store.
//!
//! A command calls [`open`], then [`Session::open`], and ends with [`Session::finish`].

mod azurerm;
mod consul;
mod errored_state;
mod gcs;
mod http;
mod journal_file;
mod jwt;
mod kubernetes;
mod listing;
mod local;
mod lock;
mod lock_marker;
mod pg;
mod recovery;
mod remote;
mod s3;
mod session;
mod state_paths;
mod state_writer;
mod store;
mod stored;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use terrane_diagnostics::Diagnostic;
use terrane_http::{Arguments, Environment};
use terrane_schema::Block;
use terrane_value::Value;

pub use lock::LockInfo;
pub use session::{Access, Request, Session, Stopper};
pub use store::{Retries, Store, StoreError};
pub use terrane_sys::files::{is_same_file, write_private};

pub const DEFAULT_WORKSPACE: &str = "default";

/// Command-line options for a backend. Only the local backend uses the paths.
#[derive(Clone, Debug)]
pub struct Options {
    pub workspace: String,
    /// `-state`
    pub state: Option<PathBuf>,
    /// `-state-out`
    pub state_out: Option<PathBuf>,
    pub backup: Backup,
}

impl Default for Options {
    fn default() -> Options {
        Options { workspace: DEFAULT_WORKSPACE.into(), state: None, state_out: None, backup: Backup::Default }
    }
}

/// Where a local state is copied before a command first changes it.
#[derive(Clone, Debug, Default)]
pub enum Backup {
    /// `<state>.backup`
    #[default]
    Default,
    /// `<state>.<Unix time>.backup`, as the `state` commands write.
    Timestamped,
    Path(PathBuf),
    /// `-backup=-`
    None,
}

/// A kind of backend that is implemented by a [`remote::RemoteClient`].
struct RemoteKind {
    schema: fn() -> Block,
    open: fn(Arguments) -> remote::Result<Box<dyn remote::RemoteClient>>,
}

fn find_remote_kind(kind: &str) -> Option<RemoteKind> {
    Some(match kind {
        "azurerm" => RemoteKind { schema: azurerm::schema, open: azurerm::open },
        "consul" => RemoteKind { schema: consul::schema, open: consul::open },
        "gcs" => RemoteKind { schema: gcs::schema, open: gcs::open },
        "kubernetes" => RemoteKind { schema: kubernetes::schema, open: kubernetes::open },
        "pg" => RemoteKind { schema: pg::schema, open: pg::open },
        "s3" => RemoteKind { schema: s3::schema, open: s3::open },
        _ => return None,
    })
}

/// Returns the schema of a `backend` block, or `None` if `kind` is [`unsupported`].
pub fn schema(kind: &str) -> Option<Block> {
    match kind {
        "local" => Some(local::schema()),
        "http" => Some(http::schema()),
        _ => find_remote_kind(kind).map(|kind| (kind.schema)()),
    }
}

/// Opens the store of one workspace. `config` is an object of the type of [`schema`], in which null and missing
/// attributes are unset. May read configuration files, but writes nothing and makes no network request.
pub fn open(kind: &str, config: &Value, options: &Options) -> Result<Box<dyn Store>, Diagnostic> {
    check_workspace_name(&options.workspace)?;
    match kind {
        "local" => Ok(Box::new(local::Local::new(config, options)?)),
        "http" => Ok(Box::new(http::Http::new(config, options)?)),
        _ => open_remote(kind, Arguments::new(config.clone(), Environment::of_process()), &options.workspace),
    }
}

/// Like [`open`] for a kind other than `local` and `http`, with the environment of `arguments`.
pub fn open_remote(kind: &str, arguments: Arguments, workspace: &str) -> Result<Box<dyn Store>, Diagnostic> {
    let remote = (find_remote_kind(kind).ok_or_else(|| unsupported(kind))?.open)(arguments).map_err(|error| {
        Diagnostic::error("Invalid backend configuration").detail(format!("For the {kind} backend, {error}."))
    })?;
    Ok(Box::new(remote::RemoteStore::new(remote, workspace)))
}

/// The error for a kind that has no [`schema`]. A `cloud` block counts as the kind `cloud`.
pub fn unsupported(kind: &str) -> Diagnostic {
    const SUPPORTED_KINDS: &str = "azurerm, consul, gcs, http, kubernetes, local, pg and s3";
    let error = Diagnostic::error("Unsupported backend type");
    let help = match kind {
        "cloud" | "remote" => {
            "To move off it, save each workspace's state with `terraform state pull > NAME.tfstate`. Then put one of \
             those backends in its place, and run `terrane init -reconfigure` and `terrane state push NAME.tfstate`."
        }
        "cos" | "oci" | "oss" => {
            "To move the state, change the configuration to one of those backends and run `init -migrate-state` with \
             Terraform or OpenTofu. terrane then uses it as it is."
        }
        _ => return error.detail(format!("There is no backend named \"{kind}\". terrane has {SUPPORTED_KINDS}.")),
    };
    error.detail(format!("The \"{kind}\" backend is not built into terrane, which has {SUPPORTED_KINDS}.")).help(help)
}

/// A name becomes part of paths and URLs, so it may hold only what needs no escaping there.
pub fn check_workspace_name(name: &str) -> Result<(), Diagnostic> {
    let is_url_safe = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~$&+=:@".contains(&byte));
    if is_url_safe && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    Err(Diagnostic::error("Invalid workspace name")
        .detail(format!("{name:?} cannot name a workspace. Use letters, digits, dashes, underscores and dots.")))
}

/// Returns the argument `name` of `config`, unless it is null or missing.
fn get_argument<'a>(config: &'a Value, name: &str) -> Option<&'a Value> {
    config.as_dict()?.get(name).filter(|value| !value.is_null())
}
