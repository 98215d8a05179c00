//! `terraform_data`: stores `input`, and is replaced when `triggers_replace` changes.

use terrane_addr::ProviderSource;
use terrane_diagnostics::Diagnostic;
use terrane_provider::{ImportBy, MoveRequest, Planned, ProviderDiagnostic, RawState, RemoteObject};
use terrane_schema::Block;
use terrane_value::{Type, Value, json};

use super::{attribute_path, get_attribute, with_attribute};

pub fn object(value: Value) -> RemoteObject {
    RemoteObject { value, private: Vec::new(), identity: None }
}

pub fn validate(config: &Value) -> Vec<ProviderDiagnostic> {
    let set = ["id", "output"].into_iter().filter(|name| !get_attribute(config, name).is_null());
    set.map(|name| Diagnostic::error(format!("\"{name}\" attribute is read-only")).into()).collect()
}

pub fn decode(state: RawState<'_>, ty: &Type) -> Result<Value, Diagnostic> {
    let unreadable = |reason: String| {
        Diagnostic::error("Failed to decode resource from state")
            .detail(format!("The object in the state cannot be read as a terraform_data: {reason}."))
    };
    match state {
        RawState::Json(text) => {
            json::decode_lenient(text.as_bytes(), ty).map_err(|error| unreadable(error.to_string()))
        }
        RawState::Flat(_) => Err(unreadable("it is in the format of Terraform 0.11".into())),
    }
}

pub fn plan(prior: &Value, proposed: Value) -> Planned {
    let changed = |name| !get_attribute(prior, name).same_as(get_attribute(&proposed, name));
    let input = get_attribute(&proposed, "input");
    let replaced = !prior.is_null() && !proposed.is_null() && changed("triggers_replace");
    let value = if prior.is_null() || replaced {
        let output = if input.is_null() { Value::null(Type::Dynamic) } else { Value::unknown(input.ty()) };
        with_attribute(&with_attribute(&proposed, "output", output), "id", Value::unknown_not_null(Type::String))
    } else if changed("input") {
        with_attribute(&proposed, "output", Value::unknown(input.ty()))
    } else {
        proposed
    };
    let requires_replace = Vec::from_iter(replaced.then(|| attribute_path("triggers_replace")));
    Planned { object: object(value), requires_replace, legacy_type_system: false, deferred: None }
}

pub fn apply(mut value: Value) -> RemoteObject {
    if !get_attribute(&value, "output").is_known() {
        value = with_attribute(&value, "output", get_attribute(&value, "input").clone());
    }
    if !get_attribute(&value, "id").is_known() {
        value = with_attribute(&value, "id", Value::string(uuid::Uuid::new_v4().to_string()));
    }
    object(value)
}

pub fn import(block: &Block, by: ImportBy<'_>) -> RemoteObject {
    let (id, identity) = match by {
        ImportBy::Id(id) => (Value::string(id), None),
        ImportBy::Identity(identity) => (get_attribute(identity, "id").unmarked(), Some(identity.unmarked_deep())),
    };
    RemoteObject { identity, ..object(with_attribute(&block.empty_value(), "id", id)) }
}

pub fn adopt_null_resource(block: &Block, from: MoveRequest<'_>) -> Result<RemoteObject, Diagnostic> {
    let null = ProviderSource::implied("null").with_host(&from.source_provider.host);
    if *from.source_provider != null || from.source_type != "null_resource" {
        return Err(Diagnostic::error("Unsupported source for move").detail(format!(
            "Only a null_resource of hashicorp/null can become a terraform_data, and this is a {} of {}.",
            from.source_type,
            from.source_provider.short()
        )));
    }
    let old = decode(from.state, &Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]))?;
    let mut value = with_attribute(&block.empty_value(), "id", get_attribute(&old, "id").clone());
    // As an object, the triggers equal the same literal written in `triggers_replace`, so nothing is replaced.
    if let Some(triggers) = get_attribute(&old, "triggers").as_dict() {
        let triggers = Value::object_with_names(triggers.names().clone(), triggers.values().to_vec());
        value = with_attribute(&value, "triggers_replace", triggers);
    }
    Ok(object(value))
}

#[cfg(test)]
mod tests {
    use terrane_addr::Mode;

    use super::*;

    fn block() -> Block {
        crate::builtin::schema().resource(Mode::Managed, "terraform_data").unwrap().block.clone()
    }

    fn created(input: &str) -> Value {
        let config = with_attribute(&block().empty_value(), "input", input.into());
        apply(plan(&Value::null(block().ty().clone()), config).object.value).value
    }

    #[test]
    fn a_new_input_updates_the_output_and_keeps_the_id() {
        let prior = created("a");
        assert_eq!(plan(&prior, prior.clone()).object.value, prior);
        let planned = plan(&prior, with_attribute(&prior, "input", Value::int(1)));
        assert_eq!(planned.requires_replace, []);
        assert_eq!(planned.object.value.get("output"), Some(&Value::unknown(Type::Number)));
        let updated = apply(planned.object.value).value;
        assert_eq!((updated.get("id"), updated.get("output")), (prior.get("id"), Some(&Value::int(1))));
    }

    #[test]
    fn a_new_trigger_replaces() {
        let prior = created("a");
        let planned = plan(&prior, with_attribute(&prior, "triggers_replace", "t".into()));
        assert_eq!(planned.requires_replace, [attribute_path("triggers_replace")]);
        assert_ne!(apply(planned.object.value).value.get("id"), prior.get("id"));
    }

    #[test]
    fn only_a_null_resource_can_be_moved_here() {
        let request = MoveRequest {
            source_provider: &ProviderSource::implied("null"),
            source_type: "null_resource",
            source_version: 0,
            state: RawState::Json(r#"{"id":"1","triggers":{"a":"b"}}"#),
            private: &[],
            identity: None,
        };
        let moved = adopt_null_resource(&block(), request).unwrap().value;
        assert_eq!(moved.get("id"), Some(&"1".into()));
        assert_eq!(moved.get("triggers_replace"), Some(&Value::object([("a".into(), "b".into())])));
        assert!(adopt_null_resource(&block(), MoveRequest { source_type: "random_id", ..request }).is_err());
    }
}
