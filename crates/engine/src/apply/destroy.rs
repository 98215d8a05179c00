//! Destroys or forgets one object.

use std::sync::Arc;

use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Action, ResourceChange, Subject};
use terrane_provider::{ApplyRequest, RemoteObject, ResourceType};
use terrane_state::{DeposedKey, Object, Operation, TriggerStatus};
use terrane_value::Value;

use super::Applier;
use super::write::edit;
use crate::context::{
    Client, DiagnosticLocation, ModuleValues, NodeResult, RepetitionData, build_provider_error, merge_results,
};
use crate::object::stored;
use crate::plan::DestroyConfig;

impl Applier<'_> {
    pub(super) async fn destroy(&self, index: usize) -> NodeResult {
        let change = &self.plan.changes[index];
        let deposed = if change.action == Action::CreateThenDelete {
            Some(self.deposed_key(index))
        } else {
            change.deposed.clone()
        };
        if change.action == Action::Forget {
            self.totals.borrow_mut().forget += 1;
            return self.record(None, vec![edit(change, deposed, None)]);
        }
        let Some(object) = self.prior_object(change) else { return Ok(()) };
        let block = self.context.graph.block_at(&change.addr.config());
        let client =
            self.context.client_for(&change.addr, block, &change.provider, object.provider_key.clone()).await?;
        let work = async {
            if deposed.is_none() && !object.tainted {
                Box::pin(self.run_destroy_provisioners(change, object)).await?;
            }
            self.delete(&client, change, deposed.clone(), object).await
        };
        self.context
            .run_with_progress_events(
                Subject { addr: &change.addr, deposed: deposed.as_ref() },
                Action::Delete,
                &change.before,
                work,
            )
            .await?;
        self.totals.borrow_mut().destroy += 1;
        Ok(())
    }

    async fn run_destroy_provisioners(&self, change: &ResourceChange, object: &Object) -> NodeResult {
        let destroy_config = DestroyConfig::find(self.context.graph, &change.addr.config());
        let Some(destroy_config) = destroy_config.filter(|destroy_config| !destroy_config.provisioners().is_empty())
        else {
            return Ok(());
        };
        let empty = || {
            ModuleValues::new(
                change.addr.module.clone(),
                destroy_config.module(),
                Default::default(),
                RepetitionData::default(),
            )
        };
        let frame = destroy_config.frame(&self.context, &change.addr).unwrap_or_else(empty);
        let each = RepetitionData::of_key(change.addr.key.clone());
        object.captures.values().for_each(Value::register_secrets);
        let scope = self
            .context
            .scope(&frame, &each)
            .with_self(&change.before)
            .with_captures(destroy_config.captured(), &object.captures);
        self.context.provision(&change.addr, scope, destroy_config.provisioners(), true).await
    }

    async fn delete(
        &self,
        Client { connection, meta, .. }: &Client,
        change: &ResourceChange,
        deposed: Option<DeposedKey>,
        object: &Object,
    ) -> NodeResult<Value> {
        let schema = self.plan.schema(change).ok_or_else(|| {
            Diagnostic::error("Invalid plan").detail(format!("It has no schema for {}.", change.addr))
        })?;
        let private = if change.action == Action::Delete { &change.private } else { &object.private };
        let planned = RemoteObject {
            private: private.clone(),
            identity: change.before_identity.clone(),
            ..stored::absent(schema)
        };
        change.before.register_secrets();
        let intent = self.record_intent(change, Operation::Delete, &change.before)?;
        let request = ApplyRequest { prior: &change.before, planned: &planned, config: &planned.value };
        let reply = connection
            .provider
            .apply(ResourceType { name: &change.addr.resource.type_name, schema, meta: meta.as_ref() }, request)
            .await;
        let location = DiagnosticLocation { addr: Some(&change.addr), body: None };
        let mut diagnostics: Diagnostics = location.locate_all(reply.diagnostics);
        let Some(left) = reply.value.map(|answer| answer.object) else { return Err(diagnostics.into()) };
        if !left.value.is_null() && !diagnostics.has_errors() {
            let what = format!("reported no error, but did not destroy {}", change.addr);
            diagnostics.push(build_provider_error(
                &change.provider.source,
                "Provider returned invalid result object after apply",
                &what,
                [],
            ));
        }
        let edits = match (diagnostics.has_errors(), left.value.as_dict()) {
            (false, _) if change.action == Action::DeleteThenCreate => {
                let mut edits = vec![edit(change, deposed, None)];
                edits.extend(self.build_trigger_edits(&change.addr, Some(TriggerStatus::Applied)));
                edits
            }
            (false, _) => vec![edit(change, deposed, None)],
            (true, None) => Vec::new(),
            (true, Some(_)) => {
                let left = RemoteObject {
                    value: stored::marked(schema, object, &left.value),
                    identity: left.identity.or(planned.identity),
                    ..left
                };
                vec![edit(change, deposed, Some(Arc::new(stored::encode(schema, &left, object)?)))]
            }
        };
        merge_results(self.context.check_diagnostics(diagnostics), self.record(Some(intent), edits))
            .map(|()| planned.value)
    }
}
