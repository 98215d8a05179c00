//! Reads a data source while planning, or during apply if its arguments or dependencies have pending changes.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsInstance, ConfigResource, Key, Mode};
use terrane_diagnostics::Severity;
use terrane_plan::{Action, PlanMode, Reason, ResourceChange};
use terrane_provider::RemoteObject;
use terrane_state::Object;
use terrane_value::Value;

use super::Planner;
use super::resource::DesiredInstance;
use crate::context::{InstanceContext, InstanceScope, NodeError, NodeResult, Rule};
use crate::dag::NodeId;
use crate::graph::{Edge, NodeKind, ResourceBlock};
use crate::object::{proposed::proposed, stored};

enum ReadResult {
    Done(Value),
    AtApply(Value, Reason),
}

/// The failure of a data source inside a `check` block only warns.
pub fn downgrade_check_errors(
    context: &crate::context::EvalContext,
    block: &ResourceBlock,
    outcome: NodeResult,
) -> NodeResult {
    match outcome {
        Err(NodeError::Failed(mut errors)) if block.config.check.is_some() => {
            errors.iter_mut().for_each(|error| error.severity = Severity::Warning);
            let check = || format!("check.{}", block.config.check.as_deref().unwrap_or_default());
            context.record_condition_failure(|| crate::graph::qualified(&block.addr.module, &check()), &errors);
            context.report(errors);
            Err(NodeError::already_reported())
        }
        outcome => outcome,
    }
}

impl Planner<'_> {
    pub(super) async fn plan_data(&self, block: &ResourceBlock<'_>, desired: Vec<DesiredInstance>) -> NodeResult {
        let waits_for =
            if self.pending.borrow().is_empty() { Vec::new() } else { self.context.graph.read_waits_for(block) };
        let readings = RefCell::new(Vec::new());
        let plan = async |instance: &DesiredInstance| {
            let client = self.context.client_in(block, &instance.frame, &instance.each).await?;
            let target = InstanceContext::new(block, &instance.addr, &client);
            let scope = self.context.scope(&instance.frame, &instance.each);
            self.context.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
            let reading = self.read_or_wait(target, scope, &waits_for).await?;
            let (ReadResult::Done(value) | ReadResult::AtApply(value, _)) = &reading;
            let value = value.clone();
            instance.frame.set_instance(block.index, instance.addr.key.clone(), value.clone());
            readings.borrow_mut().push((instance.addr.clone(), reading, target.base_object()));
            self.context.check(block.node, scope.with_self(&value), Rule::Postcondition, &block.config.postconditions)
        };
        let outcome = self.for_each(&desired, plan).await;
        if !matches!(outcome, Err(NodeError::Deferred(_))) {
            self.drop_stored_data(&block.addr, self.build_instance_filter(block.node));
            readings
                .take()
                .into_iter()
                .try_for_each(|(addr, reading, base)| self.store_read_result(block, &addr, reading, &base))?;
        }
        downgrade_check_errors(&self.context, block, outcome)
    }

    async fn read_or_wait(
        &self,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        waits_for: &[NodeId],
    ) -> NodeResult<ReadResult> {
        let (block, schema) = (target.block, &target.block.bound.schema);
        let stored = || {
            let plan = self.plan.borrow();
            Some(stored::decode(schema, plan.prior_state.instance(target.addr)?.current.as_ref()?)?.value)
        };
        // `destroy -refresh=false` is the way past a data source that can no longer be read.
        let is_blind_destroy = self.options.mode == PlanMode::Destroy && self.options.skip_refresh;
        if let Some(value) = (is_blind_destroy || self.is_already_applied(target.addr)).then(stored).flatten() {
            return Ok(ReadResult::Done(value));
        }
        let config = self.context.arguments(block, scope)?;
        let later = |reason: Reason| {
            let unknown = Value::unknown(schema.block.ty().clone());
            Ok(ReadResult::AtApply(target.mark(&proposed(&schema.block, &unknown, &config), &[&config]), reason))
        };
        let _permit = self.context.acquire_permit().await?;
        self.context.validate_arguments(target.connection, block, &config, target.location()).await?;
        if !config.is_wholly_known() || self.has_pending(waits_for, target.addr) {
            return match (self.options.mode != PlanMode::Normal).then(stored).flatten() {
                Some(value) => Ok(ReadResult::Done(value)),
                None if config.is_wholly_known() => later(Reason::ReadBecauseDependencyPending),
                None => later(Reason::ReadBecauseConfigUnknown),
            };
        }
        let mut outcome = self.context.read_data(target, &config).await;
        if outcome.as_ref().map_or(true, |value| is_empty(&config, value))
            && block.config.check.is_none()
            && let Some(origin) = self.find_uncreated_origin(block, target.addr)
        {
            let origin = self.context.graph.name(origin);
            if !self.constraints.forbids_read_retry {
                return later(Reason::ReadBecauseNotYetCreated(origin));
            }
            if let Err(NodeError::Failed(errors)) = &mut outcome {
                for error in errors.iter_mut() {
                    error.help = Some(format!(
                        "The arguments come from {origin}, but the read cannot be retried after that is created, \
                         because an object would be destroyed first. To apply it anyway, use -target."
                    ));
                }
            }
        }
        let value = outcome.and_then(|value| target.require_object(value));
        value.map(ReadResult::Done).map_err(|node_error| target.connection.defer_if_config_unknown(node_error))
    }

    /// A change in another instance of the same module does not count.
    fn has_pending(&self, waits_for: &[NodeId], addr: &AbsInstance) -> bool {
        let pending = self.pending.borrow();
        let (graph, own) = (self.context.graph, addr.module.path());
        let module = |node: NodeId| &graph.config.modules[graph.nodes[node].module].path;
        waits_for.iter().any(|&node| {
            pending.get(&node).is_some_and(|pending| pending.modules.contains(&addr.module) || *module(node) != own)
        })
    }

    /// Records that objects without a block will be deleted, for the data sources that depend on their module.
    pub(super) fn record_orphan_deletion(&self, addr: &ConfigResource) {
        let graph = self.context.graph;
        let innermost = graph.modules_along(&addr.module).pop();
        if let Some(end) =
            innermost.filter(|_| addr.resource.mode == Mode::Managed).and_then(|id| graph.id(id, NodeKind::End))
        {
            self.pending.borrow_mut().entry(end).or_default();
        }
    }

    /// A resource that this plan creates, and that an instance's arguments are made from. Where a reference does not
    /// say which instance it means, any counts.
    fn find_uncreated_origin(&self, block: &ResourceBlock, addr: &AbsInstance) -> Option<NodeId> {
        let (graph, pending) = (self.context.graph, self.pending.borrow());
        let is_created = |edge: &&Edge| {
            let key = edge.part.as_deref().map(|(key, _)| key).filter(|key| !key.is_none());
            let is_meant = |keys: &FxHashSet<Key>| key.is_none_or(|key| keys.contains(key));
            pending.get(&edge.to).is_some_and(|origin| {
                match graph.nodes[edge.to].module == graph.nodes[block.node].module {
                    true => origin.created.get(&addr.module).is_some_and(is_meant),
                    false => origin.created.values().any(is_meant),
                }
            })
        };
        graph.argument_origins(block.node).into_iter().find(is_created).map(|edge| edge.to)
    }

    fn store_read_result(
        &self,
        block: &ResourceBlock,
        addr: &AbsInstance,
        reading: ReadResult,
        base: &Object,
    ) -> NodeResult {
        let schema = &block.bound.schema;
        let (after, reason) = match reading {
            ReadResult::AtApply(value, reason) => (value, Some(reason)),
            ReadResult::Done(value) => {
                let remote = RemoteObject { value, ..stored::absent(schema) };
                let object = Arc::new(stored::encode(schema, &remote, base)?);
                self.plan.borrow_mut().prior_state.set_object(
                    addr,
                    None,
                    self.to_state_provider_addr(&block.provider),
                    Some(object),
                );
                // A check is about what the apply leaves behind, so its data source is read again then.
                let is_read_again = block.config.check.is_some() && !self.is_already_applied(addr);
                (remote.value, is_read_again.then_some(Reason::ReadBecauseCheckNested))
            }
        };
        if reason.is_some() && self.options.mode == PlanMode::Normal {
            let unread = self.no_change(addr, &block.provider, &stored::absent(schema));
            self.add_change(
                block,
                ResourceChange { action: Action::Read, reason, after, previous_addr: None, ..unread },
            );
        }
        Ok(())
    }

    /// Takes a data source's old results out of the prior state.
    pub(super) fn drop_stored_data(&self, addr: &ConfigResource, is_selected: impl Fn(&AbsInstance) -> bool) {
        let Ok(index) = self.stored_resources.binary_search_by(|stored_resource| stored_resource.addr.cmp(addr)) else {
            return;
        };
        for stored in self.stored_resources[index]
            .objects
            .iter()
            .filter(|stored| addr.resource.mode != Mode::Managed && is_selected(&stored.addr))
        {
            self.plan.borrow_mut().prior_state.set_object(
                &stored.addr,
                stored.deposed.clone(),
                stored.provider.clone(),
                None,
            );
        }
    }
}

/// Some providers return null attributes for a missing object, even for the configured arguments.
fn is_empty(config: &Value, value: &Value) -> bool {
    let mut arguments = config.as_dict().into_iter().flat_map(|dict| dict.iter());
    value.is_null()
        || arguments.any(|(name, given)| {
            given.ty_ref().is_primitive() && !given.is_null() && value.get(name).is_some_and(Value::is_null)
        })
}
