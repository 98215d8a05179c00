//! The steps that a seed consists of.

use super::configuration::{BlockId, Edit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Local,
    Http,
}

/// A fault in one create, update or delete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteFault {
    /// The provider returns an error and changes nothing.
    ProviderError,
    /// The provider performs the operation, and returns an error with the object if it is a create.
    PartialCreate,
    /// The provider performs the operation and closes the connection.
    ProviderCrash,
    KillBefore,
    KillAfter,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Affects the write with this index among those of the command.
    Write(usize, WriteFault),
    /// The data sources that read managed objects fail with "Access denied".
    DenyLookups,
    /// The HTTP backend rejects every state.
    RejectStateWrites,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Apply,
    Destroy,
    DestroyTarget(BlockId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Approval {
    ApproveAll,
    /// Approves this many rounds, and declines the next.
    DeclineAfter(usize),
    /// Saves a plan, shows it with this flag, and applies it.
    SavedPlan(&'static str),
}

#[derive(Clone, Debug)]
pub struct Import {
    pub address: String,
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub mode: Mode,
    pub approval: Approval,
    pub fault: Option<Fault>,
    /// An `import` block that the configuration has for this run only.
    pub import: Option<Import>,
}

impl Run {
    pub fn new(mode: Mode) -> Run {
        Run { mode, approval: Approval::ApproveAll, fault: None, import: None }
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Edit(Edit),
    Run(Run),
    /// Deletes the object with this id without terrane.
    DeleteExternally(String),
    ImportCommand(Import),
    /// Runs `import` with an index that the block's `count` does not declare.
    ImportUndeclared(Import),
    /// Dismisses the unresolved records of an address.
    Dismiss(String),
    SwitchCheckout,
    ForceUnlock,
    /// Deletes an `errored.tfstate` that conflicts with the stored state.
    DiscardErroredState,
    Migrate(Backend),
    /// Rewrites the stored state as Terraform would, without the fields that only terrane knows.
    DropExtraFields,
    ShowState,
}
