//! Draws the changed blocks and what depends on them, from left to right. When there are too many to read, it draws
//! modules instead, and then types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::ConfigResource;
use terrane_plan::{Plan, ResourceChange};

use super::{Dependencies, Fate, escape, module_name};
use crate::style::fit;

const MOST_BOXES: usize = 80;
const WIDTH: usize = 270;
const HEIGHT: usize = 40;
const STEP_ACROSS: usize = WIDTH + 50;
const STEP_DOWN: usize = HEIGHT + 10;

#[derive(Default)]
struct Node {
    /// Empty for what only depends on a change.
    fates: BTreeMap<Fate, usize>,
    needs: BTreeSet<usize>,
}

pub struct Picture {
    unit: &'static str,
    name_of: fn(&ConfigResource) -> String,
    names: Vec<String>,
    nodes: Vec<Node>,
}

type Grouping = (&'static str, fn(&ConfigResource) -> String);

const BY_TYPE: Grouping = ("resource type", |addr| addr.resource.type_name.to_string());
const FINER: [Grouping; 3] = [
    ("resource block", ConfigResource::to_string),
    ("module", |addr| module_name(&addr.module)),
    ("top-level module", |addr| {
        addr.module.0.first().map_or_else(|| module_name(&addr.module), |name| format!("module.{name}"))
    }),
];

impl Picture {
    pub fn new(changes: &[&ResourceChange], dependencies: &Dependencies) -> Picture {
        let shown = affected(changes, dependencies);
        let names = |(_, name_of): &Grouping| shown.iter().map(name_of).collect::<BTreeSet<_>>();
        let is_readable = |grouping: &&Grouping| (shown.len().min(2)..=MOST_BOXES).contains(&names(grouping).len());
        let grouping = FINER.iter().find(is_readable).unwrap_or(&BY_TYPE);
        let names: Vec<String> = names(grouping).into_iter().collect();
        let nodes = names.iter().map(|_| Node::default()).collect();
        let mut picture = Picture { unit: grouping.0, name_of: grouping.1, names, nodes };
        for change in changes {
            let node = picture.node_of(&change.addr.config());
            *picture.nodes[node].fates.entry(Fate::of(change)).or_default() += 1;
        }
        for (addr, needs) in dependencies.iter().filter(|(addr, _)| shown.contains(addr)) {
            let node = picture.node_of(addr);
            let needs: Vec<usize> =
                needs.iter().filter(|other| shown.contains(other)).map(|other| picture.node_of(other)).collect();
            picture.nodes[node].needs.extend(needs.into_iter().filter(|&other| other != node));
        }
        picture
    }

    pub fn node_of(&self, addr: &ConfigResource) -> usize {
        self.names.binary_search(&(self.name_of)(addr)).unwrap_or(0)
    }

    /// Each node stands right of what it needs. Modules can need each other, and then the first by name goes first.
    fn places(&self) -> Vec<(usize, usize)> {
        let mut columns: Vec<Option<usize>> = vec![None; self.nodes.len()];
        loop {
            let mut open = (0..self.nodes.len()).filter(|&node| columns[node].is_none());
            let is_ready = |&node: &usize| self.nodes[node].needs.iter().all(|&other| columns[other].is_some());
            let Some(node) = open.clone().find(is_ready).or(open.next()) else { break };
            columns[node] = Some(
                self.nodes[node].needs.iter().filter_map(|&other| columns[other]).max().map_or(0, |last| last + 1),
            );
        }
        let mut order: Vec<usize> = (0..self.nodes.len()).collect();
        order.sort_by_key(|&node| (self.nodes[node].fates.is_empty(), self.nodes[node].fates.keys().next()));
        let (mut filled, mut places) = (vec![0; self.nodes.len()], vec![(0, 0); self.nodes.len()]);
        for (node, column) in order.into_iter().filter_map(|node| Some((node, columns[node]?))) {
            places[node] = (2 + column * STEP_ACROSS, 2 + filled[column] * STEP_DOWN);
            filled[column] += 1;
        }
        places
    }

    pub fn draw(&self, out: &mut String) {
        let places = self.places();
        let (width, height) =
            places.iter().fold((0, 0), |(w, h), &(x, y)| (w.max(x + WIDTH + 2), h.max(y + HEIGHT + 2)));
        let _ = writeln!(
            out,
            "<h2>What it affects</h2>\n<p class=\"note\">Each box is a {}, right of what it depends on. A dashed one \
             only depends on a change. Click one to list its changes.</p>\n\
             <div class=\"scroll\"><svg width=\"{width}\" height=\"{height}\">",
            self.unit
        );
        for (node, &(x, y)) in self.nodes.iter().zip(&places) {
            for (from_x, from_y) in
                node.needs.iter().map(|&other| (places[other].0 + WIDTH, places[other].1 + HEIGHT / 2))
            {
                let (middle, y) = ((from_x + x) / 2, y + HEIGHT / 2);
                let _ = writeln!(out, "<path d=\"M{from_x} {from_y}C{middle} {from_y} {middle} {y} {x} {y}\"/>");
            }
        }
        for (index, ((node, name), (x, y))) in self.nodes.iter().zip(&self.names).zip(places).enumerate() {
            let class = node.fates.keys().next().map_or("affected", |fate| fate.word());
            let counts: Vec<String> =
                node.fates.iter().map(|(fate, count)| format!("{count} {}", fate.word())).collect();
            let counts = if counts.is_empty() { "no change".to_owned() } else { counts.join(", ") };
            let _ = writeln!(
                out,
                "<g class=\"{class}\" data-node=\"{index}\" transform=\"translate({x} {y})\">\
                 <title>{}: {counts}</title>\
                 <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"5\"/><text x=\"8\" y=\"16\">{}</text>\
                 <text class=\"counts\" x=\"8\" y=\"32\">{}</text></g>",
                escape(name),
                escape(&fit(name, 35)),
                fit(&counts, 35),
            );
        }
        out.push_str("</svg></div>\n");
    }
}

/// Adds the blocks that are no longer declared, with what the state says that they depend on.
pub fn with_remembered(plan: &Plan, declared: &Dependencies) -> Vec<(ConfigResource, Vec<ConfigResource>)> {
    let stored = || plan.prior_state.resources.iter().map(|(addr, resource)| (addr.config(), resource));
    let by_name: FxHashMap<String, ConfigResource> = stored().map(|(addr, _)| (addr.to_string(), addr)).collect();
    let is_declared: FxHashSet<&ConfigResource> = declared.iter().map(|(addr, _)| addr).collect();
    let removed = stored().filter(|(addr, _)| !is_declared.contains(addr)).map(|(addr, resource)| {
        let object = resource.instances.values().find_map(|instance| instance.current.as_ref());
        let names = object.iter().flat_map(|object| object.dependencies.iter());
        (addr, names.filter_map(|name| by_name.get(name.as_str()).cloned()).collect())
    });
    declared.iter().cloned().chain(removed).collect()
}

/// The changed blocks, and all that depend on them.
fn affected(changes: &[&ResourceChange], dependencies: &Dependencies) -> FxHashSet<ConfigResource> {
    let mut dependents: FxHashMap<&ConfigResource, Vec<&ConfigResource>> = FxHashMap::default();
    for (addr, needs) in dependencies {
        needs.iter().for_each(|other| dependents.entry(other).or_default().push(addr));
    }
    let (mut shown, mut open) =
        (FxHashSet::default(), Vec::from_iter(changes.iter().map(|change| change.addr.config())));
    while let Some(addr) = open.pop() {
        if !shown.contains(&addr) {
            open.extend(dependents.get(&addr).into_iter().flatten().map(|&other| other.clone()));
            shown.insert(addr);
        }
    }
    shown
}
