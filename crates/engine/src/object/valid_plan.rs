//! Checks that a planned value honours the configuration.

use terrane_schema::{Block, Nesting};
use terrane_value::{Step, Type, Value};

use super::{Mismatch, MismatchCollector, counterpart};

/// Each mismatch has the configured value as the expected one.
pub fn check(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Mismatch> {
    let mut collector = MismatchCollector::default();
    object(&mut collector, block, prior, config, planned);
    collector.found
}

fn object(collector: &mut MismatchCollector, block: &Block, prior: &Value, config: &Value, planned: &Value) {
    let (Some(members), Some(_)) = (config.as_dict(), planned.as_dict()) else {
        if config.is_known() && (config.is_null() != planned.is_null() || !planned.is_known()) {
            collector.report(config, planned);
        }
        return;
    };
    let null = Value::null(Type::Dynamic);
    for (name, configured) in members.iter() {
        let (before, after) = (prior.get(name).unwrap_or(&null), planned.get(name).unwrap_or(&null));
        let allowed = match block.attributes.get(name) {
            Some(attribute) if attribute.write_only => true,
            _ if after.same_as(configured) || (after.is_null() && configured.is_null()) => true,
            // A provider can drop what is known of an unknown value.
            _ if !after.is_known() && !configured.is_known() => true,
            Some(attribute) if configured.is_null() => attribute.computed,
            // Keeping the old value is how a provider says that the new one means the same.
            Some(_) => !before.is_null() && after.same_as(before),
            None => false,
        };
        if !allowed {
            collector.within(Step::Attr(name.clone()), [config, planned], |collector| match block.inner(name) {
                Some(inner) => nested(collector, inner, before, configured, after),
                None if alike(configured, after) => {}
                None => collector.report(configured, after),
            });
        }
    }
}

fn nested(collector: &mut MismatchCollector, inner: (Nesting, &Block), prior: &Value, config: &Value, planned: &Value) {
    let (nesting, block) = inner;
    if !config.is_known() || !planned.is_known() || config.is_null() != planned.is_null() {
        return collector.report(config, planned);
    }
    if nesting.is_single() {
        return object(collector, block, prior, config, planned);
    }
    // The elements of a set cannot be paired up, and those with unknown parts may yet turn out to be one.
    if nesting == Nesting::Set {
        if config.is_wholly_known() && planned.is_wholly_known() && planned.len() > config.len() {
            collector.report(config, planned);
        }
        return;
    }
    if config.len() != planned.len() {
        return collector.report(config, planned);
    }
    let null = Value::null(Type::Dynamic);
    for (index, configured) in config.children().iter().enumerate() {
        let [before, after] = [prior, planned].map(|value| counterpart(config, index, value).unwrap_or(&null));
        collector.within(config.step_to(index), [config, planned], |collector| {
            object(collector, block, before, configured, after);
        });
    }
}

/// The same, apart from what is known about unknown parts.
fn alike(config: &Value, planned: &Value) -> bool {
    !config.is_wholly_known()
        && !planned.is_wholly_known()
        && config.unknown_as_null().same_as(&planned.unknown_as_null())
}
