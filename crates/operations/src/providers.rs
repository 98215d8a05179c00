//! The installed providers: their processes, and the schemas that printing needs.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use terrane_addr::{AbsResource, Mode, ProviderSource};
use terrane_cache::Cache;
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_install::{InstalledProvider, InstalledProviders, Requirements, installed_providers};
use terrane_plan::Schemas;
use terrane_plugin::{HostOptions, Location, PluginHost};
use terrane_provider::ProviderHost;
use terrane_render::ProviderSchemas;
use terrane_state::{Resource, State};
use terrane_value::Str;

use crate::backend::RemoteStates;
use crate::{Result, RootModule};

pub struct Providers {
    installed: InstalledProviders,
    pub host: Rc<PluginHost>,
}

/// Returns the providers that `config` requires, and those needed to destroy the objects in `state`.
pub fn collect_requirements(config: &Config, state: Option<&State>) -> Requirements {
    let mut requirements = Requirements::of(config);
    let resources = state.iter().flat_map(|state| state.resources.values());
    let sources: BTreeSet<_> = resources.map(|resource| config.stored_provider(&resource.provider)).collect();
    sources.iter().for_each(|source| requirements.add_from_state(source));
    requirements
}

pub fn collect_sources(config: &Config) -> BTreeSet<ProviderSource> {
    config.provider_requirements().into_iter().map(|requirement| requirement.source).collect()
}

impl Providers {
    pub(crate) fn load_installed(root: &RootModule) -> Result<Providers> {
        let installed = installed_providers(root.get_settings()?)?;
        let locate = |provider: &InstalledProvider| {
            let hashes = provider.version.as_ref().map(|_| provider.hashes.clone());
            (provider.source.clone(), Location::Package { executable: provider.executable.clone(), hashes })
        };
        let mut providers: BTreeMap<_, _> = installed.iter().map(locate).collect();
        if let Some(json) = root.environment.get_variable("TF_REATTACH_PROVIDERS") {
            providers.extend(Location::parse_reattach(json)?);
        }
        if !root.environment.working_directory.is_empty() {
            // A plugin would run in another directory. The state can require one that the configuration does not.
            providers.clear();
        }
        let reader = RemoteStates { environment: root.environment.clone(), encryption: root.encryption.clone() };
        let options = HostOptions { cache: Cache::of_user(), providers, remote_state: Some(Arc::new(reader)) };
        let host = Rc::new(PluginHost::new(options));
        root.frontend.register_provider_killer(Box::new(host.killer()));
        Ok(Providers { installed, host })
    }

    /// Starts the providers. Call this first: a large provider starts more slowly than everything else loads.
    pub fn prepare_all(&self) {
        self.installed.iter().for_each(|provider| self.host.prepare(&provider.source));
    }

    /// Has errors if `init` must run first.
    pub fn check(&self, config: &Config, state: Option<&State>) -> Diagnostics {
        self.installed.check(&collect_requirements(config, state))
    }

    /// Like [`Providers::check`], but whatever version is installed will do.
    pub fn check_presence(&self, config: &Config) -> Diagnostics {
        self.installed.check_presence(&Requirements::of(config))
    }

    /// The locked version of each provider.
    pub fn collect_locked_versions(&self) -> BTreeMap<ProviderSource, String> {
        self.installed.selections().map(|(source, version)| (source.clone(), version.to_string())).collect()
    }

    /// Returns `source` with the registry host that the lock file records for it.
    pub fn get_locked_source<'a>(&'a self, source: &'a ProviderSource) -> &'a ProviderSource {
        self.installed.get(source).map_or(source, |provider| &provider.source)
    }

    pub async fn load_state_schemas<'a>(
        &self,
        resources: impl IntoIterator<Item = (&'a AbsResource, &'a Resource)>,
    ) -> Result<Schemas, Diagnostic> {
        let key = |(addr, resource): (&AbsResource, &Resource)| {
            (resource.provider.source.clone(), addr.resource.mode, addr.resource.type_name.clone())
        };
        self.load_schemas(resources.into_iter().map(key).collect()).await
    }

    /// The schemas of the resource blocks.
    pub async fn load_config_schemas(&self, config: &Config) -> Result<Schemas, Diagnostic> {
        let mut types = BTreeSet::new();
        for module in config.modules.iter().map(|node| &node.module) {
            types.extend(module.resources.iter().map(|(name, resource)| {
                (module.provider_source(&resource.provider.local.name), name.mode, name.type_name.clone())
            }));
        }
        self.load_schemas(types).await
    }

    /// The schemas of the providers' own blocks.
    pub async fn load_provider_block_schemas(&self, config: &Config) -> Result<ProviderSchemas, Diagnostic> {
        let mut blocks = ProviderSchemas::new();
        for source in collect_sources(config) {
            blocks.insert(source.clone(), self.host.schema(&source).await?.config());
        }
        Ok(blocks)
    }

    async fn load_schemas(&self, types: BTreeSet<(ProviderSource, Mode, Str)>) -> Result<Schemas, Diagnostic> {
        let mut schemas = Schemas::new();
        for key in types {
            let schema = self.host.schema(&key.0).await?.resource(key.1, &key.2);
            schemas.extend(schema.map(|schema| (key, schema)));
        }
        Ok(schemas)
    }
}
