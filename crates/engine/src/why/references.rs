//! Follows the references in an expression through locals, variables and outputs.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsInstance, AbsResource, Key, ModuleInstance, ResourceName};
use terrane_config::{Reference, Referent, Repetition};
use terrane_eval::Function;
use terrane_plan::{Action, Cause, Inputs};
use terrane_syntax::{Call, Expr, StepKind, Traversal};
use terrane_value::{Str, Value};

use super::{BREADTH, Tracer, transition};
use crate::context::{EvalContext, ModuleValues};
use crate::graph::{NodeKind, ResourceBlock, qualified};

/// The calls that read files.
fn file_reads(exprs: &[&Expr]) -> Vec<Cause> {
    let mut found = Vec::new();
    let mut visit = |call: &Call| {
        if let (true, Some(path)) =
            (terrane_functions::lookup(&call.name).is_some_and(Function::reads_files), call.args.first())
        {
            let cause = Cause::new(format!("{} reads {}", call.name, path.span.text()), Some(call.name_span));
            found.push(Cause { inputs: Inputs { file: true, variable: false }, ..cause });
        }
    };
    exprs.iter().for_each(|expr| expr.for_each_call(&mut visit));
    found
}

pub fn repetition(repetition: &Repetition) -> Option<(&'static str, &Expr)> {
    match repetition {
        Repetition::Single => None,
        Repetition::Count(expr) => Some(("count", expr)),
        Repetition::ForEach(expr) => Some(("for_each", expr)),
        Repetition::Enabled(expr) => Some(("enabled", expr)),
    }
}

/// Where an expression is evaluated, in a form that holds both before and after.
#[derive(Clone, Copy)]
struct EvalLocation<'p> {
    module: &'p ModuleInstance,
    /// The instance that `each` and `count` stand for.
    instance: Option<(Repeated<'p>, &'p Key)>,
}

#[derive(Clone, Copy)]
enum Repeated<'p> {
    Resource(usize, &'p Repetition),
    Call(terrane_config::ModuleId, &'p Repetition),
}

impl EvalLocation<'_> {
    fn frame(self, context: &EvalContext) -> Option<Rc<ModuleValues>> {
        context.find_frame(self.module).flatten()
    }

    fn value(self, context: &EvalContext, traversal: &Traversal) -> Option<Value> {
        let frame = self.frame(context)?;
        let each = self.instance.and_then(|(repeated, key)| match repeated {
            Repeated::Resource(index, _) => frame.expansion(index)?.get(key),
            Repeated::Call(module, _) => Some(frame.child(module, key)??.each.clone()),
        });
        context.scope(&frame, &each.unwrap_or_default()).longest_prefix(traversal).map(|(_, value)| value)
    }
}

impl Tracer<'_> {
    pub(super) fn in_instance(&self, addr: &AbsInstance, block: &ResourceBlock, exprs: &[&Expr]) -> Vec<Cause> {
        let instance = Some((Repeated::Resource(block.index, &block.config.repetition), &addr.key));
        let causes = match self.follow_all(EvalLocation { module: &addr.module, instance }, exprs, true) {
            (causes, true) => return causes,
            (causes, false) if causes.is_empty() => return vec![Cause::new("this line was edited".to_owned(), None)],
            (causes, false) => causes,
        };
        let inputs = match Inputs::of(&causes) {
            Inputs { variable: true, file: true } => "a variable or file below has changed, or ",
            Inputs { variable: true, .. } => "a variable below has changed, or ",
            Inputs { file: true, .. } => "a file below has changed, or ",
            _ => "",
        };
        let text = format!("no resource is behind this, so {inputs}one of these lines was edited");
        vec![Cause::new(text, None).because(causes)]
    }

    /// Follows the references whose values differ, and says whether there were any. If none does, follows them all,
    /// provided that this `may_widen` the search.
    fn follow_all(&self, location: EvalLocation, exprs: &[&Expr], may_widen: bool) -> (Vec<Cause>, bool) {
        let (mut all, mut texts) = (Vec::new(), FxHashSet::default());
        for expr in exprs {
            expr.for_each_traversal(&mut |traversal| {
                all.extend(texts.insert(traversal.span.text()).then_some(traversal))
            });
        }
        let differs = |traversal: &&Traversal| match [self.before, self.after]
            .map(|context| location.value(context, traversal))
        {
            [Some(before), Some(after)] => !before.same_as(&after),
            [before, after] => before.is_some() != after.is_some(),
        };
        let moved: Vec<&Traversal> = all.iter().copied().filter(differs).collect();
        let has_moved = !moved.is_empty();
        let (files, selected) = if !has_moved && may_widen { (file_reads(exprs), all) } else { (Vec::new(), moved) };
        let followed = selected.into_iter().flat_map(|traversal| self.follow(location, traversal, has_moved));
        (files.into_iter().chain(followed).take(2 * BREADTH).collect(), has_moved)
    }

    fn through(&self, name: String, expr: &Expr, location: EvalLocation, has_moved: bool) -> Cause {
        let text = format!("{name} {}", if has_moved { "changes" } else { "is set here" });
        self.step(name, text, Some(expr.span), || self.follow_all(location, &[expr], !has_moved).0)
    }

    fn follow(&self, location: EvalLocation, traversal: &Traversal, has_moved: bool) -> Vec<Cause> {
        let (Some(frame), Ok(reference)) = (location.frame(self.after), Reference::parse(traversal)) else {
            return Vec::new();
        };
        let (module, plain) = (self.after.graph.module(frame.module), EvalLocation { instance: None, ..location });
        let cause = match &reference.referent {
            Referent::Variable(name) => self.variable(&frame, name, has_moved),
            Referent::Local(name) => module.locals.get(name).map(|local| {
                self.through(qualified(location.module, &format!("local.{name}")), &local.expr, plain, has_moved)
            }),
            Referent::Each(_) => {
                location.instance.and_then(|(Repeated::Resource(_, how) | Repeated::Call(_, how), _)| {
                    let (argument, expr) = repetition(how)?;
                    Some(self.through(format!("the {argument} at {}", expr.span), expr, plain, has_moved))
                })
            }
            Referent::Module { call, key, output } => {
                return self.outputs(&frame, call, key, output.as_ref(), has_moved);
            }
            Referent::Resource(name, key) if has_moved => {
                return self.resource(&frame, name, key, &traversal.steps[reference.steps..]);
            }
            _ => None,
        };
        cause.into_iter().collect()
    }

    fn variable(&self, frame: &ModuleValues, name: &Str, has_moved: bool) -> Option<Cause> {
        let (index, _, variable) = self.after.graph.module(frame.module).variables.get_full(name)?;
        let (full_name, value) =
            (qualified(&frame.addr, &format!("var.{name}")), frame.computed(NodeKind::Variable(index))?);
        let Some((_, call)) = self.after.graph.call(frame.module) else {
            let cause = Cause::new(format!("the variable {full_name} is {}", value.describe()), Some(variable.span));
            return Some(Cause { inputs: Inputs { variable: true, file: false }, ..cause });
        };
        let Some(argument) = call.arguments.get(name) else {
            return Some(Cause::new(format!("{full_name} has its default, {}", value.describe()), Some(variable.span)));
        };
        let caller = frame.parent.upgrade()?;
        let instance = Some((Repeated::Call(frame.module, &call.repetition), &frame.each.key));
        Some(self.through(full_name, &argument.expr, EvalLocation { module: &caller.addr, instance }, has_moved))
    }

    fn outputs(&self, frame: &ModuleValues, call: &Str, key: &Key, only: Option<&Str>, has_moved: bool) -> Vec<Cause> {
        let Some(&id) = self.after.graph.config.modules[frame.module].children.get(call) else { return Vec::new() };
        let children = self.after.frames(id);
        let is_meant = |child: &&Rc<ModuleValues>| {
            child.addr.0.starts_with(&frame.addr.0) && (key.is_none() || child.each.key == *key)
        };
        let outputs = self
            .after
            .graph
            .module(id)
            .outputs
            .values()
            .enumerate()
            .filter(|(_, output)| only.is_none_or(|name| output.name == *name));
        let pairs =
            children.iter().filter(is_meant).flat_map(|child| outputs.clone().map(move |output| (child, output)));
        let differs = |child: &ModuleValues, index: usize| {
            let earlier =
                self.before.find_frame(&child.addr).flatten().and_then(|frame| frame.computed(NodeKind::Output(index)));
            earlier != child.computed(NodeKind::Output(index))
        };
        let selected = pairs.filter(|(child, (index, _))| !has_moved || differs(child, *index)).take(BREADTH);
        let follow = |(child, (_, output)): (&Rc<ModuleValues>, (usize, &terrane_config::Output))| {
            self.through(
                qualified(&child.addr, &output.name),
                &output.expr,
                EvalLocation { module: &child.addr, instance: None },
                has_moved,
            )
        };
        selected.map(follow).collect()
    }

    fn resource(
        &self,
        frame: &ModuleValues,
        name: &ResourceName,
        key: &Key,
        steps: &[terrane_syntax::TraversalStep],
    ) -> Vec<Cause> {
        let addr = AbsResource { module: frame.addr.clone(), resource: name.clone() };
        let Some(block) = self.after.graph.block_at(&addr.config()) else { return Vec::new() };
        let attribute =
            steps.iter().find_map(|step| if let StepKind::Attr(name) = &step.kind { Some(name) } else { None });
        let part = |value: Option<Value>| attribute.map_or(value.clone(), |name| value?.get(name).cloned());
        let earlier = self.before.find_frame(&frame.addr).flatten();
        let explain = |key: Key| {
            let (before, after) = (
                part(earlier.as_ref().and_then(|frame| frame.instance(block.index, &key))),
                part(frame.instance(block.index, &key))?,
            );
            if before.as_ref().is_some_and(|before| before.same_as(&after)) {
                return None;
            }
            let changes = self.changes_of(&addr);
            let change = changes.binary_search_by(|change| (&change.addr.key, &change.deposed).cmp(&(&key, &None)));
            let change = change.ok().map(|index| &changes[index]);
            let causes = match (change.filter(|change| change.action != Action::NoOp), attribute) {
                (Some(change), Some(name))
                    if change.action == Action::Update && self.written_at(block, name).is_some() =>
                {
                    vec![self.attribute(change, block, name, "")]
                }
                (Some(change), _) => vec![self.change(change)],
                (None, _) if name.mode == terrane_addr::Mode::Data => {
                    vec![Cause::new("the data source now reads something else".to_owned(), None)]
                }
                (None, _) => vec![Cause::new("drift: it was changed outside terrane".to_owned(), None)],
            };
            let subject =
                format!("{}{}", addr.instance(key), attribute.map_or_else(String::new, |name| format!(".{name}")));
            let text = format!("{subject} {}", transition(&before.unwrap_or(Value::null(after.ty())), &after));
            Some(Cause::new(text, Some(block.config.span)).because(causes))
        };
        let keys = frame.keys(block.index).into_iter().filter(|other| key.is_none() || other == key);
        let mut causes: Vec<Cause> = keys.filter_map(explain).take(BREADTH).collect();
        causes.extend(self.pending(&addr, |change| change.action == Action::Delete && key.is_none()));
        causes
    }
}
