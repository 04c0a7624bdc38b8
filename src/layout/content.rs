//! Reads one file in a given format, or in the one that its content shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::recognise::{TEMPLATE, ambiguity, guess, has_extension};
use super::spec::Format;
use super::{CertificateFile, Contents, Document, Kind, Layouts, kubeconfig, objects};
use crate::address::{addresses_in, has_address, is_routable};
use crate::input::{Content, Fault, Source, SourceForm, Span, Unread, decode};
use crate::syntax::etcd::{self, EtcdData};
use crate::syntax::x509::{self, Certificate};
use crate::syntax::{Scalar, SyntaxError, Tree, blocks, env, hosts, proxy, unit, words, yaml};

/// What a bundle stores in place of etcd's database: this is added to the database's path.
pub(super) const EXTRACT_SUFFIX: &str = ".kdoctor.json";

/// Each address that is kept may become a finding, so their number bounds the memory that one file can take.
const MAX_ADDRESSES: usize = 500_000;
/// Formats other than YAML become a tree whole.
const MAX_SETTINGS_FILE: usize = 32 << 20;

pub(super) struct Parsed {
    pub(super) source: Arc<Source>,
    pub(super) contents: Contents,
    /// Whether it was Kubernetes configuration of any kind.
    pub(super) recognised: bool,
    pub(super) unread: Vec<Unread>,
    pub(super) etcd: Option<EtcdData>,
}

/// One file to read.
pub(super) struct Job<'a> {
    pub(super) path: String,
    pub(super) local: String,
    pub(super) format: Format,
    pub(super) kind: &'a str,
    pub(super) needed: bool,
    pub(super) layouts: &'a Layouts,
}

impl Job<'_> {
    pub(super) fn read(&self, content: &Content) -> Parsed {
        let may_be_etcd = self.format == Format::Auto
            && !has_extension(&self.local, &["yaml", "yml", "json", "crt", "conf"]);
        if self.format == Format::Etcd
            || may_be_etcd && content.head().is_ok_and(|head| etcd::is_database(&head))
        {
            return self.etcd(etcd::read(content));
        }
        let bytes = match content.bytes() {
            Ok(bytes) => bytes,
            Err(fault) => return self.failed(&fault, self.needed || fault == Fault::TooLarge),
        };
        if bytes.starts_with(b"\x30\x82") {
            let Some(certificate) = Certificate::from_der(&bytes, Span::default()) else {
                return self.failed(&"binary data that is no sound certificate", self.needed);
            };
            let mut parsed = self.empty(String::new());
            parsed
                .contents
                .certificates
                .push(CertificateFile::found(&parsed.source, certificate));
            return Parsed {
                recognised: true,
                ..parsed
            };
        }
        match decode(bytes) {
            Ok(text) => self.text(text),
            Err(_) if has_extension(&self.local, &["db", "snapshot"]) => {
                self.etcd(etcd::read(content))
            }
            Err(fault) => self.failed(&fault, self.needed),
        }
    }

    pub(super) fn empty(&self, text: String) -> Parsed {
        let form = if text.is_empty() {
            SourceForm::Binary
        } else if self.path == crate::input::FETCHED_OBJECTS {
            SourceForm::WholeLists
        } else {
            SourceForm::Text
        };
        let source = Source::new(self.path.clone(), self.local.clone(), form, text);
        Parsed {
            source,
            contents: Contents::default(),
            recognised: false,
            unread: Vec::new(),
            etcd: None,
        }
    }

    pub(super) fn failed(&self, reason: &dyn ToString, needed: bool) -> Parsed {
        Parsed {
            unread: vec![Unread::new(&*self.path, reason.to_string(), needed)],
            ..self.empty(String::new())
        }
    }

    pub(super) fn etcd(&self, data: Result<EtcdData, String>) -> Parsed {
        let data = match data {
            Ok(data) => data,
            Err(reason) => return self.failed(&reason, self.needed),
        };
        let mut parsed = self.empty(String::new());
        let members = serde_json::json!({
            "revision": data.revision,
            "members": data.members,
            "exact": data.exact,
            "ownID": data.own_id,
            "unreadable": data.unreadable,
        });
        let kind = if self.format == Format::Etcd {
            "EtcdMembers"
        } else {
            "EtcdSnapshot"
        };
        parsed.contents.documents.push(Document {
            member_list: Some(Arc::new(super::MemberList::from_data(&data))),
            ..Document::new(&parsed.source, Tree::from_json(&members), kind)
        });
        for object in &data.objects {
            parsed.contents.absorb(
                objects::take(&parsed.source, Tree::from_json(object), "", self.layouts).contents,
            );
        }
        self.check_nested(&mut parsed);
        Parsed {
            recognised: true,
            etcd: Some(data),
            ..parsed
        }
    }

    fn text(&self, text: String) -> Parsed {
        let mut parsed = self.empty(text);
        let source = parsed.source.clone();
        let text = source.text.as_str();
        let format = if self.format == Format::Auto {
            guess(&self.local, text)
        } else {
            self.format
        };
        parsed.recognised = self.format != Format::Auto;
        let is_crowded = || text.len() > MAX_ADDRESSES && count_addresses(text) > MAX_ADDRESSES;
        if !matches!(format, Format::Yaml | Format::Auto | Format::Text)
            && text.len() > MAX_SETTINGS_FILE
        {
            return self.failed(
                &format!(
                    "larger than the limit of {} MiB for its format",
                    MAX_SETTINGS_FILE >> 20
                ),
                true,
            );
        } else if !matches!(format, Format::Yaml | Format::Auto) && is_crowded() {
            return self.failed(&too_many_addresses().reason, true);
        }
        let tree = match format {
            Format::Yaml | Format::Auto => self.yaml(&mut parsed).map(|()| None),
            Format::Kubeconfig => self.yaml(&mut parsed).and_then(|()| {
                let has_server = parsed
                    .contents
                    .of_kind(Kind::Kubeconfig)
                    .any(|config| !config.tree.get(kubeconfig::OTHERS).is_null());
                has_server.then_some(None).ok_or_else(|| {
                    SyntaxError::new(0, "it is empty or cut short, and names no server")
                })
            }),
            Format::Certificate | Format::Ca => self.certificates(&mut parsed).map(|()| None),
            Format::PublicKeys | Format::Presence | Format::Etcd => Ok(Some(("", Tree::Null))),
            Format::Text => Ok(Some(("Text", as_text(text)))),
            Format::Env => Ok(Some(("Environment", env::parse(text)))),
            Format::Unit => Ok(Some(("Unit", unit::parse(text)))),
            Format::Flags => Ok(Some((
                "Flags",
                Tree::list(words::split(text, &Scalar::at(0, text))),
            ))),
            Format::Hosts => Ok(Some(("Hosts", hosts::parse(text)))),
            Format::Blocks => blocks::parse(text).map(|tree| Some(("Blocks", tree))),
            Format::Haproxy => Ok(Some(("Proxy", proxy::haproxy(text)))),
            Format::Nginx => proxy::nginx(text).map(|tree| Some(("Proxy", tree))),
        };
        let tree = tree.unwrap_or_else(|error| {
            let line = Some(source.position(error.offset as u32).line);
            let cause = ambiguity(text).filter(|_| !error.is_limit());
            let needed = self.needed && (self.format != Format::Auto || cause != Some(TEMPLATE))
                || error.is_limit();
            let hint = if text.contains('\u{a0}') {
                "; it holds a non-breaking space, as pasted text may"
            } else {
                ""
            };
            let reason = cause.map_or(
                format!("does not parse: {}{hint}", error.reason),
                str::to_owned,
            );
            parsed.unread.push(Unread {
                line,
                ..Unread::new(&*self.path, reason, needed)
            });
            (!matches!(format, Format::Certificate | Format::Ca) && !is_crowded())
                .then(|| ("Unparsed", as_text(text)))
        });
        if let Some((kind, tree)) = tree {
            let kind = if self.kind.is_empty() || kind == "Unparsed" {
                kind
            } else {
                self.kind
            };
            parsed.contents.documents.push(Document {
                kind: kind.into(),
                ..Document::new(&source, tree, kind)
            });
        }
        parsed
    }

    fn yaml(&self, parsed: &mut Parsed) -> Result<(), SyntaxError> {
        let (source, recognised) = (parsed.source.clone(), AtomicBool::new(false));
        let (addresses, is_large) = (AtomicUsize::new(0), source.text.len() > MAX_ADDRESSES);
        let is_over = || addresses.load(Ordering::Relaxed) > MAX_ADDRESSES;
        let (kept, error) = yaml::objects(&source.text, |tree| {
            if is_over() {
                return None;
            }
            let mut taken = objects::take(&source, tree, self.kind, self.layouts);
            if taken.recognised && !recognised.load(Ordering::Relaxed) {
                recognised.store(true, Ordering::Relaxed);
            }
            for document in taken.contents.documents.iter_mut().filter(|_| is_large) {
                // An object counts as one even if it holds none.
                let mut count = 0;
                document
                    .tree
                    .each_scalar_mut(&mut |scalar| count += count_addresses(&scalar.text));
                addresses.fetch_add(count.max(1), Ordering::Relaxed);
            }
            taken.contents.documents.shrink_to_fit();
            (!taken.contents.documents.is_empty()).then_some(taken.contents)
        });
        if is_over() {
            return Err(too_many_addresses());
        }
        kept.into_iter()
            .for_each(|contents| parsed.contents.absorb(contents));
        self.check_nested(parsed);
        let recognised = recognised.into_inner();
        parsed.recognised |= recognised;
        match error {
            Some(error) => Err(error),
            None if !recognised
                && ambiguity(&source.text).is_some_and(|cause| cause != TEMPLATE) =>
            {
                parsed.contents = Contents::default();
                Err(SyntaxError::new(0, String::new()))
            }
            None if !recognised
                && self.needed
                && source.text.trim().is_empty()
                && self.format == Format::Auto =>
            {
                Err(SyntaxError::new(0, "it is empty"))
            }
            None => Ok(()),
        }
    }

    /// A path finds nothing in nested YAML that does not parse, which must not pass for finding nothing wrong.
    fn check_nested(&self, parsed: &mut Parsed) {
        for selector in &self.layouts.nested {
            selector.each(&parsed.contents, &mut |value| {
                let Err(error) = yaml::parse(&value.scalar.text) else {
                    return;
                };
                let at = value
                    .scalar
                    .alignment(&value.source.text)
                    .span(error.offset..error.offset);
                let reason = format!(
                    "the YAML in {} does not parse: {}",
                    value.field, error.reason
                );
                parsed.unread.push(Unread {
                    line: Some(value.source.position(at.start).line),
                    ..Unread::new(&*self.path, reason, self.needed)
                });
            });
        }
    }

    /// The first certificate is the file's own; the rest are its chain.
    fn certificates(&self, parsed: &mut Parsed) -> Result<(), SyntaxError> {
        let certificates = x509::certificates(&parsed.source.text)?;
        if certificates.is_empty() && self.format != Format::Auto {
            return Err(SyntaxError::new(0, "it holds no certificate"));
        }
        parsed.recognised |= !certificates.is_empty();
        let count = if self.format == Format::Certificate {
            1
        } else {
            usize::MAX
        };
        let found = certificates
            .into_iter()
            .take(count)
            .map(|certificate| CertificateFile::found(&parsed.source, certificate));
        parsed.contents.certificates.extend(found);
        Ok(())
    }
}

/// Stops one past the limit.
fn count_addresses(text: &str) -> usize {
    addresses_in(text)
        .filter(|mention| mention.host.ip().is_some_and(is_routable))
        .take(MAX_ADDRESSES + 1)
        .count()
}

fn too_many_addresses() -> SyntaxError {
    SyntaxError::limit(
        0,
        format!("it holds more than the limit of {MAX_ADDRESSES} addresses or objects to judge"),
    )
}

/// A text's addresses are found by line, which spares a second copy of a large file.
fn as_text(text: &str) -> Tree {
    let is_kept = |(_, line): &(usize, &str)| text.len() < 1 << 20 || has_address(line);
    Tree::list(
        crate::syntax::lines(text)
            .filter(is_kept)
            .map(|(offset, line)| Scalar::at(offset, line)),
    )
}
