//! Ephemeral resources: opened once in a phase, renewed while it lasts, and closed however it ends.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use terrane_addr::AbsInstance;
use terrane_plan::{Event, Subject};
use terrane_provider::{Lease, Response};
use terrane_value::{Marks, Value};
use tokio::sync::Notify;

use super::{
    Connection, DiagnosticLocation, EvalContext, ModuleValues, NodeError, NodeResult, RepetitionData, Rule,
    collect_results,
};
use crate::dag::NodeId;
use crate::graph::ResourceBlock;

#[derive(Default)]
pub struct Leases {
    open: RefCell<Vec<Open>>,
    added: Notify,
}

#[derive(Clone)]
struct Open {
    node: NodeId,
    addr: AbsInstance,
    connection: Rc<Connection>,
    lease: Lease,
}

impl EvalContext<'_> {
    pub async fn open_ephemeral(&self, block: &ResourceBlock<'_>) -> NodeResult {
        let instances = self.expand_everywhere(block)?;
        collect_results(join_all(instances.iter().map(|(frame, each)| self.open_instance(block, frame, each))).await)
    }

    async fn open_instance(
        &self,
        block: &ResourceBlock<'_>,
        frame: &ModuleValues,
        each: &RepetitionData,
    ) -> NodeResult {
        let (scope, addr) = (self.scope(frame, each), frame.instance_addr(&block.addr.resource, &each.key));
        let (schema, location) = (&block.bound.schema, DiagnosticLocation::of(block, &addr));
        self.check(block.node, scope, Rule::Precondition, &block.config.preconditions)?;
        let config = self.arguments(block, scope)?;
        let mut value = Value::unknown(schema.block.ty().clone());
        if config.is_wholly_known() {
            let connection = &self.client_in(block, frame, each).await?.connection;
            let _permit = self.acquire_permit().await?;
            self.validate_arguments(connection, block, &config, location).await?;
            let open = connection.provider.open_ephemeral(block.ty(), &config);
            let (opened, lease) = self
                .timed(&addr, "open", location, open)
                .await
                .map_err(|node_error| connection.defer_if_config_unknown(node_error))?;
            let open = Open { node: block.node, addr: addr.clone(), connection: connection.clone(), lease };
            self.leases.open.borrow_mut().push(open);
            self.leases.added.notify_one();
            value = schema
                .block
                .mark_sensitive(&opened.mark_paths(&config.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE));
        }
        let value = value.with_marks(Marks::EPHEMERAL);
        value.register_secrets();
        frame.set_instance(block.index, each.key.clone(), value.clone());
        self.check(block.node, scope.with_self(&value), Rule::Postcondition, &block.config.postconditions)
    }

    async fn timed<T>(
        &self,
        addr: &AbsInstance,
        verb: &'static str,
        location: DiagnosticLocation<'_>,
        call: impl Future<Output = Response<T>>,
    ) -> NodeResult<T> {
        let (subject, start) = (Subject { addr, deposed: None }, Instant::now());
        self.emit(Event::EphemeralStarted { subject, verb });
        let response = self.check_response(call.await, location);
        self.emit(Event::EphemeralFinished { subject, verb, elapsed: start.elapsed(), failed: response.is_err() });
        response
    }

    /// Renews each lease when its provider asked. Never returns.
    pub(super) async fn renew_leases(&self) {
        loop {
            let due =
                self.leases.open.borrow().iter().enumerate().filter_map(|(i, o)| Some((o.lease.renew_at?, i))).min();
            let Some((time, index)) = due else {
                self.leases.added.notified().await;
                continue;
            };
            let wait = time.duration_since(SystemTime::now()).unwrap_or_default().max(Duration::from_millis(10));
            if tokio::time::timeout(wait, self.leases.added.notified()).await.is_ok() {
                continue;
            }
            let Open { node, addr, connection, lease } = self.leases.open.borrow()[index].clone();
            let Some(block) = self.graph.block(node) else { return };
            let ty = block.ty();
            let renewed = self.timed(
                &addr,
                "renew",
                DiagnosticLocation::of(block, &addr),
                connection.provider.renew_ephemeral(ty, &lease),
            );
            let renewed = renewed.await.map_err(|node_error| self.report(node_error.into_errors()));
            self.leases.open.borrow_mut()[index].lease = renewed.unwrap_or(Lease { renew_at: None, ..lease });
        }
    }

    /// The latest first, since it may be built on an earlier one.
    pub(super) async fn close_leases(&self) {
        for Open { node, addr, connection, lease } in self.leases.open.take().into_iter().rev() {
            let Some(block) = self.graph.block(node) else { continue };
            let ty = block.ty();
            let closed = self.timed(
                &addr,
                "close",
                DiagnosticLocation::of(block, &addr),
                connection.provider.close_ephemeral(ty, &lease),
            );
            closed.await.map_err(NodeError::into_errors).unwrap_or_else(|errors| self.report(errors));
        }
    }
}
