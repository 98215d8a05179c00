//! Function calls, and the three functions that take expressions rather than values: `try`, `can` and `convert`.

use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_syntax::{Call, Expr};
use terrane_value::{Kind, Type, Value};

use crate::evaluator::Walk;
use crate::type_constraint::parse_type;
use crate::{CallContext, Function, FunctionError, FunctionTable};

const SPECIAL_FORMS: [&str; 3] = ["try", "can", "convert"];

/// A call being evaluated.
#[derive(Clone, Copy)]
struct Site<'a> {
    call: &'a Call,
    expr: &'a Expr,
    /// Without an argument that is followed by `...`.
    written: &'a [Expr],
    /// The elements of that argument.
    expanded: &'a [Value],
}

impl Site<'_> {
    fn count(&self) -> usize {
        self.written.len() + self.expanded.len()
    }

    fn argument_expr(&self, position: usize) -> &Expr {
        self.call.args.get(position).or(self.call.args.last()).unwrap_or(self.expr)
    }
}

impl Walk<'_> {
    pub(crate) fn call(&mut self, call: &Call, expr: &Expr) -> Value {
        let Some(table) = self.context.functions else {
            return self.fail("Function calls not allowed", expr, |_| {
                format!("This value must be a constant, so it cannot call `{}`.", call.name)
            });
        };
        let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
        let (is_special, builtin) = (SPECIAL_FORMS.contains(&name), (table.lookup)(name));
        let provided = if is_special || builtin.is_some() { None } else { self.scope.function(&call.name) };
        let function = builtin.or(provided.as_deref());
        if function.is_none() && !is_special {
            return self.report(expr, |_| unknown_function(call, name, table));
        }
        let (written, expanded) = match call.args.split_last().filter(|_| call.expand_final) {
            Some((last, written)) => match self.expand(last) {
                Some(expanded) => (written, expanded),
                None => return Value::dynamic(),
            },
            None => (&call.args[..], Vec::new()),
        };
        let site = Site { call, expr, written, expanded: &expanded };
        match (name, function) {
            ("try", _) => self.first_success(site),
            ("can", _) if self.check_count(site, 1, false) => self.can(site),
            ("convert", _) if self.check_count(site, 2, false) => self.convert_to_type(site),
            (_, Some(function)) if self.check_count(site, function.arity(), function.is_variadic()) => {
                self.invoke(function, site)
            }
            _ => Value::dynamic(),
        }
    }

    /// `None` if the elements are unknown or in error.
    fn expand(&mut self, expr: &Expr) -> Option<Vec<Value>> {
        let (before, value) = (self.failures, self.eval(expr));
        match (value.as_slice(), value.kind()) {
            _ if self.failures > before => {}
            (Some(elements), _) => {
                return Some(elements.iter().map(|it| it.clone().with_marks(value.marks())).collect());
            }
            (_, Kind::Unknown(it))
                if matches!(it.ty, Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {}
            _ => {
                self.fail("Invalid expanding argument value", expr, |walk| {
                    format!("`...` needs a list, set or tuple, but this is {}.", walk.describe(&value))
                });
            }
        }
        None
    }

    fn check_count(&mut self, site: Site, arity: usize, is_variadic: bool) -> bool {
        let (summary, span) = match site.count() {
            count if count < arity => ("Not enough function arguments", site.call.close_span),
            count if count > arity && !is_variadic => ("Too many function arguments", site.argument_expr(arity).span),
            _ => return true,
        };
        self.report(site.expr, |_| {
            let (least, plural) = (if is_variadic { "at least " } else { "" }, if arity == 1 { "" } else { "s" });
            let detail =
                format!("`{}` takes {least}{arity} argument{plural}, but got {}.", site.call.name, site.count());
            Diagnostic::error(summary).at(span).detail(detail)
        });
        false
    }

    fn argument(&mut self, site: Site, position: usize) -> Value {
        match site.written.get(position) {
            Some(expr) => self.eval(expr),
            None => site.expanded[position - site.written.len()].clone(),
        }
    }

    fn invoke(&mut self, function: &Function, site: Site) -> Value {
        let before = self.failures;
        let args: Vec<Value> = (0..site.count()).map(|position| self.argument(site, position)).collect();
        if self.failures > before || self.is_stopped() {
            return Value::dynamic();
        }
        let inputs = |_: &Self| site.expanded.is_empty().then(|| args.clone());
        self.reuse_or((site.call, site.call.name_span), inputs, |walk| walk.run(function, site, &args))
    }

    fn run(&mut self, function: &Function, site: Site, args: &[Value]) -> Value {
        args.iter().for_each(|arg| self.count_handled(arg));
        self.count(|usage| {
            // Each module that renders a template resolves its provider names, so such a result is valid only within
            // the expression, like the content of a file.
            let depends_on_module = self.nesting.is_in_template && function.is_external();
            usage.file_reads += u64::from(function.reads_files() || depends_on_module);
            usage.impure_calls += u64::from(function.impure);
        });
        let caller =
            CallContext { context: self.context, return_type: Type::Dynamic, scope: self.scope, nesting: self.nesting };
        function.call(&caller, args).unwrap_or_else(|mut error| {
            // A message may quote any part of any argument, in any form, unless it is about a file's path.
            let quoted = if function.reads_files() && error.argument == Some(0) { 1 } else { args.len() };
            if !error.is_public
                && (self.nesting.veiled || args.iter().take(quoted).any(|arg| !arg.deep_marks().is_empty()))
            {
                error.message = "the reason is not shown, because it could reveal a sensitive value".into();
            }
            let parameter = error.argument.and_then(|position| function.parameter(position)).map(|(name, ..)| name);
            self.call_failed(site, &error, parameter)
        })
    }

    fn call_failed(&mut self, site: Site, error: &FunctionError, parameter: Option<&str>) -> Value {
        let cause = error.argument.map_or(site.expr, |position| site.argument_expr(position));
        let build = |_: &Self| {
            let (name, message) = (&site.call.name, error.message.trim_end_matches('.'));
            let stop = if message.ends_with('?') { "" } else { "." };
            match error.argument {
                Some(_) => Diagnostic::error("Invalid function argument").at(cause.span).detail(format!(
                    "`{name}` cannot use this as its `{}` argument: {message}{stop}",
                    parameter.unwrap_or("last")
                )),
                None => {
                    let detail = format!("`{name}` failed: {message}{stop}");
                    Diagnostic::error("Error in function call").at(site.call.name_span).detail(detail)
                }
            }
        };
        if error.is_limit {
            self.stop_with(build(self));
        }
        self.report(cause, build)
    }

    fn first_success(&mut self, site: Site) -> Value {
        for position in 0..site.count() {
            let (value, errors) = self.hold(true, |walk| walk.argument(site, position));
            if !errors.failed() {
                // What is unknown now may still fail, and then a later argument's type would apply.
                return if value.is_wholly_known() { value } else { Value::dynamic() };
            }
        }
        // Failing is rare, so the reasons are found by evaluating again rather than put into words every time.
        let mut message =
            String::from(if site.count() == 0 { "it needs an argument" } else { "every argument failed:" });
        if !self.nesting.quiet {
            let (_, held) = self.hold(false, |walk| site.written.iter().for_each(|expr| drop(walk.eval(expr))));
            message.extend(held.errors().iter().map(|error| format!("\n- {}. {}", error.summary, error.detail)));
        }
        self.call_failed(site, &FunctionError::new(message), None)
    }

    fn can(&mut self, site: Site) -> Value {
        let (value, errors) = self.hold(true, |walk| walk.argument(site, 0));
        if errors.failed() || value.is_wholly_known() {
            Value::bool(!errors.failed())
        } else {
            Value::unknown(Type::Bool)
        }
    }

    fn convert_to_type(&mut self, site: Site) -> Value {
        let (before, value) = (self.failures, self.argument(site, 0));
        let (ty, defaults) = match parse_type(site.argument_expr(1)) {
            Ok(constraint) => constraint,
            Err(errors) => {
                errors.into_iter().for_each(|error| drop(self.report(site.expr, |_| error)));
                return Value::dynamic();
            }
        };
        if self.failures > before {
            return Value::dynamic();
        }
        let marks = value.deep_marks();
        if !value.is_known() {
            return Value::unknown(ty).with_marks(marks);
        }
        let value = defaults.map_or_else(|| value.clone(), |defaults| defaults.apply(&value));
        match self.nesting.convert(&value, &ty) {
            Ok(converted) => converted.unmarked_deep().with_marks(marks),
            Err(error) => self.call_failed(site, &FunctionError::argument(0, error), Some("value")),
        }
    }
}

fn unknown_function(call: &Call, name: &str, table: FunctionTable) -> Diagnostic {
    let detail = format!("No function is named `{}`.", call.name);
    if name.contains("::") {
        let help = match name.split("::").collect::<Vec<_>>()[..] {
            ["provider", provider, _] => {
                format!("Check that `required_providers` has \"{provider}\", in a version with this function.")
            }
            _ => "A provider's function is called as `provider::NAME::FUNCTION`.".to_owned(),
        };
        return Diagnostic::error("Unknown provider function").at(call.name_span).detail(detail).help(help);
    }
    let help = did_you_mean(name, (table.names)().into_iter().chain(SPECIAL_FORMS));
    Diagnostic::error("Call to unknown function").at(call.name_span).detail(detail).maybe_help(help)
}
