//! Decodes one directory's files into a [`Module`].

mod action;
mod call;
mod lifecycle;
mod meta;
mod overrides;
mod parts;
mod provider;
mod provisioner;
mod query;
mod refactoring;
mod resource;
mod settings;
mod statics;
mod values;

pub use parts::Parts;
pub(crate) use resource::{implied_provider, implied_ref};

use std::hash::Hash;
use std::path::Path;

use indexmap::map::Entry;
use terrane_addr::Mode;
use terrane_diagnostics::{Diagnostic, Diagnostics, SourceId, Span};
use terrane_syntax::{Block, Body};
use terrane_value::Str;

use crate::content::duplicate;
use crate::sources::select;
use crate::{Content, Files, Map, Module, Shape, clean, parse_by_name, read_source};

const NAME: &[&str] = &["name"];
const TYPE_AND_NAME: &[&str] = &["type", "name"];

const FILE: Shape = Shape {
    blocks: &[
        ("terraform", &[]),
        ("required_providers", &[]),
        ("provider", NAME),
        ("variable", NAME),
        ("locals", &[]),
        ("output", NAME),
        ("module", NAME),
        ("resource", TYPE_AND_NAME),
        ("data", TYPE_AND_NAME),
        ("ephemeral", TYPE_AND_NAME),
        ("action", TYPE_AND_NAME),
        ("moved", &[]),
        ("removed", &[]),
        ("import", &[]),
        ("check", NAME),
    ],
    ..Shape::EMPTY
};

impl Module {
    /// Loads the files of one directory, and none of the modules that they call.
    pub fn load(files: &dyn Files, dir: &Path) -> (Module, Diagnostics) {
        match files.list(dir) {
            Ok(names) => Module::load_listed(files, dir, &names),
            Err(error) => {
                let detail = format!("Cannot read {}: {error}.", dir.display());
                (Module::default(), Diagnostic::error("Failed to read module directory").detail(detail).into())
            }
        }
    }

    pub(crate) fn load_listed(files: &dyn Files, dir: &Path, names: &[String]) -> (Module, Diagnostics) {
        let mut decoder = Decoder::default();
        let (mut blocks, mut overrides) = (Vec::new(), Vec::new());
        for file in select(names) {
            decoder.module.file_count += 1;
            let Some((source, found)) = decoder.file(files, &dir.join(file.name), &FILE) else { continue };
            decoder.module.sources.push(source);
            if file.is_override { overrides.push(found) } else { blocks.extend(found) }
        }
        let late = decoder.merge_overrides(&mut blocks, overrides);
        for block in blocks {
            decoder.block(block);
        }
        for file in late {
            decoder.override_module(file);
        }
        decoder.check_duplicate_imports();
        decoder.check_language_version();
        (decoder.module, decoder.diagnostics)
    }
}

#[derive(Default)]
struct Decoder {
    module: Module,
    diagnostics: Diagnostics,
    required_providers_block: Option<Span>,
    /// The last override of each variable that has any.
    overridden_variables: Map<Str, Span>,
}

impl Decoder {
    fn file(&mut self, files: &dyn Files, path: &Path, shape: &Shape) -> Option<(SourceId, Vec<Block>)> {
        let source = self.diagnostics.take(read_source(files, &clean(path)))?;
        let (body, diagnostics) = parse_by_name(source);
        self.diagnostics.extend(diagnostics);
        Some((source, self.exact(body, shape).blocks))
    }

    fn block(&mut self, block: Block) {
        match block.kind.as_str() {
            "terraform" => self.settings(block),
            "provider" => self.provider(block),
            "variable" => self.variable(block),
            "locals" => self.locals(block),
            "output" => self.output(block),
            "module" => self.call(block),
            "resource" => _ = self.resource(block, Mode::Managed, None),
            "data" => _ = self.resource(block, Mode::Data, None),
            "ephemeral" => _ = self.resource(block, Mode::Ephemeral, None),
            "moved" => self.moved(block),
            "removed" => self.removed(block),
            "import" => self.import(block),
            "check" => self.check(block),
            "action" => self.action(block),
            _ => self.error("Invalid required_providers block", block.header, "This belongs in a terraform block."),
        }
    }

    fn error(&mut self, summary: impl Into<String>, span: Span, detail: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(summary).at(span).detail(detail));
    }

    fn warn(&mut self, summary: &str, span: Span, detail: impl Into<String>) {
        self.diagnostics.push(Diagnostic::warning(summary).at(span).detail(detail));
    }

    fn exact(&mut self, body: Body, shape: &Shape) -> Content {
        Content::exact(body, shape, &mut self.diagnostics)
    }

    fn partial(&mut self, body: Body, shape: &Shape) -> Content {
        Content::partial(body, shape, &mut self.diagnostics)
    }

    /// The text of a label that must be an identifier.
    fn name(&mut self, block: &Block, index: usize, summary: &str) -> Str {
        let label = &block.labels[index];
        if !terrane_syntax::is_identifier(&label.text) {
            self.error(summary, label.span, NAME_RULE);
        }
        label.text.clone()
    }

    /// Adds a declaration to the map that `place` picks, unless its name is taken.
    fn declare<K: Hash + Eq + std::fmt::Display, V>(
        &mut self,
        place: fn(&mut Module) -> &mut Map<K, V>,
        (key, value): (K, V),
        span_of: fn(&V) -> Span,
        summary: impl FnOnce(&K) -> String,
    ) {
        match place(&mut self.module).entry(key) {
            Entry::Vacant(entry) => _ = entry.insert(value),
            Entry::Occupied(entry) => {
                let (key, first) = (entry.key(), span_of(entry.get()));
                self.diagnostics.push(duplicate(&summary(key), &format!("\"{key}\""), span_of(&value), first));
            }
        }
    }
}

const NAME_RULE: &str = "A name starts with a letter or `_`, and goes on with letters, digits, `_` and `-`.";
