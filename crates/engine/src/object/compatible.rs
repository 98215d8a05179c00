//! Checks that a value is compatible with an earlier plan: only what was unknown may differ.

use rustc_hash::FxHashSet;
use terrane_schema::Block;
use terrane_value::{Kind, Value};

use super::{Mismatch, MismatchCollector, counterpart};

pub fn check(block: &Block, planned: &Value, actual: &Value) -> Vec<Mismatch> {
    let mut collector = MismatchCollector::default();
    compare(&mut collector, Shape::Object(block), planned, actual);
    collector.found
}

/// What the schema says a value is. Only blocks need it, since no blocks can be null or an empty collection.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Object(&'a Block),
    Blocks(&'a Block),
    Plain,
}

impl<'a> Shape<'a> {
    fn of_child(self, value: &Value, index: usize) -> Shape<'a> {
        match (self, value.as_dict()) {
            (Shape::Object(block), Some(dict)) => match block.blocks.get(&dict.names()[index]) {
                Some(inner) if inner.nesting.is_single() => Shape::Object(&inner.block),
                Some(inner) => Shape::Blocks(&inner.block),
                None => Shape::Plain,
            },
            (Shape::Blocks(block), _) => Shape::Object(block),
            _ => Shape::Plain,
        }
    }
}

fn compare(collector: &mut MismatchCollector, shape: Shape<'_>, planned: &Value, actual: &Value) {
    if planned.same_as(actual) || (planned.is_null() && actual.is_null()) {
        return;
    }
    let is_blocks = matches!(shape, Shape::Blocks(_));
    let fits = match planned.kind() {
        Kind::Unknown(_) => !actual.is_known() || planned.could_be(actual),
        _ if is_blocks && (planned.is_null() || actual.is_null() || !actual.is_known()) => true,
        _ if !actual.is_known() || planned.is_null() || actual.is_null() => false,
        Kind::Set(_) => sets_fit(shape.of_child(planned, 0), planned, actual),
        Kind::List(_) | Kind::Tuple(_) | Kind::Map(_) | Kind::Object(_) => {
            let same_keys = planned.as_dict().map(|dict| dict.names()) == actual.as_dict().map(|dict| dict.names());
            let pairs_up = same_keys && planned.len() == actual.len() && !actual.ty_ref().is_primitive();
            for (index, before) in planned.children().iter().enumerate().filter(|_| pairs_up) {
                if let Some(after) = counterpart(planned, index, actual).filter(|after| !before.same_as(after)) {
                    collector.within(planned.step_to(index), [planned, actual], |collector| {
                        compare(collector, shape.of_child(planned, index), before, after);
                    });
                }
            }
            pairs_up
        }
        _ => false,
    };
    if !fits {
        collector.report(planned, actual);
    }
}

/// Each element on either side must fit some element on the other. Unknown elements can merge but not multiply.
fn sets_fit(shape: Shape<'_>, planned: &Value, actual: &Value) -> bool {
    let fits = |before: &Value, after: &Value| {
        let mut collector = MismatchCollector::default();
        compare(&mut collector, shape, before, after);
        collector.found.is_empty()
    };
    let (before, after) = (planned.children(), actual.children());
    let (had, has): (FxHashSet<_>, FxHashSet<_>) = (before.iter().collect(), after.iter().collect());
    after.len() <= before.len()
        && before.iter().all(|old| has.contains(old) || after.iter().any(|new| fits(old, new)))
        && after.iter().all(|new| had.contains(new) || before.iter().any(|old| fits(old, new)))
}
