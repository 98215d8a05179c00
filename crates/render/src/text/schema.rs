//! The attributes and nested blocks of a schema, grouped by whether they can be set.

use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_schema::{Attribute, Block, BlockType, Docs, Nesting};
use terrane_value::Str;

/// The member of `block` at `path`. An error calls `block` by the name `owner`.
pub fn schema(out: &mut String, block: &Block, owner: &str, path: &[&str]) -> Result<(), Diagnostic> {
    let Some((&name, rest)) = path.split_first() else {
        write_members(out, block, |_| true);
        return Ok(());
    };
    match block.inner(name) {
        Some((_, inner)) => schema(out, inner, name, rest),
        None if block.attributes.contains_key(name) => {
            write_members(out, block, |member| member == name);
            Ok(())
        }
        None => Err(Diagnostic::error("Unsupported attribute")
            .detail(format!("{owner} has no attribute or block named \"{name}\"."))
            .maybe_help(did_you_mean(name, block.attributes.keys().chain(block.blocks.keys()).map(Str::as_str)))),
    }
}

fn write_members(out: &mut String, block: &Block, is_selected: impl Fn(&str) -> bool) {
    let mut sections = [("Required", String::new()), ("Optional", String::new()), ("Read-only", String::new())];
    for (name, attribute) in block.attributes.iter().filter(|(name, _)| is_selected(name)) {
        let section = if attribute.required { 0 } else { 2 - usize::from(attribute.optional) };
        sections[section].1 += &format_entry(name, list_attribute_notes(attribute), &attribute.docs);
    }
    for (name, nested) in block.blocks.iter().filter(|(name, _)| is_selected(name)) {
        sections[usize::from(nested.min_items == 0)].1 +=
            &format_entry(name, list_block_notes(nested), &nested.block.docs);
    }
    let non_empty = sections.iter().filter(|(_, entries)| !entries.is_empty());
    out.extend(non_empty.map(|(title, entries)| format!("\n{title}:\n{entries}")));
}

fn list_attribute_notes(attribute: &Attribute) -> Vec<String> {
    let flags = [
        (attribute.optional && attribute.computed, "set by the provider if left out"),
        (attribute.sensitive, "sensitive"),
        (attribute.write_only, "write-only"),
    ];
    let flags = flags.into_iter().filter(|(set, _)| *set).map(|(_, note)| note.to_owned());
    std::iter::once(attribute.ty.to_string()).chain(flags).collect()
}

fn list_block_notes(block: &BlockType) -> Vec<String> {
    let kind = match (block.nesting, block.max_items) {
        (Nesting::Single | Nesting::Group, _) | (_, 1) => "block".into(),
        (Nesting::Map, _) => "labelled blocks".into(),
        (_, 0) => "blocks".into(),
        (_, max_items) => format!("at most {max_items} blocks"),
    };
    vec![kind]
}

fn format_entry(name: &str, mut notes: Vec<String>, docs: &Docs) -> String {
    notes.extend(docs.deprecated.then(|| "deprecated".into()));
    let description: String = docs.description.trim().lines().map(|line| format!("      {line}\n")).collect();
    format!("  {name}: {}\n{description}", notes.join(", "))
}
