//! Reads one file in a given format, or in the one that its content shows.
//!
//! A file that cannot be read is never an error of the scan. It gives an [`Unread`], and if it is text it is still
//! searched for addresses line by line.

mod etcd_data;
mod text;
mod yaml_documents;

use std::sync::Arc;

use tracing::debug;

use super::reading::Reading;
use super::recognise::has_extension;
use crate::contents::{CertificateFile, Contents};
use crate::input::{Content, Fault, Source, SourceForm, Span, Unread, UnreadCause, decode};
use crate::layout::FileFormat;
use crate::syntax::etcd;
use crate::syntax::etcd::EtcdData;
use crate::syntax::x509::Certificate;

/// How a certificate in DER starts: a sequence with a length of two bytes.
const DER_START: &[u8] = b"\x30\x82";

/// One file to read.
pub(crate) struct FileToRead<'a> {
    /// As reports give it.
    pub(crate) path: String,
    /// See [`Source::local`].
    pub(crate) local: String,
    pub(crate) format: FileFormat,
    /// What a layout calls the file.
    pub(crate) kind: Option<&'a str>,
    /// Whether the scan fails if it cannot be read.
    pub(crate) needed: bool,
    /// See [`SourceForm::WholeLists`].
    pub(crate) has_whole_lists: bool,
    pub(crate) reading: &'a Reading<'a>,
}

pub(crate) struct ParsedFile {
    pub(crate) source: Arc<Source>,
    pub(crate) contents: Contents,
    /// Whether it was Kubernetes configuration of any kind.
    pub(crate) recognised: bool,
    pub(crate) unread: Vec<Unread>,
    /// What a bundle stores in its place, if it is etcd's database.
    pub(super) etcd: Option<EtcdData>,
}

impl FileToRead<'_> {
    pub(crate) fn read(&self, content: &Content) -> ParsedFile {
        if self.is_database(content) {
            return self.etcd_data(self.read_database(content));
        }
        let bytes = match content.bytes() {
            Ok(bytes) => bytes,
            Err(fault) => return self.faulted(&fault),
        };
        if bytes.starts_with(DER_START) {
            return self.der_certificate(&bytes);
        }
        match decode(bytes) {
            Ok(text) => self.text(text),
            // The reader of etcd's data has better words for a database whose header is damaged.
            Err(_) if has_extension(&self.local, &["db", "snapshot"]) => {
                self.etcd_data(self.read_database(content))
            }
            Err(fault) => self.faulted(&fault),
        }
    }

    fn is_database(&self, content: &Content) -> bool {
        if self.format != FileFormat::Auto {
            return self.format == FileFormat::Etcd;
        }
        // A look at the first bytes costs a second opening, which the usual extensions are spared.
        !has_extension(&self.local, &["yaml", "yml", "json", "crt", "conf"])
            && content.head().is_ok_and(|head| etcd::is_database(&head))
    }

    fn der_certificate(&self, bytes: &[u8]) -> ParsedFile {
        let Some(certificate) = Certificate::from_der(bytes, Span::default()) else {
            let reason = "binary data that is no sound certificate";
            return self.failed(UnreadCause::Malformed, reason, self.needed);
        };
        let mut parsed = self.blank(SourceForm::Binary, String::new());
        let file = CertificateFile::found(&parsed.source, certificate);
        parsed.contents.certificates.push(file);
        parsed.recognised = true;
        parsed
    }

    /// The file with nothing found in it yet.
    pub(super) fn blank(&self, form: SourceForm, text: String) -> ParsedFile {
        ParsedFile {
            source: Source::new(self.path.clone(), self.local.clone(), form, text),
            contents: Contents::default(),
            recognised: false,
            unread: Vec::new(),
            etcd: None,
        }
    }

    pub(super) fn faulted(&self, fault: &Fault) -> ParsedFile {
        // A file that is too large may well be an export, so it fails the scan even as a stray.
        let needed = self.needed || *fault == Fault::TooLarge;
        self.failed(fault.into(), fault, needed)
    }

    fn failed(&self, cause: UnreadCause, reason: impl ToString, needed: bool) -> ParsedFile {
        ParsedFile {
            unread: vec![Unread::new(&*self.path, cause, reason, needed)],
            ..self.blank(SourceForm::Unopened, String::new())
        }
    }
}

impl ParsedFile {
    /// Logs what came of the file. Why one was not read is logged once, with the scan's whole list of those.
    pub(crate) fn log(&self) {
        if self.unread.is_empty() {
            debug!(
                path = self.source.path,
                documents = self.contents.documents.len(),
                certificates = self.contents.certificates.len(),
                "read"
            );
        }
    }
}
