//! Plans the actions that an apply will run: those that changes trigger, or the one that `-invoke` names.

use terrane_addr::{AbsInstance, ActionEvent, Key};
use terrane_config::{ActionRef, ActionTrigger};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, Invocation, PlanMode, Trigger};
use terrane_syntax::Expr;
use terrane_value::{Type, convert};

use super::Planner;
use crate::context::{
    DiagnosticLocation, InstanceScope, ModuleValues, NodeError, NodeResult, RepetitionData, collect_results,
};
use crate::dag::NodeId;
use crate::graph::ResourceBlock;

impl Planner<'_> {
    /// Evaluates every instance of an action block, and keeps its arguments as its value.
    pub(super) async fn plan_action(&self, block: &ResourceBlock<'_>) -> NodeResult {
        let is_invoking = self.options.invoke.is_some();
        if self.options.mode != PlanMode::Normal && !self.selection.is_invoked(&block.addr) {
            return Ok(());
        }
        let mut instances = self.context.expand_everywhere(block)?;
        let addr = |frame: &ModuleValues, each: &RepetitionData| frame.instance_addr(&block.addr.resource, &each.key);
        instances.retain(|(frame, each)| !is_invoking || self.selection.names(&addr(frame, each)));
        if let Some(asked) = self.options.invoke.as_ref().filter(|_| instances.is_empty()) {
            let detail = format!("The block has no instance {asked}.");
            return Err(Diagnostic::error("Invalid action").at(block.config.span).detail(detail).into());
        }
        collect_results(instances.iter().map(|(frame, each)| {
            let config = self.context.arguments(block, self.context.scope(frame, each))?;
            if is_invoking && !config.is_wholly_known() {
                return Err(Diagnostic::error("Partially applied configuration")
                    .at(block.config.span)
                    .detail(format!("The arguments of {} come from something not yet applied.", addr(frame, each)))
                    .help("Apply the configuration first.")
                    .into());
            }
            frame.set_instance(block.index, each.key.clone(), config);
            Ok(())
        }))?;
        let invoked = instances.iter().filter(|_| is_invoking);
        self.for_each(invoked, async |(frame, each)| self.plan_invocation(block, frame, each, None).await).await
    }

    /// Plans what a resource block's changes trigger. A deferred block has no changes yet, so its actions wait too.
    pub(super) async fn plan_triggers(&self, node: NodeId) -> NodeResult {
        let Some(block) = self.context.graph.owner_of_triggers(node) else { return Ok(()) };
        let changed = self.triggering.borrow_mut().remove(&block.node).unwrap_or_default();
        self.for_each(changed, async |(addr, action)| self.fire(block, &addr, action).await).await
    }

    async fn fire(&self, block: &ResourceBlock<'_>, resource: &AbsInstance, action: Action) -> NodeResult {
        let frame = self.context.find_frame(&resource.module).flatten().ok_or_else(NodeError::already_reported)?;
        let each = frame
            .expansion(block.index)
            .and_then(|found| found.get(&resource.key))
            .ok_or_else(NodeError::already_reported)?;
        let scope = self.context.scope(&frame, &each);
        for (index, trigger) in block.config.lifecycle.action_triggers.iter().enumerate() {
            let events = trigger.events.iter().copied().filter(|event| event.is_create() == action.creates());
            let events: Vec<ActionEvent> = events.collect();
            if events.is_empty() || !holds(trigger, &events, scope)? {
                continue;
            }
            for (position, named) in trigger.actions.iter().enumerate() {
                let (action, each) = self.triggered(named, scope, resource)?;
                for &event in &events {
                    let trigger = Trigger { resource: resource.clone(), block: index, position, event };
                    self.plan_invocation(action, &frame, &each, Some(trigger)).await?;
                }
            }
        }
        Ok(())
    }

    fn triggered(
        &self,
        named: &ActionRef,
        scope: InstanceScope,
        resource: &AbsInstance,
    ) -> NodeResult<(&ResourceBlock<'_>, RepetitionData)> {
        let block =
            self.context.graph.find_block(scope.frame.module, &named.name).ok_or_else(NodeError::already_reported)?;
        // The change would be made in this round, and a later one would have nothing to trigger the action.
        if let Some(deferral) = self.deferrals.borrow().get(&block.node) {
            let mut errors = deferral.errors.clone();
            errors.push(
                Diagnostic::error("Action cannot be planned yet")
                    .at(named.span)
                    .detail(format!(
                        "{resource} triggers {}, which depends on what is not known until apply.",
                        named.name
                    ))
                    .help("Add what the action refers to to this resource's depends_on, so that both wait for it."),
            );
            return Err(errors.into());
        }
        let key = match &named.key {
            Some(expr) => {
                Some(scope.eval(expr)?).filter(|key| key.marks().is_empty()).as_ref().and_then(Key::from_value)
            }
            None => Some(Key::None),
        };
        let each = key.and_then(|key| scope.frame.expansion(block.index)?.get(&key)).ok_or_else(|| {
            Diagnostic::error("Reference to non-existent action instance")
                .at(named.span)
                .detail(format!("For {resource}, this is not an instance of {}.", named.name))
                .help(
                    "An action with count or for_each needs a key that is known and not sensitive. \
                     Any other takes none.",
                )
        })?;
        Ok((block, each))
    }

    async fn plan_invocation(
        &self,
        block: &ResourceBlock<'_>,
        frame: &ModuleValues,
        each: &RepetitionData,
        trigger: Option<Trigger>,
    ) -> NodeResult {
        let addr = frame.instance_addr(&block.addr.resource, &each.key);
        let config = frame.instance(block.index, &each.key).ok_or_else(NodeError::already_reported)?;
        let (connection, location) =
            (self.context.client_in(block, frame, each).await?.connection, DiagnosticLocation::of(block, &addr));
        let _permit = self.context.acquire_permit().await?;
        self.context.validate_arguments(&connection, block, &config, location).await?;
        self.context.check_response(connection.provider.plan_action(block.ty(), &config).await, location)?;
        let schema = &block.bound.schema.block;
        let config = schema.mark_sensitive(&schema.without_write_only(&config));
        config.register_secrets();
        let provider = self.to_state_provider_addr(&block.provider).source;
        self.plan.borrow_mut().invocations.push(Invocation { addr, provider, config, trigger });
        Ok(())
    }
}

fn holds(trigger: &ActionTrigger, events: &[ActionEvent], scope: InstanceScope) -> NodeResult<bool> {
    let Some(expr) = &trigger.condition else { return Ok(true) };
    reject_instance_references(expr, events.iter().any(|event| event.is_before()))?;
    let value = scope.eval(expr)?;
    let flag = convert(&value, &Type::Bool).ok().filter(|flag| !flag.is_null()).ok_or_else(|| {
        let detail = format!("A condition is true or false, but this is {}.", value.describe());
        Diagnostic::error("Incorrect value type").at(expr.span).detail(detail)
    })?;
    Ok(flag.as_bool().ok_or_else(|| {
        let detail = "The plan has to show whether the actions will run, but this is not known until apply.";
        Diagnostic::error("Condition must be known").at(expr.span).detail(detail)
    })?)
}

fn reject_instance_references(condition: &Expr, is_before: bool) -> Result<(), Diagnostic> {
    let mut rejection = None;
    condition.for_each_traversal(&mut |traversal| match traversal.root.as_str() {
        "self" => rejection = Some(("Self", "Write the resource's address instead of self.")),
        "count" if is_before => rejection = Some(("Count", "Only the condition of an after event can use count.")),
        "each" if is_before => rejection = Some(("Each", "Only the condition of an after event can use each.")),
        _ => {}
    });
    rejection.map_or(Ok(()), |(word, detail)| {
        Err(Diagnostic::error(format!("{word} reference not allowed")).at(condition.span).detail(detail))
    })
}
