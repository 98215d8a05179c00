//! What validate, plan and apply share: the values computed so far, the providers, and the nodes that do the same in
//! every phase.

mod arguments;
mod checks;
mod constants;
mod data_source;
mod diagnostic_sink;
mod ephemeral;
mod expansion;
mod functions;
mod module_values;
mod node_result;
mod plan_change;
mod providers;
mod provisioner_errors;
mod provisioning;
mod responses;
mod scope;
mod stored_values;
mod values;

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::{Either, join, select};
use rustc_hash::FxHashMap;
use terrane_config::ModuleId;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_eval::{Context, Phase};
use terrane_plan::Event;
use terrane_value::{Str, Value};
use tracing::{Instrument, Level};

pub use self::checks::{Checks, Rule};
pub use self::constants::Constants;
use self::diagnostic_sink::DiagnosticSink;
pub use self::expansion::{Expansion, RepetitionData};
pub use self::module_values::ModuleValues;
pub use self::node_result::{Deferral, NodeError, NodeResult, collect_results, merge_results};
pub use self::plan_change::{InstanceContext, PlannedObject, build_provider_error, differs_at};
pub use self::providers::{Client, Connection, ProviderPool};
pub use self::provisioning::{capture, uncaptured};
pub use self::responses::DiagnosticLocation;
pub use self::scope::{InstanceScope, capture_key};
pub use self::values::prepare_input;
use crate::Settings;
use crate::dag::{Dag, NodeId, Work};
use crate::graph::Graph;

pub struct EvalContext<'w> {
    pub settings: &'w Settings<'w>,
    pub graph: &'w Graph<'w>,
    pub providers: &'w ProviderPool<'w>,
    pub phase: Phase,
    pub expression_context: Context,
    /// Root variables, converted and marked. Validation has none.
    pub inputs: FxHashMap<Str, crate::Input>,
    pub checks: Checks,
    /// Failed conditions only warn, as when nothing is going to be changed.
    pub conditions_warn: bool,
    frames: Vec<RefCell<Vec<Rc<ModuleValues>>>>,
    provider_configs: RefCell<FxHashMap<(NodeId, terrane_addr::Key), Value>>,
    constants: RefCell<Constants>,
    latest_argument: RefCell<Option<values::Argument>>,
    functions: functions::Functions,
    leases: ephemeral::Leases,
    provisioner_only: std::cell::OnceCell<Vec<bool>>,
    diagnostics: DiagnosticSink,
}

impl<'w> EvalContext<'w> {
    pub fn new(
        graph: &'w Graph<'w>,
        providers: &'w ProviderPool<'w>,
        phase: Phase,
        timestamp: &str,
    ) -> EvalContext<'w> {
        EvalContext {
            settings: &providers.settings,
            graph,
            providers,
            phase,
            expression_context: functions::context(phase, timestamp).with_base_dir(&providers.settings.working_dir),
            inputs: FxHashMap::default(),
            checks: Checks::default(),
            conditions_warn: false,
            frames: graph.config.modules.iter().map(|_| RefCell::default()).collect(),
            provider_configs: RefCell::default(),
            constants: RefCell::default(),
            latest_argument: RefCell::default(),
            functions: functions::Functions::default(),
            leases: ephemeral::Leases::default(),
            provisioner_only: std::cell::OnceCell::new(),
            diagnostics: DiagnosticSink::default(),
        }
    }

    /// The instances of a module, once its start has run.
    pub fn frames(&self, module: ModuleId) -> Vec<Rc<ModuleValues>> {
        self.frames[module].borrow().clone()
    }

    pub fn emit(&self, event: Event<'_>) {
        self.settings.observer.event(event);
    }

    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        self.diagnostics.report(diagnostics.into());
    }

    /// Reports the warnings, and fails with the errors.
    pub fn check_diagnostics(&self, mut diagnostics: Diagnostics) -> NodeResult {
        if diagnostics.is_empty() {
            return Ok(());
        }
        self.report(diagnostics.extract_if(.., |diagnostic| !diagnostic.is_error()).collect::<Diagnostics>());
        if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics.into()) }
    }

    /// Reports the errors of a node, and returns whether its dependents may run.
    pub fn finish_node(&self, node: NodeId, outcome: NodeResult) -> bool {
        let errors = outcome.map_err(NodeError::into_errors).err();
        let succeeded = errors.is_none();
        errors.into_iter().flatten().for_each(|error| self.report(self.with_cause(node, error)));
        succeeded
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.has_errors()
    }

    pub fn take_diagnostics(&self) -> Diagnostics {
        self.diagnostics.take()
    }

    pub fn ensure_running(&self) -> NodeResult {
        if self.settings.interrupt.is_requested() { Err(NodeError::already_reported()) } else { Ok(()) }
    }

    /// Runs a graph to its end. After an interrupt nothing new starts. `describe` names the nodes to log.
    pub async fn run<'a>(
        &self,
        dag: &Dag,
        is_limited: impl Fn(NodeId) -> bool,
        describe: impl Fn(NodeId) -> Option<String>,
        mut start: impl FnMut(NodeId) -> Work<'a>,
    ) {
        let is_logged = tracing::enabled!(Level::TRACE);
        let start_unless_interrupted = |node| {
            if self.ensure_running().is_err() {
                return Work::Done(false);
            }
            let Some(name) = is_logged.then(|| describe(node)).flatten() else { return start(node) };
            let span = tracing::trace_span!("node", %name);
            match span.in_scope(|| start(node)) {
                Work::Pending(future) => Work::Pending(Box::pin(future.instrument(span))),
                done => done,
            }
        };
        dag.run(self.settings.parallelism, is_limited, start_unless_interrupted).await;
    }

    /// Does all the work of a phase, keeping ephemeral resources open and passing an interrupt on to the providers.
    pub async fn supervise<T>(&self, work: impl Future<Output = T>) -> T {
        let interrupt = &self.settings.interrupt;
        let stop = async {
            interrupt.requested().await;
            self.providers.stop().await;
        };
        let result = match select(pin!(work), pin!(join(stop, self.renew_leases()))).await {
            Either::Left((result, _)) => result,
            Either::Right((_, work)) => work.await,
        };
        self.close_leases().await;
        if interrupt.is_requested() {
            self.report(Diagnostic::error("Operation cancelled").detail(match self.phase {
                Phase::Apply => "The apply was interrupted. What had finished is in the state; apply again to go on.",
                _ => "The run was interrupted before it had changed anything.",
            }));
        }
        result
    }
}
