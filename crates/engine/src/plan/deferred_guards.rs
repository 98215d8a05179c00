//! Evaluates the guards of deferred blocks as far as their values are known, before a plan that destroys anything.
//!
//! A plan that destroys nothing skips this: an unknown `count` may be zero, and the next round decides that.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Key, Mode, ModuleInstance};
use terrane_state::Object;
use terrane_value::{Path, Step as PathStep, Str, Value};

use super::Planner;
use super::deletion::reject_protected;
use crate::context::{
    Expansion, InstanceContext, InstanceScope, ModuleValues, NodeError, NodeResult, RepetitionData, Rule,
    collect_results,
};
use crate::dag::NodeId;
use crate::graph::{EdgeKind, NodeKind, ResourceBlock};
use crate::object::{stored, unchanged};

type FramesByAddress = FxHashMap<ModuleInstance, Rc<ModuleValues>>;

/// The frame for `addr`, where a keyless frame stands for all instances of a module whose expansion is unknown.
fn find_symbolic_frame<'f>(frames: &'f FramesByAddress, addr: &ModuleInstance) -> Option<&'f Rc<ModuleValues>> {
    addr.0.iter().try_fold(frames.get(&ModuleInstance::default())?, |parent, step| {
        let find_child = |key: Key| frames.get(&parent.addr.child(step.name.clone(), key));
        find_child(step.key.clone()).or_else(|| find_child(Key::None))
    })
}

impl Planner<'_> {
    /// Call it last, because it computes values that the plan must not contain.
    pub(super) async fn check_deferred_guards(&self) {
        let graph = self.context.graph;
        if self.deferrals.borrow().is_empty()
            || self.context.has_errors()
            || !self.plan.borrow().changes.iter().any(|change| change.action.deletes())
        {
            return;
        }
        for &node in graph.order.iter().filter(|node| self.deferrals.borrow().contains_key(node)) {
            self.report_guard(match graph.block(node) {
                Some(block) => {
                    let frames = self.context.frames(graph.nodes[node].module);
                    self.for_each(frames, async |frame| self.check_instances(block, &frame).await).await
                }
                None => self.check_deferred_value(node),
            });
            self.context.checks.forget(node);
        }
        let frames = (0..graph.config.modules.len()).flat_map(|module| self.context.frames(module));
        let frames: FramesByAddress = frames.map(|frame| (frame.addr.clone(), frame)).collect();
        for (block, stored_resource) in self.list_deferred_resources() {
            if block.config.lifecycle.prevent_destroy.is_none() || block.config.lifecycle.forget {
                continue;
            }
            let is_selected = self.build_instance_filter(block.node);
            let addresses = stored_resource.objects.iter().map(|stored| &stored.addr).filter(|addr| is_selected(addr));
            let check = async |addr: &AbsInstance| {
                let Some(object) = self.get_current_object(addr) else { return Ok(()) };
                let frame = find_symbolic_frame(&frames, &addr.module);
                let is_protected = self.evaluate_prevent_destroy(block, frame.cloned())?.as_bool() == Some(true);
                if is_protected && self.is_certainly_destroyed(block, frame, addr, &object).await {
                    return Err(reject_protected(block, addr).into());
                }
                Ok(())
            };
            self.report_guard(self.for_each(addresses, check).await);
        }
    }

    fn report_guard(&self, result: NodeResult) {
        let Err(NodeError::Failed(errors)) = result else { return };
        for mut error in errors {
            error.help.get_or_insert_with(|| {
                "This block is deferred, and is checked now because the plan destroys objects. \
                 If it will have no instances, first apply what it depends on with -target."
                    .to_owned()
            });
            self.context.report(error);
        }
    }

    /// Errors in values are not guards. They leave the value unknown.
    fn check_deferred_value(&self, node: NodeId) -> NodeResult {
        let graph = self.context.graph;
        let module = graph.nodes[node].module;
        match graph.nodes[node].kind {
            NodeKind::Start => self.context.start_module_symbolically(node),
            NodeKind::Variable(_) | NodeKind::Local(_) => drop(self.context.compute(node)),
            NodeKind::Validation(_) => return self.context.compute(node),
            NodeKind::Output(index) => {
                let conditions = &graph.module(module).outputs[index].preconditions;
                collect_results(self.context.frames(module).iter().map(|frame| {
                    let each = RepetitionData::default();
                    self.context.check(node, self.context.scope(frame, &each), Rule::OutputPrecondition, conditions)
                }))?;
                drop(self.context.compute(node));
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks the conditions of `block`, and gives its instances their predicted values if its expansion is known.
    async fn check_instances(&self, block: &ResourceBlock<'_>, frame: &ModuleValues) -> NodeResult {
        // A provider may have deferred the block after some of its instances were planned.
        frame.clear_resource(block.index);
        if !matches!(block.addr.resource.mode, Mode::Managed | Mode::Data) || block.config.check.is_some() {
            return Ok(());
        }
        let expansion = self.context.expand(block.node, frame, &block.config.repetition).ok();
        self.predict_stored_instances(block, frame, expansion.as_ref());
        let is_readable = self.is_readable_now(block);
        let is_selected = self.build_instance_filter(block.node);
        let mut values = Vec::new();
        for each in expansion.as_ref().unwrap_or(&Expansion::Single).instances() {
            let addr = frame.instance_addr(&block.addr.resource, &each.key);
            let scope = self.context.scope(frame, &each);
            let mut value = self.predict_value(block, scope);
            if is_selected(&addr) {
                self.context.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
                if is_readable && let Some(result) = self.read_if_known(block, scope, &addr).await? {
                    value = result;
                }
                self.context.check(
                    block.node,
                    scope.with_self(&value),
                    Rule::Postcondition,
                    &block.config.postconditions,
                )?;
            }
            values.push((each.key, value));
        }
        if let Some(expansion) = expansion {
            for (key, value) in values {
                frame.set_instance(block.index, key, value);
            }
            frame.set_expansion(block.index, Rc::new(expansion));
        }
        Ok(())
    }

    /// The instance with the attributes that its configuration sets. All others are unknown.
    fn predict_value(&self, block: &ResourceBlock, scope: InstanceScope) -> Value {
        let (schema, lifecycle) = (&block.bound.schema.block, &block.config.lifecycle);
        let Ok(config) = self.context.arguments(block, scope) else { return Value::unknown(schema.ty().clone()) };
        let is_ignored = |name: &Str| {
            let names_attribute = |(path, _): &(Path, _)| path.0.first() == Some(&PathStep::Attr(name.clone()));
            lifecycle.ignore_all_changes || lifecycle.ignore_changes.iter().any(names_attribute)
        };
        let attributes = config.as_dict().into_iter().flat_map(|dict| dict.iter()).map(|(name, value)| {
            let is_plain = schema.attributes.get(name).is_some_and(|it| it.nested.is_none() && !it.write_only);
            if is_plain && !value.is_null() && !is_ignored(name) { value.clone() } else { Value::unknown(value.ty()) }
        });
        schema.mark_sensitive(&config.with_children(attributes.collect()))
    }

    /// Predicts the stored instances of `block`, for references by key and for `replace_triggered_by`.
    fn predict_stored_instances(&self, block: &ResourceBlock, frame: &ModuleValues, expansion: Option<&Expansion>) {
        let addr = frame.instance_addr(&block.addr.resource, &Key::None).whole();
        let plan = self.plan.borrow();
        let resource = plan.prior_state.resources.get(&addr).filter(|_| addr.resource.mode == Mode::Managed);
        for (key, instance) in resource.into_iter().flat_map(|resource| &resource.instances) {
            let each = expansion.map_or(Some(RepetitionData::of_key(key.clone())), |expansion| expansion.get(key));
            let prior = instance.current.as_ref().and_then(|object| stored::decode(&block.bound.schema, object));
            let Some((each, prior)) = each.zip(prior) else { continue };
            let predicted = self.predict_value(block, self.context.scope(frame, &each));
            let attributes = prior.value.children().iter().zip(predicted.children());
            let attributes = attributes.map(|(old, new)| if new.is_wholly_known() { new.clone() } else { old.clone() });
            let after = prior.value.with_children(attributes.collect());
            if expansion.is_none() {
                frame.set_instance_of_unknown_resource(block.index, key.clone(), predicted.clone());
            }
            if !predicted.children().is_empty() && !unchanged(&prior.value, &after) {
                self.triggers.borrow_mut().record_update(block.node, &addr.instance(key.clone()), &prior.value, &after);
            }
        }
    }

    fn is_provider_deferred(&self, block: &ResourceBlock) -> bool {
        self.context
            .graph
            .provider_nodes
            .get(&block.provider)
            .is_some_and(|node| self.deferrals.borrow().contains_key(node))
    }

    /// Whether `block` is a data source whose result no change of this or a later round could affect.
    fn is_readable_now(&self, block: &ResourceBlock) -> bool {
        let graph = self.context.graph;
        if block.addr.resource.mode != Mode::Data || self.is_provider_deferred(block) {
            return false;
        }
        let origins = graph.origins(graph.nodes[block.node].edges.iter().filter(|edge| edge.kind == EdgeKind::Value));
        let mut inputs = graph.read_waits_for(block).into_iter().chain(origins.into_iter().map(|edge| edge.to));
        !inputs.any(|node| self.deferrals.borrow().contains_key(&node) || self.pending.borrow().contains_key(&node))
    }

    async fn read_if_known(
        &self,
        block: &ResourceBlock<'_>,
        scope: InstanceScope<'_>,
        addr: &AbsInstance,
    ) -> NodeResult<Option<Value>> {
        let config = self.context.arguments(block, scope).ok().filter(Value::is_wholly_known);
        let Some(config) = config else { return Ok(None) };
        let Ok(client) = self.context.client_in(block, scope.frame, scope.each).await else { return Ok(None) };
        if client.connection.unknown_config.is_some() {
            return Ok(None);
        }
        let target = InstanceContext::new(block, addr, &client);
        let _permit = self.context.acquire_permit().await?;
        target.require_object(self.context.read_data(target, &config).await?).map(Some)
    }

    /// Whether `object` is deleted or replaced whatever the unknown values turn out to be.
    async fn is_certainly_destroyed(
        &self,
        block: &ResourceBlock<'_>,
        frame: Option<&Rc<ModuleValues>>,
        addr: &AbsInstance,
        object: &Object,
    ) -> bool {
        let Some(frame) = frame else { return true };
        let each = match self.context.expand(block.node, frame, &block.config.repetition) {
            Ok(expansion) => expansion.get(&addr.key),
            Err(_) => Some(RepetitionData::of_key(addr.key.clone())),
        };
        let Some(each) = each else { return true };
        let scope = self.context.scope(frame, &each);
        object.tainted
            || self.selection.replace.name_instance(addr)
            || self.is_triggered(block, scope, addr, Some(object)).unwrap_or(false)
            || self.has_known_replace_path(block, scope, addr, object).await.unwrap_or(false)
    }

    async fn has_known_replace_path(
        &self,
        block: &ResourceBlock<'_>,
        scope: InstanceScope<'_>,
        addr: &AbsInstance,
        object: &Object,
    ) -> NodeResult<bool> {
        let schema = &block.bound.schema;
        if self.is_provider_deferred(block) || object.schema_version != schema.version {
            return Ok(false);
        }
        let Some(prior) = stored::decode(schema, object) else { return Ok(false) };
        let client = self.context.client_in(block, scope.frame, scope.each).await?;
        let config = self.context.arguments(block, scope)?;
        let _permit = self.context.acquire_permit().await?;
        let proposal = self
            .context
            .plan_resource_change(InstanceContext::new(block, addr, &client), &prior, &config, false)
            .await?;
        // The provider may plan an attribute as unknown only because the symbolic configuration has it unknown.
        let mut values = proposal.replace_paths.iter().map(|path| proposal.planned.value.at_path(path));
        Ok(values.any(|value| value.is_some_and(Value::is_wholly_known)))
    }
}
