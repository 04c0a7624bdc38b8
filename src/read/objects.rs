//! Takes in one YAML document or exported object, keeping only what rules need. No secret gets past here.

use std::sync::Arc;

use super::{kubeconfig, pods, prune, recorded};
use crate::contents::{Contents, Document, Kind, KubeadmMap, MemberList, ROOT_CA_MAP};
use crate::input::Source;
use crate::layout::Layouts;
use crate::syntax::etcd::SERVICE_ACCOUNT_TOKEN;
use crate::syntax::x509::{self, Thumbprint};
use crate::syntax::{Scalar, Tree};

/// What a document amounts to.
#[derive(Default)]
pub(crate) struct Taken {
    pub(crate) contents: Contents,
    /// It was Kubernetes configuration, even if nothing of it is kept.
    pub(super) recognised: bool,
}

/// `kind` is what a layout calls the file.
pub(crate) fn take(
    source: &Arc<Source>,
    tree: Tree,
    kind: Option<&str>,
    layouts: &Layouts,
) -> Taken {
    let has_own_kind = !tree.get("kind").is_null();
    let given_kind = match kind {
        None if !has_own_kind => kind_by_shape(&tree, layouts),
        given => given,
    };
    let is_object = has_own_kind && !tree.get("apiVersion").is_null();
    let mut taken = Taken {
        recognised: is_object || given_kind.is_some(),
        ..Taken::default()
    };
    let contents = &mut taken.contents;
    let mut document = Document::new(source, tree, given_kind.unwrap_or(""));

    if kubeconfig::is_kubeconfig(&document.tree) {
        contents.certificates = kubeconfig::reduce(&mut document);
        contents.documents.push(document);
        taken.recognised = true;
        return taken;
    }
    if document.kind == Kind::Secret {
        contents.documents.extend(reduce_secret(document));
        return taken;
    }
    let Some(mut document) = without_managed_parts(document, layouts) else {
        return taken;
    };
    document.cas = published_cas(&document);
    if document.kind == Kind::EtcdMembers || document.kind == Kind::EtcdSnapshot {
        document.member_list = Some(Arc::new(MemberList::from_etcdctl(&document.tree)));
    }
    contents.programs = pods::programs(&document, layouts);
    contents
        .programs
        .extend(recorded::in_node_object(&document, layouts));
    if let Some(program) = contents.programs.first() {
        document.program = program.name.clone();
    }
    let is_kept_whole = given_kind.is_some()
        || !contents.programs.is_empty()
        || document.may_be_static_pod()
        || layouts.keep.iter().any(|keep| keep.finds_in(&document));
    if is_kept_whole || prune::to_addresses(&mut document.tree) || !document.cas.is_empty() {
        contents.documents.push(document);
    }
    taken
}

pub(crate) fn kind_by_shape<'a>(tree: &Tree, layouts: &'a Layouts) -> Option<&'a str> {
    let shape = layouts.shapes.iter().find(|shape| shape.fits(tree))?;
    Some(&shape.kind)
}

/// Drops what Kubernetes rewrites by itself. `None` if that is the whole object.
fn without_managed_parts(mut document: Document, layouts: &Layouts) -> Option<Document> {
    for managed in &layouts.managed {
        if !managed.applies_to(&document) {
            continue;
        }
        if managed.paths.is_empty() {
            return None;
        }
        for path in &managed.paths {
            path.remove_from(&mut document.tree);
        }
    }
    Some(document)
}

/// Of a Secret, only a service account token's key id is kept, under `keyId`, at the token's place.
fn reduce_secret(mut secret: Document) -> Option<Document> {
    // A Secret from etcd's data comes with its key id worked out.
    let key_id = match secret.tree.get("keyId").scalar() {
        Some(key_id) => key_id.clone(),
        None => key_id_of_token(&secret.tree)?,
    };
    let metadata = prune::identity(secret.tree.remove("metadata"));
    secret.tree = Tree::map([("metadata", metadata), ("keyId", Tree::Scalar(key_id))]);
    Some(secret)
}

fn key_id_of_token(secret: &Tree) -> Option<Scalar> {
    if secret.get("type").text() != SERVICE_ACCOUNT_TOKEN {
        return None;
    }
    let token = secret.at(&["data", "token"]).scalar()?;
    Some(Scalar {
        text: x509::token_key_id(&x509::decode_base64(&token.text)?)?.into(),
        span: token.span,
    })
}

/// The cluster's certificate authorities, if this is one of the ConfigMaps that publish them.
fn published_cas(document: &Document) -> Vec<Thumbprint> {
    if document.is(Kind::ConfigMap, ROOT_CA_MAP) {
        return x509::thumbprints(document.tree.at(&["data", "ca.crt"]).text());
    }
    let mut found = Vec::new();
    if document.is(Kind::ConfigMap, KubeadmMap::ClusterInfo.name()) {
        let path = "data.kubeconfig.clusters[].cluster.certificate-authority-data";
        document.each(path, &mut |data| {
            if let Some(pem) = x509::decode_base64(&data.scalar.text) {
                found.extend(x509::thumbprints(&String::from_utf8_lossy(&pem)));
            }
        });
    }
    found
}
