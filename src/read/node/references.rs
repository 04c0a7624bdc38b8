//! Follows a program's settings to the files that they name, and records which program uses each file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::reader::{NodeReader, OpenAs, Opened};
use crate::contents::{CertificateFile, Presence, Program, Setting};
use crate::layout::{FileFormat, ReferenceSpec};
use crate::syntax::x509;

impl NodeReader<'_> {
    /// Reads the files that the layouts say this program's settings name.
    pub(super) fn follow_settings(&mut self, program: &mut Program) {
        let Some(spec) = self.reading.layouts.program(&program.name) else {
            return;
        };
        if program.is_shadowed {
            return;
        }
        // A service's configuration was read with the service, since it may name the folder of static pods.
        if program.pod.is_some() {
            self.read_own_config(program, spec);
        }
        for reference in &spec.reads {
            for setting in program.all(&reference.setting) {
                self.follow(program, reference, &setting.value.text, Some(setting));
            }
            if program.get(&reference.setting).is_none()
                && let Some(default) = &reference.default
            {
                self.follow(program, reference, default, None);
            }
        }
    }

    /// Where a path in one of the program's settings is on the node.
    pub(super) fn path_on_node(&self, program: &Program, written: &str) -> PathBuf {
        program.host_path(&self.substitute(written)).into()
    }

    /// `setting` is `None` when `written` is the program's default.
    fn follow(
        &mut self,
        program: &Program,
        reference: &ReferenceSpec,
        written: &str,
        setting: Option<&Setting>,
    ) {
        let mut path = self.path_on_node(program, written);
        path.extend(&reference.below);
        // A relative path depends on the program's working folder, which is not known.
        if !path.is_absolute() {
            return;
        }
        let log = reference
            .log_setting
            .as_ref()
            .and_then(|name| program.get(name));
        let log = log.map(|setting| self.path_on_node(program, &setting.value.text));
        let format = reference.reader;
        let how = OpenAs {
            etcd_log: log.as_deref().filter(|folder| folder.is_absolute()),
            ..OpenAs::needed(format)
        };
        // Only the absence of such a file tells anything. Opening it here would keep a later reader from its content.
        let opened = if format == FileFormat::Presence {
            None
        } else {
            self.open(&path, how)
        };
        match &opened {
            Some(opened) => self.used_by(opened, &program.name, &reference.setting, format),
            None if format == FileFormat::PublicKeys => self.machine.signing_keys.push(None),
            None => {}
        }

        let has_certificate = opened.is_some_and(|opened| !opened.certificates.is_empty());
        let presence = self.presence(&path, || {
            // A copy of only what a scan opens has the other certificates too, and rightly lacks this file.
            let would_be_copied = match format {
                FileFormat::Presence => self.has_unnamed_certificate(program, &path),
                FileFormat::PublicKeys => false,
                _ => true,
            };
            !reference.secret && would_be_copied && self.has_other_certificates(program, &path)
        });
        if format == FileFormat::Certificate && !has_certificate {
            let place = self.unopened(&path, presence);
            self.contents.certificates.push(CertificateFile {
                place,
                program: program.name.clone(),
                setting: reference.setting.as_str().into(),
                named_at: setting.map(Setting::place),
                presence,
                certificate: None,
            });
        } else if format == FileFormat::Etcd {
            // A missing database is no fault, since etcd makes its own. People leave one out of a copy.
            self.machine.lacks_etcd_data |= self.presence(&path, || false) == Presence::Absent;
        } else if presence == Presence::Absent && (!reference.secret || self.has_some_key(&path)) {
            let place = self.unopened(&path, presence);
            self.machine.absent.push((place, setting.cloned()));
        }
    }

    /// People take every key out of a copy, so one is missed only beside another.
    fn has_some_key(&self, beside: &Path) -> bool {
        let folder = beside.parent().unwrap_or(beside);
        let is_key = |file: &Path| file.extension().is_some_and(|end| end == "key");
        let mut withheld = self.machine.info.withheld.iter().map(Path::new);
        withheld.any(is_key)
            || self
                .root
                .list(folder)
                .is_ok_and(|files| files.iter().any(|file| is_key(file)))
    }

    /// Whether all the other certificates that a program names in a file's folder are there, and are at least two.
    /// Whoever copied those would have copied this one too.
    fn has_other_certificates(&self, program: &Program, path: &Path) -> bool {
        let mut others = BTreeSet::new();
        for setting in &program.settings {
            let other = PathBuf::from(program.host_path(&setting.value.text));
            let is_certificate = other.extension().is_some_and(|end| end == "crt");
            if is_certificate && other != path && other.parent() == path.parent() {
                others.insert(other);
            }
        }
        others.len() >= 2 && others.iter().all(|other| self.root.exists(other))
    }

    /// Whether a file's folder holds a certificate that none of the program's settings names, as a whole copy does.
    fn has_unnamed_certificate(&self, program: &Program, path: &Path) -> bool {
        let Some(Ok(files)) = path.parent().map(|folder| self.root.list(folder)) else {
            return false;
        };
        let is_named = |file: &PathBuf| {
            let mut settings = program.settings.iter();
            settings.any(|setting| Path::new(&program.host_path(&setting.value.text)) == file)
        };
        files
            .iter()
            .any(|file| file.extension().is_some_and(|end| end == "crt") && !is_named(file))
    }

    /// Records what a file is for. `program` and `setting` are empty if they are not known.
    pub(super) fn used_by(
        &mut self,
        opened: &Opened,
        program: &str,
        setting: &str,
        format: FileFormat,
    ) {
        match format {
            FileFormat::PublicKeys => {
                let ids = x509::key_ids(&opened.source.text);
                if ids.is_empty() {
                    self.machine.signing_keys.push(None);
                }
                self.machine.signing_keys.extend(ids);
            }
            FileFormat::Ca => {
                self.machine
                    .ca_file
                    .get_or_insert_with(|| opened.source.local.clone());
                for file in &self.contents.certificates[opened.certificates.clone()] {
                    self.machine
                        .cas
                        .extend(file.certificate.as_ref().map(|ca| ca.thumbprint));
                }
            }
            FileFormat::Certificate
                if opened.is_new || self.contents.certificate_of(program, setting).is_none() =>
            {
                self.assign_certificate(opened, program, setting);
            }
            _ => self.assign(opened, program),
        }
    }

    fn assign_certificate(&mut self, opened: &Opened, program: &str, setting: &str) {
        let Some(file) = self.contents.certificates[opened.certificates.clone()].first_mut() else {
            return;
        };
        let used = CertificateFile {
            program: program.into(),
            setting: setting.into(),
            ..file.clone()
        };
        if file.program.is_empty() {
            *file = used;
        } else {
            // One file can serve two settings, as when etcd uses one certificate for clients and peers.
            self.contents.certificates.push(used);
        }
    }

    /// Says which program uses a file, unless one is known already.
    pub(super) fn assign(&mut self, opened: &Opened, program: &str) {
        for document in &mut self.contents.documents[opened.documents.clone()] {
            if document.program.is_empty() {
                document.program = program.into();
            }
        }
        for certificate in &mut self.contents.certificates[opened.certificates.clone()] {
            if certificate.program.is_empty() {
                certificate.program = program.into();
            }
        }
    }
}
