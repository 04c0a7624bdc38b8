//! Takes in one YAML document or exported object, keeping only what rules need. No secret gets past here.

use std::sync::Arc;

use super::{Contents, Document, Kind, KubeadmMap, Layouts, kubeconfig, pods, recorded};
use crate::address::has_address;
use crate::input::Source;
use crate::syntax::{Scalar, Tree, secrets, x509};

/// What a document amounts to. `recognised` says that it was Kubernetes configuration, even if nothing is kept.
#[derive(Default)]
pub(super) struct Taken {
    pub(super) contents: Contents,
    pub(super) recognised: bool,
}

/// `kind` is what a layout calls the file, or empty.
pub(super) fn take(source: &Arc<Source>, tree: Tree, kind: &str, layouts: &Layouts) -> Taken {
    let shape = || {
        layouts
            .shapes
            .iter()
            .find(|shape| shape.fits(&tree))
            .map_or("", |shape| &shape.kind)
    };
    let kind = if kind.is_empty() && tree.get("kind").is_null() {
        shape()
    } else {
        kind
    };
    let is_object = !tree.get("apiVersion").is_null() && !tree.get("kind").is_null();
    let mut taken = Taken {
        recognised: is_object || !kind.is_empty(),
        ..Taken::default()
    };
    let mut document = Document::new(source, tree, kind);

    if kubeconfig::is_kubeconfig(&document.tree) {
        taken.contents.certificates = kubeconfig::reduce(&mut document);
        taken.contents.documents.push(document);
        taken.recognised = true;
        return taken;
    }
    if document.kind == Kind::Secret {
        taken.contents.documents.extend(token(document));
        return taken;
    }
    for managed in &layouts.managed {
        if managed.applies_to(&document) {
            if managed.paths.is_empty() {
                return taken;
            }
            managed
                .paths
                .iter()
                .for_each(|path| path.remove_from(&mut document.tree));
        }
    }
    document.cas = cas(&document);
    if document.kind == Kind::EtcdMembers || document.kind == Kind::EtcdSnapshot {
        document.member_list = Some(Arc::new(super::MemberList::from_etcdctl(&document.tree)));
    }
    taken.contents.programs = pods::programs(&document, layouts);
    taken
        .contents
        .programs
        .extend(recorded::in_object(&document, layouts));
    if let Some(program) = taken.contents.programs.first() {
        document.program = program.name.clone();
    }
    let is_whole = !kind.is_empty()
        || !taken.contents.programs.is_empty()
        || document.may_be_static_pod()
        || layouts.keep.iter().any(|keep| keep.finds_in(&document));
    if is_whole || prune_object(&mut document.tree) || !document.cas.is_empty() {
        taken.contents.documents.push(document);
    }
    taken
}

/// Of a Secret, only a service account token's key id is kept, under `keyId`, at the token's place.
fn token(mut secret: Document) -> Option<Document> {
    if secret.tree.get("keyId").is_null() {
        let is_token = secret.tree.get("type").text() == "kubernetes.io/service-account-token";
        let token = secret
            .tree
            .at(&["data", "token"])
            .scalar()
            .filter(|_| is_token)?;
        let id = x509::token_key_id(&x509::decode_base64(&token.text)?)?;
        let key_id = Tree::Scalar(Scalar {
            text: id.into(),
            span: token.span,
        });
        secret.tree = Tree::map([
            ("metadata", identity(secret.tree.remove("metadata"))),
            ("keyId", key_id),
        ]);
    }
    Some(secret)
}

fn cas(document: &Document) -> Vec<x509::Thumbprint> {
    let mut found = Vec::new();
    if document.is(Kind::ConfigMap, "kube-root-ca.crt") {
        found = x509::thumbprints(document.tree.at(&["data", "ca.crt"]).text());
    } else if document.is(Kind::ConfigMap, KubeadmMap::ClusterInfo.name()) {
        document.each(
            "data.kubeconfig.clusters[].cluster.certificate-authority-data",
            &mut |data| {
                let pem = x509::decode_base64(&data.scalar.text).unwrap_or_default();
                found.extend(x509::thumbprints(&String::from_utf8_lossy(&pem)));
            },
        );
    }
    found
}

/// The part of `metadata` that tells one object, and one version of it, from another.
fn identity(metadata: Tree) -> Tree {
    let Tree::Map(mut entries) = metadata else {
        return Tree::Null;
    };
    entries.retain(|(key, _)| is_identity(&key.text));
    entries.shrink_to_fit();
    Tree::Map(entries)
}

fn is_identity(key: &str) -> bool {
    matches!(
        key,
        "name" | "namespace" | "uid" | "resourceVersion" | "ownerReferences"
    )
}

/// Cuts an object down to the branches that hold an address. False if there are none.
fn prune_object(tree: &mut Tree) -> bool {
    if !holds_address(tree) {
        return false;
    }
    let metadata = tree.remove("metadata");
    let metadata = if holds_address(&metadata) {
        metadata
    } else {
        identity(metadata)
    };
    prune(tree);
    if let Tree::Map(entries) = tree {
        entries.push((Scalar::unplaced("metadata"), metadata));
    }
    true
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

/// Short scalars beside a kept branch stay, since they name and qualify it.
fn prune(tree: &mut Tree) -> bool {
    match tree {
        Tree::Null => false,
        Tree::Scalar(scalar) => has_address(&scalar.text),
        Tree::List(items) => {
            let mut any = false;
            items.retain_mut(|item| {
                let holds = prune(item);
                any |= holds;
                holds || item.scalar().is_some()
            });
            items.shrink_to_fit();
            any
        }
        Tree::Map(entries) => {
            let mut any = false;
            entries.retain_mut(|(key, value)| {
                let holds = prune(value) || has_address(&key.text);
                if holds && value.scalar().is_some() && secrets::is_secret_name(&key.text) {
                    return false;
                }
                any |= holds;
                holds || value.scalar().is_some_and(|scalar| scalar.text.len() <= 64)
            });
            entries.shrink_to_fit();
            any
        }
    }
}
