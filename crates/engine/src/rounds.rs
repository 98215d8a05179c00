//! What one round of an apply hands to the next.

use rustc_hash::FxHashSet;
use terrane_addr::{AbsInstance, ConfigResource};
use terrane_diagnostics::Diagnostics;
use terrane_plan::Totals;

pub struct Outcome {
    pub totals: Totals,
    pub diagnostics: Diagnostics,
    /// Set if work remains: the plan deferred something, or a value changed during apply.
    pub next_round: Option<NextRound>,
}

#[derive(Clone, Default)]
pub struct NextRound {
    /// Instances that were created, updated or read. All that they depend on came before them, so planning them again
    /// could only repeat a `-replace` or the work of `timestamp()`.
    pub(crate) applied_instances: FxHashSet<AbsInstance>,
    /// Deferred blocks, whose objects may not have been read yet.
    pub(crate) unrefreshed: FxHashSet<ConfigResource>,
    pub(crate) timestamp: String,
    pub(crate) explanation: Diagnostics,
}

impl NextRound {
    /// Warnings that say which values changed during apply, if any did.
    pub fn explanation(&self) -> Option<&Diagnostics> {
        Some(&self.explanation).filter(|explanation| !explanation.is_empty())
    }
}
