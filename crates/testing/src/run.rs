//! Carries out one run, and destroys what it left.

use std::cell::RefCell;
use std::rc::Rc;

use terrane_addr::{AbsInstance, ModuleInstance, ProviderConfigAddr};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics};
use terrane_engine::{Engine, Harness, Inputs, Scene, Settings};
use terrane_eval::Phase;
use terrane_operations::{RoundHooks, Rounds};
use terrane_plan::{Plan, PlanMode, PlanOptions, Schemas};
use terrane_provider::Provider;
use terrane_state::{State, StateSink};
use terrane_value::Value;

use crate::assertions::AssertionScope;
use crate::expectations::Failures;
use crate::mock::Mocks;
use crate::variables::FileScope;
use crate::{Run, Shown, Status};

/// All that a run is carried out with, which destroying its objects needs again.
pub(crate) struct Setup<'a> {
    pub run: &'a Run,
    pub config: Config,
    pub inputs: Inputs,
    pub mocks: Mocks,
}

pub(crate) struct Verdict {
    pub status: Status,
    pub diagnostics: Diagnostics,
    pub outputs: Option<Value>,
    pub shown: Option<Shown>,
    /// Something may have been applied.
    pub has_applied: bool,
}

impl Verdict {
    pub fn error(diagnostics: Diagnostics) -> Verdict {
        Verdict { status: Status::Error, diagnostics, outputs: None, shown: None, has_applied: false }
    }
}

/// One use of the engine.
pub(crate) struct Attempt<'a> {
    setup: &'a Setup<'a>,
    /// `None` while destroying, when nothing is asserted.
    scope: Option<&'a FileScope<'a>>,
    failures: Failures,
    asserted: RefCell<Option<Verdict>>,
}

impl<'a> Attempt<'a> {
    pub fn new(setup: &'a Setup<'a>, scope: Option<&'a FileScope<'a>>) -> Attempt<'a> {
        Attempt { setup, scope, failures: Failures::default(), asserted: RefCell::default() }
    }

    fn engine<'e>(&'e self, settings: Settings<'e>) -> Engine<'e> {
        Engine::new(Settings { config: &self.setup.config, harness: Some(self), ..settings })
    }

    pub async fn plan(&self, settings: Settings<'_>, state: &State) -> Verdict {
        let Setup { run, inputs, config, .. } = self.setup;
        let (plan, diagnostics) = self.engine(settings).plan(state, inputs, &run.options, None).await;
        let mut diagnostics = self.failures.judge(run, diagnostics);
        if !diagnostics.has_errors() {
            diagnostics.extend(self.failures.missing(run));
        }
        Verdict { shown: plan.map(|plan| Shown::Plan(Box::new(plan), config.clone())), ..self.conclude(diagnostics) }
    }

    pub async fn apply(&self, settings: Settings<'_>, sink: &dyn StateSink) -> Verdict {
        let run = self.setup.run;
        let (schemas, mut diagnostics) = self.run_rounds(settings, &run.options, sink).await;
        let Some(schemas) = schemas else {
            diagnostics.splice(..0, self.failures.premature(run));
            return Verdict::error(diagnostics);
        };
        let mut verdict = self.conclude(self.failures.judge(run, diagnostics));
        let missing = self.failures.missing(run);
        if verdict.status != Status::Error && !missing.is_empty() {
            verdict.status = Status::Fail;
            verdict.diagnostics.splice(..0, missing);
        }
        Verdict { shown: Some(Shown::State(sink.current(), schemas)), has_applied: true, ..verdict }
    }

    /// Gives only errors, since the run has given the same warnings.
    pub async fn destroy(&self, settings: Settings<'_>, sink: &dyn StateSink) -> Diagnostics {
        let options = PlanOptions { mode: PlanMode::Destroy, ..PlanOptions::default() };
        let (_, mut diagnostics) = self.run_rounds(settings, &options, sink).await;
        diagnostics
            .retain(|diagnostic| diagnostic.is_error() || diagnostic.has_code(DiagnosticCode::TestObjectNotDestroyed));
        diagnostics
    }

    /// Plans and applies until nothing is deferred. Gives the plan's schemas if it came to an apply.
    async fn run_rounds(
        &self,
        settings: Settings<'_>,
        options: &PlanOptions,
        sink: &dyn StateSink,
    ) -> (Option<Schemas>, Diagnostics) {
        let engine = self.engine(settings);
        let mut diagnostics = Diagnostics::new();
        let mut hooks = TestRoundHooks { failures: &self.failures, schemas: None };
        let rounds =
            Rounds { engine: &engine, inputs: &self.setup.inputs, options, initial_state: &sink.current(), sink };
        rounds.run(&mut hooks, &mut diagnostics).await;
        diagnostics.extend(self.setup.mocks.abandoned.take().iter().map(abandoned));
        (hooks.schemas, diagnostics)
    }

    /// The assertions count only if all else went as expected.
    fn conclude(&self, mut diagnostics: Diagnostics) -> Verdict {
        let Some(asserted) = self.asserted.take().filter(|_| !diagnostics.has_errors()) else {
            return Verdict::error(diagnostics);
        };
        diagnostics.extend(asserted.diagnostics);
        Verdict { diagnostics, ..asserted }
    }
}

struct TestRoundHooks<'a> {
    failures: &'a Failures,
    /// The schemas of the last plan that was applied.
    schemas: Option<Schemas>,
}

impl RoundHooks for TestRoundHooks<'_> {
    async fn review_plan(&mut self, plan: Option<Plan>, diagnostics: &mut Diagnostics) -> Option<Plan> {
        let plan = plan.filter(|plan| !plan.errored)?;
        self.failures.forget(diagnostics);
        Some(plan)
    }

    fn after_apply(&mut self, plan: Plan, _: &mut Diagnostics) -> bool {
        self.schemas = Some(plan.schemas);
        true
    }
}

fn abandoned(addr: &AbsInstance) -> Diagnostic {
    Diagnostic::warning("A real object was not destroyed")
        .with_code(DiagnosticCode::TestObjectNotDestroyed)
        .detail(format!("A real provider made {addr}, but a mock or an override stood in when it was to be destroyed."))
        .help("Remove it by hand, and give the runs that mock it a state_key of their own.")
}

impl Harness for Attempt<'_> {
    fn is_mocked(&self, provider: &ProviderConfigAddr) -> bool {
        self.setup.mocks.is_mocked(provider)
    }

    fn stand_in(&self, addr: &AbsInstance, provider: &ProviderConfigAddr) -> Option<Rc<dyn Provider>> {
        self.setup.mocks.stand_in(addr, provider)
    }

    fn module_outputs(&self, addr: &ModuleInstance) -> Option<Value> {
        self.setup.mocks.module_outputs(addr)
    }

    fn condition_failed(&self, addr: &str, diagnostic: &Diagnostic) {
        self.failures.note(addr, diagnostic);
    }

    fn finished(&self, scene: &Scene) {
        let Setup { run, inputs, config, .. } = self.setup;
        let Some(file) = self.scope.filter(|_| run.applies == (scene.context().phase == Phase::Apply)) else { return };
        let scope = AssertionScope { scene, module: &config.root().module, inputs, file };
        let (status, diagnostics) = scope.check_all(&run.assertions);
        self.asserted.replace(Some(Verdict { status, outputs: Some(scene.outputs()), ..Verdict::error(diagnostics) }));
    }
}
