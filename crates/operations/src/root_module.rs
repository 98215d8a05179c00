//! One root module: its configuration, providers and state sessions.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use terrane_backend::{Access, Request, Session};
use terrane_config::{Config, Deprecations, Module};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_encryption::Encryption;
use terrane_engine::{Engine, Interrupt};
use terrane_install::{InstalledModules, Settings};
use terrane_state::State;

use crate::collect_sources;
use crate::encryption::EncryptionCell;
use crate::{Assignment, DEFAULT_PARALLELISM, Environment, Frontend, Notice, Providers, Result, StateLocation};

/// Use it on one thread. It reads the CLI configuration, the installed providers and the encryption keys once, so
/// create another after any of them changes. Dropping it ends its provider processes.
pub struct RootModule {
    pub environment: Arc<Environment>,
    /// Stops the current operation gracefully, from any thread.
    pub interrupt: Interrupt,
    /// The modules for which deprecation warnings are reported.
    pub deprecations: Deprecations,
    pub(crate) frontend: Rc<dyn Frontend>,
    pub(crate) encryption: Arc<EncryptionCell>,
    settings: OnceCell<Settings>,
    providers: OnceCell<Providers>,
}

/// Fails if `diagnostics` has an error. Otherwise returns `value` with the warnings.
pub fn reject_errors<T>((value, diagnostics): (T, Diagnostics)) -> Result<(T, Diagnostics)> {
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok((value, diagnostics)) }
}

pub fn build_interrupt_error() -> Diagnostic {
    Diagnostic::error("Operation cancelled").detail("The command stopped before it had finished.")
}

impl RootModule {
    pub fn new(environment: Environment, frontend: Rc<dyn Frontend>) -> RootModule {
        RootModule {
            environment: Arc::new(environment),
            interrupt: Interrupt::default(),
            deprecations: Deprecations::All,
            frontend,
            encryption: Arc::default(),
            settings: OnceCell::new(),
            providers: OnceCell::new(),
        }
    }

    /// Returns the CLI configuration, which the first call loads.
    pub fn get_settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let (mut settings, diagnostics) = Settings::load();
        settings.data_dir = self.environment.get_data_directory();
        self.report_warnings(diagnostics)?;
        Ok(self.settings.get_or_init(|| settings))
    }

    pub fn get_providers(&self) -> Result<&Providers> {
        if let Some(providers) = self.providers.get() {
            return Ok(providers);
        }
        let providers = Providers::load_installed(self)?;
        Ok(self.providers.get_or_init(|| providers))
    }

    /// Ends the provider processes.
    pub fn shut_down(&self) {
        if let Some(providers) = self.providers.get() {
            providers.host.shutdown();
        }
    }

    /// Loads the module tree that `init` has installed, and returns it with its warnings.
    pub fn load_config(&self, variables: &[Assignment]) -> Result<(Config, Diagnostics)> {
        self.load_amended_config(Path::new("."), variables, |_| Diagnostics::new())
    }

    /// Loads the module tree in `directory`, and lets `amend` add blocks to it.
    pub fn load_amended_config(
        &self,
        directory: &Path,
        variables: &[Assignment],
        amend: impl FnOnce(&mut Config) -> Diagnostics,
    ) -> Result<(Config, Diagnostics)> {
        let _span = tracing::info_span!("load_configuration").entered();
        let modules = InstalledModules::read(self.get_settings()?)?;
        let (mut config, mut diagnostics) = self.with_static_inputs(variables, |inputs| {
            Config::load_with(&*self.environment, &modules, directory, inputs)
        })?;
        config.deprecations = self.deprecations;
        diagnostics.extend(amend(&mut config));
        reject_errors((config, diagnostics))
    }

    /// Loads the root module without its children, and passes it to `action`.
    pub(crate) fn with_root_config<T>(&self, action: impl FnOnce(&Config) -> T) -> Result<T> {
        let config = self.load_root_config()?;
        let result = action(&config);
        self.dispose(config);
        Ok(result)
    }

    pub(crate) fn load_root_config(&self) -> Result<Config> {
        let (module, diagnostics) = Module::load(&*self.environment, Path::new("."));
        Ok(reject_errors((Config::of_root(module, ".".into()), diagnostics))?.0)
    }

    /// Validates `config` for any variable values and any state. `all_modules` is `config` with the helper modules of
    /// its tests, if any. Returns `Err` if validation cannot start, for example because a provider is not installed.
    pub async fn validate(&self, config: &Config, all_modules: &Config) -> Result<Diagnostics> {
        let mut diagnostics = self.get_providers()?.check_presence(all_modules);
        diagnostics.extend(Encryption::check(&config.root().module.encryption));
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let engine = self.create_engine(config, &self.environment.read_workspace()?, DEFAULT_PARALLELISM)?;
        diagnostics.extend(engine.validate().await);
        Ok(diagnostics)
    }

    pub fn create_engine<'a>(&'a self, config: &'a Config, workspace: &str, parallelism: usize) -> Result<Engine<'a>> {
        self.build_engine_settings(config, workspace, parallelism).map(Engine::new)
    }

    pub fn build_engine_settings<'a>(
        &'a self,
        config: &'a Config,
        workspace: &str,
        parallelism: usize,
    ) -> Result<terrane_engine::Settings<'a>> {
        self.check_working_directory(config)?;
        Ok(terrane_engine::Settings {
            config,
            providers: &*self.get_providers()?.host,
            observer: &*self.frontend,
            workspace: workspace.into(),
            working_dir: self.environment.working_directory.clone(),
            original_dir: self.environment.original_directory.clone(),
            parallelism,
            interrupt: self.interrupt.clone(),
            harness: None,
        })
    }

    /// Child processes inherit the working directory of the process, and would resolve relative paths against it.
    fn check_working_directory(&self, config: &Config) -> Result<(), Diagnostic> {
        let directory = &self.environment.working_directory;
        if directory.is_empty() {
            return Ok(());
        }
        let has_plugins = collect_sources(config).iter().any(|source| !source.is_builtin());
        let has_provisioners = config.modules.iter().any(|node| has_provisioners(&node.module));
        if !has_plugins && !has_provisioners {
            return Ok(());
        }
        Err(Diagnostic::error("Unsupported working directory")
            .detail(format!("Provider plugins and provisioners cannot run in `{}`.", directory.display()))
            .help("Change the working directory of the process, and leave `working_directory` empty."))
    }

    /// Opens the state at `location`. If `access` writes, waits up to `lock_timeout` for the lock, or takes no lock
    /// if that is `None`. `operation` is recorded in the lock.
    pub fn open_state(
        &self,
        location: &StateLocation,
        access: Access,
        lock_timeout: Option<Duration>,
        operation: &str,
    ) -> Result<Session> {
        let cipher = &self.get_encryption().state;
        let is_writable = matches!(access, Access::Write | Access::Overwrite);
        if is_writable {
            self.frontend.enable_interrupts()?;
            cipher.prepare_to_seal();
        }
        let request = Request {
            access,
            working_dir: &self.environment.working_directory,
            data_dir: &self.environment.get_data_directory(),
            lock: lock_timeout,
            operation,
            interrupted: &|| self.interrupt.is_requested(),
            cipher: Some(cipher),
        };
        let (session, diagnostics) = Session::open(location.open_store()?, request);
        let Some(session) = session else { return Err(diagnostics) };
        self.report_warnings(diagnostics)?;
        if is_writable {
            self.frontend.register_session(session.stopper());
        }
        Ok(session)
    }

    /// Opens the state at `location` without a lock. Returns `None` if there is no state yet.
    pub fn read_state(&self, location: &StateLocation, access: Access) -> Result<Option<Session>> {
        let session = self.open_state(location, access, None, "")?;
        Ok(session.exists().then_some(session))
    }

    /// Stores `state` and releases the lock.
    pub fn save_state(&self, session: Session, state: State) -> Result<()> {
        let mut diagnostics = Diagnostics::new();
        diagnostics.take(session.replace(state));
        diagnostics.extend(session.finish());
        self.report_warnings(diagnostics)
    }

    /// Fails with all of `diagnostics` if it has an error. Otherwise reports them to the frontend.
    pub(crate) fn report_warnings(&self, diagnostics: Diagnostics) -> Result<()> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.frontend.report(Notice::Diagnostics(&diagnostics));
        Ok(())
    }

    pub fn check_interrupt(&self) -> Result<(), Diagnostic> {
        if self.interrupt.is_requested() { Err(build_interrupt_error()) } else { Ok(()) }
    }

    pub(crate) fn dispose<T>(&self, value: T) {
        self.frontend.dispose(Box::new(value));
    }
}

fn has_provisioners(module: &Module) -> bool {
    module.resources.values().any(|resource| !resource.provisioning.provisioners.is_empty())
        || module.removed.iter().any(|removed| !removed.provisioning.provisioners.is_empty())
}
