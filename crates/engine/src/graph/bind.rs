//! Pairs each resource block with its provider's schema, once for all the calls of its module.

use std::sync::Arc;

use terrane_addr::{Mode, ProviderSource};
use terrane_config::{BoundBody, Module, Provisioning, Resource};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_provider::ProviderSchema;
use terrane_schema::{Block, ResourceSchema};
use terrane_syntax::{Body, Item};
use terrane_value::Str;

use super::{Captured, Schemas, captured_references};

pub struct BoundResource {
    /// Empty if the type is unknown, which is among the `diagnostics`.
    pub schema: Arc<ResourceSchema>,
    pub is_known_type: bool,
    pub body: BoundBody,
    pub provisioners: Vec<BoundProvisioner>,
    /// What its destroy-time provisioners refer to, beyond the object itself.
    pub captured: Vec<Captured>,
    pub diagnostics: Diagnostics,
}

pub struct BoundProvisioner {
    pub kind: Str,
    pub span: Span,
    pub schema: &'static Block,
    pub body: BoundBody,
    /// The resource's connection, with the provisioner's own laid over it.
    pub connection: Option<BoundBody>,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
}

impl BoundProvisioner {
    pub fn bodies(&self) -> impl Iterator<Item = &BoundBody> {
        std::iter::once(&self.body).chain(&self.connection)
    }

    /// A local command runs without the connection that its resource may have.
    pub fn used_connection(&self) -> Option<&BoundBody> {
        self.connection.as_ref().filter(|_| self.kind != "local-exec")
    }

    pub(super) fn used_bodies(&self) -> impl Iterator<Item = &BoundBody> {
        std::iter::once(&self.body).chain(self.used_connection())
    }
}

pub fn bind_resource(schemas: &Schemas, module: &Module, resource: &Resource) -> BoundResource {
    let source = module.provider_source(&resource.provider.local.name);
    let provider = schemas.get(&source);
    let found = provider.and_then(|provider| provider.resource(resource.name.mode, &resource.name.type_name));
    let is_known_type = found.is_some();
    let schema = found.unwrap_or_default();
    let mut diagnostics = Diagnostics::new();
    let body = BoundBody::bind(&resource.body, &schema.block, &mut diagnostics);
    if let (false, Some(provider)) = (is_known_type, provider) {
        diagnostics = unknown_type(&source, provider.as_ref(), resource).into();
    }
    let provisioners = bind_provisioners(&resource.provisioning, &mut diagnostics);
    let captured = captured_references(&provisioners);
    BoundResource { schema, is_known_type, body, provisioners, captured, diagnostics }
}

fn unknown_type(source: &ProviderSource, provider: &dyn ProviderSchema, resource: &Resource) -> Diagnostic {
    let (mode, name) = (resource.name.mode, &resource.name.type_name);
    let summary = match mode {
        Mode::Managed => "Invalid resource type",
        Mode::Data => "Invalid data source",
        Mode::Ephemeral => "Invalid ephemeral resource",
        Mode::Action => "Invalid action type",
        Mode::List => "Invalid list resource",
    };
    let other_mode = [(Mode::Managed, "resource"), (Mode::Data, "data"), (Mode::Ephemeral, "ephemeral")]
        .into_iter()
        .find(|(other, _)| provider.resource(*other, name).is_some())
        .map(|(_, keyword)| format!("It has this type for a \"{keyword}\" block."));
    let types = provider.resource_types(mode);
    Diagnostic::error(summary)
        .at(resource.type_span)
        .detail(format!("The provider {} has no {} of type \"{name}\".", source.short(), mode.noun()))
        .maybe_help(other_mode.or_else(|| did_you_mean(name, types.iter().map(Str::as_str))))
}

pub fn bind_provisioners(provisioning: &Provisioning, diagnostics: &mut Diagnostics) -> Vec<BoundProvisioner> {
    let mut bound = Vec::new();
    for provisioner in &provisioning.provisioners {
        let Some(schema) = terrane_provision::schema(&provisioner.kind) else {
            let detail = format!("There is no \"{}\" provisioner.", provisioner.kind);
            let error = Diagnostic::error("Unavailable provisioner").at(provisioner.span).detail(detail);
            diagnostics.push(error.help("Use \"local-exec\", \"remote-exec\" or \"file\"."));
            continue;
        };
        let layers = provisioning.connection.iter().chain(&provisioner.connection);
        let connection = layers.map(|(body, _)| body.clone()).reduce(overlay);
        bound.push(BoundProvisioner {
            kind: provisioner.kind.clone(),
            span: provisioner.span,
            schema,
            body: BoundBody::bind(&provisioner.body, schema, diagnostics),
            connection: connection
                .map(|body| BoundBody::bind(&body, terrane_provision::connection_schema(), diagnostics)),
            on_destroy: provisioner.on_destroy,
            continue_on_failure: provisioner.continue_on_failure,
        });
    }
    bound
}

fn overlay(base: Body, mut top: Body) -> Body {
    let is_replaced = |item: &Item| top.items.iter().any(|other| other.name() == item.name());
    let kept: Vec<Item> = base.items.into_iter().filter(|item| !is_replaced(item)).collect();
    top.items.extend(kept);
    top
}
