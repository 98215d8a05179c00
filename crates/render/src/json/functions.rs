//! `metadata functions -json`: the signatures of the built-in functions.

use serde_json::{Map, Value as Json, json};
use terrane_eval::{Function, FunctionTable};
use terrane_value::Type;

/// These functions only return an error that names their replacement.
const REMOVED_FUNCTIONS: [&str; 2] = ["list", "map"];

pub fn function_signatures(out: &mut Vec<u8>, table: FunctionTable) {
    let names = (table.names)().into_iter().filter(|name| !REMOVED_FUNCTIONS.contains(name));
    let ordinary = names.filter_map(|name| Some((name, build_signature((table.lookup)(name)?))));
    let mut signatures = Map::new();
    for (name, signature) in ordinary.chain(list_special_forms()) {
        signatures.extend([(format!("core::{name}"), signature.clone()), (name.to_owned(), signature)]);
    }
    let document = json!({"format_version": "1.0", "function_signatures": signatures});
    out.extend(format!("{document}\n").into_bytes());
}

/// These take expressions rather than values, so the evaluator has them and the table does not.
fn list_special_forms() -> [(&'static str, Json); 3] {
    let any = |name: &str| json!({"name": name, "type": "dynamic"});
    let value = json!({"name": "value", "type": "dynamic", "is_nullable": true});
    [
        ("can", json!({"return_type": "bool", "parameters": [any("expression")]})),
        ("convert", json!({"return_type": "dynamic", "parameters": [value, any("type")]})),
        ("try", json!({"return_type": "dynamic", "variadic_parameter": any("expressions")})),
    ]
}

fn encode_type(ty: &Type) -> Json {
    serde_json::from_str(&ty.to_json()).unwrap_or_default()
}

fn build_signature(function: &Function) -> Json {
    let parameter = |index| {
        let (name, ty, nullable) = function.parameter(index)?;
        let mut parameter = json!({"name": name, "type": encode_type(&ty)});
        if nullable {
            parameter["is_nullable"] = true.into();
        }
        Some(parameter)
    };
    let mut signature = json!({"return_type": encode_type(&function.described_return_type())});
    if function.arity() > 0 {
        signature["parameters"] = (0..function.arity()).filter_map(parameter).collect();
    }
    if let Some(variadic) = parameter(function.arity()) {
        signature["variadic_parameter"] = variadic;
    }
    signature
}
