//! Checks a configuration for every value that its variables could have, with one symbolic instance of each block.

use rustc_hash::FxHashSet;
use terrane_addr::{Key, Mode};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_eval::Phase;
use terrane_value::{Marks, Value};
use tracing::{Instrument, info_span};

use crate::context::{
    Constants, DiagnosticLocation, EvalContext, ModuleValues, NodeError, NodeResult, ProviderPool, RepetitionData,
    Rule, collect_results, merge_results,
};
use crate::dag::{NodeId, Work};
use crate::graph::{Graph, NodeKind, ResourceBlock};

/// What follows, which decides how much is left to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValidationMode {
    Standalone,
    /// A plan validates each provider's configuration with its real values, so that slow call is not made twice.
    BeforePlan,
}

pub async fn validate(
    graph: &Graph<'_>,
    providers: &ProviderPool<'_>,
    mode: ValidationMode,
) -> (Diagnostics, Constants) {
    let context = &EvalContext::new(graph, providers, Phase::Validate, "");
    // Variables and other modules' outputs are unknown here, so every call of a module would find the same.
    let mut seen = FxHashSet::default();
    let is_repeat: Vec<bool> = graph
        .config
        .modules
        .iter()
        .enumerate()
        .map(|(id, m)| !seen.insert((std::sync::Arc::as_ptr(&m.module), graph.ignores_deprecations(id))))
        .collect();
    let used: FxHashSet<_> = graph.blocks().map(|block| &block.provider).collect();
    let start = |node: NodeId| {
        let (module, kind) = (graph.nodes[node].module, graph.nodes[node].kind);
        let is_call = matches!(kind, NodeKind::Start | NodeKind::Variable(_) | NodeKind::Validation(_));
        let provider = graph.provider_block(node).map(|(addr, _)| addr);
        if is_repeat[graph.call(module).filter(|_| is_call).map_or(module, |(caller, _)| caller)]
            || provider.is_some_and(|addr| !used.contains(addr))
        {
            return Work::Done(true);
        }
        let outcome = context.check_diagnostics(graph.nodes[node].diagnostics.clone());
        match (outcome, graph.block(node), provider) {
            (Ok(()), Some(block), _) => {
                Work::Pending(Box::pin(async move { context.finish_node(node, resource(context, block).await) }))
            }
            (Ok(()), _, Some(addr)) if mode == ValidationMode::Standalone && !is_empty_provider(graph, node) => {
                Work::Pending(Box::pin(async move {
                    let outcome =
                        async { context.compute(node).map(|()| context.validate_provider(node, &addr.source))?.await };
                    context.finish_node(node, outcome.await)
                }))
            }
            (outcome, ..) => Work::Done(context.finish_node(node, outcome.and_then(|()| compute(context, node)))),
        }
    };
    context
        .supervise(context.run(&graph.dag, |_| false, |node| graph.describe(node), start))
        .instrument(info_span!("validate"))
        .await;
    (context.take_diagnostics(), context.take_constants())
}

fn is_empty_provider(graph: &Graph, node: NodeId) -> bool {
    graph.provider_declaration(node).is_some_and(|block| block.body.items.is_empty())
}

fn compute(context: &EvalContext, node: NodeId) -> NodeResult {
    let NodeKind::Import(index) = context.graph.nodes[node].kind else { return context.compute(node) };
    let import = &context.graph.module(context.graph.nodes[node].module).imports[index];
    if context.graph.find_import_target(node).is_none() {
        return Err(crate::plan::missing_target(&import.to).at(import.to_span).into());
    }
    let exprs = import.keys.iter().flatten().chain(&import.id).chain(&import.identity).chain(&import.for_each);
    let (frames, each) = (context.frames(context.graph.nodes[node].module), RepetitionData::default());
    collect_results(exprs.flat_map(|expr| frames.iter().map(|frame| context.scope(frame, &each).eval(expr).map(drop))))
}

async fn resource(context: &EvalContext<'_>, block: &ResourceBlock<'_>) -> NodeResult {
    let module = context.graph.nodes[block.node].module;
    let Some(frame) = context.frames(module).pop() else { return Ok(()) };
    let (bound, each) = (&block.bound, RepetitionData::default());
    if !bound.is_known_type {
        return context.check_diagnostics(bound.diagnostics.clone());
    }
    let marks = if block.addr.resource.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
    let own = match block.addr.resource.mode {
        Mode::List => Value::dynamic(),
        _ => Value::unknown(bound.schema.block.ty().clone()).with_marks(marks),
    };
    frame.set_instance(block.index, Key::None, own.clone());
    if block.config.generated_in.is_some() {
        return Ok(());
    }
    let repetition = match context.expand(block.node, &frame, &block.config.repetition) {
        Err(NodeError::Failed(errors)) => Err(errors.into()),
        _ => Ok(()),
    };
    let config = context.arguments(block, context.scope(&frame, &each));
    let shape =
        collect_results([repetition, context.check_diagnostics(bound.diagnostics.clone()), config.clone().map(drop)]);
    let meta = context.meta(module, &block.provider.source).map(drop);
    collect_results([
        shape,
        meta,
        context.list_options(block, context.scope(&frame, &each)).map(drop),
        lifecycle(context, block, &frame, &own),
    ])?;
    let connection = context.providers.unconfigured(&block.provider.source).await?;
    let _permit = context.acquire_permit().await?;
    let addr = frame.instance_addr(&block.addr.resource, &Key::None);
    context.validate_arguments(&connection, block, &config?, DiagnosticLocation::of(block, &addr)).await
}

fn lifecycle(context: &EvalContext, block: &ResourceBlock, frame: &ModuleValues, own: &Value) -> NodeResult {
    let each = RepetitionData::default();
    let scope = context.scope(frame, &each).with_self(own);
    let provisioners = block.bound.provisioners.iter().map(|provisioner| {
        let connection =
            provisioner.connection.iter().map(|body| scope.body(body, terrane_provision::connection_schema()));
        let config = scope.body(&provisioner.body, provisioner.schema);
        merge_results(collect_results(connection.map(|value| value.map(drop))), config.clone().map(drop))?;
        let diagnostics = terrane_provision::validate(&provisioner.kind, &config?.unmarked_deep());
        context.check_diagnostics(
            diagnostics.into_iter().map(|problem: Diagnostic| problem.at(provisioner.span)).collect(),
        )
    });
    let conditions = [
        context.check(block.node, scope, Rule::Precondition, &block.config.preconditions),
        context.check(block.node, scope, Rule::Postcondition, &block.config.postconditions),
    ];
    collect_results(provisioners.filter(|_| !block.bound.diagnostics.has_errors()).chain(conditions))
}
