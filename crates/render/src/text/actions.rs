//! Actions for people: in a plan, and as they run.

use std::fmt::Write;

use terrane_addr::AbsInstance;
use terrane_diagnostics::secrets;
use terrane_plan::{Invocation, InvocationStage, Plan};

use super::block_header;
use crate::diff::{self, Look, Printer, Sides};
use crate::{Paint, Style};

/// What one change triggers, which follows its diff.
pub(super) fn triggered(out: &mut String, plan: &Plan, resource: &AbsInstance, style: Style) {
    for (is_before, word) in [(true, "before"), (false, "after")] {
        let is_now = |found: &&Invocation| found.trigger.as_ref().is_some_and(|t| t.event.is_before() == is_before);
        for (index, invocation) in plan.triggered_by(resource).iter().filter(is_now).enumerate() {
            if index == 0 {
                let heading = format!("    # Actions to be invoked {word} this change in order:");
                let _ = writeln!(out, "\n{}", style.paint(Paint::Bold, &heading));
            }
            block(out, plan, invocation, style);
        }
        if plan.triggered_by(resource).iter().any(|found| is_now(&found)) {
            out.push('\n');
        }
    }
}

/// What `-invoke` asks for.
pub(super) fn invoked(out: &mut String, plan: &Plan, style: Style) {
    for (index, invocation) in plan.invocations.iter().filter(|found| found.trigger.is_none()).enumerate() {
        if index == 0 {
            out.push_str("\nTerrane will invoke the following action(s):\n");
        }
        let _ = writeln!(out, "\n{} will be invoked", style.paint(Paint::Bold, &format!("  # {}", invocation.addr)));
        block(out, plan, invocation, style);
    }
}

fn block(out: &mut String, plan: &Plan, invocation: &Invocation, style: Style) {
    let name = &invocation.addr.resource;
    out.push_str("    ");
    block_header(out, name);
    out.push_str("{\n");
    if let Some(schema) = plan.schemas.get(&(invocation.provider.clone(), name.mode, name.type_name.clone())) {
        let nothing = terrane_value::Value::null(schema.block.ty().clone());
        let (node, mut config) =
            (diff::resource(Sides::new(&nothing, &invocation.config), &schema.block), String::new());
        Printer::without_symbols(&mut config, style).value(&node, Look::root(true));
        let _ = writeln!(out, "        config {}", config.replace('\n', "\n        ").replace("\n        \n", "\n\n"));
    }
    out.push_str("    }\n");
}

pub(super) fn progress(out: &mut String, invocation: &Invocation, stage: InvocationStage, style: Style) {
    let cause = invocation.trigger.as_ref().map_or("CLI".to_owned(), |trigger| trigger.resource.to_string());
    let subject = format!("{} (triggered by {cause})", invocation.addr);
    let (heading, text) = match stage {
        InvocationStage::Started => (format!("Action started: {subject}"), String::new()),
        InvocationStage::Progress(text) => (format!("Action {subject}:"), format!(" {}", secrets::redact(text))),
        InvocationStage::Finished => (format!("Action complete: {subject}"), String::new()),
        InvocationStage::Failed(_) => (format!("Action failed: {subject}"), String::new()),
    };
    let _ = writeln!(out, "{}{text}", style.paint(Paint::Bold, &heading));
}
