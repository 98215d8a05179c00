//! Reads a data source, and reports the progress of any long call to a provider.

use std::pin::pin;
use std::time::{Duration, Instant};

use terrane_plan::{Action, Event, Subject};
use terrane_value::Value;

use super::{EvalContext, InstanceContext, NodeResult};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

impl EvalContext<'_> {
    /// Runs `work`, which gives an object's new value, between the events that say so.
    pub async fn run_with_progress_events(
        &self,
        subject: Subject<'_>,
        action: Action,
        before: &Value,
        work: impl Future<Output = NodeResult<Value>>,
    ) -> NodeResult<Value> {
        self.emit(Event::Started { subject, action, before });
        let (start, mut work) = (Instant::now(), pin!(work));
        let outcome = loop {
            match tokio::time::timeout(PROGRESS_INTERVAL, &mut work).await {
                Ok(outcome) => break outcome,
                Err(_) => self.emit(Event::StillRunning { subject, action, before, elapsed: start.elapsed() }),
            }
        };
        let after = outcome.as_ref().unwrap_or(before);
        self.emit(Event::Finished { subject, action, after, elapsed: start.elapsed(), failed: outcome.is_err() });
        outcome
    }

    /// Returns the value with its marks, or null if the provider found nothing and said nothing.
    pub async fn read_data(&self, target: InstanceContext<'_>, config: &Value) -> NodeResult<Value> {
        let read = async {
            let reply = target.connection.provider.read_data_at(target.addr, target.ty(), config).await;
            let value = self.check_response(reply, target.location())?;
            if !value.is_wholly_known() {
                return Err(target
                    .build_provider_error("Provider produced invalid object", "left values unknown in", [])
                    .into());
            }
            Ok(target.mark(&value, &[config]))
        };
        self.run_with_progress_events(
            Subject { addr: target.addr, deposed: None },
            Action::Read,
            &target.absent().value,
            read,
        )
        .await
    }
}

impl InstanceContext<'_> {
    pub fn require_object(self, value: Value) -> NodeResult<Value> {
        if value.is_null() {
            return Err(self
                .build_provider_error("Provider produced null object", "returned nothing, and no error, for", [])
                .into());
        }
        Ok(value)
    }
}
