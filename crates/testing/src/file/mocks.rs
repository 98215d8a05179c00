//! Decodes `mock_provider` blocks, the files that they name, and overrides.

use std::path::{Path, PathBuf};

use terrane_addr::{Mode, Target};
use terrane_config::{Content, Map, Shape, clean};
use terrane_diagnostics::Span;
use terrane_syntax::{Block, Body};

use super::{Decoder, Mock, Override, Values};

const TYPE: &[&str] = &["type"];

const MOCK_DATA: Shape = Shape {
    blocks: &[("mock_resource", TYPE), ("mock_data", TYPE), ("override_resource", &[]), ("override_data", &[])],
    ..Shape::EMPTY
};

const MOCK: Shape = Shape { optional: &["source", "override_during"], ..MOCK_DATA };

const DURING: &str = "override_during";

impl Decoder<'_> {
    /// Leaves in the block only what a `provider` block has too.
    pub(super) fn mock(&mut self, block: &mut Block) -> Mock {
        let own = block.body.items.extract_if(.., |item| item.name() != "alias" && item.name() != "for_each");
        let items = own.collect();
        let mut content = self.exact(Body { items, span: block.body.span }, &MOCK);
        let mut mock = Mock { during_plan: self.timing(&content), ..Mock::default() };
        let source = self.parts.text(&content, "source").zip(content.get("source"));
        for path in source.map(|(path, given)| self.mock_files(Path::new(&*path), given.expr.span)).unwrap_or_default()
        {
            let Some(body) = self.read(&path) else { continue };
            let mut content = self.exact(body, &MOCK_DATA);
            self.mock_data(&mut content, &mut mock);
        }
        self.mock_data(&mut content, &mut mock);
        mock
    }

    fn mock_files(&mut self, source: &Path, span: Span) -> Vec<PathBuf> {
        let is_mock_file = |name: &str| name.ends_with(".tfmock.hcl") || name.ends_with(".tfmock.json");
        match self.files.list(source) {
            Ok(mut names) => {
                names.sort();
                let names = names.iter().filter(|name| is_mock_file(name) && !name.starts_with('.'));
                names.map(|name| clean(&source.join(name))).collect()
            }
            Err(_) if is_mock_file(&source.to_string_lossy()) => vec![clean(source)],
            Err(error) => {
                let detail = format!("Cannot read {}: {error}.", source.display());
                self.error("Failed to read mock data directory", span, detail);
                Vec::new()
            }
        }
    }

    /// What is added later wins.
    fn mock_data(&mut self, content: &mut Content, mock: &mut Mock) {
        for (kind, mode) in [("mock_resource", Mode::Managed), ("mock_data", Mode::Data)] {
            let mut seen = Map::default();
            for block in content.take_blocks(kind) {
                let type_name = block.labels[0].text.clone();
                if let Some(first) = seen.insert(type_name.clone(), block.header) {
                    self.duplicate(&format!("Duplicate {kind} block"), block.header, first);
                }
                let mut content = self.exact(block.body, &Shape { optional: &["defaults", DURING], ..Shape::EMPTY });
                mock.defaults.insert((mode, type_name), self.values(&mut content, "defaults", block.header));
            }
        }
        mock.overrides.extend(self.overrides(content));
    }

    pub(super) fn overrides(&mut self, content: &mut Content) -> Vec<Override> {
        let (mut overrides, mut seen) = (Vec::new(), Map::default());
        for block in content.blocks.extract_if(.., |block| block.kind.starts_with("override_")) {
            let (kind, span) = (block.kind.clone(), block.header);
            let Some(found) = self.one_override(block) else { continue };
            if let Some(first) = seen.insert(found.target.clone(), span) {
                self.duplicate(&format!("Duplicate {kind} block"), span, first);
            }
            overrides.push(found);
        }
        overrides
    }

    fn one_override(&mut self, block: Block) -> Option<Override> {
        let (mode, noun, argument) = match block.kind.as_str() {
            "override_resource" => (Some(Mode::Managed), "a resource", "values"),
            "override_data" => (Some(Mode::Data), "a data source", "values"),
            _ => (None, "a module", "outputs"),
        };
        let mut content = self.exact(block.body, &Shape { optional: &["target", argument, DURING], ..Shape::EMPTY });
        let values = self.values(&mut content, argument, block.header);
        let Some(expr) = content.take_expr("target") else {
            self.error("Missing target attribute", block.header, format!("Set target to the address of {noun}."));
            return None;
        };
        let reference = self.parts.traversal(&expr)?;
        let target = self.parts.diagnostics().take(Target::from_traversal(&reference))?;
        if target.resource().map(|resource| resource.mode) != mode {
            self.error("Invalid override target", expr.span, format!("{} takes {noun}, not {target}.", block.kind));
        }
        Some(Override { target, target_span: expr.span, values })
    }

    fn values(&mut self, content: &mut Content, argument: &str, span: Span) -> Values {
        Values { expr: content.take_expr(argument), span, during_plan: self.timing(content) }
    }

    fn timing(&mut self, content: &Content) -> Option<bool> {
        self.choice(content, DURING, ["plan", "apply"], "Invalid override_during value")
    }
}
