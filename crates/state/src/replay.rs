//! Applies journal records to a state, during an apply and during recovery.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_addr::AbsInstance;
use terrane_value::Str;

use crate::journal::{Journal, Record};
use crate::{Edit, Intent, IntentId, State};

/// A state and the operations in flight.
#[derive(Clone, Debug, Default)]
pub struct JournaledState {
    state: State,
    in_flight: BTreeMap<IntentId, Intent>,
}

impl JournaledState {
    pub fn new(state: State) -> JournaledState {
        JournaledState { state, in_flight: BTreeMap::new() }
    }

    /// Edits are idempotent, so a journal can be replayed over any snapshot of its own run. An outcome settles only
    /// its own intent: it proves nothing about an earlier operation at the same address.
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Intent(id, intent) => drop(self.in_flight.insert(id, intent)),
            Record::Outcome { settles, edits } => {
                if let Some(id) = settles {
                    self.in_flight.remove(&id);
                }
                edits.into_iter().for_each(|edit| self.state.apply(edit));
            }
            Record::Snapshot(_) => {}
        }
    }

    /// The edits that start an apply from `planned`. They keep the unresolved creates that `imported` does not resolve,
    /// and drop unresolved updates and deletes, whose objects the state still tracks.
    pub fn compute_rebase_edits(&self, planned: &State, imported: &[AbsInstance]) -> Vec<Edit> {
        let mut edits = self.state.edits_to(planned);
        if !self.state.unresolved.is_empty() {
            let mut remaining = planned.exclude_imported(&self.state.unresolved, imported);
            remaining.retain(Intent::is_create);
            edits.push(Edit::Unresolved(remaining));
        }
        edits
    }

    /// Whether [`JournaledState::snapshot`] has unresolved records.
    pub fn has_unresolved(&self) -> bool {
        !self.state.unresolved.is_empty() || !self.in_flight.is_empty()
    }

    /// The state to keep if the process ended now: every operation in flight is unresolved.
    pub fn snapshot(&self) -> State {
        self.clone().into_state()
    }

    pub fn into_state(self) -> State {
        let mut state = self.state;
        state.unresolved.extend(self.in_flight.into_values());
        state
    }
}

impl Journal {
    /// The state that the run had reached. `start` is its initial state or one of its snapshots.
    pub fn replay_over(self, mut start: State) -> State {
        if start.serial != self.header.serial {
            // A snapshot lists the operations that were in flight, and the replay adds back those without an outcome.
            // An older record that equals one of them is restored by the journal's `Edit::Unresolved`.
            let intents = self.records.iter().filter_map(|record| match record {
                Record::Intent(_, intent) => Some(intent),
                _ => None,
            });
            let intents: HashSet<_> = intents.collect();
            start.unresolved.retain(|record| !intents.contains(record));
        }
        let mut replayed = JournaledState::new(start);
        self.records.into_iter().for_each(|record| replayed.apply(record));
        State { lineage: self.header.lineage, ..replayed.into_state() }
    }

    /// For a `stored` state that another run wrote: one record for each create that was in flight, and one for each
    /// completed create whose object `stored` lacks.
    pub fn list_untracked_creates(self, stored: &State) -> Vec<Intent> {
        let mut replayed = JournaledState::default();
        let mut completed_creates = HashMap::<AbsInstance, Vec<(Intent, Option<Str>)>>::new();
        for record in self.records {
            let settled = match &record {
                Record::Outcome { settles: Some(id), edits } if !edits.is_empty() => replayed.in_flight.remove(id),
                _ => None,
            };
            replayed.apply(record);
            if let Some(intent) = settled.filter(Intent::is_create) {
                let object_id = replayed.state.instance(&intent.addr).and_then(|found| found.current.as_ref()?.id());
                completed_creates.entry(intent.addr.clone()).or_default().push((intent, object_id));
            }
        }
        let JournaledState { state, in_flight } = replayed;
        let mut records = Vec::new();
        for missing in state.objects_missing_from(stored) {
            let Some(creates) = completed_creates.get_mut(&missing.addr) else { continue };
            // A deposed object may predate the run. The current one is from the last create, even if its ID changed.
            let object_id = missing.object.id();
            let index = creates.iter().rposition(|(_, id)| missing.deposed.is_none() || *id == object_id);
            let Some((mut record, _)) = index.map(|index| creates.remove(index)) else { continue };
            record.hints.extend(missing.object.get_nonsensitive_id().map(|id| ("id".into(), id)));
            records.push(record);
        }
        records.extend(in_flight.into_values().filter(Intent::is_create));
        // Records without an `id` merge by count, so the equal ones from before the run must be counted too.
        let new_records: HashSet<_> = records.iter().collect();
        let equal_older: Vec<_> = state.unresolved.into_iter().filter(|older| new_records.contains(older)).collect();
        records.extend(equal_older);
        records
    }
}
