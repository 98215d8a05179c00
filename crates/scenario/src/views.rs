//! The parts of a tool's output that are compared.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::json::to_canonical;

const PLAN_KEYS: [&str; 4] = ["resource_changes", "resource_drift", "output_changes", "errored"];
const INSTANCE_KEYS: [&str; 6] =
    ["index_key", "status", "schema_version", "attributes", "dependencies", "create_before_destroy"];

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Text that differs between runs or tools, with its replacement.
static VOLATILE_TEXT: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"registry\.(terraform\.io|opentofu\.org)/", ""),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>"),
        (r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?Z", "<time>"),
        (r"(?-u:\b)(Terraform|OpenTofu|Terrane)(?-u:\b)", "<tool>"),
    ]
    .map(|(pattern, replacement)| (compile(pattern), replacement))
});
static LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| compile(r"[0-9.]{15,}"));
static DIFF_SECTION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?ms)^  # .*?^    \}$|^Plan: [^\n]*|^Changes to Outputs:.*?(?:^$|\z)|^No changes\."));

pub fn mask_volatile_text(mut text: String) -> String {
    for (pattern, replacement) in &*VOLATILE_TEXT {
        text = pattern.replace_all(&text, *replacement).into_owned();
    }
    let mask_random_id = |captures: &Captures| {
        let is_null_resource_id = captures[0].len() <= 19 && !captures[0].contains('.');
        if is_null_resource_id { "1".repeat(15) } else { captures[0].to_owned() }
    };
    LONG_NUMBER.replace_all(&text, mask_random_id).into_owned()
}

pub fn iter_elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn view_diagnostics<'v>(diagnostics: impl Iterator<Item = &'v Value>) -> Value {
    let describe = |diagnostic: &Value| {
        let mut line = format!("{}: {}", get_text(&diagnostic["severity"]), get_text(&diagnostic["summary"]));
        let range = &diagnostic["range"];
        if range.is_object() {
            line += &format!(" ({}:{})", get_text(&range["filename"]), range["start"]["line"]);
        }
        line
    };
    diagnostics.map(describe).collect::<BTreeSet<_>>().into_iter().collect()
}

fn select_members(object: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter().filter_map(|&key| Some((key.to_owned(), object.get(key)?.clone()))).collect()
}

fn view_instance(instance: &Value) -> Value {
    let mut sensitive_paths: Vec<String> = iter_elements(&instance["sensitive_attributes"]).map(to_canonical).collect();
    sensitive_paths.sort();
    let mut view = Value::from(select_members(instance, &INSTANCE_KEYS));
    view["deposed"] = instance.get("deposed").is_some().into();
    view["sensitive"] = sensitive_paths.into();
    view
}

pub fn view_state(state: &Value) -> Value {
    let mut resources = Map::new();
    for resource in iter_elements(&state["resources"]) {
        let instances: Vec<Value> = iter_elements(&resource["instances"]).map(view_instance).collect();
        if !instances.is_empty() {
            let parts = ["module", "mode", "type", "name"].map(|key| get_text(&resource[key]));
            let address = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
            resources.insert(address, json!({"provider": resource["provider"], "instances": instances}));
        }
    }
    json!({"outputs": state.get("outputs").unwrap_or(&json!({})), "resources": resources})
}

pub fn view_plan(plan: &Value) -> Value {
    let mut view = select_members(plan, &PLAN_KEYS);
    view.retain(|_, value| ![json!(null), json!(false), json!([]), json!({})].contains(value));
    for changes in view.values_mut().filter_map(Value::as_array_mut) {
        for change in changes.iter_mut() {
            if let Some(deposed_key) = change.get_mut("deposed") {
                *deposed_key = true.into();
            }
            if let Some(Value::Array(paths)) = change.pointer_mut("/change/replace_paths") {
                paths.sort_by_cached_key(to_canonical);
            }
        }
        changes.sort_by_cached_key(|change| (get_text(&change["address"]).to_owned(), change.get("deposed").is_some()));
    }
    let checks = iter_elements(&plan["checks"]);
    let statuses = checks.map(|check| (get_text(&check["address"]["to_display"]), check["status"].clone()));
    view.insert("checks".to_owned(), statuses.collect());
    view.into()
}

/// The resource diffs, output changes and totals of a human-readable plan.
pub fn view_diff(plan: &str) -> Value {
    DIFF_SECTION.find_iter(plan).flat_map(|section| section.as_str().lines()).collect()
}
