//! What destroy-time provisioners refer to, which an object therefore keeps in the state.

use std::borrow::Cow;

use terrane_addr::{Key, ResourceName};
use terrane_config::{ModuleId, Reference, Referent};
use terrane_syntax::{Accessor, AccessorKind, Expr, ExprKind, StepKind, Traversal, TraversalStep};

use super::{BoundProvisioner, Graph, ReferenceContext};
use crate::dag::NodeId;

pub struct Captured {
    pub traversal: Traversal,
    /// In `x[each.key].a` or `x[count.index].a`, the steps after the key. Keeping all of `x` would put every
    /// instance's values into every instance.
    after_own_key: Option<Vec<TraversalStep>>,
}

impl Captured {
    /// The reference as the instance with `key` makes it.
    pub fn of(&self, key: &Key) -> Cow<'_, Traversal> {
        let (Some(rest), Some(key)) = (&self.after_own_key, key.to_value()) else {
            return Cow::Borrowed(&self.traversal);
        };
        let mut traversal = self.traversal.clone();
        traversal.steps.push(TraversalStep { kind: StepKind::Index(key), span: traversal.span });
        traversal.steps.extend(rest.iter().cloned());
        Cow::Owned(traversal)
    }

    pub fn is_each_value(&self) -> bool {
        self.traversal.root == "each"
    }
}

/// The references of the destroy-time provisioners, except `self`, `count`, `each.key`, `path` and `terraform`.
pub fn captured_references(provisioners: &[BoundProvisioner]) -> Vec<Captured> {
    list_references(provisioners.iter().filter(|provisioner| provisioner.on_destroy))
}

/// Whether a create-time provisioner of `name` refers to that resource with neither a literal key nor its own.
pub fn refers_to_all_instances(provisioners: &[BoundProvisioner], name: &ResourceName) -> bool {
    let references = list_references(provisioners.iter().filter(|provisioner| !provisioner.on_destroy));
    references.iter().filter(|reference| reference.after_own_key.is_none()).any(|reference| {
        matches!(referent(&reference.traversal), Some(Referent::Resource(other, Key::None)) if other == *name)
    })
}

fn list_references<'p>(provisioners: impl Iterator<Item = &'p BoundProvisioner>) -> Vec<Captured> {
    let mut found = Vec::new();
    for body in provisioners.flat_map(BoundProvisioner::used_bodies) {
        let mut picks = Vec::new();
        body.for_each_expr(&mut |expr| expr.walk(&mut |expr, bound| picks.extend(own_element(expr, bound))));
        body.for_each_traversal(&mut |traversal| match referent(traversal) {
            Some(Referent::Each(name)) if name == "key" => {}
            Some(Referent::SelfObject | Referent::Count(_) | Referent::Path(_) | Referent::Terraform(_)) | None => {}
            Some(_) => {
                let pick = picks.iter().find(|(picked, _)| std::ptr::eq(*picked, traversal));
                found
                    .push(Captured { traversal: traversal.clone(), after_own_key: pick.map(|(_, rest)| rest.clone()) });
            }
        });
    }
    found
}

fn referent(traversal: &Traversal) -> Option<Referent> {
    Reference::parse(traversal).ok().map(|reference| reference.referent)
}

/// If `expr` indexes a collection by the instance's own key, that collection and the attributes that follow.
fn own_element<'e>(expr: &'e Expr, bound: &[&str]) -> Option<(&'e Traversal, Vec<TraversalStep>)> {
    let ExprKind::Access(base, accessors) = &expr.kind else { return None };
    let (ExprKind::Traversal(collection), [Accessor { kind: AccessorKind::Index(key), .. }, rest @ ..]) =
        (&base.kind, &accessors[..])
    else {
        return None;
    };
    let ExprKind::Traversal(key) = &key.kind else { return None };
    let is_own_key = match referent(key)? {
        Referent::Each(name) => name == "key",
        other => matches!(other, Referent::Count(_)),
    };
    let attributes = rest.iter().map_while(|accessor| match &accessor.kind {
        AccessorKind::Attr(name) => Some(TraversalStep { kind: StepKind::Attr(name.clone()), span: accessor.span }),
        _ => None,
    });
    (is_own_key && !bound.contains(&key.root.as_str())).then(|| (collection, attributes.collect()))
}

impl Graph<'_> {
    /// The nodes that give a reference in `module` its value.
    pub fn sources(&self, module: ModuleId, reference: &Captured) -> impl Iterator<Item = NodeId> + use<> {
        let mut edges = Vec::new();
        // A `removed` block may name what is no longer declared. It then has only what was captured.
        let _ = self.link(ReferenceContext::new(module), &reference.traversal, &mut edges);
        edges.into_iter().map(|edge| edge.to)
    }
}
