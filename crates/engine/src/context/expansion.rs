//! `count`, `for_each` and `enabled`: which instances a block has.

use std::collections::BTreeMap;
use std::rc::Rc;

use terrane_addr::Key;
use terrane_config::Repetition;
use terrane_diagnostics::{Diagnostic, Span};
use terrane_eval::Phase;
use terrane_plan::DeferredReason;
use terrane_value::{Kind, Marks, Str, Type, Value, convert};

use super::{Deferral, EvalContext, ModuleValues, NodeError, NodeResult};
use crate::dag::NodeId;
use crate::graph::ResourceBlock;

/// The most instances that one block may have, over all instances of its module.
pub const MAX_INSTANCES: i64 = 1_000_000;

#[derive(Debug)]
pub enum Expansion {
    Single,
    Disabled,
    Count(i64),
    /// `each.value` by key.
    Each(BTreeMap<Str, Value>),
}

/// One instance of a block. During validation a repeated block has one with no key, for which both are unknown.
#[derive(Clone, Debug, Default)]
pub struct RepetitionData {
    pub key: Key,
    pub value: Option<Value>,
}

impl RepetitionData {
    pub fn of_key(key: Key) -> RepetitionData {
        RepetitionData { key, value: None }
    }
}

impl Expansion {
    pub fn len(&self) -> usize {
        match self {
            Expansion::Single => 1,
            Expansion::Disabled => 0,
            Expansion::Count(count) => *count as usize,
            Expansion::Each(entries) => entries.len(),
        }
    }

    pub fn instances(&self) -> Box<dyn Iterator<Item = RepetitionData> + '_> {
        match self {
            Expansion::Single | Expansion::Disabled => {
                Box::new(std::iter::repeat_n(RepetitionData::default(), self.len()))
            }
            Expansion::Count(count) => Box::new((0..*count).map(|index| RepetitionData::of_key(Key::Int(index)))),
            Expansion::Each(entries) => Box::new(
                entries
                    .iter()
                    .map(|(key, value)| RepetitionData { key: Key::Str(key.clone()), value: Some(value.clone()) }),
            ),
        }
    }

    pub fn get(&self, key: &Key) -> Option<RepetitionData> {
        match (self, key) {
            (Expansion::Single, Key::None) => Some(RepetitionData::default()),
            (Expansion::Count(count), Key::Int(index)) if (0..*count).contains(index) => {
                Some(RepetitionData::of_key(key.clone()))
            }
            (Expansion::Each(entries), Key::Str(name)) => {
                entries.get(name).map(|value| RepetitionData { key: key.clone(), value: Some(value.clone()) })
            }
            _ => None,
        }
    }

    /// The least expansion that has those of `keys` that suit the repetition.
    pub fn covering<'k>(repetition: &Repetition, mut keys: impl Iterator<Item = &'k Key>) -> Expansion {
        match repetition {
            Repetition::Single => Expansion::Single,
            Repetition::Enabled(_) if keys.next().is_none() => Expansion::Disabled,
            Repetition::Enabled(_) => Expansion::Single,
            Repetition::Count(_) => {
                let ends =
                    keys.filter_map(|key| if let Key::Int(i @ 0..MAX_INSTANCES) = key { Some(i + 1) } else { None });
                Expansion::Count(ends.max().unwrap_or(0))
            }
            Repetition::ForEach(_) => {
                let names = keys.filter_map(|key| if let Key::Str(name) = key { Some(name.clone()) } else { None });
                Expansion::Each(names.map(|name| (name, Value::dynamic())).collect())
            }
        }
    }
}

/// Reads an argument's value, which gives `None` while it is unknown.
type Reader = fn(&Value) -> Result<Option<Expansion>, Diagnostic>;

impl EvalContext<'_> {
    /// Deferred while the instances are not known.
    pub fn expand(&self, node: NodeId, frame: &ModuleValues, repetition: &Repetition) -> NodeResult<Expansion> {
        let (argument, expr, read): (_, _, Reader) = match repetition {
            Repetition::Single => return Ok(Expansion::Single),
            Repetition::Count(expr) => ("count", expr, count),
            Repetition::ForEach(expr) => ("for_each", expr, for_each),
            Repetition::Enabled(expr) => ("enabled", expr, enabled),
        };
        let value = self.scope(frame, &RepetitionData::default()).eval(expr)?;
        match read(&value).map_err(|error| error.at(expr.span))? {
            Some(expansion) => Ok(expansion),
            None => Err(self.unknown_instances(node, argument, expr.span)),
        }
    }

    /// Returns a block that has no stored objects its instances, in every instance of its module.
    pub fn expand_everywhere(&self, block: &ResourceBlock) -> NodeResult<Vec<(Rc<ModuleValues>, RepetitionData)>> {
        let mut instances = Vec::new();
        for frame in self.frames(self.graph.nodes[block.node].module) {
            let expansion = Rc::new(self.expand(block.node, &frame, &block.config.repetition)?);
            instances.extend(expansion.instances().map(|each| (frame.clone(), each)));
            self.limit_instances(instances.len(), block.config.span)?;
            frame.set_expansion(block.index, expansion);
        }
        Ok(instances)
    }

    pub fn unknown_instances(&self, node: NodeId, argument: &str, span: Span) -> NodeError {
        let error =
            invalid(argument, "is not known until apply, and nothing that this run applies would make it known")
                .at(span)
                .help(match self.phase {
                    Phase::Apply => "It was known when the plan was made. Plan again.",
                    _ => "It cannot depend on timestamp(), uuid() or a resource that -target excludes.",
                });
        let (reason, subject) = (DeferredReason::InstanceCountUnknown, argument.to_owned());
        NodeError::Deferred(Rc::new(Deferral { reason, node, subject, errors: error.into() }))
    }

    /// Rejects a block whose instances, over all instances of its module, are too many to hold.
    pub fn limit_instances(&self, total: usize, span: Span) -> NodeResult {
        if total as i64 <= MAX_INSTANCES {
            return Ok(());
        }
        Err(too_many().at(span).into())
    }
}

fn too_many() -> Diagnostic {
    Diagnostic::error("Too many instances").detail(format!("One block can have at most {MAX_INSTANCES} instances."))
}

fn invalid(argument: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(format!("Invalid {argument} argument")).detail(format!("The value of {argument} {problem}."))
}

fn reject_ephemeral(argument: &str, value: &Value) -> Result<(), Diagnostic> {
    if value.marks().contains(Marks::EPHEMERAL) {
        return Err(invalid(argument, "is ephemeral, but the instances that it decides are kept in the state"));
    }
    Ok(())
}

fn count(value: &Value) -> Result<Option<Expansion>, Diagnostic> {
    reject_ephemeral("count", value)?;
    let number = convert(value, &Type::Number).map_err(|_| {
        Diagnostic::error("Incorrect value type")
            .detail(format!("count needs a number, but this is {}.", value.describe()))
    })?;
    match number.as_i64() {
        _ if !number.is_known() => Ok(None),
        Some(count) if count > MAX_INSTANCES => Err(too_many()),
        Some(count @ 0..) => Ok(Some(Expansion::Count(count))),
        _ => Err(invalid("count", &format!("must be a whole number, zero or more, but it is {}", value.describe()))),
    }
}

fn enabled(value: &Value) -> Result<Option<Expansion>, Diagnostic> {
    reject_ephemeral("enabled", value)?;
    let flag = convert(value, &Type::Bool).ok().filter(|flag| !flag.is_null() && flag.marks().is_empty());
    let flag =
        flag.ok_or_else(|| invalid("enabled", &format!("must be true or false, but it is {}", value.describe())))?;
    Ok(flag.as_bool().map(|is_enabled| if is_enabled { Expansion::Single } else { Expansion::Disabled }))
}

fn for_each(value: &Value) -> Result<Option<Expansion>, Diagnostic> {
    reject_ephemeral("for_each", value)?;
    if value.marks().contains(Marks::SENSITIVE) {
        return Err(invalid("for_each", "is sensitive, but its keys would be shown in every instance's address")
            .help("If the keys are no secret, wrap them in nonsensitive()."));
    }
    let fits = matches!(value.ty_ref(), Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_));
    if value.is_null() || !fits {
        let is_sequence = value.as_slice().is_some();
        return Err(invalid("for_each", &format!("must be a map or a set of strings, but it is {}", value.describe()))
            .maybe_help(is_sequence.then(|| "Convert it with toset().".to_owned())));
    }
    let entries = match (value.kind(), value.as_dict()) {
        (_, Some(dict)) => dict.iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
        (Kind::Set(_), _) if value.is_wholly_known() => {
            let entry = |element: &Value| match element.as_str() {
                Some(key) => Ok((Str::from(key), element.clone())),
                None => Err(Diagnostic::error("Invalid for_each set argument").detail(format!(
                    "A set for for_each must hold only strings, but this has {}.",
                    element.describe()
                ))),
            };
            value.children().iter().map(entry).collect::<Result<_, _>>()?
        }
        _ => return Ok(None),
    };
    Ok(Some(Expansion::Each(entries)))
}
