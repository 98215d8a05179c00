//! Collects the secrets of a loaded plan or state, and hides the unmarked copies of secrets in values.

use std::borrow::Cow;

use terrane_diagnostics::secrets::{Context, Matches, SecretSubset, lock_redactor};
use terrane_plan::{Importing, Plan, Schemas};
use terrane_state::{Attributes, Object, State};
use terrane_value::{Kind, Marks, Str, Value, json};

use crate::{Style, is_news, stored};

/// Registers the marked values and sensitive outputs of `plan`.
pub fn register_plan(plan: &Plan) {
    for change in plan.changes.iter().chain(&plan.drift) {
        change.before.register_secrets();
        change.after.register_secrets();
    }
    plan.invocations.iter().for_each(|invocation| invocation.config.register_secrets());
    for output in &plan.outputs {
        if output.before_sensitive {
            output.before.register_output_secrets();
        }
        if output.after_sensitive {
            output.after.register_output_secrets();
        }
    }
}

/// The secrets that have unmarked copies in the printed parts of `plan`. A process that loads the plan cannot derive
/// them all from its marks: they may come from a variable, a local value or an import id.
pub fn export_plan_secrets(plan: &Plan) -> SecretSubset {
    let (mut subset, mut redactor) = (SecretSubset::default(), lock_redactor());
    if redactor.is_empty() {
        return subset;
    }
    let mut export_value = |value: &Value| {
        value.visit_unmarked_texts(&mut |text| redactor.export_matches(text, &mut subset));
    };
    for change in plan.changes.iter().filter(|change| is_news(change)).chain(&plan.drift) {
        export_value(&change.before);
        export_value(&change.after);
        match &change.importing {
            Some(Importing::Id(id)) => export_value(&Value::from(id.as_str())),
            Some(Importing::Identity(identity)) => export_value(identity),
            None => {}
        }
    }
    for output in plan.outputs.iter().filter(|output| !output.before_sensitive && !output.after_sensitive) {
        export_value(&output.before);
        export_value(&output.after);
    }
    plan.invocations.iter().for_each(|invocation| export_value(&invocation.config));
    plan.deferred.iter().for_each(|block| export_value(&Value::from(block.waits_for.as_str())));
    subset
}

/// Registers the sensitive attributes and outputs of `state`. For a type that `schemas` lacks, only the stored
/// sensitive paths count.
pub fn register_state(state: &State, schemas: &Schemas) {
    for (addr, resource) in &state.resources {
        let schema = stored::find_schema(addr, resource, schemas);
        let has_sensitive_attributes = schema.is_some_and(|schema| schema.block.has_sensitive());
        for (key, instance) in &resource.instances {
            for (_, object) in instance.objects() {
                object.captures.values().for_each(Value::register_secrets);
                if has_sensitive_attributes || !object.sensitive_paths.is_empty() {
                    let typed = schema.and_then(|schema| stored::decode(addr, key, object, schema).ok());
                    typed.or_else(|| decode_without_schema(object)).iter().for_each(Value::register_secrets);
                }
            }
        }
    }
    for output in state.outputs.values().filter(|output| output.sensitive) {
        output.value.register_output_secrets();
    }
}

fn decode_without_schema(object: &Object) -> Option<Value> {
    let Attributes::Json(text) = &object.attributes else { return None };
    let attributes = json::decode_implied(text.as_bytes()).ok()?;
    // A path into a dynamically typed attribute has no step for the wrapper that holds its type.
    let unwrapped = attributes.map_children(|attribute| match (attribute.get("type"), attribute.get("value")) {
        (Some(ty), Some(value)) if attribute.len() == 2 && ty.as_slice().is_some() => value.clone(),
        _ => attribute.clone(),
    });
    Some(unwrapped.mark_paths(&object.sensitive_paths, Marks::SENSITIVE))
}

/// Hides copies of secrets in one context, or nothing.
#[derive(Clone, Copy)]
pub(crate) struct CopyFilter(Option<Context>);

impl CopyFilter {
    pub const DISABLED: CopyFilter = CopyFilter(None);

    pub fn new(style: Style, context: Context) -> CopyFilter {
        if style.show_sensitive || lock_redactor().is_empty() {
            CopyFilter::DISABLED
        } else {
            CopyFilter(Some(context))
        }
    }

    pub fn for_stream() -> CopyFilter {
        CopyFilter::new(Style::default(), Context::Identifier)
    }

    /// Also hides the results of `nonsensitive()`.
    pub fn for_computed_value(self) -> CopyFilter {
        CopyFilter(self.0.map(|_| Context::ComputedValue))
    }

    pub fn find_matches(self, text: &str) -> Matches<'_> {
        self.0.map_or(Matches::none(text), |context| lock_redactor().find_matches(text, context))
    }

    pub fn redact(self, text: &str) -> Cow<'_, str> {
        self.find_matches(text).redact()
    }

    /// Redacts the strings and keys of `value`.
    pub fn redact_value(self, value: &Value) -> Value {
        let has_secret = self.0.is_some_and(|context| value.contains_secret(&mut lock_redactor(), context));
        if has_secret { self.replace_secrets(value) } else { value.clone() }
    }

    /// Builds objects and tuples, because redacted attribute names can make the types of elements differ.
    fn replace_secrets(self, value: &Value) -> Value {
        let redact_entry = |(key, child): (&Str, &Value)| (Str::from(self.redact(key)), self.replace_secrets(child));
        match value.kind() {
            Kind::String(text) => Value::string(self.redact(text)),
            Kind::Map(dict) | Kind::Object(dict) => Value::object(dict.iter().map(redact_entry)),
            _ if value.is_empty() => value.clone(),
            _ => Value::tuple(value.children().iter().map(|child| self.replace_secrets(child)).collect()),
        }
    }

    /// Whether `value` is a number or a collection that is hidden as a whole.
    pub fn hides_value(self, value: &Value) -> bool {
        let Some(context) = self.0 else { return false };
        match value.as_number() {
            Some(number) => !self.find_matches(&number.to_string()).is_empty(),
            None => value.is_copy_of_sensitive_collection(context),
        }
    }
}
