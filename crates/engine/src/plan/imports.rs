//! Imports existing objects: evaluates `import` blocks, and asks providers for the objects.

use std::sync::Arc;

use terrane_addr::{AbsInstance, Key, ModuleInstance, ModuleStep};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_plan::{Event, Importing, Subject};
use terrane_provider::ImportBy;
use terrane_syntax::Expr;
use terrane_value::{Type, Value};

use super::Planner;
use super::refresh::{PriorObject, Reader};
use crate::context::{
    DiagnosticLocation, InstanceContext, InstanceScope, ModuleValues, NodeResult, RepetitionData, collect_results,
};
use crate::dag::NodeId;
use crate::object::stored;

#[derive(Clone)]
pub struct Import {
    pub by: Importing,
    /// `None` for the `import` command.
    pub span: Option<Span>,
}

impl Planner<'_> {
    pub(super) fn collect_imports(&self, node: NodeId, index: usize) -> NodeResult {
        let module = self.context.graph.nodes[node].module;
        let block = &self.context.graph.module(module).imports[index];
        collect_results(self.context.frames(module).iter().map(|frame| self.collect_imports_in(node, block, frame)))
    }

    fn collect_imports_in(&self, node: NodeId, block: &terrane_config::Import, frame: &ModuleValues) -> NodeResult {
        let instances = match &block.for_each {
            Some(expr) => self.import_instances(node, self.context.scope(frame, &RepetitionData::default()), expr)?,
            None => vec![RepetitionData::default()],
        };
        collect_results(instances.iter().map(|each| {
            let scope = self.context.scope(frame, each);
            let addr = import_address(scope, block)?;
            // Once the object is in the state the block has done its work, and its id need not be known.
            let by = match self.plan.borrow().prior_state.instance(&addr) {
                Some(_) => self.import_by(node, scope, block).unwrap_or(Importing::Id(String::new())),
                None => self.import_by(node, scope, block)?,
            };
            let Some(other) = self.imports.borrow_mut().insert(addr.clone(), Import { by, span: Some(block.span) })
            else {
                return Ok(());
            };
            let error = Diagnostic::error(format!("Duplicate import configuration for \"{addr}\"")).at(block.to_span);
            let error = error.detail("An instance can be imported only once.");
            Err(error.secondary(other.span.unwrap_or(block.span), "it is also imported here").into())
        }))
    }

    /// Unlike a resource's, this `for_each` also takes a list.
    fn import_instances(&self, node: NodeId, scope: InstanceScope, expr: &Expr) -> NodeResult<Vec<RepetitionData>> {
        let value = scope.eval(expr)?;
        let is_set = matches!(value.ty_ref(), Type::Set(_));
        if !value.is_known() || (is_set && !value.is_wholly_known()) {
            return Err(self.context.unknown_instances(node, "for_each", expr.span));
        }
        if value.is_null() || value.ty_ref().is_primitive() || !value.marks().is_empty() {
            let detail =
                format!("for_each must be a collection that is not sensitive, but it is {}.", value.describe());
            return Err(Diagnostic::error("Invalid for_each argument").at(expr.span).detail(detail).into());
        }
        let each = |(index, element): (usize, &Value)| {
            let key = match value.as_dict() {
                Some(dict) => Some(Key::Str(dict.names()[index].clone())),
                None => Key::from_value(element).filter(|_| is_set),
            };
            RepetitionData { key: key.unwrap_or(Key::Int(index as i64)), value: Some(element.clone()) }
        };
        Ok(value.children().iter().enumerate().map(each).collect())
    }

    pub(super) async fn import_if_requested(
        &self,
        target: InstanceContext<'_>,
    ) -> NodeResult<Option<(PriorObject, Importing)>> {
        let import = self.imports.borrow().get(target.addr).cloned();
        // An object that was imported earlier and has since vanished is created again.
        let was_stored = || {
            self.stored_resource_indices.get(&target.block.node).is_some_and(|&index| {
                let objects = &self.stored_resources[index].objects;
                objects.binary_search_by(|it| (&it.addr, &it.deposed).cmp(&(target.addr, &None))).is_ok()
            })
        };
        let Some(Import { by, .. }) = import.filter(|_| !was_stored()) else { return Ok(None) };
        let prior = Box::pin(self.import(target, &by))
            .await
            .map_err(|node_error| target.connection.defer_if_config_unknown(node_error))?;
        // The provider has filled in the optional parts.
        let by = match (by, &prior.remote.identity) {
            (Importing::Identity(_), Some(whole)) => Importing::Identity(whole.clone()),
            (by, _) => by,
        };
        Ok(Some((prior, by)))
    }

    async fn import(&self, target: InstanceContext<'_>, by: &Importing) -> NodeResult<PriorObject> {
        let (block, subject) = (target.block, Subject { addr: target.addr, deposed: None });
        let request = match by {
            Importing::Id(id) => ImportBy::Id(id),
            Importing::Identity(identity) => ImportBy::Identity(identity),
        };
        self.context.emit(Event::ImportPreparing { subject, by });
        let mut found = self.context.check_response(
            target.connection.provider.import(target.ty(), request).await,
            DiagnosticLocation::default(),
        )?;
        if found.len() > 1 {
            let detail = format!(
                "The provider found {} objects for {}, and one instance can hold only one.",
                found.len(),
                target.addr
            );
            return Err(Diagnostic::error("Multiple import states not supported").detail(detail).into());
        }
        let base = target.base_object();
        let reader = Reader {
            connection: target.connection,
            provider: &block.provider,
            ty: target.ty(),
            subject,
            location: target.location(),
        };
        let remote = match found.pop().filter(|stub| !stub.value.is_null()) {
            Some(stub) => {
                self.context.emit(Event::RefreshStarted { subject, before: &stub.value });
                let remote = self.read(reader, &base, &stub).await?;
                self.context.emit(Event::RefreshFinished { subject, after: &remote.value });
                remote
            }
            None => target.absent(),
        };
        if remote.value.is_null() {
            return Err(Diagnostic::error("Cannot import non-existent remote object")
                .detail(format!("The provider found nothing to import as {}.", target.addr))
                .help("Check the id, and the provider's region or endpoint.")
                .into());
        }
        let (schema, provider) = (block.bound.schema.clone(), self.to_state_provider_addr(&block.provider));
        let object = Arc::new(stored::encode(&schema, &remote, &base)?);
        Ok(PriorObject { addr: target.addr.clone(), deposed: None, provider, schema, object, remote })
    }

    /// Errors for the imports that name no declared instance.
    pub(super) fn check_import_targets(&self) -> Diagnostics {
        let is_undeclared = |addr: &&AbsInstance| match (
            self.context.graph.block_at(&addr.config()),
            self.context.find_frame(&addr.module),
        ) {
            (Some(block), Some(Some(frame))) => {
                frame.expansion(block.index).is_some_and(|e| e.get(&addr.key).is_none())
            }
            (_, frame) => frame.is_some(),
        };
        let imports = self.imports.borrow();
        imports.keys().filter(|addr| self.selection.names(addr)).filter(is_undeclared).map(missing_target).collect()
    }
}

pub fn missing_target(addr: &impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Configuration for import target does not exist")
        .detail(format!("The configuration declares no {addr} to import into."))
        .help("Correct the address, add the block, or have `plan -generate-config-out=FILE` write one without a key.")
}

fn import_address(scope: InstanceScope, block: &terrane_config::Import) -> NodeResult<AbsInstance> {
    let key = |expr: &Option<Expr>| {
        let Some(expr) = expr else { return Ok(Key::None) };
        let value = scope.eval(expr)?;
        Ok(Key::from_value(&value).filter(|_| value.marks().is_empty()).ok_or_else(|| {
            let detail = format!(
                "A key must be a known string or whole number that is not sensitive, but this is {}.",
                value.describe()
            );
            Diagnostic::error("Invalid import 'to' expression").at(expr.span).detail(detail)
        })?)
    };
    let mut keys = block.keys.iter().map(key).collect::<NodeResult<Vec<Key>>>()?.into_iter();
    let steps =
        block.to.module.0.iter().map(|name| ModuleStep { name: name.clone(), key: keys.next().unwrap_or_default() });
    let module = ModuleInstance(scope.frame.addr.0.iter().cloned().chain(steps).collect());
    Ok(AbsInstance { module, resource: block.to.resource.clone(), key: keys.next().unwrap_or_default() })
}
