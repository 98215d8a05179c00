//! `ignore_changes`: puts prior values back where the configuration is not to count.

use terrane_config::Lifecycle;
use terrane_schema::Block;
use terrane_value::{Kind, Marks, Step, Type, Value};

use super::{counterpart, is_identical};

/// The configuration that the provider is to see.
pub fn in_config(lifecycle: &Lifecycle, block: &Block, prior: &Value, config: &Value) -> Value {
    if lifecycle.ignore_all_changes && !prior.is_null() {
        return as_config(block, prior);
    }
    in_plan(lifecycle, prior, config)
}

/// The old SDK can plan a change to an ignored attribute, so its plans get the same treatment.
pub fn in_plan(lifecycle: &Lifecycle, prior: &Value, value: &Value) -> Value {
    if prior.is_null() {
        return value.clone();
    }
    if lifecycle.ignore_all_changes {
        return prior.clone();
    }
    let restored = |value: Value, path: &[Step]| restore(prior, &value, path).unwrap_or(value);
    lifecycle.ignore_changes.iter().fold(value.clone(), |value, (path, _)| restored(value, &path.0))
}

/// An object without the attributes that no configuration can set.
fn as_config(block: &Block, object: &Value) -> Value {
    let Some(members) = object.as_dict() else { return object.clone() };
    let member = |name: &str, value: &Value| match (block.attributes.get(name), block.inner(name)) {
        (Some(attribute), _) if attribute.is_read_only() => Value::null(attribute.ty.clone()),
        (_, Some((nesting, inner))) => nesting.map_objects(value, |object| as_config(inner, object)),
        _ => value.clone(),
    };
    object.with_children(members.iter().map(|(name, value)| member(name, value)).collect())
}

/// `None` if there is nothing to put back.
fn restore(prior: &Value, value: &Value, path: &[Step]) -> Option<Value> {
    let Some((step, rest)) = path.split_first() else {
        // `is_identical` ignores the type of a null, but a provider can see it.
        return (!prior.same_as(value) || !is_identical(prior, value)).then(|| prior.clone());
    };
    let index = match (step, value.kind()) {
        // Terraform applies a final quoted key only to a map. Anything else is ignored whole.
        (Step::Index(key), _) if rest.is_empty() && key.as_str().is_some() => {
            let is_map = matches!(value.ty_ref(), Type::Map(_));
            return if is_map { restore_key(prior, value, key.as_str()?) } else { restore(prior, value, rest) };
        }
        (Step::Index(index), Kind::List(_) | Kind::Tuple(_)) => usize::try_from(index.as_i64()?).ok()?,
        (Step::Index(key), Kind::Map(_)) => value.as_dict()?.names().binary_search(&key.as_str()?.into()).ok()?,
        (Step::Attr(name), Kind::Object(_)) => value.as_dict()?.names().binary_search(name).ok()?,
        _ => return None,
    };
    let mut children = value.children().to_vec();
    let child = children.get_mut(index)?;
    *child = restore(counterpart(value, index, prior)?, child, rest)?;
    Some(value.with_children(children))
}

/// A map's key may also have appeared or disappeared.
fn restore_key(prior: &Value, map: &Value, key: &str) -> Option<Value> {
    let (before, now) = (prior.get(key), map.get(key));
    if !map.is_known() || before.zip(now).map_or(before.is_none() && now.is_none(), |(a, b)| is_identical(a, b)) {
        return None;
    }
    let others = map.as_dict().into_iter().flat_map(|dict| dict.iter()).filter(|(name, _)| name.as_str() != key);
    let mut entries: Vec<_> = others.map(|(name, value)| (name.clone(), value.clone())).collect();
    let marks = if map.marks().is_empty() { prior.marks() } else { Marks::NONE };
    entries.extend(before.map(|value| (key.into(), value.clone().with_marks(marks))));
    if entries.is_empty() && prior.is_null() {
        return Some(prior.clone());
    }
    let element = before.map_or(map.ty_ref().element()?.clone(), Value::ty);
    Some(Value::map(element, entries).with_marks(map.marks()))
}
