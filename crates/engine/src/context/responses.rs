//! Reads a provider's replies, and points their diagnostics at the configuration.

use terrane_addr::AbsInstance;
use terrane_config::BoundBody;
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_provider::{ProviderDiagnostic, Response};

use super::{EvalContext, NodeError, NodeResult};
use crate::graph::ResourceBlock;

/// Where a provider's diagnostics belong.
#[derive(Clone, Copy, Default)]
pub struct DiagnosticLocation<'p> {
    pub addr: Option<&'p AbsInstance>,
    pub body: Option<(&'p BoundBody, Span)>,
}

impl<'p> DiagnosticLocation<'p> {
    pub fn of(block: &'p ResourceBlock, addr: &'p AbsInstance) -> DiagnosticLocation<'p> {
        DiagnosticLocation { addr: Some(addr), body: Some((&block.bound.body, block.config.span)) }
    }

    pub fn locate(self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.span = diagnostic.span.or(self.body.map(|(_, span)| span));
        diagnostic.address = self.addr.map(ToString::to_string).or(diagnostic.address.take());
        diagnostic
    }

    pub fn locate_all(self, diagnostics: Vec<ProviderDiagnostic>) -> Diagnostics {
        let located = diagnostics.into_iter().map(|ProviderDiagnostic { diagnostic, path }| {
            let span = self.body.zip(path).and_then(|((body, _), path)| body.span_of(&path));
            self.locate(diagnostic.at(span))
        });
        located.collect()
    }
}

impl EvalContext<'_> {
    /// Reports the warnings of a response, and returns its value or its errors.
    pub fn check_response<T>(&self, reply: Response<T>, location: DiagnosticLocation) -> NodeResult<T> {
        self.check_diagnostics(location.locate_all(reply.diagnostics))?;
        reply.value.ok_or_else(NodeError::already_reported)
    }
}
