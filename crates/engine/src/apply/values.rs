//! The nodes of an apply that call no provider: values, outputs, conditions of unchanged objects, and captures.

use std::rc::Rc;
use std::sync::Arc;

use terrane_addr::{AbsInstance, Key, Mode};
use terrane_config::Repetition;
use terrane_plan::{Action, PlanMode};
use terrane_state::{Edit, Object};
use terrane_value::Value;

use super::Applier;
use crate::context::{ModuleValues, NodeResult, RepetitionData, capture, collect_results};
use crate::dag::NodeId;
use crate::graph::{NodeKind, ResourceBlock};
use crate::plan::stored_output;

impl Applier<'_> {
    pub(super) fn compute(&self, node: NodeId) -> NodeResult {
        let graph = self.context.graph;
        let module = graph.nodes[node].module;
        match (graph.nodes[node].kind, graph.block(node)) {
            (NodeKind::Start, _) if self.plan.options.mode == PlanMode::Destroy => {
                self.context.start_module_as_stored(node, &self.plan.prior_state)
            }
            (_, Some(block)) if block.addr.resource.mode == Mode::Action => {
                self.context.expand_everywhere(block).map(drop)
            }
            (_, Some(block)) => self.check_unchanged(block),
            (NodeKind::Capture(index), _) => graph
                .id(module, NodeKind::Resource(index))
                .and_then(|node| graph.block(node))
                .map_or(Ok(()), |block| self.recapture(block)),
            (kind @ NodeKind::Output(index), _) if module == 0 => {
                self.context.compute(node)?;
                let declared = &graph.module(0).outputs[index];
                let planned = self.plan.outputs.binary_search_by(|change| change.name.cmp(&declared.name));
                // What the plan showed stands, even if a provider has since turned a null into an empty string.
                let approved =
                    planned.ok().map(|found| self.plan.outputs[found].after.clone()).filter(Value::is_wholly_known);
                let value = approved.or_else(|| self.context.frames(0).pop()?.computed(kind));
                let output = value.and_then(|value| stored_output(&value, declared.sensitive));
                self.record(None, vec![Edit::Output { name: declared.name.clone(), output }])
            }
            _ => self.context.compute(node),
        }
    }

    /// The planned changes of a block in one instance of its module.
    fn changes_in<'a>(
        &'a self,
        block: &ResourceBlock,
        frame: &'a ModuleValues,
    ) -> impl Iterator<Item = &'a terrane_plan::ResourceChange> {
        let changes = self
            .steps
            .changes
            .get(&block.node)
            .into_iter()
            .flat_map(|changes| changes.range((&frame.addr, &Key::None)..));
        changes.take_while(|((module, _), _)| **module == frame.addr).map(|(_, &index)| &self.plan.changes[index])
    }

    pub(super) fn load(&self, node: NodeId) -> NodeResult {
        let Some(block) = self.context.graph.block(node) else { return Ok(()) };
        let is_checked = self.steps.checked.contains(&node);
        if is_checked {
            self.context.checks.begin(self.context.graph, node);
        }
        collect_results(self.context.frames(self.context.graph.nodes[node].module).iter().map(|frame| {
            let mut uses_each = is_checked;
            for change in self.changes_in(block, frame) {
                uses_each |= change.action != Action::NoOp || !block.bound.captured.is_empty();
                self.context.checks.expect(node, &change.addr);
                frame.set_instance(block.index, change.addr.key.clone(), change.after.clone());
            }
            frame.load(&self.plan.prior_state, block, |key| {
                frame.instance(block.index, key).is_none()
                    && !self.is_leaving(&frame.instance_addr(&block.addr.resource, key))
            });
            frame.expand_to_values(block);
            if uses_each
                && matches!(block.config.repetition, Repetition::ForEach(_))
                && self.plan.options.mode == PlanMode::Normal
            {
                frame.set_expansion(block.index, Rc::new(self.context.expand(node, frame, &block.config.repetition)?));
            }
            Ok(())
        }))
    }

    /// Whether the plan removes the instance from evaluation. A destroy evaluates the prior state, so it removes none.
    fn is_leaving(&self, addr: &AbsInstance) -> bool {
        let found = self.plan.changes.binary_search_by(|change| (&change.addr, &change.deposed).cmp(&(addr, &None)));
        let is_deferred = || self.plan.deferred.iter().any(|entry| entry.addr.config() == addr.config());
        self.plan.options.mode == PlanMode::Normal
            && (found.is_ok() || (addr.resource.mode == Mode::Managed && is_deferred()))
    }

    /// Each instance that the block has now, in every instance of its module.
    fn instances(&self, block: &ResourceBlock) -> Vec<(Rc<ModuleValues>, RepetitionData)> {
        let frames = self.context.frames(self.context.graph.nodes[block.node].module);
        let of = |frame: &Rc<ModuleValues>| {
            let expansion = frame.expansion(block.index);
            let keys = frame.keys(block.index).into_iter();
            keys.filter_map(|key| Some((frame.clone(), expansion.as_ref()?.get(&key)?))).collect::<Vec<_>>()
        };
        frames.iter().flat_map(of).collect()
    }

    fn planned_action(&self, block: &ResourceBlock, frame: &ModuleValues, key: &Key) -> Option<Action> {
        Some(self.plan.changes[*self.steps.changes.get(&block.node)?.get(&(&frame.addr, key))?].action)
    }

    /// Conditions can depend on what has just been applied, even where their own object is left as it is.
    fn check_unchanged(&self, block: &ResourceBlock) -> NodeResult {
        if !self.steps.checked.contains(&block.node) {
            return Ok(());
        }
        let unchanged = if block.addr.resource.mode == Mode::Data { None } else { Some(Action::NoOp) };
        collect_results(
            self.instances(block)
                .iter()
                .filter(|(frame, each)| self.planned_action(block, frame, &each.key) == unchanged)
                .map(|(frame, each)| {
                    let Some(own) = frame.instance(block.index, &each.key) else { return Ok(()) };
                    self.context.check_unchanged(block, self.context.scope(frame, each).with_self(&own))
                }),
        )
    }

    /// Brings up to date what the block's objects hold for their destroy-time provisioners.
    fn recapture(&self, block: &ResourceBlock) -> NodeResult {
        let edit = |(frame, each): &(Rc<ModuleValues>, RepetitionData)| {
            self.planned_action(block, frame, &each.key)?;
            let (addr, state) = (frame.instance_addr(&block.addr.resource, &each.key), self.state.borrow());
            let (provider, object) =
                (state.resources.get(&addr.whole())?.provider.clone(), state.instance(&addr)?.current.as_ref()?);
            let captures = capture(self.context.scope(frame, each), &block.bound.captured, &object.captures);
            let object =
                (captures != object.captures).then(|| Arc::new(Object { captures, ..Object::clone(object) }))?;
            Some(Edit::Object { addr, deposed: None, provider, object: Some(object) })
        };
        self.record(None, self.instances(block).iter().filter_map(edit).collect())
    }
}
