//! The `configuration` of a JSON plan: the module tree as it is written.

use std::collections::BTreeMap;

use terrane_addr::{LocalProvider, Mode, ProviderSource};
use terrane_config::{Config, Map, ModuleCall, ModuleId, Output, Repetition, Resource, Variable};
use terrane_plan::Schemas;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Str;

use super::expressions::{body, expression};
use super::writer::{Fields, line};
use crate::ProviderSchemas;

/// `show -json -config`.
pub fn configuration_only(out: &mut Vec<u8>, config: &Config, schemas: &Schemas, providers: &ProviderSchemas) {
    line(out, |fields| configuration(fields, config, schemas, providers));
}

pub(super) fn configuration(fields: &mut Fields, config: &Config, schemas: &Schemas, providers: &ProviderSchemas) {
    if config.modules.is_empty() {
        return;
    }
    let tree = Tree { config, schemas, keys: ProviderKeys::new(config) };
    fields.named("provider_config", &tree.keys.listed, |fields, (id, local)| {
        tree.provider(fields, *id, local, providers)
    });
    fields.object("root_module", |fields| tree.module(fields, 0));
}

/// The keys of `provider_config`.
#[derive(Default)]
struct ProviderKeys {
    /// The configurations that no caller supplies.
    listed: BTreeMap<String, (ModuleId, LocalProvider)>,
    /// For each module, the key that each of its names for a provider leads to, and which provider that is.
    by_module: Vec<BTreeMap<LocalProvider, (String, ProviderSource)>>,
}

impl ProviderKeys {
    fn new(config: &Config) -> ProviderKeys {
        let mut keys = ProviderKeys::default();
        for (id, node) in config.modules.iter().enumerate() {
            let module = &node.module;
            let required = module.required_providers.iter().flat_map(|(name, required)| {
                let aliases = required.configuration_aliases.iter().cloned().map(Some).chain([None]);
                aliases.map(|alias| LocalProvider { name: name.clone(), alias })
            });
            let used = module.resources.values().map(|resource| &resource.provider.local);
            let passed =
                node.parent.iter().flat_map(|&(parent, call)| &config.modules[parent].module.calls[call].providers);
            let others = module.providers.keys().chain(used).chain(passed.map(|passed| &passed.inner)).cloned();
            let mut own = BTreeMap::new();
            for local in required.chain(others) {
                let source = module.provider_source(&local.name);
                let key = keys.inherited(config, id, &local, &source).unwrap_or_else(|| {
                    let key = if node.path.is_root() { local.to_string() } else { format!("{}:{local}", node.path) };
                    keys.listed.insert(key.clone(), (id, local.clone()));
                    key
                });
                own.insert(local, (key, source));
            }
            keys.by_module.push(own);
        }
        keys
    }

    fn inherited(
        &self,
        config: &Config,
        id: ModuleId,
        local: &LocalProvider,
        source: &ProviderSource,
    ) -> Option<String> {
        let node = &config.modules[id];
        let (parent, call) = node.parent?;
        let passed = &config.modules[parent].module.calls[call].providers;
        let outer = match passed.iter().find(|passed| passed.inner == *local) {
            Some(passed) => &passed.outer.local,
            None if node.module.providers.contains_key(local) || local.alias.is_some() => return None,
            None => local,
        };
        let mut callers = std::iter::successors(Some(parent), |&id| config.modules[id].parent.map(|(id, _)| id));
        let (key, provider) = callers.find_map(|caller| self.by_module.get(caller)?.get(outer))?;
        (provider == source).then(|| key.clone())
    }
}

struct Tree<'a> {
    config: &'a Config,
    schemas: &'a Schemas,
    keys: ProviderKeys,
}

fn sorted<T>(map: &Map<Str, T>) -> BTreeMap<&Str, &T> {
    map.iter().collect()
}

impl Tree<'_> {
    fn provider(&self, fields: &mut Fields, id: ModuleId, local: &LocalProvider, schemas: &ProviderSchemas) {
        let node = &self.config.modules[id];
        let (source, block) = (node.module.provider_source(&local.name), node.module.providers.get(local));
        fields.string("name", &local.name);
        fields.display("full_name", &source);
        fields.optional("alias", local.alias.as_deref().filter(|_| block.is_some()));
        let constraints = node.module.provider_requirements().get(&source).map(ToString::to_string);
        fields.optional("version_constraint", constraints.as_deref());
        fields.optional("module_address", Some(&node.path.to_string()));
        if let Some(block) = block {
            fields.section("expressions", |fields| body(fields, &block.body, schemas.get(&source).map(AsRef::as_ref)));
        }
    }

    fn module(&self, fields: &mut Fields, id: ModuleId) {
        let module = &self.config.modules[id].module;
        fields.named("outputs", sorted(&module.outputs), output);
        let mut resources: Vec<&Resource> = module
            .resources
            .values()
            .filter(|r| matches!(r.name.mode, Mode::Managed | Mode::Data) && r.generated_in.is_none())
            .collect();
        resources.sort_by_cached_key(|resource| (resource.name.mode != Mode::Managed, resource.name.to_string()));
        fields.objects("resources", resources, |fields, resource| self.resource(fields, id, resource));
        fields.named("module_calls", sorted(&module.calls), |fields, call| self.call(fields, id, call));
        fields.named("variables", sorted(&module.variables), variable);
        let mut actions: Vec<&Resource> = module.resources.values().filter(|r| r.name.mode == Mode::Action).collect();
        actions.sort_by_key(|action| &action.name);
        fields.objects("actions", actions, |fields, action| {
            fields.display("address", &action.name);
            fields.string("type", &action.name.type_name);
            fields.string("name", &action.name.name);
            let provider = self.keys.by_module[id].get(&action.provider.local);
            fields.optional("provider_config_key", provider.map(|(key, _)| key.as_str()));
            repetition(fields, &action.repetition);
        });
    }

    fn resource(&self, fields: &mut Fields, id: ModuleId, resource: &Resource) {
        let (name, provider) = (&resource.name, self.keys.by_module[id].get(&resource.provider.local));
        let schema =
            provider.and_then(|(_, source)| self.schemas.get(&(source.clone(), name.mode, name.type_name.clone())));
        fields.display("address", name);
        fields.string("mode", name.mode.as_str());
        fields.string("type", &name.type_name);
        fields.string("name", &name.name);
        fields.optional("provider_config_key", provider.map(|(key, _)| key.as_str()));
        fields.objects("provisioners", &resource.provisioning.provisioners, |fields, provisioner| {
            fields.string("type", &provisioner.kind);
            fields.section("expressions", |fields| body(fields, &provisioner.body, None));
        });
        fields.section("expressions", |fields| body(fields, &resource.body, schema.map(|schema| &schema.block)));
        fields.literal("schema_version", schema.map_or(0, |schema| schema.version));
        repetition(fields, &resource.repetition);
        depends_on(fields, &resource.depends_on);
    }

    fn call(&self, fields: &mut Fields, id: ModuleId, call: &ModuleCall) {
        let text = |expr: &Expr| Some(terrane_eval::eval_constant(expr).ok()?.as_str()?.to_owned());
        let child = self.config.modules[id].children.get(&call.name);
        fields.optional("source", text(&call.source).as_deref());
        fields.named("expressions", sorted(&call.arguments), |fields, argument| expression(fields, &argument.expr));
        repetition(fields, &call.repetition);
        fields.object("module", |fields| child.iter().for_each(|&&child| self.module(fields, child)));
        fields.optional("version_constraint", call.version.as_ref().and_then(text).as_deref());
        depends_on(fields, &call.depends_on);
    }
}

fn repetition(fields: &mut Fields, repetition: &Repetition) {
    let (name, expr) = match repetition {
        Repetition::Single => return,
        Repetition::Count(expr) => ("count_expression", expr),
        Repetition::ForEach(expr) => ("for_each_expression", expr),
        Repetition::Enabled(expr) => ("enabled_expression", expr),
    };
    fields.section(name, |fields| expression(fields, expr));
}

fn depends_on(fields: &mut Fields, traversals: &[Traversal]) {
    fields.strings("depends_on", traversals.iter().map(ToString::to_string));
}

fn output(fields: &mut Fields, output: &Output) {
    fields.flag("sensitive", output.sensitive);
    fields.object("expression", |fields| expression(fields, &output.expr));
    depends_on(fields, &output.depends_on);
    fields.optional("description", output.description.as_deref());
    fields.optional("deprecated", output.deprecated.as_deref());
}

fn variable(fields: &mut Fields, variable: &Variable) {
    variable.default.iter().for_each(|default| fields.value("default", default));
    fields.optional("description", variable.description.as_deref());
    fields.flag("sensitive", variable.sensitive);
    fields.optional("deprecated", variable.deprecated.as_ref().map(|(message, _)| message.as_str()));
}
