//! Serializes the programs that may prompt on the terminal, such as `git` and credentials helpers.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Two concurrent prompts would read each other's input. Without a controlling terminal, no lock is taken.
pub fn lock_terminal() -> Option<MutexGuard<'static, ()>> {
    static TERMINAL: Mutex<()> = Mutex::new(());
    if !terrane_sys::terminal::has_controlling_terminal() {
        return None;
    }
    Some(TERMINAL.lock().unwrap_or_else(PoisonError::into_inner))
}
