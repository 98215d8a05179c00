//! Identifies the diagnostics that other code reacts to, so that no decision depends on their wording.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiagnosticCode {
    /// A traversal names an attribute, key or index that the value does not have, or the value is null.
    MissingElement,
    /// A value that only provisioners use has failed. It is an error only if one of them runs.
    ProvisionerValueFailed,
    /// An assertion of a `check` block failed, or is not known until apply.
    CheckAssertion,
    /// The state was restored from a journal or from `errored.tfstate`.
    StateRecovered,
    TestAssertionFailed,
    TestConditionUnknown,
    /// A variable that a test file declares has no value.
    TestVariableUnset,
    /// A test left a real object behind, because its provider was mocked during cleanup.
    TestObjectNotDestroyed,
}
