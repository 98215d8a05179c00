//! Decodes `.tfquery.hcl` files, whose blocks join the root module for `query`.

use std::sync::Arc;

use terrane_addr::Mode;
use terrane_diagnostics::Diagnostics;
use terrane_syntax::Block;

use super::{Decoder, NAME, TYPE_AND_NAME};
use crate::sources::is_query_file;
use crate::{Config, Files, ListOptions, Resource, Shape};

const FILE: Shape = Shape {
    blocks: &[("list", TYPE_AND_NAME), ("provider", NAME), ("variable", NAME), ("locals", &[])],
    ..Shape::EMPTY
};

const LIST: Shape = Shape {
    required: &[],
    optional: &["provider", "count", "for_each", "include_resource", "limit"],
    blocks: &[("config", &[])],
};

impl Config {
    /// Adds the root directory's query files. Call it before anything else holds the root module.
    pub fn add_query_files(&mut self, files: &dyn Files) -> Diagnostics {
        let Some(node) = self.modules.first_mut() else { return Diagnostics::new() };
        let Some(root) = Arc::get_mut(&mut node.module) else { return Diagnostics::new() };
        // Loading the module has already reported a directory that cannot be read.
        let mut names = files.list(&node.dir).unwrap_or_default();
        names.retain(|name| is_query_file(name) && !name.starts_with('.'));
        names.sort();
        let mut decoder = Decoder { module: std::mem::take(root), ..Decoder::default() };
        for name in names {
            let Some((_, blocks)) = decoder.file(files, &node.dir.join(name), &FILE) else { continue };
            for block in blocks {
                if block.kind == "list" { decoder.list_block(block) } else { decoder.block(block) }
            }
        }
        *root = decoder.module;
        decoder.diagnostics
    }
}

impl Decoder {
    fn list_block(&mut self, block: Block) {
        let (mut content, list) = self.configured(block, Mode::List, &LIST);
        if content.get("provider").is_none() {
            let detail = format!("A list block names its provider, as in `provider = {}`.", list.provider.local);
            self.error("Missing \"provider\" attribute", list.span, detail);
        }
        if self.module.resources.get(&list.name).is_some_and(|first| first.span.source == list.span.source) {
            self.error("Duplicate \"list\" block names", list.span, "This file already has such a block. Rename one.");
        }
        let options =
            ListOptions { include_resource: content.take_expr("include_resource"), limit: content.take_expr("limit") };
        self.declare_resource(Resource { list_options: Some(Box::new(options)), ..list });
    }
}
