//! What the command line calls.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;

use terrane_addr::{AbsInstance, ConfigResource, Mode, ProviderConfigAddr};
use terrane_config::Config;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_eval::Phase;
use terrane_plan::{Action, Cause, Observer, Plan, PlanMode, PlanOptions, ResourceChange, Totals};
use terrane_provider::ProviderHost;
use terrane_state::{State, StateSink};
use terrane_value::Str;
use tracing::{Instrument, info_span};

use crate::apply::{Applier, ApplyGraph, OrderError, propagate_create_before_destroy};
use crate::context::{EvalContext, ProviderPool};
use crate::dag::NodeId;
use crate::graph::{Graph, load_schemas};
use crate::plan::{PlanConstraints, Planner, Selectors};
use crate::validate::{ValidationMode, validate};
use crate::why::Tracer;
use crate::{Console, Inputs, Interrupt, NextRound, Outcome, Outline, inputs};

#[derive(Clone)]
pub struct Settings<'a> {
    pub config: &'a Config,
    pub providers: &'a dyn ProviderHost,
    pub observer: &'a dyn Observer,
    pub workspace: Str,
    /// The base of relative paths in file functions, or empty for the working directory of the process.
    pub working_dir: PathBuf,
    /// The working directory before `-chdir`.
    pub original_dir: PathBuf,
    pub parallelism: usize,
    pub interrupt: Interrupt,
    /// Only a test has one.
    pub harness: Option<&'a dyn crate::Harness>,
}

pub struct Engine<'a> {
    settings: Settings<'a>,
    graph: OnceCell<Graph<'a>>,
    /// Borrowed by a console, which never starts a provider.
    console_providers: OnceCell<ProviderPool<'a>>,
    /// What the latest plan was told of the round before it.
    previous: RefCell<Option<NextRound>>,
}

/// `first` followed by those of `second` that it does not have.
fn merged(mut first: Diagnostics, second: Diagnostics) -> Diagnostics {
    let places: rustc_hash::FxHashSet<_> = first.iter().map(|d| (d.summary.clone(), d.span)).collect();
    first.extend(second.into_iter().filter(|d| d.is_error() || !places.contains(&(d.summary.clone(), d.span))));
    first
}

/// The error for a plan that defers something and does nothing, so that another round would be the same.
fn check_round_progress(plan: &Plan) -> Option<Diagnostic> {
    if plan.errored || plan.deferred.is_empty() || plan.changes.iter().any(|change| change.action != Action::NoOp) {
        return None;
    }
    let causes: String = plan.deferred.iter().map(|entry| format!("\n  {}: {}", entry.addr, entry.waits_for)).collect();
    let detail = format!("The plan has no applicable changes, but these resources remain deferred:{causes}");
    Some(Diagnostic::error("No progress is possible").detail(detail))
}

impl<'a> Engine<'a> {
    pub fn new(settings: Settings<'a>) -> Engine<'a> {
        Engine { settings, graph: OnceCell::new(), console_providers: OnceCell::new(), previous: RefCell::default() }
    }

    async fn graph(&self) -> Result<&Graph<'a>, Diagnostics> {
        if let Some(graph) = self.graph.get() {
            return Ok(graph);
        }
        let Settings { config, providers, .. } = self.settings;
        let schemas = load_schemas(config, providers).instrument(info_span!("load_schemas")).await?;
        let graph = info_span!("build_graph").in_scope(|| Graph::build(config, schemas))?;
        Ok(self.graph.get_or_init(|| graph))
    }

    pub async fn validate(&self) -> Diagnostics {
        match self.graph().await {
            Ok(graph) => validate(graph, &ProviderPool::new(&self.settings), ValidationMode::Standalone).await.0,
            Err(errors) => errors,
        }
    }

    /// Validates too. A plan that is `errored` comes with errors. `previous` is the last round's `next_round`.
    pub async fn plan(
        &self,
        state: &State,
        inputs: &Inputs,
        options: &PlanOptions,
        previous: Option<&NextRound>,
    ) -> (Option<Plan>, Diagnostics) {
        self.previous.replace(previous.cloned());
        self.try_plan(state, inputs, options, previous)
            .await
            .map_or_else(|errors| (None, errors), |(plan, found)| (Some(plan), found))
    }

    async fn try_plan(
        &self,
        state: &State,
        inputs: &Inputs,
        options: &PlanOptions,
        previous: Option<&NextRound>,
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        let (graph, mut providers) = (self.graph().await?, ProviderPool::new(&self.settings));
        self.prepare(graph.blocks().map(|block| &block.provider), previous.is_none());
        let (warnings, mut constants) = if previous.is_none() {
            validate(graph, &providers, ValidationMode::BeforePlan).await
        } else {
            Default::default()
        };
        if warnings.has_errors() {
            return Err(warnings);
        }
        let mut constraints = PlanConstraints::default();
        let (mut plan, mut found) = loop {
            let mut planner = Planner::new(graph, &providers, state, options, previous, &constraints)?;
            planner.context.adopt_constants(std::mem::take(&mut constants));
            planner.context.set_inputs(inputs, false)?;
            let (mut plan, mut diagnostics, mut next_constraints) = planner.run().instrument(info_span!("plan")).await;
            if !plan.errored && ApplyGraph::may_have_cycles(graph, &plan) {
                match propagate_create_before_destroy(graph, &mut plan) {
                    Ok(()) => {}
                    Err(OrderError::DestroyBeforeRetriedRead) => next_constraints.forbids_read_retry = true,
                    Err(error) => diagnostics.extend(error.into_diagnostics()),
                }
            }
            if next_constraints == constraints || self.settings.interrupt.is_requested() {
                break (plan, diagnostics);
            }
            constraints = next_constraints;
            // The configured providers may hold ephemeral credentials that have been closed.
            providers = ProviderPool::new(&self.settings);
        };
        inputs::store_in_plan(graph.module(0), inputs, &mut plan);
        found.extend(check_round_progress(&plan));
        plan.errored = found.has_errors();
        Ok((plan, merged(warnings, found)))
    }

    /// Starts a process for each configuration ahead of time. The caller may have started one for each provider.
    fn prepare<'p>(&self, configurations: impl Iterator<Item = &'p ProviderConfigAddr>, has_one_each: bool) {
        let mut sources = BTreeSet::new();
        for addr in configurations.collect::<BTreeSet<_>>() {
            if !(sources.insert(&addr.source) && has_one_each) {
                self.settings.providers.prepare(&addr.source);
            }
        }
    }

    /// Starts the provider processes that an apply of `plan` will need.
    pub fn prepare_apply(&self, plan: &Plan) {
        let acts = |change: &&ResourceChange| !matches!(change.action, Action::NoOp | Action::Forget);
        self.prepare(plan.changes.iter().filter(acts).map(|change| &change.provider), false);
    }

    /// Of `inputs`, uses only ephemeral variables: the rest are in the plan.
    pub async fn apply(&self, plan: &Plan, inputs: &Inputs, sink: &dyn StateSink) -> Outcome {
        let refused = |diagnostics| Outcome { totals: Totals::default(), diagnostics, next_round: None };
        self.try_apply(plan, inputs, sink).await.unwrap_or_else(refused)
    }

    async fn try_apply(&self, plan: &Plan, inputs: &Inputs, sink: &dyn StateSink) -> Result<Outcome, Diagnostics> {
        if plan.errored {
            return Err(Diagnostic::error("Cannot apply incomplete plan")
                .detail("Planning failed, so this plan shows only how far it got.")
                .into());
        }
        let (graph, providers) = (self.graph().await?, ProviderPool::new(&self.settings));
        let steps = ApplyGraph::new(graph, plan).map_err(OrderError::into_diagnostics)?;
        let mut context = EvalContext::new(graph, &providers, Phase::Apply, &plan.timestamp);
        context.expression_context.add_file_results(plan.file_results.clone());
        context.conditions_warn = plan.options.mode != PlanMode::Normal;
        context.set_inputs(&inputs::for_apply(graph.module(0), plan, inputs)?, false)?;
        let previous = self.previous.take();
        Ok(Applier::new(context, plan, &steps, sink).run(previous.as_ref()).instrument(info_span!("apply")).await)
    }

    /// The state with an existing object added at `addr`.
    pub async fn import(
        &self,
        state: &State,
        inputs: &Inputs,
        addr: &AbsInstance,
        id: &str,
    ) -> (Option<State>, Diagnostics) {
        let (options, providers) =
            (PlanOptions { mode: PlanMode::Destroy, ..PlanOptions::default() }, ProviderPool::new(&self.settings));
        let import = async {
            let constraints = PlanConstraints::default();
            let mut planner = Planner::new(self.graph().await?, &providers, state, &options, None, &constraints)?;
            planner.context.set_inputs(inputs, false)?;
            Ok(planner.run_import(addr, id).await)
        };
        import.await.unwrap_or_else(|errors| (None, errors))
    }

    /// With a `plan`, objects have the values that it would give them.
    pub async fn console(
        &self,
        state: &State,
        plan: Option<&Plan>,
        inputs: &Inputs,
    ) -> (Option<Console<'_>>, Diagnostics) {
        let console = async {
            let providers = self.console_providers.get_or_init(|| ProviderPool::new(&self.settings));
            let (phase, timestamp) = plan.map_or((Phase::Apply, ""), |plan| (Phase::Plan, &plan.timestamp));
            let mut context = EvalContext::new(self.graph().await?, providers, phase, timestamp);
            context.set_inputs(inputs, true)?;
            let (state, changes) = plan.map_or((state, &[][..]), |plan| (&plan.prior_state, &plan.changes));
            Ok(Console::new(context, state, changes))
        };
        console.await.map_or_else(|errors| (None, errors), |(console, found)| (Some(console), found))
    }

    /// The causes of what `plan` does within `address`. `stored` is the state that it was made against.
    pub async fn why(&self, plan: &Plan, stored: &State, address: &str) -> Result<Vec<Cause>, Diagnostics> {
        let (mut selectors, mut errors) = (Selectors::default(), Diagnostics::new());
        selectors.add("-target", &[address.to_owned()], &mut errors);
        if !errors.is_empty() {
            return Err(errors);
        }
        let (graph, providers) = (self.graph().await?, ProviderPool::new(&self.settings));
        let world = |state: &State, changes: &[ResourceChange]| {
            let mut context = EvalContext::new(graph, &providers, Phase::Plan, &plan.timestamp);
            context.set_inputs(&inputs::planned(plan), true)?;
            context.evaluate_offline(state, changes);
            Ok::<_, Diagnostics>(context)
        };
        let (before, after) =
            (world(&crate::plan::moved(graph, stored)?, &[])?, world(&plan.prior_state, &plan.changes)?);
        Ok(Tracer::new(&before, &after, plan).explain(&selectors))
    }

    /// The graph that planning walks, even if it has cycles, or else the one that applying `plan` would.
    pub async fn outline(&self, plan: Option<&Plan>) -> Result<Outline, Diagnostics> {
        let Settings { config, providers, .. } = self.settings;
        match plan {
            Some(plan) => Outline::of_apply(self.graph().await?, plan),
            None => Ok(Outline::of_plan(&Graph::linked(config, load_schemas(config, providers).await?)?)),
        }
    }

    /// Each resource block, with those that it waits for directly or through values.
    pub async fn resource_graph(&self) -> Result<Vec<(ConfigResource, Vec<ConfigResource>)>, Diagnostics> {
        let graph = self.graph().await?;
        let addrs = |nodes: Vec<NodeId>| {
            let sorted: BTreeSet<_> = nodes.into_iter().filter_map(|node| Some(&graph.block(node)?.addr)).collect();
            sorted.into_iter().cloned().collect()
        };
        let blocks = graph.nearest_blocks().filter(|(block, _)| block.addr.resource.mode != Mode::Action);
        Ok(blocks.map(|(block, nearest)| (block.addr.clone(), addrs(nearest))).collect())
    }
}
