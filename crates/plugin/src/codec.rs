//! Converts values, paths and diagnostics to and from their protocol messages.

use std::time::{Duration, UNIX_EPOCH};

use terrane_diagnostics::{Diagnostic, Severity};
use terrane_provider::{DeferReason, Lease, ProviderDiagnostic, RawState};
use terrane_value::{Path, PathError, Step, Type, Value, json, msgpack};

use crate::wire;

pub fn encode(value: &Value, ty: &Type) -> Result<wire::DynamicValue, PathError> {
    let mut bytes = Vec::with_capacity(256);
    msgpack::encode(value, ty, &mut bytes)?;
    Ok(wire::DynamicValue { msgpack: bytes.into(), json: Default::default() })
}

/// An absent value is null.
pub fn decode(value: Option<wire::DynamicValue>, ty: &Type) -> Result<Value, PathError> {
    match value {
        Some(value) if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty),
        Some(value) if !value.json.is_empty() => json::decode(&value.json, ty),
        _ => Ok(Value::null(ty.clone())),
    }
}

pub fn encode_raw_state(state: RawState<'_>) -> Option<wire::RawState> {
    Some(match state {
        RawState::Json(json) => wire::RawState { json: json.into(), ..Default::default() },
        RawState::Flat(flatmap) => wire::RawState { flatmap: flatmap.clone(), ..Default::default() },
    })
}

pub fn decode_path(path: wire::AttributePath) -> Path {
    let step = |step: wire::PathStep| {
        let index = step.key.map(Value::string).or(step.index.map(Value::int));
        step.attribute.map(|name| Step::Attr(name.into())).or(index.map(Step::Index))
    };
    Path(path.steps.into_iter().map_while(step).collect())
}

pub fn decode_diagnostic(message: wire::Diagnostic) -> ProviderDiagnostic {
    let severity = if message.severity == wire::SEVERITY_WARNING { Severity::Warning } else { Severity::Error };
    ProviderDiagnostic {
        diagnostic: Diagnostic::new(severity, message.summary).detail(message.detail),
        path: message.attribute.map(decode_path).filter(|path| !path.0.is_empty()),
    }
}

pub fn decode_defer_reason(deferred: wire::Deferred) -> DeferReason {
    match deferred.reason {
        1 => DeferReason::ResourceConfigUnknown,
        2 => DeferReason::ProviderConfigUnknown,
        3 => DeferReason::AbsentPrerequisite,
        _ => DeferReason::Unknown,
    }
}

/// A time before 1970 is Go's zero time, which means never.
pub fn decode_lease(private: Vec<u8>, renew_at: Option<wire::Timestamp>) -> Lease {
    let renew_at = renew_at.and_then(|at| {
        UNIX_EPOCH.checked_add(Duration::new(at.seconds.try_into().ok()?, at.nanos.clamp(0, 999_999_999) as u32))
    });
    Lease { private, renew_at }
}
