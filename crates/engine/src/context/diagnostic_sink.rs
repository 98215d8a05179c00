//! Collects the diagnostics of one phase.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;
use terrane_diagnostics::{Diagnostic, Diagnostics};

#[derive(Default)]
pub struct DiagnosticSink {
    reported: RefCell<Diagnostics>,
    seen: RefCell<FxHashSet<Diagnostic>>,
    has_errors: Cell<bool>,
}

impl DiagnosticSink {
    /// Keeps each diagnostic once, however many instances raise it.
    pub fn report(&self, diagnostics: Diagnostics) {
        for diagnostic in diagnostics {
            if self.seen.borrow_mut().insert(diagnostic.clone()) {
                self.has_errors.set(self.has_errors.get() || diagnostic.is_error());
                self.reported.borrow_mut().push(diagnostic);
            }
        }
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors.get()
    }

    /// Returns the diagnostics in the order of their first report, and empties the sink.
    pub fn take(&self) -> Diagnostics {
        self.seen.take();
        self.has_errors.set(false);
        self.reported.take()
    }
}
