//! The `import` command: runs one import as an `import` block would, without planning any change.

use std::sync::Arc;

use terrane_addr::{AbsInstance, Key, Mode};
use terrane_config::Repetition;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::Importing;
use terrane_state::State;

use super::Planner;
use super::import_conflicts::mark_duplicates;
use super::imports::{Import, missing_target};
use super::moves::Moves;
use super::stored_resources::{StoredObject, StoredResource};
use crate::context::{InstanceContext, ModuleValues, NodeError, NodeResult, RepetitionData};
use crate::graph::{EdgeKind, ResourceBlock};

impl Planner<'_> {
    /// The stored state with the object that `id` names added at `addr`.
    pub async fn run_import(self, addr: &AbsInstance, id: &str) -> (Option<State>, Diagnostics) {
        let result = self.context.supervise(self.import_into_state(addr, id)).await;
        let state = result.map_err(|node_error| self.context.report(node_error.into_errors())).ok();
        (state.filter(|_| !self.context.has_errors()), self.context.take_diagnostics())
    }

    async fn import_into_state(&self, addr: &AbsInstance, id: &str) -> NodeResult<State> {
        let block = self.check_import_address(addr)?;
        let provider = self.to_state_provider_addr(&block.provider);
        // The placeholder shows which moves the import would block, and gives a module with an unknown count its key.
        let mut state = self.stored.clone();
        state.set_object(addr, None, provider.clone(), Some(Arc::default()));
        let blocks_move =
            Moves::apply(self.context.graph, &mut state.clone())?.count_blocked() > self.moves.count_blocked();
        self.plan.borrow_mut().prior_state.set_object(addr, None, provider.clone(), Some(Arc::default()));

        let graph = self.context.graph;
        let repetition = graph.nodes[block.node].edges.iter().filter(|edge| edge.kind == EdgeKind::Repetition);
        let mut required_nodes = self.provider_needs(block);
        required_nodes.extend(repetition.map(|edge| edge.to).chain(graph.starts_around(block.node)));
        let select = |stored_resource: &StoredResource| {
            stored_resource
                .objects
                .iter()
                .map(|stored| blocks_move && self.is_converted_by_move(stored_resource, stored))
                .collect()
        };
        self.run_only(required_nodes, &self.stored_resources.iter().map(select).collect::<Vec<_>>()).await;
        if self.context.has_errors() {
            return Err(NodeError::already_reported());
        }

        let frame = self.context.find_frame(&addr.module).flatten().ok_or_else(|| missing_target(addr))?;
        let client = self.context.client_in(block, &frame, &self.find_import_instance(block, &frame, addr)?).await?;
        self.imports.borrow_mut().insert(addr.clone(), Import { by: Importing::Id(id.to_owned()), span: None });
        let target = InstanceContext::new(block, addr, &client);
        let (prior, _) = self.import_if_requested(target).await?.ok_or_else(|| reject_managed(addr))?;
        if blocks_move {
            self.copy_moved_objects(&mut state);
        }
        state.set_object(addr, None, provider, Some(prior.object.clone()));
        for duplicate in mark_duplicates(&mut state, &[&prior]) {
            self.context.report(
                Diagnostic::warning("Object is in the state twice")
                    .detail(format!("{} has the same id as {addr}.", duplicate.addr))
                    .help(format!("To keep only the new address, run `state rm '{}'`.", duplicate.addr)),
            );
        }
        Ok(state)
    }

    fn check_import_address(&self, addr: &AbsInstance) -> Result<&ResourceBlock<'_>, Diagnostic> {
        if addr.resource.mode != Mode::Managed {
            return Err(Diagnostic::error("A managed resource address is required")
                .detail(format!("Only a resource block can be imported into, and {addr} is not one.")));
        }
        let block = self.context.graph.block_at(&addr.config()).ok_or_else(|| missing_target(addr))?;
        if let Some(previous) = self.moves.previous.get(addr) {
            return Err(reject_managed(addr).detail(format!("The next apply moves {previous} to {addr}.")));
        }
        if self.stored.instance(addr).is_some_and(|instance| instance.current.is_some()) {
            return Err(reject_managed(addr));
        }
        Ok(block)
    }

    fn find_import_instance(
        &self,
        block: &ResourceBlock,
        frame: &ModuleValues,
        addr: &AbsInstance,
    ) -> NodeResult<RepetitionData> {
        let repetition = &block.config.repetition;
        match self.context.expand(block.node, frame, repetition) {
            Ok(expansion) => Ok(expansion.get(&addr.key).ok_or_else(|| missing_target(addr))?),
            Err(NodeError::Deferred(deferral)) => {
                let has_valid_key = matches!(
                    (repetition, &addr.key),
                    (Repetition::Count(_), Key::Int(0..))
                        | (Repetition::ForEach(_), Key::Str(_))
                        | (Repetition::Enabled(_), Key::None)
                );
                if !has_valid_key {
                    return Err(missing_target(addr).into());
                }
                self.context.report(
                    Diagnostic::warning("Instance key not verified").at(block.config.span).detail(format!(
                        "{} is not known until apply, so it may not declare {addr}.",
                        deferral.subject
                    )),
                );
                Ok(RepetitionData::of_key(addr.key.clone()))
            }
            Err(node_error) => Err(node_error),
        }
    }

    /// Whether a move changes the object's type or provider, so that only the provider can write it.
    fn is_converted_by_move(&self, stored_resource: &StoredResource, stored: &StoredObject) -> bool {
        let Some(previous) = self.moves.previous.get(&stored.addr) else { return false };
        let block = stored_resource.node.and_then(|node| self.context.graph.block(node));
        previous.resource.type_name != stored.addr.resource.type_name
            || block.is_some_and(|block| block.provider.source != stored.provider.source)
    }

    /// Applies the pending moves to the managed objects of `state`.
    fn copy_moved_objects(&self, state: &mut State) {
        state.resources.retain(|addr, _| addr.resource.mode != Mode::Managed);
        let resources = std::mem::take(&mut self.plan.borrow_mut().prior_state.resources);
        state.resources.extend(resources.into_iter().filter(|(addr, _)| addr.resource.mode == Mode::Managed));
    }
}

fn reject_managed(addr: &AbsInstance) -> Diagnostic {
    Diagnostic::error("Resource already managed by Terraform")
        .detail(format!("The state already has {addr}."))
        .help("To import another object there, first run `state rm` on it.")
}
