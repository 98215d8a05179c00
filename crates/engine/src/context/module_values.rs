//! One instance of a module, with the values that have been computed in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use terrane_addr::{AbsInstance, Key, ModuleInstance, ResourceName};
use terrane_config::{ModuleCall, ModuleId, Repetition};
use terrane_diagnostics::Diagnostic;
use terrane_value::{Type, Value};

use super::{Expansion, RepetitionData};
use crate::graph::NodeKind;

pub struct ModuleValues {
    pub addr: ModuleInstance,
    pub module: ModuleId,
    pub parent: Weak<ModuleValues>,
    /// `count.index` or `each`, for the arguments of its call.
    pub each: RepetitionData,
    /// An error stands for a value that failed, and that only provisioners use.
    values: RefCell<FxHashMap<NodeKind, Result<Value, Diagnostic>>>,
    resources: RefCell<FxHashMap<usize, Instances>>,
    calls: RefCell<FxHashMap<ModuleId, Children>>,
}

#[derive(Default)]
struct Instances {
    expansion: Option<Rc<Expansion>>,
    values: BTreeMap<Key, Value>,
    whole: Option<Value>,
}

#[derive(Default)]
struct Children {
    frames: BTreeMap<Key, Rc<ModuleValues>>,
    whole: Option<Value>,
}

impl ModuleValues {
    pub fn new(
        addr: ModuleInstance,
        module: ModuleId,
        parent: Weak<ModuleValues>,
        each: RepetitionData,
    ) -> Rc<ModuleValues> {
        let (values, resources, calls) = Default::default();
        Rc::new(ModuleValues { addr, module, parent, each, values, resources, calls })
    }

    pub fn new_child(
        parent: &Rc<ModuleValues>,
        call: &ModuleCall,
        module: ModuleId,
        each: RepetitionData,
    ) -> Rc<ModuleValues> {
        ModuleValues::new(parent.addr.child(call.name.clone(), each.key.clone()), module, Rc::downgrade(parent), each)
    }

    pub fn instance_addr(&self, resource: &ResourceName, key: &Key) -> AbsInstance {
        AbsInstance { module: self.addr.clone(), resource: resource.clone(), key: key.clone() }
    }

    pub fn set(&self, kind: NodeKind, value: Result<Value, Diagnostic>) {
        self.values.borrow_mut().insert(kind, value);
    }

    /// Unknown if that node was not evaluated.
    pub fn get(&self, kind: NodeKind) -> Result<Value, Diagnostic> {
        self.values.borrow().get(&kind).cloned().unwrap_or_else(|| Ok(Value::dynamic()))
    }

    /// `None` if the node has not run, or has failed.
    pub fn computed(&self, kind: NodeKind) -> Option<Value> {
        self.values.borrow().get(&kind)?.clone().ok()
    }

    pub fn set_expansion(&self, resource: usize, expansion: Rc<Expansion>) {
        self.resources.borrow_mut().entry(resource).or_default().expansion = Some(expansion);
    }

    pub fn expansion(&self, resource: usize) -> Option<Rc<Expansion>> {
        self.resources.borrow().get(&resource)?.expansion.clone()
    }

    pub fn set_instance(&self, resource: usize, key: Key, value: Value) {
        let mut resources = self.resources.borrow_mut();
        let instances = resources.entry(resource).or_default();
        instances.values.insert(key, value);
        instances.whole = None;
    }

    /// Only a reference with a literal key sees the instance.
    pub fn set_instance_of_unknown_resource(&self, resource: usize, key: Key, value: Value) {
        self.set_instance(resource, key, value);
        self.resources.borrow_mut().entry(resource).or_default().whole = Some(Value::dynamic());
    }

    /// Makes the resource's value unknown.
    pub fn clear_resource(&self, resource: usize) {
        self.resources.borrow_mut().remove(&resource);
    }

    pub fn instance(&self, resource: usize, key: &Key) -> Option<Value> {
        self.resources.borrow().get(&resource)?.values.get(key).cloned()
    }

    pub fn keys(&self, resource: usize) -> Vec<Key> {
        self.resources
            .borrow()
            .get(&resource)
            .map_or_else(Vec::new, |instances| instances.values.keys().cloned().collect())
    }

    /// What the resource's name stands for, built once for all that use it.
    pub fn resource(&self, resource: usize, repetition: &Repetition) -> Value {
        let mut resources = self.resources.borrow_mut();
        let Some(Instances { expansion, values, whole }) = resources.get_mut(&resource) else {
            return Value::dynamic();
        };
        if values.is_empty() && expansion.as_ref().is_none_or(|expansion| expansion.len() > 0) {
            return Value::dynamic();
        }
        let is_disabled = matches!(expansion.as_deref(), Some(Expansion::Disabled));
        let build = || gather(repetition, is_disabled, values.iter().map(|(key, value)| (key, value.clone())));
        whole.get_or_insert_with(build).clone()
    }

    pub fn set_children(&self, module: ModuleId, frames: &[Rc<ModuleValues>]) {
        let frames = frames.iter().map(|frame| (frame.each.key.clone(), frame.clone())).collect();
        self.calls.borrow_mut().insert(module, Children { frames, whole: None });
    }

    /// `None` if the call has not been expanded.
    pub fn child(&self, module: ModuleId, key: &Key) -> Option<Option<Rc<ModuleValues>>> {
        Some(self.calls.borrow().get(&module)?.frames.get(key).cloned())
    }

    /// What a call's name stands for. It is kept only if the caller has waited for every output.
    pub fn call(
        &self,
        module: ModuleId,
        repetition: &Repetition,
        is_final: bool,
        outputs: impl Fn(&ModuleValues) -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        let mut calls = self.calls.borrow_mut();
        let Some(Children { frames, whole }) = calls.get_mut(&module) else { return Ok(Value::dynamic()) };
        if let Some(whole) = whole {
            return Ok(whole.clone());
        }
        let values = frames.iter().map(|(key, frame)| Ok((key, outputs(frame)?)));
        let value = gather(repetition, frames.is_empty(), values.collect::<Result<Vec<_>, Diagnostic>>()?.into_iter());
        *whole = is_final.then(|| value.clone());
        Ok(value)
    }
}

/// One object, a tuple by index or an object by key. An instance that `-target` left out is unknown.
fn gather<'k>(repetition: &Repetition, is_disabled: bool, mut values: impl Iterator<Item = (&'k Key, Value)>) -> Value {
    match repetition {
        Repetition::Enabled(_) if is_disabled => Value::null(Type::Dynamic),
        Repetition::Single | Repetition::Enabled(_) => values.next().map_or_else(Value::dynamic, |(_, value)| value),
        Repetition::Count(_) => {
            let mut elements = Vec::new();
            for (key, value) in values {
                if let Key::Int(index @ 0..=super::expansion::MAX_INSTANCES) = *key {
                    elements.resize(index as usize, Value::dynamic());
                    elements.push(value);
                }
            }
            Value::tuple(elements)
        }
        Repetition::ForEach(_) => Value::object(values.filter_map(|(key, value)| match key {
            Key::Str(name) => Some((name.clone(), value)),
            _ => None,
        })),
    }
}
