//! `moved` blocks, and the moves that adding or removing `count` implies.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, AbsResource, Key, ModuleInstance, ModuleStep, ResourceName, Target};
use terrane_config::{ModuleId, Moved, Repetition};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_state::{Resource, State};
use terrane_value::Str;

use crate::context::EvalContext;
use crate::dag::Dag;
use crate::graph::Graph;

/// One end of a move, from the root. A key of `None` stands for every instance.
#[derive(Clone, PartialEq, Eq, Hash)]
struct End {
    modules: Vec<(Str, Option<Key>)>,
    resource: Option<(ResourceName, Option<Key>)>,
}

fn keys_meet(a: &Option<Key>, b: &Option<Key>) -> bool {
    a.is_none() || b.is_none() || a == b
}

impl End {
    fn new(base: &[Str], target: &Target, is_instance: bool) -> End {
        let steps = target.module().0.iter().map(|step| (step.name.clone(), Some(step.key.clone())));
        let mut modules: Vec<_> = base.iter().map(|name| (name.clone(), None)).chain(steps).collect();
        let resource = match target {
            Target::Instance(addr) => Some((addr.resource.clone(), Some(addr.key.clone()))),
            Target::Resource(addr) => Some((addr.resource.clone(), is_instance.then_some(Key::None))),
            Target::Module(_) => None,
        };
        if let (None, false, Some((_, key))) = (&resource, is_instance, modules.last_mut()) {
            *key = None;
        }
        End { modules, resource }
    }

    fn starts(&self, other: &End) -> bool {
        self.modules.len() <= other.modules.len()
            && self.modules.iter().zip(&other.modules).all(|(a, b)| a.0 == b.0 && keys_meet(&a.1, &b.1))
    }

    /// Whether both can select the same thing.
    fn meets(&self, other: &End) -> bool {
        let resources_meet = match (&self.resource, &other.resource) {
            (Some(a), Some(b)) => a.0 == b.0 && keys_meet(&a.1, &b.1),
            (a, b) => a.is_none() && b.is_none(),
        };
        resources_meet && self.modules.len() == other.modules.len() && self.starts(other)
    }

    /// Whether this is a module that has `other` inside it.
    fn holds(&self, other: &End) -> bool {
        self.resource.is_none()
            && (other.resource.is_some() || other.modules.len() > self.modules.len())
            && self.starts(other)
    }

    fn selects(&self, addr: &AbsResource) -> bool {
        let steps = &addr.module.0;
        let ends_right = self.resource.as_ref().map_or(steps.len() >= self.modules.len(), |(name, _)| {
            steps.len() == self.modules.len() && *name == addr.resource
        });
        let step_fits = |((name, key), step): (&(Str, Option<Key>), &ModuleStep)| {
            *name == step.name && key.as_ref().is_none_or(|key| *key == step.key)
        };
        ends_right && self.modules.iter().zip(steps.iter()).all(step_fits)
    }
}

struct Statement<'c> {
    module: ModuleId,
    block: &'c Moved,
    /// How many calls lead to the module that has the block.
    depth: usize,
    from: End,
    to: End,
}

fn has_key(target: &Target) -> bool {
    match target {
        Target::Module(module) => module.0.last().is_some_and(|step| !step.key.is_none()),
        other => matches!(other, Target::Instance(_)),
    }
}

impl Statement<'_> {
    /// Whether it only changes a call's keys, so that what is inside is within both of its ends.
    fn rekeys_module(&self) -> bool {
        self.from.resource.is_none()
            && self.from.modules.iter().map(|step| &step.0).eq(self.to.modules.iter().map(|step| &step.0))
    }

    fn follows(&self, other: &Statement) -> bool {
        other.to.meets(&self.from)
            || other.to.holds(&self.from)
            || other.to.holds(&self.to)
            || (!self.rekeys_module() && (self.from.holds(&other.from) || self.from.holds(&other.to)))
    }

    fn destination(&self, addr: &AbsResource) -> AbsResource {
        let (steps, taken) = (&addr.module.0, self.from.modules.len());
        let step = |(index, (name, key)): (usize, &(Str, Option<Key>))| {
            let kept = || steps[if index < self.depth { index } else { taken - 1 }].key.clone();
            ModuleStep { name: name.clone(), key: key.clone().unwrap_or_else(kept) }
        };
        let module = ModuleInstance(
            self.to.modules.iter().enumerate().map(step).chain(steps[taken..].iter().cloned()).collect(),
        );
        AbsResource { module, resource: self.to.resource.as_ref().map_or(&addr.resource, |(name, _)| name).clone() }
    }
}

pub struct Moves<'c> {
    statements: Vec<Statement<'c>>,
    /// For each instance that has moved, where it was.
    pub previous: BTreeMap<AbsInstance, AbsInstance>,
    blocked: Vec<(String, String)>,
}

impl<'c> Moves<'c> {
    /// Moves the objects in `state`.
    pub fn apply(graph: &Graph<'c>, state: &mut State) -> Result<Moves<'c>, Diagnostics> {
        let statements = statements(graph);
        reject_ambiguous_moves(&statements)?;
        let mut moves = Moves { statements: Vec::new(), previous: BTreeMap::new(), blocked: Vec::new() };
        let mut index: FxHashMap<ResourceName, BTreeSet<AbsResource>> = FxHashMap::default();
        for addr in state.resources.keys().filter(|_| !statements.is_empty()) {
            index.entry(addr.resource.clone()).or_default().insert(addr.clone());
        }
        for statement in order(&statements)?.into_iter().map(|position| &statements[position]) {
            let selected: Vec<AbsResource> = match &statement.from.resource {
                Some((name, _)) => {
                    index.get(name).into_iter().flatten().filter(|a| statement.from.selects(a)).cloned().collect()
                }
                None => state.resources.keys().filter(|addr| statement.from.selects(addr)).cloned().collect(),
            };
            for to in moves.run(statement, selected, state) {
                index.entry(to.resource.clone()).or_default().insert(to);
            }
        }
        moves.statements = statements;
        moves.imply(graph, state);
        Ok(moves)
    }

    pub fn count_blocked(&self) -> usize {
        self.blocked.len()
    }

    /// Returns the addresses that were moved to.
    fn run(&mut self, statement: &Statement, selected: Vec<AbsResource>, state: &mut State) -> Vec<AbsResource> {
        let depth = statement.to.modules.len();
        let is_module_move = statement.to.resource.is_none() && !selected.is_empty();
        let taken: FxHashSet<Vec<ModuleStep>> = state
            .resources
            .keys()
            .filter(|_| is_module_move)
            .filter(|addr| addr.module.0.len() == depth)
            .map(|a| a.module.0.to_vec())
            .collect();
        let mut reached = Vec::new();
        for from in selected {
            let to = statement.destination(&from);
            match (&statement.from.resource, &statement.to.resource) {
                (Some((_, Some(old))), Some((_, Some(new)))) => {
                    self.move_instance(state, from.instance(old.clone()), to.instance(new.clone()))
                }
                _ if !state.resources.contains_key(&from) => {}
                _ if state.resources.contains_key(&to) || taken.contains(&*to.module.0) => {
                    self.blocked.push((from.to_string(), to.to_string()))
                }
                _ => {
                    let keys: Vec<Key> = state.resources[&from].instances.keys().cloned().collect();
                    keys.into_iter()
                        .for_each(|key| self.move_instance(state, from.instance(key.clone()), to.instance(key)));
                }
            }
            reached.push(to);
        }
        reached
    }

    fn move_instance(&mut self, state: &mut State, from: AbsInstance, to: AbsInstance) {
        if state.instance(&from).is_some() && state.instance(&to).is_some() {
            return self.blocked.push((from.to_string(), to.to_string()));
        }
        let Some(source) = state.resources.get_mut(&from.whole()) else { return };
        let (Some(instance), provider) = (source.instances.remove(&from.key), source.provider.clone()) else { return };
        if source.instances.is_empty() {
            state.resources.remove(&from.whole());
        }
        let target =
            state.resources.entry(to.whole()).or_insert_with(|| Resource { provider, instances: BTreeMap::new() });
        target.instances.insert(to.key.clone(), instance);
        let origin = self.previous.remove(&from).unwrap_or(from);
        if origin != to {
            self.previous.insert(to, origin);
        }
    }

    /// The one object of a resource and its instance 0 are the same, unless a `moved` block names that resource
    /// or has just brought it from another block.
    fn imply(&mut self, graph: &Graph, state: &mut State) {
        let implied = |(addr, resource): (&AbsResource, &Resource)| {
            let (from, to) = match graph.block_at(&addr.config())?.config.repetition {
                Repetition::Count(_) => (Key::None, Key::Int(0)),
                Repetition::Single | Repetition::Enabled(_) => (Key::Int(0), Key::None),
                Repetition::ForEach(_) => return None,
            };
            let mentions = |s: &Statement| s.from.resource.is_some() && (s.from.selects(addr) || s.to.selects(addr));
            let has_arrived =
                || self.previous.get(&addr.instance(from.clone())).is_some_and(|was| was.config() != addr.config());
            (resource.instances.contains_key(&from) && !has_arrived() && !self.statements.iter().any(mentions))
                .then(|| (addr.instance(from), addr.instance(to)))
        };
        let implied: Vec<_> = state.resources.iter().filter_map(implied).collect();
        implied.into_iter().for_each(|(from, to)| self.move_instance(state, from, to));
    }

    /// What can be said only once every block's instances are known.
    pub fn review(&self, context: &EvalContext) -> Diagnostics {
        let still_there = self.statements.iter().filter(|statement| is_declared(context, statement)).map(|statement| {
            let Moved { span, from, to } = statement.block;
            Diagnostic::error("Moved object still exists")
                .at(*span)
                .detail(format!("This block moves {from} to {to}, but the configuration still declares {from}."))
                .help("Rename the declaration too, or remove this block.")
        });
        let lines: String =
            self.blocked.iter().map(|(from, to)| format!("\n  - {from} could not move to {to}")).collect();
        let blocked = (!lines.is_empty()).then(|| {
            Diagnostic::warning("Unresolved resource instance address changes")
                .detail(format!("The state already has objects at these addresses:{lines}"))
                .help(
                    "The objects that could not move are planned where they are. \
                     Use `state mv` or `state rm` to keep them.",
                )
        });
        still_there.chain(blocked).collect()
    }
}

fn statements<'c>(graph: &Graph<'c>) -> Vec<Statement<'c>> {
    let mut statements = Vec::new();
    for (module, node) in graph.config.modules.iter().enumerate() {
        statements.extend(graph.module(module).moved.iter().map(|block| {
            let is_instance = has_key(&block.from) || has_key(&block.to);
            let [from, to] = [&block.from, &block.to].map(|target| End::new(&node.path.0, target, is_instance));
            Statement { module, block, depth: node.path.0.len(), from, to }
        }));
    }
    statements
}

fn reject_ambiguous_moves(statements: &[Statement]) -> Result<(), Diagnostics> {
    let (mut leaving, mut arriving, mut errors) = (FxHashMap::default(), FxHashMap::default(), Diagnostics::new());
    for statement in statements {
        let Moved { span, from, to } = statement.block;
        if statement.from == statement.to {
            errors.push(
                Diagnostic::error("Redundant move statement")
                    .at(*span)
                    .detail(format!("This block moves {from} to itself.")),
            );
        }
        let same_start: &Statement = leaving.entry(&statement.from).or_insert(statement);
        let same_end: &Statement = arriving.entry(&statement.to).or_insert(statement);
        for other in
            [same_start, same_end].into_iter().filter(|other| other.from != statement.from || other.to != statement.to)
        {
            errors.push(
                Diagnostic::error("Ambiguous move statements")
                    .at(*span)
                    .detail(format!(
                        "This block moves {from} to {to}. An object can move to one place, and from one place."
                    ))
                    .secondary(other.block.span, format!("this one moves {} to {}", other.block.from, other.block.to)),
            );
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Chained moves run from their first link, whatever order they are written in.
fn order(statements: &[Statement]) -> Result<Vec<usize>, Diagnostic> {
    let mut by_destination: FxHashMap<Option<&ResourceName>, Vec<usize>> = FxHashMap::default();
    for (position, statement) in statements.iter().enumerate() {
        by_destination.entry(statement.to.resource.as_ref().map(|(name, _)| name)).or_default().push(position);
    }
    let needs = statements.iter().enumerate().map(|(position, statement)| {
        let candidates: Vec<usize> = match &statement.from.resource {
            Some((name, _)) => {
                [Some(name), None].iter().filter_map(|key| by_destination.get(key)).flatten().copied().collect()
            }
            None => (0..statements.len()).collect(),
        };
        candidates.into_iter().filter(|&other| other != position && statement.follows(&statements[other])).collect()
    });
    Dag { dependencies: needs.collect() }.order().map_err(|cycles| {
        let error = Diagnostic::error("Cyclic dependency in move statements")
            .detail("These moves lead back to where they start.");
        let blocks = cycles.concat().into_iter().map(|position| statements[position].block);
        blocks.fold(error, |error, block| error.secondary(block.span, format!("{} moves to {}", block.from, block.to)))
    })
}

/// Whether the configuration still has what a statement moves away.
fn is_declared(context: &EvalContext, statement: &Statement) -> bool {
    context.frames(statement.module).iter().any(|base| {
        let relative = &statement.from.modules[statement.depth..];
        let steps =
            relative.iter().filter_map(|(name, key)| Some(ModuleStep { name: name.clone(), key: key.clone()? }));
        let Some(Some(frame)) = context.find_frame(&ModuleInstance(base.addr.0.iter().cloned().chain(steps).collect()))
        else {
            return false;
        };
        let module = context.graph.module(frame.module);
        match (&statement.from.resource, relative.last()) {
            (Some((name, None)), _) => module.resources.contains_key(name),
            (Some((name, Some(key))), _) => {
                module.resources.get_index_of(name).and_then(|index| frame.expansion(index)?.get(key)).is_some()
            }
            (None, Some((call, None))) => module.calls.contains_key(call),
            (None, _) => true,
        }
    })
}
