//! Parses a text file with the reader for its format, and says why if that fails.

use super::{FileToRead, ParsedFile};
use crate::address::{addresses_in, has_address, is_routable};
use crate::contents::{CertificateFile, Contents, Document, Kind};
use crate::input::{Fault, SourceForm, Unread, UnreadCause, lies_in_exports};
use crate::layout::FileFormat;
use crate::read::kubeconfig;
use crate::read::lookalike::{Lookalike, is_error_message};
use crate::read::recognise::guess;
use crate::syntax::{
    self, Scalar, SyntaxError, Tree, blocks, env, hosts, proxy, unit, words, x509,
};

/// Each address that is kept may become a finding, so their number bounds the memory that one file can take.
pub(super) const MAX_ADDRESSES: usize = 500_000;
/// Formats other than YAML become a tree whole, which takes many times the file's size.
const MAX_SETTINGS_FILE: usize = 32 << 20;
/// Of a text larger than this, only the lines that hold an address are kept.
const LARGE_TEXT: usize = 1 << 20;

impl FileToRead<'_> {
    pub(super) fn text(&self, text: String) -> ParsedFile {
        let format = match self.format {
            FileFormat::Auto => guess(&self.local, &text),
            given => given,
        };
        if let Err(error) = check_size(format, &text) {
            return self.failed(UnreadCause::Limit, error, true);
        }
        let form = if self.has_whole_lists {
            SourceForm::WholeLists
        } else {
            SourceForm::Text
        };
        let mut parsed = self.blank(form, text);
        parsed.recognised = self.format != FileFormat::Auto;
        let Err(error) = self.parse(format, &mut parsed) else {
            self.account_for(&mut parsed);
            return parsed;
        };
        parsed.unread.push(self.explain(&error, &parsed));
        let source = &parsed.source;
        let is_searchable = !matches!(format, FileFormat::Certificate | FileFormat::Ca);
        if is_searchable && !is_crowded(&source.text) {
            let document = Document::new(source, lines(&source.text), Kind::Unparsed.name());
            parsed.contents.documents.push(document);
        }
        parsed
    }

    fn parse(&self, format: FileFormat, parsed: &mut ParsedFile) -> Result<(), SyntaxError> {
        let text = parsed.source.text.as_str();
        let (own_kind, tree) = match format {
            FileFormat::Yaml | FileFormat::Auto => return self.yaml_documents(parsed),
            FileFormat::Kubeconfig => return self.kubeconfig(parsed),
            FileFormat::Certificate | FileFormat::Ca => return self.certificates(parsed),
            FileFormat::PublicKeys | FileFormat::Presence | FileFormat::Etcd => (None, Tree::Null),
            FileFormat::Text => (Some(Kind::Text), lines(text)),
            FileFormat::Env => (Some(Kind::Environment), env::parse(text)),
            FileFormat::Unit => (Some(Kind::Unit), unit::parse(text)),
            FileFormat::Flags => {
                let words = words::split(text, &Scalar::at(0, text));
                (Some(Kind::Flags), Tree::list(words))
            }
            FileFormat::Hosts => (Some(Kind::Hosts), hosts::parse(text)),
            FileFormat::Blocks => (Some(Kind::Blocks), blocks::parse(text)?),
            FileFormat::Haproxy => (Some(Kind::Proxy), proxy::haproxy(text)),
            FileFormat::Nginx => (Some(Kind::Proxy), proxy::nginx(text)?),
        };
        let kind = self.kind.or(own_kind.map(Kind::name)).unwrap_or("");
        // A variable or a block that happens to be called `kind` does not give the file its kind.
        let document = Document {
            kind: kind.into(),
            ..Document::new(&parsed.source, tree, kind)
        };
        parsed.contents.documents.push(document);
        Ok(())
    }

    fn kubeconfig(&self, parsed: &mut ParsedFile) -> Result<(), SyntaxError> {
        self.yaml_documents(parsed)?;
        if parsed.contents.documents.iter().any(kubeconfig::is_reduced) {
            Ok(())
        } else {
            let reason = "it is empty or cut short, and names no server";
            Err(SyntaxError::new(0, reason))
        }
    }

    fn certificates(&self, parsed: &mut ParsedFile) -> Result<(), SyntaxError> {
        let mut certificates = x509::certificates(&parsed.source.text)?;
        if certificates.is_empty() && self.format != FileFormat::Auto {
            return Err(SyntaxError::new(0, "it holds no certificate"));
        }
        // The first certificate is the program's own, and the rest are its chain.
        if self.format == FileFormat::Certificate {
            certificates.truncate(1);
        }
        for certificate in certificates {
            let file = CertificateFile::found(&parsed.source, certificate);
            parsed.contents.certificates.push(file);
            parsed.recognised = true;
        }
        Ok(())
    }

    fn is_export(&self) -> bool {
        self.needed && lies_in_exports(&self.path)
    }

    /// Almost any text parses as something, so a file that the user brought and that holds nothing known is suspect.
    fn account_for(&self, parsed: &mut ParsedFile) {
        if !self.needed || parsed.recognised || !parsed.unread.is_empty() {
            return;
        }
        let text = &parsed.source.text;
        let is_note = parsed
            .source
            .file_name()
            .to_lowercase()
            .starts_with("readme");
        let reason = if text.trim().is_empty() {
            Fault::Empty.to_string()
        } else if is_error_message(text) {
            Lookalike::ErrorMessage.to_string()
        } else if self.is_export() && !is_note && !text.contains("kind") && !has_address(text) {
            "it holds no Kubernetes object, certificate or address".into()
        } else {
            return;
        };
        parsed.contents = Contents::default();
        parsed.unread.push(Unread::malformed(&*self.path, reason));
    }

    /// Why the file was not read, in the words that help most.
    fn explain(&self, error: &SyntaxError, parsed: &ParsedFile) -> Unread {
        let text = &parsed.source.text;
        let lookalike = Lookalike::of_unparsed(text, error, self.is_export());
        let reason = match lookalike {
            Some(lookalike) => lookalike.to_string(),
            None if text.contains('\u{a0}') => {
                format!(
                    "does not parse: {error}; it holds a non-breaking space, as pasted text may"
                )
            }
            None if error.is_incomplete() => error.to_string(),
            None => format!("does not parse: {error}"),
        };
        let (cause, needed) = if error.is_limit() {
            (UnreadCause::Limit, true)
        } else if lookalike == Some(Lookalike::Template) && !self.is_export() {
            // A repository is expected to hold templates, but a program on a node cannot use one.
            let is_for_program = self.format != FileFormat::Auto;
            (UnreadCause::Template, self.needed && is_for_program)
        } else {
            (UnreadCause::Malformed, self.needed)
        };
        Unread {
            line: Some(parsed.source.position(error.offset as u32).line),
            ..Unread::new(&*self.path, cause, reason, needed)
        }
    }
}

/// YAML is exempt, as it is read one object at a time and counts its own addresses.
fn check_size(format: FileFormat, text: &str) -> Result<(), SyntaxError> {
    if format == FileFormat::Yaml {
        return Ok(());
    }
    if format != FileFormat::Text && text.len() > MAX_SETTINGS_FILE {
        let limit = MAX_SETTINGS_FILE >> 20;
        let reason = format!("larger than the limit of {limit} MiB for its format");
        return Err(SyntaxError::limit(0, reason));
    }
    if is_crowded(text) {
        return Err(too_many_addresses());
    }
    Ok(())
}

fn is_crowded(text: &str) -> bool {
    text.len() > MAX_ADDRESSES && count_addresses(text) > MAX_ADDRESSES
}

/// Stops one past the limit.
pub(super) fn count_addresses(text: &str) -> usize {
    addresses_in(text)
        .filter(|mention| mention.host.ip().is_some_and(is_routable))
        .take(MAX_ADDRESSES + 1)
        .count()
}

pub(super) fn too_many_addresses() -> SyntaxError {
    let reason =
        format!("it holds more than the limit of {MAX_ADDRESSES} addresses or objects to judge");
    SyntaxError::limit(0, reason)
}

/// A text as the list of its lines.
fn lines(text: &str) -> Tree {
    let is_large = text.len() >= LARGE_TEXT;
    let kept = syntax::lines(text).filter(|(_, line)| !is_large || has_address(line));
    Tree::list(kept.map(|(offset, line)| Scalar::at(offset, line)))
}
