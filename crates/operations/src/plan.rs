//! The operations that plan without applying: `plan`, `why` and `query`.

use std::path::{Path, PathBuf};

use terrane_addr::Mode;
use terrane_backend::{Access, Session};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Cause, Plan, PlanMode, PlanOptions, Query};
use terrane_state::State;

use crate::operation::Operation;
use crate::{Result, RootModule, RunOptions, SavedPlan, generated_config};

const LOCK_NAME: &str = "OperationTypePlan";
/// The name under which a saved plan holds the blocks that were generated for it.
const GENERATED_IN_SNAPSHOT: &str = "<generated>.tf";

/// The files that [`RootModule::plan`] writes.
#[derive(Clone, Default)]
pub struct PlanFiles {
    pub saved_plan: Option<PathBuf>,
    /// A new file for the resource blocks of imports that have none.
    pub generated_config: Option<PathBuf>,
}

impl RootModule {
    /// Plans one round. A failed plan is still reported to the frontend and saved.
    pub async fn plan(&self, run: &RunOptions, options: &PlanOptions, files: &PlanFiles) -> Result<Plan> {
        let generated_path = files.generated_config.as_ref().map(|path| self.environment.resolve_path(path));
        if let Some(path) = &generated_path {
            generated_config::require_new(path)?;
        }
        let loaded = self.prepare_run(run, |config| {
            if let Some(path) = &files.generated_config
                && options.mode == PlanMode::Normal
            {
                config.declare_import_targets(&path.to_string_lossy());
            }
            Diagnostics::new()
        })?;
        self.run_operation(loaded, run, options.mode, LOCK_NAME, async |mut operation| {
            let (plan, diagnostics) = operation.create_plan(options).await;
            operation.diagnostics.extend(diagnostics);
            let Some(mut plan) = plan else { return Err(operation.finish().err().unwrap_or_default()) };
            operation.report_plan(&plan);
            if let Some(path) = &generated_path {
                operation.diagnostics.take(generated_config::write_blocks(path, &collect_generated_blocks(&plan)));
            }
            if let Some(path) = &files.saved_plan {
                let result = save_plan(&operation, &mut plan, path).await;
                operation.diagnostics.take(result);
            }
            operation.finish()?;
            Ok(plan)
        })
        .await
    }

    /// Makes a plan, and returns the causes of its changes within `address`.
    pub async fn explain(&self, run: &RunOptions, options: &PlanOptions, address: &str) -> Result<Vec<Cause>> {
        let loaded = self.prepare_run(run, |_| Diagnostics::new())?;
        self.run_operation(loaded, run, options.mode, LOCK_NAME, async |operation| {
            let (plan, diagnostics) = operation.create_plan(options).await;
            let causes = match &plan {
                Some(plan) => match operation.engine.why(plan, operation.session.state(), address).await {
                    // A plan that failed because of `prevent_destroy` still has causes to explain.
                    Ok(causes) if plan.errored && causes.is_empty() => Err(diagnostics),
                    causes => causes,
                },
                None => Err(diagnostics),
            };
            self.dispose(plan);
            operation.finish().and(causes)
        })
        .await
    }

    /// Returns the causes of the changes of `saved` within `address`.
    pub async fn explain_saved_plan(&self, saved: &SavedPlan, run: &RunOptions, address: &str) -> Result<Vec<Cause>> {
        let config = saved.load_config()?;
        self.set_up_encryption(&config, &run.variables)?;
        let location = self.locate_state(saved.backend.clone(), &run.state_paths)?;
        let session = self.read_state(&location, Access::Read)?;
        // If the state has changed since the plan was made, the plan's refreshed state is the best approximation.
        let stored = session.as_ref().map(Session::state).filter(|state| saved.check_state(state).is_ok());
        let engine = self.create_engine(&config, &saved.workspace, run.parallelism)?;
        engine.why(&saved.plan, stored.unwrap_or(&saved.plan.prior_state), address).await
    }

    /// Runs the `list` blocks of the `.tfquery.hcl` files, whose results go to the frontend's observer. Returns the
    /// plan if it succeeded, and the diagnostics, which are not reported and can include errors.
    pub async fn query(&self, run: &RunOptions, generated_path: Option<&Path>) -> Result<(Option<Plan>, Diagnostics)> {
        let generated_path = generated_path.map(|path| self.environment.resolve_path(path));
        if let Some(path) = &generated_path {
            generated_config::require_new(path)?;
        }
        let (config, mut diagnostics) = self.prepare_run(run, |config| config.add_query_files(&*self.environment))?;
        require_list_block(&config)?;
        let pending = self.collect_inputs(&config, run).await?;
        // A provider's configuration may refer to resources, so the state is read. It is not locked or changed.
        let location = self.locate_state(self.load_backend(&config, &run.variables)?, &run.state_paths)?;
        let session = self.read_state(&location, Access::Read)?;
        diagnostics.extend(self.get_providers()?.check(&config, None));
        let inputs = self.evaluate_inputs(pending, &mut diagnostics).await?;

        self.frontend.enable_interrupts()?;
        let query = Some(if generated_path.is_some() { Query::GenerateConfig } else { Query::List });
        let options = PlanOptions { mode: PlanMode::RefreshOnly, skip_refresh: true, query, ..PlanOptions::default() };
        let engine = self.create_engine(&config, &location.options.workspace, run.parallelism)?;
        let empty_state = State::default();
        let state = session.as_ref().map_or(&empty_state, Session::state);
        let (plan, plan_diagnostics) = engine.plan(state, &inputs, &options, None).await;
        diagnostics.extend(plan_diagnostics);
        let plan = plan.filter(|plan| !plan.errored);
        if let (Some(plan), Some(path)) = (&plan, &generated_path) {
            let results = plan.listings.iter().flat_map(|listing| &listing.found);
            let blocks: Vec<&str> =
                results.flat_map(|result| result.generated.iter().flatten()).map(String::as_str).collect();
            diagnostics.take(generated_config::write_blocks(path, &blocks));
        }
        self.dispose(session);
        Ok((plan, diagnostics))
    }
}

fn require_list_block(config: &Config) -> Result<(), Diagnostic> {
    if config.root().module.resources.keys().any(|name| name.mode == Mode::List) {
        return Ok(());
    }
    Err(Diagnostic::error("No resources to query").detail("No .tfquery.hcl file in this directory has a list block."))
}

/// `plan` is mutable only to avoid a copy, and is unchanged on return.
async fn save_plan(operation: &Operation<'_>, plan: &mut Plan, path: &Path) -> Result<()> {
    let providers = operation.root.get_providers()?;
    let provider_schemas = providers.load_provider_block_schemas(operation.config).await?;
    let mut snapshot = operation.config.snapshot();
    let blocks = collect_generated_blocks(plan);
    if !blocks.is_empty() {
        snapshot.insert(Path::new(GENERATED_IN_SNAPSHOT), &blocks.join("\n"));
    }
    let saved = SavedPlan {
        secrets: terrane_render::secrets::export_plan_secrets(plan),
        plan: std::mem::take(plan),
        snapshot,
        backend: operation.location.backend.clone(),
        workspace: operation.location.options.workspace.clone(),
        selections: providers.collect_locked_versions(),
        provider_schemas,
    };
    let result = saved.write(operation.root, path);
    *plan = saved.plan;
    Ok(result?)
}

fn collect_generated_blocks(plan: &Plan) -> Vec<&str> {
    plan.changes.iter().filter_map(|change| change.generated_config.as_deref()).collect()
}
