//! A plan for reviewers: a summary by module, a pull-request comment, and a page.

mod html;
mod markdown;
mod picture;
mod summary;
mod unresolved;

pub use html::html;
pub use markdown::markdown;
pub use summary::summary;
use terrane_addr::{ConfigResource, ModulePath};
use terrane_plan::{Action, Plan, ResourceChange};

use crate::{Paint, is_news};

/// Each resource block with those that it depends on directly.
pub type Dependencies = [(ConfigResource, Vec<ConfigResource>)];

/// What happens to an object, from the most to the least dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Destroy,
    Replace,
    Forget,
    Update,
    Create,
    Other,
}

const FATES: [Fate; 6] = [Fate::Destroy, Fate::Replace, Fate::Forget, Fate::Update, Fate::Create, Fate::Other];

impl Fate {
    fn of(change: &ResourceChange) -> Fate {
        match change.action {
            Action::Delete => Fate::Destroy,
            Action::DeleteThenCreate | Action::CreateThenDelete | Action::CreateThenForget => Fate::Replace,
            Action::Forget => Fate::Forget,
            Action::Update => Fate::Update,
            Action::Create => Fate::Create,
            Action::Read | Action::NoOp => Fate::Other,
        }
    }

    /// `other` is a read, a move or an import.
    fn word(self) -> &'static str {
        ["destroy", "replace", "forget", "update", "create", "other"][self as usize]
    }

    fn paint(self) -> Paint {
        [Paint::BoldRed, Paint::Red, Paint::Cyan, Paint::Yellow, Paint::Green, Paint::Grey][self as usize]
    }
}

/// The changes worth showing, the most dangerous first.
fn by_danger(plan: &Plan) -> Vec<&ResourceChange> {
    let mut changes: Vec<_> = plan.changes.iter().filter(|change| is_news(change)).collect();
    changes.sort_by_key(|change| Fate::of(change));
    changes
}

/// How many objects meet each fate.
type Counts = [usize; FATES.len()];

/// The counts of each module, the most dangerous first, and the fates that occur at all.
fn by_module(plan: &Plan) -> (Vec<(String, Counts)>, Vec<Fate>) {
    let mut modules = std::collections::BTreeMap::<ModulePath, Counts>::new();
    for change in plan.changes.iter().filter(|change| is_news(change)) {
        modules.entry(change.addr.module.path()).or_default()[Fate::of(change) as usize] += 1;
    }
    let mut rows: Vec<_> = modules.into_iter().map(|(path, counts)| (module_name(&path), counts)).collect();
    rows.sort_by_key(|(_, counts)| std::cmp::Reverse(*counts));
    let fates = FATES.into_iter().filter(|&fate| rows.iter().any(|(_, counts)| counts[fate as usize] > 0)).collect();
    (rows, fates)
}

fn module_name(path: &ModulePath) -> String {
    if path.is_root() { "(root)".to_owned() } else { path.to_string() }
}

fn cell(count: usize) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

fn verdict(plan: &Plan) -> String {
    match (plan.errored, plan.has_changes()) {
        (true, _) => "Planning failed, so this shows only how far it got.".to_owned(),
        (_, true) => format!("Plan: {}", crate::progress::planned_totals(plan.totals())),
        (_, false) => "No changes.".to_owned(),
    }
}

fn escape(text: &str) -> std::borrow::Cow<'_, str> {
    html_escape::encode_quoted_attribute(text)
}
