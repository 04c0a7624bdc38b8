//! Cuts an object down to the branches that hold an address, so that a large export takes little memory.

use crate::address::has_address;
use crate::syntax::{Scalar, Tree, secrets};

/// A value beside an address stays if it is no longer than a Kubernetes name, since it may say what the address is
/// for. A selector that needs more than that has its objects kept whole.
const MAX_QUALIFIER_LENGTH: usize = 64;

/// Returns false, and leaves the object as it is, if it holds no address at all.
pub(super) fn to_addresses(object: &mut Tree) -> bool {
    if !holds_address(object) {
        return false;
    }
    let mut metadata = object.remove("metadata");
    if !holds_address(&metadata) {
        metadata = identity(metadata);
    }
    prune(object);
    if let Tree::Map(entries) = object {
        entries.push((Scalar::unplaced("metadata"), metadata));
    }
    true
}

/// The part of `metadata` that tells one object, and one version of it, from another.
pub(super) fn identity(metadata: Tree) -> Tree {
    const KEYS: [&str; 6] = [
        "name",
        "namespace",
        "uid",
        "creationTimestamp",
        "resourceVersion",
        "ownerReferences",
    ];
    let Tree::Map(mut entries) = metadata else {
        return Tree::Null;
    };
    entries.retain(|(key, _)| KEYS.contains(&key.text.as_str()));
    entries.shrink_to_fit();
    Tree::Map(entries)
}

fn holds_address(tree: &Tree) -> bool {
    match tree {
        Tree::Null => false,
        Tree::Scalar(scalar) => has_address(&scalar.text),
        Tree::List(items) => items.iter().any(holds_address),
        Tree::Map(entries) => entries
            .iter()
            .any(|(key, value)| has_address(&key.text) || holds_address(value)),
    }
}

/// Returns whether what is left holds an address.
fn prune(tree: &mut Tree) -> bool {
    match tree {
        Tree::Null => false,
        Tree::Scalar(scalar) => has_address(&scalar.text),
        Tree::List(items) => prune_list(items),
        Tree::Map(entries) => prune_map(entries),
    }
}

fn prune_list(items: &mut Vec<Tree>) -> bool {
    let mut any_holds = false;
    items.retain_mut(|item| {
        let holds = prune(item);
        any_holds |= holds;
        holds || item.scalar().is_some()
    });
    items.shrink_to_fit();
    any_holds
}

fn prune_map(entries: &mut Vec<(Scalar, Tree)>) -> bool {
    let mut any_holds = false;
    entries.retain_mut(|(key, value)| {
        let holds = prune(value) || has_address(&key.text);
        if !holds {
            return value
                .scalar()
                .is_some_and(|scalar| scalar.text.len() <= MAX_QUALIFIER_LENGTH);
        }
        // A password that looks like an address must not become a finding.
        let is_secret = value.scalar().is_some() && secrets::is_secret_name(&key.text);
        any_holds |= !is_secret;
        !is_secret
    });
    entries.shrink_to_fit();
    any_holds
}
