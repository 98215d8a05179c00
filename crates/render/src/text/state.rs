//! A state for people.

use std::fmt::Write;

use terrane_addr::{AbsInstance, AbsResource, Key};
use terrane_diagnostics::Diagnostic;
use terrane_plan::Schemas;
use terrane_schema::ResourceSchema;
use terrane_state::{Instance, State};

use super::block_header;
use crate::diff::{self, Look, Printer, Sides};
use crate::{Style, stored};

/// `show`. Fails if an object does not fit its schema.
pub fn state(out: &mut String, state: &State, schemas: &Schemas, style: Style) -> Result<(), Diagnostic> {
    let start = out.len();
    let mut resources: Vec<_> = state.resources.iter().filter(|(_, found)| !found.instances.is_empty()).collect();
    resources.sort_by_cached_key(|(addr, _)| crate::json::tree::module_order(&addr.module));
    let mut module = None;
    for (addr, resource) in resources {
        if module.replace(&addr.module).is_some_and(|previous| *previous != addr.module) {
            out.push('\n');
        }
        let schema = stored::schema_of(addr, resource, schemas)?;
        for (key, instance) in &resource.instances {
            if out.len() > start {
                out.push('\n');
            }
            objects(out, addr, key, instance, schema, style)?;
        }
    }
    if !state.outputs.is_empty() {
        out.push_str("\n\nOutputs:\n\n");
    }
    let mut printer = Printer::without_symbols(out, style);
    for (name, output) in &state.outputs {
        let sides = Sides::new(&output.value, &output.value).hidden(output.sensitive);
        printer.key(name, 0);
        printer.value(&diff::typed(sides, output.value.ty_ref()), Look::root(true));
        printer.out.push('\n');
    }
    if out.len() == start {
        out.push_str("The state file is empty. No resources are represented.\n");
    }
    Ok(())
}

/// `state show`: the current object and any deposed ones.
pub fn instance(
    out: &mut String,
    state: &State,
    addr: &AbsInstance,
    schemas: &Schemas,
    style: Style,
) -> Result<(), Diagnostic> {
    let whole = addr.whole();
    let (resource, instance) = state.resources.get(&whole).zip(state.instance(addr)).ok_or_else(|| {
        Diagnostic::error("No instance found for the given address!")
            .detail(format!("The state has no {addr}."))
            .help("`terrane state list` shows what it has.")
    })?;
    objects(out, &whole, &addr.key, instance, stored::schema_of(&whole, resource, schemas)?, style)
}

fn objects(
    out: &mut String,
    addr: &AbsResource,
    key: &Key,
    instance: &Instance,
    schema: &ResourceSchema,
    style: Style,
) -> Result<(), Diagnostic> {
    for (index, (deposed, object)) in instance.objects().enumerate() {
        let value = stored::decode(addr, key, object, schema)?;
        let note = match deposed {
            Some(deposed) => format!(" (deposed object {deposed})"),
            None => (if object.tainted { " (tainted)" } else { "" }).to_owned(),
        };
        let _ = writeln!(out, "{}# {addr}{key}:{note}", if index > 0 { "\n" } else { "" });
        block_header(out, &addr.resource);
        let body = diff::resource(Sides::new(&value, &value), &schema.block);
        Printer::without_symbols(out, style).value(&body, Look::root(true));
        out.push('\n');
    }
    Ok(())
}
