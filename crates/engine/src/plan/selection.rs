//! Which part of the configuration and the state a plan covers.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsInstance, ConfigResource, Key, Mode, ModuleInstance};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{PlanMode, PlanOptions};
use terrane_value::Str;

use super::selectors::Selectors;
use super::stored_resources::StoredResource;
use crate::graph::{Graph, NodeKind, ResourceBlock};

#[derive(Default)]
pub struct Selection {
    targets: Selectors,
    excludes: Selectors,
    pub replace: Selectors,
    /// The targets are what the command is about, and not a part of a whole plan.
    is_own_scope: bool,
    /// Which nodes of the graph are planned.
    pub nodes: Vec<bool>,
}

impl Selection {
    pub fn new(graph: &Graph, options: &PlanOptions) -> Result<Selection, Diagnostics> {
        let mut errors = Diagnostics::new();
        let [mut targets, mut excludes, mut replace]: [Selectors; 3] = Default::default();
        targets.add("-invoke", options.invoke.as_slice(), &mut errors);
        if let Some(action) = &options.invoke
            && errors.is_empty()
            && !graph.blocks().any(|block| targets.may_match_resource(&block.addr))
        {
            errors.push(Diagnostic::error(format!("action {action} does not exist in the configuration")));
        }
        targets.add("-target", &options.targets, &mut errors);
        excludes.add("-exclude", &options.excludes, &mut errors);
        replace.add("-replace", &options.replace, &mut errors);
        if !targets.is_empty() && !excludes.is_empty() {
            errors.push(
                Diagnostic::error("Invalid combination of arguments").detail("Use -target or -exclude, not both."),
            );
        }
        if !replace.is_empty() && options.mode != PlanMode::Normal {
            let detail = "-replace cannot be used with -destroy or -refresh-only, which create nothing.";
            errors.push(Diagnostic::error("Unsupported plan mode").detail(detail));
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let nodes = match (targets.is_empty(), excludes.is_empty()) {
            _ if options.query.is_some() => {
                let is_selected = |&node: &usize| {
                    graph.is_mode(node, Mode::List)
                        || (graph.nodes[node].module == 0 && matches!(graph.nodes[node].kind, NodeKind::Validation(_)))
                };
                graph.dag.closure((0..graph.nodes.len()).filter(is_selected))
            }
            (false, _) => targeted_nodes(graph, &targets),
            (_, false) => unexcluded_nodes(graph, &excludes),
            _ => vec![true; graph.nodes.len()],
        };
        Ok(Selection { targets, excludes, replace, is_own_scope: options.invoke.is_some(), nodes })
    }

    pub fn is_partial(&self) -> bool {
        !self.targets.is_empty() || !self.excludes.is_empty()
    }

    pub fn is_invoked(&self, action: &ConfigResource) -> bool {
        self.is_own_scope && self.targets.may_match_resource(action)
    }

    /// Whether the options name this instance, or leave it in.
    pub fn names(&self, addr: &AbsInstance) -> bool {
        (self.targets.is_empty() || self.targets.contain(addr)) && !self.is_excluded(addr)
    }

    /// Unlike a target, an exclusion with no key at all holds in every instance of the modules on its way.
    fn is_excluded(&self, addr: &AbsInstance) -> bool {
        let keyless = || AbsInstance { module: addr.module.path().unkeyed(), key: Key::None, ..addr.clone() };
        !self.excludes.is_empty() && (self.excludes.contain(addr) || self.excludes.contain(&keyless()))
    }

    /// A test for the instances of a block. One that is planned only because a target needs it is planned whole.
    pub fn instances_of(&self, graph: &Graph, block: &ConfigResource) -> impl Fn(&AbsInstance) -> bool + use<'_> {
        let is_planned = graph.block_at(block).map(|block| self.nodes[block.node]);
        let is_needed = !self.targets.is_empty() && !self.targets.may_match_resource(block);
        move |addr| match is_planned {
            Some(is_planned) => (is_needed || self.names(addr)) && is_planned,
            None => self.names(addr),
        }
    }

    /// What a destroy takes: the targets with all that depends on them, or all but the excluded and what they need.
    /// Only a target for which `exists` holds selects its dependents.
    pub fn select_for_destroy<F: Fn(&AbsInstance) -> bool>(
        &self,
        stored_resources: &[StoredResource],
        exists: F,
    ) -> impl Fn(&AbsInstance) -> bool + use<'_, F> {
        let is_excluding = !self.excludes.is_empty();
        let groups = if self.is_partial() { groups(stored_resources, is_excluding) } else { Vec::new() };
        let mut by_name: FxHashMap<&Str, Vec<usize>> = FxHashMap::default();
        for (index, group) in groups.iter().enumerate() {
            let names = if is_excluding {
                vec![&group.stored_resource.name]
            } else {
                group.dependencies.iter().copied().collect()
            };
            names.into_iter().for_each(|name| by_name.entry(name).or_default().push(index));
        }
        let is_selected =
            |addr: &AbsInstance| if is_excluding { !self.names(addr) } else { self.names(addr) && exists(addr) };
        let is_seed = |group: &Group| group.instances.iter().any(|addr| is_selected(addr));
        let mut stack: Vec<&Group> = groups.iter().filter(|group| is_seed(group)).collect();
        let mut reached = FxHashSet::default();
        while let Some(group) = stack.pop() {
            let names = if is_excluding {
                group.dependencies.iter().copied().collect()
            } else {
                vec![&group.stored_resource.name]
            };
            for other in names.into_iter().filter_map(|name| by_name.get(name)).flatten().map(|&index| &groups[index]) {
                let is_sibling = other.stored_resource.addr.module == group.stored_resource.addr.module
                    && other.module != group.module;
                if !is_sibling && reached.insert((other.stored_resource.addr.resource.clone(), other.module.clone())) {
                    stack.push(other);
                }
            }
        }
        move |addr| {
            let is_reached = !reached.is_empty() && reached.contains(&(addr.resource.clone(), addr.module.clone()));
            if is_excluding { self.names(addr) && !is_reached } else { self.names(addr) || is_reached }
        }
    }

    pub fn warnings(&self, is_final: bool) -> Diagnostics {
        let partial = (self.is_partial() && !self.is_own_scope).then(|| {
            Diagnostic::warning("Resource targeting is in effect")
                .detail("This plan covers only part of the configuration, so other changes may still be pending.")
        });
        let wildcards = [&self.targets, &self.excludes, &self.replace].into_iter().filter(|_| is_final);
        let unmatched = wildcards.flat_map(Selectors::unmatched_wildcards).map(|text| {
            Diagnostic::warning("Wildcard matches nothing")
                .detail(format!("No resource instance matches {text}."))
                .help("A * stands for part of one name or key. Write module.*.TYPE.NAME to look inside modules.")
        });
        partial.into_iter().chain(unmatched).collect()
    }
}

/// Whether a plan's options name an instance, or leave it in. They were checked when it was made.
pub fn build_selection_filter(options: &PlanOptions) -> impl Fn(&AbsInstance) -> bool {
    let (mut selection, mut errors) = (Selection::default(), Diagnostics::new());
    selection.targets.add("-target", &options.targets, &mut errors);
    selection.excludes.add("-exclude", &options.excludes, &mut errors);
    move |addr| selection.names(addr)
}

/// The stored instances of one block in one module instance.
struct Group<'h> {
    stored_resource: &'h StoredResource,
    module: &'h ModuleInstance,
    instances: Vec<&'h AbsInstance>,
    dependencies: FxHashSet<&'h Str>,
}

/// Dependencies that only the configuration has count for `-exclude`, but not for `-target`.
fn groups(stored_resources: &[StoredResource], is_sparing: bool) -> Vec<Group<'_>> {
    let of = |stored_resource| {
        let stored_resource: &StoredResource = stored_resource;
        stored_resource.objects.chunk_by(|a, b| a.addr.module == b.addr.module).map(move |objects| Group {
            stored_resource,
            module: &objects[0].addr.module,
            instances: objects.iter().map(|stored| &stored.addr).collect(),
            dependencies: objects
                .iter()
                .flat_map(|stored| if is_sparing { &*stored.dependencies } else { &*stored.object.dependencies })
                .collect(),
        })
    };
    stored_resources.iter().flat_map(of).collect()
}

/// The targets with all that they need, and the root outputs that are made from those alone.
fn targeted_nodes(graph: &Graph, targets: &Selectors) -> Vec<bool> {
    let is_targeted = |&node: &usize| match (graph.block(node), graph.nodes[node].kind) {
        (Some(block), _) => targets.may_match_resource(&block.addr),
        (_, NodeKind::Output(_) | NodeKind::Check(_)) => {
            targets.touch_module(&graph.config.modules[graph.nodes[node].module].path)
        }
        (_, kind) => graph.nodes[node].module == 0 && matches!(kind, NodeKind::Start | NodeKind::Variable(_)),
    };
    let kept = graph.inseparable().closure((0..graph.nodes.len()).filter(is_targeted));
    let (mut uses_kept, mut uses_other) = (vec![false; kept.len()], vec![false; kept.len()]);
    for &node in &graph.order {
        let (needs, is_resource) = (&graph.dag.dependencies[node], graph.block(node).is_some());
        uses_kept[node] = (is_resource && kept[node]) || needs.iter().any(|&other| uses_kept[other]);
        uses_other[node] = (is_resource && !kept[node]) || needs.iter().any(|&other| uses_other[other]);
    }
    let follows = |node: usize| match graph.nodes[node].kind {
        NodeKind::Capture(_) => !uses_other[node],
        _ => graph.is_root_output(node) && uses_kept[node] && !uses_other[node],
    };
    graph.dag.closure((0..kept.len()).filter(|&node| kept[node] || follows(node)))
}

/// Everything but what depends on an excluded block. That block itself stays, for its other instances.
fn unexcluded_nodes(graph: &Graph, excludes: &Selectors) -> Vec<bool> {
    let waiters = graph.inseparable().reversed();
    let touched = graph.blocks().filter(|block| excludes.may_match_resource(&block.addr));
    let is_other =
        |block: &ResourceBlock, node: usize| graph.owner_of_triggers(node).is_none_or(|own| own.node != block.node);
    let dropped =
        waiters.closure(touched.flat_map(|block| {
            waiters.dependencies[block.node].iter().copied().filter(move |&node| is_other(block, node))
        }));
    dropped.into_iter().map(|is_dropped| !is_dropped).collect()
}
