//! Decodes `provider` blocks, references to them, and the entries of `required_providers`.

use terrane_addr::{LocalProvider, ProviderSource};
use terrane_diagnostics::Span;
use terrane_eval::eval_constant;
use terrane_syntax::{Attribute, Block, Expr, ObjectItem};
use terrane_value::{Str, Value};

use super::statics::keyed_steps;
use super::{Decoder, NAME_RULE};
use crate::{Constraints, KeyedStep, ProviderBlock, ProviderRef, RequiredProvider, Shape};

const PROVIDER: Shape = Shape {
    required: &[],
    optional: &["alias", "version", "for_each", "count", "depends_on", "source"],
    blocks: &[("_", &[]), ("lifecycle", &[]), ("locals", &[])],
};

const INVALID_ENTRY: &str = "Invalid required_providers object";

impl Decoder {
    pub(super) fn provider(&mut self, block: Block) {
        let name = block.labels[0].text.clone();
        if !self.check_local_name(&name, block.header) {
            return;
        }
        let mut content = self.partial(block.body, &PROVIDER);
        let alias = self.text(&content, "alias");
        if alias.as_ref().is_some_and(|alias| !terrane_syntax::is_identifier(alias)) {
            self.error("Invalid provider configuration alias", block.header, NAME_RULE);
        }
        for attribute in ["count", "depends_on", "source"].into_iter().filter_map(|name| content.get(name)) {
            let detail = format!("The language keeps the name \"{}\" for itself in provider blocks.", attribute.name);
            self.error("Reserved argument name in provider block", attribute.name_span, detail);
        }
        let version = content.take_expr("version").and_then(|expr| {
            let summary = "Version constraints inside provider configuration blocks are deprecated";
            self.warn(summary, expr.span, "Move the constraint to required_providers, in the terraform block.");
            self.constraints(&expr)
        });
        let for_each = content.take_expr("for_each");
        if let (Some(expr), None) = (&for_each, &alias) {
            let detail = "A default provider configuration has exactly one instance. Give this one an alias.";
            self.error("Alias required when using \"for_each\"", expr.span, detail);
        }
        let local = LocalProvider { name, alias };
        let body = self.remainder(content, "provider");
        let provider = ProviderBlock { local: local.clone(), span: block.header, body, for_each, version };
        self.declare(
            |m| &mut m.providers,
            (local, provider),
            |p| p.span,
            |_| "Duplicate provider configuration".into(),
        );
    }

    pub(super) fn check_local_name(&mut self, name: &str, span: Span) -> bool {
        let allowed = |c: char| c.is_alphanumeric() && !c.is_uppercase();
        let valid = name.split('-').all(|word| !word.is_empty() && word.chars().all(allowed));
        if !valid {
            let detail = format!("\"{name}\" may hold only lowercase letters, digits and single inner dashes.");
            self.error("Invalid provider local name", span, detail);
        }
        valid
    }

    pub(super) fn provider_ref(&mut self, expr: &Expr) -> Option<ProviderRef> {
        use KeyedStep::{Attr, Index};
        let bare = self.without_quotes(expr, "references");
        let (name, alias, key) = match keyed_steps(&bare).as_deref() {
            Some([Attr(name)]) => (name.clone(), None, None),
            Some([Attr(name), Attr(alias)]) => (name.clone(), Some(alias.clone()), None),
            Some([Attr(name), Attr(alias), Index(key)]) => (name.clone(), Some(alias.clone()), Some(key.clone())),
            _ => {
                let detail = "Write a provider's local name and perhaps an alias, as in aws or aws.west.";
                self.error("Invalid provider configuration reference", expr.span, detail);
                return None;
            }
        };
        let valid = self.check_local_name(&name, expr.span);
        valid.then_some(ProviderRef { local: LocalProvider { name, alias }, key, span: expr.span })
    }

    pub(super) fn required_providers(&mut self, block: Block) {
        for attribute in block.body.into_attributes(&mut self.diagnostics) {
            if let Some(required) = self.required_provider(&attribute) {
                self.module.required_providers.insert(attribute.name, required);
            }
        }
    }

    fn required_provider(&mut self, Attribute { name, expr, .. }: &Attribute) -> Option<RequiredProvider> {
        let mut required = RequiredProvider {
            source: ProviderSource::implied(name),
            names_host: false,
            span: expr.span,
            configuration_aliases: Vec::new(),
            version: Constraints::default(),
        };
        let mut has_source = false;
        match expr.as_map() {
            Some(items) => {
                for item in items {
                    has_source |= self.requirement_item(name, item, &mut required)? == "source";
                }
            }
            // Before Terraform 0.13 an entry was a version constraint alone.
            None if eval_constant(expr).is_ok_and(|value| value.ty().is_primitive()) => {
                required.version = self.constraints(expr)?;
            }
            None => {
                self.error(INVALID_ENTRY, expr.span, "Write `{ source = \"namespace/name\", version = \"...\" }`.");
                return None;
            }
        }
        (has_source || self.check_local_name(&name.to_lowercase(), expr.span)).then_some(required)
    }

    /// Returns the item's key.
    fn requirement_item(&mut self, name: &str, item: &ObjectItem, required: &mut RequiredProvider) -> Option<Str> {
        let key = Str::from(self.constant(&item.key)?.as_str().unwrap_or_default());
        let span = item.value.span;
        let text = || eval_constant(&item.value).ok().filter(|value: &Value| value.as_str().is_some());
        match (key.as_str(), text()) {
            ("configuration_aliases", _) => required.configuration_aliases = self.aliases(name, &item.value),
            ("version", Some(value)) => {
                required.version = self.diagnostics.take(Constraints::from_value(&value, span))?
            }
            ("version", None) => self.error("Invalid version constraint", span, "This must be a constant string."),
            ("source", Some(value)) => {
                let source = ProviderSource::parse(value.as_str()?).map_err(|error| error.at(span));
                required.source = self.diagnostics.take(source)?;
                required.names_host = value.as_str()?.split('/').count() == 3;
            }
            ("source", None) => self.error("Invalid source", span, "This must be a constant string."),
            _ => {
                let detail = "An entry has only source, version and configuration_aliases. A provider's own \
                              arguments go in a provider block.";
                self.error(INVALID_ENTRY, item.key.span, detail);
                return None;
            }
        }
        Some(key)
    }

    fn aliases(&mut self, name: &str, list: &Expr) -> Vec<Str> {
        let mut aliases = Vec::new();
        for expr in self.list(list) {
            match keyed_steps(expr).as_deref() {
                None => self.not_static(expr),
                Some([KeyedStep::Attr(local)]) if local == name => {}
                Some([KeyedStep::Attr(local), KeyedStep::Attr(alias)]) if local == name => aliases.push(alias.clone()),
                Some(_) => {
                    self.error("Invalid configuration_aliases value", list.span, format!("Write each as {name}.ALIAS."))
                }
            }
        }
        aliases
    }
}
