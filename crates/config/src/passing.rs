//! Checks how provider configurations are named in each module and passed between them.

use terrane_addr::{LocalProvider, ProviderSource};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_syntax::Expr;

use crate::{Config, Map, Module, ModuleCall, ModuleNode, ProviderBlock, Repetition};

const UNDEFINED: &str = "Reference to undefined provider";
const NOT_PASSED: &str = "Missing required provider configuration";

impl ProviderBlock {
    /// In a called module, such a block only says that the caller passes this configuration.
    pub fn is_empty(&self) -> bool {
        self.body.items.is_empty() && self.version.is_none() && self.for_each.is_none()
    }
}

impl Module {
    fn configures(&self, local: &LocalProvider) -> bool {
        self.providers.get(local).is_some_and(|block| !block.is_empty())
    }

    fn requires(&self, local: &LocalProvider) -> bool {
        let required = self.required_providers.get(&local.name);
        required.is_some_and(|required| local.alias.iter().all(|alias| required.configuration_aliases.contains(alias)))
    }
}

impl ModuleCall {
    fn passes(&self, local: &LocalProvider) -> bool {
        self.providers.iter().any(|passed| passed.inner == *local)
    }

    /// The argument that keeps the module, and those that it calls, from configuring providers.
    fn restriction(&self) -> Option<Span> {
        match &self.repetition {
            Repetition::Count(Expr { span, .. })
            | Repetition::ForEach(Expr { span, .. })
            | Repetition::Enabled(Expr { span, .. }) => Some(*span),
            Repetition::Single => self.depends_on.first().map(|traversal| traversal.span),
        }
    }
}

pub(crate) fn check(config: &Config, diagnostics: &mut Diagnostics) {
    let mut restrictions: Vec<Option<Span>> = Vec::with_capacity(config.modules.len());
    let mut found = indexmap::IndexSet::<Diagnostic, rustc_hash::FxBuildHasher>::default();
    let mut checked_dirs = rustc_hash::FxHashSet::default();
    for node in &config.modules {
        let caller = node.parent.map(|(id, index)| (id, &*config.modules[id].module, index));
        let caller = caller.map(|(id, module, index)| (id, module, &module.calls[index]));
        let restriction = caller.and_then(|(id, _, call)| call.restriction().or(restrictions[id]));
        restrictions.push(restriction);
        let mut checker = Checker { node, module: &node.module, found: Vec::new() };
        if checked_dirs.insert(&node.dir) {
            checker.local_names();
        }
        checker.passed_on(caller.map(|(_, _, call)| call));
        if let Some((_, parent, call)) = caller {
            checker.own_blocks(restriction);
            checker.received(parent, call);
            checker.expected_aliases(call);
        }
        found.extend(checker.found);
    }
    diagnostics.extend(found);
}

struct Checker<'a> {
    node: &'a ModuleNode,
    module: &'a Module,
    found: Vec<Diagnostic>,
}

impl Checker<'_> {
    /// Two local names for one provider make it unclear which configuration a resource gets.
    fn local_names(&mut self) {
        let module = self.module;
        let mut names = Map::<ProviderSource, &str>::default();
        let declared = module.required_providers.iter().map(|(name, required)| (name, Some(required.span), true));
        let blocks = module.providers.values().map(|block| (&block.local.name, None));
        let implied = module.resources.values().filter(|resource| resource.provider.span == resource.span);
        let undeclared =
            blocks.chain(implied.map(|resource| (&resource.provider.local.name, Some(resource.span)))).filter(
                |(name, _)| !module.required_providers.is_empty() && !module.required_providers.contains_key(*name),
            );
        for (name, span, is_declared) in declared.chain(undeclared.map(|(name, span)| (name, span, false))) {
            let source = module.provider_source(name);
            match names.get(&source) {
                Some(&first) => {
                    let span = span.unwrap_or(module.required_providers[first].span);
                    let detail = format!("\"{name}\" and \"{first}\" both name {}. Use one name.", source.short());
                    self.found.push(Diagnostic::warning("Duplicate required provider").at(span).detail(detail));
                }
                None if is_declared => _ = names.insert(source, name),
                None => {}
            }
        }
    }

    /// Checks the default configurations that this module hands to those that it calls.
    fn passed_on(&mut self, own_call: Option<&ModuleCall>) {
        let passed = self.module.calls.values().flat_map(|call| &call.providers).map(|passed| &passed.outer);
        for outer in passed.filter(|outer| outer.local.alias.is_none()) {
            let local = &outer.local;
            if self.module.providers.contains_key(local) || own_call.is_some_and(|call| call.passes(local)) {
                continue;
            }
            if !self.module.requires(local) {
                self.undefined(local, outer.span, "This module");
            } else if let Some(call) = own_call {
                let detail = format!("The module passes on \"{local}\", which is not in this call's `providers`.");
                self.found.push(Diagnostic::warning(NOT_PASSED).at(call.span).detail(detail));
            }
        }
    }

    fn undefined(&mut self, local: &LocalProvider, span: Span, subject: &str) {
        let assumed = self.module.provider_source(&local.name).short();
        let detail = format!("{subject} does not declare \"{local}\", which is taken to mean {assumed}.");
        let help = "Name it in that module's required_providers, with any alias under configuration_aliases.";
        self.found.push(Diagnostic::warning(UNDEFINED).at(span).detail(detail).help(help));
    }

    fn own_blocks(&mut self, restriction: Option<Span>) {
        let (empty, real): (Vec<_>, Vec<_>) = self.module.providers.values().partition(|block| block.is_empty());
        self.found.extend(empty.into_iter().map(|block| {
            Diagnostic::warning("Redundant empty provider block")
                .at(block.span)
                .detail("A module says what it expects in required_providers, with aliases in configuration_aliases.")
        }));
        self.found.extend(restriction.zip(real.first()).map(|(span, block)| {
            Diagnostic::error("Module is incompatible with count, for_each, and depends_on")
                .at(span)
                .detail(format!("{} configures a provider itself, at {}.", self.node.path, block.span))
                .help("Move the provider block to the root module, and pass it down with `providers`.")
        }));
    }

    fn received(&mut self, parent: &Module, call: &ModuleCall) {
        let path = &self.node.path;
        for passed in &call.providers {
            let (inner, outer, span) = (&passed.inner, &passed.outer, passed.inner_span);
            if self.module.configures(inner) {
                let detail = format!("{path} has its own provider block for \"{inner}\", so none can be passed.");
                self.found.push(Diagnostic::error("Cannot override provider configuration").at(span).detail(detail));
            } else if !self.module.requires(inner) && !self.module.providers.contains_key(inner) {
                self.undefined(inner, span, "The called module");
            }
            let (given, wanted) = (parent.provider_source(&outer.local.name), self.module.provider_source(&inner.name));
            if given != wanted {
                let (given, wanted) = (given.short(), wanted.short());
                self.found.push(
                    Diagnostic::error("Provider type mismatch")
                        .at(span)
                        .detail(format!("\"{}\" is {given} here, but \"{inner}\" is {wanted} in {path}.", outer.local))
                        .help("Give the provider the same source in the required_providers of both modules."),
                );
            }
        }
    }

    fn expected_aliases(&mut self, call: &ModuleCall) {
        for (name, required) in &self.module.required_providers {
            for alias in &required.configuration_aliases {
                let local = LocalProvider { name: name.clone(), alias: Some(alias.clone()) };
                if !call.passes(&local) && !self.module.configures(&local) {
                    let detail =
                        format!("The module expects \"{local}\". Pass it with `providers = {{ {local} = ... }}`.");
                    self.found.push(Diagnostic::error(NOT_PASSED).at(call.span).detail(detail));
                }
            }
        }
    }
}
