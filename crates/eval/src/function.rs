//! How a function declares itself, so that nulls, unknowns and marks are handled in one place.

use std::fmt;

use terrane_value::{Marks, PathError, Type, Value};

use crate::evaluator::Nesting;
use crate::{Context, Phase, Scope};

/// A type that can be written in a constant.
#[derive(Clone, Copy, Debug)]
pub enum TypeSpec {
    Dynamic,
    Bool,
    Number,
    String,
    List(&'static TypeSpec),
    Set(&'static TypeSpec),
    Map(&'static TypeSpec),
}

impl TypeSpec {
    pub fn ty(self) -> Type {
        match self {
            TypeSpec::Dynamic => Type::Dynamic,
            TypeSpec::Bool => Type::Bool,
            TypeSpec::Number => Type::Number,
            TypeSpec::String => Type::String,
            TypeSpec::List(element) => Type::list(element.ty()),
            TypeSpec::Set(element) => Type::set(element.ty()),
            TypeSpec::Map(element) => Type::map(element.ty()),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Allowed {
    null: bool,
    unknown: bool,
    dynamic: bool,
    marked: bool,
}

/// An argument is converted to its parameter's type. By default it then reaches the implementation not null, known
/// (though perhaps with unknown parts) and with no marks.
#[derive(Clone, Copy)]
pub struct Param {
    name: &'static str,
    ty: TypeSpec,
    allowed: Allowed,
}

impl Param {
    pub const fn new(name: &'static str, ty: TypeSpec) -> Param {
        Param { name, ty, allowed: Allowed { null: false, unknown: false, dynamic: false, marked: false } }
    }

    /// Otherwise null is an error.
    pub const fn allow_null(mut self) -> Param {
        self.allowed.null = true;
        self
    }

    /// Otherwise an unknown argument makes the result an unknown of the return type.
    pub const fn allow_unknown(mut self) -> Param {
        self.allowed.unknown = true;
        self
    }

    /// Otherwise an argument with no type, a bare `null` included, makes even the result's type unknown.
    pub const fn allow_dynamic(mut self) -> Param {
        self.allowed.dynamic = true;
        self
    }

    /// Otherwise the argument's marks, however deep, move to the result.
    pub const fn allow_marked(mut self) -> Param {
        self.allowed.marked = true;
        self
    }
}

/// A parameter of a provider's function.
#[derive(Clone, Debug)]
pub struct ExternalParam {
    pub name: String,
    pub ty: Type,
    pub allow_null: bool,
    /// Otherwise an unknown anywhere in the argument makes the result unknown.
    pub allow_unknown: bool,
}

#[derive(Clone, Debug)]
pub struct FunctionError {
    /// The position of the argument at fault. This decides between the two summaries that a failed call can have.
    pub argument: Option<usize>,
    pub message: String,
    pub(crate) is_public: bool,
    pub(crate) is_limit: bool,
}

pub type FunctionResult<T = Value> = Result<T, FunctionError>;

impl FunctionError {
    /// "Error in function call".
    pub fn new(message: impl fmt::Display) -> FunctionError {
        FunctionError { argument: None, message: message.to_string(), is_public: false, is_limit: false }
    }

    /// "Invalid function argument".
    pub fn argument(position: usize, message: impl fmt::Display) -> FunctionError {
        FunctionError { argument: Some(position), ..FunctionError::new(message) }
    }

    /// A refusal to do an absurd amount of work. `try` does not catch it, because the peers would have a result.
    pub fn limit(message: impl fmt::Display) -> FunctionError {
        FunctionError { is_limit: true, ..FunctionError::new(message).public() }
    }

    /// Promises that the message quotes no argument. Other messages are withheld when an argument is marked.
    pub fn public(self) -> FunctionError {
        FunctionError { is_public: true, ..self }
    }
}

/// What an implementation can reach.
pub struct CallContext<'a> {
    pub context: &'a Context,
    /// Dynamic while the return type is being worked out.
    pub return_type: Type,
    pub(crate) scope: &'a dyn Scope,
    pub(crate) nesting: Nesting<'a>,
}

type Implementation = fn(&CallContext, &[Value]) -> FunctionResult;
type TypeRule = fn(&CallContext, &[Value]) -> FunctionResult<Type>;

#[derive(Clone, Copy)]
enum Returns {
    Always(TypeSpec),
    Computed(TypeRule),
}

struct External {
    name: String,
    params: Vec<ExternalParam>,
    variadic: Option<ExternalParam>,
    returns: Type,
}

pub struct Function {
    name: &'static str,
    params: &'static [Param],
    variadic: Option<Param>,
    returns: Returns,
    described_as: Option<TypeSpec>,
    implementation: Implementation,
    never_null: bool,
    pub(crate) impure: bool,
    reads_files: bool,
    /// Takes the place of the name, signature and implementation above.
    external: Option<Box<External>>,
}

impl Function {
    pub const fn new(name: &'static str, params: &'static [Param], returns: TypeSpec, run: Implementation) -> Function {
        Function {
            name,
            params,
            variadic: None,
            returns: Returns::Always(returns),
            described_as: None,
            implementation: run,
            never_null: false,
            impure: false,
            reads_files: false,
            external: None,
        }
    }

    /// Takes any number of further arguments.
    pub const fn variadic(mut self, param: Param) -> Function {
        self.variadic = Some(param);
        self
    }

    /// Works out the return type from the arguments, which may be unknown whatever their parameters allow.
    pub const fn return_type(mut self, rule: TypeRule) -> Function {
        self.returns = Returns::Computed(rule);
        self
    }

    /// The return type that Terraform lists for editors, where that is not the one used here.
    pub const fn described_as(mut self, returns: TypeSpec) -> Function {
        self.described_as = Some(returns);
        self
    }

    /// An unknown result is known not to be null.
    pub const fn never_null(mut self) -> Function {
        self.never_null = true;
        self
    }

    /// The result differs from call to call, so it is unknown before apply.
    pub const fn impure(mut self) -> Function {
        self.impure = true;
        self
    }

    /// The result depends on files, so apply checks that it is what the plan saw.
    pub const fn reading_files(mut self) -> Function {
        self.reads_files = true;
        self
    }

    /// A function whose signature is learned at run time. [`Scope::call_external`] runs it, without marks.
    pub fn external(
        name: impl Into<String>,
        params: Vec<ExternalParam>,
        variadic: Option<ExternalParam>,
        returns: Type,
    ) -> Function {
        let external = External { name: name.into(), params, variadic, returns };
        let base = Function::new("", &[], TypeSpec::Dynamic, |_, _| Ok(Value::dynamic()));
        Function { external: Some(Box::new(external)), ..base }
    }

    pub fn name(&self) -> &str {
        self.external.as_ref().map_or(self.name, |external| &external.name)
    }

    pub fn reads_files(&self) -> bool {
        self.reads_files
    }

    pub(crate) fn is_external(&self) -> bool {
        self.external.is_some()
    }

    /// The number of required arguments.
    pub fn arity(&self) -> usize {
        self.external.as_ref().map_or(self.params.len(), |external| external.params.len())
    }

    pub fn is_variadic(&self) -> bool {
        self.param(self.arity()).is_some()
    }

    /// The name and type of the parameter that takes the argument at `position`, and whether it may be null.
    pub fn parameter(&self, position: usize) -> Option<(&str, Type, bool)> {
        self.param(position).map(|(name, ty, allowed)| (name, ty, allowed.null))
    }

    pub fn described_return_type(&self) -> Type {
        self.described_as.map_or_else(|| self.declared_return_type(), TypeSpec::ty)
    }

    /// Dynamic if it depends on the arguments.
    pub fn declared_return_type(&self) -> Type {
        match (&self.external, self.returns) {
            (Some(external), _) => external.returns.clone(),
            (None, Returns::Always(spec)) => spec.ty(),
            (None, Returns::Computed(_)) => Type::Dynamic,
        }
    }

    fn param(&self, position: usize) -> Option<(&str, Type, Allowed)> {
        let Some(external) = &self.external else {
            let param = self.params.get(position).or(self.variadic.as_ref())?;
            return Some((param.name, param.ty.ty(), param.allowed));
        };
        let param = external.params.get(position).or(external.variadic.as_ref())?;
        let allowed = Allowed { null: param.allow_null, unknown: param.allow_unknown, dynamic: true, marked: false };
        Some((&param.name, param.ty.clone(), allowed))
    }

    /// Calls the function as an expression would.
    pub fn call(&self, caller: &CallContext, args: &[Value]) -> FunctionResult {
        let prepared = self.prepare(caller, args)?;
        if prepared.is_untyped {
            return Ok(Value::dynamic().with_marks(prepared.marks));
        }
        let nesting = Nesting { veiled: caller.nesting.veiled || !prepared.marks.is_empty(), ..caller.nesting };
        let mut call = CallContext { return_type: Type::Dynamic, nesting, ..*caller };
        call.return_type = match self.returns {
            Returns::Computed(rule) => rule(&call, &prepared.args)?,
            Returns::Always(_) => self.declared_return_type(),
        };
        let result = if prepared.is_unknown || self.impure && call.context.phase != Phase::Apply {
            Value::unknown(call.return_type)
        } else {
            self.run(&call, &prepared.args)?
        };
        Ok(if self.never_null { result.refine_not_null() } else { result }.with_marks(prepared.marks))
    }

    fn run(&self, call: &CallContext, args: &[Value]) -> FunctionResult {
        let result = match &self.external {
            Some(external) => call.scope.call_external(&external.name, args)?,
            None => (self.implementation)(call, args)?,
        };
        if self.reads_files && !call.context.agrees_with_plan(self.name, args, &result) {
            let message = "the result is not what it was when the plan was made, so a file has changed; plan again";
            return Err(FunctionError::new(message).public());
        }
        Ok(result)
    }

    fn prepare(&self, caller: &CallContext, args: &[Value]) -> FunctionResult<Prepared> {
        let wrong_count = || FunctionError::new(format!("{} arguments is the wrong number", args.len())).public();
        if args.len() < self.arity() {
            return Err(wrong_count());
        }
        let mut prepared = Prepared { args: Vec::with_capacity(args.len()), ..Prepared::default() };
        for (position, given) in args.iter().enumerate() {
            let (_, ty, allowed) = self.param(position).ok_or_else(wrong_count)?;
            let refuse = |error: PathError| FunctionError::argument(position, error).public();
            let mut arg = caller.nesting.convert(given, &ty).map_err(refuse)?;
            if arg.is_null() && !allowed.null && !prepared.is_untyped {
                return Err(refuse(PathError::new("it must not be null")));
            }
            if !allowed.marked && !arg.deep_marks().is_empty() {
                prepared.marks |= arg.deep_marks();
                arg = arg.unmarked_deep();
            }
            let is_known = if self.external.is_some() { arg.is_wholly_known() } else { arg.is_known() };
            prepared.is_unknown |= !is_known && !allowed.unknown;
            prepared.is_untyped |= arg.is_untyped() && !allowed.dynamic;
            prepared.args.push(arg);
        }
        Ok(prepared)
    }
}

#[derive(Default)]
struct Prepared {
    args: Vec<Value>,
    marks: Marks,
    is_unknown: bool,
    is_untyped: bool,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function {}", self.name())
    }
}
