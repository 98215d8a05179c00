//! Fetches the schemas that a graph is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use terrane_addr::ProviderSource;
use terrane_config::Config;
use terrane_diagnostics::Diagnostics;
use terrane_provider::{ProviderHost, ProviderSchema};

pub type Schemas = BTreeMap<ProviderSource, Arc<dyn ProviderSchema>>;

/// The schema of every provider that `config` names.
pub async fn load_schemas(config: &Config, host: &dyn ProviderHost) -> Result<Schemas, Diagnostics> {
    let mut sources: BTreeSet<ProviderSource> = BTreeSet::new();
    for module in config.modules.iter().map(|node| &node.module) {
        let used = module.resources.values().map(|resource| &resource.provider.local.name);
        let names =
            used.chain(module.providers.keys().map(|local| &local.name)).chain(module.required_providers.keys());
        sources.extend(names.map(|name| module.provider_source(name)));
    }
    let loaded = join_all(sources.iter().map(|source| host.schema(source))).await;
    let mut errors = Diagnostics::new();
    let schemas: Schemas =
        sources.into_iter().zip(loaded).filter_map(|(source, schema)| Some((source, errors.take(schema)?))).collect();
    if errors.is_empty() { Ok(schemas) } else { Err(errors) }
}
