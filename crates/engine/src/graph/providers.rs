//! Finds the configuration that a module means by a provider's name.

use terrane_addr::{LocalProvider, ModulePath, ProviderConfigAddr, ProviderSource};
use terrane_config::{Config, Module, ModuleId, PassedProvider, ProviderBlock};
use terrane_syntax::Expr;
use terrane_value::Str;

/// The expression that picks an instance of a configuration with `for_each`.
#[derive(Clone, Copy)]
pub struct ProviderKey<'c> {
    pub expr: &'c Expr,
    /// The module whose call has it, or `None` if the resource itself does.
    pub call: Option<ModuleId>,
}

/// The address of what is passed in, declared or inherited. If there is none, the root's configuration of that name,
/// which is implied unless it has an alias.
pub fn resolve<'c>(
    config: &'c Config,
    mut id: ModuleId,
    local: &LocalProvider,
) -> (ProviderConfigAddr, Option<ProviderKey<'c>>) {
    let source = config.modules[id].module.provider_source(&local.name);
    let (mut alias, mut key) = (local.alias.clone(), None);
    while let Some((parent, index)) = config.modules[id].parent {
        let node = &config.modules[id];
        let is_selected = |local: &LocalProvider| names(&node.module, local, &source, &alias);
        let block = node.module.providers.values().find(|block| is_selected(&block.local));
        let passed =
            config.modules[parent].module.calls[index].providers.iter().find(|passed| is_selected(&passed.inner));
        // An empty block only says that a configuration is expected from the caller.
        match passed.filter(|_| block.is_none_or(ProviderBlock::is_empty)) {
            Some(PassedProvider { outer, .. }) => {
                alias = outer.local.alias.clone();
                key = outer.key.as_ref().map(|expr| ProviderKey { expr, call: Some(id) }).or(key);
            }
            None if block.is_none() && alias.is_none() => {}
            None => return (ProviderConfigAddr { module: node.path.clone(), source, alias }, key),
        }
        id = parent;
    }
    (ProviderConfigAddr { module: ModulePath::default(), source, alias }, key)
}

fn names(module: &Module, local: &LocalProvider, source: &ProviderSource, alias: &Option<Str>) -> bool {
    local.alias == *alias && module.provider_source(&local.name) == *source
}
