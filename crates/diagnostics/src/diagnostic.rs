//! What went wrong, where, and what to do about it.

use std::ops::{Deref, DerefMut};

use crate::{DiagnosticCode, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// A second place that explains the first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// A value involved in a failure, such as `var.name` and `is "x"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueNote {
    pub traversal: String,
    pub statement: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DiagnosticData {
    pub severity: Severity,
    pub code: Option<DiagnosticCode>,
    /// Scripts match on this line and on `span`, so both agree with Terraform's.
    pub summary: String,
    pub detail: String,
    pub span: Option<Span>,
    /// The resource instance or provider configuration that was being worked on.
    pub address: Option<String>,
    pub values: Vec<ValueNote>,
    pub secondary: Vec<Label>,
    pub help: Option<String>,
}

/// Boxed, so that a `Result` that carries one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<DiagnosticData>);

impl Diagnostic {
    pub fn new(severity: Severity, summary: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(DiagnosticData {
            severity,
            code: None,
            summary: summary.into(),
            detail: String::new(),
            span: None,
            address: None,
            values: Vec::new(),
            secondary: Vec::new(),
            help: None,
        }))
    }

    pub fn error(summary: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, summary)
    }

    pub fn warning(summary: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, summary)
    }

    pub fn with_code(mut self, code: DiagnosticCode) -> Diagnostic {
        self.0.code = Some(code);
        self
    }

    pub fn has_code(&self, code: DiagnosticCode) -> bool {
        self.0.code == Some(code)
    }

    pub fn at(mut self, span: impl Into<Option<Span>>) -> Diagnostic {
        self.0.span = span.into();
        self
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Diagnostic {
        self.0.detail = detail.into();
        self
    }

    pub fn address(mut self, address: impl ToString) -> Diagnostic {
        self.0.address = Some(address.to_string());
        self
    }

    pub fn value(mut self, traversal: impl Into<String>, statement: impl Into<String>) -> Diagnostic {
        self.0.values.push(ValueNote { traversal: traversal.into(), statement: statement.into() });
        self
    }

    pub fn secondary(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.0.secondary.push(Label { span, message: message.into() });
        self
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        self.maybe_help(Some(help.into()))
    }

    /// Keeps any earlier help when there is no new one.
    pub fn maybe_help(mut self, help: Option<String>) -> Diagnostic {
        self.0.help = help.or(self.0.help.take());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = DiagnosticData;

    fn deref(&self) -> &DiagnosticData {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut DiagnosticData {
        &mut self.0
    }
}

/// Diagnostics in the order in which they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Diagnostics {
        Diagnostics::default()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    /// Keeps the error of a failed step, so that the caller can go on to find others.
    pub fn take<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|error| self.0.extend(error.into())).ok()
    }
}

impl Deref for Diagnostics {
    type Target = Vec<Diagnostic>;

    fn deref(&self) -> &Vec<Diagnostic> {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Vec<Diagnostic> {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        Diagnostics(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(iter: I) -> Diagnostics {
        Diagnostics(iter.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
