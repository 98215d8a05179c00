//! Which of a directory's files count, and the syntax that each is read in.

use std::collections::BTreeSet;
use std::path::Path;

use terrane_diagnostics::{Diagnostic, Diagnostics, SourceId};
use terrane_syntax::{Body, Expr};
use terrane_value::Str;

use crate::Files;

pub(crate) struct ConfigFile<'a> {
    pub name: &'a str,
    pub is_override: bool,
}

/// The configuration files among `names`, in order. A `.tofu` file hides the `.tf` file of the same name.
pub(crate) fn select(names: &[String]) -> Vec<ConfigFile<'_>> {
    let names = BTreeSet::from_iter(names.iter().map(String::as_str).filter(|name| !name.starts_with('.')));
    let selected = names.iter().filter_map(|&name| {
        let native = name.strip_suffix(".json").unwrap_or(name);
        let stem = match native.rsplit_once('.')? {
            (stem, "tofu") => stem,
            (stem, "tf") if !names.contains(format!("{stem}.tofu{}", &name[native.len()..]).as_str()) => stem,
            _ => return None,
        };
        Some(ConfigFile { name, is_override: stem == "override" || stem.ends_with("_override") })
    });
    selected.collect()
}

pub fn read_source(files: &dyn Files, path: &Path) -> Result<SourceId, Diagnostic> {
    let name = path.to_string_lossy();
    let bytes = files
        .read(path)
        .map_err(|error| Diagnostic::error("Failed to read file").detail(format!("Cannot read {name}: {error}.")))?;
    terrane_syntax::add_source(&name, &bytes)
}

/// Parses a source in the syntax that its name calls for.
pub fn parse_by_name(source: SourceId) -> (Body, Diagnostics) {
    match source.get().name.ends_with(".json") {
        true => terrane_syntax::parse_json_file(source),
        false => terrane_syntax::parse_file(source),
    }
}

/// The assignments of a `.tfvars` or `.tfvars.json` file. Strings in JSON are plain text, not templates.
pub fn read_variables_file(source: SourceId) -> (Vec<(Str, Expr)>, Diagnostics) {
    let (mut body, mut diagnostics) = parse_by_name(source);
    body.items.retain(|item| {
        let terrane_syntax::Item::Block(block) = item else { return true };
        let declaration = block.kind == "variable";
        diagnostics.extend(declaration.then(|| {
            Diagnostic::error("Variable declaration in .tfvars file")
                .at(block.kind_span)
                .detail("This file gives values, as in `name = \"value\"`. Variables are declared in .tf files.")
        }));
        !declaration
    });
    let attributes = body.into_attributes(&mut diagnostics).into_iter();
    (attributes.map(|attribute| (attribute.name, attribute.expr.verbatim().into_owned())).collect(), diagnostics)
}

pub(crate) fn is_query_file(name: &str) -> bool {
    name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json")
}
