//! Keeps a triggered replacement pending in the state from the start of its source's change until it is applied.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::AbsInstance;
use terrane_plan::Plan;
use terrane_state::{Edit, Object, State, TriggerStatus};
use terrane_value::Str;

pub struct PendingTriggers<'p> {
    plan: &'p Plan,
    /// For each source, its indices in `Plan::triggered_replacements`.
    by_source: FxHashMap<&'p AbsInstance, Vec<usize>>,
    /// One applied source is enough, so that many sources with many dependents take linear time.
    is_applied: Vec<Cell<bool>>,
}

impl<'p> PendingTriggers<'p> {
    pub fn new(plan: &'p Plan) -> PendingTriggers<'p> {
        let mut by_source: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, replacement) in plan.triggered_replacements.iter().enumerate() {
            for source in &replacement.sources {
                by_source.entry(source).or_default().push(index);
            }
        }
        PendingTriggers { plan, by_source, is_applied: vec![Cell::new(false); plan.triggered_replacements.len()] }
    }

    /// The edits that set the status of `source` on its dependents. `None` withdraws `Started`.
    pub fn build_edits(&self, state: &State, source: &AbsInstance, status: Option<TriggerStatus>) -> Vec<Edit> {
        let Some(indices) = self.by_source.get(source) else { return Vec::new() };
        let mut dependents = BTreeSet::new();
        for &index in indices.iter().filter(|&&index| !self.is_applied[index].get()) {
            dependents.extend(&self.plan.triggered_replacements[index].dependents);
            self.is_applied[index].set(status == Some(TriggerStatus::Applied));
        }
        let name = Str::from(source.to_string());
        let build_edit = |addr: &AbsInstance| {
            let resource = state.resources.get(&addr.whole())?;
            let current = resource.instances.get(&addr.key)?.current.as_ref()?;
            if current.pending_triggers.get(&name) == Some(&TriggerStatus::Applied) {
                return None;
            }
            let mut object = Object::clone(current);
            match status {
                Some(status) => object.pending_triggers.insert(name.clone(), status),
                None => object.pending_triggers.remove(&name),
            };
            let provider = resource.provider.clone();
            Some(Edit::Object { addr: addr.clone(), deposed: None, provider, object: Some(Arc::new(object)) })
        };
        dependents.into_iter().filter_map(build_edit).collect()
    }
}
