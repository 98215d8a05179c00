//! Decodes the parts of the language that test files share with modules.

use terrane_addr::LocalProvider;
use terrane_diagnostics::Diagnostics;
use terrane_syntax::{Block, Expr, Traversal};
use terrane_value::Str;

use super::Decoder;
use crate::{Condition, Content, Module, ProviderRef};

/// Gathers declarations into a module, and mistakes into diagnostics.
#[derive(Default)]
pub struct Parts(Decoder);

impl Parts {
    /// Takes a block that a module may have, with the labels that it needs there.
    pub fn declare(&mut self, block: Block) {
        self.0.block(block);
    }

    pub fn module(&mut self) -> &mut Module {
        &mut self.0.module
    }

    pub fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.0.diagnostics
    }

    pub fn name(&mut self, block: &Block, summary: &str) -> Str {
        self.0.name(block, 0, summary)
    }

    pub fn flag(&mut self, content: &Content, name: &str) -> Option<bool> {
        self.0.flag(content, name)
    }

    pub fn text(&mut self, content: &Content, name: &str) -> Option<Str> {
        self.0.text(content, name)
    }

    pub fn traversal(&mut self, expr: &Expr) -> Option<Traversal> {
        self.0.traversal(expr)
    }

    pub fn traversals(&mut self, list: &Expr) -> Vec<Traversal> {
        self.0.list(list).iter().filter_map(|expr| self.0.traversal(expr)).collect()
    }

    pub fn conditions(&mut self, content: &mut Content, kind: &str) -> Vec<Condition> {
        self.0.conditions(content, kind)
    }

    /// The inner and the outer name of each entry of a `providers` argument.
    pub fn passed(&mut self, expr: &Expr) -> Vec<(LocalProvider, ProviderRef)> {
        self.0.passed(expr).into_iter().map(|passed| (passed.inner, passed.outer)).collect()
    }
}
