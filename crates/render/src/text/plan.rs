//! A plan for people: what changed outside, what will be done, and what has to wait.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use terrane_addr::AbsInstance;
use terrane_plan::{Action, OutputChange, Plan, PlanMode, ResourceChange};
use terrane_value::Path;

use super::block_header;
use super::heading::{heading, symbol};
use crate::diff::{self, Look, Node, Op, Paths, Printer, Sides};
use crate::progress::planned_totals;
use crate::{Paint, Style, is_news};

const OUTPUTS_HEADING: &str = "\nChanges to Outputs:\n";

const LEGEND: [(Action, &str); 8] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::Read, "read (data resources)"),
    (Action::Forget, "forget"),
    (Action::CreateThenForget, "create replacement and then forget"),
];

/// Drift, changes, deferred blocks, totals and outputs, or "No changes."
pub fn plan(out: &mut String, plan: &Plan, style: Style) {
    let changes: Vec<&ResourceChange> = plan.changes.iter().filter(|change| is_news(change)).collect();
    let outputs = output_changes(&plan.outputs, style);
    let has_drift = drift(out, plan, style);
    let has_totals = !changes.is_empty() || !plan.deferred.is_empty() || !plan.invocations.is_empty();
    if !has_totals && outputs.is_empty() {
        return nothing_to_do(out, plan, has_drift, style);
    }
    if has_drift {
        let _ = writeln!(out, "\n{}", style.paint(Paint::Grey, &"─".repeat(style.width.saturating_sub(1))));
    }
    if !changes.is_empty() {
        introduction(out, plan, &changes, style);
    }
    for change in &changes {
        self::change(out, plan, change, style);
        if change.deposed.is_none() {
            super::actions::triggered(out, plan, &change.addr, style);
        }
    }
    deferred(out, plan, style);
    if has_totals {
        let _ = writeln!(out, "\n{} {}", style.paint(Paint::Bold, "Plan:"), planned_totals(plan.totals()));
    }
    super::actions::invoked(out, plan, style);
    if !outputs.is_empty() {
        out.extend([OUTPUTS_HEADING, &outputs]);
        if !has_totals && !plan.errored {
            say(out, "Applying this plan only records these outputs in the state. No infrastructure changes.", style);
        }
    }
}

pub(crate) fn change(out: &mut String, plan: &Plan, change: &ResourceChange, style: Style) {
    resource(out, change, false, body(plan, change, None).as_ref(), style);
}

/// Drift, deferred blocks and outputs.
pub(crate) fn beside_changes(out: &mut String, plan: &Plan, style: Style) {
    drift(out, plan, style);
    deferred(out, plan, style);
    let outputs = output_changes(&plan.outputs, style);
    out.extend([OUTPUTS_HEADING, &outputs].into_iter().filter(|_| !outputs.is_empty()));
}

fn say(out: &mut String, paragraph: &str, style: Style) {
    out.push('\n');
    super::paragraph(out, paragraph, style);
}

fn nothing_to_do(out: &mut String, plan: &Plan, has_drift: bool, style: Style) {
    let (paint, verdict, detail) = match plan.options.mode {
        _ if plan.errored => (Paint::BoldRed, "Planning failed.", "An error stopped it before any change was planned."),
        PlanMode::RefreshOnly if has_drift => return,
        PlanMode::RefreshOnly => {
            (Paint::BoldGreen, "No changes.", "Your infrastructure still matches the configuration.")
        }
        PlanMode::Destroy => (Paint::BoldGreen, "No changes.", "No objects need to be destroyed."),
        PlanMode::Normal => (Paint::BoldGreen, "No changes.", "Your infrastructure matches the configuration."),
    };
    let _ = writeln!(out, "\n{} {}", style.paint(paint, verdict), style.paint(Paint::Bold, detail));
}

fn introduction(out: &mut String, plan: &Plan, changes: &[&ResourceChange], style: Style) {
    let used: Vec<_> = LEGEND.iter().filter(|(action, _)| changes.iter().any(|c| c.action == *action)).collect();
    if !used.is_empty() {
        out.push_str("\nThis plan uses these symbols:\n");
    }
    for (action, meaning) in used {
        let padding = if *action == Action::Forget { " " } else { "" };
        let _ = writeln!(out, "{padding}{} {meaning}", symbol(*action, style));
    }
    out.push_str(match plan.errored {
        true => "\nTerrane had planned the following actions when an error stopped it:\n",
        false => "\nTerrane will perform the following actions:\n",
    });
}

fn body<'a>(plan: &'a Plan, change: &'a ResourceChange, relevant: Option<Paths<'a>>) -> Option<Node<'a>> {
    // What is forgotten stays as it is.
    let after = if change.action == Action::Forget { &change.before } else { &change.after };
    let sides = Sides::new(&change.before, after).replacing(Paths::new(&change.replace_paths)).only(relevant);
    Some(diff::resource(sides, &plan.schema(change)?.block))
}

fn resource(out: &mut String, change: &ResourceChange, is_drift: bool, body: Option<&Node>, style: Style) {
    out.push('\n');
    heading(out, change, is_drift, style);
    out.extend([&symbol(change.action, style), " "]);
    block_header(out, &change.addr.resource);
    match body {
        Some(body) => Printer::with_symbols(out, style).value(body, Look::root(change.importing.is_some())),
        None => out.push_str("{\n        # (not shown, because the plan has no schema for this type)\n    }"),
    }
    out.push('\n');
}

/// Shows all drift in a refresh-only plan, and otherwise only what may have caused a change. Says if there was any.
fn drift(out: &mut String, plan: &Plan, style: Style) -> bool {
    let everything = plan.options.mode == PlanMode::RefreshOnly;
    let mut relevant: FxHashMap<&AbsInstance, Vec<&Path>> = FxHashMap::default();
    for (addr, path) in plan.relevant_attributes.iter().filter(|_| !plan.drift.is_empty()) {
        relevant.entry(addr).or_default().push(path);
    }
    let mut shown = String::new();
    for change in &plan.drift {
        let paths = relevant.get(&change.addr).map(|paths| Paths::new(paths.iter().copied()));
        if everything || paths.is_some() {
            let body = body(plan, change, paths.filter(|_| !everything));
            if everything || body.as_ref().is_none_or(|body| body.op != Op::Keep) {
                resource(&mut shown, change, true, body.as_ref(), style);
            }
        }
    }
    if shown.is_empty() {
        return false;
    }
    let note = style.paint(Paint::BoldCyan, "Note:");
    let _ = writeln!(out, "\n{note} {}", style.paint(Paint::Bold, "Objects have changed outside of Terrane"));
    out.push_str(&shown);
    let consequence = match everything {
        true => "Applying this refresh-only plan records these changes in the state. It does not undo them.",
        false => "The plan below may undo these changes or follow from them. To keep one, put it in the configuration.",
    };
    say(out, consequence, style);
    true
}

fn deferred(out: &mut String, plan: &Plan, style: Style) {
    if plan.deferred.is_empty() {
        return;
    }
    say(out, "These blocks are deferred, and will be planned once the changes in this plan are applied:", style);
    out.push('\n');
    for block in &plan.deferred {
        let (mark, addr) = (style.paint(Paint::Cyan, "?"), style.paint(Paint::Bold, &block.addr.to_string()));
        let _ = writeln!(out, "  {mark} {addr}: {}", terrane_diagnostics::secrets::redact(&block.waits_for));
    }
}

fn output_changes(outputs: &[OutputChange], style: Style) -> String {
    let width = outputs.iter().map(|output| output.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    let mut printer = Printer::with_symbols(&mut text, style);
    for output in outputs.iter().filter(|output| output.action != Action::NoOp) {
        let sides = Sides::new(&output.before, &output.after);
        let node = diff::untyped(sides.hidden(output.before_sensitive || output.after_sensitive));
        if node.op != Op::Keep {
            printer.start_line(0, node.op);
            printer.key(&output.name, width);
            printer.value(&node, Look::default());
            printer.out.push('\n');
        }
    }
    text
}
