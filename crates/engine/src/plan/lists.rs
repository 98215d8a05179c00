//! `list` blocks: asks providers which objects exist, and can write the blocks that would import them.

use terrane_addr::{Key, Mode, ResourceName};
use terrane_diagnostics::Diagnostic;
use terrane_plan::{Event, Found, Listing, Query};
use terrane_provider::{ListRequest, Listed, ResourceType};
use terrane_value::{Type, Value, convert};

use super::Planner;
use crate::context::{
    Connection, DiagnosticLocation, EvalContext, InstanceScope, ModuleValues, NodeResult, RepetitionData,
};
use crate::graph::ResourceBlock;
use crate::object::source;

const DEFAULT_LIMIT: i64 = 100;

impl EvalContext<'_> {
    /// A list block's `include_resource` and `limit`, each `None` while it is unknown.
    pub fn list_options(&self, block: &ResourceBlock, scope: InstanceScope) -> NodeResult<(Option<bool>, Option<i64>)> {
        let Some(options) = &block.config.list_options else { return Ok((None, None)) };
        let read = |name: &str, expr: &Option<terrane_syntax::Expr>, default: Value, rule: &str| -> NodeResult<Value> {
            let Some(expr) = expr else { return Ok(default) };
            let value = scope.eval(expr)?;
            let fits = |v: &Value| !v.is_known() || v.as_bool().is_some() || v.as_i64().is_some_and(|n| n > 0);
            Ok(convert(&value, default.ty_ref()).ok().filter(fits).ok_or_else(|| {
                let detail = format!("{name} must be {rule}, but it is {}.", value.describe());
                Diagnostic::error(format!("Invalid {name} argument")).at(expr.span).detail(detail)
            })?)
        };
        let include = read("include_resource", &options.include_resource, Value::bool(false), "true or false")?;
        let limit = read("limit", &options.limit, Value::int(DEFAULT_LIMIT), "a whole number above zero")?;
        Ok((include.as_bool(), limit.as_i64()))
    }
}

impl Planner<'_> {
    pub(super) async fn plan_list(&self, block: &ResourceBlock<'_>) -> NodeResult {
        let instances = self.context.expand_everywhere(block)?;
        let list = async |(index, (frame, each)): (usize, &(std::rc::Rc<ModuleValues>, RepetitionData))| {
            self.list(block, frame, each, index).await
        };
        self.for_each(instances.iter().enumerate(), list).await
    }

    /// `position` is the instance's among those of its block.
    async fn list(
        &self,
        block: &ResourceBlock<'_>,
        frame: &ModuleValues,
        each: &RepetitionData,
        position: usize,
    ) -> NodeResult {
        let (scope, name) = (self.context.scope(frame, each), &block.addr.resource);
        let addr = frame.instance_addr(name, &each.key);
        let (location, config) = (DiagnosticLocation::of(block, &addr), self.context.arguments(block, scope)?);
        let ((Some(include), Some(limit)), true) = (self.context.list_options(block, scope)?, config.is_wholly_known())
        else {
            let detail = "A query applies nothing, so a list block can use only what exists already.";
            return Err(location
                .locate(Diagnostic::error("Configuration contains unknown value").detail(detail))
                .into());
        };
        let connection = self.context.client_in(block, frame, each).await?.connection;
        let listed = connection.schema.resource(Mode::Managed, &name.type_name).unwrap_or_default();
        let identity = listed.identity.as_ref().ok_or_else(|| {
            let detail =
                format!("The provider has no identity for {}, so it cannot name what it finds.", name.type_name);
            location.locate(Diagnostic::error("Invalid list resource").detail(detail))
        })?;
        let _permit = self.context.acquire_permit().await?;
        self.context.validate_arguments(&connection, block, &config, location).await?;
        self.context
            .emit(Event::ListStarted { addr: &addr, config: &block.bound.schema.block.mark_sensitive(&config) });

        let generates = self.options.query == Some(Query::GenerateConfig);
        let ty = ResourceType { name: &name.type_name, schema: &listed, meta: None };
        let request = ListRequest { listed: ty, config: &config, include_objects: include || generates, limit };
        let reply = connection.provider.list(block.ty(), request).await;
        let stem = if each.key == Key::None { name.name.to_string() } else { format!("{}_{position}", name.name) };
        let mut found = Vec::new();
        for (index, listed) in self.context.check_response(reply, location)?.into_iter().enumerate() {
            let generated = match generates {
                true => Some(self.adoption(block, &connection, ty, &format!("{stem}_{index}"), &listed).await?),
                false => None,
            };
            let object = listed.object.map(|object| ty.schema.block.mark_sensitive(&object));
            object.iter().for_each(Value::register_secrets);
            found.push(Found { display_name: listed.display_name, identity: listed.identity, object, generated });
        }
        let data = Value::tuple(found.iter().map(result).collect());
        frame.set_instance(
            block.index,
            each.key.clone(),
            Value::object([("config".into(), config), ("data".into(), data)]),
        );
        let listing = Listing { addr, identity_version: identity.version, found };
        self.context.emit(Event::Listed(&listing));
        self.plan.borrow_mut().listings.push(listing);
        Ok(())
    }

    /// The resource block and the import block for one object.
    async fn adoption(
        &self,
        block: &ResourceBlock<'_>,
        connection: &Connection,
        ty: ResourceType<'_>,
        name: &str,
        listed: &Listed,
    ) -> NodeResult<[String; 2]> {
        let name = ResourceName { mode: Mode::Managed, type_name: ty.name.into(), name: name.into() };
        let provider = block.config.provider.local.to_string();
        let body = match &listed.object {
            Some(object) => self.generate_body(connection, ty, object).await?,
            None => source::body(&ty.schema.block, &ty.schema.block.empty_value()),
        };
        Ok([
            source::resource_block(&name, Some(&provider), &body),
            source::import_block(&name, &provider, &listed.identity),
        ])
    }
}

/// An element of a list block's `data`.
fn result(found: &Found) -> Value {
    Value::object([
        ("display_name".into(), Value::string(found.display_name.as_str())),
        ("identity".into(), found.identity.clone()),
        ("state".into(), found.object.clone().unwrap_or(Value::null(Type::Dynamic))),
    ])
}
