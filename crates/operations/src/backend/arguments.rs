//! Reads a backend's arguments from its block and from `-backend-config`.

use terrane_config::{BoundBody, Config, Early, parse_by_name};
use terrane_diagnostics::{Diagnostic, Diagnostics, did_you_mean, secrets};
use terrane_eval::{Context, EmptyScope, Evaluator};
use terrane_schema::Block;
use terrane_syntax::Body;
use terrane_value::{Path, Step, Str, Value, convert};

use super::Backend;
use crate::static_eval::evaluate_text;
use crate::{Assignment, Environment, Result, RootModule, map_to_diagnostic};

/// Requires nothing, because `-backend-config` and the environment may give the rest.
pub fn get_schema(kind: &str) -> Result<Block, Diagnostic> {
    let mut schema = terrane_backend::schema(kind).ok_or_else(|| terrane_backend::unsupported(kind))?;
    for attribute in schema.attributes.values_mut() {
        (attribute.required, attribute.optional) = (false, true);
    }
    Ok(schema)
}

/// Evaluates the `backend` block, without `-backend-config`.
pub fn evaluate_block(root: &RootModule, config: &Config, variables: &[Assignment]) -> Result<Option<Backend>> {
    let Some(block) = &config.root().module.backend else { return Ok(None) };
    let schema = get_schema(&block.kind).map_err(|error| error.at(block.span))?;
    let value = root.with_static_inputs(variables, |inputs| {
        let early = Early::new(config, inputs, "Variables not allowed");
        evaluate(&block.body, &schema, Evaluator::new(inputs.context, &early.scope(0)))
    })??;
    if !value.is_wholly_known() || !value.deep_marks().is_empty() {
        let detail = "These arguments are stored as plain text, so none can be sensitive or unknown until apply.";
        return Err(Diagnostic::error("Invalid backend configuration").at(block.span).detail(detail).into());
    }
    Ok(Some(Backend { kind: block.kind.to_string(), config: value }))
}

fn evaluate(body: &Body, schema: &Block, mut evaluator: Evaluator<'_>) -> Result<Value> {
    let bound = BoundBody::bind(body, schema, &mut evaluator.diagnostics);
    let value = bound.evaluate(schema, &mut evaluator);
    if evaluator.diagnostics.has_errors() { Err(evaluator.diagnostics) } else { Ok(value) }
}

/// Each of `overrides` is `name=value` or the name of a file, and later ones take precedence.
pub fn apply_overrides(environment: &Environment, mut backend: Backend, overrides: &[String]) -> Result<Backend> {
    let schema = get_schema(&backend.kind)?;
    for text in overrides.iter().filter(|text| !text.is_empty()) {
        let settings = match text.split_once('=') {
            Some((name, value)) => vec![(name.into(), parse_override_value(&backend.kind, &schema, name, value)?)],
            None => read_override_file(environment, &schema, text)?,
        };
        for (name, value) in settings {
            backend.config = backend.config.replace_at(&Path(vec![Step::Attr(name)]), value);
        }
    }
    Ok(backend)
}

pub fn build_unknown_argument_error(kind: &str, schema: &Block, name: &str) -> Diagnostic {
    Diagnostic::error("Invalid backend configuration argument")
        .detail(format!("The \"{kind}\" backend has no argument named \"{name}\"."))
        .maybe_help(did_you_mean(name, schema.attributes.keys().map(Str::as_str)))
}

fn parse_override_value(kind: &str, schema: &Block, name: &str, text: &str) -> Result<Value> {
    let attribute = schema.attributes.get(name).ok_or_else(|| build_unknown_argument_error(kind, schema, name))?;
    if attribute.sensitive {
        secrets::register(text);
    }
    let value = if attribute.ty.is_primitive() {
        Value::string(text)
    } else {
        evaluate_text(format!("<-backend-config={name}>"), text)?
    };
    convert(&value, &attribute.ty).map_err(|error| {
        let detail = format!("-backend-config gives \"{name}\" a value that it cannot take: {error}.");
        Diagnostic::error("Invalid backend configuration value").detail(detail).into()
    })
}

fn read_override_file(environment: &Environment, schema: &Block, path: &str) -> Result<Vec<(Str, Value)>, Diagnostics> {
    let bytes = fs_err::read(environment.resolve_path(path)).map_err(map_to_diagnostic("Failed to read file"))?;
    let (body, diagnostics) = parse_by_name(terrane_syntax::add_source(path, &bytes)?);
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    let value = evaluate(&body, schema, Evaluator::new(&Context::without_functions(), &EmptyScope))?;
    Ok(body.items.iter().filter_map(|item| Some((item.name().clone(), value.get(item.name())?.clone()))).collect())
}
