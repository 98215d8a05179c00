//! Finds what each node refers to.

use terrane_addr::Mode;
use terrane_config::{BoundBody, Condition, Import, Module, ModuleCall, ModuleId, Reference, Referent, Repetition};
use terrane_diagnostics::{Diagnostic, Diagnostics, did_you_mean};
use terrane_syntax::{Expr, Traversal};
use terrane_value::{Step, Str};

use super::references::unsupported_attribute;
use super::{Edge, EdgeKind, Graph, Node, NodeKind, ReferenceContext, ResourceBlock};
use crate::dag::NodeId;

/// A node's edges, and what is wrong with its references.
pub fn link(graph: &Graph, node: NodeId) -> (Vec<Edge>, Diagnostics) {
    let mut linker = Linker { graph, node, edges: Vec::new(), diagnostics: Diagnostics::new() };
    linker.link_node();
    (linker.edges, linker.diagnostics)
}

struct Linker<'g, 'a> {
    graph: &'g Graph<'a>,
    node: NodeId,
    edges: Vec<Edge>,
    diagnostics: Diagnostics,
}

impl Linker<'_, '_> {
    fn link_node(&mut self) {
        let graph = self.graph;
        let Node { module: id, kind, .. } = graph.nodes[self.node];
        let (module, site) = (graph.module(id), ReferenceContext::new(id));
        match kind {
            NodeKind::Start => graph.call(id).into_iter().for_each(|(parent, call)| self.call(parent, call, module)),
            NodeKind::End => {}
            NodeKind::Variable(index) => {
                if let Some((parent, call)) = graph.call(id)
                    && let Some(argument) = call.arguments.get(&module.variables[index].name)
                {
                    self.expr(ReferenceContext::new(parent).repeated(&call.repetition), &argument.expr);
                }
            }
            NodeKind::Validation(index) => {
                self.after(NodeKind::Variable(index), EdgeKind::Value);
                self.conditions(ReferenceContext { in_validation: true, ..site }, &module.variables[index].validations);
            }
            NodeKind::Local(index) => {
                self.expr(site, &module.locals[index].expr);
                self.reject_self_reference(0, "Self-referencing local value");
            }
            NodeKind::Output(index) => {
                let output = &module.outputs[index];
                self.expr(site, &output.expr);
                self.depends_on(site, &output.depends_on);
                self.conditions(site, &output.preconditions);
            }
            NodeKind::Resource(_) => graph.block(self.node).into_iter().for_each(|block| self.resource(site, block)),
            NodeKind::Capture(index) => {
                self.after(NodeKind::Resource(index), EdgeKind::Structure);
                let block = graph.id(id, NodeKind::Resource(index)).and_then(|node| graph.block(node));
                block.into_iter().for_each(|block| self.provisioners(site, block, true));
            }
            NodeKind::Triggers(_) => {
                graph.owner_of_triggers(self.node).into_iter().for_each(|block| self.triggers(site, block))
            }
            NodeKind::Provider(index) => {
                let for_each = &module.providers[index].for_each;
                for_each.iter().for_each(|expr| self.expr(site.with_edge_kind(EdgeKind::Repetition), expr));
                let site = ReferenceContext { has_each: for_each.is_some(), ..site };
                graph.provider_block(self.node).into_iter().for_each(|(_, body)| self.body(site, body));
            }
            NodeKind::Check(index) => {
                let check = &module.checks[index];
                if let Some(data) = check.data.as_ref().and_then(|name| module.resources.get_index_of(name)) {
                    self.after(NodeKind::Resource(data), EdgeKind::Value);
                }
                self.conditions(ReferenceContext { check: Some(&check.name), ..site }, &check.asserts);
            }
            NodeKind::Import(index) => self.import(site, &module.imports[index]),
        }
    }

    fn after(&mut self, kind: NodeKind, edge_kind: EdgeKind) {
        let to = self.graph.id(self.graph.nodes[self.node].module, kind);
        self.edges.extend(to.map(|to| Edge { to, kind: edge_kind, span: None, part: None }));
    }

    fn traversal(&mut self, site: ReferenceContext, traversal: &Traversal) {
        let linked = self.graph.link(site, traversal, &mut self.edges);
        self.diagnostics.extend(
            linked.map_or_else(Some, |warning| warning.filter(|_| !self.graph.ignores_deprecations(site.module))),
        );
    }

    fn expr(&mut self, site: ReferenceContext, expr: &Expr) {
        expr.for_each_traversal(&mut |traversal| self.traversal(site, traversal));
    }

    fn body(&mut self, site: ReferenceContext, body: &BoundBody) {
        body.for_each_traversal(&mut |traversal| self.traversal(site, traversal));
    }

    fn conditions(&mut self, site: ReferenceContext, conditions: &[Condition]) {
        for condition in conditions {
            self.expr(site, &condition.condition);
            self.expr(site, &condition.error_message);
        }
    }

    fn repetition(&mut self, site: ReferenceContext, repetition: &Repetition) {
        if let Repetition::Count(expr) | Repetition::ForEach(expr) | Repetition::Enabled(expr) = repetition {
            self.expr(site.with_edge_kind(EdgeKind::Repetition), expr);
        }
    }

    fn depends_on(&mut self, site: ReferenceContext, traversals: &[Traversal]) {
        for traversal in traversals {
            let whole = Reference::parse(traversal).map_or(usize::MAX, |reference| match &reference.referent {
                Referent::Resource(_, key) => reference.steps + usize::from(!key.is_none()),
                Referent::Module { key, .. } => reference.steps + usize::from(!key.is_none()) + 1,
                _ => reference.steps,
            });
            if traversal.steps.len() > whole {
                let detail =
                    "depends_on takes whole objects, such as a resource or a module, and not their attributes.";
                self.diagnostics
                    .push(Diagnostic::error("Invalid depends_on reference").at(traversal.span).detail(detail));
            } else {
                self.traversal(site.with_edge_kind(EdgeKind::DependsOn), traversal);
            }
        }
    }

    /// Drops the edges from `first` on that lead back to this node, each with an error.
    fn reject_self_reference(&mut self, first: usize, summary: &str) {
        let node = self.node;
        for edge in self.edges.extract_if(first.., |edge| edge.to == node) {
            let detail = format!("{} cannot refer to itself.", self.graph.local_name(node));
            self.diagnostics.push(Diagnostic::error(summary).at(edge.span).detail(detail));
        }
    }

    fn call(&mut self, parent: ModuleId, call: &ModuleCall, child: &Module) {
        self.repetition(ReferenceContext::new(parent), &call.repetition);
        self.depends_on(ReferenceContext::new(parent), &call.depends_on);
        let keys = call.providers.iter().filter_map(|passed| passed.outer.key.as_ref());
        keys.for_each(|key| self.expr(ReferenceContext::new(parent).repeated(&call.repetition), key));
        for (name, argument) in call.arguments.iter().filter(|(name, _)| !child.variables.contains_key(*name)) {
            self.diagnostics.push(
                Diagnostic::error("Unsupported argument")
                    .at(argument.name_span)
                    .detail(format!("The module has no variable named \"{name}\"."))
                    .maybe_help(did_you_mean(name, child.variables.keys().map(Str::as_str))),
            );
        }
        for variable in child.variables.values() {
            if variable.default.is_none() && !call.arguments.contains_key(&variable.name) {
                self.diagnostics.push(
                    Diagnostic::error("Missing required argument")
                        .at(call.span)
                        .detail(format!("The module's variable \"{}\" has no default, so set it here.", variable.name))
                        .secondary(variable.span, "it is declared here"),
                );
            }
        }
    }

    fn resource(&mut self, site: ReferenceContext, block: &ResourceBlock) {
        let config = block.config;
        let site = ReferenceContext { check: config.check.as_ref(), ..site };
        let instance = site.repeated(&config.repetition);
        self.repetition(site, &config.repetition);
        self.body(instance, &block.bound.body);
        config.provider.key.iter().for_each(|key| self.expr(instance, key));
        for options in config.list_options.iter() {
            options.include_resource.iter().chain(&options.limit).for_each(|expr| self.expr(instance, expr));
        }
        self.conditions(instance, &config.preconditions);
        self.reject_self_reference(0, "Self-referential block");
        self.depends_on(site, &config.depends_on);
        self.conditions(ReferenceContext { own: Some(&block.bound.schema.block), ..instance }, &config.postconditions);
        self.provisioners(site, block, false);
        config.lifecycle.prevent_destroy.iter().for_each(|expr| self.expr(site, expr));
        for trigger in &config.lifecycle.replace_triggered_by {
            match self.graph.module(site.module).resources.get_index_of(&trigger.resource) {
                Some(index) => self.after(NodeKind::Resource(index), EdgeKind::Structure),
                None => self.diagnostics.push(
                    Diagnostic::error("Reference to undeclared resource")
                        .at(trigger.span)
                        .detail(format!("This module has no resource {}.", trigger.resource)),
                ),
            }
        }
        // A provisioner or a postcondition may use the resource's own name, and then sees it as it stands.
        self.edges.retain(|edge| edge.to != self.node);
        if block.bound.is_known_type && config.name.mode == Mode::Managed {
            self.ignored_names(block);
        }
    }

    fn triggers(&mut self, site: ReferenceContext, block: &ResourceBlock) {
        self.after(NodeKind::Resource(block.index), EdgeKind::Structure);
        let site = site.repeated(&block.config.repetition);
        for trigger in &block.config.lifecycle.action_triggers {
            trigger
                .condition
                .iter()
                .for_each(|expr| self.expr(ReferenceContext { own: Some(&block.bound.schema.block), ..site }, expr));
            for named in &trigger.actions {
                named.key.iter().for_each(|key| self.expr(site, key));
                match self.graph.find_block(site.module, &named.name) {
                    Some(action) => self.after(NodeKind::Resource(action.index), EdgeKind::Structure),
                    None => self.diagnostics.push(
                        Diagnostic::error("action_trigger actions references non-existent action")
                            .at(named.span)
                            .detail(format!("This module has no {}.", named.name)),
                    ),
                }
            }
        }
    }

    fn ignored_names(&mut self, block: &ResourceBlock) {
        let schema = &block.bound.schema.block;
        for (path, span) in &block.config.lifecycle.ignore_changes {
            let Some(Step::Attr(name)) = path.0.first() else { continue };
            match schema.attributes.get(name) {
                Some(attribute) if attribute.is_read_only() => self.diagnostics.push(
                    Diagnostic::warning("Redundant ignore_changes element")
                        .at(block.config.type_span)
                        .detail(format!("Only the provider sets \"{name}\", so ignoring changes to it does nothing."))
                        .help("Remove it from ignore_changes."),
                ),
                None if !schema.blocks.contains_key(name) => {
                    self.diagnostics.push(unsupported_attribute(schema, name).at(*span));
                }
                _ => {}
            }
        }
    }

    fn provisioners(&mut self, site: ReferenceContext, block: &ResourceBlock, on_destroy: bool) {
        let site = site.repeated(&block.config.repetition).with_edge_kind(EdgeKind::Provisioner);
        for provisioner in block.bound.provisioners.iter().filter(|p| p.on_destroy == on_destroy) {
            provisioner
                .bodies()
                .for_each(|body| self.body(ReferenceContext { own: Some(&block.bound.schema.block), ..site }, body));
        }
    }

    fn import(&mut self, site: ReferenceContext, import: &Import) {
        import.for_each.iter().for_each(|expr| self.expr(site.with_edge_kind(EdgeKind::Repetition), expr));
        let site = ReferenceContext { has_each: import.for_each.is_some(), ..site };
        import.keys.iter().flatten().chain(&import.id).chain(&import.identity).for_each(|expr| self.expr(site, expr));
    }
}
