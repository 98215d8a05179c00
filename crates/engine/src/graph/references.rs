//! Turns a traversal into edges, and reports references to undeclared names.

use terrane_addr::{Mode, ResourceName};
use terrane_config::{ModuleId, Reference, Referent, Repetition};
use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_schema::Block;
use terrane_syntax::{StepKind, Traversal, TraversalStep};
use terrane_value::{Path, Step, Str};

use super::{Edge, EdgeKind, Graph, NodeKind, Part};

/// Where an expression stands, which decides what it may refer to.
#[derive(Clone, Copy)]
pub struct ReferenceContext<'a> {
    pub module: ModuleId,
    pub kind: EdgeKind,
    pub has_count: bool,
    pub has_each: bool,
    /// The schema of `self`.
    pub own: Option<&'a Block>,
    /// The `check` block that it is in.
    pub check: Option<&'a Str>,
    /// In a variable's rules, variables are read before their own rules have run.
    pub in_validation: bool,
}

impl<'a> ReferenceContext<'a> {
    pub fn new(module: ModuleId) -> ReferenceContext<'a> {
        let kind = EdgeKind::Value;
        ReferenceContext {
            module,
            kind,
            has_count: false,
            has_each: false,
            own: None,
            check: None,
            in_validation: false,
        }
    }

    pub fn repeated(self, repetition: &Repetition) -> ReferenceContext<'a> {
        let (has_count, has_each) =
            (matches!(repetition, Repetition::Count(_)), matches!(repetition, Repetition::ForEach(_)));
        ReferenceContext { has_count, has_each, ..self }
    }

    pub fn with_edge_kind(self, kind: EdgeKind) -> ReferenceContext<'a> {
        ReferenceContext { kind, ..self }
    }
}

fn undeclared<'n>(kind: &str, name: &str, declared: impl IntoIterator<Item = &'n Str>) -> Diagnostic {
    Diagnostic::error(format!("Reference to undeclared {kind}"))
        .detail(format!("This module has no {kind} named \"{name}\"."))
        .maybe_help(did_you_mean(name, declared.into_iter().map(Str::as_str)))
}

fn one_of(root: &str, name: &str, allowed: &[&str]) -> Result<(), Diagnostic> {
    if allowed.contains(&name) {
        return Ok(());
    }
    Err(Diagnostic::error(format!("Invalid \"{root}\" attribute"))
        .detail(format!("\"{root}\" has no attribute \"{name}\". It has {}.", allowed.join(", "))))
}

impl Graph<'_> {
    /// Adds to `edges` what `traversal` waits for. Gives a warning if what it names is deprecated.
    pub fn link(
        &self,
        site: ReferenceContext,
        traversal: &Traversal,
        edges: &mut Vec<Edge>,
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let reference = Reference::parse(traversal)?;
        let rest = &traversal.steps[reference.steps..];
        let mut add = |module: ModuleId, kind: NodeKind, part: Part| {
            let to = self.id(module, kind);
            edges.extend(to.map(|to| Edge { to, kind: site.kind, span: Some(traversal.span), part }));
        };
        let linked = self.link_referent(site, &reference.referent, rest, &mut add);
        linked.map_err(|error| if error.span.is_some() { error } else { error.at(reference.span) }).map(|warning| {
            warning.map(|warning| if warning.span.is_some() { warning } else { warning.at(traversal.span) })
        })
    }

    fn link_referent(
        &self,
        site: ReferenceContext,
        referent: &Referent,
        rest: &[TraversalStep],
        add: &mut dyn FnMut(ModuleId, NodeKind, Part),
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let module = self.module(site.module);
        match referent {
            Referent::Variable(name) => {
                let missing = || undeclared("input variable", name, module.variables.keys());
                let (index, _, variable) = module.variables.get_full(name).ok_or_else(missing)?;
                let is_checked = !variable.validations.is_empty() && !site.in_validation;
                add(
                    site.module,
                    if is_checked { NodeKind::Validation(index) } else { NodeKind::Variable(index) },
                    None,
                );
            }
            Referent::Local(name) => {
                let missing = || undeclared("local value", name, module.locals.keys());
                add(site.module, NodeKind::Local(module.locals.get_index_of(name).ok_or_else(missing)?), None);
            }
            Referent::Resource(name, key) => {
                let index = module.resources.get_index_of(name).ok_or_else(|| self.undeclared_resource(site, name))?;
                let attributes = &rest[usize::from(!key.is_none()).min(rest.len())..];
                add(site.module, NodeKind::Resource(index), Some(Box::new((key.clone(), path_of(attributes)))));
                return self.check_resource(site, index, rest);
            }
            Referent::Module { call, output, .. } => {
                let children = &self.config.modules[site.module].children;
                let child = *children.get(call).ok_or_else(|| undeclared("module", call, children.keys()))?;
                let outputs = &self.module(child).outputs;
                match output
                    .as_ref()
                    .and_then(|name| outputs.get_full(name))
                    .filter(|_| site.kind != EdgeKind::DependsOn)
                {
                    Some((index, _, output)) => {
                        add(child, NodeKind::Output(index), None);
                        let warning = |message: &Str| Diagnostic::warning("Deprecated value used").detail(message);
                        return Ok(output
                            .deprecated
                            .as_ref()
                            .filter(|_| self.config.warns_of_deprecations(site.module))
                            .map(warning));
                    }
                    None => {
                        add(child, NodeKind::End, None);
                        if site.kind != EdgeKind::DependsOn {
                            // Its keys are part of the value, whether or not it has outputs.
                            add(child, NodeKind::Start, None);
                        }
                        (0..outputs.len()).for_each(|index| add(child, NodeKind::Output(index), None));
                    }
                }
            }
            Referent::Count(name) => {
                one_of("count", name, &["index"])?;
                if !site.has_count {
                    return Err(Diagnostic::error("Reference to \"count\" in non-counted context")
                        .detail("count.index exists only inside a block that has a count argument."));
                }
            }
            Referent::Each(name) => {
                one_of("each", name, &["key", "value"])?;
                if !site.has_each {
                    return Err(Diagnostic::error("Reference to \"each\" in context without for_each")
                        .detail("each.key and each.value exist only inside a block that has a for_each argument."));
                }
            }
            Referent::Path(name) => one_of("path", name, &["module", "root", "cwd"])?,
            Referent::Terraform(name) => one_of("terraform", name, &["workspace", "applying"])?,
            Referent::SelfObject => {
                let block = site.own.ok_or_else(|| {
                    Diagnostic::error("Invalid \"self\" reference")
                        .detail("self exists only in provisioner, connection and postcondition blocks.")
                })?;
                return check_attributes(block, rest);
            }
        }
        Ok(None)
    }

    fn undeclared_resource(&self, site: ReferenceContext, name: &ResourceName) -> Diagnostic {
        let declared: Vec<String> = self.module(site.module).resources.keys().map(ToString::to_string).collect();
        let missing_name = name.to_string();
        let as_data = declared.iter().find(|other| other.strip_prefix("data.") == Some(&missing_name));
        let help = as_data.map(|other| format!("Did you mean the data source {other}?"));
        Diagnostic::error("Reference to undeclared resource")
            .detail(format!("This module has no {} {missing_name}.", name.mode.noun()))
            .maybe_help(help.or_else(|| did_you_mean(&missing_name, declared.iter().map(String::as_str))))
    }

    fn check_resource(
        &self,
        site: ReferenceContext,
        index: usize,
        rest: &[TraversalStep],
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let resource = &self.module(site.module).resources[index];
        let name = &resource.name;
        if resource.check.is_some() && resource.check.as_ref() != site.check {
            return Err(Diagnostic::error("Reference to scoped resource")
                .detail(format!("{name} is declared inside a check block, and only that block can use it.")));
        }
        let is_repeated = matches!(resource.repetition, Repetition::Count(_) | Repetition::ForEach(_));
        let attributes = match rest.first().map(|step| &step.kind) {
            Some(StepKind::Index(_)) if !is_repeated => {
                return Err(Diagnostic::error("Unexpected resource instance key")
                    .detail(format!("{name} has neither count nor for_each, so it is a single object."))
                    .help("Remove the key in square brackets."));
            }
            Some(StepKind::Attr(_)) if matches!(resource.repetition, Repetition::Count(_)) => {
                return Err(missing_key(name, "count", "count.index"));
            }
            Some(StepKind::Attr(_)) if is_repeated => {
                return Err(missing_key(name, "for_each", "each.key"));
            }
            Some(_) if is_repeated => &rest[1..],
            _ => rest,
        };
        let block = self.id(site.module, NodeKind::Resource(index)).and_then(|node| self.block(node));
        match block.filter(|block| block.bound.is_known_type && name.mode != Mode::List) {
            Some(block) if name.mode == Mode::Managed && attribute_name(attributes) == Some("count") => {
                check_attributes(&block.bound.schema.block, attributes).map_err(|_| {
                    Diagnostic::error("Invalid resource count attribute").help(format!("Use length({name})."))
                })
            }
            Some(block) => check_attributes(&block.bound.schema.block, attributes),
            None => Ok(None),
        }
    }
}

fn missing_key(name: &ResourceName, argument: &str, key: &str) -> Diagnostic {
    Diagnostic::error("Missing resource instance key")
        .detail(format!("{name} has {argument}, so an attribute must be read from one of its instances."))
        .help(format!("Pick one, as in {name}[{key}]."))
}

fn attribute_name(steps: &[TraversalStep]) -> Option<&str> {
    match &steps.first()?.kind {
        StepKind::Attr(name) => Some(name),
        StepKind::Index(key) => key.as_str(),
    }
}

fn path_of(steps: &[TraversalStep]) -> Path {
    let step = |step: &TraversalStep| match &step.kind {
        StepKind::Attr(name) => Step::Attr(name.clone()),
        StepKind::Index(key) => Step::Index(key.clone()),
    };
    Path(steps.iter().map(step).collect())
}

/// Follows `steps` through nested blocks as far as an attribute.
fn check_attributes(mut block: &Block, mut steps: &[TraversalStep]) -> Result<Option<Diagnostic>, Diagnostic> {
    while let (Some(name), [step, rest @ ..]) = (attribute_name(steps), steps) {
        if let Some(attribute) = block.attributes.get(name) {
            return Ok(attribute.docs.deprecated.then(|| {
                Diagnostic::warning("Deprecated attribute")
                    .at(step.span)
                    .detail(format!("The provider has deprecated \"{name}\". {}", attribute.docs.deprecation_message))
            }));
        }
        let inner = block.blocks.get(name).ok_or_else(|| unsupported_attribute(block, name).at(step.span))?;
        block = &inner.block;
        steps = if inner.nesting.is_single() { rest } else { rest.get(1..).unwrap_or_default() };
    }
    Ok(None)
}

pub(super) fn unsupported_attribute(block: &Block, name: &str) -> Diagnostic {
    let names = block.attributes.keys().chain(block.blocks.keys());
    Diagnostic::error("Unsupported attribute")
        .detail(format!("This object has no argument, nested block or attribute named \"{name}\"."))
        .maybe_help(did_you_mean(name, names.map(Str::as_str)))
}
