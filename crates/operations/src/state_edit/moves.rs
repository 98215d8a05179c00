//! Gives objects another address, in the same state or in another one.

use std::sync::Arc;

use terrane_addr::{AbsInstance, AbsResource, Key, Mode, ModuleInstance, ResourceName, Target};
use terrane_diagnostics::Diagnostic;
use terrane_state::{Instance, Intent, Resource, State};

/// Moves the objects at `from` in `source` to `to`, in `destination` if there is one. Returns the old and new address
/// of each moved module, resource or instance. After an error, both states are partly edited and must be discarded.
pub fn move_objects(
    source: &mut State,
    mut destination: Option<&mut State>,
    from: &Target,
    to: &Target,
) -> Result<Vec<(Target, Target)>, Diagnostic> {
    let mut moves = Vec::new();
    for (old_addr, entry) in take_entries(source, from, to)? {
        let new_addr = insert_entry(destination.as_deref_mut().unwrap_or(source), &old_addr, entry)?;
        moves.push((old_addr, new_addr));
    }
    let records = take_unresolved(source, from, to);
    destination.unwrap_or(source).unresolved.extend(records);
    Ok(moves)
}

/// An entry that was removed from a state, with its new address.
enum MovedEntry {
    Module(ModuleInstance, Vec<(AbsResource, Resource)>),
    Resource(AbsResource, Resource),
    Instance(AbsInstance, Resource, Instance),
}

fn build_move_error(summary: &str, from: &Target, to: &Target, reason: &str) -> Diagnostic {
    Diagnostic::error(summary).detail(format!("Cannot move {from} to {to}: {reason}."))
}

/// Removes the entries at `from`, and returns each with its old address.
fn take_entries(state: &mut State, from: &Target, to: &Target) -> Result<Vec<(Target, MovedEntry)>, Diagnostic> {
    let source_error =
        || build_move_error("Invalid source address", from, to, "the state has nothing at the first address");
    let target_error = |reason| build_move_error("Invalid target address", from, to, reason);
    let source = match (from, to) {
        (Target::Module(from), Target::Module(to)) => {
            return Some(take_modules(state, from, to)).filter(|entries| !entries.is_empty()).ok_or_else(source_error);
        }
        (Target::Module(_), _) => return Err(target_error("a module can only become another module")),
        _ => from.clone().into_instance().ok_or_else(source_error)?,
    };
    let mut resource = state.resources.remove(&source.whole()).ok_or_else(source_error)?;
    let destination = to.clone().into_instance().ok_or_else(|| target_error("a resource cannot become a module"))?;
    if (source.resource.mode, &source.resource.type_name)
        != (destination.resource.mode, &destination.resource.type_name)
    {
        return Err(build_move_error(
            "Invalid state move request",
            from,
            to,
            "the two are not of the same kind and type",
        ));
    }
    if matches!(from, Target::Resource(_)) && !resource.instances.keys().all(Key::is_none) {
        let Target::Resource(new_addr) = to else {
            return Err(target_error(
                "the first has instance keys, so name one of them, or leave the key off the second",
            ));
        };
        return Ok(vec![(from.clone(), MovedEntry::Resource(new_addr.clone(), resource))]);
    }
    let instance = resource.instances.remove(&source.key).ok_or_else(source_error)?;
    let empty_resource = Resource { provider: resource.provider.clone(), instances: Default::default() };
    if !resource.instances.is_empty() {
        state.resources.insert(source.whole(), resource);
    }
    Ok(vec![(Target::Instance(source), MovedEntry::Instance(destination, empty_resource, instance))])
}

fn take_modules(state: &mut State, from: &ModuleInstance, to: &ModuleInstance) -> Vec<(Target, MovedEntry)> {
    let moved: Vec<_> = state.resources.extract_if(.., |addr, _| addr.module.0.starts_with(&from.0)).collect();
    let build_entry = |group: &[(AbsResource, Resource)]| {
        let old = &group[0].0.module;
        let module = ModuleInstance(to.0.iter().chain(&old.0[from.0.len()..]).cloned().collect());
        let rename = |(addr, resource): &(AbsResource, Resource)| {
            (AbsResource { module: module.clone(), resource: addr.resource.clone() }, resource.clone())
        };
        (Target::Module(old.clone()), MovedEntry::Module(module.clone(), group.iter().map(rename).collect()))
    };
    moved.chunk_by(|a, b| a.0.module == b.0.module).map(build_entry).collect()
}

/// Returns the new address of `entry`.
fn insert_entry(state: &mut State, from: &Target, entry: MovedEntry) -> Result<Target, Diagnostic> {
    let (to, occupied) = match entry {
        MovedEntry::Module(module, resources) => {
            let resource = ResourceName { mode: Mode::Data, type_name: "".into(), name: "".into() };
            let mut from_module = state.resources.range(AbsResource { module: module.clone(), resource }..);
            let occupied = from_module.next().is_some_and(|(addr, _)| addr.module == module);
            state.resources.extend(resources);
            (Target::Module(module), occupied)
        }
        MovedEntry::Resource(addr, resource) => {
            (Target::Resource(addr.clone()), state.resources.insert(addr, resource).is_some())
        }
        MovedEntry::Instance(addr, empty_resource, instance) => {
            let instances = &mut state.resources.entry(addr.whole()).or_insert(empty_resource).instances;
            (Target::Instance(addr.clone()), instances.insert(addr.key, instance).is_some())
        }
    };
    if occupied {
        return Err(build_move_error("Invalid target address", from, &to, "the state already has something there"));
    }
    forget_dependencies_on(state, from);
    Ok(to)
}

/// As in Terraform and OpenTofu, a list that names the old address is cleared, and the next apply records it again.
fn forget_dependencies_on(state: &mut State, from: &Target) {
    let Some(old) = from.clone().into_instance().map(|addr| addr.config().to_string()) else { return };
    let instances = state.resources.values_mut().flat_map(|resource| resource.instances.values_mut());
    for object in instances.filter_map(|instance| instance.current.as_mut()) {
        if object.dependencies.iter().any(|dependency| *dependency == *old) {
            Arc::make_mut(object).dependencies = Arc::default();
        }
    }
}

/// The address that `addr` has after the move, or `None` if the move does not include it.
fn map_address(addr: &AbsInstance, from: &Target, to: &Target) -> Option<AbsInstance> {
    match (from, to) {
        (Target::Module(from), Target::Module(to)) => {
            let suffix = addr.module.0.strip_prefix(&from.0[..])?;
            Some(AbsInstance { module: ModuleInstance(to.0.iter().chain(suffix).cloned().collect()), ..addr.clone() })
        }
        (Target::Resource(_), Target::Resource(to)) if from.contains(addr) => Some(to.instance(addr.key.clone())),
        _ if from.clone().into_instance().as_ref() == Some(addr) => to.clone().into_instance(),
        _ => None,
    }
}

/// Removes the unresolved records that the move includes, and returns them with their new addresses.
fn take_unresolved(state: &mut State, from: &Target, to: &Target) -> Vec<Intent> {
    let mut moved = Vec::new();
    for record in std::mem::take(&mut state.unresolved) {
        match map_address(&record.addr, from, to) {
            Some(addr) => moved.push(Intent { addr, ..record }),
            None => state.unresolved.push(record),
        }
    }
    moved
}
