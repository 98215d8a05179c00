//! `show -json` of a plan.

use terrane_addr::{Key, Mode, ModuleInstance};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, secrets};
use terrane_plan::{
    Action, Deferred, DeferredReason, Importing, Invocation, OutputChange, Plan, Reason, ResourceChange,
};
use terrane_value::{Type, Value};

use super::checks::checks;
use super::configuration::configuration;
use super::state;
use super::tree::{ModuleTree, identify};
use super::values::{path, sensitive_mask, unknown_mask};
use super::writer::{Fields, line};
use crate::secrets::CopyFilter;
use crate::{FORMAT_LEVEL, ProviderSchemas, is_listed};

/// After an error, `out` holds a document that is of no use.
pub fn plan(out: &mut Vec<u8>, plan: &Plan, config: &Config, providers: &ProviderSchemas) -> Result<(), Diagnostic> {
    line(out, |fields| {
        fields.string("format_version", "1.2");
        fields.string("terraform_version", FORMAT_LEVEL);
        fields.named("variables", &plan.variables, |fields, value| fields.value("value", value));
        fields.object("planned_values", |fields| planned_values(fields, plan));
        fields.objects("resource_drift", &plan.drift, resource_change);
        fields.objects("resource_changes", plan.changes.iter().filter(|change| is_listed(change)), resource_change);
        fields.objects("deferred_changes", &plan.deferred, deferred_change);
        fields.objects("action_invocations", &plan.invocations, invocation);
        fields.named("output_changes", plan.outputs.iter().map(|output| (&output.name, output)), output_change);
        if !state::is_empty(&plan.prior_state) {
            fields.object("prior_state", |fields| state::document(fields, &plan.prior_state, &plan.schemas))?;
        }
        fields.object("configuration", |fields| configuration(fields, config, &plan.schemas, providers));
        fields.objects("relevant_attributes", &plan.relevant_attributes, |fields, (addr, attribute)| {
            fields.display("resource", addr);
            path(fields.key("attribute"), attribute);
        });
        checks(fields, &plan.checks);
        crate::unresolved::write_json(fields, &plan.list_unresolved());
        fields.optional("timestamp", Some(&plan.timestamp));
        fields.literal("applyable", plan.has_changes() && !plan.errored);
        fields.literal("complete", plan.is_complete());
        fields.literal("errored", plan.errored);
        Ok(())
    })
}

fn planned_values(fields: &mut Fields, plan: &Plan) {
    let outputs = plan.outputs.iter().filter(|output| output.action != Action::Delete);
    fields.named("outputs", outputs.map(|output| (&output.name, output)), |fields, output| {
        fields.output(output.before_sensitive || output.after_sensitive, &output.after, true);
    });
    let remaining = plan.changes.iter().filter(|change| change.action != Action::Delete && change.deposed.is_none());
    let mut remaining: Vec<(String, &ResourceChange)> = remaining.map(|c| (c.addr.to_string(), c)).collect();
    remaining.sort_by(|a, b| a.0.cmp(&b.0));
    let mut tree = ModuleTree::default();
    for entry in remaining {
        tree.resources_in(&entry.1.addr.module).push(entry);
    }
    fields.object("root_module", |root| {
        tree.write(root, "", &mut |fields, (address, change)| planned_resource(fields, plan, address, change));
    });
}

fn planned_resource(fields: &mut Fields, plan: &Plan, address: &str, change: &ResourceChange) {
    let schema = plan.schema(change);
    fields.string("address", address);
    identify(fields, &change.addr.resource, &change.addr.key, &change.provider.source);
    fields.literal("schema_version", schema.map_or(0, |schema| schema.version));
    if change.after.children().iter().any(Value::is_known) {
        fields.value("values", &change.after);
    }
    sensitive_mask(fields.key("sensitive_values"), &change.after);
    if let Some(identity) = change.after_identity.as_ref().filter(|identity| !identity.is_null()) {
        let version = schema.and_then(|schema| schema.identity.as_ref()).map_or(0, |identity| identity.version);
        fields.literal("identity_schema_version", version);
        fields.value("identity", identity);
    }
}

fn actions(action: Action) -> &'static [&'static str] {
    match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
        Action::CreateThenForget => &["create", "forget"],
    }
}

pub(crate) fn reason_name(reason: &Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "replace_because_tainted",
        Reason::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
        Reason::ReplaceByRequest => "replace_by_request",
        Reason::ReplaceByTriggers => "replace_by_triggers",
        Reason::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
        Reason::DeleteBecauseNoModule => "delete_because_no_module",
        Reason::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
        Reason::DeleteBecauseCountIndex => "delete_because_count_index",
        Reason::DeleteBecauseEachKey => "delete_because_each_key",
        Reason::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
        Reason::DeleteBecauseDisabled => "delete_because_enabled_false",
        Reason::ForgetBecauseSkipDestroy => "forgot_because_lifecycle_destroy_in_state",
        Reason::ForgetBecauseImported(_) => "forgot_because_imported",
        Reason::ReadBecauseConfigUnknown => "read_because_config_unknown",
        Reason::ReadBecauseDependencyPending | Reason::ReadBecauseNotYetCreated(_) => "read_because_dependency_pending",
        Reason::ReadBecauseCheckNested => "read_because_check_nested",
    }
}

fn module_address(fields: &mut Fields, module: &ModuleInstance) {
    if !module.is_root() {
        fields.display("module_address", module);
    }
}

fn resource_change(fields: &mut Fields, change: &ResourceChange) {
    fields.display("address", &change.addr);
    change.previous_addr.iter().for_each(|previous| fields.display("previous_address", previous));
    module_address(fields, &change.addr.module);
    identify(fields, &change.addr.resource, &change.addr.key, &change.provider.source);
    fields.optional("deposed", change.deposed.as_deref());
    fields.object("change", |fields| {
        sides(fields, change.action, &change.before, &change.after, "{}");
        sensitive_mask(fields.key("before_sensitive"), &change.before);
        sensitive_mask(fields.key("after_sensitive"), &change.after);
        fields.list("replace_paths", &change.replace_paths, path);
        provenance(fields, change, CopyFilter::DISABLED);
        for (name, identity) in
            [("before_identity", &change.before_identity), ("after_identity", &change.after_identity)]
        {
            identity.iter().filter(|identity| !identity.is_null()).for_each(|identity| fields.value(name, identity));
        }
    });
    fields.optional("action_reason", change.reason.as_ref().map(reason_name));
}

/// How an object that is imported is found, and the configuration that was written for it.
pub(crate) fn provenance(fields: &mut Fields, change: &ResourceChange, filter: CopyFilter) {
    match &change.importing {
        Some(Importing::Id(id)) => fields.object("importing", |fields| fields.string("id", &filter.redact(id))),
        Some(Importing::Identity(identity)) => {
            fields.object("importing", |fields| fields.value("identity", &filter.redact_value(identity)));
        }
        None => {}
    }
    fields.optional("generated_config", change.generated_config.as_deref().map(|text| filter.redact(text)).as_deref());
}

/// `all_known` is the mask of an `after` in which nothing is unknown.
fn sides(fields: &mut Fields, action: Action, before: &Value, after: &Value, all_known: &str) {
    fields.strings("actions", actions(action));
    fields.value("before", before);
    if after.is_known() {
        fields.value("after", after);
    }
    match after.is_wholly_known() {
        true => fields.literal("after_unknown", all_known),
        false => unknown_mask(fields.key("after_unknown"), after),
    }
}

fn output_change(fields: &mut Fields, output: &OutputChange) {
    sides(fields, output.action, &output.before, &output.after, "false");
    let sensitive = output.before_sensitive || output.after_sensitive;
    fields.literal("before_sensitive", sensitive);
    fields.literal("after_sensitive", sensitive);
}

fn invocation(fields: &mut Fields, Invocation { addr, provider, config, trigger }: &Invocation) {
    fields.display("address", addr);
    fields.string("type", &addr.resource.type_name);
    fields.string("name", &addr.resource.name);
    fields.value("config_values", config);
    sensitive_mask(fields.key("config_sensitive"), config);
    unknown_mask(fields.key("config_unknown"), config);
    fields.display("provider_name", provider);
    let Some(trigger) = trigger else { return fields.object("invoke_action_trigger", |_| {}) };
    fields.object("lifecycle_action_trigger", |fields| {
        fields.display("triggering_resource_address", &trigger.resource);
        fields.display("action_trigger_event", format_args!("{:?}", trigger.event));
        fields.literal("action_trigger_block_index", trigger.block);
        fields.literal("actions_list_index", trigger.position);
    });
}

fn deferred_change(fields: &mut Fields, deferred: &Deferred) {
    let (reason, wildcard) = match deferred.reason {
        DeferredReason::InstanceCountUnknown => ("instance_count_unknown", "[*]"),
        DeferredReason::ResourceConfigUnknown => ("resource_config_unknown", ""),
        DeferredReason::ProviderConfigUnknown => ("provider_config_unknown", ""),
        DeferredReason::AbsentPrereq => ("absent_prereq", ""),
        DeferredReason::DeferredPrereq => ("deferred_prereq", ""),
    };
    fields.string("reason", reason);
    fields.string("waits_for", &secrets::redact(&deferred.waits_for));
    fields.object("resource_change", |fields| {
        let addr = &deferred.addr;
        fields.display("address", format_args!("{addr}{wildcard}"));
        module_address(fields, &addr.module);
        identify(fields, &addr.resource, &Key::None, &deferred.provider);
        // The format has no action for "not known yet", so this describes an instance that is wholly unknown.
        let action = if addr.resource.mode == Mode::Managed { Action::Create } else { Action::Read };
        fields.object("change", |fields| {
            sides(fields, action, &Value::null(Type::Dynamic), &Value::dynamic(), "{}");
            fields.literal("before_sensitive", false);
            fields.literal("after_sensitive", false);
        });
    });
}
