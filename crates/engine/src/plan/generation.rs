//! Plans an import whose resource block is yet to be written, against the configuration that is generated for it.

use terrane_config::BoundBody;
use terrane_diagnostics::{Diagnostic, Source};
use terrane_plan::ResourceChange;
use terrane_provider::ResourceType;
use terrane_value::Value;

use super::refresh::PriorObject;
use super::{Planner, missing_target};
use crate::context::{Connection, DiagnosticLocation, InstanceContext, InstanceScope, NodeResult};
use crate::object::source;

impl Planner<'_> {
    /// The body of a resource block that would leave `object` as it is.
    pub(super) async fn generate_body(
        &self,
        to: &Connection,
        ty: ResourceType<'_>,
        object: &Value,
    ) -> NodeResult<String> {
        let config = match to.schema.capabilities().generate_config {
            true => self
                .context
                .check_response(to.provider.generate_config(ty, object).await, DiagnosticLocation::default())?,
            false => source::settable(&ty.schema.block, object),
        };
        Ok(source::body(&ty.schema.block, &config))
    }

    /// The text goes into the plan even if the provider rejects it, since the user then has to edit it.
    pub(super) async fn plan_generated(
        &self,
        target: InstanceContext<'_>,
        scope: InstanceScope<'_>,
        prior: Option<&PriorObject>,
        file: &str,
    ) -> NodeResult<ResourceChange> {
        let (block, prior) = (target.block, prior.ok_or_else(|| missing_target(target.addr))?);
        let body = self.generate_body(target.connection, target.ty(), &prior.remote.value).await?;
        let provider = block.config.provider.local.to_string();
        let provider = Some(provider).filter(|name| target.addr.resource.type_name.split('_').next() != Some(name));
        let generated_config = Some(source::resource_block(&target.addr.resource, provider.as_deref(), &body));
        self.context.report(
            Diagnostic::warning("Config generation is experimental")
                .detail(format!("The blocks in {file} are a first draft. Review them, and add any sensitive values.")),
        );
        let planned = async {
            let (body, mut diagnostics) = terrane_syntax::parse_file(Source::add(file, body));
            let bound = BoundBody::bind(&body, &block.bound.schema.block, &mut diagnostics);
            self.context.check_diagnostics(diagnostics)?;
            let config = scope.body(&bound, &block.bound.schema.block)?;
            let location = DiagnosticLocation { addr: Some(target.addr), body: Some((&bound, body.brace())) };
            self.context.validate_arguments(target.connection, block, &config, location).await?;
            self.plan_instance_change(target, scope, Some(prior), &config).await
        };
        match planned.await {
            Ok(change) => Ok(ResourceChange { generated_config, ..change }),
            Err(node_error) => {
                let unchanged = self.no_change(target.addr, &block.provider, &prior.remote);
                self.plan.borrow_mut().changes.push(ResourceChange { generated_config, ..unchanged });
                Err(node_error.into_errors().into())
            }
        }
    }
}
