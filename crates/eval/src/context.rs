//! What all the expressions of one phase share.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use terrane_value::{Str, Type, Value, msgpack};

use crate::Function;
use crate::repeats::Repeats;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Validate,
    Plan,
    /// The only phase in which impure functions have a result.
    Apply,
}

/// The built-in functions, by their names without `core::`.
#[derive(Clone, Copy)]
pub struct FunctionTable {
    pub lookup: fn(&str) -> Option<&'static Function>,
    /// For suggestions.
    pub names: fn() -> Vec<&'static str>,
}

/// A digest of each call that read files, with a digest of its result. A plan keeps these for its apply.
pub type FileResults = BTreeMap<String, String>;

type Cache = FxHashMap<TypeId, FxHashMap<Str, Rc<dyn Any>>>;

/// The default context allows no function calls.
#[derive(Default)]
pub struct Context {
    pub functions: Option<FunctionTable>,
    pub phase: Phase,
    /// In RFC 3339 form. Without one, `plantimestamp()` is unknown.
    pub plan_timestamp: Option<Str>,
    /// Relative paths start here. Empty for the process's working directory.
    pub base_dir: PathBuf,
    file_results: RefCell<FileResults>,
    records_files: Cell<bool>,
    cache: RefCell<Cache>,
    pub(crate) repeats: Repeats,
}

impl Context {
    pub fn new(functions: FunctionTable, phase: Phase) -> Context {
        Context {
            functions: Some(functions),
            phase,
            records_files: (phase == Phase::Plan).into(),
            ..Context::default()
        }
    }

    pub fn without_functions() -> Context {
        Context::default()
    }

    pub fn with_plan_timestamp(self, timestamp: impl Into<Str>) -> Context {
        Context { plan_timestamp: Some(timestamp.into()), ..self }
    }

    pub fn with_base_dir(self, base_dir: impl Into<PathBuf>) -> Context {
        Context { base_dir: base_dir.into(), ..self }
    }

    /// What was recorded earlier. In an apply, it is an error for one of those calls to give another result.
    pub fn add_file_results(&self, recorded: FileResults) {
        self.file_results.borrow_mut().extend(recorded);
    }

    /// What the file functions have returned while they were recorded.
    pub fn take_file_results(&self) -> FileResults {
        self.file_results.take()
    }

    /// Runs `evaluate`, with what it reads from files going into [`Context::take_file_results`] or not.
    pub fn recording_files<T>(&self, records: bool, evaluate: impl FnOnce() -> T) -> T {
        let recorded = self.records_files.replace(records);
        let result = evaluate();
        self.records_files.set(recorded);
        result
    }

    /// The `T` that was made for `key`, such as a compiled regular expression. Failures are not kept.
    pub fn cached<T: Any, E>(&self, key: &str, make: impl FnOnce() -> Result<T, E>) -> Result<Rc<T>, E> {
        let found = self.cache.borrow().get(&TypeId::of::<T>()).and_then(|entries| entries.get(key).cloned());
        if let Some(found) = found.and_then(|any| any.downcast().ok()) {
            return Ok(found);
        }
        let made = Rc::new(make()?);
        self.cache.borrow_mut().entry(TypeId::of::<T>()).or_default().insert(key.into(), made.clone());
        Ok(made)
    }

    /// Records a file function's result while planning. While applying, tells whether it is still what was planned.
    pub(crate) fn agrees_with_plan(&self, function: &str, args: &[Value], result: &Value) -> bool {
        let records = self.records_files.get();
        if !(records || self.phase == Phase::Apply)
            || !result.is_wholly_known()
            || !args.iter().all(Value::is_wholly_known)
        {
            return true;
        }
        let (call, outcome) = (digest(function, args), digest("", std::slice::from_ref(result)));
        let mut results = self.file_results.borrow_mut();
        if records {
            results.insert(call, outcome);
            return true;
        }
        results.get(&call).is_none_or(|planned| *planned == outcome)
    }
}

fn digest(name: &str, values: &[Value]) -> String {
    let mut bytes = name.as_bytes().to_vec();
    for value in values {
        // A value always fits its own type.
        let _ = msgpack::encode(value, &Type::Dynamic, &mut bytes);
    }
    hex::encode(&Sha256::digest(bytes)[..16])
}
