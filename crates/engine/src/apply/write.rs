//! Creates, updates or reads one object.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::Mode;
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, ResourceChange, Subject};
use terrane_provider::{ApplyRequest, RemoteObject};
use terrane_state::{DeposedKey, Edit, Object, Operation, TriggerStatus};
use terrane_value::Value;

use super::Applier;
use crate::context::{
    InstanceContext, InstanceScope, NodeError, NodeResult, PlannedObject, Rule, capture, merge_results,
};
use crate::object::{compatible, stored, unchanged};
use crate::plan::downgrade_check_errors;

pub(super) fn edit(change: &ResourceChange, deposed: Option<DeposedKey>, object: Option<Arc<Object>>) -> Edit {
    Edit::Object { addr: change.addr.clone(), deposed, provider: change.provider.clone(), object }
}

/// Makes `remote` the instance's current object.
fn store(
    change: &ResourceChange,
    target: InstanceContext<'_>,
    remote: &RemoteObject,
    base: &Object,
) -> NodeResult<Edit> {
    let object = stored::encode(&target.block.bound.schema, remote, base)?;
    Ok(edit(change, None, Some(Arc::new(object))))
}

impl Applier<'_> {
    pub(super) fn prior_object(&self, change: &ResourceChange) -> Option<&Arc<Object>> {
        self.plan.prior_state.instance(&change.addr)?.object(change.deposed.as_ref())
    }

    pub(super) async fn write(&self, index: usize) -> NodeResult {
        let change = &self.plan.changes[index];
        let unplanned = || {
            Diagnostic::error("Planned instance no longer exists")
                .detail(format!("The plan has {}, but the configuration now gives no such instance.", change.addr))
        };
        let block = self.context.graph.block_at(&change.addr.config()).ok_or_else(unplanned)?;
        let frame = self.context.find_frame(&change.addr.module).flatten();
        let found = frame.and_then(|frame| Some((frame.expansion(block.index)?.get(&change.addr.key)?, frame)));
        let (each, frame) = found.ok_or_else(|| self.postpone_or_fail(block, &change.addr, unplanned()))?;
        let scope = self.context.scope(&frame, &each);
        let client = self.context.client_in(block, &frame, &each).await?;
        let target = InstanceContext::new(block, &change.addr, &client);
        let outcome = async {
            self.context.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
            let config = self.context.arguments(block, scope)?;
            self.context.validate_arguments(target.connection, block, &config, target.location()).await?;
            let value = match change.addr.resource.mode {
                Mode::Managed => self.write_managed(index, target, scope, &config).await?,
                _ => self.read(change, target, &config).await?,
            };
            frame.set_instance(block.index, each.key.clone(), value.clone());
            self.done.borrow_mut().push(index);
            self.context.check(block.node, scope.with_self(&value), Rule::Postcondition, &block.config.postconditions)
        };
        downgrade_check_errors(&self.context, block, outcome.await)
    }

    async fn read(&self, change: &ResourceChange, target: InstanceContext<'_>, config: &Value) -> NodeResult<Value> {
        let schema = &target.block.bound.schema;
        let value = target.require_object(self.context.read_data(target, config).await?)?;
        let remote = RemoteObject { value, ..target.absent() };
        self.record(None, vec![store(change, target, &remote, &target.base_object())?])?;
        self.record_inconsistencies(
            target.block,
            target.addr,
            compatible::check(&schema.block, &change.after, &remote.value),
        );
        Ok(remote.value)
    }

    async fn write_managed(
        &self,
        index: usize,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        config: &Value,
    ) -> NodeResult<Value> {
        let change = &self.plan.changes[index];
        let updated = self.prior_object(change).filter(|_| change.action == Action::Update);
        let prior = updated.map_or_else(
            || target.absent(),
            |object| RemoteObject {
                value: change.before.clone(),
                private: object.private.clone(),
                identity: change.before_identity.clone(),
            },
        );
        let proposal = self.final_plan(change, target, &prior, config).await?;
        let base = Object {
            dependencies: self.with_action_dependencies(target.addr, &target.block.applied_dependencies),
            captures: capture(
                scope,
                &target.block.bound.captured,
                updated.map_or(&BTreeMap::new(), |object| &object.captures),
            ),
            is_duplicate: updated.is_some_and(|object| object.is_duplicate),
            ..target.base_object()
        };
        let subject = Subject { addr: target.addr, deposed: None };
        let value = match updated {
            // Only its marks change, or what was unknown has turned out to be what it was.
            Some(_) if unchanged(&prior.value, &proposal.planned.value) => {
                let kept = RemoteObject { value: proposal.planned.value, ..prior.clone() };
                let mut edits = vec![store(change, target, &kept, &base)?];
                edits.extend(self.build_trigger_edits(target.addr, Some(TriggerStatus::Applied)));
                self.record(None, edits)?;
                if !unchanged(&change.before, &change.after) {
                    return Ok(kept.value);
                }
                self.context
                    .run_with_progress_events(subject, Action::Update, &prior.value, async { Ok(kept.value) })
                    .await?
            }
            Some(_) => {
                self.context
                    .run_with_progress_events(
                        subject,
                        Action::Update,
                        &prior.value,
                        self.put(index, target, &prior, &proposal, base),
                    )
                    .await?
            }
            None => {
                self.context
                    .run_with_progress_events(
                        subject,
                        Action::Create,
                        &prior.value,
                        self.create(index, target, scope, &proposal, base),
                    )
                    .await?
            }
        };
        let mut totals = self.totals.borrow_mut();
        *(if updated.is_some() { &mut totals.change } else { &mut totals.add }) += 1;
        totals.forget += usize::from(change.action == Action::CreateThenForget);
        Ok(value)
    }

    /// Plans again with every value known, and makes sure that this is still the approved change.
    async fn final_plan(
        &self,
        change: &ResourceChange,
        target: InstanceContext<'_>,
        prior: &RemoteObject,
        config: &Value,
    ) -> NodeResult<PlannedObject> {
        if !config.is_wholly_known() {
            let detail = "Some of its arguments are still unknown, because what they refer to was not applied.";
            let fallback_error =
                target.location().locate(Diagnostic::error("Configuration contains unknown value").detail(detail));
            return Err(self.postpone_or_fail(target.block, target.addr, fallback_error));
        }
        let proposal = self.context.plan_resource_change(target, prior, config, false).await?;
        let mismatches = compatible::check(&target.block.bound.schema.block, &change.after, &proposal.planned.value);
        let mut lines: Vec<String> = mismatches.iter().map(|mismatch| mismatch.describe("approved", "now")).collect();
        lines.extend(
            proposal.replace_paths.iter().map(|path| format!("{path}: approved as an update, now needs a replacement")),
        );
        if lines.is_empty() {
            return Ok(proposal);
        }
        let fallback_error = target.build_provider_error(
            "Provider produced inconsistent final plan",
            "changed its plan, though its inputs did not change, for",
            lines,
        );
        Err(self.postpone_or_fail(target.block, target.addr, fallback_error))
    }

    /// An object is stored as tainted until its provisioners have finished.
    async fn create(
        &self,
        index: usize,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        proposal: &PlannedObject,
        base: Object,
    ) -> NodeResult<Value> {
        let (change, provisioners) = (&self.plan.changes[index], &target.block.bound.provisioners);
        let tainted = provisioners.iter().any(|provisioner| !provisioner.on_destroy);
        let value = self.put(index, target, &target.absent(), proposal, Object { tainted, ..base }).await?;
        if tainted {
            scope.frame.set_instance(target.block.index, change.addr.key.clone(), value.clone());
            Box::pin(self.context.provision(target.addr, scope.with_self(&value), provisioners, false)).await?;
            let object = self.state.borrow().instance(target.addr).and_then(|instance| instance.current.clone());
            let object = object.map(|object| Arc::new(Object { tainted: false, ..Object::clone(&object) }));
            self.record(None, vec![edit(change, None, object)])?;
        }
        Ok(value)
    }

    /// Has the provider create or update, and stores whatever object that leaves, even after an error.
    async fn put(
        &self,
        index: usize,
        target: InstanceContext<'_>,
        prior: &RemoteObject,
        proposal: &PlannedObject,
        mut base: Object,
    ) -> NodeResult<Value> {
        let (change, schema, is_new) = (&self.plan.changes[index], &target.block.bound.schema, prior.value.is_null());
        let intent = self.record_intent(
            change,
            if is_new { Operation::Create } else { Operation::Update },
            &proposal.planned.value,
        )?;
        self.record(None, self.build_trigger_edits(target.addr, Some(TriggerStatus::Started)))?;
        let request = ApplyRequest { prior: &prior.value, planned: &proposal.planned, config: &proposal.config };
        let reply = target.connection.provider.apply(target.ty(), request).await;
        let is_unknown =
            reply.diagnostics.iter().any(|problem| super::intents::is_outcome_unknown(&problem.diagnostic));
        let outcome = self.context.check_diagnostics(target.location().locate_all(reply.diagnostics));
        // Without a response the outcome is unknown, so the intent stays unresolved.
        let Some(answer) = reply.value else {
            return merge_results(outcome, Err(NodeError::already_reported())).map(|()| Value::dynamic());
        };
        let mut remote = answer.object;
        if remote.value.as_dict().is_none() {
            if outcome.is_err() && !is_unknown && self.context.ensure_running().is_ok() {
                self.record(Some(intent), Vec::new())?;
                self.record(None, self.build_trigger_edits(target.addr, None))?;
            }
            outcome?;
            return Err(target
                .build_provider_error(
                    "Provider produced inconsistent result after apply",
                    "returned no object, and no error, for",
                    [],
                )
                .into());
        }
        remote.value =
            target.mark(&schema.block.without_write_only(&remote.value), &[&change.after, &proposal.planned.value]);
        let outcome = outcome.and_then(|()| {
            self.check_result(target, &proposal.planned.value, &remote.value, answer.legacy_type_system)
        });
        remote.value = remote.value.unknown_as_null();
        base.tainted |= is_new && outcome.is_err();
        if let (Err(_), false, Some(object)) = (&outcome, is_new, self.prior_object(change)) {
            base.dependencies = object.dependencies.clone();
        }
        let mut edits = vec![store(change, target, &remote, &base)?];
        if change.action == Action::CreateThenDelete {
            edits.push(edit(change, Some(self.deposed_key(index)), self.prior_object(change).cloned()));
        }
        let has_changed = outcome.is_ok() || !unchanged(&prior.value, &remote.value);
        edits.extend(self.build_trigger_edits(target.addr, has_changed.then_some(TriggerStatus::Applied)));
        merge_results(outcome, self.record(Some(intent), edits)).map(|()| remote.value)
    }

    fn check_result(
        &self,
        target: InstanceContext<'_>,
        planned: &Value,
        actual: &Value,
        is_legacy: bool,
    ) -> NodeResult {
        if !actual.is_wholly_known() {
            return Err(target
                .build_provider_error(
                    "Provider returned invalid result object after apply",
                    "left values unknown in",
                    [],
                )
                .into());
        }
        let mismatches = compatible::check(&target.block.bound.schema.block, planned, actual);
        if is_legacy || mismatches.is_empty() {
            self.record_inconsistencies(target.block, target.addr, mismatches);
            return Ok(());
        }
        let lines = mismatches.iter().map(|mismatch| mismatch.describe("planned", "came out"));
        Err(target
            .build_provider_error(
                "Provider produced inconsistent result after apply",
                "did not keep to its plan for",
                lines,
            )
            .into())
    }

    /// The key under which a replaced object waits to be destroyed: one that the instance does not use yet.
    pub(super) fn deposed_key(&self, index: usize) -> DeposedKey {
        let taken = self.plan.prior_state.instance(&self.plan.changes[index].addr).map(|instance| &instance.deposed);
        let mut keys =
            (0..).map(|attempt: u32| DeposedKey::from(format!("{:08x}", self.deposed_seed.wrapping_add(attempt))));
        keys.find(|key| taken.is_none_or(|taken| !taken.contains_key(key))).unwrap_or_default()
    }
}
