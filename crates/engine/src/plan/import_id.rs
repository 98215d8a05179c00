//! Evaluates the `id` or `identity` argument of an `import` block.

use terrane_diagnostics::Diagnostic;
use terrane_diagnostics::secrets::{Origin, lock_redactor};
use terrane_plan::Importing;
use terrane_value::{Marks, Type, Value, convert};

use super::Planner;
use crate::context::{InstanceScope, NodeResult};
use crate::dag::NodeId;

impl Planner<'_> {
    pub(super) fn import_by(
        &self,
        node: NodeId,
        scope: InstanceScope,
        block: &terrane_config::Import,
    ) -> NodeResult<Importing> {
        let identity = self.context.graph.find_import_target(node).and_then(|it| it.bound.schema.identity.as_ref());
        let (argument, expr, ty) = match (&block.id, &block.identity, identity) {
            (Some(expr), ..) => ("id", expr, Type::String),
            (_, Some(expr), Some(schema)) => {
                let members = schema.block.attributes.iter().map(|(name, a)| (name.clone(), a.ty.clone(), !a.required));
                ("identity", expr, Type::object_with_optional(members))
            }
            _ => {
                let detail =
                    format!("{} has no identity, so it can be imported only by id.", block.to.resource.type_name);
                return Err(Diagnostic::error("Invalid import identity argument").at(block.span).detail(detail).into());
            }
        };
        let invalid = |problem: String| {
            Diagnostic::error(format!("Invalid import {argument} argument"))
                .at(expr.span)
                .detail(format!("The {argument} {problem}."))
        };
        let value =
            convert(&scope.eval(expr)?, &ty).map_err(|error| invalid(format!("has the wrong type: {error}")))?;
        register_import_secrets(&value);
        match value.as_str() {
            _ if !value.is_wholly_known() => {
                Err(invalid("must be known when planning, but it depends on something yet to be applied".into()).into())
            }
            _ if value.deep_marks().contains(Marks::EPHEMERAL) => {
                Err(invalid("is kept in the plan, so it cannot be ephemeral".into()).into())
            }
            Some("") => Err(invalid("is empty".into()).into()),
            _ if value.is_null() => Err(invalid("is null".into()).into()),
            Some(id) => Ok(Importing::Id(id.to_owned())),
            None => Ok(Importing::Identity(value.unmarked_deep())),
        }
    }
}

/// `Importing` has no marks, so a sensitive id or part of an identity is hidden by its content.
fn register_import_secrets(value: &Value) {
    for path in value.marked_paths(Marks::ALL) {
        let Some(part) = value.at_path(&path).map(Value::unmarked_deep) else { continue };
        let leaves = if part.is_empty() { std::slice::from_ref(&part) } else { part.children() };
        for leaf in leaves {
            leaf.visit_unmarked_texts(&mut |text| lock_redactor().register(text, Origin::ImportId));
        }
    }
}
