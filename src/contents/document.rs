//! One object or configuration file that was read, and one certificate.

use std::sync::Arc;

use compact_str::CompactString;

use super::members::MemberList;
use super::vocabulary::{Kind, ProgramName};
use crate::input::{Place, Source, Span};
use crate::syntax::Tree;
use crate::syntax::x509::{Certificate, Thumbprint};

/// The kubelet refuses a manifest larger than this.
const KUBELET_MAX_MANIFEST: usize = 10 << 20;

/// Whether a node has a file. Only `Absent` proves anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    Absent,
    /// The input lacks it, and the node may have it all the same.
    #[default]
    NotCollected,
}

/// One object or configuration file.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub(crate) source: Arc<Source>,
    pub(crate) tree: Tree,
    /// Its own `kind`, or the one that a layout gives it, such as `Hosts`.
    pub(crate) kind: CompactString,
    pub(crate) name: CompactString,
    pub(crate) namespace: CompactString,
    /// Such as `Pod kube-system/etcd`.
    pub(crate) label: Option<Arc<str>>,
    /// The program that reads it, or that it runs; empty if none is known.
    pub(crate) program: CompactString,
    /// The certificate authorities that it trusts for the API, which tell its cluster.
    pub(crate) cas: Vec<Thumbprint>,
    /// The same, whole, for a kubeconfig that embeds them.
    pub(crate) trusted: Vec<Certificate>,
    /// The typed members of an `EtcdMembers` or `EtcdSnapshot`. Its tree holds the same for rules to select.
    pub(crate) member_list: Option<Arc<MemberList>>,
}

impl Document {
    /// `kind` counts only if the tree does not say its own.
    pub(crate) fn new(source: &Arc<Source>, tree: Tree, kind: &str) -> Self {
        let own_kind = tree.get("kind").text();
        let metadata = tree.get("metadata");
        let name = metadata.get("name").text();
        let namespace = metadata.get("namespace").text();
        Self {
            source: source.clone(),
            kind: if own_kind.is_empty() { kind } else { own_kind }.into(),
            name: name.into(),
            namespace: namespace.into(),
            label: label(own_kind, namespace, name),
            program: CompactString::default(),
            cas: Vec::new(),
            trusted: Vec::new(),
            member_list: None,
            tree,
        }
    }

    pub(crate) fn is(&self, kind: Kind, name: &str) -> bool {
        self.kind == kind && self.name == name
    }

    /// Empty unless it came from an API server.
    pub(crate) fn uid(&self) -> &str {
        self.tree.at(&["metadata", "uid"]).text()
    }

    /// It rises with each write to the object.
    pub(crate) fn version(&self) -> Option<u64> {
        let version = self.tree.at(&["metadata", "resourceVersion"]);
        version.text().parse().ok()
    }

    /// Whether it is a Pod that is on a node or came from no API server, in a file that the kubelet would accept.
    pub(crate) fn may_be_static_pod(&self) -> bool {
        self.kind == Kind::Pod
            && (self.uid().is_empty() || self.source.is_on_node())
            && self.source.text.len() <= KUBELET_MAX_MANIFEST
    }

    /// Whether it is the API server's copy of a static pod.
    pub(crate) fn is_mirror_pod(&self) -> bool {
        let mark = ["metadata", "annotations", "kubernetes.io/config.mirror"];
        self.kind == Kind::Pod && !self.tree.at(&mark).is_null()
    }

    /// False for a personal kubeconfig that names no authority, since it may be any cluster's.
    pub(crate) fn is_of_this_cluster(&self) -> bool {
        self.program != ProgramName::Kubectl || !self.cas.is_empty()
    }

    /// The place of a scalar of this document's tree; for anything else, of the document's name.
    pub(crate) fn place(&self, tree: &Tree, field: &str) -> Place {
        let candidates = [
            tree,
            self.tree.at(&["metadata", "name"]),
            self.tree.get("kind"),
        ];
        let anchor = candidates.into_iter().find_map(Tree::scalar);
        Place {
            source: self.source.clone(),
            span: anchor.map_or(Span::default(), |scalar| scalar.span),
            object: self.label.clone(),
            field: field.into(),
        }
    }

    pub(crate) fn name_place(&self) -> Place {
        self.place(&Tree::Null, "metadata.name")
    }
}

/// What reports call an object. A kubeconfig says a kind too, but is known by its file.
fn label(kind: &str, namespace: &str, name: &str) -> Option<Arc<str>> {
    if kind.is_empty() || kind == Kind::Kubeconfig.name() {
        return None;
    }
    Some(match (namespace, name) {
        (_, "") => kind.into(),
        ("", _) => format!("{kind} {name}").into(),
        _ => format!("{kind} {namespace}/{name}").into(),
    })
}

/// A certificate that was read, or that a setting names.
#[derive(Clone, Debug)]
pub(crate) struct CertificateFile {
    /// Its `BEGIN` line, or line 1 if it is missing.
    pub(crate) place: Place,
    /// The program and setting that use it; empty if none is known.
    pub(crate) program: CompactString,
    pub(crate) setting: CompactString,
    /// Where that setting is.
    pub(crate) named_at: Option<Place>,
    pub(crate) presence: Presence,
    /// `None` unless it is present and sound.
    pub(crate) certificate: Option<Certificate>,
}

impl CertificateFile {
    /// The field of a certificate's place.
    pub(crate) const FIELD: &str = "subjectAltName";

    pub(crate) fn found(source: &Arc<Source>, certificate: Certificate) -> Self {
        Self {
            place: Place {
                span: certificate.span,
                field: Self::FIELD.into(),
                ..Place::file(source)
            },
            program: CompactString::default(),
            setting: CompactString::default(),
            named_at: None,
            presence: Presence::Present,
            certificate: Some(certificate),
        }
    }
}
