//! Decodes `moved`, `removed` and `import` blocks.

use terrane_addr::{ConfigResource, Key, Mode, ModulePath, ResourceName, Target};
use terrane_syntax::{Attribute, Block, Expr, ExprKind};
use terrane_value::Str;

use super::Decoder;
use super::statics::keyed_steps;
use crate::content::duplicate;
use crate::{Content, Import, KeyedStep, Map, Moved, Provisioning, Removed, Shape};

const REMOVED: Shape = Shape {
    required: &["from"],
    optional: &[],
    blocks: &[("lifecycle", &[]), ("connection", &[]), ("provisioner", &["type"])],
};

const IMPORT: Shape = Shape { required: &["to"], optional: &["id", "identity", "for_each", "provider"], blocks: &[] };

impl Decoder {
    fn target(&mut self, content: &Content, name: &str) -> Option<Target> {
        let traversal = self.traversal(&content.get(name)?.expr)?;
        self.diagnostics.take(Target::from_traversal(&traversal))
    }

    pub(super) fn moved(&mut self, block: Block) {
        let content = self.exact(block.body, &Shape { required: &["from", "to"], ..Shape::EMPTY });
        let (Some(from), Some(to)) = (self.target(&content, "from"), self.target(&content, "to")) else { return };
        if matches!(from, Target::Module(_)) != matches!(to, Target::Module(_)) {
            let detail = format!("{from} cannot become {to}: both must be resources, or both modules.");
            return self.error("Invalid \"moved\" addresses", block.header, detail);
        }
        self.module.moved.push(Moved { span: block.header, from, to });
    }

    pub(super) fn removed(&mut self, block: Block) {
        let mut content = self.exact(block.body, &REMOVED);
        let destroy = self.single(&mut content, "lifecycle").and_then(|lifecycle| {
            let content = self.exact(lifecycle.body, &Shape { optional: &["destroy"], ..Shape::EMPTY });
            self.flag(&content, "destroy")
        });
        let is_destroy_explicit = destroy.is_some();
        // Unless told, Terraform destroys and OpenTofu forgets. Only OpenTofu reads a .tofu file.
        let destroy =
            destroy.unwrap_or_else(|| !block.header.source.get().name.trim_end_matches(".json").ends_with(".tofu"));
        let provisioning = self.provisioning(&mut content);
        let Some(from) = self.removed_target(&content) else { return };
        self.check_removed_provisioning(&from, &provisioning);
        self.module.removed.push(Removed { span: block.header, from, destroy, is_destroy_explicit, provisioning });
    }

    fn removed_target(&mut self, content: &Content) -> Option<Target> {
        let from = self.target(content, "from")?;
        let every = "A removed block applies to every instance, so its address takes no keys.";
        let (summary, detail) = match &from {
            _ if from.module().0.iter().any(|step| !step.key.is_none()) => ("Module instance keys not allowed", every),
            Target::Instance(_) => ("Resource instance keys not allowed", every),
            Target::Resource(whole) if whole.resource.mode != Mode::Managed => {
                ("Data source address not allowed", "Nothing is destroyed for this block. Just delete it.")
            }
            _ => return Some(from),
        };
        self.error(summary, content.get("from")?.expr.span, detail);
        None
    }

    fn check_removed_provisioning(&mut self, from: &Target, provisioning: &Provisioning) {
        let module = matches!(from, Target::Module(_));
        if let Some((_, span)) = provisioning.connection.as_ref().filter(|_| module) {
            self.error("Invalid connection block", *span, "Only a removed resource has a connection, not a module.");
        }
        for provisioner in provisioning.provisioners.iter().filter(|provisioner| module || !provisioner.on_destroy) {
            let detail = "A removed block can hold provisioners only for a resource, and with `when = destroy`.";
            self.error("Invalid provisioner block", provisioner.span, detail);
        }
    }

    pub(super) fn import(&mut self, block: Block) {
        let mut content = self.exact(block.body, &IMPORT);
        let (id, identity) = (content.take_expr("id"), content.take_expr("identity"));
        if id.is_some() == identity.is_some() {
            self.error("Invalid import block", block.header, "Set exactly one of id and identity.");
        }
        let Some(target) = content.take("to") else { return };
        let Some((to, keys)) = self.import_target(&target) else { return };
        if let Some(attribute) = content.get("provider").filter(|_| !to.module.is_root()) {
            let detail = "A resource in a module gets its provider from the module block's `providers`.";
            self.error("Invalid import provider argument", attribute.span, detail);
        }
        let provider = content.get("provider").and_then(|attribute| self.provider_ref(&attribute.expr));
        let (span, to_span, for_each) = (block.header, target.expr.span, content.take_expr("for_each"));
        self.module.imports.push(Import { span, to, to_span, keys, id, identity, for_each, provider });
    }

    fn import_target(&mut self, to: &Attribute) -> Option<(ConfigResource, Vec<Option<Expr>>)> {
        let steps = keyed_steps(&to.expr);
        if steps.is_none() {
            self.not_static(&to.expr);
        }
        let target = steps.and_then(keyed_names).and_then(|names| managed_resource(&names));
        if target.is_none() {
            let detail = "This must be the address of a resource block's instance, such as module.a.aws_vpc.main[0].";
            self.error("Invalid import address", to.span, detail);
        }
        target
    }

    pub(super) fn check_duplicate_imports(&mut self) {
        let mut seen = Map::default();
        for import in &self.module.imports {
            let Some(address) = constant_address(import) else { continue };
            if let Some(first) = seen.insert(address.clone(), import.to_span) {
                let summary = format!("Duplicate import configuration for {address:?}");
                self.diagnostics.push(duplicate(&summary, "An import to this instance", import.to_span, first));
            }
        }
    }
}

/// Each name with the key that follows it.
fn keyed_names(steps: Vec<KeyedStep>) -> Option<Vec<(Str, Option<Expr>)>> {
    let mut names: Vec<(Str, Option<Expr>)> = Vec::new();
    for step in steps {
        match step {
            KeyedStep::Attr(name) => names.push((name, None)),
            KeyedStep::Index(key) => names.last_mut().filter(|(_, key)| key.is_none())?.1 = Some(key),
        }
    }
    Some(names)
}

fn managed_resource(mut names: &[(Str, Option<Expr>)]) -> Option<(ConfigResource, Vec<Option<Expr>>)> {
    let (mut calls, mut keys) = (Vec::new(), Vec::new());
    loop {
        match names {
            [(word, None), (call, key), rest @ ..] if word == "module" => {
                calls.push(call.clone());
                keys.push(key.clone());
                names = rest;
            }
            [(word, None), _, _] if word == "resource" => names = &names[1..],
            [(type_name, None), (name, key)] if type_name != "data" => {
                keys.push(key.clone());
                let resource = ResourceName { mode: Mode::Managed, type_name: type_name.clone(), name: name.clone() };
                return Some((ConfigResource { module: ModulePath(calls.into()), resource }, keys));
            }
            _ => return None,
        }
    }
}

/// The instance that an import names, if its keys need no evaluation.
fn constant_address(import: &Import) -> Option<String> {
    let mut keys = import.keys.iter().map(|key| match key.as_ref().map(|expr| &expr.kind) {
        None => Some(Key::None),
        Some(ExprKind::Literal(value)) => Key::from_value(value),
        Some(_) => None,
    });
    let mut address = String::new();
    for call in import.to.module.0.iter() {
        address += &format!("module.{call}{}.", keys.next()??);
    }
    import.for_each.is_none().then_some(format!("{address}{}{}", import.to.resource, keys.next()??))
}
