//! An instance's arguments: evaluating them, and having its provider check them.

use terrane_addr::Mode;
use terrane_diagnostics::Diagnostic;
use terrane_value::{Marks, Value};

use super::{Connection, DiagnosticLocation, EvalContext, InstanceScope, NodeResult};
use crate::graph::ResourceBlock;

impl EvalContext<'_> {
    /// Evaluates an instance's arguments, rejecting ephemeral values that would be stored.
    pub fn arguments(&self, block: &ResourceBlock, scope: InstanceScope) -> NodeResult<Value> {
        let schema = &block.bound.schema.block;
        let config = scope.body(&block.bound.body, schema)?;
        if matches!(block.addr.resource.mode, Mode::Ephemeral | Mode::List)
            || !config.deep_marks().contains(Marks::EPHEMERAL)
        {
            return Ok(config);
        }
        let errors = schema.without_write_only(&config).marked_paths(Marks::EPHEMERAL).into_iter().map(|path| {
            Diagnostic::error("Invalid use of ephemeral value")
                .at(block.bound.body.span_of(&path).unwrap_or(block.config.span))
                .detail(format!(
                    "{}{path} is kept in the state, so it cannot take an ephemeral value.",
                    block.config.name
                ))
                .help("Use a write-only argument, if the resource has one.")
        });
        self.check_diagnostics(errors.collect()).map(|()| config)
    }

    pub async fn validate_arguments(
        &self,
        connection: &Connection,
        block: &ResourceBlock<'_>,
        config: &Value,
        location: DiagnosticLocation<'_>,
    ) -> NodeResult {
        self.check_response(connection.validate(block, config).await, location)
    }
}
