//! Lets a test in the provider's process observe calls and inject a fault into a single call.

use terrane_value::Value;

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// `read`, `lookup`, `plan`, `create`, `update` or `delete`, as in `calls.log`.
    pub verb: &'a str,
    /// The object before the call, which is null for a create. For `lookup`, the configuration.
    pub prior: &'a Value,
    /// The requested object, which is null for a delete. Equals `prior` for `read` and `lookup`.
    pub proposed: &'a Value,
}

/// The provider sends no response while a method runs, so a method can kill the client at an exact point.
pub trait Interceptor: Send + Sync {
    /// Runs before `call`. A returned fault overrides the object's own.
    fn select_fault(&self, call: Call<'_>) -> Option<&'static str>;

    /// Runs after a create, update or delete has changed the provider's objects. `result` is null for a delete.
    fn observe_write(&self, result: &Value);
}
