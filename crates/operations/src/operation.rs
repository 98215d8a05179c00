//! The start-up order and the steps that are shared by operations that run the engine against a locked state.

use std::path::{Path, PathBuf};
use std::time::Duration;

use terrane_backend::{Access, Session};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_engine::{Engine, Inputs, NextRound};
use terrane_plan::{Plan, PlanMode, PlanOptions, Totals};
use terrane_render::unresolved::{build_plan_warnings, build_state_warnings};
use terrane_state::StateSink;

use crate::{Assignment, Notice, RawVariableValues, Result, RootModule, StateLocation, StatePaths};

pub const DEFAULT_PARALLELISM: usize = 10;

#[derive(Clone)]
pub struct RunOptions {
    /// Later assignments take precedence.
    pub variables: Vec<Assignment>,
    /// Whether the frontend is asked for missing variable values.
    pub is_interactive: bool,
    /// How long to wait for the state lock, or `None` to take no lock.
    pub lock_timeout: Option<Duration>,
    pub state_paths: StatePaths,
    /// The limit on concurrent provider calls. Must be positive.
    pub parallelism: usize,
    /// Loads the configuration from this directory. The state is still that of the working directory.
    pub config_directory: Option<PathBuf>,
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions {
            variables: Vec::new(),
            is_interactive: false,
            lock_timeout: Some(Duration::ZERO),
            state_paths: StatePaths::default(),
            parallelism: DEFAULT_PARALLELISM,
            config_directory: None,
        }
    }
}

/// A configuration with its variable values, and a locked state.
pub(crate) struct Operation<'a> {
    pub root: &'a RootModule,
    pub config: &'a Config,
    pub location: StateLocation,
    pub session: Session,
    pub engine: Engine<'a>,
    pub inputs: Inputs,
    /// Not yet reported. Planning and applying can produce the same warning, which is then reported once.
    pub diagnostics: Diagnostics,
}

/// Variable values that have been collected but not evaluated.
pub(crate) struct PendingInputs<'a> {
    values: RawVariableValues<'a>,
    should_prompt: bool,
}

impl RootModule {
    /// Starts the providers, then loads the configuration and lets `amend` add blocks to it.
    pub(crate) fn prepare_run(
        &self,
        options: &RunOptions,
        amend: impl FnOnce(&mut Config) -> Diagnostics,
    ) -> Result<(Config, Diagnostics)> {
        self.get_providers()?.prepare_all();
        let directory = options.config_directory.as_deref().unwrap_or(Path::new("."));
        self.load_amended_config(directory, &options.variables, amend)
    }

    /// Locks the state and runs `action`. `loaded` is the result of `prepare_run`. `lock_name` is recorded in the lock.
    pub(crate) async fn run_operation<T>(
        &self,
        loaded: (Config, Diagnostics),
        options: &RunOptions,
        mode: PlanMode,
        lock_name: &str,
        action: impl AsyncFnOnce(Operation<'_>) -> Result<T>,
    ) -> Result<T> {
        let (config, mut diagnostics) = loaded;
        if config.root().module.file_count == 0 && mode != PlanMode::Destroy {
            return Err(build_no_configuration_error().into());
        }
        let pending = self.collect_inputs(&config, options).await?;
        let location = self.locate_state(self.load_backend(&config, &options.variables)?, &options.state_paths)?;
        let session = self.open_state(&location, Access::Write, options.lock_timeout, lock_name)?;
        diagnostics.extend(self.get_providers()?.check(&config, Some(session.state())));
        let inputs = self.evaluate_inputs(pending, &mut diagnostics).await?;
        let engine = self.create_engine(&config, &location.options.workspace, options.parallelism)?;
        let operation = Operation { root: self, config: &config, location, session, engine, inputs, diagnostics };
        let result = action(operation).await;
        self.dispose(config);
        result
    }

    pub(crate) async fn collect_inputs<'a>(
        &self,
        config: &'a Config,
        options: &RunOptions,
    ) -> Result<PendingInputs<'a>> {
        let mut values = RawVariableValues::collect(&config.root().module, &self.environment, &options.variables)?;
        // A passphrase is needed before the state can be read.
        if options.is_interactive && self.is_encryption_pending(config) {
            values.prompt_for_missing(&*self.frontend).await?;
            self.set_up_encryption_with_values(config, &values)?;
            return Ok(PendingInputs { values, should_prompt: false });
        }
        Ok(PendingInputs { values, should_prompt: options.is_interactive })
    }

    /// Fails with all of `diagnostics` if it has an error.
    pub(crate) async fn evaluate_inputs(
        &self,
        mut pending: PendingInputs<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Inputs> {
        if diagnostics.has_errors() {
            return Err(std::mem::take(diagnostics));
        }
        if pending.should_prompt {
            pending.values.prompt_for_missing(&*self.frontend).await?;
        }
        let inputs = pending.values.evaluate(diagnostics);
        pending.values.report_missing(diagnostics);
        if diagnostics.has_errors() { Err(std::mem::take(diagnostics)) } else { Ok(inputs) }
    }
}

impl Operation<'_> {
    pub fn report(&self, notice: Notice<'_>) {
        self.root.frontend.report(notice);
    }

    /// Plans one round. The diagnostics have an error if the plan is `None` or `errored`.
    pub async fn create_plan(&self, options: &PlanOptions) -> (Option<Plan>, Diagnostics) {
        self.report_first_plan_start(options);
        let (plan, mut diagnostics) = self.engine.plan(self.session.state(), &self.inputs, options, None).await;
        if plan.is_none() {
            diagnostics.extend(build_state_warnings(self.session.state()));
        }
        (self.finish_planning(plan, &mut diagnostics), diagnostics)
    }

    pub fn report_first_plan_start(&self, options: &PlanOptions) {
        let refreshed_state = (!options.skip_refresh).then(|| self.session.state());
        self.report(Notice::PlanStarted { refreshed_state });
    }

    /// Discards `plan` if the run was interrupted.
    pub fn finish_planning(&self, plan: Option<Plan>, diagnostics: &mut Diagnostics) -> Option<Plan> {
        self.report(Notice::PlanFinished);
        let Err(error) = self.root.check_interrupt() else { return plan };
        if !diagnostics.has_errors() {
            diagnostics.push(error);
        }
        None
    }

    /// Reports `plan`, unless it failed before finding any change, and then its unresolved records.
    pub fn report_plan(&self, plan: &Plan) {
        if !plan.errored || plan.has_changes() {
            self.report(Notice::PlanCreated(plan));
        }
        self.report(Notice::Diagnostics(&build_plan_warnings(plan)));
    }

    /// Applies one round. Returns its totals, and the remaining work unless it failed.
    pub async fn apply_plan(&mut self, plan: &Plan) -> (Totals, Option<NextRound>) {
        self.report(Notice::ApplyStarted(plan));
        let result = self.engine.apply(plan, &self.inputs, &self.session).await;
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        diagnostics.extend(result.diagnostics);
        let is_successful = self.finish_applying(&mut diagnostics);
        self.diagnostics = diagnostics;
        (result.totals, if is_successful { result.next_round } else { None })
    }

    /// Returns whether the apply ended without an error or an interrupt.
    pub fn finish_applying(&self, diagnostics: &mut Diagnostics) -> bool {
        self.report(Notice::ApplyFinished);
        if !diagnostics.has_errors() {
            diagnostics.take(self.root.check_interrupt());
        }
        !diagnostics.has_errors()
    }

    /// Stores the state, releases the lock and reports the warnings. Fails if any step produced an error.
    pub fn finish(mut self) -> Result<()> {
        if self.session.is_modified() && self.session.has_unresolved() {
            self.diagnostics.extend(build_state_warnings(&self.session.current()));
        }
        self.diagnostics.extend(self.session.finish());
        self.root.dispose((self.engine, self.inputs));
        self.root.report_warnings(self.diagnostics)
    }
}

fn build_no_configuration_error() -> Diagnostic {
    Diagnostic::error("No configuration files")
        .detail("This directory has no .tf file, and an empty configuration would have everything destroyed.")
        .help("Change to the configuration's directory. To destroy everything on purpose, run `terrane destroy`.")
}
