//! The results of a query in the event stream.

use terrane_addr::AbsInstance;
use terrane_plan::Listing;
use terrane_value::Value;

use super::message;
use crate::json::writer::Fields;
use crate::secrets::CopyFilter;

fn send(out: &mut Vec<u8>, kind: &str, addr: &AbsInstance, news: &str, members: impl FnOnce(&mut Fields)) {
    message(out, "info", kind, &format!("{addr}: {news}"), |fields| {
        fields.object(kind, |fields| {
            fields.display("address", addr);
            fields.string("resource_type", &addr.resource.type_name);
            members(fields);
        });
    });
}

/// With null for each part that is sensitive or ephemeral.
fn public(value: &Value) -> Value {
    match value.marks().is_empty() {
        true if value.deep_marks().is_empty() => value.clone(),
        true => value.with_children(value.children().iter().map(public).collect()),
        false => Value::null(value.ty_ref().clone()),
    }
}

pub(super) fn started(out: &mut Vec<u8>, addr: &AbsInstance, config: &Value) {
    send(out, "list_start", addr, "Starting query...", |fields| {
        let is_set = |member: &Value| !member.is_null() && member.as_slice().is_none_or(|all| !all.is_empty());
        if config.children().iter().any(is_set) {
            fields.value("input_config", &public(config));
        }
    });
}

pub(super) fn finished(out: &mut Vec<u8>, Listing { addr, identity_version, found }: &Listing) {
    let filter = CopyFilter::for_stream();
    for found in found {
        send(out, "list_resource_found", addr, "Result found", |fields| {
            fields.string("display_name", &filter.redact(&found.display_name));
            fields.value("identity", &filter.redact_value(&found.identity));
            fields.literal("identity_version", identity_version);
            found
                .object
                .iter()
                .for_each(|object| fields.value("resource_object", &filter.redact_value(&public(object))));
            if let Some([resource, import]) = &found.generated {
                fields.string("config", resource);
                fields.string("import_config", import);
            }
        });
    }
    send(out, "list_complete", addr, "List complete", |fields| fields.literal("total", found.len()));
}
