//! Reads and rewrites a state as plain JSON, without terrane's own decoder.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::configuration::{Configuration, Instance};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredObject {
    pub instance: Instance,
    pub label: String,
    pub is_deposed: bool,
    pub is_tainted: bool,
}

/// An unresolved create.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub address: String,
    pub id: Option<String>,
    pub name: Option<String>,
}

/// What `state pull` reports in one checkout, which includes that checkout's journal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateView {
    pub objects: BTreeMap<String, StoredObject>,
    pub records: Vec<Record>,
}

fn list_elements(array: &Json) -> impl Iterator<Item = &Json> {
    array.as_array().into_iter().flatten()
}

fn get_text(value: &Json) -> Option<String> {
    value.as_str().map(String::from)
}

impl StateView {
    pub fn parse(text: &str) -> Option<StateView> {
        let mut view = StateView::default();
        if text.trim().is_empty() {
            return Some(view);
        }
        let state: Json = serde_json::from_str(text).ok()?;
        for resource in list_elements(&state["resources"]) {
            if resource["mode"] != "managed" || resource["type"] != "test_object" {
                continue;
            }
            for object in list_elements(&resource["instances"]) {
                let id = get_text(&object["attributes"]["id"])?;
                let stored = StoredObject {
                    instance: Instance::parse(&id)?,
                    label: get_text(&resource["name"])?,
                    is_deposed: object["deposed"].is_string(),
                    is_tainted: object["status"] == "tainted",
                };
                view.objects.insert(id, stored);
            }
        }
        for record in list_elements(&state["unresolved"]).filter(|record| record["operation"] == "create") {
            let hints = &record["hints"];
            let address = get_text(&record["address"])?;
            view.records.push(Record { address, id: get_text(&hints["id"]), name: get_text(&hints["name"]) });
        }
        Some(view)
    }

    pub fn has_current_object(&self, instance: Instance) -> bool {
        self.objects.values().any(|stored| stored.instance == instance && !stored.is_deposed)
    }

    pub fn has_pending_move(&self, configuration: &Configuration) -> bool {
        self.objects.values().any(|stored| {
            let block = configuration.blocks.get(&stored.instance.block);
            block.is_some_and(|block| block.labels.last() != Some(&stored.label))
        })
    }
}

/// Returns `None` if `state` is empty.
pub fn drop_extra_fields(state: &[u8]) -> Option<Vec<u8>> {
    let mut state: Json = serde_json::from_slice(state).ok()?;
    state.as_object_mut()?.remove("unresolved");
    state["serial"] = (state["serial"].as_u64()? + 1).into();
    for resource in state["resources"].as_array_mut()? {
        for object in resource["instances"].as_array_mut()? {
            object.as_object_mut()?.retain(|key, _| key != "captures" && key != "pending_triggers");
        }
    }
    serde_json::to_vec(&state).ok()
}
