//! Decodes `module` blocks.

use terrane_addr::LocalProvider;
use terrane_syntax::{Block, Expr};

use super::Decoder;
use crate::content::duplicate;
use crate::{Map, ModuleCall, PassedProvider, Shape};

const CALL: Shape = Shape {
    required: &["source"],
    optional: &["version", "count", "for_each", "depends_on", "providers", "ignore_nested_deprecations"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[]), ("provider", &["type"])],
};

impl Decoder {
    pub(super) fn call(&mut self, block: Block) {
        let name = self.name(&block, 0, "Invalid module instance name");
        let mut content = self.partial(block.body, &CALL);
        let enabled = self.single(&mut content, "lifecycle").and_then(|lifecycle| {
            self.exact(lifecycle.body, &Shape { optional: &["enabled"], ..Shape::EMPTY }).take("enabled")
        });
        let providers = content.get("providers").map(|attribute| self.passed(&attribute.expr)).unwrap_or_default();
        let Some(source) = content.take_expr("source") else { return };
        let call = ModuleCall {
            name: name.clone(),
            span: block.header,
            source,
            version: content.take_expr("version"),
            repetition: self.repetition(&mut content, enabled),
            depends_on: self.depends_on(&content),
            providers,
            ignore_nested_deprecations: self.flag(&content, "ignore_nested_deprecations").unwrap_or(false),
            arguments: (self.remainder(content, "module").into_attributes(&mut self.diagnostics).into_iter())
                .map(|attribute| (attribute.name.clone(), attribute))
                .collect(),
        };
        self.declare(|m| &mut m.calls, (name, call), |call| call.span, |_| "Duplicate module call".into());
    }

    pub(super) fn passed(&mut self, expr: &Expr) -> Vec<PassedProvider> {
        let mut passed = Map::<LocalProvider, PassedProvider>::default();
        let Some(items) = expr.as_map() else {
            self.error("Invalid expression", expr.span, "This must be written out, as in `{ aws = aws.west }`.");
            return Vec::new();
        };
        for item in items {
            let key = item.key_traversal().filter(|_| item.bare_key).map(|traversal| Expr {
                kind: terrane_syntax::ExprKind::Traversal(traversal.into_owned()),
                span: item.key.span,
            });
            let (inner, outer) = (self.provider_ref(key.as_ref().unwrap_or(&item.key)), self.provider_ref(&item.value));
            let (Some(inner), Some(outer)) = (inner, outer) else { continue };
            if inner.key.is_some() {
                let detail = "The module's own name for a provider configuration takes no instance key.";
                self.error("Invalid provider configuration reference", inner.span, detail);
            } else if let Some(first) = passed.get(&inner.local) {
                let what = format!("\"{}\"", inner.local);
                self.diagnostics.push(duplicate("Duplicate provider address", &what, outer.span, first.inner_span));
            } else {
                passed
                    .insert(inner.local.clone(), PassedProvider { inner: inner.local, inner_span: inner.span, outer });
            }
        }
        passed.into_values().collect()
    }
}
