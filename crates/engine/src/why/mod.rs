//! Explains a planned change: follows it back through attributes, values and other resources to its roots.
//!
//! Values carry no history, so the configuration is evaluated twice, on the objects as they were stored and as they are
//! planned. A reference that differs between the two leads to a resource. If none does, the configuration or a variable
//! has changed.

mod references;

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, AbsResource, Key};
use terrane_diagnostics::Span;
use terrane_plan::{Action, Cause, Inputs, Plan, PlanMode, Reason, ResourceChange};
use terrane_syntax::{Expr, Item};
use terrane_value::{Path, Step, Str, Value};

use crate::context::EvalContext;
use crate::graph::ResourceBlock;
use crate::object::unchanged;
use crate::plan::Selectors;

/// How many attributes or instances one step follows.
const BREADTH: usize = 5;
/// How many steps one explanation takes in all.
const MAX_STEPS: usize = 400;

pub struct Tracer<'w> {
    before: &'w EvalContext<'w>,
    after: &'w EvalContext<'w>,
    plan: &'w Plan,
    /// What has been explained already, with the inputs that it rests on.
    seen: RefCell<FxHashMap<String, Inputs>>,
    steps_left: Cell<usize>,
}

fn headline(change: &ResourceChange) -> String {
    let fate = match change.action {
        Action::NoOp if change.importing.is_some() => "will be imported",
        Action::NoOp => "does not change",
        Action::Create => "will be created",
        Action::Read => "will be read during apply",
        Action::Update => "will be updated",
        Action::Delete => "will be destroyed",
        Action::Forget => "will be forgotten",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::CreateThenForget => "will be replaced",
    };
    let deposed = change.deposed.as_ref().map_or_else(String::new, |key| format!(" (deposed object {key})"));
    format!("{}{deposed} {fate}", change.addr)
}

fn transition(before: &Value, after: &Value) -> String {
    let after = if after.is_known() { after.describe() } else { "a value known after apply".to_owned() };
    match before.describe() {
        before if before == after => "changes".to_owned(),
        before => format!("changes from {before} to {after}"),
    }
}

fn changed_attributes(change: &ResourceChange) -> Vec<Str> {
    let members = change.after.as_dict().into_iter().flat_map(|dict| dict.iter());
    let differs = |(name, after): &(&Str, &Value)| {
        change
            .before
            .get(name)
            .is_some_and(|before| !unchanged(before, after) || before.deep_marks() != after.deep_marks())
    };
    members.filter(differs).map(|(name, _)| name.clone()).collect()
}

fn first_name(path: &Path) -> Option<&Str> {
    if let Some(Step::Attr(name)) = path.0.first() { Some(name) } else { None }
}

fn expressions<'b>(block: &'b ResourceBlock, is_selected: impl Fn(Span) -> bool) -> Vec<&'b Expr> {
    let mut found = Vec::new();
    block.bound.body.for_each_expr(&mut |expr| found.extend(is_selected(expr.span).then_some(expr)));
    found
}

impl<'w> Tracer<'w> {
    pub fn new(before: &'w EvalContext<'w>, after: &'w EvalContext<'w>, plan: &'w Plan) -> Tracer<'w> {
        Tracer { before, after, plan, seen: RefCell::default(), steps_left: Cell::new(0) }
    }

    /// The causes of what the plan does to the instances that `selectors` name, now or before they moved.
    pub fn explain(&self, selectors: &Selectors) -> Vec<Cause> {
        let is_named = |change: &&ResourceChange| {
            change.previous_addr.iter().chain([&change.addr]).any(|addr| selectors.contain(addr))
        };
        let named = self.plan.changes.iter().filter(is_named);
        let has_news = named.clone().any(|change| change.action != Action::NoOp);
        let changes = named.filter(|change| !has_news || change.action != Action::NoOp).map(|change| {
            self.steps_left.set(MAX_STEPS);
            self.change(change)
        });
        let deferred = self.plan.deferred.iter().filter(|entry| selectors.contain(&entry.addr.instance(Key::None)));
        let deferred =
            deferred.map(|entry| Cause::new(format!("{} is deferred: {}", entry.addr, entry.waits_for), None));
        changes.chain(deferred).collect()
    }

    /// The changes to the instances of one resource.
    fn changes_of(&self, addr: &AbsResource) -> &'w [ResourceChange] {
        let order =
            |change: &ResourceChange| (&change.addr.module, &change.addr.resource).cmp(&(&addr.module, &addr.resource));
        let changes = &self.plan.changes;
        &changes[changes.partition_point(|c| order(c).is_lt())..changes.partition_point(|c| order(c).is_le())]
    }

    fn drift_of(&self, addr: &AbsInstance) -> Option<&'w ResourceChange> {
        self.plan.drift.binary_search_by(|drift| drift.addr.cmp(addr)).ok().map(|index| &self.plan.drift[index])
    }

    /// A step whose causes are given once, however many ways lead to it.
    fn step(&self, id: String, text: String, span: Option<Span>, causes: impl FnOnce() -> Vec<Cause>) -> Cause {
        if self.steps_left.get() == 0 {
            return Cause::new(format!("{text} (not followed further)"), span);
        }
        if let Some(&inputs) = self.seen.borrow().get(&id) {
            return Cause { inputs, ..Cause::new(format!("{text} (explained above)"), span) };
        }
        self.steps_left.update(|left| left - 1);
        self.seen.borrow_mut().insert(id.clone(), Inputs::default());
        let cause = Cause::new(text, span).because(causes());
        self.seen.borrow_mut().insert(id, cause.inputs);
        cause
    }

    fn change(&self, change: &ResourceChange) -> Cause {
        let block = self.after.graph.block_at(&change.addr.config());
        self.step(headline(change), headline(change), block.map(|block| block.config.span), || {
            let moved = change.previous_addr.as_ref().map(|from| Cause::new(format!("it has moved from {from}"), None));
            moved.into_iter().chain(self.reasons(change, block)).collect()
        })
    }

    fn reasons(&self, change: &ResourceChange, block: Option<&ResourceBlock>) -> Vec<Cause> {
        let only = |text: &str| vec![Cause::new(text.to_owned(), None)];
        let is_gone = self.drift_of(&change.addr).is_some_and(|drift| drift.action == Action::Delete);
        match (&change.reason, change.action, block) {
            (_, Action::NoOp, _) => Vec::new(),
            (Some(Reason::ReplaceBecauseTainted), ..) => {
                only("it is tainted: its creation failed, or `taint` marked it")
            }
            (Some(Reason::ReplaceByRequest), ..) => only("-replace asks for that"),
            (Some(Reason::ReplaceByTriggers), _, Some(block)) => self.triggers(change, block),
            (Some(Reason::ForgetBecauseImported(target)), ..) => only(&format!("the same object stays at {target}")),
            (Some(Reason::DeleteBecauseNoModule), ..) => {
                only(&format!("the configuration no longer has {}", change.addr.module))
            }
            (Some(Reason::ReadBecauseNotYetCreated(origin)), ..) => {
                only(&format!("it looks for {origin}, which is yet to be created"))
            }
            (Some(Reason::ReadBecauseCheckNested), ..) => only("it belongs to a check, which runs after apply"),
            (_, Action::Read, Some(block)) => self.awaited(change, block),
            (_, Action::Delete, _) if self.plan.options.mode == PlanMode::Destroy => only("this plan is a destroy"),
            _ if change.deposed.is_some() => only("it was replaced in an apply that stopped before destroying it"),
            (.., None) => only("the configuration no longer has its block"),
            (_, Action::Create, _) if is_gone => only("drift: the object was deleted outside terrane"),
            (_, Action::Create | Action::Delete | Action::Forget, Some(block)) => self.membership(change, block),
            (_, Action::Update, Some(block)) => {
                let mut names = changed_attributes(change);
                let is_set = |name: &Str| {
                    self.written_at(block, name).is_some() || change.after.get(name).is_some_and(Value::is_null)
                };
                if names.iter().any(is_set) {
                    names.retain(is_set);
                }
                names.iter().take(BREADTH).map(|name| self.attribute(change, block, name, "")).collect()
            }
            (.., Some(block)) => {
                let mut names: Vec<&Str> = change.replace_paths.iter().filter_map(first_name).collect();
                names.dedup();
                names
                    .iter()
                    .take(BREADTH)
                    .map(|name| self.attribute(change, block, name, ", which forces replacement"))
                    .collect()
            }
        }
    }

    fn pending(&self, addr: &AbsResource, is_selected: impl Fn(&ResourceChange) -> bool) -> Vec<Cause> {
        let changes =
            self.changes_of(addr).iter().filter(|change| change.action != Action::NoOp && is_selected(change));
        changes.take(BREADTH).map(|change| self.change(change)).collect()
    }

    fn triggers(&self, change: &ResourceChange, block: &ResourceBlock) -> Vec<Cause> {
        let of = |trigger: &terrane_config::Trigger| {
            let addr = AbsResource { module: change.addr.module.clone(), resource: trigger.resource.clone() };
            let causes = self.pending(&addr, |other| other.action == Action::Update || other.action.is_replace());
            let text = format!("replace_triggered_by names {}", trigger.span.text());
            (!causes.is_empty()).then(|| Cause::new(text, Some(trigger.span)).because(causes))
        };
        let object = self.plan.prior_state.instance(&change.addr).and_then(|instance| instance.current.as_ref());
        let pending = object.into_iter().flat_map(|object| object.pending_triggers.keys()).map(|source| {
            Cause::new(format!("an earlier apply changed {source}, which replace_triggered_by names"), None)
        });
        block.config.lifecycle.replace_triggered_by.iter().filter_map(of).chain(pending).collect()
    }

    /// What keeps a data source from being read now.
    fn awaited(&self, change: &ResourceChange, block: &ResourceBlock) -> Vec<Cause> {
        if change.reason == Some(Reason::ReadBecauseConfigUnknown) {
            return self.in_instance(&change.addr, block, &expressions(block, |_| true));
        }
        let awaited: FxHashSet<_> = self
            .after
            .graph
            .read_waits_for(block)
            .into_iter()
            .filter_map(|node| self.after.graph.block(node))
            .map(|block| &block.addr)
            .collect();
        let changes = self
            .plan
            .changes
            .iter()
            .filter(|other| other.action != Action::NoOp && awaited.contains(&other.addr.config()));
        changes.take(BREADTH).map(|other| self.change(other)).collect()
    }

    /// Why an instance has come or gone.
    fn membership(&self, change: &ResourceChange, block: &ResourceBlock) -> Vec<Cause> {
        let is_new = change.action == Action::Create;
        let has_siblings = self.plan.prior_state.resources.contains_key(&change.addr.whole());
        let Some((argument, expr)) = references::repetition(&block.config.repetition).filter(|_| has_siblings) else {
            let text =
                if is_new { "the state does not have it yet" } else { "its block no longer has count or for_each" };
            return vec![Cause::new(text.to_owned(), None)];
        };
        let key = if change.addr.key == Key::None {
            "an instance without a key".to_owned()
        } else {
            change.addr.key.to_string()
        };
        let text = format!("{argument} {} {key}", if is_new { "now gives" } else { "no longer gives" });
        vec![Cause::new(text, Some(expr.span)).because(self.in_instance(&change.addr, block, &[expr]))]
    }

    /// Where an argument is set, or each nested block of that name is.
    fn written_at(&self, block: &ResourceBlock, name: &str) -> Option<Vec<Span>> {
        let span = |item: &Item| match item {
            Item::Attribute(attribute) => (attribute.name == name).then_some(attribute.expr.span),
            Item::Property(property) => (property.name == name).then_some(property.value.span),
            Item::Block(nested) => {
                let kind = nested
                    .labels
                    .first()
                    .filter(|_| nested.kind == "dynamic")
                    .map_or(&nested.kind, |label| &label.text);
                (kind == name).then_some(nested.span)
            }
        };
        Some(block.config.body.items.iter().filter_map(span).collect::<Vec<_>>()).filter(|spans| !spans.is_empty())
    }

    fn attribute(&self, change: &ResourceChange, block: &ResourceBlock, name: &str, effect: &str) -> Cause {
        let [before, after] =
            [&change.before, &change.after].map(|object| object.get(name).cloned().unwrap_or_else(Value::dynamic));
        let (spans, text) = (self.written_at(block, name), format!("{name} {}{effect}", transition(&before, &after)));
        self.step(format!("{}.{name}", change.addr), text, spans.as_ref().map(|spans| spans[0]), || {
            let stored = self.drift_of(&change.addr).and_then(|drift| drift.before.get(name));
            let root = |text: &str| vec![Cause::new(text.to_owned(), None)];
            match &spans {
                _ if stored.is_some_and(|stored| unchanged(stored, &after)) => {
                    root("drift: it was changed outside terrane, and this puts it back")
                }
                _ if unchanged(&before, &after) => root("only whether it is sensitive changes"),
                Some(spans) => self.in_instance(
                    &change.addr,
                    block,
                    &expressions(block, |at| spans.iter().any(|span| span.contains(at))),
                ),
                None if after.is_null() || after.is_empty() && after.is_known() && !after.ty_ref().is_primitive() => {
                    root("the configuration does not set it any more")
                }
                None => root("the provider decides it"),
            }
        })
    }
}
