//! Reads the files that a node's layouts list in `[[file]]`, and those that users' rules name.

use std::path::{Path, PathBuf};

use tracing::debug;

use super::machine::ReadFile;
use super::reader::{NodeReader, OpenAs, Opened};
use crate::contents::{Kind, Presence, Program};
use crate::input::Lookup;
use crate::layout::{FileFormat, FileSpec};

impl NodeReader<'_> {
    /// `manifests` is the kubelet's folder of static pods, which has been read already.
    pub(super) fn layout_files(&mut self, manifests: Option<&Path>, programs: &[Program]) {
        for layout in self.layouts.clone() {
            for file in &layout.file {
                self.file(file, manifests, programs);
            }
        }
        for file in &self.reading.layouts.rule_files {
            self.file(file, manifests, programs);
        }
    }

    /// Where a layout's path is on this node, given that a program's setting may have moved it.
    pub(super) fn relocated(&self, pattern: &str, programs: &[Program]) -> String {
        for relocation in self.layouts.iter().flat_map(|layout| &layout.relocation) {
            if let Some(rest) = pattern.strip_prefix(&relocation.path)
                && let Some(program) = programs
                    .iter()
                    .find(|program| program.name == relocation.program)
                && let Some(setting) = relocation
                    .settings
                    .iter()
                    .find_map(|name| program.get(name))
                && setting.value.text.starts_with('/')
            {
                return format!("{}{rest}", setting.value.text.trim_end_matches('/'));
            }
        }
        pattern.into()
    }

    fn file(&mut self, file: &FileSpec, manifests: Option<&Path>, programs: &[Program]) {
        // A default certificate counts only while no setting names another.
        if let (Some(program), Some(setting)) = (&file.program, &file.setting)
            && self.contents.certificate_of(program, setting).is_some()
        {
            return;
        }
        for pattern in file.path.iter() {
            let pattern = &self.relocated(pattern, programs);
            if file.secret {
                // People leave keys out of a copy on purpose, so no sign of a full copy counts here.
                self.note_if_absent(Path::new(pattern), false);
                continue;
            }
            let mut paths = self.root.expand(pattern);
            // A bundle has an extract in the database's place, which `open` finds by the database's name.
            if paths.is_empty() && file.reader == FileFormat::Etcd {
                paths.push(pattern.into());
            }
            if paths.is_empty() && file.expected {
                let path = Path::new(pattern);
                let has_folder = path.parent().is_some_and(|folder| self.root.exists(folder));
                self.note_if_absent(path, has_folder);
            }
            for path in paths {
                match self.reason_to_pass_over(&path, pattern, manifests) {
                    Some(reason) => debug!(path = self.root.display(&path), "skipped: {reason}"),
                    None => self.listed_file(&path, file),
                }
            }
        }
    }

    fn note_if_absent(&mut self, path: &Path, is_copied: bool) {
        if self.presence(path, || is_copied) == Presence::Absent {
            let place = self.unopened(path, Presence::Absent);
            self.machine.absent.push((place, None));
        }
    }

    fn reason_to_pass_over(
        &self,
        path: &Path,
        pattern: &str,
        manifests: Option<&Path>,
    ) -> Option<&'static str> {
        let mut secrets = self.reading.layouts.files().filter(|file| file.secret);
        if secrets.any(|file| file.path.iter().any(|secret| path == Path::new(secret))) {
            return Some("a layout says that it is secret");
        }
        if !pattern.contains('*') {
            return None;
        }
        if manifests.is_some_and(|folder| path.starts_with(folder)) {
            return Some("the kubelet's folder is read as the kubelet reads it");
        }
        let mut inert = self.layouts.iter().flat_map(|layout| &layout.inert);
        let path = path.as_os_str().as_encoded_bytes();
        inert
            .any(|pattern| fast_glob::glob_match(pattern, path))
            .then_some("a layout says that nothing reads it")
    }

    fn listed_file(&mut self, path: &Path, file: &FileSpec) {
        let how = OpenAs {
            kind: file.kind.as_deref(),
            ..OpenAs::needed(file.reader).needed_if(!file.optional)
        };
        let Some(opened) = self.open(path, how) else {
            return;
        };
        let program = file.program.as_deref().unwrap_or("");
        let setting = file.setting.as_deref().unwrap_or("");
        self.used_by(&opened, program, setting, file.reader);
        if !opened.is_new {
            return;
        }
        if file.reader == FileFormat::Auto {
            self.rename_pods(&opened, how.kind.unwrap_or(Kind::InertPod.name()));
        }
        if let Some(ReadFile::Text(just_read)) = self.machine.files.last_mut() {
            just_read.only_lines_with = file.collect_lines.clone();
        }
        self.called_scripts(&opened, file);
    }

    fn called_scripts(&mut self, opened: &Opened, file: &FileSpec) {
        let mut words: Vec<PathBuf> = Vec::new();
        for document in self.documents_of(opened) {
            for path in &file.commands {
                document.each(path, &mut |command| {
                    let text = &command.scalar.text;
                    words.extend(text.split([' ', '"', '\'']).map(PathBuf::from));
                });
            }
        }
        let how = OpenAs::needed(FileFormat::Text).of_kind(Kind::CalledScript);
        for path in words {
            if self.is_script(&path)
                && let Some(script) = self.open(&path, how.needed_if(false))
            {
                self.assign(&script, file.program.as_deref().unwrap_or(""));
            }
        }
    }

    /// A command also names programs, and files that are none of a scan's business.
    fn is_script(&self, path: &Path) -> bool {
        let is_run_by_name = || matches!(self.root.lookup(path), Lookup::File(content) if content.head().is_ok_and(|head| head.starts_with(b"#!")));
        path.is_absolute() && (path.extension().is_some_and(|end| end == "sh") || is_run_by_name())
    }

    /// The kubelet runs only what is in its folder, so rules for Pods must not see a Pod that lies elsewhere.
    fn rename_pods(&mut self, opened: &Opened, kind: &str) {
        for document in &mut self.contents.documents[opened.documents.clone()] {
            if document.kind == Kind::Pod {
                document.kind = kind.into();
            }
        }
    }
}
