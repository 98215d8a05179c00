//! Module addresses and instance keys.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_value::{Str, Value};

/// Tells apart the instances of a block that has `count` or `for_each`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    #[default]
    None,
    Int(i64),
    Str(Str),
}

impl Key {
    pub fn from_value(value: &Value) -> Option<Key> {
        value.as_str().map(|text| Key::Str(text.into())).or_else(|| value.as_i64().map(Key::Int))
    }

    pub fn to_value(&self) -> Option<Value> {
        match self {
            Key::None => None,
            Key::Int(index) => Some(Value::int(*index)),
            Key::Str(text) => Some(Value::string(text.clone())),
        }
    }

    pub fn is_none(&self) -> bool {
        *self == Key::None
    }
}

/// With its brackets, or nothing at all.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::None => Ok(()),
            Key::Int(index) => write!(f, "[{index}]"),
            Key::Str(text) => write!(f, "[{}]", terrane_syntax::quote(text)),
        }
    }
}

/// The names of the calls that lead to a module, without instance keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModulePath(pub Arc<[Str]>);

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str) -> ModulePath {
        ModulePath(self.0.iter().cloned().chain([name]).collect())
    }

    /// The one instance that the module has if no call on the way is repeated.
    pub fn unkeyed(&self) -> ModuleInstance {
        ModuleInstance(self.0.iter().map(|name| ModuleStep { name: name.clone(), key: Key::None }).collect())
    }

    /// Writes what comes before the name of something in this module.
    pub(crate) fn write_prefix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| write!(f, "module.{name}."))
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unkeyed().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModuleStep {
    pub name: Str,
    pub key: Key,
}

/// One instance of a module, such as `module.a[0].module.b`. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleInstance(pub Arc<[ModuleStep]>);

impl ModuleInstance {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str, key: Key) -> ModuleInstance {
        ModuleInstance(self.0.iter().cloned().chain([ModuleStep { name, key }]).collect())
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| step.name.clone()).collect())
    }

    /// Writes what comes before the name of something in this module.
    pub(crate) fn write_prefix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| write!(f, "module.{}{}.", step.name, step.key))
    }
}

/// Shallower modules come first, as in the peers' listings.
impl Ord for ModuleInstance {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.0.len().cmp(&other.0.len()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for ModuleInstance {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ModuleInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, step) in self.0.iter().enumerate() {
            write!(f, "{}module.{}{}", if i == 0 { "" } else { "." }, step.name, step.key)?;
        }
        Ok(())
    }
}
