//! The plugin host against the test provider, in real processes.

mod calls;
mod processes;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use tempfile::TempDir;
use terrane_addr::{Mode, ProviderSource};
use terrane_cache::Cache;
use terrane_plugin::*;
use terrane_provider::*;
use terrane_schema::ResourceSchema;
use terrane_value::{Path, Step, Value};

fn source() -> ProviderSource {
    ProviderSource::implied("test")
}

fn with(object: &Value, attributes: &[(&str, &str)]) -> Value {
    attributes.iter().fold(object.clone(), |object, (name, value)| {
        object.replace_at(&Path(vec![Step::Attr((*name).into())]), (*value).into())
    })
}

fn summaries<T>(response: &Response<T>) -> Vec<&str> {
    response.diagnostics.iter().map(|entry| entry.diagnostic.summary.as_str()).collect()
}

/// A package whose executable is a script, which notes the id of each process in `started`.
struct Fixture(TempDir);

impl Fixture {
    /// `prelude` is shell code to run before the provider.
    fn new(prelude: &str) -> Fixture {
        let fixture = Fixture(tempfile::tempdir().unwrap());
        let (started, provider) = (fixture.path("started"), env!("CARGO_BIN_EXE_terraform-provider-test"));
        let script = format!("#!/bin/sh\necho $$ >> {started:?}\n{prelude}\nexec {provider:?}\n");
        std::fs::create_dir(fixture.path("a package")).unwrap();
        std::fs::write(fixture.path("script"), script).unwrap();
        std::fs::set_permissions(fixture.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
        // A file that this process has written can be busy while another test's child is between fork and exec.
        let copy = std::process::Command::new("cp").arg(fixture.path("script")).arg(fixture.executable()).status();
        assert!(copy.unwrap().success());
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn executable(&self) -> PathBuf {
        self.path("a package/terraform-provider-test")
    }

    fn lines(&self, name: &str) -> Vec<String> {
        std::fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn host_accepting(&self, hash: String) -> PluginHost {
        let location = Location::Package { executable: self.executable(), hashes: Some(vec![hash]) };
        let cache = Cache::at(self.path("cache"));
        PluginHost::new(HostOptions { cache, providers: [(source(), location)].into(), remote_state: None })
    }

    fn host(&self) -> PluginHost {
        self.host_accepting(Cache::default().compute_package_hash(&self.path("a package")).unwrap())
    }

    async fn client(&self, host: &PluginHost, name: &'static str) -> Client {
        let (schemas, provider) = (host.schema(&source()).await.unwrap(), host.start(&source()).await.unwrap());
        let config = with(&schemas.config().empty_value(), &[("dir", self.0.path().to_str().unwrap())]);
        let config = provider.validate_config(&config).await.value.unwrap();
        assert!(!provider.configure(&config).await.has_errors());
        Client { provider, name, schema: schemas.resource(Mode::Managed, name).unwrap() }
    }
}

/// A configured provider and one of its resource types.
struct Client {
    provider: Rc<dyn Provider>,
    name: &'static str,
    schema: Arc<ResourceSchema>,
}

impl Client {
    fn ty(&self) -> ResourceType<'_> {
        ResourceType { name: self.name, schema: &self.schema, meta: None }
    }

    fn config(&self, attributes: &[(&str, &str)]) -> Value {
        with(&self.schema.block.empty_value(), attributes)
    }

    fn absent(&self) -> RemoteObject {
        RemoteObject { value: Value::null(self.schema.block.ty().clone()), private: Vec::new(), identity: None }
    }

    async fn plan(&self, prior: &RemoteObject, config: &Value) -> Planned {
        let request = PlanRequest { prior, proposed: config, config, allow_deferral: true };
        self.provider.plan(self.ty(), request).await.value.unwrap()
    }

    async fn apply(&self, prior: &RemoteObject, config: &Value) -> Response<Applied> {
        let planned = &self.plan(prior, config).await.object;
        self.provider.apply(self.ty(), ApplyRequest { prior: &prior.value, planned, config }).await
    }

    async fn create(&self, attributes: &[(&str, &str)]) -> Response<Applied> {
        self.apply(&self.absent(), &self.config(attributes)).await
    }
}
