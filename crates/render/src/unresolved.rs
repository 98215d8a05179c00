//! Describes the records of operations whose outcome is unknown, for every output format.

use std::collections::BTreeMap;
use std::fmt::Write;

use terrane_addr::AbsInstance;
use terrane_diagnostics::secrets::Context;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::Plan;
use terrane_state::{Intent, Operation, State};
use terrane_syntax::quote;

use crate::json::writer::Fields;
use crate::progress::redact_id;

/// One warning for each record of `state`.
pub fn build_state_warnings(state: &State) -> Diagnostics {
    build_warnings(&state.unresolved, state)
}

/// One warning for each record that the imports of `plan` do not resolve.
pub fn build_plan_warnings(plan: &Plan) -> Diagnostics {
    build_warnings(&plan.list_unresolved(), &plan.prior_state)
}

/// One line with the address, the operation and the hints of `record`.
pub fn describe_record(record: &Intent) -> String {
    let mut line = format_summary(record);
    let hints: Vec<String> = format_hints(record).collect();
    if !hints.is_empty() {
        let _ = write!(line, " ({})", hints.join(", "));
    }
    line
}

/// Writes the `unresolved` member of a plan or state document, unless `records` is empty.
pub(crate) fn write_json(fields: &mut Fields, records: &[Intent]) {
    fields.objects("unresolved", records, |fields, record| {
        fields.display("address", &record.addr);
        fields.string("operation", record.operation.as_str());
        if let Some((provider, key)) = &record.provider {
            fields.display("provider", format_args!("{provider}{key}"));
        }
        fields.object("hints", |fields| {
            for (name, hint) in &record.hints {
                fields.string(name, hint);
            }
        });
    });
}

fn build_warnings(records: &[Intent], state: &State) -> Diagnostics {
    let mut groups = BTreeMap::<_, Vec<&Intent>>::new();
    for record in records {
        groups.entry((&record.addr, record.operation.as_str())).or_default().push(record);
    }
    let mut warnings = Diagnostics::new();
    for group in groups.values() {
        for (index, record) in group.iter().enumerate() {
            let mut summary = format_summary(record);
            // Equal diagnostics are printed once, and each record stands for a separate object.
            if group.len() > 1 {
                let _ = write!(summary, " (record {} of {})", index + 1, group.len());
            }
            warnings.push(add_explanation(Diagnostic::warning(summary), record, state));
        }
    }
    warnings
}

fn format_summary(record: &Intent) -> String {
    let participle = match record.operation {
        Operation::Create => "created",
        Operation::Update => "updated",
        Operation::Delete => "destroyed",
    };
    format!("{} was possibly {participle}", record.addr)
}

fn format_hints(record: &Intent) -> impl Iterator<Item = String> {
    record.hints.iter().map(|(name, hint)| format!("{name} = {}", quote(&redact_id(hint, Context::Value))))
}

fn add_explanation(warning: Diagnostic, record: &Intent, state: &State) -> Diagnostic {
    match record.operation {
        Operation::Create => warning.detail(explain_create(record, state)).help(format!(
            "If it does not exist, or once you have deleted it, dismiss the records at this address:\n\n  \
             terrane state rm -unresolved {}",
            quote_for_shell(&record.addr)
        )),
        Operation::Update => warning.detail(
            "An apply started to update this object and recorded no outcome. A plan that refreshes the object shows \
             which changes remain.",
        ),
        Operation::Delete => warning.detail(
            "An apply started to destroy this object and recorded no outcome. The state keeps the object until a \
             refresh finds that it no longer exists, or an apply destroys it.",
        ),
    }
}

fn explain_create(record: &Intent, state: &State) -> String {
    let addr = &record.addr;
    let mut detail = String::from("An apply asked the provider to create this object, but the state has no result.");
    if !record.hints.is_empty() {
        detail.push_str(" Look for an object with:\n");
        detail.extend(format_hints(record).map(|hint| format!("\n  {hint}")));
    }
    if state.instance(addr).is_some_and(|instance| instance.current.is_some()) {
        detail.push_str(
            "\n\nThis address is taken by a tracked or imported object. If you find a second object, it is not \
             managed: delete it, or import it to another address.",
        );
        return detail;
    }
    let id = quote(record.hints.get("id").map_or("ID", |id| id));
    let _ = write!(
        detail,
        "\n\nIf it exists, creating it again would fail or leave a duplicate, so adopt it by its ID with this block:\
         \n\n  import {{\n    to = {addr}\n    id = {id}\n  }}"
    );
    detail
}

fn quote_for_shell(addr: &AbsInstance) -> String {
    let text = addr.to_string();
    if text.contains('[') { format!("'{}'", text.replace('\'', r"'\''")) } else { text }
}
