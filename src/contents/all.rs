//! What reading yields: documents, programs and certificates.
//!
//! Whatever format a file has, it ends up as one of these three, so rules and checks never parse anything.

use super::document::{CertificateFile, Document};
use super::program::Program;
use super::vocabulary::{Kind, ProgramName};

/// All that belongs to one node, or to a cluster as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub(crate) documents: Vec<Document>,
    pub(crate) programs: Vec<Program>,
    pub(crate) certificates: Vec<CertificateFile>,
    /// Objects from etcd's data that are cut down to their addresses. No rule sees them here.
    pub(crate) stored_workloads: Vec<Document>,
}

impl Contents {
    pub(crate) fn absorb(&mut self, other: Self) {
        // A large export is handed on several times, and a copy of it each time would show in the peak.
        if self.documents.is_empty() {
            self.documents = other.documents;
        } else {
            self.documents.extend(other.documents);
        }
        self.programs.extend(other.programs);
        self.certificates.extend(other.certificates);
        self.stored_workloads.extend(other.stored_workloads);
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
