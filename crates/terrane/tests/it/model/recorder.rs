//! Records the provider calls of one step, and injects that step's fault.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use rustix::process::{Pid, Signal, kill_process};
use terrane_test_provider::{Call, Interceptor};
use terrane_value::Value;

use super::configuration::{EXTERNAL_NAMES, Gate, Instance};
use super::step::{Fault, WriteFault};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub operation: Operation,
    pub instance: Instance,
    pub name: String,
    /// Empty for a create that was not performed.
    pub id: String,
    pub value: String,
    pub fault: Option<WriteFault>,
}

impl Write {
    pub fn is_performed(&self) -> bool {
        !matches!(self.fault, Some(WriteFault::ProviderError | WriteFault::KillBefore))
    }

    /// Whether terrane received the result of a performed operation.
    pub fn is_acknowledged(&self) -> bool {
        matches!(self.fault, None | Some(WriteFault::PartialCreate))
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Plan {
        instance: Instance,
        has_change: bool,
    },
    /// The provider reported the live object with this id as deleted, because its gate had not been read.
    HiddenRead(String),
    DeniedLookup,
    /// A round was approved, so the writes up to the next `Approval` belong to it.
    Approval,
    Write(Write),
}

#[derive(Default)]
pub struct Recording {
    pub events: Vec<Event>,
    /// The running terrane process.
    pub client: Option<Pid>,
    fault: Option<Fault>,
    /// The gate of each object that has one, by object id.
    gates: BTreeMap<String, Gate>,
    open_gates: BTreeSet<Gate>,
    write_count: usize,
}

fn get_text(object: &Value, attribute: &str) -> String {
    object.get(attribute).and_then(Value::as_str).unwrap_or_default().into()
}

impl Recording {
    pub fn new(fault: Option<Fault>, gates: BTreeMap<String, Gate>) -> Recording {
        Recording { fault, gates, ..Recording::default() }
    }

    pub fn kill_client(&self) {
        if let Some(pid) = self.client {
            kill_process(pid, Signal::KILL).unwrap();
        }
    }

    fn intercept_read(&mut self, id: String) -> Option<&'static str> {
        if self.gates.get(&id).is_some_and(|gate| !self.open_gates.contains(gate)) {
            self.events.push(Event::HiddenRead(id));
            return Some("not_found");
        }
        self.open_gates.insert(Gate::Resource(Instance::parse(&id)?.block));
        None
    }

    fn intercept_lookup(&mut self, name: &str) -> Option<&'static str> {
        if name == EXTERNAL_NAMES[1] {
            self.open_gates.insert(Gate::DataSource);
        }
        if self.fault != Some(Fault::DenyLookups) || EXTERNAL_NAMES.contains(&name) {
            return None;
        }
        self.events.push(Event::DeniedLookup);
        Some("deny_lookup")
    }

    fn intercept_write(&mut self, operation: Operation, object: &Value) -> Option<&'static str> {
        let fault = match self.fault {
            Some(Fault::Write(_, WriteFault::PartialCreate)) if operation != Operation::Create => None,
            Some(Fault::Write(index, fault)) if index == self.write_count => Some(fault),
            _ => None,
        };
        self.write_count += 1;
        let name = get_text(object, "name");
        let instance = Instance::parse(&name)?;
        let (id, value) = (get_text(object, "id"), get_text(object, "value"));
        self.events.push(Event::Write(Write { operation, instance, name, id, value, fault }));
        if fault == Some(WriteFault::KillBefore) {
            self.kill_client();
        }
        match fault? {
            WriteFault::ProviderError | WriteFault::KillBefore => Some(match operation {
                Operation::Create => "fail_create",
                Operation::Update => "fail_update",
                Operation::Delete => "fail_delete",
            }),
            WriteFault::PartialCreate => Some("partial_create"),
            WriteFault::ProviderCrash => Some("die"),
            WriteFault::KillAfter => None,
        }
    }
}

#[derive(Default)]
pub struct Recorder(Mutex<Recording>);

impl Recorder {
    pub fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap()
    }
}

impl Interceptor for Recorder {
    fn select_fault(&self, call: Call<'_>) -> Option<&'static str> {
        let mut recording = self.lock();
        let object = if call.proposed.is_null() { call.prior } else { call.proposed };
        match call.verb {
            "read" => recording.intercept_read(get_text(object, "id")),
            "lookup" => recording.intercept_lookup(&get_text(object, "name")),
            "create" => recording.intercept_write(Operation::Create, object),
            "update" => recording.intercept_write(Operation::Update, object),
            "delete" => recording.intercept_write(Operation::Delete, object),
            _ => {
                let instance = Instance::parse(&get_text(object, "name"))?;
                recording.events.push(Event::Plan { instance, has_change: !object.same_as(call.prior) });
                None
            }
        }
    }

    fn observe_write(&self, result: &Value) {
        let mut recording = self.lock();
        // The provider handles one call at a time, so the last event is this write.
        let Some(Event::Write(write)) = recording.events.last_mut() else { return };
        if write.operation == Operation::Create {
            write.id = get_text(result, "id");
        }
        if write.fault == Some(WriteFault::KillAfter) {
            recording.kill_client();
        }
    }
}
