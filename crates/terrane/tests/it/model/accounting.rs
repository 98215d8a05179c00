//! Compares the provider's objects with the state: each is tracked, or has an unresolved record of its own.

use super::invariants::{Invariant, Violation};
use super::objects::{Objects, Status};
use super::state_view::{Record, StateView};

/// Sets the status of each object from `view`.
pub fn update_statuses(objects: &mut Objects, view: &StateView) {
    for (id, object) in objects {
        let stored = view.objects.get(id);
        object.is_tainted = stored.is_some_and(|stored| stored.is_tainted);
        object.status = match stored {
            Some(stored) if stored.is_deposed => Status::Deposed,
            Some(_) => Status::Current,
            None => Status::Untracked,
        };
        if !object.is_tracked() {
            object.make_replacement_optional();
            object.dependencies.clear();
        }
    }
}

/// Pairs the objects in `ids` with `records` one to one, by id and then by name. Returns the ids that are left.
pub fn find_unmatched(objects: &Objects, mut ids: Vec<String>, records: &[Record]) -> Vec<String> {
    ids.retain(|id| !records.iter().any(|record| record.id.as_ref() == Some(id)));
    for record in records.iter().filter(|record| record.id.is_none()) {
        if let Some(index) = ids.iter().position(|id| record.name.as_ref() == Some(&objects[id].name)) {
            ids.remove(index);
        }
    }
    ids
}

pub fn list_objects_needing_records(objects: &Objects, checkout: usize) -> Vec<String> {
    objects.iter().filter(|(_, object)| object.needs_record(checkout)).map(|(id, _)| id.clone()).collect()
}

pub fn check_records(objects: &Objects, view: &StateView, checkout: usize) -> Result<(), Violation> {
    let unmatched = find_unmatched(objects, list_objects_needing_records(objects, checkout), &view.records);
    if unmatched.is_empty() {
        return Ok(());
    }
    let message = format!("{unmatched:?} exist, but are not in the state and have no unresolved record");
    Err(Violation::new(Invariant::ObjectsAccountedFor, message))
}

/// Returns a live object that was tracked in `before` and no longer is.
pub fn find_forgotten<'a>(objects: &Objects, before: &'a StateView) -> Option<&'a String> {
    before.objects.keys().find(|id| objects.get(*id).is_some_and(|object| !object.is_tracked()))
}
