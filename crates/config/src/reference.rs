//! Works out what the start of a traversal refers to.

use terrane_addr::{Key, Mode, ResourceName};
use terrane_diagnostics::{Diagnostic, Span};
use terrane_syntax::{StepKind, Traversal, TraversalStep};
use terrane_value::Str;

/// What the start of a traversal refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub referent: Referent,
    /// How many of the traversal's steps name the referent. Instance keys and output names are not among them.
    pub steps: usize,
    /// Covers the root and those steps.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Variable(Str),
    Local(Str),
    /// With the literal instance key that follows, if one does.
    Resource(ResourceName, Key),
    /// With the literal instance key and the attribute name that follow, if they do.
    Module {
        call: Str,
        key: Key,
        output: Option<Str>,
    },
    /// The name after `count.`, `each.`, `path.`, and `terraform.` or `tofu.`, which the engine checks.
    Count(Str),
    Each(Str),
    Path(Str),
    Terraform(Str),
    SelfObject,
}

impl Reference {
    pub fn parse(traversal: &Traversal) -> Result<Reference, Diagnostic> {
        let named = |referent: fn(Str) -> Referent| Ok((referent(name_at(traversal, 0)?), 1));
        let (referent, steps) = match traversal.root.as_str() {
            "var" => named(Referent::Variable),
            "local" => named(Referent::Local),
            "count" => named(Referent::Count),
            "each" => named(Referent::Each),
            "path" => named(Referent::Path),
            "terraform" | "tofu" => named(Referent::Terraform),
            "self" => Ok((Referent::SelfObject, 0)),
            "module" => module(traversal),
            "data" => resource(traversal, Mode::Data, 2),
            "ephemeral" => resource(traversal, Mode::Ephemeral, 2),
            "resource" => resource(traversal, Mode::Managed, 2),
            "list" if crate::sources::is_query_file(&traversal.span.source.get().name) => {
                resource(traversal, Mode::List, 2)
            }
            "action" => Err(invalid(traversal.span, "An action has no value to refer to.".to_owned())),
            root @ ("template" | "lazy" | "arg") => Err(Diagnostic::error("Reserved symbol name")
                .at(traversal.span)
                .detail(format!("\"{root}\" is reserved. For a resource of that type, write resource.{root}.NAME."))),
            _ => resource(traversal, Mode::Managed, 1),
        }?;
        let span = traversal.steps[..steps].iter().fold(traversal.root_span, |span, step| span.to(step.span));
        Ok(Reference { referent, steps, span })
    }
}

fn invalid(span: Span, detail: String) -> Diagnostic {
    Diagnostic::error("Invalid reference").at(span).detail(detail)
}

fn name_at(traversal: &Traversal, index: usize) -> Result<Str, Diagnostic> {
    let span = match traversal.steps.get(index) {
        Some(TraversalStep { kind: StepKind::Attr(name), .. }) => return Ok(name.clone()),
        Some(step) => step.span,
        None => traversal.span,
    };
    let root = &traversal.root;
    Err(match root.as_str() {
        "data" | "ephemeral" | "list" | "resource" => {
            invalid(span, format!("This reference is written {root}.TYPE.NAME."))
        }
        "var" | "local" | "count" | "each" | "path" | "terraform" | "tofu" | "module" => {
            invalid(span, format!("\"{root}\" is not a value itself. Follow it with a dot and a name."))
        }
        _ => invalid(span, format!("\"{root}\" reads as a resource type, which needs a dot and a name after it."))
            .help(format!("For text, write \"{root}\" in quotes. For a variable, write var.{root}.")),
    })
}

fn key_at(traversal: &Traversal, index: usize) -> Result<Key, Diagnostic> {
    let Some(TraversalStep { kind: StepKind::Index(key), span }) = traversal.steps.get(index) else {
        return Ok(Key::None);
    };
    Key::from_value(key).ok_or_else(|| {
        Diagnostic::error("Invalid index key").at(*span).detail("An instance key is a string or a whole number.")
    })
}

fn resource(traversal: &Traversal, mode: Mode, steps: usize) -> Result<(Referent, usize), Diagnostic> {
    let type_name = if steps == 1 { traversal.root.clone() } else { name_at(traversal, 0)? };
    let name = ResourceName { mode, type_name, name: name_at(traversal, steps - 1)? };
    Ok((Referent::Resource(name, key_at(traversal, steps)?), steps))
}

fn module(traversal: &Traversal) -> Result<(Referent, usize), Diagnostic> {
    let (call, key) = (name_at(traversal, 0)?, key_at(traversal, 1)?);
    let output = match traversal.steps.get(if key.is_none() { 1 } else { 2 }) {
        Some(TraversalStep { kind: StepKind::Attr(name), .. }) => Some(name.clone()),
        _ => None,
    };
    Ok((Referent::Module { call, key, output }, 1))
}
