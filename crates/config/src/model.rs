//! What a configuration declares, with overrides merged and everything checked that needs no schema or value.
//! Each `span` is that of a block's header.

use std::path::PathBuf;
use std::sync::Arc;

use terrane_addr::{ActionEvent, ConfigResource, LocalProvider, ModulePath, ProviderSource, ResourceName, Target};
use terrane_diagnostics::{SourceId, Span};
use terrane_eval::Defaults;
use terrane_syntax::{Block, Body, Expr, Traversal};
use terrane_value::{Path, Str, Type, Value};

use crate::{Constraints, ModuleOrigin};

pub type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// An index into [`Config::modules`].
pub type ModuleId = usize;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The root is first, and a parent comes before its children.
    pub modules: Vec<ModuleNode>,
    pub deprecations: Deprecations,
}

/// In which modules a deprecated variable, or the use of a deprecated output, gives a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deprecations {
    #[default]
    All,
    /// Those that the root reaches by relative paths alone.
    Local,
    None,
}

/// A module at one place in the tree.
#[derive(Clone, Debug)]
pub struct ModuleNode {
    pub path: ModulePath,
    /// The caller, and the index of the call in its `calls`.
    pub parent: Option<(ModuleId, usize)>,
    /// What `path.module` gives.
    pub dir: PathBuf,
    /// Shared by every call of the same directory.
    pub module: Arc<Module>,
    /// One for each of `module.calls`, in that order, unless loading had errors.
    pub children: Map<Str, ModuleId>,
    /// `None` for the root.
    pub origin: Option<ModuleOrigin>,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// How many configuration files it has.
    pub file_count: usize,
    pub sources: Vec<SourceId>,
    pub required_versions: Vec<(Constraints, Span)>,
    pub variables: Map<Str, Variable>,
    pub locals: Map<Str, Local>,
    pub outputs: Map<Str, Output>,
    /// Of every mode, with the data sources that are in `check` blocks.
    pub resources: Map<ResourceName, Resource>,
    pub calls: Map<Str, ModuleCall>,
    pub checks: Map<Str, Check>,
    pub providers: Map<LocalProvider, ProviderBlock>,
    /// By local name.
    pub required_providers: Map<Str, RequiredProvider>,
    /// By local name.
    pub provider_metas: Map<Str, (Body, Span)>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
    /// A `cloud` block counts as a backend of that kind.
    pub backend: Option<Backend>,
    /// The `encryption` block, then those of override files. Only the root module's count.
    pub encryption: Vec<Block>,
}

impl Module {
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        let declared = self.required_providers.get(local_name);
        declared.map_or_else(|| ProviderSource::implied(local_name), |required| required.source.clone())
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub span: Span,
    pub description: Option<Str>,
    /// `Dynamic` if there is no constraint. May have optional attributes.
    pub ty: Type,
    pub defaults: Option<Defaults>,
    /// Whether text from `-var` or the environment is an expression, not the string itself.
    pub parses_expressions: bool,
    /// Already converted. `None` makes the variable required.
    pub default: Option<Value>,
    pub nullable: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub is_const: bool,
    /// The message, and where it is written.
    pub deprecated: Option<(Str, Span)>,
    pub validations: Vec<Condition>,
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub span: Span,
    pub condition: Expr,
    pub error_message: Expr,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Str,
    pub span: Span,
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub span: Span,
    pub description: Option<Str>,
    pub expr: Expr,
    pub ty: Option<(Type, Option<Defaults>)>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<Str>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
    /// `lifecycle { enabled = … }`
    Enabled(Expr),
}

/// A use of a provider configuration: `aws`, `aws.west` or `aws.by_region[each.key]`.
#[derive(Clone, Debug)]
pub struct ProviderRef {
    pub local: LocalProvider,
    pub key: Option<Expr>,
    /// The resource's header if the provider is implied by its type.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    pub span: Span,
    pub type_span: Span,
    /// Without meta-arguments, and with the content of a `_` block.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderRef,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub lifecycle: Lifecycle,
    pub provisioning: Provisioning,
    /// The `check` block that it is in.
    pub check: Option<Str>,
    /// The file that its text will be written to, if it is not in any yet.
    pub generated_in: Option<Str>,
    /// Set for a `list` block.
    pub list_options: Option<Box<ListOptions>>,
}

#[derive(Clone, Debug)]
pub struct ListOptions {
    pub include_resource: Option<Expr>,
    pub limit: Option<Expr>,
}

impl Resource {
    /// A block with no meta-arguments.
    pub(crate) fn plain(
        name: ResourceName,
        (span, type_span): (Span, Span),
        provider: ProviderRef,
        body: Body,
    ) -> Resource {
        Resource {
            name,
            span,
            type_span,
            body,
            provider,
            repetition: Repetition::Single,
            depends_on: Vec::new(),
            preconditions: Vec::new(),
            postconditions: Vec::new(),
            lifecycle: Lifecycle::default(),
            provisioning: Provisioning::default(),
            check: None,
            list_options: None,
            generated_in: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    /// Any expression that is known when planning.
    pub prevent_destroy: Option<Expr>,
    /// `destroy = false`
    pub forget: bool,
    pub ignore_all_changes: bool,
    pub ignore_changes: Vec<(Path, Span)>,
    pub replace_triggered_by: Vec<Trigger>,
    pub action_triggers: Vec<ActionTrigger>,
}

#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub events: Vec<ActionEvent>,
    pub condition: Option<Expr>,
    pub actions: Vec<ActionRef>,
}

/// An element of a trigger's `actions`: `action.type.name[key]`.
#[derive(Clone, Debug)]
pub struct ActionRef {
    pub span: Span,
    pub name: ResourceName,
    pub key: Option<Expr>,
}

/// An element of `replace_triggered_by`: `type.name[key].path`.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub span: Span,
    pub resource: ResourceName,
    /// The steps after the name, of which the first may be an instance key.
    /// A key may refer only to `count.index` or `each`.
    pub steps: Vec<KeyedStep>,
}

/// A step of an address whose instance keys may be expressions.
#[derive(Clone, Debug)]
pub enum KeyedStep {
    Attr(Str),
    Index(Expr),
}

#[derive(Clone, Debug, Default)]
pub struct Provisioning {
    pub connection: Option<(Body, Span)>,
    pub provisioners: Vec<Provisioner>,
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: Str,
    pub span: Span,
    pub body: Body,
    pub connection: Option<(Body, Span)>,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    pub span: Span,
    pub source: Expr,
    pub version: Option<Expr>,
    /// Not yet checked against the module's variables: the peers do that when they validate, and so does the engine.
    pub arguments: Map<Str, terrane_syntax::Attribute>,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    pub providers: Vec<PassedProvider>,
    pub ignore_nested_deprecations: bool,
}

/// An element of `providers`: `inner = outer`.
#[derive(Clone, Debug)]
pub struct PassedProvider {
    /// The child's name for the configuration.
    pub inner: LocalProvider,
    pub inner_span: Span,
    /// The caller's name for it.
    pub outer: ProviderRef,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    pub span: Span,
    pub data: Option<ResourceName>,
    pub asserts: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub local: LocalProvider,
    pub span: Span,
    /// Without `alias`, `version` and `for_each`. In a child module, an empty one may stand for a passed configuration.
    pub body: Body,
    pub for_each: Option<Expr>,
    pub version: Option<Constraints>,
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub source: ProviderSource,
    /// Whether the host was written, rather than left to the default.
    pub names_host: bool,
    pub span: Span,
    pub configuration_aliases: Vec<Str>,
    pub version: Constraints,
}

/// Both ends are relative to the module that has the block, and are both modules or both resources.
#[derive(Clone, Debug)]
pub struct Moved {
    pub span: Span,
    pub from: Target,
    pub to: Target,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub span: Span,
    /// Relative to the module that has the block, with no instance keys.
    pub from: Target,
    pub destroy: bool,
    /// `destroy` is set in the block, so it overrides an object's stored `skip_destroy`.
    pub is_destroy_explicit: bool,
    pub provisioning: Provisioning,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub span: Span,
    /// Relative to the module that has the block.
    pub to: ConfigResource,
    pub to_span: Span,
    /// The key after each module name in `to`, and last the resource's.
    pub keys: Vec<Option<Expr>>,
    pub id: Option<Expr>,
    pub identity: Option<Expr>,
    pub for_each: Option<Expr>,
    pub provider: Option<ProviderRef>,
}

#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Str,
    pub span: Span,
    pub body: Body,
}
