//! Indexes the large sequences that are searched again and again, so that `contains` in a loop is not quadratic.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;

use rustc_hash::FxHashMap;
use terrane_eval::Context;
use terrane_value::Value;

const SMALLEST_INDEXED: usize = 64;
const REMEMBERED: usize = 8;
/// An index costs about as much as this many searches without one.
const SEARCHES_BEFORE_INDEX: usize = 8;

struct Searched {
    sequence: Value,
    searches: usize,
    positions: FxHashMap<Value, usize>,
}

/// Where `wanted` first is in `sequence`. Both are wholly known and unmarked.
pub fn position(context: &Context, sequence: &Value, wanted: &Value) -> Option<usize> {
    let elements = sequence.children();
    let scan = || elements.iter().position(|element| element.same_as(wanted));
    if elements.len() < SMALLEST_INDEXED {
        return scan();
    }
    let Ok(recent) = context.cached("", || Ok::<_, Infallible>(RefCell::new(VecDeque::<Searched>::new())));
    let mut recent = recent.borrow_mut();
    let earlier = recent.iter().position(|searched| searched.sequence.is_clone_of(sequence));
    let new = || Searched { sequence: sequence.clone(), searches: 0, positions: FxHashMap::default() };
    let mut searched = earlier.and_then(|index| recent.remove(index)).unwrap_or_else(new);
    searched.searches += 1;
    if searched.searches == SEARCHES_BEFORE_INDEX {
        searched.positions = elements.iter().cloned().zip(0..elements.len()).rev().collect();
    }
    let found = if searched.positions.is_empty() { scan() } else { searched.positions.get(wanted).copied() };
    recent.truncate(REMEMBERED - 1);
    recent.push_front(searched);
    found
}
