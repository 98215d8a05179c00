//! Plans one resource block: finds its instances, and pairs them with the objects that exist.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use terrane_addr::{AbsInstance, Key, Mode};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Action, PlanMode, ResourceChange};

use super::Planner;
use super::deferred_dependents::defer_replacement;
use super::refresh::PriorObject;
use crate::context::{
    InstanceContext, ModuleValues, NodeError, NodeResult, RepetitionData, Rule, collect_results, merge_results,
};
use crate::graph::{Captured, ResourceBlock};

/// One instance that the configuration declares.
pub struct DesiredInstance {
    pub frame: Rc<ModuleValues>,
    pub each: RepetitionData,
    pub addr: AbsInstance,
}

impl Planner<'_> {
    pub(super) async fn plan_block(&self, block: &ResourceBlock<'_>) -> NodeResult {
        // A provider's configuration is checked even if no instance turns out to use it.
        if block.provider_key.is_none() && self.options.mode != PlanMode::Destroy {
            self.context.client(None, &block.provider, Key::None).await?;
        }
        self.repeat_early_reads(block).await?;
        if self.constraints.deferred_blocks.contains(&block.node) {
            return Err(defer_replacement(block.node));
        }
        match block.addr.resource.mode {
            Mode::Ephemeral => self.context.open_ephemeral(block).await,
            Mode::Action => self.plan_action(block).await,
            Mode::List => self.plan_list(block).await,
            Mode::Data => self.plan_data(block, self.desired(block)?).await,
            Mode::Managed if self.options.mode == PlanMode::Normal => self.plan_managed(block).await,
            Mode::Managed => self.expose_stored(block),
        }
    }

    /// Expands the block in every instance of its module. What `-target` leaves out keeps its stored value.
    fn desired(&self, block: &ResourceBlock) -> NodeResult<Vec<DesiredInstance>> {
        let (is_selected, mut desired, mut total) = (self.build_instance_filter(block.node), Vec::new(), 0);
        collect_results(self.context.frames(self.context.graph.nodes[block.node].module).into_iter().map(|frame| {
            let expansion = match self.context.expand(block.node, &frame, &block.config.repetition) {
                Err(NodeError::Deferred(_)) if self.options.mode != PlanMode::Normal => {
                    frame.load(&self.plan.borrow().prior_state, block, |_| true);
                    frame.expand_to_values(block);
                    return Ok(());
                }
                expansion => Rc::new(expansion?),
            };
            total += expansion.len();
            self.context.limit_instances(total, block.config.span)?;
            let addr = |key: &_| frame.instance_addr(&block.addr.resource, key);
            if self.selection.is_partial() {
                frame.load(&self.plan.borrow().prior_state, block, |key| !is_selected(&addr(key)));
            }
            let instances =
                expansion.instances().map(|each| DesiredInstance { frame: frame.clone(), addr: addr(&each.key), each });
            desired.extend(instances.filter(|instance| is_selected(&instance.addr)));
            frame.set_expansion(block.index, expansion);
            Ok(())
        }))?;
        self.context.checks.begin(self.context.graph, block.node);
        desired.iter().for_each(|instance| self.context.checks.expect(block.node, &instance.addr));
        Ok(desired)
    }

    async fn plan_managed(&self, block: &ResourceBlock<'_>) -> NodeResult {
        let desired = self.desired(block)?;
        self.warn_of_keyless_replace(&desired);
        let priors =
            self.stored_resource_indices.get(&block.node).map(|&index| self.priors[index].take()).unwrap_or_default();
        let (deposed, current): (Vec<PriorObject>, Vec<PriorObject>) =
            priors.into_iter().partition(|prior| prior.deposed.is_some());
        let mut current: BTreeMap<AbsInstance, PriorObject> =
            current.into_iter().map(|prior| (prior.addr.clone(), prior)).collect();
        let paired: Vec<_> = desired.iter().map(|instance| (instance, current.remove(&instance.addr))).collect();

        let changes = RefCell::new(Vec::new());
        let plan = async |(instance, prior): (&DesiredInstance, Option<PriorObject>)| {
            let client = self.context.client_in(block, &instance.frame, &instance.each).await?;
            let target = InstanceContext::new(block, &instance.addr, &client);
            let scope = self.context.scope(&instance.frame, &instance.each);
            self.context.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
            let (mut change, prior) = self.plan_instance(target, scope, prior).await?;
            change.provider_key = client.key.clone();
            let after = change.after.clone();
            instance.frame.set_instance(block.index, instance.addr.key.clone(), after.clone());
            let provisioners = if change.action.creates() {
                self.preview_provisioners(block, scope.with_self(&after), &instance.addr)
            } else {
                Ok(())
            };
            changes.borrow_mut().push((change, prior));
            merge_results(
                provisioners,
                self.context.check(
                    block.node,
                    scope.with_self(&after),
                    Rule::Postcondition,
                    &block.config.postconditions,
                ),
            )
        };
        let outcome = self.for_each(paired, plan).await;
        if matches!(outcome, Err(NodeError::Deferred(_))) {
            return outcome;
        }
        for (change, prior) in changes.take() {
            if let Some(prior) = prior {
                self.store_prior_object(block, &change, prior);
            }
            self.add_change(block, change);
        }
        deposed
            .into_iter()
            .chain(current.into_values())
            .for_each(|prior| self.schedule_instance_deletion(block, prior));
        outcome
    }

    /// Puts into the prior state what an apply would have no occasion to write.
    fn store_prior_object(&self, block: &ResourceBlock, change: &ResourceChange, mut prior: PriorObject) {
        let skip_destroy = block.config.lifecycle.forget;
        let is_stale = prior.object.dependencies != block.dependencies || prior.object.skip_destroy != skip_destroy;
        if (is_stale && change.action == Action::NoOp) || change.importing.is_some() {
            let object = std::sync::Arc::make_mut(&mut prior.object);
            object.dependencies = block.dependencies.clone();
            object.skip_destroy = skip_destroy;
            self.plan.borrow_mut().prior_state.set_object(
                &prior.addr,
                None,
                prior.provider.clone(),
                Some(prior.object.clone()),
            );
        }
        if change.importing.is_some() {
            self.imported.borrow_mut().push(prior.clone());
        }
        if change.action.is_replace() {
            self.schedule_replacement(prior, change);
        }
    }

    pub(super) fn add_change(&self, block: &ResourceBlock, change: ResourceChange) {
        if change.action != Action::NoOp {
            let mut pending = self.pending.borrow_mut();
            let pending = pending.entry(block.node).or_default();
            pending.modules.insert(change.addr.module.clone());
            if change.action.creates() {
                pending.created.entry(change.addr.module.clone()).or_default().insert(change.addr.key.clone());
            }
            pending.yields_values = true;
        }
        if (change.action == Action::Update || change.action.creates())
            && !block.config.lifecycle.action_triggers.is_empty()
        {
            self.triggering.borrow_mut().entry(block.node).or_default().push((change.addr.clone(), change.action));
        }
        if change.action == Action::Update || change.action.is_replace() {
            change.before.register_rotated_secrets(&change.after);
            self.triggers.borrow_mut().record_update(block.node, &change.addr, &change.before, &change.after);
        }
        self.plan.borrow_mut().changes.push(change);
    }

    /// In a destroy or refresh-only plan, a resource evaluates to its stored objects.
    fn expose_stored(&self, block: &ResourceBlock) -> NodeResult {
        let desired = if self.options.mode == PlanMode::RefreshOnly { self.desired(block)? } else { Vec::new() };
        for frame in self.context.frames(self.context.graph.nodes[block.node].module) {
            frame.load(&self.plan.borrow().prior_state, block, |_| true);
            if self.options.mode == PlanMode::Destroy || frame.keys(block.index).is_empty() {
                frame.expand_to_values(block);
            }
            // A destroy-time provisioner may need the current `each.value`.
            if block.bound.captured.iter().any(Captured::is_each_value)
                && let Ok(expansion) = self.context.expand(block.node, &frame, &block.config.repetition)
            {
                frame.set_expansion(block.index, Rc::new(expansion));
            }
        }
        collect_results(
            desired.iter().filter(|_| crate::context::Checks::has_conditions(self.context.graph, block.node)).map(
                |instance| {
                    let own = instance
                        .frame
                        .instance(block.index, &instance.addr.key)
                        .unwrap_or_else(terrane_value::Value::dynamic);
                    self.context
                        .check_unchanged(block, self.context.scope(&instance.frame, &instance.each).with_self(&own))
                },
            ),
        )
    }

    fn warn_of_keyless_replace(&self, desired: &[DesiredInstance]) {
        let replace = &self.selection.replace;
        for instances in desired.chunk_by(|a, b| a.addr.module == b.addr.module) {
            let first = &instances[0].addr;
            if !first.key.is_none() && replace.name_resource(first) {
                let whole = first.whole();
                self.context.report(
                    Diagnostic::warning("Incompletely-matched force-replace resource instance")
                        .detail(format!(
                            "-replace={whole} replaces nothing, because that resource's instances have keys."
                        ))
                        .help(format!("Name one, as in -replace='{first}', or all with -replace='{whole}[*]'.")),
                );
            }
        }
    }
}
