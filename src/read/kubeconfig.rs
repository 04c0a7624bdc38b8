//! Reduces a kubeconfig to what it dials and which certificates it holds. Its credentials are dropped here,
//! and only `--live` reads them, on their own node.

use std::fs;
use std::path::Path;

use crate::address::Mention;
use crate::contents::{CertificateFile, Document, Kind};
use crate::input::Place;
use crate::syntax::Tree;
use crate::syntax::x509::{self, Certificate};
use crate::syntax::yaml;

/// Where the entries go that are not in use or belong to another cluster. No rule matches them.
const OTHERS: &str = "other-clusters";

/// The key of the user's certificate file, and the setting by which checks know that certificate.
pub(super) const CLIENT_CERTIFICATE: &str = "client-certificate";

pub(super) fn is_kubeconfig(tree: &Tree) -> bool {
    let kind = tree.get("kind").text();
    let names_server = |entry: &Tree| !entry.at(&["cluster", "server"]).is_null();
    (kind.is_empty() || kind == Kind::Kubeconfig.name())
        && tree.get("clusters").items().iter().any(names_server)
}

/// Whether the document went through [`reduce`], and so names a server.
pub(super) fn is_reduced(document: &Document) -> bool {
    document.kind == Kind::Kubeconfig && !document.tree.get(OTHERS).is_null()
}

/// Whether a kubeconfig that Kubernetes wrote has lost its end. Its keys are in order, so `users` comes last. One that
/// a person wrote need have no `users`, and is told apart by lacking the embedded authority or its last line break.
pub(super) fn is_cut_short(text: &str) -> bool {
    const GENERATED: &str =
        "apiVersion: v1\nclusters:\n- cluster:\n    certificate-authority-data:";
    if !text.starts_with(GENERATED) {
        return false;
    }
    let Some((_, users)) = text.split_once("\nusers:") else {
        return text.contains("\ncontexts:") || !text.ends_with('\n');
    };
    let has_user = users.contains("user:") || users.trim() == "null" || users.trim() == "[]";
    !has_user
}

/// Leaves the current context's cluster under `clusters`, and its user's `client-certificate` path at the top.
/// Returns the embedded certificates.
pub(super) fn reduce(document: &mut Document) -> Vec<CertificateFile> {
    let mut tree = std::mem::take(&mut document.tree);
    let context = current_context(&tree);
    let current_cluster = position_of(&tree, "clusters", context.get("cluster").text());
    let user = entry_of(&tree, context, "users", "user");
    let client_path = user.get(CLIENT_CERTIFICATE).clone();

    let mut certificates = Vec::new();
    if let Some(client) = embedded(user.get("client-certificate-data"))
        .into_iter()
        .next()
    {
        certificates.push(CertificateFile {
            setting: CLIENT_CERTIFICATE.into(),
            ..CertificateFile::found(&document.source, client)
        });
    }
    let Tree::List(entries) = tree.remove("clusters") else {
        return certificates;
    };
    let mut used = Vec::new();
    let mut others = Vec::new();
    for (position, mut entry) in entries.into_iter().enumerate() {
        let ca_data = match entry.get_mut("cluster") {
            Some(cluster) => cluster.remove("certificate-authority-data"),
            None => Tree::Null,
        };
        if current_cluster.is_some_and(|current| current != position) {
            others.push(entry);
            continue;
        }
        for ca in embedded(&ca_data) {
            document.cas.push(ca.thumbprint);
            document.trusted.push(ca.clone());
            if ca.names.iter().any(|name| name.ip().is_some()) {
                certificates.push(CertificateFile::found(&document.source, ca));
            }
        }
        used.push(entry);
    }
    // With no current context, several entries are as many clusters, and none of them is in use.
    if used.len() > 1 {
        others.append(&mut used);
        document.cas.clear();
        document.trusted.clear();
    }
    document.kind = Kind::Kubeconfig.name().into();
    document.tree = Tree::map([
        ("clusters", Tree::List(used)),
        (OTHERS, Tree::List(others)),
        (CLIENT_CERTIFICATE, client_path),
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

impl Document {
    /// What the current context dials, in a kubeconfig that was set aside because it trusts another CA.
    pub(crate) fn servers_of_another_ca(&self) -> Vec<(Mention, Place)> {
        let is_set_aside = !self.cas.is_empty() && self.tree.get("clusters").is_null();
        if is_set_aside
            && let Some(current) = self.tree.get(OTHERS).items().last()
            && let Some(server) = self.value(current.at(&["cluster", "server"]), "server")
        {
            return server.hosts();
        }
        Vec::new()
    }
}

/// The texts of the current context's authority, certificate and key, for `--live`. What is not there is empty.
pub(crate) fn credentials(path: &Path) -> [Vec<u8>; 3] {
    let text = fs::read_to_string(path).unwrap_or_default();
    let (configs, _) = yaml::objects(&text, Some);
    let config = configs.first().unwrap_or(&Tree::Null);
    let context = current_context(config);
    let cluster = entry_of(config, context, "clusters", "cluster");
    let user = entry_of(config, context, "users", "user");
    [
        (cluster, "certificate-authority"),
        (user, CLIENT_CERTIFICATE),
        (user, "client-key"),
    ]
    .map(|(entry, key)| {
        match entry.get(&format!("{key}-data")).scalar() {
            Some(data) => x509::decode_base64(&data.text),
            None => fs::read(path.with_file_name("").join(entry.get(key).text())).ok(),
        }
        .unwrap_or_default()
    })
}

fn position_of(config: &Tree, list: &str, name: &str) -> Option<usize> {
    let mut items = config.get(list).items().iter();
    items.position(|item| item.get("name").text() == name)
}

fn current_context(config: &Tree) -> &Tree {
    match position_of(config, "contexts", config.get("current-context").text()) {
        Some(position) => config.get("contexts").items()[position].get("context"),
        None => &Tree::Null,
    }
}

/// The user or the cluster that the context names under `key`, or else the first one of the `list`.
fn entry_of<'a>(config: &'a Tree, context: &Tree, list: &str, key: &str) -> &'a Tree {
    let position = position_of(config, list, context.get(key).text()).unwrap_or(0);
    match config.get(list).items().get(position) {
        Some(entry) => entry.get(key),
        None => &Tree::Null,
    }
}

/// The certificates in a base64 value, placed at that value. `kubectl config view` and people who share a kubeconfig
/// put a word such as `REDACTED` there, so a value that does not decode is no fault.
fn embedded(data: &Tree) -> Vec<Certificate> {
    let Some(scalar) = data.scalar() else {
        return Vec::new();
    };
    let Some(pem) = x509::decode_base64(&scalar.text) else {
        return Vec::new();
    };
    let Ok(mut certificates) = x509::certificates(&String::from_utf8_lossy(&pem)) else {
        return Vec::new();
    };
    for certificate in &mut certificates {
        certificate.span = scalar.span;
    }
    certificates
}
