//! String templates, whether written in an expression or handed to a function.

use std::sync::Arc;

use terrane_diagnostics::{Diagnostic, Diagnostics, Source, Span, did_you_mean};
use terrane_syntax::{Expr, TemplateFor, TemplateIf, TemplatePart, Traversal, is_identifier, parse_template};
use terrane_value::{Kind, Marks, Refinements, Str, Type, Value, normalize};
use unicode_segmentation::UnicodeSegmentation;

use crate::evaluator::{Nesting, Role, Walk};
use crate::forecast::Body;
use crate::iteration::LoopNames;
use crate::rope::Rope;
use crate::{CallContext, Function, FunctionError, FunctionResult, Scope};

const INTERPOLATION: Role = Role::new("value in the template", "Invalid template interpolation value");

/// How much of an unknown template's beginning is remembered, in bytes.
const LONGEST_PREFIX: usize = 128;

/// How deeply expressions may already nest where another template starts. This bounds recursion.
const MAX_DEPTH_AT_TEMPLATE: usize = 256;

/// Rendering counts as this many iterations, which bounds recursion that branches.
const RENDER_COST: u64 = 100;

/// An unknown string that is not null and starts with as much of `prefix` as nothing after it can change.
pub fn unknown_string_with_prefix(prefix: &str) -> Value {
    let prefix = normalize(prefix.into());
    // What follows may combine with the last character, unless that is one of the usual delimiters.
    let is_delimiter = |last: &str| last.len() == 1 && "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(last);
    let last = prefix.graphemes(true).next_back().filter(|last| !is_delimiter(last)).unwrap_or("");
    let prefix = prefix[..prefix.len() - last.len()].into();
    Value::refined(Type::String, Refinements { prefix, ..Refinements::not_null() })
}

/// The text so far. It stops growing at the first unknown part.
#[derive(Default)]
struct Output {
    text: Rope,
    marks: Marks,
    is_unknown: bool,
}

impl Output {
    fn push(&mut self, text: &Str) {
        if !self.is_unknown {
            self.text.push(text);
        }
    }
}

impl Walk<'_> {
    pub(crate) fn template(&mut self, parts: &[TemplatePart], span: Span) -> Value {
        let mut output = Output::default();
        self.write_parts(parts, span, &mut output);
        let Output { text, marks, is_unknown } = output;
        if self.is_stopped() {
            return Value::dynamic();
        }
        if is_unknown {
            return unknown_string_with_prefix(&text.concatenate(LONGEST_PREFIX)).with_marks(marks);
        }
        Value::string(text.concatenate(usize::MAX)).with_marks(marks)
    }

    fn write_parts(&mut self, parts: &[TemplatePart], span: Span, output: &mut Output) {
        for part in parts {
            match part {
                TemplatePart::Literal(text) => output.push(text),
                TemplatePart::Interpolation(expr) => self.write_value(expr, output),
                TemplatePart::If(directive) => self.write_directive(output, |walk, out| walk.write_if(directive, out)),
                TemplatePart::For(directive) => {
                    self.write_directive(output, |walk, out| walk.write_for(directive, out))
                }
            }
            if !self.check_size(output.text.get_length() as u64, span) {
                return;
            }
        }
    }

    fn write_value(&mut self, expr: &Expr, output: &mut Output) {
        let given = self.eval(expr);
        output.marks |= given.marks();
        let value = if given.is_known() { self.require(&given, &Type::String, expr, &INTERPOLATION) } else { given };
        match value.kind() {
            Kind::String(text) => output.push(text),
            _ => output.is_unknown = true,
        }
    }

    /// A directive with an unknown part adds nothing to the known prefix.
    fn write_directive(&mut self, output: &mut Output, write: impl FnOnce(&mut Self, &mut Output)) {
        let start = output.text.get_length();
        self.nesting.depth += 1;
        write(self, output);
        self.nesting.depth -= 1;
        if output.is_unknown {
            output.text.truncate(start);
        }
    }

    fn write_if(&mut self, directive: &TemplateIf, output: &mut Output) {
        let condition = self.condition(&directive.condition);
        output.marks |= condition.marks();
        output.is_unknown |= !condition.is_known();
        for (side, parts) in [(true, &directive.then), (false, &directive.otherwise)] {
            // The untaken branch adds its marks and nothing else.
            let mut discarded = Output { is_unknown: true, ..Output::default() };
            let taken = condition.as_bool() == Some(side);
            let target = if taken { &mut *output } else { &mut discarded };
            self.branch(taken, |walk| walk.write_parts(parts, directive.span, target));
            output.marks |= discarded.marks;
        }
    }

    fn write_for(&mut self, directive: &TemplateFor, output: &mut Output) {
        let source = self.iterable(&directive.collection);
        output.marks |= source.marks();
        output.is_unknown |= !source.is_known();
        let names = LoopNames { key: directive.key_var.as_ref(), value: &directive.value_var };
        if !self.may_start(names, source.len(), Body::Text(&directive.body), directive.span) {
            return;
        }
        self.each(names, &source, directive.span, |walk| {
            walk.write_parts(&directive.body, directive.span, output);
            output.text.get_length() as u64
        });
    }
}

struct Parsed(Expr);

/// A template's own variables, and its caller's provider functions.
struct TemplateScope<'a> {
    variables: &'a Value,
    caller: &'a dyn Scope,
}

impl Scope for TemplateScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let value = self.variables.get(&traversal.root).map(|value| (value.clone(), 0));
        value.ok_or_else(|| Diagnostic::error("Unknown variable").at(traversal.root_span))
    }

    fn function(&self, name: &str) -> Option<Arc<Function>> {
        self.caller.function(name)
    }
}

impl CallContext<'_> {
    /// Renders `text`, which messages call `name`. `variables` is a map or object, and the call's second argument.
    ///
    /// A template that is a single interpolation yields that value unconverted. The result has the marks of what it
    /// used; those of `text` and of `variables` as a whole are the caller's to add.
    pub fn render_template(&self, name: &str, text: &str, variables: &Value) -> FunctionResult {
        let limits = self.nesting.limits;
        let too_deep = || FunctionError::new("templates render one another too deeply; look for a loop").public();
        limits.templates_too_deep.set(self.nesting.depth > MAX_DEPTH_AT_TEMPLATE);
        if limits.templates_too_deep.get() {
            return Err(too_deep());
        }
        let parsed = self.context.cached(&format!("{name}\0{text}"), || {
            let (expr, errors) = parse_template(Source::add(name, text));
            if errors.has_errors() { Err(errors) } else { Ok(Parsed(expr)) }
        });
        let parsed = parsed.map_err(|errors: Diagnostics| FunctionError::new(summarize(&errors)))?;
        check_variables(&parsed.0, variables)?;

        let scope = TemplateScope { variables, caller: self.scope };
        let veiled = self.nesting.veiled || !variables.marks().is_empty();
        let mut walk = Walk::new(self.context, &scope, Nesting { veiled, is_in_template: true, ..self.nesting });
        walk.spend(RENDER_COST, parsed.0.span);
        let value = walk.eval(&parsed.0);
        if let Some(limit) = limits.exceeded.take() {
            // Reported again at the call, so that the error names a file of the configuration.
            return Err(FunctionError::limit(&limit.detail));
        }
        match walk.failures {
            0 => Ok(value),
            _ if limits.templates_too_deep.get() => Err(too_deep()),
            _ => Err(FunctionError::new(summarize(&walk.errors)).public()),
        }
    }
}

fn check_variables(template: &Expr, variables: &Value) -> FunctionResult<()> {
    let refuse = |message: String| FunctionError::argument(1, message);
    let Some(dict) = variables.as_dict() else {
        return Err(
            refuse(format!("expected a map or an object, but got {}", variables.ty_ref().with_article())).public()
        );
    };
    if let Some(name) = dict.names().iter().find(|name| !is_identifier(name)) {
        return Err(refuse(format!("{:?} is not a valid name for a template's variable", name.as_str())));
    }
    let mut missing = None;
    template.for_each_traversal(&mut |traversal| {
        if missing.is_none() && dict.get(&traversal.root).is_none() {
            missing = Some(traversal);
        }
    });
    let Some(Traversal { root, span, .. }) = missing else { return Ok(()) };
    let hint = did_you_mean(root, dict.names().iter().map(Str::as_str)).filter(|_| variables.marks().is_empty());
    let hint = hint.map(|hint| format!(". {hint}")).unwrap_or_default();
    Err(refuse(format!("it has no {:?}, which the template uses at {span}{hint}", root.as_str())).public())
}

/// The first error, as part of a sentence.
fn summarize(errors: &[Diagnostic]) -> String {
    errors.first().map_or_else(String::new, |error| {
        let place = error.span.map(|span| format!("{span}: ")).unwrap_or_default();
        let help = error.help.as_ref().map(|help| format!(" {help}")).unwrap_or_default();
        format!("{place}{}. {}{help}", error.summary, error.detail)
    })
}
