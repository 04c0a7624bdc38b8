//! What reading yields: documents, programs and certificates.

use std::sync::Arc;

use compact_str::CompactString;

use super::{Kind, ListedMember, MemberList, Presence, Program, ProgramName, Selected};
use crate::address::Host;
use crate::input::{Place, Source};
use crate::syntax::x509::{Certificate, Thumbprint};
use crate::syntax::{Tree, TreePath};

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
    /// The certificate cas that it trusts for the API, which tell its cluster.
    pub(crate) cas: Vec<Thumbprint>,
    /// The typed members of an `EtcdMembers` or `EtcdSnapshot`. Its tree holds the same for rules to select.
    pub(crate) member_list: Option<Arc<MemberList>>,
}

impl Document {
    pub(super) fn new(source: &Arc<Source>, tree: Tree, kind: &str) -> Self {
        let own_kind = tree.get("kind").text();
        let metadata = tree.get("metadata");
        let (name, namespace) = (
            metadata.get("name").text(),
            metadata.get("namespace").text(),
        );
        let label = match (own_kind, namespace, name) {
            ("" | "Config", _, _) => None,
            (kind, _, "") => Some(kind.into()),
            (kind, "", name) => Some(format!("{kind} {name}").into()),
            (kind, namespace, name) => Some(format!("{kind} {namespace}/{name}").into()),
        };
        Self {
            source: source.clone(),
            kind: if own_kind.is_empty() { kind } else { own_kind }.into(),
            name: name.into(),
            namespace: namespace.into(),
            label,
            program: CompactString::default(),
            cas: Vec::new(),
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

    /// A Pod that is on a node or came from no API server, in a file too small to be an export.
    pub(super) fn may_be_static_pod(&self) -> bool {
        let is_on_node = self.source.local.starts_with('/');
        self.kind == Kind::Pod
            && (self.uid().is_empty() || is_on_node)
            && self.source.text.len() < 256 << 10
    }

    pub(crate) fn is_mirror_pod(&self) -> bool {
        self.kind == Kind::Pod
            && !self
                .tree
                .at(&["metadata", "annotations", "kubernetes.io/config.mirror"])
                .is_null()
    }

    /// False for a personal kubeconfig that names no authority, since it may be any cluster's.
    pub(crate) fn is_of_this_cluster(&self) -> bool {
        self.program != ProgramName::Kubectl || !self.cas.is_empty()
    }

    /// A scalar of this document's tree as a selected value.
    pub(crate) fn value<'a>(&'a self, tree: &'a Tree, field: &'a str) -> Option<Selected<'a>> {
        let scalar = tree.scalar()?;
        Some(Selected {
            scalar,
            source: &self.source,
            object: self.label.as_ref(),
            field,
            document: Some(self),
        })
    }

    /// The host in each peer URL of one of this document's [`Self::member_list`], with its place.
    pub(crate) fn peer_hosts(&self, member: &ListedMember) -> Vec<(Host, Place)> {
        let mut hosts = Vec::new();
        for url in &member.peer_urls {
            let url = Selected {
                scalar: url,
                source: &self.source,
                object: self.label.as_ref(),
                field: "peerURLs",
                document: Some(self),
            };
            for (mention, place) in url.hosts() {
                hosts.push((mention.host, place));
            }
        }
        hosts
    }

    /// The place of a scalar of this document's tree; for anything else, of the document's name.
    pub(crate) fn place(&self, tree: &Tree, field: &str) -> Place {
        let anchor = [
            tree,
            self.tree.at(&["metadata", "name"]),
            self.tree.get("kind"),
        ]
        .into_iter()
        .find_map(Tree::scalar);
        let span = anchor.map(|scalar| scalar.span).unwrap_or_default();
        Place {
            source: self.source.clone(),
            span,
            object: self.label.clone(),
            field: field.into(),
        }
    }

    pub(crate) fn name_place(&self) -> Place {
        self.place(&Tree::Null, "metadata.name")
    }

    pub(crate) fn select(&self, path: &TreePath, visit: &mut dyn FnMut(Selected)) {
        path.select(&self.tree, &self.source.text, &mut |scalar, field| {
            visit(Selected {
                scalar,
                source: &self.source,
                object: self.label.as_ref(),
                field,
                document: Some(self),
            });
        });
    }

    /// [`Self::select`] for a path written in Rust.
    pub(crate) fn each(&self, path: &str, visit: &mut dyn FnMut(Selected)) {
        let path = TreePath::parse(path);
        debug_assert!(path.is_ok());
        path.iter().for_each(|path| self.select(path, visit));
    }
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
    pub(super) fn found(source: &Arc<Source>, certificate: Certificate) -> Self {
        Self {
            place: Place {
                span: certificate.span,
                field: "subjectAltName".into(),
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

/// All that belongs to one node, or to a cluster as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub(crate) documents: Vec<Document>,
    pub(crate) programs: Vec<Program>,
    pub(crate) certificates: Vec<CertificateFile>,
}

impl Contents {
    pub(crate) fn absorb(&mut self, other: Self) {
        // A large export is handed on several times, and a copy of it each time would show in the peak.
        if self.documents.is_empty() {
            self.documents = other.documents
        } else {
            self.documents.extend(other.documents)
        }
        self.programs.extend(other.programs);
        self.certificates.extend(other.certificates);
    }

    /// The running copy of a program.
    pub(crate) fn program(&self, name: ProgramName) -> Option<&Program> {
        self.program_named(name.name())
    }

    /// The running copy of a program that only a layout or a rule knows.
    pub(crate) fn program_named(&self, name: &str) -> Option<&Program> {
        self.programs
            .iter()
            .find(|program| program.name == name && !program.is_shadowed)
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Document> {
        self.documents
            .iter()
            .filter(move |document| document.kind == kind)
    }

    /// The API server's serving certificate.
    pub(crate) fn api_certificate(&self) -> Option<&CertificateFile> {
        self.certificate(ProgramName::ApiServer, "tls-cert-file")
    }

    pub(crate) fn certificate(
        &self,
        program: ProgramName,
        setting: &str,
    ) -> Option<&CertificateFile> {
        self.certificate_of(program.name(), setting)
    }

    /// The certificate of a program that only a layout or a rule knows.
    pub(crate) fn certificate_of(&self, program: &str, setting: &str) -> Option<&CertificateFile> {
        self.certificates
            .iter()
            .find(|file| file.program == program && file.setting == setting)
    }
}
