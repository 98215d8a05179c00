//! Asks a provider what it would do to one object. A plan does this, and an apply does it again with final values.

use terrane_addr::{AbsInstance, Key, Mode, ProviderSource};
use terrane_diagnostics::Diagnostic;
use terrane_provider::{DeferReason, PlanRequest, RemoteObject, ResourceType};
use terrane_state::Object;
use terrane_value::{Marks, Path, Value};

use super::{Client, Connection, DiagnosticLocation, EvalContext, NodeResult};
use crate::graph::ResourceBlock;
use crate::object::{Mismatch, ignore, proposed::proposed, stored, unchanged, valid_plan};

/// How many mismatches one diagnostic lists.
const MAX_LISTED_MISMATCHES: usize = 10;

/// One resource instance with its provider connection.
#[derive(Clone, Copy)]
pub struct InstanceContext<'t> {
    pub block: &'t ResourceBlock<'t>,
    pub addr: &'t AbsInstance,
    pub connection: &'t Connection,
    pub provider_key: &'t Key,
    pub meta: Option<&'t Value>,
}

impl<'t> InstanceContext<'t> {
    pub fn new(block: &'t ResourceBlock<'t>, addr: &'t AbsInstance, client: &'t Client) -> InstanceContext<'t> {
        InstanceContext {
            block,
            addr,
            connection: &client.connection,
            provider_key: &client.key,
            meta: client.meta.as_ref(),
        }
    }

    /// What a new state object takes from its block.
    pub fn base_object(self) -> Object {
        let is_managed = self.addr.resource.mode == Mode::Managed;
        Object {
            dependencies: if is_managed { self.block.applied_dependencies.clone() } else { Default::default() },
            create_before_destroy: is_managed && self.block.create_before_destroy,
            skip_destroy: self.block.config.lifecycle.forget,
            provider_key: self.provider_key.clone(),
            ..Object::default()
        }
    }

    pub fn ty(self) -> ResourceType<'t> {
        ResourceType { meta: self.meta, ..self.block.ty() }
    }

    pub fn location(self) -> DiagnosticLocation<'t> {
        DiagnosticLocation::of(self.block, self.addr)
    }

    pub fn absent(self) -> RemoteObject {
        stored::absent(&self.block.bound.schema)
    }

    /// A provider's value, with the marks of the values that it was made from and those of the schema.
    pub fn mark(self, value: &Value, sources: &[&Value]) -> Value {
        let paths: Vec<Path> = sources.iter().flat_map(|source| source.marked_paths(Marks::SENSITIVE)).collect();
        let marked = self.block.bound.schema.block.mark_sensitive(&value.mark_paths(&paths, Marks::SENSITIVE));
        marked.register_secrets();
        marked
    }

    pub fn build_provider_error(
        self,
        summary: &str,
        what: &str,
        lines: impl IntoIterator<Item = String>,
    ) -> Diagnostic {
        self.location().locate(build_provider_error(
            &self.block.provider.source,
            summary,
            &format!("{what} {}", self.addr),
            lines,
        ))
    }
}

/// The error for a response that violates the protocol.
pub fn build_provider_error(
    source: &ProviderSource,
    summary: &str,
    what: &str,
    lines: impl IntoIterator<Item = String>,
) -> Diagnostic {
    let lines: String = lines.into_iter().take(MAX_LISTED_MISMATCHES).map(|line| format!("\n  {line}")).collect();
    let end = if lines.is_empty() { "." } else { ":" };
    Diagnostic::error(summary)
        .detail(format!("The provider {} {what}{end}{lines}", source.short()))
        .help("This is a bug in that provider. Report it to its maintainers.")
}

pub struct PlannedObject {
    /// With its marks.
    pub planned: RemoteObject,
    /// The configuration as the provider saw it, after `ignore_changes`.
    pub config: Value,
    /// The attributes that change and cannot be updated in place.
    pub replace_paths: Vec<Path>,
    pub deferred: Option<DeferReason>,
}

impl EvalContext<'_> {
    /// With a null `prior`, plans a new object.
    pub async fn plan_resource_change(
        &self,
        target: InstanceContext<'_>,
        prior: &RemoteObject,
        config: &Value,
        allow_deferral: bool,
    ) -> NodeResult<PlannedObject> {
        let (lifecycle, schema) = (&target.block.config.lifecycle, &target.block.bound.schema.block);
        let config = ignore::in_config(lifecycle, schema, &prior.value, config);
        let proposed = proposed(schema, &prior.value, &config);
        let request = PlanRequest { prior, proposed: &proposed, config: &config, allow_deferral };
        let response =
            self.check_response(target.connection.provider.plan(target.ty(), request).await, target.location())?;
        let mut planned = response.object;
        if response.deferred.is_some() && allow_deferral {
            return Ok(PlannedObject { planned, config, replace_paths: Vec::new(), deferred: response.deferred });
        }
        let invalid = |lines: Vec<String>| {
            target.build_provider_error("Provider produced invalid plan", "made an invalid plan for", lines)
        };
        if planned.value.as_dict().is_none() || response.deferred.is_some() {
            return Err(invalid(vec!["it planned no object".to_owned()]).into());
        }
        if response.legacy_type_system {
            planned.value = ignore::in_plan(lifecycle, &prior.value, &planned.value).unmarked_deep();
        } else {
            let broken = valid_plan::check(schema, &prior.value, &config, &target.mark(&planned.value, &[&config]));
            if !broken.is_empty() {
                return Err(
                    invalid(broken.iter().map(|m: &Mismatch| m.describe("configured", "planned")).collect()).into()
                );
            }
        }
        planned.value =
            target.mark(&schema.without_write_only(&planned.value), &[&config]).without_marks_deep(Marks::EPHEMERAL);
        let mut replace_paths = Vec::new();
        for path in response.requires_replace.into_iter().filter(|_| !prior.value.is_null()) {
            let is_write_only = || {
                config.at_path(&path).is_some_and(|value| !value.is_null())
                    && schema.has_write_only()
                    && schema.without_write_only(&config).at_path(&path).is_none_or(Value::is_null)
            };
            if (differs_at(&prior.value, &planned.value, &path) || is_write_only()) && !replace_paths.contains(&path) {
                replace_paths.push(path);
            }
        }
        Ok(PlannedObject { planned, config, replace_paths, deferred: None })
    }
}

/// A path that leads nowhere counts as null, unless it passes through an unknown.
pub fn differs_at(before: &Value, after: &Value, path: &Path) -> bool {
    match (before.at_path(path), after.at_path(path)) {
        (Some(before), Some(after)) => !unchanged(before, after),
        (before, None) if before.is_none_or(Value::is_null) => {
            let mut prefixes = (0..path.0.len()).filter_map(|n| after.at_path(&Path(path.0[..n].to_vec())));
            prefixes.any(|value| !value.is_known())
        }
        (before, after) => before.or(after).is_some_and(|value| !value.is_null()),
    }
}
