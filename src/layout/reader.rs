//! Reads a node's files once each, and keeps the account of what was present, absent or unreadable.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::content::{EXTRACT_SUFFIX, Job, Parsed};
use super::spec::{Format, Layout};
use super::{Contents, Kind, Presence, ReadFile, Reading};
use crate::input::{BundleInfo, Fault, Lookup, Root, Source, Unread};
use crate::syntax::etcd::{self, Membership};

/// A file that was read, and where its parts went in the contents.
#[derive(Clone)]
pub(super) struct Opened {
    pub(super) source: Arc<Source>,
    pub(super) documents: Range<usize>,
    pub(super) certificates: Range<usize>,
    /// It was not read before, under this or another name.
    pub(super) is_new: bool,
}

pub(super) struct NodeReader<'a> {
    pub(super) root: &'a Root,
    pub(super) info: &'a BundleInfo,
    pub(super) reading: &'a Reading<'a>,
    /// The layouts that apply, the most specific first.
    pub(super) layouts: Vec<&'a Layout>,
    pub(super) contents: Contents,
    pub(super) unread: Vec<Unread>,
    pub(super) files: Vec<ReadFile>,
    opened: HashMap<PathBuf, Opened>,
}

impl<'a> NodeReader<'a> {
    pub(super) fn new(root: &'a Root, info: &'a BundleInfo, reading: &'a Reading<'a>) -> Self {
        let all = &reading.layouts.all;
        let mut layouts: Vec<&Layout> = all
            .iter()
            .filter(|layout| layout.detect.iter().any(|path| root.exists(path)))
            .collect();
        let bases: Vec<&Layout> = layouts
            .iter()
            .filter_map(|layout| reading.layouts.named(layout.extends.as_ref()?))
            .collect();
        let replaced: Vec<&String> = layouts.iter().flat_map(|layout| &layout.replaces).collect();
        layouts.retain(|layout| !bases.iter().any(|base| base.name == layout.name));
        layouts.extend(all.iter().filter(|layout| {
            bases.iter().any(|base| base.name == layout.name) || layout.detect.is_empty()
        }));
        layouts.retain(|layout| !replaced.contains(&&layout.name));
        layouts.sort_by_key(|layout| (layout.detect.is_empty(), layout.component));
        let (contents, unread, files, opened) = Default::default();
        Self {
            root,
            info,
            reading,
            layouts,
            contents,
            unread,
            files,
            opened,
        }
    }

    /// `None` if there is no such file.
    pub(super) fn open(
        &mut self,
        path: &Path,
        format: Format,
        kind: &str,
        needed: bool,
    ) -> Option<Opened> {
        let extract = || PathBuf::from(format!("{}{EXTRACT_SUFFIX}", path.display()));
        let is_extract =
            format == Format::Etcd && !self.root.exists(path) && self.root.exists(extract());
        let stored = if is_extract { extract() } else { path.into() };
        let key = self.root.real_path(&stored).unwrap_or_else(|| path.into());
        if let Some(known) = self.opened.get(&key) {
            if self.reading.keeps_files
                && format != Format::Etcd
                && Path::new(&known.source.local) != path
            {
                self.files.push(ReadFile::Alias(
                    path.into(),
                    known.source.local.as_str().into(),
                ));
            }
            return Some(Opened {
                is_new: false,
                ..known.clone()
            });
        }
        let (local, layouts) = (path.to_string_lossy().into_owned(), self.reading.layouts);
        let job = Job {
            path: self.root.display(path),
            local,
            format,
            kind,
            needed,
            layouts,
        };
        if format == Format::Etcd && !self.reading.etcd
            || self
                .reading
                .excluded
                .is_some_and(|excluded| excluded(&job.path))
        {
            return None;
        }
        let mut parsed = match self.root.lookup(&stored) {
            Lookup::Missing => return None,
            // A copy leaves out what holds a key, and a unit that is linked from elsewhere.
            Lookup::Unreadable(Fault::Dangling)
                if !matches!(format, Format::Yaml | Format::Kubeconfig) =>
            {
                return None;
            }
            Lookup::Unreadable(fault) => job.failed(&fault, needed),
            Lookup::Folder | Lookup::File(_) if format == Format::Presence => {
                let mut parsed = job.empty(String::new());
                parsed.contents.documents.push(super::Document::new(
                    &parsed.source,
                    Default::default(),
                    kind,
                ));
                parsed
            }
            Lookup::Folder => job.failed(&self.root.list(path).err()?, needed),
            Lookup::File(content) if is_extract => job.etcd(
                content
                    .bytes()
                    .map_err(|fault| fault.to_string())
                    .and_then(|bytes| {
                        serde_json::from_slice(&bytes)
                            .map_err(|_| "the bundle's extract of etcd's data is damaged".into())
                    }),
            ),
            Lookup::File(content) if format == Format::Etcd => job
                .etcd(etcd::read(&content).map(|data| data.with_membership(self.membership(path)))),
            Lookup::File(content) => job.read(&content),
        };
        if self.reading.keeps_files {
            self.record(path, &mut parsed, format == Format::Auto && !needed);
        }
        let (documents, certificates) = (
            self.contents.documents.len(),
            self.contents.certificates.len(),
        );
        self.contents.absorb(parsed.contents);
        self.unread.extend(parsed.unread);
        let opened = Opened {
            source: parsed.source,
            documents: documents..self.contents.documents.len(),
            certificates: certificates..self.contents.certificates.len(),
            is_new: true,
        };
        self.opened.insert(key, opened.clone());
        Some(opened)
    }

    /// From the raft files around `member/snap/db`.
    fn membership(&self, database: &Path) -> Option<Membership> {
        let files = |folder: PathBuf, extension: &str| {
            let paths = self
                .root
                .list(&folder)
                .ok()?
                .into_iter()
                .filter(|path| path.extension().is_some_and(|end| end == extension));
            let named = |path: PathBuf| match self.root.lookup(&path) {
                Lookup::File(content) => Some((path.file_name()?.to_str()?.to_owned(), content)),
                _ => None,
            };
            paths.map(named).collect::<Option<Vec<_>>>()
        };
        let snapshots = database.parent()?;
        Membership::read(
            &files(snapshots.into(), "snap")?,
            &files(snapshots.with_file_name("wal"), "wal")?,
        )
    }

    fn record(&mut self, path: &Path, parsed: &mut Parsed, is_stray: bool) {
        let (path, source) = (path.to_path_buf(), parsed.source.clone());
        self.files
            .push(match (parsed.etcd.take(), parsed.unread.first()) {
                (Some(data), _) => {
                    ReadFile::Etcd(format!("{}{EXTRACT_SUFFIX}", path.display()).into(), data)
                }
                (_, Some(unread)) if source.text.is_empty() => {
                    ReadFile::Failed(path, unread.clone())
                }
                _ if source.text.is_empty() && !parsed.contents.certificates.is_empty() => {
                    match self.root.lookup(&path) {
                        Lookup::File(content) => ReadFile::Der(path, content),
                        _ => return,
                    }
                }
                (_, None)
                    if is_stray
                        && parsed
                            .contents
                            .documents
                            .iter()
                            .all(|document| document.kind == Kind::Text)
                        && parsed.contents.certificates.is_empty()
                        && !crate::address::has_address(&source.text) =>
                {
                    ReadFile::Unused(path)
                }
                _ => ReadFile::Text(path, source),
            });
    }

    /// Empties the other lines of the file that was just read, in the copy that goes into a bundle.
    pub(super) fn collect_only_lines_with(&mut self, word: &str) {
        let Some(ReadFile::Text(_, source)) = self.files.last_mut() else {
            return;
        };
        let kept = |line| {
            if str::to_lowercase(line).contains(word) {
                line
            } else {
                "\n"
            }
        };
        let text = source.text.split_inclusive('\n').map(kept).collect();
        *source = Source::new(
            source.path.to_string(),
            source.local.to_string(),
            source.form,
            text,
        );
    }

    /// Says which program uses a file, unless one is known already.
    pub(super) fn assign(&mut self, opened: &Opened, program: &str) {
        let documents = self.contents.documents[opened.documents.clone()]
            .iter_mut()
            .map(|document| &mut document.program);
        let certificates = self.contents.certificates[opened.certificates.clone()]
            .iter_mut()
            .map(|file| &mut file.program);
        documents
            .chain(certificates)
            .filter(|user| user.is_empty())
            .for_each(|user| *user = program.into());
    }

    /// What it proves that a file is not in the input. `is_copied` says that its folder shows signs of a full copy,
    /// which counts only when no `bundle.json` says what was listed.
    pub(super) fn absence(&self, path: &Path, is_copied: impl FnOnce() -> bool) -> Presence {
        let is_withheld = self
            .info
            .withheld
            .iter()
            .any(|withheld| path.starts_with(withheld));
        let is_listed = self
            .info
            .listed
            .iter()
            .any(|folder| path.starts_with(folder));
        let is_proven =
            is_listed || self.info.listed.is_empty() && !self.root.is_listed(path) && is_copied();
        if self.root.exists(path) && !matches!(self.root.lookup(path), Lookup::Unreadable(_)) {
            Presence::Present
        } else if is_proven
            && !is_withheld
            && self.root.covers(path)
            && matches!(
                self.root.lookup(path),
                Lookup::Missing | Lookup::Unreadable(Fault::Dangling)
            )
        {
            Presence::Absent
        } else {
            Presence::NotCollected
        }
    }

    /// A stand-in for a file that is not there, so that a finding can point at it.
    pub(super) fn missing(&mut self, path: &Path, presence: Presence) -> Arc<Source> {
        if self.reading.keeps_files && presence == Presence::Absent {
            self.files.push(ReadFile::Absent(path.into()));
        }
        Source::new(
            self.root.display(path),
            path.to_string_lossy().into_owned(),
            crate::input::SourceForm::Unopened,
            String::new(),
        )
    }

    /// Fills in the layouts' `${NAME}`.
    pub(super) fn substitute(&self, text: &str) -> String {
        let variables = self.layouts.iter().flat_map(|layout| &layout.variables);
        variables.fold(text.into(), |text, (name, value)| {
            text.replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value)
        })
    }
}
