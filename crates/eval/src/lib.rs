//! Evaluates expressions and templates, and calls functions. Knows nothing of resources, and nothing is async.

mod access;
mod call;
mod conditional;
mod context;
mod evaluator;
mod forecast;
mod function;
mod iteration;
mod operators;
mod repeats;
mod rope;
mod scope;
mod template;
mod type_constraint;

pub use access::{apply_steps, get_attr, index};
pub use context::{Context, FileResults, FunctionTable, Phase};
pub use evaluator::{Evaluator, eval_constant};
pub use function::{CallContext, ExternalParam, Function, FunctionError, FunctionResult, Param, TypeSpec};
pub use scope::{EmptyScope, MapScope, Scope};
pub use template::unknown_string_with_prefix;
pub use type_constraint::{Defaults, type_constraint};
