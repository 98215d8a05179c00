//! Puts a test file's providers into the module that a run uses.

use std::collections::BTreeSet;
use std::sync::Arc;

use terrane_addr::{LocalProvider, ModulePath, ProviderConfigAddr};
use terrane_config::{Config, Map, ProviderBlock};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_syntax::{Body, Expr, ExprKind, Item};

use crate::file::{Mock, Override};
use crate::variables::{FileScope, first_name};
use crate::{Run, TestFile};

/// The module's name for each configuration that the run gives it, with the file's block.
pub(crate) fn passed<'a>(
    file: &'a TestFile,
    run: &'a Run,
    diagnostics: &mut Diagnostics,
) -> Vec<(&'a LocalProvider, &'a ProviderBlock)> {
    if run.providers.is_empty() {
        return file.providers.iter().collect();
    }
    let blocks = run.providers.iter().filter_map(|(inner, outer)| {
        let block = file.providers.get(&outer.local).ok_or_else(|| {
            Diagnostic::error(format!("Missing provider definition for {}", outer.local))
                .at(outer.span)
                .detail("This file has no provider or mock_provider block of that name.")
        });
        Some((inner, diagnostics.take(block)?))
    });
    blocks.collect()
}

/// The configuration to run, and which of its providers are mocks.
pub(crate) fn configure<'a>(
    (base, state): (&Config, &State),
    (file, run): (&'a TestFile, &'a Run),
    scope: &FileScope,
    diagnostics: &mut Diagnostics,
) -> (Config, Map<ProviderConfigAddr, &'a Mock>) {
    let (mut config, mut mocks) = (base.clone(), Map::default());
    // Another module may have left mocked objects in the state, and no real provider must be asked to destroy them.
    let stored = state.resources.values().map(|resource| resource.provider.source.clone());
    let needed = BTreeSet::from_iter(base.provider_requirements().into_iter().map(|need| need.source).chain(stored));
    for (local, declared) in passed(file, run, diagnostics) {
        let source = base.root().module.provider_source(&local.name);
        // One that this module has no use for may refer to runs that are still to come.
        if !needed.contains(&source) {
            continue;
        }
        let mut block = ProviderBlock { local: local.clone(), ..declared.clone() };
        settle_body(&mut block.body, scope, diagnostics);
        block.for_each.iter_mut().for_each(|expr| settle(expr, scope, diagnostics));
        Arc::make_mut(&mut config.modules[0].module).providers.insert(local.clone(), block);
        let addr = ProviderConfigAddr { module: ModulePath::default(), source, alias: local.alias.clone() };
        mocks.extend(file.mocks.get(&declared.local).map(|mock| (addr, mock)));
    }
    (config, mocks)
}

fn settle_body(body: &mut Body, scope: &FileScope, diagnostics: &mut Diagnostics) {
    for item in &mut body.items {
        match item {
            Item::Attribute(attribute) => settle(&mut attribute.expr, scope, diagnostics),
            Item::Property(property) => settle(&mut property.value, scope, diagnostics),
            Item::Block(block) => settle_body(&mut block.body, scope, diagnostics),
        }
    }
}

/// Replaces an expression by its value if the file has all that it refers to. Any other is left for the module to
/// evaluate, as OpenTofu does with them all.
fn settle(expr: &mut Expr, scope: &FileScope, diagnostics: &mut Diagnostics) {
    match &mut expr.kind {
        ExprKind::Tuple(elements) => elements.iter_mut().for_each(|element| settle(element, scope, diagnostics)),
        ExprKind::Object(items) => items.iter_mut().for_each(|item| {
            settle(&mut item.key, scope, diagnostics);
            settle(&mut item.value, scope, diagnostics);
        }),
        _ => {
            let mut in_file = None;
            expr.for_each_traversal(&mut |used| {
                let is_set = || first_name(used).is_some_and(|name| scope.variable(name, None).is_some());
                in_file = Some(in_file != Some(false) && (used.root == "run" || (used.root == "var" && is_set())));
            });
            if let Some(value) = (in_file == Some(true)).then(|| diagnostics.take(scope.eval(expr))).flatten() {
                expr.kind = ExprKind::Literal(value);
            }
        }
    }
}

/// A warning if none of `configs` has what an override names.
pub(crate) fn stray_override(found: &Override, configs: &[&Config]) -> Option<Diagnostic> {
    let has_target = |config: &&Config| {
        let module = config.find(&found.target.module().path()).map(|id| &config.modules[id].module);
        module.is_some_and(|module| found.target.resource().is_none_or(|name| module.resources.contains_key(name)))
    };
    (!configs.iter().any(has_target)).then(|| {
        Diagnostic::warning("Invalid override target")
            .at(found.target_span)
            .detail(format!("The configuration has no {}, so this overrides nothing.", found.target))
    })
}
