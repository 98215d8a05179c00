//! The `-json` event stream: one message on each line.

mod actions;
mod listing;

use std::collections::BTreeMap;
use std::time::Duration;

use terrane_addr::AbsInstance;
use terrane_diagnostics::Diagnostic;
use terrane_diagnostics::secrets::{self, Context};
use terrane_plan::{Action, Event, Plan, PlanMode, Reason, ResourceChange, Subject, Totals};
use terrane_state::Output;
use terrane_value::Str;

use crate::diagnostics::Report;
use crate::json::plan::{provenance, reason_name};
use crate::json::writer::{Fields, line};
use crate::progress::{self, Label, action_words, duration, ephemeral_word, seconds};
use crate::secrets::CopyFilter;
use crate::{FORMAT_LEVEL, is_news};

fn message(out: &mut Vec<u8>, level: &str, kind: &str, text: &str, members: impl FnOnce(&mut Fields)) {
    line(out, |fields| {
        fields.string("@level", level);
        fields.string("@message", text);
        fields.string("@module", "terraform.ui");
        fields.display("@timestamp", format_args!("{:.6}", jiff::Timestamp::now()));
        members(fields);
        fields.string("type", kind);
    });
}

pub fn version(out: &mut Vec<u8>) {
    message(out, "info", "version", &format!("Terrane {FORMAT_LEVEL}"), |fields| {
        fields.string("terraform", FORMAT_LEVEL);
        fields.string("ui", "1.3");
    });
}

pub fn log(out: &mut Vec<u8>, text: &str) {
    message(out, "info", "log", &secrets::redact(text), |_| {});
}

pub fn init_output(out: &mut Vec<u8>, code: &str, text: &str) {
    message(out, "info", "init_output", text, |fields| fields.string("message_code", code));
}

pub fn diagnostic(out: &mut Vec<u8>, diagnostic: &Diagnostic) {
    let report = Report::new(diagnostic);
    let level = if diagnostic.is_error() { "error" } else { "warn" };
    message(out, level, "diagnostic", &format!("{}: {}", report.title(), report.summary), |fields| {
        fields.object("diagnostic", |fields| crate::json::diagnostic::report(fields, &report));
    });
}

/// Drift, changes, totals and planned outputs.
pub fn plan(out: &mut Vec<u8>, plan: &Plan) {
    // Outside a refresh-only plan, a move is among the changes.
    let refresh_only = plan.options.mode == PlanMode::RefreshOnly;
    for drift in plan.drift.iter().filter(|drift| drift.action != Action::NoOp || refresh_only) {
        change(out, "resource_drift", &format!("{}: Drift detected ({})", drift.addr, change_name(drift)), drift);
    }
    announce(out, plan.changes.iter());
    plan.invocations.iter().for_each(|invocation| actions::planned(out, invocation));
    for block in &plan.deferred {
        log(out, &format!("{}: Plan deferred, because {}", block.addr, block.waits_for));
    }
    summary(out, &format!("Plan: {}", progress::planned_totals(plan.totals())), plan.totals(), "plan");
    if !plan.outputs.is_empty() {
        message(out, "info", "outputs", &format!("Outputs: {}", plan.outputs.len()), |fields| {
            fields.named("outputs", plan.outputs.iter().map(|output| (&output.name, output)), |fields, output| {
                fields.literal("sensitive", output.before_sensitive || output.after_sensitive);
                fields.string("action", action_name(output.action));
            });
        });
    }
}

/// What applying a saved plan repeats of it, which leaves out objects that are only moved or imported.
pub fn planned_changes(out: &mut Vec<u8>, plan: &Plan) {
    announce(out, plan.changes.iter().filter(|change| change.action != Action::NoOp));
}

fn announce<'a>(out: &mut Vec<u8>, changes: impl Iterator<Item = &'a ResourceChange>) {
    for planned in changes.filter(|change| is_news(change)) {
        change(out, "planned_change", &format!("{}: Plan to {}", planned.addr, change_name(planned)), planned);
    }
}

/// The totals of an apply.
pub fn applied(out: &mut Vec<u8>, totals: Totals, mode: PlanMode) {
    let operation = if mode == PlanMode::Destroy { "destroy" } else { "apply" };
    summary(out, &progress::applied_totals(totals, mode), totals, operation);
}

pub fn outputs(out: &mut Vec<u8>, outputs: &BTreeMap<Str, Output>) {
    message(out, "info", "outputs", &format!("Outputs: {}", outputs.len()), |fields| {
        fields.object("outputs", |all| {
            for (name, output) in outputs {
                all.object(name, |fields| {
                    if output.sensitive {
                        return fields.output(true, &output.value, false);
                    }
                    fields.output(false, &CopyFilter::for_stream().redact_value(&output.value), true);
                });
            }
        });
    });
}

fn summary(out: &mut Vec<u8>, text: &str, totals: Totals, operation: &str) {
    message(out, "info", "change_summary", text, |fields| {
        fields.object("changes", |fields| {
            fields.literal("add", totals.add);
            fields.literal("change", totals.change);
            fields.literal("import", totals.import);
            fields.literal("remove", totals.destroy);
            fields.literal("action_invocation", totals.invoke);
            fields.string("operation", operation);
        });
    });
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::CreateThenForget => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

fn change_name(change: &ResourceChange) -> &'static str {
    match change.action {
        Action::NoOp if change.importing.is_some() => "import",
        Action::NoOp if change.previous_addr.is_some() => "move",
        action => action_name(action),
    }
}

fn change(out: &mut Vec<u8>, kind: &str, text: &str, change: &ResourceChange) {
    let reason = change.reason.as_ref().map(|reason| match reason {
        Reason::ReplaceBecauseTainted => "tainted",
        Reason::ReplaceBecauseCannotUpdate => "cannot_update",
        Reason::ReplaceByRequest => "requested",
        Reason::ReplaceByTriggers => "replace_triggered_by",
        other => reason_name(other),
    });
    message(out, "info", kind, text, |fields| {
        fields.object("change", |fields| {
            resource(fields, "resource", &change.addr);
            change.previous_addr.iter().for_each(|previous| resource(fields, "previous_resource", previous));
            fields.string("action", change_name(change));
            fields.optional("reason", reason);
            provenance(fields, change, CopyFilter::for_stream());
        });
    });
}

fn resource(fields: &mut Fields, name: &str, addr: &AbsInstance) {
    address(fields, name, "resource", addr);
}

fn address(fields: &mut Fields, name: &str, noun: &str, addr: &AbsInstance) {
    let type_name = addr.resource.type_name.as_str();
    fields.object(name, |fields| {
        fields.display("addr", addr);
        fields.display("module", &addr.module);
        fields.display(noun, format_args!("{}{}", addr.resource, addr.key));
        fields.string("implied_provider", type_name.split('_').next().unwrap_or(type_name));
        fields.string(&format!("{noun}_type"), type_name);
        fields.string(&format!("{noun}_name"), &addr.resource.name);
        match addr.key.to_value() {
            Some(key) => fields.value(&format!("{noun}_key"), &key),
            None => fields.literal(&format!("{noun}_key"), "null"),
        }
    });
}

/// What a progress message says besides its resource.
#[derive(Default)]
struct Hook<'a> {
    action: Option<&'a str>,
    label: Option<Label<'a>>,
    elapsed: Option<Duration>,
    provisioner: Option<&'a str>,
    output: Option<&'a str>,
}

impl<'a> Hook<'a> {
    fn of(action: &'a str, label: Option<Label<'a>>, elapsed: Option<Duration>) -> Hook<'a> {
        Hook { action: Some(action), label, elapsed, ..Hook::default() }
    }

    fn provisioner(kind: &'a str, output: Option<&'a str>) -> Hook<'a> {
        Hook { provisioner: Some(kind), output, ..Hook::default() }
    }

    fn send(self, out: &mut Vec<u8>, kind: &str, subject: Subject, news: &str) {
        let text = format!("{}: {news}{}", subject.addr, Label::suffix(self.label.as_ref()));
        message(out, "info", kind, &text, |fields| {
            fields.object("hook", |fields| {
                resource(fields, "resource", subject.addr);
                fields.optional("action", self.action);
                fields.optional("id_key", self.label.as_ref().map(|label| label.key));
                fields.optional("id_value", self.label.as_ref().map(|label| label.value.as_ref()));
                self.elapsed.iter().for_each(|&elapsed| fields.literal("elapsed_seconds", seconds(elapsed)));
                fields.optional("provisioner", self.provisioner);
                fields.optional("output", self.output);
            });
        });
    }
}

/// In the stream, reading a data source is called refreshing.
fn stream_words(action: Action) -> (&'static str, &'static str) {
    if action == Action::Read { ("Refreshing", "Refresh") } else { action_words(action) }
}

fn outcome(failed: bool) -> &'static str {
    if failed { "errored" } else { "complete" }
}

pub fn event(out: &mut Vec<u8>, event: Event<'_>) {
    let refresh = |object| Hook {
        label: Label::of(object, Context::Identifier).filter(|label| label.key == "id"),
        ..Hook::default()
    };
    match event {
        Event::RefreshStarted { subject, before } => {
            refresh(before).send(out, "refresh_start", subject, "Refreshing state...");
        }
        Event::RefreshFinished { subject, after } => {
            refresh(after).send(out, "refresh_complete", subject, "Refresh complete");
        }
        Event::ListStarted { addr, config } => listing::started(out, addr, config),
        Event::Listed(found) => listing::finished(out, found),
        Event::Invoking { invocation, stage } => actions::progress(out, invocation, stage),
        Event::ImportPreparing { .. } | Event::Imported { .. } => {}
        Event::Started { subject, action, before } => {
            let hook = Hook::of(action_name(action), Label::before(action, before, Context::Identifier), None);
            hook.send(out, "apply_start", subject, &format!("{}...", stream_words(action).0));
        }
        Event::StillRunning { subject, action, elapsed, .. } => {
            let news = format!("Still {}... [{} elapsed]", stream_words(action).0.to_lowercase(), duration(elapsed));
            Hook::of(action_name(action), None, Some(elapsed)).send(out, "apply_progress", subject, &news);
        }
        Event::Finished { subject, action, after, elapsed, failed } => {
            let hook = Hook::of(
                action_name(action),
                Label::after(action, after, Context::Identifier).filter(|_| !failed),
                Some(elapsed),
            );
            let news = format!("{} {} after {}", stream_words(action).1, outcome(failed), duration(elapsed));
            hook.send(out, &format!("apply_{}", outcome(failed)), subject, &news);
        }
        Event::ProvisionerStarted { subject, kind } => {
            Hook::provisioner(kind, None).send(
                out,
                "provision_start",
                subject,
                &format!("Provisioning with '{kind}'..."),
            );
        }
        Event::ProvisionerOutput { subject, kind, line } => progress::output_lines(line, |line| {
            Hook::provisioner(kind, Some(line)).send(out, "provision_progress", subject, &format!("({kind}): {line}"));
        }),
        Event::ProvisionerFinished { subject, kind, failed } => {
            let news = format!("({kind}) Provisioning {}", outcome(failed));
            Hook::provisioner(kind, None).send(out, &format!("provision_{}", outcome(failed)), subject, &news);
        }
        Event::EphemeralStarted { subject, verb } => {
            Hook::of(verb, None, None).send(
                out,
                "ephemeral_op_start",
                subject,
                &format!("{}...", ephemeral_word(verb)),
            );
        }
        Event::EphemeralFinished { subject, verb, elapsed, failed } => {
            let news = format!("{} {} after {}", ephemeral_word(verb), outcome(failed), duration(elapsed));
            Hook::of(verb, None, Some(elapsed)).send(out, &format!("ephemeral_op_{}", outcome(failed)), subject, &news);
        }
    }
}
