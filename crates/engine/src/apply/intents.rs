//! Records an operation in the journal before a provider is asked for it.

use std::collections::BTreeMap;

use terrane_diagnostics::Diagnostic;
use terrane_plan::ResourceChange;
use terrane_state::{Intent, IntentId, Operation, is_identifying_attribute};
use terrane_value::{Str, Value};

use super::Applier;
use crate::context::{NodeError, NodeResult};

/// Lower-case fragments of the errors with which Go's standard library, the plugin SDKs and HTTP gateways report a
/// request that got no response. The protocol has no error codes.
const NO_RESPONSE_MESSAGES: [&str; 11] = [
    "deadline exceeded",
    "context canceled",
    "timed out",
    "timeout while waiting",
    "timeout exceeded",
    "timeout awaiting",
    "i/o timeout",
    "gateway timeout",
    "connection reset",
    "unexpected eof",
    "\": eof",
];

/// Whether a provider's error leaves open that the remote API carried out the request.
pub(super) fn is_outcome_unknown(diagnostic: &Diagnostic) -> bool {
    let text = format!("{}\n{}", diagnostic.summary, diagnostic.detail).to_lowercase();
    diagnostic.is_error() && NO_RESPONSE_MESSAGES.iter().any(|message| text.contains(message))
}

fn collect_hints(value: &Value) -> BTreeMap<Str, Str> {
    let members = value.as_dict().into_iter().flat_map(|dict| dict.iter());
    members
        .filter(|(name, value)| is_identifying_attribute(name) && value.marks().is_empty())
        .filter_map(|(name, value)| Some((name.clone(), value.as_str().filter(|text| !text.is_empty())?.into())))
        .collect()
}

impl Applier<'_> {
    pub(super) fn record_intent(
        &self,
        change: &ResourceChange,
        operation: Operation,
        value: &Value,
    ) -> NodeResult<IntentId> {
        self.context.ensure_running()?;
        if self.has_sink_failed.get() {
            return Err(NodeError::already_reported());
        }
        let intent = Intent {
            provider: Some((change.provider.clone(), change.provider_key.clone())),
            hints: collect_hints(value),
            ..Intent::new(change.addr.clone(), operation)
        };
        self.sink.record_intent(intent).map_err(|error| self.sink_failed(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_without_a_response_leaves_the_outcome_unknown() {
        for (detail, expected) in [
            ("operation error EC2: RunInstances, context deadline exceeded", true),
            ("timeout while waiting for state to become 'available'", true),
            ("Post \"https://api.example.com/v1\": EOF", true),
            ("504 Gateway Timeout", true),
            ("BucketAlreadyExists", false),
            ("timeout must be at most 900", false),
        ] {
            assert_eq!(is_outcome_unknown(&Diagnostic::error("creating object").detail(detail)), expected, "{detail}");
        }
        assert!(!is_outcome_unknown(&Diagnostic::warning("The first attempt timed out")));
    }
}
