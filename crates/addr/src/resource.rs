//! Resource addresses, from a name in one module down to a single instance.

use std::fmt;

use serde::{Deserialize, Serialize};
use terrane_value::Str;

use crate::{Key, ModuleInstance, ModulePath};

/// Declared in the order of the peers' listings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    Data,
    Ephemeral,
    Managed,
    /// An `action` block, which is declared and addressed like a resource but is never in a state.
    Action,
    /// A `list` block of a query, likewise.
    List,
}

impl Mode {
    /// The word in state files and JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Mode::Data => "data",
            Mode::Ephemeral => "ephemeral",
            Mode::Managed => "managed",
            Mode::Action => "action",
            Mode::List => "list",
        }
    }

    /// The word in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Mode::Data => "data source",
            Mode::Ephemeral => "ephemeral resource",
            Mode::Managed => "resource",
            Mode::Action => "action",
            Mode::List => "list",
        }
    }
}

/// A resource block within its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceName {
    pub mode: Mode,
    pub type_name: Str,
    pub name: Str,
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode != Mode::Managed {
            write!(f, "{}.", self.mode.as_str())?;
        }
        write!(f, "{}.{}", self.type_name, self.name)
    }
}

/// A resource block in every instance of its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConfigResource {
    pub module: ModulePath,
    pub resource: ResourceName,
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        self.resource.fmt(f)
    }
}

/// A resource block in one instance of its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AbsResource {
    pub module: ModuleInstance,
    pub resource: ResourceName,
}

impl AbsResource {
    pub fn instance(&self, key: Key) -> AbsInstance {
        AbsInstance { module: self.module.clone(), resource: self.resource.clone(), key }
    }

    pub fn config(&self) -> ConfigResource {
        ConfigResource { module: self.module.path(), resource: self.resource.clone() }
    }
}

impl fmt::Display for AbsResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        self.resource.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AbsInstance {
    pub module: ModuleInstance,
    pub resource: ResourceName,
    pub key: Key,
}

impl AbsInstance {
    pub fn whole(&self) -> AbsResource {
        AbsResource { module: self.module.clone(), resource: self.resource.clone() }
    }

    pub fn config(&self) -> ConfigResource {
        ConfigResource { module: self.module.path(), resource: self.resource.clone() }
    }
}

impl fmt::Display for AbsInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        write!(f, "{}{}", self.resource, self.key)
    }
}
