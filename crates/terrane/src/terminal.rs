//! Detects that a child process is prompting on the controlling terminal, and restores the terminal's settings.

use std::sync::OnceLock;

use terrane_sys::terminal::{TerminalSettings, may_descendant_be_prompting};

static SAVED_SETTINGS: OnceLock<Option<TerminalSettings>> = OnceLock::new();

/// Call this before a child process can change the settings. Later calls do nothing.
pub fn save_settings() {
    SAVED_SETTINGS.get_or_init(TerminalSettings::capture);
}

/// A child that is killed at a password prompt leaves echo off.
pub fn restore_settings() {
    if let Some(settings) = get_saved_settings() {
        settings.restore();
    }
}

pub fn is_prompt_active() -> bool {
    // The input mode also reveals a prompt from a process that is not a descendant, such as GnuPG's pinentry.
    get_saved_settings().is_some_and(TerminalSettings::is_input_mode_changed) || may_descendant_be_prompting()
}

fn get_saved_settings() -> Option<&'static TerminalSettings> {
    SAVED_SETTINGS.get()?.as_ref()
}
