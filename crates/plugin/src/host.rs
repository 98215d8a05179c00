//! Starts providers and caches their schemas for one run.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use terrane_addr::ProviderSource;
use terrane_cache::Cache;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_provider::{FunctionError, Provider, ProviderHost, ProviderSchema};
use terrane_value::Value;

use crate::builtin::{self, Builtin};
use crate::catalog::{Catalog, SchemaResponses};
use crate::functions::FunctionClient;
use crate::location::build_not_installed_error;
use crate::process::Supervisor;
use crate::provider::Plugin;
use crate::restart::RestartableProcess;
use crate::schema_cache::{SchemaCache, StringIndex, is_worth_caching};
use crate::session::{Session, Target, build_start_error};
use crate::{Location, RemoteStateReader};

#[derive(Default)]
pub struct HostOptions {
    pub cache: Cache,
    /// The built-in provider needs no entry.
    pub providers: BTreeMap<ProviderSource, Location>,
    /// Without one, `terraform_remote_state` is an error.
    pub remote_state: Option<Arc<dyn RemoteStateReader>>,
}

/// Use it from one thread, which must outlive the providers: on Linux they are killed when that thread ends.
pub struct PluginHost {
    cache: Cache,
    entries: BTreeMap<ProviderSource, ProviderEntry>,
    builtin: Rc<Builtin>,
    supervisor: Arc<Supervisor>,
}

/// The cached state of one provider, and its processes that are not in use yet.
struct ProviderEntry {
    source: ProviderSource,
    location: Location,
    verified: OnceCell<Result<Option<String>, Diagnostic>>,
    catalog: tokio::sync::OnceCell<Result<Arc<Catalog>, Diagnostic>>,
    prepared: RefCell<VecDeque<Target>>,
    /// The session that returned the schema, for reuse.
    schema_session: RefCell<Option<Session>>,
    functions: RefCell<Option<FunctionClient>>,
}

impl PluginHost {
    /// Does no I/O.
    pub fn new(options: HostOptions) -> PluginHost {
        let create_entry = |(source, location): (ProviderSource, Location)| {
            let entry = ProviderEntry {
                source: source.clone(),
                location,
                verified: OnceCell::new(),
                catalog: tokio::sync::OnceCell::new(),
                prepared: RefCell::default(),
                schema_session: RefCell::default(),
                functions: RefCell::default(),
            };
            (source, entry)
        };
        PluginHost {
            cache: options.cache,
            entries: options.providers.into_iter().map(create_entry).collect(),
            builtin: Rc::new(Builtin { remote_state: options.remote_state }),
            supervisor: Arc::default(),
        }
    }

    /// Checks every package against the lock file. A package is also checked before its first use.
    pub fn verify(&self) -> Diagnostics {
        self.entries.values().filter_map(|entry| self.verify_package(entry).err()).collect()
    }

    /// Terminates every provider and removes the sockets; dropping the host does the same. It needs no runtime. A provider
    /// that has been used receives a shutdown request, and is killed after one second.
    pub fn shutdown(&self) {
        self.supervisor.terminate_all();
    }

    /// Returns a function that kills every provider and its descendants. Any thread may call it.
    pub fn killer(&self) -> impl Fn() + Send + use<> {
        let supervisor = self.supervisor.clone();
        move || supervisor.kill_all()
    }

    fn get_entry(&self, source: &ProviderSource) -> Result<&ProviderEntry, Diagnostic> {
        self.entries.get(source).ok_or_else(|| build_not_installed_error(source, "is missing"))
    }

    fn verify_package<'a>(&self, entry: &'a ProviderEntry) -> Result<Option<&'a str>, Diagnostic> {
        let verified = entry.verified.get_or_init(|| entry.location.verify(&entry.source, &self.cache));
        verified.as_ref().map(Option::as_deref).map_err(Clone::clone)
    }

    fn spawn(&self, entry: &ProviderEntry) -> Result<Target, Diagnostic> {
        self.verify_package(entry)?;
        match &entry.location {
            Location::Reattach(endpoint) => Ok(Target::Running(endpoint.clone())),
            Location::Package { executable, .. } => {
                self.supervisor.spawn(executable, &entry.source.name).map(Target::Child).map_err(|error| {
                    build_start_error(&entry.source, format!("`{}` does not start: {error}.", executable.display()))
                })
            }
        }
    }

    fn take_target(&self, entry: &ProviderEntry) -> Result<Target, Diagnostic> {
        entry.prepared.borrow_mut().pop_front().map_or_else(|| self.spawn(entry), Ok)
    }

    async fn get_catalog(&self, entry: &ProviderEntry) -> Result<Arc<Catalog>, Diagnostic> {
        entry.catalog.get_or_init(|| self.load_catalog(entry)).await.clone()
    }

    async fn load_catalog(&self, entry: &ProviderEntry) -> Result<Arc<Catalog>, Diagnostic> {
        let (package_hash, executable) = match (self.verify_package(entry)?, &entry.location) {
            (Some(hash), Location::Package { executable, .. }) if is_worth_caching(executable) => (hash, executable),
            _ => return Ok(self.request_catalog(entry).await?.0),
        };
        let schema_cache = SchemaCache::new(&self.cache, package_hash, std::env::vars_os().collect());
        let index = schema_cache.load_index();
        if let Some(responses) = index.as_ref().and_then(|index| schema_cache.load_schema(index))
            && let Ok(catalog) = Catalog::new(&responses)
        {
            return Ok(Arc::new(catalog));
        }
        // The scan runs while the provider builds its schema.
        let executable = executable.clone();
        let scan = tokio::task::spawn_blocking(move || index.or_else(|| StringIndex::scan_executable(&executable)));
        let (catalog, responses) = self.request_catalog(entry).await?;
        if let Ok(Some(index)) = scan.await {
            schema_cache.store_schema(&index, &responses);
        }
        Ok(catalog)
    }

    async fn request_catalog(&self, entry: &ProviderEntry) -> Result<(Arc<Catalog>, SchemaResponses), Diagnostic> {
        let session = Session::open(&entry.source, self.take_target(entry)?, false).await?;
        let responses = session.fetch_schemas().await?;
        let catalog = Catalog::new(&responses).map_err(|reason| build_start_error(&entry.source, reason))?;
        entry.schema_session.replace(Some(session));
        Ok((Arc::new(catalog), responses))
    }
}

impl Drop for PluginHost {
    fn drop(&mut self) {
        self.shutdown();
    }
}

#[async_trait(?Send)]
impl ProviderHost for PluginHost {
    async fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        if *source == ProviderSource::builtin() {
            return Ok(builtin::schema());
        }
        Ok(self.get_catalog(self.get_entry(source)?).await?)
    }

    fn prepare(&self, source: &ProviderSource) {
        if let Some(entry) = self.entries.get(source) {
            entry.prepared.borrow_mut().extend(self.spawn(entry));
        }
    }

    async fn start(&self, source: &ProviderSource) -> Result<Rc<dyn Provider>, Diagnostic> {
        if *source == ProviderSource::builtin() {
            return Ok(self.builtin.clone());
        }
        let entry = self.get_entry(source)?;
        let catalog = self.get_catalog(entry).await?;
        let session = match entry.schema_session.take() {
            Some(session) => session,
            None => Session::open(source, self.take_target(entry)?, !catalog.capabilities.schema_optional).await?,
        };
        Ok(Rc::new(Plugin { source: source.clone(), process: RestartableProcess::new(session), catalog }))
    }

    fn call_function(&self, source: &ProviderSource, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        if *source == ProviderSource::builtin() {
            return builtin::call_function(name, arguments);
        }
        let entry = self.get_entry(source)?;
        let catalog = entry.catalog.get().ok_or_else(|| FunctionError::new("the provider's schema is not loaded"))?;
        let catalog = catalog.clone()?;
        let schema = catalog.function(name).ok_or_else(|| FunctionError::new("the provider has no such function"))?;
        let mut functions = match entry.functions.take() {
            Some(functions) => functions,
            None => FunctionClient::start(source.clone(), self.spawn(entry)?, !catalog.capabilities.schema_optional)
                .map_err(|error| FunctionError::new(format!("cannot start a thread: {error}")))?,
        };
        let result = functions.call(name, &schema, arguments);
        entry.functions.replace(Some(functions));
        result
    }
}
