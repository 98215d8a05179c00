//! Plans the end of objects: those that are replaced, surplus, no longer declared, or part of a destroy.

use std::rc::Rc;
use std::sync::Arc;

use terrane_addr::{AbsInstance, Key};
use terrane_config::Repetition;
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, PlanMode, Reason, ResourceChange};
use terrane_provider::{PlanRequest, ResourceType};
use terrane_value::{Path, Type, Value, convert};

use super::refresh::PriorObject;
use super::{DestroyConfig, Planner};
use crate::context::{Client, DiagnosticLocation, ModuleValues, NodeResult, RepetitionData, build_provider_error};
use crate::graph::ResourceBlock;
use crate::object::stored;

pub struct PendingDeletion {
    pub prior: PriorObject,
    pub action: Action,
    pub reason: Option<Reason>,
    /// The attributes that force its replacement.
    pub replace_paths: Vec<Path>,
}

pub fn reject_protected(block: &ResourceBlock, addr: &AbsInstance) -> Diagnostic {
    Diagnostic::error("Instance cannot be destroyed")
        .at(block.config.span)
        .detail(format!("This plan would destroy {addr}, and its prevent_destroy is true."))
        .help("Undo the change that causes this, leave it out with -target, or turn prevent_destroy off.")
}

impl Planner<'_> {
    /// Schedules the deletion of an object, or its removal from the state if it must not be destroyed.
    fn schedule_deletion(&self, prior: PriorObject, mut reason: Option<Reason>) {
        let destroy_config = DestroyConfig::find(self.context.graph, &prior.addr.config());
        let mut action = Action::Delete;
        if destroy_config.as_ref().is_some_and(DestroyConfig::forgets) {
            action = Action::Forget;
        } else if prior.object.skip_destroy
            && !destroy_config.as_ref().is_some_and(DestroyConfig::overrides_skip_destroy)
        {
            action = Action::Forget;
            reason = Some(Reason::ForgetBecauseSkipDestroy);
        }
        self.pending_deletions.borrow_mut().push(PendingDeletion { prior, action, reason, replace_paths: Vec::new() });
    }

    pub(super) fn schedule_replacement(&self, prior: PriorObject, change: &ResourceChange) {
        let replace_paths = change.replace_paths.clone();
        self.pending_deletions.borrow_mut().push(PendingDeletion {
            prior,
            action: change.action,
            reason: None,
            replace_paths,
        });
    }

    /// An object whose block is gone.
    pub(super) fn schedule_orphan_deletion(&self, prior: PriorObject) {
        let reason = match self.moves.previous.contains_key(&prior.addr) {
            true => Reason::DeleteBecauseNoMoveTarget,
            false => Reason::DeleteBecauseNoResourceConfig,
        };
        let reason = prior.deposed.is_none().then_some(reason);
        self.schedule_deletion(prior, reason);
    }

    /// An object that its block no longer has an instance for.
    pub(super) fn schedule_instance_deletion(&self, block: &ResourceBlock, mut prior: PriorObject) {
        // The stored `create_before_destroy` orders the deletion, not the configured one.
        let stored = self.stored.instance(self.moves.previous.get(&prior.addr).unwrap_or(&prior.addr));
        if let Some(stored) = stored.and_then(|instance| instance.object(prior.deposed.as_ref()))
            && stored.create_before_destroy != prior.object.create_before_destroy
        {
            Arc::make_mut(&mut prior.object).create_before_destroy = stored.create_before_destroy;
            let (deposed, object) = (prior.deposed.clone(), Some(prior.object.clone()));
            self.plan.borrow_mut().prior_state.set_object(&prior.addr, deposed, prior.provider.clone(), object);
        }
        let reason = match (&block.config.repetition, &prior.addr.key) {
            _ if prior.deposed.is_some() => None,
            _ if matches!(self.context.find_frame(&prior.addr.module), Some(None)) => {
                Some(Reason::DeleteBecauseNoModule)
            }
            (Repetition::Count(_), Key::Int(_)) => Some(Reason::DeleteBecauseCountIndex),
            (Repetition::ForEach(_), Key::Str(_)) => Some(Reason::DeleteBecauseEachKey),
            (Repetition::Enabled(_), Key::None) => Some(Reason::DeleteBecauseDisabled),
            _ => Some(Reason::DeleteBecauseWrongRepetition),
        };
        self.pending.borrow_mut().entry(block.node).or_default().modules.insert(prior.addr.module.clone());
        self.schedule_deletion(prior, reason);
    }

    pub(super) fn schedule_selected_deletions(&self, is_destroyed: &impl Fn(&AbsInstance) -> bool) {
        for prior in self.priors.iter().flat_map(|priors| priors.take()).filter(|prior| is_destroyed(&prior.addr)) {
            self.schedule_deletion(prior, None);
        }
    }

    /// Runs last, when every value that protection and provisioners could use has been computed.
    pub(super) async fn plan_deletions(&self) {
        for stored_resource in self
            .stored_resources
            .iter()
            .filter(|stored_resource| stored_resource.node.is_none() && self.options.mode != PlanMode::Destroy)
        {
            self.drop_stored_data(&stored_resource.addr, |addr| self.selection.names(addr));
        }
        let mut pending_deletions = self.pending_deletions.take();
        self.retain_imported_objects(&mut pending_deletions);
        self.defer_deletions(&mut pending_deletions);
        if let Err(node_error) = self
            .for_each(pending_deletions, async |pending_deletions| self.plan_deletion(pending_deletions).await)
            .await
        {
            self.context.report(node_error.into_errors());
        }
    }

    async fn plan_deletion(&self, deletion: PendingDeletion) -> NodeResult {
        let protection = self.check_deletion_protection(&deletion);
        let PendingDeletion { prior, action, reason, replace_paths } = deletion;
        let config_addr = prior.addr.config();
        let block = self.context.graph.block_at(&config_addr);
        let destroy_config = DestroyConfig::find(self.context.graph, &config_addr);
        let mut private = prior.remote.private.clone();
        if matches!(action, Action::Delete | Action::DeleteThenCreate)
            && prior.deposed.is_none()
            && !prior.object.tainted
            && let Some(destroy_config) = &destroy_config
        {
            if let DestroyConfig::Removed(removal) = destroy_config {
                self.context.check_diagnostics(removal.diagnostics.clone())?;
            }
            self.complete_captures(block, destroy_config, &prior, &replace_paths)?;
        }
        if action == Action::Delete {
            private = self.plan_provider_deletion(block, &prior).await?.unwrap_or(private);
        }
        if !action.is_replace() {
            let (after, deposed) = (stored::absent(&prior.schema).value, prior.deposed.clone());
            let unchanged = self.no_change(&prior.addr, &prior.provider, &prior.remote);
            let provider_key = prior.object.provider_key.clone();
            let change = ResourceChange {
                provider_key,
                action,
                reason,
                deposed,
                after,
                after_identity: None,
                private,
                ..unchanged
            };
            self.plan.borrow_mut().changes.push(change);
        }
        protection
    }

    /// Plans the deletion with a provider that has the `plan_destroy` capability, and returns its private data.
    async fn plan_provider_deletion(
        &self,
        block: Option<&ResourceBlock<'_>>,
        prior: &PriorObject,
    ) -> NodeResult<Option<Vec<u8>>> {
        let Client { connection, meta, .. } =
            self.context.client_for(&prior.addr, block, &prior.provider, prior.object.provider_key.clone()).await?;
        if !connection.schema.capabilities().plan_destroy {
            return Ok(None);
        }
        let (null, _permit) = (stored::absent(&prior.schema).value, self.context.acquire_permit().await?);
        let request = PlanRequest { prior: &prior.remote, proposed: &null, config: &null, allow_deferral: false };
        let reply = connection
            .provider
            .plan(
                ResourceType { name: &prior.addr.resource.type_name, schema: &prior.schema, meta: meta.as_ref() },
                request,
            )
            .await;
        let location = block.map_or(DiagnosticLocation { addr: Some(&prior.addr), body: None }, |block| {
            DiagnosticLocation::of(block, &prior.addr)
        });
        let planned = self.context.check_response(reply, location)?.object;
        if !planned.value.is_null() {
            let what = format!("planned to keep {}, which is to be destroyed", prior.addr);
            return Err(
                build_provider_error(&prior.provider.source, "Provider produced invalid plan", &what, []).into()
            );
        }
        Ok(Some(planned.private))
    }

    pub(super) fn check_deletion_protection(
        &self,
        PendingDeletion { prior, action, .. }: &PendingDeletion,
    ) -> NodeResult {
        // The cleanup of a test destroys whatever the test created.
        let is_test_cleanup = self.context.settings.harness.is_some() && self.options.mode == PlanMode::Destroy;
        if is_test_cleanup || !action.deletes() || prior.deposed.is_some() {
            return Ok(());
        }
        self.context
            .graph
            .block_at(&prior.addr.config())
            .map_or(Ok(()), |block| self.check_protection(block, &prior.addr))
    }

    /// The value of `prevent_destroy` in `frame`, as a bool if it converts to one.
    pub(super) fn evaluate_prevent_destroy(
        &self,
        block: &ResourceBlock,
        frame: Option<Rc<ModuleValues>>,
    ) -> NodeResult<Value> {
        let Some(expr) = &block.config.lifecycle.prevent_destroy else { return Ok(Value::bool(false)) };
        let is_constant = self.context.graph.used_within(block.node, expr.span).next().is_none();
        let frame = if is_constant { self.context.frames(0).pop() } else { frame };
        let value = frame
            .map_or(Ok(Value::dynamic()), |frame| self.context.scope(&frame, &RepetitionData::default()).eval(expr))?;
        Ok(convert(&value, &Type::Bool).unwrap_or(value))
    }

    pub(super) fn check_protection(&self, block: &ResourceBlock, addr: &AbsInstance) -> NodeResult {
        let Some(expr) = &block.config.lifecycle.prevent_destroy else { return Ok(()) };
        let value = self.evaluate_prevent_destroy(block, self.context.find_frame(&addr.module).flatten())?;
        match value.as_bool() {
            Some(true) => Err(reject_protected(block, addr).into()),
            Some(false) => Ok(()),
            None if value.is_null() => Ok(()),
            None if self.context.has_errors() => Ok(()),
            None => Err(Diagnostic::error("Invalid prevent_destroy argument")
                .at(expr.span)
                .detail(format!(
                    "This plan would destroy {addr}, so prevent_destroy must be true or false, but it is {}.",
                    value.describe()
                ))
                .help("If its module instance is going away, destroy that with -target before removing it.")
                .into()),
        }
    }
}
