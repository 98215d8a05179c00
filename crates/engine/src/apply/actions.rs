//! Runs the actions of a plan, each instance's one after another.
//!
//! A change waits for its `before` actions and is not made if one fails. Its `after` actions wait for it. What depends
//! on the resource does not wait for them, so an action may refer to such a dependent.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Mode};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_plan::{Event, Invocation, InvocationStage, Plan};
use terrane_provider::ProviderDiagnostic;
use terrane_value::Str;

use super::Applier;
use super::graph::{ApplyGraph, Task};
use crate::context::{DiagnosticLocation, NodeResult};
use crate::dag::NodeId;
use crate::graph::{Graph, NodeKind};
use crate::object::compatible;

impl ApplyGraph<'_> {
    /// Adds a node for each invocation. Call it after the writes have their edges from the configuration.
    pub(super) fn wire_actions(&mut self, graph: &Graph, plan: &Plan) {
        if plan.invocations.is_empty() {
            return;
        }
        let writes: FxHashMap<_, _> = self.writes.iter().map(|(&i, &node)| (&plan.changes[i].addr, node)).collect();
        let mut latest: FxHashMap<(NodeId, bool), NodeId> = FxHashMap::default();
        for (index, invocation) in plan.invocations.iter().enumerate() {
            let action = graph.block_at(&invocation.addr.config()).map(|block| block.node);
            let node = self.add(Task::Invoke(index), action.into_iter().collect());
            let Some(trigger) = &invocation.trigger else { continue };
            let Some(&write) = writes.get(&trigger.resource) else { continue };
            let is_before = trigger.event.is_before();
            let needs = match latest.insert((write, is_before), node) {
                Some(previous) => vec![previous],
                None if is_before => self.dag.dependencies[write].clone(),
                None => vec![write],
            };
            self.dag.dependencies[node].extend(needs);
            // What depends on the whole module waits for its actions too.
            let block = graph.block_at(&trigger.resource.config());
            let end = block.and_then(|block| graph.id(graph.nodes[block.node].module, NodeKind::Triggers(block.index)));
            if let Some(waiter) = if is_before { Some(write) } else { end } {
                self.dag.dependencies[waiter].push(node);
            }
        }
    }
}

impl Applier<'_> {
    pub(super) async fn invoke(&self, index: usize) -> NodeResult {
        let invocation = &self.plan.invocations[index];
        let addr = &invocation.addr;
        let changed = |what: &str| {
            Diagnostic::error("Provider produced inconsistent final plan")
                .at(self.named_at(invocation))
                .detail(format!("{addr} was not invoked, because {what} since the plan was approved."))
                .help(format!("To run it as it is now, use `apply -invoke='{addr}'`."))
        };
        let found = self.context.graph.block_at(&addr.config()).zip(self.context.find_frame(&addr.module).flatten());
        let found =
            found.and_then(|(block, frame)| Some((block, frame.expansion(block.index)?.get(&addr.key)?, frame)));
        let (block, each, frame) = found.ok_or_else(|| changed("its instance has gone"))?;
        let (schema, config) = (&block.bound.schema, self.context.arguments(block, self.context.scope(&frame, &each))?);
        let kept = schema.block.without_write_only(&config);
        if !config.is_wholly_known() || !compatible::check(&schema.block, &invocation.config, &kept).is_empty() {
            return Err(changed("its arguments have changed").into());
        }
        schema.block.mark_sensitive(&config).register_secrets();
        let connection = self.context.client_in(block, &frame, &each).await?.connection;
        self.context.ensure_running()?;

        let emit_stage = |stage: InvocationStage| self.context.emit(Event::Invoking { invocation, stage });
        emit_stage(InvocationStage::Started);
        self.invoked.borrow_mut().insert(index);
        let progress = |text: &str| emit_stage(InvocationStage::Progress(text));
        let reply = connection.provider.invoke_action(block.ty(), &config, &progress).await;
        let (errors, warnings): (Vec<_>, _) =
            reply.diagnostics.into_iter().partition(|found| found.diagnostic.is_error());
        self.context.report(DiagnosticLocation::of(block, addr).locate_all(warnings));
        if errors.is_empty() {
            emit_stage(InvocationStage::Finished);
            self.totals.borrow_mut().invoke += 1;
            return Ok(());
        }
        let line = |ProviderDiagnostic { diagnostic, .. }: &ProviderDiagnostic| {
            format!("{}: {}", diagnostic.summary, diagnostic.detail)
        };
        let text = errors.iter().map(line).collect::<Vec<_>>().join("\n\n");
        emit_stage(InvocationStage::Failed(&text));
        let is_after = invocation.trigger.as_ref().is_some_and(|trigger| !trigger.event.is_before());
        let help =
            format!("The change is made, so no later apply runs this action or those after it. Use -invoke='{addr}'.");
        let error = Diagnostic::error("Error when invoking action").at(self.named_at(invocation)).detail(text);
        Err(error.maybe_help(is_after.then_some(help)).into())
    }

    /// An object also depends on whatever the actions that ran before its change refer to.
    pub(super) fn with_action_dependencies(&self, addr: &AbsInstance, own: &Arc<[Str]>) -> Arc<[Str]> {
        let is_before = |found: &&Invocation| found.trigger.as_ref().is_some_and(|trigger| trigger.event.is_before());
        let graph = self.context.graph;
        let actions = self.plan.triggered_by(addr).iter().filter(is_before);
        let actions: Vec<NodeId> =
            actions.filter_map(|found| Some(graph.block_at(&found.addr.config())?.node)).collect();
        if actions.is_empty() {
            return own.clone();
        }
        let used =
            graph.find_transitive_dependencies(actions).into_iter().filter(|&node| !graph.is_mode(node, Mode::Action));
        let names = used.filter_map(|node| Some(Str::from(graph.block(node)?.addr.to_string())));
        names.chain(own.iter().cloned()).collect::<BTreeSet<Str>>().into_iter().collect()
    }

    /// The position of the action in its trigger's `actions` list.
    fn named_at(&self, invocation: &Invocation) -> Option<Span> {
        let graph = self.context.graph;
        let trigger = invocation.trigger.as_ref()?;
        let triggers = &graph.block_at(&trigger.resource.config())?.config.lifecycle.action_triggers;
        Some(triggers.get(trigger.block)?.actions.get(trigger.position)?.span)
    }

    /// Warnings for the actions that wait for something left to another round, in which nothing will trigger them.
    pub(super) fn warn_about_skipped_actions(&self) -> Diagnostics {
        if self.plan.invocations.is_empty() || self.context.has_errors() {
            return Diagnostics::new();
        }
        let done: rustc_hash::FxHashSet<_> = self.done.borrow().iter().map(|&i| &self.plan.changes[i].addr).collect();
        let skipped = self.plan.invocations.iter().enumerate().filter(|(i, _)| !self.invoked.borrow().contains(i));
        let warnings = skipped.filter_map(|(_, invocation)| {
            let (addr, resource) = (&invocation.addr, done.get(&invocation.trigger.as_ref()?.resource)?);
            let warning = Diagnostic::warning("Action not invoked")
                .at(self.named_at(invocation))
                .detail(format!("{resource} has been applied, but {addr} refers to something that has not."));
            Some(warning.help(format!("Afterwards, run `apply -invoke='{addr}'`.")))
        });
        warnings.collect()
    }
}
