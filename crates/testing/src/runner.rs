//! Goes through the files and their runs in order, and destroys what each file created.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use terrane_config::{Config, Map, Variable};
use terrane_diagnostics::{Diagnostic, DiagnosticCode, Diagnostics};
use terrane_engine::{Engine, Interrupt, Settings};
use terrane_plan::{Event, Observer};
use terrane_provider::ProviderHost;
use terrane_state::{State, StateSink};
use terrane_value::Str;

use crate::mock::{Mocks, SharingHost};
use crate::run::{Attempt, Setup, Verdict};
use crate::states::{StateCiphers, TestState, left_earlier};
use crate::variables::{FileScope, into_first_error};
use crate::{FileResult, Globals, Progress, Run, RunResult, Status, Suite, Summary, TestFile, setup};

pub struct Runner<'a> {
    suite: &'a Suite,
    settings: Settings<'a>,
    host: Rc<SharingHost>,
    data_dir: PathBuf,
}

/// A test prints nothing for each object.
struct Silence;

impl Observer for Silence {
    fn event(&self, _: Event<'_>) {}
}

/// One file on its way.
struct FileRun<'a> {
    runner: &'a Runner<'a>,
    file: &'a TestFile,
    scope: FileScope<'a>,
    ciphers: &'a dyn StateCiphers,
    tell: &'a dyn Fn(Progress),
    /// By key, in the order of their last apply, with the run that made it.
    states: Map<Str, (TestState, Setup<'a>)>,
}

impl<'a> Runner<'a> {
    /// `settings` are those of the root module. States are kept under `data_dir`.
    pub fn new(
        suite: &'a Suite,
        settings: Settings<'a>,
        providers: Rc<dyn ProviderHost>,
        data_dir: PathBuf,
    ) -> Runner<'a> {
        Runner { suite, settings, host: Rc::new(SharingHost::new(providers)), data_dir }
    }

    fn settings(&self) -> Settings<'_> {
        Settings { providers: &*self.host, observer: &Silence, ..self.settings.clone() }
    }

    fn config_of(&self, file: &TestFile, run: &Run) -> &Config {
        self.suite.helper(file, run).map_or(self.settings.config, |helper| &helper.config)
    }

    /// Checks what the files name, and their helper modules, without running anything.
    pub async fn validate(&self) -> Diagnostics {
        let (mut diagnostics, mut seen) = (Diagnostics::new(), BTreeSet::from([&self.settings.config.root().dir]));
        for file in &self.suite.files {
            diagnostics.extend(self.stray_overrides(file));
            for run in &file.runs {
                setup::passed(file, run, &mut diagnostics);
                let config = self.config_of(file, run);
                if seen.insert(&config.root().dir) {
                    diagnostics.extend(Engine::new(Settings { config, ..self.settings() }).validate().await);
                }
            }
        }
        diagnostics
    }

    fn stray_overrides(&self, file: &TestFile) -> Diagnostics {
        let mut configs = Vec::from_iter(file.runs.iter().map(|run| self.config_of(file, run)));
        let of_runs = file.runs.iter().zip(&configs).flat_map(|(run, config)| {
            run.overrides.iter().filter_map(move |found| setup::stray_override(found, &[config]))
        });
        let mut warnings: Diagnostics = of_runs.collect();
        configs.push(self.settings.config);
        warnings.extend(file.overrides.iter().filter_map(|found| setup::stray_override(found, &configs)));
        warnings
    }

    /// Warnings about the states that other tests have left.
    pub fn earlier_leftovers(&self) -> Diagnostics {
        left_earlier(&self.data_dir)
    }

    /// After an interrupt, destroys what there is and skips the rest.
    pub async fn run(
        &self,
        globals: &dyn Globals,
        ciphers: &dyn StateCiphers,
        tell: &dyn Fn(Progress),
    ) -> Vec<FileResult> {
        tell(Progress::Found(&self.suite.files));
        let mut results = Vec::new();
        for file in &self.suite.files {
            let scope = FileScope::new(file, globals);
            results.push(FileRun { runner: self, file, scope, ciphers, tell, states: Map::default() }.run_all().await);
        }
        tell(Progress::Finished(Summary::of(&results)));
        results
    }
}

impl<'a> FileRun<'a> {
    async fn run_all(mut self) -> FileResult {
        let (file, tell) = (self.file, self.tell);
        let path = file.path.as_str();
        let diagnostics = self.runner.stray_overrides(file);
        let mut result = FileResult { path: path.to_owned(), status: Status::Pass, runs: Vec::new(), diagnostics };
        tell(Progress::FileStarted { path });
        for run in &file.runs {
            let (started, clock) = (jiff::Timestamp::now(), Instant::now());
            let mut verdict = Verdict { status: Status::Skip, ..Verdict::error(Diagnostics::new()) };
            if self.runner.settings.interrupt.is_requested() {
                result.status = Status::Error;
            } else if result.status != Status::Error {
                tell(Progress::RunStarted { path, run: &run.name });
                verdict = self.run_one(run).await;
            }
            result.status = result.status.max(verdict.status);
            // A variable that the file declares and nobody sets is the file's error, not that of the run that met it.
            let is_unset = |error: &Diagnostic| {
                error.has_code(DiagnosticCode::TestVariableUnset)
                    && file.declarations.values().any(|declared| Some(declared.span) == error.span)
            };
            if verdict.diagnostics.iter().any(is_unset) {
                result.diagnostics.append(&mut verdict.diagnostics);
                verdict.status = Status::Skip;
            }
            let Verdict { status, diagnostics, outputs, shown, .. } = verdict;
            self.scope.outputs.extend(outputs.map(|outputs| (run.name.clone(), outputs)));
            let (name, assertions) = (run.name.clone(), run.assertions.len());
            let finished = RunResult { name, status, diagnostics, assertions, started, elapsed: clock.elapsed() };
            tell(Progress::RunFinished { path, result: &finished, shown: shown.as_ref() });
            result.runs.push(finished);
        }
        if !file.runs.is_empty() && !self.tear_down().await {
            result.status = Status::Error;
        }
        tell(Progress::FileFinished(&result));
        result
    }

    async fn run_one(&mut self, run: &'a Run) -> Verdict {
        let (runner, file, mut diagnostics) = (self.runner, self.file, Diagnostics::new());
        let base = runner.config_of(file, run);
        let source = || runner.suite.helper(file, run).map(|helper| helper.origin.source.clone());
        let key = run.state_key.clone().or_else(source).unwrap_or_default();
        let state = self.states.get(&key).map(|(state, _)| state.session.current()).unwrap_or_default();
        let inputs = self.scope.inputs(run, &base.root().module, &mut diagnostics);
        let (config, mocked) = setup::configure((base, &state), (file, run), &self.scope, &mut diagnostics);
        let mocks = Mocks::new(runner.host.clone(), mocked, (file, run), &self.scope, &mut diagnostics);
        if diagnostics.has_errors() {
            return Verdict::error(diagnostics);
        }
        let setup = Setup { run, config, inputs, mocks };
        let mut verdict = match run.applies {
            true => self.apply(key, setup).await.unwrap_or_else(Verdict::error),
            false => self.plan(&state, setup).await,
        };
        // A plan and its apply can give the same warning.
        let mut seen = HashSet::new();
        diagnostics.append(&mut verdict.diagnostics);
        diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
        Verdict { diagnostics, ..verdict }
    }

    async fn plan(&self, state: &State, mut setup: Setup<'a>) -> Verdict {
        let verdict = Attempt::new(&setup, Some(&self.scope)).plan(self.runner.settings(), state).await;
        let unknown = verdict.diagnostics.iter().find(|error| error.has_code(DiagnosticCode::TestConditionUnknown));
        let Some(unknown) = unknown.filter(|_| !setup.mocks.are_early && self.file.leaves_timing_open()) else {
            return verdict;
        };
        setup.mocks.are_early = true;
        let mut second = Attempt::new(&setup, Some(&self.scope)).plan(self.runner.settings(), state).await;
        second.diagnostics.push(
            Diagnostic::warning("Mocked values were used while planning")
                .at(unknown.span)
                .detail("This condition needs a mocked value that OpenTofu knows in a plan, and Terraform does not.")
                .help("For Terraform, set override_during = plan. For OpenTofu, end the file's name in .tofutest.hcl."),
        );
        if second.status == Status::Error { verdict } else { second }
    }

    async fn apply(&mut self, key: Str, setup: Setup<'a>) -> Result<Verdict, Diagnostics> {
        let (place, state, earlier) = match self.states.shift_remove_full(&key) {
            Some((place, _, (state, earlier))) => (place, state, Some(earlier)),
            None => (self.states.len(), self.create_state(&setup)?, None),
        };
        let verdict = Attempt::new(&setup, Some(&self.scope)).apply(self.runner.settings(), &state.session).await;
        // The setup of a run that could not even plan is no good for destroying.
        match earlier.filter(|_| !verdict.has_applied) {
            Some(earlier) => self.states.shift_insert(place, key, (state, earlier)),
            None => self.states.insert(key, (state, setup)),
        };
        Ok(verdict)
    }

    /// The root module's encryption also covers the state of a helper module, which may not declare its variables.
    fn create_state(&self, setup: &Setup<'a>) -> Result<TestState, Diagnostics> {
        let get_value = |variable: &Variable| match setup.inputs.get(&variable.name) {
            Some(input) => Ok(Some(input.value.clone())),
            None => {
                let input =
                    self.scope.variable(&variable.name, Some(variable)).transpose().map_err(into_first_error)?;
                Ok(input.map(|input| input.value))
            }
        };
        TestState::create(&self.runner.data_dir, &self.ciphers.select_cipher(&get_value)?)
    }

    /// Says whether all went well.
    async fn tear_down(&mut self) -> bool {
        let (path, mut is_clean) = (self.file.path.as_str(), true);
        (self.tell)(Progress::FileTearingDown { path });
        while let Some((_, (state, setup))) = self.states.pop() {
            let (run, mut diagnostics) = (setup.run.name.as_str(), Diagnostics::new());
            (self.tell)(Progress::RunTearingDown { path, run });
            if !state.session.current().resources.is_empty() {
                // The interrupt that ended the runs must not end this too.
                let settings = Settings { interrupt: Interrupt::default(), ..self.runner.settings() };
                diagnostics = Attempt::new(&setup, None).destroy(settings, &state.session).await;
            }
            let mut leftover = state.close();
            leftover.diagnostics.splice(..0, diagnostics);
            is_clean &= leftover.objects.is_empty() && !leftover.diagnostics.has_errors();
            (self.tell)(Progress::RunTornDown { path, run, leftover: &leftover });
        }
        is_clean
    }
}
