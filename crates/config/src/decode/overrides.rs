//! Applies override files. A labelled block is merged into its base before either is decoded.

use rustc_hash::FxHashSet;
use terrane_diagnostics::Diagnostics;
use terrane_syntax::{Block, Body, Expr, Item};
use terrane_value::Str;

use super::Decoder;
use crate::{Local, Map};

/// A block's type, its labels and, for a provider, its alias.
type Identity = Vec<Str>;

fn identity(block: &Block) -> Identity {
    let alias = argument(&block.body, "alias").filter(|_| block.kind == "provider");
    let alias = alias.and_then(|expr| terrane_eval::eval_constant(expr).ok()?.as_str().map(Str::from));
    [block.kind.clone()].into_iter().chain(block.labels.iter().map(|label| label.text.clone())).chain(alias).collect()
}

fn argument<'b>(body: &'b Body, name: &str) -> Option<&'b Expr> {
    body.items.iter().filter(|item| item.name() == name).find_map(value_of)
}

fn value_of(item: &Item) -> Option<&Expr> {
    match item {
        Item::Attribute(attribute) => Some(&attribute.expr),
        Item::Property(property) => Some(&property.value),
        Item::Block(_) => None,
    }
}

/// A `dynamic` block stands for the type of block that it makes.
fn replaced_name(item: &Item) -> &Str {
    match item {
        Item::Block(block) if block.kind == "dynamic" => block.labels.first().map_or(&block.kind, |label| &label.text),
        _ => item.name(),
    }
}

/// Turns the JSON properties that merging has to look inside into blocks.
fn expose_blocks(body: &mut Body, diagnostics: &mut Diagnostics) {
    for item in std::mem::take(&mut body.items) {
        match (&item, item.name().as_str()) {
            (Item::Property(property), name @ ("lifecycle" | "_" | "dynamic")) => {
                let blocks = property.to_blocks(usize::from(name == "dynamic"), diagnostics);
                body.items.extend(blocks.into_iter().map(Item::Block));
            }
            _ => body.items.push(item),
        }
    }
}

impl Decoder {
    /// Returns each file's `terraform` and `locals` blocks, for [`Decoder::override_module`].
    pub(super) fn merge_overrides(&mut self, blocks: &mut Vec<Block>, files: Vec<Vec<Block>>) -> Vec<Vec<Block>> {
        if files.is_empty() {
            return files;
        }
        let mut bases = Map::from_iter(blocks.iter().enumerate().map(|(index, block)| (identity(block), index)));
        let mut late = Vec::new();
        for mut file in files {
            for block in file.extract_if(.., |block| !matches!(block.kind.as_str(), "terraform" | "locals")) {
                let identity = identity(&block);
                match bases.get(&identity) {
                    Some(&index) if !block.labels.is_empty() && block.kind != "check" => {
                        self.merge_block(&mut blocks[index], block);
                    }
                    // A default provider configuration exists even when no block declares it.
                    None if block.kind == "provider" && identity.len() == 2 => {
                        bases.insert(identity, blocks.len());
                        blocks.push(block);
                    }
                    _ => self.nothing_to_override(&block),
                }
            }
            late.push(file);
        }
        late
    }

    fn nothing_to_override(&mut self, block: &Block) {
        let summary = match block.kind.as_str() {
            "provider" => "Missing base provider configuration for override",
            "variable" => "Missing base variable declaration to override",
            "output" => "Missing base output definition to override",
            "module" => "Missing module call to override",
            "resource" | "ephemeral" | "action" => "Missing resource to override",
            "data" => "Missing data resource to override",
            "check" => return self.error("Can't override check blocks", block.header, ORDINARY_ONLY),
            kind => return self.error(format!("Cannot override '{kind}' blocks"), block.header, ORDINARY_ONLY),
        };
        self.error(summary, block.header, NO_BASE);
    }

    fn merge_block(&mut self, base: &mut Block, mut block: Block) {
        if block.kind == "variable" {
            self.overridden_variables.insert(block.labels[0].text.clone(), block.header);
        }
        if let Some(first) = argument(&block.body, "depends_on").and_then(|expr| expr.as_list()?.first()) {
            self.error("Unsupported override", first.span, "depends_on can be set only in the base block.");
        }
        self.refuse_conditions(&mut block.body, &block.kind);
        self.merge_body(&mut base.body, block.body, &block.kind);
    }

    fn refuse_conditions(&mut self, body: &mut Body, owner: &str) {
        let kinds: &[&str] = match owner {
            "variable" => &["validation"],
            "output" | "lifecycle" => &["precondition", "postcondition"],
            _ => return,
        };
        for item in body.items.extract_if(.., |item| kinds.contains(&item.name().as_str())) {
            self.error(format!("Can't override {} blocks", item.name()), item.name_span(), ORDINARY_ONLY);
        }
    }

    /// The peers pass over this argument in an override, so honouring it would replace objects that they keep.
    fn drop_triggers(&mut self, block: &mut Block) {
        let is_trigger = |item: &mut Item| block.kind == "lifecycle" && item.name() == "replace_triggered_by";
        for item in block.body.items.extract_if(.., is_trigger) {
            self.warn("Override has no effect", item.name_span(), "Set replace_triggered_by in the base block.");
        }
    }

    /// An argument replaces that argument, and a block replaces all blocks of its type, but for `lifecycle` and `_`.
    fn merge_body(&mut self, base: &mut Body, mut body: Body, owner: &str) {
        expose_blocks(base, &mut self.diagnostics);
        expose_blocks(&mut body, &mut self.diagnostics);
        let mut replacements = Vec::new();
        for item in body.items {
            match item {
                Item::Block(mut block) if owner != "_" && (block.kind == "lifecycle" || block.kind == "_") => {
                    self.refuse_conditions(&mut block.body, &block.kind);
                    self.drop_triggers(&mut block);
                    match base.items.iter_mut().find(|item| *item.name() == block.kind) {
                        Some(Item::Block(inner)) => self.merge_body(&mut inner.body, block.body, &block.kind),
                        _ => base.items.push(Item::Block(block)),
                    }
                }
                item if changes_nothing(&item, owner) => {}
                item => replacements.push(item),
            }
        }
        let replaced = FxHashSet::from_iter(replacements.iter().map(replaced_name));
        base.items.retain(|item| !replaced.contains(replaced_name(item)));
        base.items.extend(replacements);
    }

    pub(super) fn override_module(&mut self, blocks: Vec<Block>) {
        let (locals, settings): (Vec<_>, _) = blocks.into_iter().partition(|block| block.kind == "locals");
        self.override_settings(settings);
        for block in locals {
            for attribute in block.body.into_attributes(&mut self.diagnostics) {
                match self.module.locals.get_mut(&attribute.name) {
                    Some(local) => *local = Local { name: attribute.name, span: attribute.span, expr: attribute.expr },
                    None => self.error("Missing base local value definition to override", attribute.span, NO_BASE),
                }
            }
        }
    }
}

/// The peers read these meta-arguments as not set when they are empty.
fn changes_nothing(item: &Item, owner: &str) -> bool {
    let Some(expr) = value_of(item) else { return false };
    match (owner, item.name().as_str()) {
        (_, "depends_on") | ("lifecycle", "ignore_changes") => expr.as_list().is_some_and(<[_]>::is_empty),
        ("module", "providers") => expr.as_map().is_some_and(<[_]>::is_empty),
        _ => false,
    }
}

const NO_BASE: &str = "An override file changes what an ordinary file declares, and none declares this.";
const ORDINARY_ONLY: &str = "Blocks of this type cannot be in an override file. Move it to an ordinary one.";
