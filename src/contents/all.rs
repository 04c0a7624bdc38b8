//! What reading yields: documents, programs and certificates.
//!
//! Whatever format a file has, it ends up as one of these three, so rules and checks never parse anything.

use std::sync::Arc;

use super::document::{CertificateFile, Document};
use super::packed::PackedObject;
use super::program::Program;
use super::vocabulary::{Kind, ProgramName};
use crate::input::Source;

/// All that belongs to one node, or to a cluster as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub(crate) documents: Vec<Document>,
    pub(crate) programs: Vec<Program>,
    pub(crate) certificates: Vec<CertificateFile>,
    /// Objects from etcd's data that are cut down to their addresses. No rule sees them here.
    pub(crate) stored_workloads: Vec<Document>,
    /// Objects of a large export that no check and no layout asks for. The rules without a check see them.
    pub(crate) packed: Vec<PackedObject>,
}

impl Contents {
    pub(crate) fn absorb(&mut self, other: Self) {
        append(&mut self.documents, other.documents);
        append(&mut self.packed, other.packed);
        self.programs.extend(other.programs);
        self.certificates.extend(other.certificates);
        self.stored_workloads.extend(other.stored_workloads);
    }

    /// Hands the packed objects over to be judged, and keeps their files for the report.
    pub(crate) fn take_packed(&mut self) -> Vec<PackedObject> {
        let runs = self.packed.chunk_by(|a, b| a.source.id == b.source.id);
        let one_of_each = runs.map(|run| run[0].clone()).collect();
        std::mem::replace(&mut self.packed, one_of_each)
    }

    /// The file of each document and object. One may come several times.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        let runs = self.packed.chunk_by(|a, b| a.source.id == b.source.id);
        let of_documents = self.documents.iter().map(|document| &document.source);
        of_documents.chain(runs.map(|run| &run[0].source))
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

/// A large export is handed on several times, and a copy of it each time would show in the peak.
fn append<T>(all: &mut Vec<T>, more: Vec<T>) {
    if all.is_empty() {
        *all = more;
    } else {
        all.extend(more);
    }
}
