//! The wording of progress and totals, which the text and the JSON stream share.

use std::borrow::Cow;
use std::time::Duration;

use terrane_diagnostics::secrets::{self, Context};
use terrane_plan::{Action, PlanMode, Totals};
use terrane_value::Value;

/// The attribute that best says which object this is.
pub(crate) struct Label<'a> {
    pub key: &'static str,
    pub value: Cow<'a, str>,
}

impl Label<'_> {
    pub fn of(object: &Value, context: Context) -> Option<Label<'_>> {
        fn open<'v>(parent: &'v Value, name: &str) -> Option<&'v Value> {
            parent.get(name).filter(|value| (parent.marks() | value.marks()).is_empty())
        }
        let tag = open(object, "tags").and_then(|tags| open(tags, "Name"));
        let candidates = [("id", open(object, "id")), ("name", open(object, "name")), ("tags.Name", tag)];
        candidates.into_iter().find_map(|(key, value)| {
            Some(Label { key, value: redact_id(value?.as_str().filter(|text| !text.is_empty())?, context) })
        })
    }

    /// An object that is being created or read has no label before, and one that is destroyed has none after.
    pub fn before(action: Action, object: &Value, context: Context) -> Option<Label<'_>> {
        Label::of(object, context).filter(|_| matches!(action, Action::Update | Action::Delete))
    }

    pub fn after(action: Action, object: &Value, context: Context) -> Option<Label<'_>> {
        Label::of(object, context).filter(|_| action != Action::Delete)
    }

    /// ` [id=…]`, or nothing.
    pub fn suffix(label: Option<&Label>) -> String {
        label.map(|label| format!(" [{}={}]", label.key, label.value)).unwrap_or_default()
    }
}

/// Whatever is hidden in an id from programs is hidden from people too.
pub(crate) fn redact_id(id: &str, context: Context) -> Cow<'_, str> {
    match secrets::redact_in(id, context) {
        Cow::Borrowed(id) if context != Context::Identifier => secrets::redact_in(id, Context::Identifier),
        redacted => redacted,
    }
}

/// `name=value` for each part of an identity.
pub(crate) fn identity(identity: &Value) -> String {
    let part = |(name, value): (&terrane_value::Str, &Value)| {
        let mut json = Vec::new();
        crate::json::values::known_parts(&mut json, value);
        match value.as_str() {
            Some(text) => format!("{name}={}", redact_id(text, Context::Value)),
            None if value.is_null() => format!("{name}=<null>"),
            None => format!("{name}={}", redact_id(&String::from_utf8_lossy(&json), Context::Value)),
        }
    };
    let parts: Vec<String> = identity.as_dict().into_iter().flat_map(|dict| dict.iter()).map(part).collect();
    parts.join(",")
}

/// What is said while an action runs, and what it is called once it has.
pub(crate) fn action_words(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Read => ("Reading", "Read"),
        Action::Update => ("Modifying", "Modifications"),
        Action::Delete => ("Destroying", "Destruction"),
        _ => ("Creating", "Creation"),
    }
}

pub(crate) fn ephemeral_word(verb: &str) -> &'static str {
    match verb {
        "open" => "Opening",
        "renew" => "Renewing",
        _ => "Closing",
    }
}

pub(crate) fn seconds(elapsed: Duration) -> u64 {
    elapsed.saturating_add(Duration::from_millis(500)).as_secs()
}

/// `5s`, `1m5s` or `1h0m5s`.
pub(crate) fn duration(elapsed: Duration) -> String {
    let total = seconds(elapsed);
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

/// A provisioner's output without secrets, a line at a time. Progress bars end their lines with a carriage return.
pub(crate) fn output_lines(text: &str, each: impl FnMut(&str)) {
    secrets::redact_in(text, Context::CommandOutput)
        .split(['\n', '\r'])
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
        .for_each(each);
}

fn actions(count: usize, verb: &str) -> String {
    if count > 0 { format!(" Actions: {count} {verb}.") } else { String::new() }
}

/// What follows `Plan: `.
pub(crate) fn planned_totals(Totals { import, add, change, destroy, invoke, .. }: Totals) -> String {
    let imports = if import > 0 { format!("{import} to import, ") } else { String::new() };
    format!("{imports}{add} to add, {change} to change, {destroy} to destroy.{}", actions(invoke, "to invoke"))
}

pub(crate) fn applied_totals(Totals { import, add, change, destroy, invoke, .. }: Totals, mode: PlanMode) -> String {
    if mode == PlanMode::Destroy {
        return format!("Destroy complete! Resources: {destroy} destroyed.");
    }
    let imports = if import > 0 { format!("{import} imported, ") } else { String::new() };
    format!(
        "Apply complete! Resources: {imports}{add} added, {change} changed, {destroy} destroyed.{}",
        actions(invoke, "invoked")
    )
}
