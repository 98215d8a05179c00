//! Decodes `terraform` blocks.

use terrane_diagnostics::Diagnostic;
use terrane_syntax::Block;

use super::Decoder;
use crate::content::duplicate;
use crate::{Backend, Content, LANGUAGE_VERSION, Shape};

const SETTINGS: Shape = Shape {
    required: &[],
    optional: &["required_version", "experiments", "language"],
    blocks: &[
        ("backend", &["type"]),
        ("cloud", &[]),
        ("required_providers", &[]),
        ("provider_meta", &["provider"]),
        ("encryption", &[]),
    ],
};

impl Decoder {
    pub(super) fn settings(&mut self, block: Block) {
        let content = self.exact(block.body, &SETTINGS);
        self.language(&content);
        for block in content.blocks {
            match block.kind.as_str() {
                "required_providers" => match self.required_providers_block {
                    Some(first) => {
                        let summary = "Duplicate required providers configuration";
                        self.diagnostics.push(duplicate(summary, "A required_providers block", block.header, first));
                    }
                    None => {
                        self.required_providers_block = Some(block.header);
                        self.required_providers(block);
                    }
                },
                "provider_meta" => self.provider_meta(block),
                "encryption" => match self.module.encryption.first() {
                    Some(first) => {
                        let summary = "Duplicate encryption configuration";
                        self.diagnostics.push(duplicate(summary, "An encryption block", block.header, first.header));
                    }
                    None => self.module.encryption.push(block),
                },
                _ => self.backend(block),
            }
        }
    }

    /// Applies the `terraform` blocks of one override file. Each kind of setting that they have replaces the earlier.
    pub(super) fn override_settings(&mut self, blocks: Vec<Block>) {
        let (backend, versions) = (self.module.backend.take(), std::mem::take(&mut self.module.required_versions));
        let encryption = std::mem::take(&mut self.module.encryption);
        for block in blocks {
            self.required_providers_block = None;
            self.settings(block);
        }
        self.module.backend = self.module.backend.take().or(backend);
        self.module.encryption.splice(..0, encryption);
        if self.module.required_versions.is_empty() {
            self.module.required_versions = versions;
        }
    }

    fn language(&mut self, content: &Content) {
        if let Some(attribute) = content.get("required_version")
            && let Some(constraints) = self.constraints(&attribute.expr)
        {
            self.module.required_versions.push((constraints, attribute.span));
        }
        if let Some(attribute) = content.get("experiments")
            && !self.list(&attribute.expr).is_empty()
        {
            let detail = "No experiments are offered. Optional object attributes, the commonest, need none now.";
            self.error("Module uses experimental features", attribute.name_span, detail);
        }
        if let Some(attribute) = content.get("language")
            && attribute.expr.as_keyword().as_deref() != Some("TF2021")
        {
            self.error("Unsupported language edition", attribute.expr.span, "The only edition is TF2021.");
        }
    }

    pub(super) fn check_language_version(&mut self) {
        if self.diagnostics.has_errors() {
            return;
        }
        let unmet =
            self.module.required_versions.iter().filter(|(wanted, _)| !wanted.allows_loosely(&LANGUAGE_VERSION));
        self.diagnostics.extend(unmet.map(|(wanted, span)| {
            Diagnostic::error("Unsupported Terraform Core version")
                .at(*span)
                .detail(format!("This module asks for {wanted}, and terrane implements {LANGUAGE_VERSION}."))
                .help("Widen the constraint if the module does not depend on that version.")
        }));
    }

    fn backend(&mut self, block: Block) {
        let kind = block.labels.first().map_or(block.kind, |label| label.text.clone());
        let Some(first) = &self.module.backend else {
            self.module.backend = Some(Backend { kind, span: block.header, body: block.body });
            return;
        };
        let conflict = "Conflicting 'cloud' and 'backend' configuration blocks are present";
        let (summary, span, other) = match (first.kind == "cloud", kind == "cloud") {
            (false, false) => ("Duplicate 'backend' configuration block", block.header, first.span),
            (true, true) => ("Duplicate HCP Terraform configurations", block.header, first.span),
            (true, false) => (conflict, block.header, first.span),
            (false, true) => (conflict, first.span, block.header),
        };
        self.diagnostics.push(duplicate(summary, "A place to keep the state", span, other));
    }

    fn provider_meta(&mut self, block: Block) {
        let name = block.labels[0].text.clone();
        self.check_local_name(&name, block.header);
        for attribute in block.body.just_attributes(&mut self.diagnostics) {
            self.constant(&attribute.expr);
        }
        let entry = (name, (block.body, block.header));
        self.declare(|m| &mut m.provider_metas, entry, |meta| meta.1, |_| "Duplicate provider_meta block".into());
    }
}
