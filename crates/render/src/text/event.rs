//! Progress lines.

use std::fmt::{Display, Write};

use terrane_diagnostics::secrets::Context;
use terrane_plan::{Event, Importing, PlanMode, Subject, Totals};

use crate::progress::{
    Label, action_words, applied_totals, duration, ephemeral_word, output_lines, redact_id, seconds,
};
use crate::{Paint, Style};

/// Writes nothing for events that people need not hear of.
pub fn event(out: &mut String, event: Event<'_>, style: Style) {
    let mut say = |subject: Subject, news: &dyn Display| {
        let deposed = subject.deposed.map(|key| format!(" (deposed object {key})")).unwrap_or_default();
        style.push(out, Paint::Bold, format_args!("{}{deposed}: {news}", subject.addr));
        out.push('\n');
    };
    let suffix = |label: Option<Label>| Label::suffix(label.as_ref());
    match event {
        Event::RefreshStarted { subject, before } => {
            say(subject, &format_args!("Refreshing state...{}", suffix(Label::of(before, Context::Value))));
        }
        Event::ImportPreparing { subject, by } => say(subject, &format_args!("Preparing import... [{}]", origin(by))),
        Event::Imported { subject, by } => {
            say(subject, &format_args!("Importing... [{}]", origin(by)));
            say(subject, &format_args!("Import complete [{}]", origin(by)));
        }
        Event::Started { subject, action, before } => {
            say(
                subject,
                &format_args!("{}...{}", action_words(action).0, suffix(Label::before(action, before, Context::Value))),
            );
        }
        Event::StillRunning { subject, action, before, elapsed } => {
            let (doing, total) = (action_words(action).0.to_lowercase(), seconds(elapsed));
            let label =
                Label::before(action, before, Context::Value).map(|label| format!("{}={}, ", label.key, label.value));
            let (label, minutes, seconds) = (label.unwrap_or_default(), total / 60, total % 60);
            say(subject, &format_args!("Still {doing}... [{label}{minutes:02}m{seconds:02}s elapsed]"));
        }
        Event::Finished { subject, action, after, elapsed, failed: false } => {
            let (noun, label) = (action_words(action).1, suffix(Label::after(action, after, Context::Value)));
            say(subject, &format_args!("{noun} complete after {}{label}", duration(elapsed)));
        }
        Event::ProvisionerStarted { subject, kind } => say(subject, &format_args!("Provisioning with '{kind}'...")),
        Event::ProvisionerOutput { subject, kind, line } => output_lines(line, |line| {
            style.push(out, Paint::Bold, format_args!("{} ({kind}):", subject.addr));
            let _ = writeln!(out, " {line}");
        }),
        Event::EphemeralStarted { subject, verb } => say(subject, &format_args!("{}...", ephemeral_word(verb))),
        Event::EphemeralFinished { subject, verb, elapsed, failed: false } => {
            say(subject, &format_args!("{} complete after {}", ephemeral_word(verb), duration(elapsed)));
        }
        Event::Invoking { invocation, stage } => super::actions::progress(out, invocation, stage, style),
        Event::Listed(listing) => super::listing::listing(out, listing),
        Event::ListStarted { .. } => {}
        // A failure is told by its diagnostic.
        Event::Finished { .. }
        | Event::EphemeralFinished { .. }
        | Event::RefreshFinished { .. }
        | Event::ProvisionerFinished { .. } => {}
    }
}

fn origin(by: &Importing) -> String {
    match by {
        Importing::Id(id) => format!("id={}", redact_id(id, Context::Value)),
        Importing::Identity(identity) => format!("identity={}", crate::progress::identity(identity)),
    }
}

/// The last line of an apply, after an empty one.
pub fn applied(out: &mut String, totals: Totals, mode: PlanMode, style: Style) {
    let _ = writeln!(out, "\n{}", style.paint(Paint::BoldGreen, &applied_totals(totals, mode)));
}
