//! Reduces a kubeconfig to what it dials and which certificates it holds. Its credentials are dropped here.

use super::{CertificateFile, Document};
use crate::syntax::x509::{self, Certificate};
use crate::syntax::{Scalar, Tree};

/// Where the entries go that are not in use or belong to another cluster. No rule matches them.
pub(super) const OTHERS: &str = "other-clusters";

pub(super) fn is_kubeconfig(tree: &Tree) -> bool {
    matches!(tree.get("kind").text(), "Config" | "")
        && tree
            .get("clusters")
            .items()
            .iter()
            .any(|entry| !entry.at(&["cluster", "server"]).is_null())
}

/// Leaves the current context's cluster under `clusters`, and its user's `client-certificate` path at the top.
/// Returns the embedded certificates.
pub(super) fn reduce(document: &mut Document) -> Vec<CertificateFile> {
    let mut tree = std::mem::take(&mut document.tree);
    let named = |list: &str, name: &str| {
        tree.get(list)
            .items()
            .iter()
            .position(|item| item.get("name").text() == name)
    };
    let context = named("contexts", tree.get("current-context").text());
    let context = context.map_or(&Tree::Null, |index| {
        tree.get("contexts").items()[index].get("context")
    });
    let current = named("clusters", context.get("cluster").text());
    let user = tree
        .get("users")
        .items()
        .get(named("users", context.get("user").text()).unwrap_or(0));
    let user = user.map_or(&Tree::Null, |user| user.get("user"));

    let mut certificates = Vec::new();
    if let Some(client) = embedded(user.get("client-certificate-data"))
        .into_iter()
        .next()
    {
        certificates.push(CertificateFile {
            setting: "client-certificate".into(),
            ..CertificateFile::found(&document.source, client)
        });
    }
    let client_path = user.get("client-certificate").clone();
    let (mut used, mut others) = (Vec::new(), Vec::new());
    let Tree::List(entries) = tree.remove("clusters") else {
        return certificates;
    };
    for (index, mut entry) in entries.into_iter().enumerate() {
        let authority = entry
            .get_mut("cluster")
            .map(|cluster| cluster.remove("certificate-authority-data"))
            .unwrap_or_default();
        if current.is_none_or(|current| current == index) {
            for authority in embedded(&authority) {
                document.cas.push(authority.thumbprint);
                if authority.names.iter().any(|name| name.ip().is_some()) {
                    certificates.push(CertificateFile::found(&document.source, authority));
                }
            }
            used.push(entry);
        } else {
            others.push(entry);
        }
    }
    // With no current context, several entries are as many clusters, and none of them is in use.
    if used.len() > 1 {
        others.append(&mut used);
        document.cas.clear();
    }
    document.kind = "Config".into();
    document.tree = Tree::map([
        ("clusters", Tree::List(used)),
        (OTHERS, Tree::List(others)),
        ("client-certificate", client_path),
    ]);
    certificates
}

/// Marks the kubeconfig as another cluster's.
pub(super) fn set_aside(document: &mut Document) {
    let used = document.tree.remove("clusters");
    if let (Tree::List(used), Some(Tree::List(others))) = (used, document.tree.get_mut(OTHERS)) {
        others.extend(used);
    }
}

fn embedded(data: &Tree) -> Vec<Certificate> {
    let Some(Scalar { text, span }) = data.scalar() else {
        return Vec::new();
    };
    let pem = x509::decode_base64(text)
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or_default();
    let mut certificates = x509::certificates(&pem).unwrap_or_default();
    certificates
        .iter_mut()
        .for_each(|certificate| certificate.span = *span);
    certificates
}
