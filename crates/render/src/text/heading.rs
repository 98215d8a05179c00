//! The comment lines above a resource's diff, which say what happens to it and why.

use std::fmt::Write;

use terrane_addr::Key;
use terrane_diagnostics::secrets::Context;
use terrane_plan::{Action, Importing, Reason, ResourceChange};

use crate::secrets::CopyFilter;
use crate::{Paint, Style};

/// Three columns wide.
pub(super) fn symbol(action: Action, style: Style) -> String {
    let (plus, minus) = (style.paint(Paint::Green, "+"), style.paint(Paint::Red, "-"));
    match action {
        Action::NoOp => "   ".to_owned(),
        Action::Create => format!("  {plus}"),
        Action::Read => format!(" {}", style.paint(Paint::Cyan, "<=")),
        Action::Update => format!("  {}", style.paint(Paint::Yellow, "~")),
        Action::DeleteThenCreate => format!("{minus}/{plus}"),
        Action::CreateThenDelete => format!("{plus}/{minus}"),
        Action::Delete => format!("  {minus}"),
        Action::Forget => format!(" {}", style.paint(Paint::Red, ".")),
        Action::CreateThenForget => format!("{plus}/{}", style.paint(Paint::Red, ".")),
    }
}

pub(super) fn heading(out: &mut String, change: &ResourceChange, is_drift: bool, style: Style) {
    let lead = if change.action == Action::Forget { " # " } else { "  # " };
    let deposed = change.deposed.as_ref().map(|key| format!(" (deposed object {key})")).unwrap_or_default();
    let subject = format!("{}{deposed}", change.addr);
    let moved_from = change.previous_addr.as_ref().filter(|previous| **previous != change.addr);
    let only_moved = moved_from.filter(|_| change.action == Action::NoOp);
    if let Some(previous) = only_moved {
        style.push(out, Paint::Bold, format_args!("{lead}{previous}"));
        let _ = writeln!(out, " has moved to {}", style.paint(Paint::Bold, &subject));
    } else {
        style.push(out, Paint::Bold, format_args!("{lead}{subject}"));
        let _ = writeln!(out, " {}", fate(change, is_drift, style));
    }
    let moved = moved_from.filter(|_| only_moved.is_none()).map(|previous| format!("moved from {previous}"));
    let import = change.importing.as_ref().filter(|_| change.action != Action::NoOp).map(|importing| match importing {
        Importing::Id(id) => format!("imported from \"{}\"", CopyFilter::new(style, Context::Value).redact(id)),
        Importing::Identity(_) => "will be imported first".to_owned(),
    });
    let generated = change.generated_config.as_ref().map(|_| "config will be generated".to_owned());
    for note in [reason(change), leftover(change), moved, import, generated].into_iter().flatten() {
        let _ = writeln!(out, "{lead}({note})");
    }
    if change.importing.is_some() && change.action.deletes() {
        let _ =
            writeln!(out, "{lead}{}", style.paint(Paint::Yellow, "Warning: this will destroy the imported resource"));
    }
}

fn fate(change: &ResourceChange, is_drift: bool, style: Style) -> String {
    let red = |word| style.paint(Paint::BoldRed, word);
    match change.action {
        Action::Delete if is_drift => "has been deleted".to_owned(),
        _ if is_drift => "has changed".to_owned(),
        Action::NoOp => "will be imported".to_owned(),
        Action::Create => "will be created".to_owned(),
        Action::Read => "will be read during apply".to_owned(),
        Action::Update => "will be updated in-place".to_owned(),
        Action::Delete => format!("will be {}", red("destroyed")),
        Action::Forget if change.deposed.is_some() => {
            format!("will be removed from Terrane state, but {}", red("will not be destroyed"))
        }
        Action::Forget => format!("will no longer be managed by Terrane, but {}", red("will not be destroyed")),
        Action::CreateThenForget => format!("must be {}, and the old object will not be destroyed", red("replaced")),
        Action::DeleteThenCreate | Action::CreateThenDelete => match change.reason {
            Some(Reason::ReplaceBecauseTainted) => format!("is tainted, so must be {}", red("replaced")),
            Some(Reason::ReplaceByRequest) => format!("will be {}, as requested", red("replaced")),
            Some(Reason::ReplaceByTriggers) => {
                format!("will be {} due to changes in replace_triggered_by", red("replaced"))
            }
            _ => format!("must be {}", red("replaced")),
        },
    }
}

fn reason(change: &ResourceChange) -> Option<String> {
    let has_forget_reason =
        matches!(change.reason, Some(Reason::ForgetBecauseSkipDestroy | Reason::ForgetBecauseImported(_)));
    if change.action == Action::Forget && !has_forget_reason {
        return Some("destroy = false is set in the configuration".to_owned());
    }
    let (addr, key) = (&change.addr, &change.addr.key);
    Some(match change.reason.as_ref()? {
        Reason::DeleteBecauseNoResourceConfig => format!("because {} is not in configuration", addr.resource),
        Reason::DeleteBecauseNoModule => format!("because {} is not in configuration", addr.module),
        Reason::DeleteBecauseNoMoveTarget => {
            let previous = change.previous_addr.as_ref().unwrap_or(addr);
            format!("because {previous} was moved to {addr}, which is not in configuration")
        }
        Reason::DeleteBecauseWrongRepetition => match key {
            Key::None => "because resource uses count or for_each".to_owned(),
            Key::Int(_) => "because resource does not use count".to_owned(),
            Key::Str(_) => "because resource does not use for_each".to_owned(),
        },
        Reason::DeleteBecauseCountIndex => format!("because index {key} is out of range for count"),
        Reason::DeleteBecauseEachKey => format!("because key {key} is not in for_each map"),
        Reason::DeleteBecauseDisabled => "because enabled is false".to_owned(),
        Reason::ForgetBecauseSkipDestroy => "the state has skip_destroy for this object".to_owned(),
        Reason::ForgetBecauseImported(target) => format!("the same object stays at {target}"),
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".to_owned(),
        Reason::ReadBecauseDependencyPending => "depends on a resource or a module with changes pending".to_owned(),
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block".to_owned(),
        Reason::ReadBecauseNotYetCreated(source) => {
            format!("it found nothing now, and its arguments come from {source}, which is yet to be created")
        }
        Reason::ReplaceBecauseTainted
        | Reason::ReplaceBecauseCannotUpdate
        | Reason::ReplaceByRequest
        | Reason::ReplaceByTriggers => return None,
    })
}

fn leftover(change: &ResourceChange) -> Option<String> {
    change.deposed.as_ref().map(|_| "left over from a partially-failed replacement of this instance".to_owned())
}
