//! The operations that run the engine and write the state: `apply`, `refresh` and `import`.

use std::collections::BTreeMap;

use terrane_addr::AbsInstance;
use terrane_backend::Access;
use terrane_config::Module;
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics, Severity};
use terrane_engine::{Inputs, NextRound};
use terrane_plan::{Plan, PlanMode, PlanOptions, Totals};
use terrane_render::unresolved::build_state_warnings;
use terrane_state::{Output, StateSink};
use terrane_value::Str;

use crate::operation::Operation;
use crate::variables::{Origin, build_missing_value_error};
use crate::{
    ApprovalRequest, Assignment, Notice, RawVariableValues, Result, RootModule, RoundHooks, Rounds, RunOptions,
    SavedPlan,
};

const LOCK_NAME: &str = "OperationTypeApply";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    /// The frontend must approve each round that has changes.
    Required,
    Automatic,
}

/// A successful apply, whose state is stored.
pub struct ApplyResult {
    pub totals: Totals,
    pub outputs: BTreeMap<Str, Output>,
    /// Whether a saved plan deferred changes, which need another plan and apply.
    pub has_deferred_changes: bool,
}

impl RootModule {
    /// Plans and applies until no work is deferred. Returns `None` if the frontend rejected a plan.
    pub async fn apply(
        &self,
        run: &RunOptions,
        options: &PlanOptions,
        approval: Approval,
    ) -> Result<Option<ApplyResult>> {
        let loaded = self.prepare_run(run, |_| Diagnostics::new())?;
        self.run_operation(loaded, run, options.mode, LOCK_NAME, async |mut operation| {
            let mut diagnostics = std::mem::take(&mut operation.diagnostics);
            let mut hooks =
                ApplyHooks { operation: &operation, options, approval, is_first_round: true, is_approved: Ok(true) };
            let rounds = Rounds {
                engine: &operation.engine,
                inputs: &operation.inputs,
                options,
                initial_state: operation.session.state(),
                sink: &operation.session,
            };
            let totals = rounds.run(&mut hooks, &mut diagnostics).await;
            let is_approved = hooks.is_approved?;
            operation.diagnostics = diagnostics;
            if !is_approved {
                operation.report(Notice::PlanRejected(options));
                return operation.finish().map(|()| None);
            }
            finish_with_outputs(operation, totals).map(Some)
        })
        .await
    }

    /// Applies the one round of `saved`, if the state, workspace, providers and variables are those it was made with.
    pub async fn apply_saved_plan(&self, saved: &SavedPlan, run: &RunOptions) -> Result<ApplyResult> {
        let plan = &saved.plan;
        let config = saved.load_config()?;
        self.set_up_encryption(&config, &run.variables)?;
        let location = self.locate_state(saved.backend.clone(), &run.state_paths)?;
        saved.check_applicable(&location.options.workspace)?;
        saved.check_selections(&self.get_providers()?.collect_locked_versions())?;
        let engine = self.create_engine(&config, &saved.workspace, run.parallelism)?;
        engine.prepare_apply(plan);
        let (inputs, diagnostics) = self.evaluate_saved_plan_inputs(plan, &config.root().module, &run.variables)?;
        let session = self.open_state(&location, Access::Write, run.lock_timeout, LOCK_NAME)?;
        saved.check_state(session.state())?;
        let mut operation = Operation { root: self, config: &config, location, session, engine, inputs, diagnostics };
        operation.report(Notice::SavedPlanAccepted(plan));
        let (totals, next_round) = operation.apply_plan(plan).await;
        // Another round would apply changes that were never reviewed.
        if let Some(explanation) = next_round.as_ref().and_then(NextRound::explanation) {
            operation.diagnostics.extend(explanation.iter().cloned().map(|mut diagnostic| {
                diagnostic.severity = Severity::Error;
                diagnostic
            }));
        }
        let result = finish_with_outputs(operation, totals);
        self.dispose(config);
        Ok(ApplyResult { has_deferred_changes: next_round.is_some(), ..result? })
    }

    /// Applies one round of a refresh-only plan without reporting the plan or requesting approval.
    pub async fn refresh(&self, run: &RunOptions, options: &PlanOptions) -> Result<ApplyResult> {
        if options.invoke.is_some() {
            let detail = "`refresh` asks for no approval, so it runs no action. Use `apply -invoke`.";
            return Err(Diagnostic::error("Invalid arguments").detail(detail).into());
        }
        let options = PlanOptions { mode: PlanMode::RefreshOnly, ..options.clone() };
        let loaded = self.prepare_run(run, |_| Diagnostics::new())?;
        self.run_operation(loaded, run, options.mode, "OperationTypeRefresh", async |mut operation| {
            if operation.session.state().resources.is_empty() {
                let detail = "The state holds no object, so only outputs and data sources can change.";
                operation.diagnostics.push(Diagnostic::warning("Empty or non-existent state").detail(detail));
            }
            let (plan, diagnostics) = operation.create_plan(&options).await;
            operation.diagnostics.extend(diagnostics);
            let mut totals = Totals::default();
            if let Some(plan) = &plan
                && !operation.diagnostics.has_errors()
            {
                totals = operation.apply_plan(plan).await.0;
            }
            self.dispose(plan);
            finish_with_outputs(operation, totals)
        })
        .await
    }

    /// Adds the existing object that its provider calls `id` to the state, at `addr`.
    pub async fn import(&self, run: &RunOptions, addr: &AbsInstance, id: &str) -> Result<()> {
        let loaded = self.prepare_run(run, |_| Diagnostics::new())?;
        self.run_operation(loaded, run, PlanMode::Normal, "import", async |mut operation| {
            let (state, diagnostics) =
                operation.engine.import(operation.session.state(), &operation.inputs, addr, id).await;
            operation.diagnostics.extend(diagnostics);
            if let Some(mut state) = state
                && !operation.diagnostics.has_errors()
            {
                state.resolve_imports(std::slice::from_ref(addr));
                operation.diagnostics.take(operation.session.replace(state));
            }
            operation.finish()
        })
        .await
    }

    /// Ephemeral variables must be set again. Any other variable may be set only to the value it was planned with.
    fn evaluate_saved_plan_inputs(
        &self,
        plan: &Plan,
        module: &Module,
        variables: &[Assignment],
    ) -> Result<(Inputs, Diagnostics)> {
        let mut diagnostics = Diagnostics::new();
        let values = RawVariableValues::collect(module, &self.environment, variables)?;
        let inputs = values.evaluate(&mut diagnostics);
        let missing = plan.ephemeral_variables.iter().filter(|name| values.get_origin(name).is_none());
        diagnostics.extend(missing.filter_map(|name| module.variables.get(name)).map(build_missing_value_error));
        for (name, input) in &inputs {
            let (Some(planned), Some(variable)) = (plan.variables.get(name), module.variables.get(name)) else {
                continue;
            };
            if variable.prepare(&input.value).ok() == variable.prepare(planned).ok() {
                continue;
            }
            let diagnostic = match values.get_origin(name) {
                Some(Origin::AutomaticFile) => continue,
                Some(Origin::Environment) => Diagnostic::warning("Ignoring variable when applying a saved plan"),
                _ => Diagnostic::error("Can't change variable when applying a saved plan").at(input.span),
            };
            let detail =
                format!("{} gives \"{name}\" a value other than the one that it was planned with.", input.origin);
            diagnostics.push(diagnostic.detail(detail).help("Make a new plan to use another value."));
        }
        crate::reject_errors((inputs, diagnostics))
    }
}

fn finish_with_outputs(operation: Operation<'_>, totals: Totals) -> Result<ApplyResult> {
    let mut state = operation.session.current();
    let outputs = std::mem::take(&mut state.outputs);
    operation.root.dispose(state);
    operation.finish()?;
    Ok(ApplyResult { totals, outputs, has_deferred_changes: false })
}

/// Reports each round to the frontend and requests its approval.
struct ApplyHooks<'a, 'o> {
    operation: &'a Operation<'o>,
    options: &'a PlanOptions,
    approval: Approval,
    is_first_round: bool,
    /// The result of the latest approval request.
    is_approved: Result<bool, Diagnostic>,
}

impl RoundHooks for ApplyHooks<'_, '_> {
    fn before_plan(&mut self, previous: Option<&NextRound>) {
        let Some(previous) = previous else { return self.operation.report_first_plan_start(self.options) };
        self.is_first_round = false;
        self.operation.report(Notice::Diagnostics(previous.explanation().map_or(&[], |warnings| warnings)));
        self.operation.report(Notice::NextRoundStarted);
        self.operation.report(Notice::PlanStarted { refreshed_state: None });
    }

    async fn review_plan(&mut self, plan: Option<Plan>, diagnostics: &mut Diagnostics) -> Option<Plan> {
        let operation = self.operation;
        if plan.is_none() && self.is_first_round {
            diagnostics.extend(build_state_warnings(operation.session.state()));
        }
        let plan = operation.finish_planning(plan, diagnostics)?;
        if diagnostics.has_errors() {
            operation.report_plan(&plan);
            return None;
        }
        if self.approval == Approval::Automatic && self.options.mode != PlanMode::RefreshOnly {
            // No approval depends on these warnings, and the apply evaluates the checks again.
            diagnostics.retain(|diagnostic| !diagnostic.has_code(DiagnosticCode::CheckAssertion));
        }
        operation.engine.prepare_apply(&plan);
        operation.report_plan(&plan);
        if self.approval == Approval::Required && plan.has_changes() {
            operation.report(Notice::Diagnostics(&std::mem::take(diagnostics)));
            let request = ApprovalRequest::Apply { plan: &plan, workspace: &operation.location.options.workspace };
            self.is_approved = operation.root.frontend.request_approval(request).await;
            if !matches!(self.is_approved, Ok(true)) {
                return None;
            }
        }
        operation.report(Notice::ApplyStarted(&plan));
        Some(plan)
    }

    fn after_apply(&mut self, plan: Plan, diagnostics: &mut Diagnostics) -> bool {
        self.operation.root.dispose(plan);
        self.operation.finish_applying(diagnostics)
    }
}
