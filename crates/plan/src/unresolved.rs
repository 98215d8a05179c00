//! How the imports of a plan affect the unresolved records of its prior state.

use terrane_addr::AbsInstance;
use terrane_state::Intent;

use crate::Plan;

impl Plan {
    pub fn list_imported_addresses(&self) -> Vec<AbsInstance> {
        self.changes.iter().filter(|change| change.importing.is_some()).map(|change| change.addr.clone()).collect()
    }

    /// The records of `prior_state` that no import of this plan resolves.
    pub fn list_unresolved(&self) -> Vec<Intent> {
        if self.prior_state.unresolved.is_empty() {
            return Vec::new();
        }
        self.prior_state.exclude_imported(&self.prior_state.unresolved, &self.list_imported_addresses())
    }
}
