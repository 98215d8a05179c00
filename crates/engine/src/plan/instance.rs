//! Decides what happens to one instance of a managed resource.

use std::rc::Rc;

use terrane_addr::AbsInstance;
use terrane_diagnostics::{DiagnosticCode, Diagnostics};
use terrane_plan::{Action, DeferredReason, Reason, ResourceChange};
use terrane_provider::{DeferReason, RemoteObject};
use terrane_value::Value;

use super::Planner;
use super::refresh::PriorObject;
use crate::context::{Deferral, InstanceContext, InstanceScope, NodeError, NodeResult, PlannedObject};
use crate::graph::ResourceBlock;
use crate::object::is_identical;

impl Planner<'_> {
    /// Returns the change, and the object that it starts from, which may have just been imported.
    pub(super) async fn plan_instance(
        &self,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        prior: Option<PriorObject>,
    ) -> NodeResult<(ResourceChange, Option<PriorObject>)> {
        let block = target.block;
        if let Some(prior) = &prior
            && self.is_already_applied(target.addr)
            && !self.is_triggered(block, scope, target.addr, Some(&prior.object))?
        {
            return Ok((self.no_change(target.addr, &block.provider, &prior.remote), None));
        }
        let _permit = self.context.acquire_permit().await?;
        let (prior, importing) = match prior {
            None => self.import_if_requested(target).await?.unzip(),
            prior => (prior, None),
        };
        if let Some(file) = &block.config.generated_in {
            let change = Box::pin(self.plan_generated(target, scope, prior.as_ref(), file)).await?;
            return Ok((ResourceChange { importing, ..change }, prior));
        }
        let config = self.context.arguments(block, scope)?;
        self.context.validate_arguments(target.connection, block, &config, target.location()).await?;
        let mut change = self.plan_instance_change(target, scope, prior.as_ref(), &config).await?;
        change.importing = importing;
        Ok((change, prior))
    }

    pub(super) async fn plan_instance_change(
        &self,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        prior: Option<&PriorObject>,
        config: &Value,
    ) -> NodeResult<ResourceChange> {
        let (block, absent) = (target.block, target.absent());
        let is_tainted = prior.is_some_and(|prior| prior.object.tainted);
        let before = prior.map_or(&absent, |prior| &prior.remote);
        let mut proposal = self.plan_resource_change(target, if is_tainted { &absent } else { before }, config).await?;
        let replace_paths = std::mem::take(&mut proposal.replace_paths);
        let is_triggered = self.is_triggered(block, scope, target.addr, prior.map(|prior| &*prior.object))?;
        let is_requested = self.selection.replace.name_instance(target.addr);
        let reason = match prior {
            None => None,
            Some(_) if is_triggered => Some(Reason::ReplaceByTriggers),
            Some(_) if is_tainted => Some(Reason::ReplaceBecauseTainted),
            Some(_) if is_requested => Some(Reason::ReplaceByRequest),
            Some(_) => (!replace_paths.is_empty()).then_some(Reason::ReplaceBecauseCannotUpdate),
        };
        if reason.is_some() && !is_tainted {
            let fresh = RemoteObject { private: proposal.planned.private, ..absent.clone() };
            // An ignored attribute keeps the marks of its prior value, which the new one may equal.
            let config_with_ignored = proposal.config;
            proposal = self.plan_resource_change(target, &fresh, config).await?;
            proposal.planned.value = target.mark(&proposal.planned.value, &[&config_with_ignored]);
        }
        let after = proposal.planned;

        let action = match (prior, &reason) {
            (None, _) => Action::Create,
            (_, Some(_)) if block.config.lifecycle.forget => Action::CreateThenForget,
            (_, Some(_)) if block.create_before_destroy => Action::CreateThenDelete,
            (_, Some(_)) => Action::DeleteThenCreate,
            _ if is_identical(&before.value, &after.value) => Action::NoOp,
            _ => Action::Update,
        };
        let (after_identity, private) = (after.identity, after.private);
        Ok(ResourceChange {
            action,
            reason,
            after: after.value,
            after_identity,
            replace_paths,
            private,
            ..self.no_change(target.addr, &block.provider, before)
        })
    }

    /// Plans without deferral, as Terraform does. If that fails, retries with deferral allowed.
    async fn plan_resource_change(
        &self,
        target: InstanceContext<'_>,
        prior: &RemoteObject,
        config: &Value,
    ) -> NodeResult<PlannedObject> {
        let errors = match self
            .context
            .plan_resource_change(target, prior, config, false)
            .await
            .map_err(|node_error| target.connection.defer_if_config_unknown(node_error))
        {
            Err(NodeError::Failed(errors)) if self.can_defer(target.block.node) => errors,
            outcome => return outcome,
        };
        let reason = match Box::pin(self.context.plan_resource_change(target, prior, config, true))
            .await
            .map(|proposal| proposal.deferred)
        {
            Ok(Some(DeferReason::ResourceConfigUnknown)) => DeferredReason::ResourceConfigUnknown,
            Ok(Some(DeferReason::ProviderConfigUnknown)) => DeferredReason::ProviderConfigUnknown,
            Ok(Some(DeferReason::AbsentPrerequisite | DeferReason::Unknown)) => DeferredReason::AbsentPrereq,
            Ok(None) | Err(_) => return Err(errors.into()),
        };
        Err(NodeError::Deferred(Rc::new(Deferral {
            reason,
            node: target.block.node,
            subject: "plan".to_owned(),
            errors,
        })))
    }

    /// Fails now if a provisioner that is going to run needs something that a resource no longer has. Its other
    /// errors wait for apply, since it may read a file that the apply writes.
    pub(super) fn preview_provisioners(
        &self,
        block: &ResourceBlock,
        scope: InstanceScope,
        addr: &AbsInstance,
    ) -> NodeResult {
        let mut found = Diagnostics::new();
        for provisioner in block.bound.provisioners.iter().filter(|provisioner| !provisioner.on_destroy) {
            let preview = self.context.expression_context.recording_files(false, || scope.provisioner(provisioner));
            for mut error in preview.err().into_iter().flat_map(NodeError::into_errors) {
                let is_missing = error.has_code(DiagnosticCode::MissingElement)
                    && !self.context.origins_of(block.node, &error).is_empty();
                if is_missing || error.has_code(DiagnosticCode::ProvisionerValueFailed) {
                    error.help = None;
                    found.push(error.secondary(
                        provisioner.span,
                        format!("this provisioner needs it, because {addr} is to be created"),
                    ));
                }
            }
        }
        self.context.check_diagnostics(found)
    }
}
