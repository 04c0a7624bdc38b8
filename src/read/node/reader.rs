//! Reads a node's files once each, and keeps the account of what was present, absent or unreadable.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use tracing::debug;

use super::etcd_files;
use super::machine::{Machine, ReadFile, TextFile};
use crate::address::has_address;
use crate::contents::{Contents, Document, Kind, Presence};
use crate::input::{Fault, Lookup, NodeInput, Place, Root, Source, SourceForm, Unread};
use crate::layout::{FileFormat, Layout};
use crate::read::parse::{FileToRead, ParsedFile};
use crate::read::reading::Reading;
use crate::syntax::Tree;
use crate::syntax::etcd::EtcdData;

/// How to read one file.
#[derive(Clone, Copy)]
pub(super) struct OpenAs<'a> {
    pub(super) format: FileFormat,
    /// The kind that rules know it by, if it has none of its own.
    pub(super) kind: Option<&'a str>,
    /// Whether the scan fails if it cannot be read.
    pub(super) needed: bool,
    /// Where etcd's write-ahead log is, if not beside its database.
    pub(super) etcd_log: Option<&'a Path>,
}

impl OpenAs<'_> {
    pub(super) fn needed(format: FileFormat) -> Self {
        Self {
            format,
            kind: None,
            needed: true,
            etcd_log: None,
        }
    }

    pub(super) fn of_kind(self, kind: Kind) -> Self {
        Self {
            kind: Some(kind.name()),
            ..self
        }
    }

    pub(super) fn needed_if(self, needed: bool) -> Self {
        Self { needed, ..self }
    }
}

/// A file that was read, and where its parts went in the contents.
#[derive(Clone)]
pub(super) struct Opened {
    pub(super) source: Arc<Source>,
    pub(super) documents: Range<usize>,
    pub(super) certificates: Range<usize>,
    /// It was not read before, under this or another name.
    pub(super) is_new: bool,
    /// It is listed as not read already.
    pub(super) has_failed: bool,
}

pub(super) struct NodeReader<'a> {
    pub(super) root: &'a Root,
    pub(super) reading: &'a Reading<'a>,
    /// The layouts that apply, the most specific first.
    pub(super) layouts: Vec<&'a Layout>,
    pub(super) machine: Machine,
    pub(super) contents: Contents,
    pub(super) unread: Vec<Unread>,
    /// By path with every link followed.
    opened: HashMap<PathBuf, Opened>,
}

impl<'a> NodeReader<'a> {
    pub(super) fn new(input: &'a NodeInput, reading: &'a Reading<'a>) -> Self {
        let layouts = reading.layouts.applying_to(&input.root);
        let detected = layouts.iter().filter(|layout| !layout.detect.is_empty());
        let machine = Machine {
            path: input.path.clone(),
            folder: input.folder.clone(),
            layouts: detected.map(|layout| layout.name.clone()).collect(),
            info: input.info.clone(),
            interfaces: input.interfaces.clone(),
            ..Machine::default()
        };
        Self {
            root: &input.root,
            reading,
            layouts,
            machine,
            contents: Contents::default(),
            unread: Vec::new(),
            opened: HashMap::default(),
        }
    }

    /// Reads a file into the contents. `None` if there is no such file, or it is not to be read.
    pub(super) fn open(&mut self, path: &Path, how: OpenAs) -> Option<Opened> {
        let is_etcd = how.format == FileFormat::Etcd;
        let stored = if is_etcd {
            etcd_files::stored_at(self.root, path)
        } else {
            path.into()
        };
        let real = self.root.real_path(&stored).unwrap_or_else(|| path.into());
        if let Some(known) = self.opened.get(&real) {
            let first_name = Path::new(&known.source.local);
            if self.reading.keeps_files && !is_etcd && first_name != path {
                self.machine
                    .files
                    .push(ReadFile::Alias(path.into(), first_name.into()));
            }
            return Some(Opened {
                is_new: false,
                ..known.clone()
            });
        }
        let mut parsed = self.parse(path, &stored, how)?;
        if !parsed.unread.is_empty()
            && let Some(target) = self.root.flattened_link(&stored)
        {
            parsed = self.parse(path, &target, how)?;
        }
        parsed.log();
        if self.reading.keeps_files {
            let file = self.for_bundle(path, &mut parsed, how);
            // The extract of etcd's data is kept even if its log is damaged, and must not hide that.
            if let (ReadFile::Etcd(..), Some(unread)) =
                (&file, parsed.unread.iter().find(|unread| unread.needed))
            {
                self.machine
                    .files
                    .push(ReadFile::Failed(path.into(), unread.clone()));
            }
            self.machine.files.push(file);
        }
        let first_document = self.contents.documents.len();
        let first_certificate = self.contents.certificates.len();
        self.contents.absorb(parsed.contents);
        let opened = Opened {
            source: parsed.source,
            documents: first_document..self.contents.documents.len(),
            certificates: first_certificate..self.contents.certificates.len(),
            is_new: true,
            has_failed: !parsed.unread.is_empty(),
        };
        self.unread.extend(parsed.unread);
        self.opened.insert(real, opened.clone());
        Some(opened)
    }

    /// `stored` differs from `path` where a bundle has an extract in place of etcd's database, or a link was flattened.
    fn parse(&self, path: &Path, stored: &Path, how: OpenAs) -> Option<ParsedFile> {
        let to_read = FileToRead {
            path: self.root.display(path),
            local: path.to_string_lossy().into_owned(),
            format: how.format,
            kind: how.kind,
            needed: how.needed,
            has_whole_lists: false,
            reading: self.reading,
        };
        if let Some(reason) = self.reason_to_skip(&to_read) {
            debug!(path = to_read.path, "skipped: {reason}");
            return None;
        }
        let is_configuration = matches!(how.format, FileFormat::Yaml | FileFormat::Kubeconfig);
        Some(match self.root.lookup(stored) {
            Lookup::Missing => {
                debug!(path = to_read.path, "skipped: it is not there");
                return None;
            }
            // A copy leaves out what holds a key, and a unit that is linked from elsewhere.
            Lookup::Unreadable(Fault::Dangling) if !is_configuration => {
                debug!(path = to_read.path, "skipped: {}", Fault::Dangling);
                return None;
            }
            Lookup::Unreadable(fault) => to_read.faulted(&fault),
            Lookup::Folder | Lookup::File(_) if how.format == FileFormat::Presence => {
                let mut parsed = to_read.blank(SourceForm::Unopened, String::new());
                let document = Document::new(&parsed.source, Tree::Null, how.kind.unwrap_or(""));
                parsed.contents.documents.push(document);
                parsed
            }
            // A pattern may match a folder, which matters only if it hides files by being unreadable.
            Lookup::Folder => to_read.faulted(&self.root.list(path).err()?),
            Lookup::File(content) if stored != path && how.format == FileFormat::Etcd => {
                to_read.etcd_data(EtcdData::from_extract(&content))
            }
            Lookup::File(content) if how.format == FileFormat::Etcd => {
                let data = to_read.read_database(&content);
                match etcd_files::membership(self.root, path, how.etcd_log) {
                    Ok(membership) => {
                        to_read.etcd_data(data.map(|data| data.with_membership(membership)))
                    }
                    Err(unread) => {
                        let mut parsed = to_read.etcd_data(data);
                        parsed.unread.push(unread);
                        parsed
                    }
                }
            }
            Lookup::File(content) => to_read.read(&content),
        })
    }

    fn reason_to_skip(&self, to_read: &FileToRead) -> Option<&'static str> {
        if to_read.format == FileFormat::Etcd && !self.reading.etcd {
            Some("--no-etcd is given")
        } else if self.reading.excluded.covers(&to_read.path) {
            Some("the configuration excludes it")
        } else {
            None
        }
    }

    /// What a bundle is to hold of a file that was just read.
    fn for_bundle(&self, path: &Path, parsed: &mut ParsedFile, how: OpenAs) -> ReadFile {
        if let Some(data) = parsed.etcd.take() {
            return ReadFile::Etcd(etcd_files::extract_path(path), data);
        }
        let source = &parsed.source;
        if let Some(unread) = parsed.unread.first() {
            // What is a value and what a key is not known in a text that does not parse, so none of it is safe.
            return if unread.needed || unread.leaves_verdicts_open() {
                ReadFile::Failed(path.into(), unread.clone())
            } else {
                ReadFile::Unused(path.into())
            };
        }
        if source.form == SourceForm::Binary
            && let Lookup::File(content) = self.root.lookup(path)
        {
            return ReadFile::Der(path.into(), content);
        }
        let is_stray = how.format == FileFormat::Auto && !how.needed;
        let is_plain_text = parsed.contents.certificates.is_empty()
            && parsed
                .contents
                .documents
                .iter()
                .all(|document| document.kind == Kind::Text);
        if is_stray && is_plain_text && !has_address(&source.text) {
            return ReadFile::Unused(path.into());
        }
        ReadFile::Text(TextFile {
            path: path.into(),
            source: source.clone(),
            format: how.format,
            only_lines_with: None,
        })
    }

    pub(super) fn documents_of(&self, opened: &Opened) -> &[Document] {
        &self.contents.documents[opened.documents.clone()]
    }

    /// Whether the node has a file, as far as the input proves it.
    ///
    /// `is_copied` says that the file's folder shows signs of a full copy, which counts only when no `bundle.json`
    /// says what was listed.
    pub(super) fn presence(&self, path: &Path, is_copied: impl FnOnce() -> bool) -> Presence {
        match self.root.lookup(path) {
            Lookup::File(_) | Lookup::Folder => return Presence::Present,
            Lookup::Missing | Lookup::Unreadable(Fault::Dangling) => {}
            Lookup::Unreadable(_) => return Presence::NotCollected,
        }
        let info = &self.machine.info;
        let is_withheld = info
            .withheld
            .iter()
            .any(|withheld| path.starts_with(withheld));
        if is_withheld || !self.root.covers(path) {
            return Presence::NotCollected;
        }
        let is_proven_absent = if info.listed.is_empty() {
            // A link that leads out of a copy may well lead somewhere on the node.
            !self.root.is_listed(path) && is_copied()
        } else {
            info.listed.iter().any(|folder| path.starts_with(folder))
        };
        if is_proven_absent {
            Presence::Absent
        } else {
            Presence::NotCollected
        }
    }

    /// The place of a file that was not opened, so that a finding can point at it. A bundle will list the folder of an
    /// absent one, so that it proves the same.
    pub(super) fn unopened(&mut self, path: &Path, presence: Presence) -> Place {
        if self.reading.keeps_files && presence == Presence::Absent {
            self.machine.files.push(ReadFile::Absent(path.into()));
        }
        let local = path.to_string_lossy().into_owned();
        let source = Source::new(
            self.root.display(path),
            local,
            SourceForm::Unopened,
            String::new(),
        );
        Place::file(&source)
    }

    /// Fills in the layouts' `${NAME}` and `$NAME`.
    pub(super) fn substitute(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, value) in self.layouts.iter().flat_map(|layout| &layout.variables) {
            text = text.replace(&format!("${{{name}}}"), value);
            text = text.replace(&format!("${name}"), value);
        }
        text
    }
}
