//! Whole commands, on configurations that need only the built-in provider or the test provider.

mod backends;
mod cloud;
mod crashes;
mod dead_ends;
mod deferred_guards;
mod directory;
mod faults;
mod fmt;
mod imports;
mod inspection;
mod lifecycle;
mod logs;
mod misbehaving_providers;
mod model;
mod random_changes;
mod released_formats;
mod reports;
mod runs;
mod secrets;
mod states;
mod suites;
mod triggers;
mod unresolved;
mod why;
