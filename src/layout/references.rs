//! Follows a program's settings to the files that they name.

use std::path::{Path, PathBuf};

use super::reader::{NodeReader, Opened};
use super::spec::{Format, ProgramSpec, ReferenceSpec};
use super::{CertificateFile, Machine, Presence, Program, Setting};
use crate::input::Place;
use crate::syntax::x509::{self};

impl NodeReader<'_> {
    pub(super) fn follow(
        &mut self,
        program: &Program,
        spec: &ProgramSpec,
        reference: &ReferenceSpec,
        machine: &mut Machine,
    ) {
        let mut named: Vec<(&str, Option<&Setting>)> = program
            .all(&reference.setting)
            .map(|s| (&*s.value.text, Some(s)))
            .collect();
        if named.is_empty() {
            named.extend(reference.default.as_deref().map(|path| (path, None)));
        }
        for (text, setting) in named {
            let mut path = PathBuf::from(program.host_path(&self.substitute(text)));
            path.extend(&reference.below);
            if !path.is_absolute() {
                continue;
            }
            let opened = self.open(&path, reference.reader, "", true);
            if let Some(opened) = &opened {
                self.used_by(
                    opened,
                    &spec.name,
                    &reference.setting,
                    reference.reader,
                    machine,
                );
            } else if reference.reader == Format::PublicKeys {
                machine.signing_keys.push(None);
            }
            let is_read = opened
                .as_ref()
                .is_some_and(|opened| !opened.certificates.is_empty());
            let presence = self.absence(&path, || self.has_siblings(program, &path));
            if reference.reader == Format::Certificate && !is_read {
                let place = Place::file(&self.missing(&path, presence));
                let (program, name) = (program.name.clone(), reference.setting.as_str().into());
                let named_at = setting.map(Setting::place);
                self.contents.certificates.push(CertificateFile {
                    place,
                    program,
                    setting: name,
                    named_at,
                    presence,
                    certificate: None,
                });
            } else if presence == Presence::Absent && reference.reader != Format::Etcd {
                machine.absent.push((
                    Place::file(&self.missing(&path, presence)),
                    Some(setting).flatten().cloned(),
                ));
            }
        }
    }

    /// Whether all the other certificates that a program names in a file's folder are there, and are at least two.
    fn has_siblings(&self, program: &Program, path: &Path) -> bool {
        let named = program
            .settings
            .iter()
            .map(|setting| PathBuf::from(program.host_path(&setting.value.text)));
        let mut siblings: Vec<PathBuf> = named
            .filter(|other| {
                other != path
                    && other.parent() == path.parent()
                    && other.extension().is_some_and(|e| e == "crt")
            })
            .collect();
        siblings.sort();
        siblings.dedup();
        siblings.len() >= 2 && siblings.iter().all(|sibling| self.root.exists(sibling))
    }

    pub(super) fn used_by(
        &mut self,
        opened: &Opened,
        program: &str,
        setting: &str,
        format: Format,
        machine: &mut Machine,
    ) {
        match format {
            Format::PublicKeys => {
                let ids = x509::key_ids(&opened.source.text);
                machine
                    .signing_keys
                    .extend(if ids.is_empty() { vec![None] } else { ids });
            }
            Format::Ca => {
                let found = self.contents.certificates[opened.certificates.clone()]
                    .iter()
                    .flat_map(|file| &file.certificate);
                machine
                    .cas
                    .extend(found.map(|certificate| certificate.thumbprint));
            }
            // One file can serve two settings, as when etcd uses one certificate for clients and peers.
            Format::Certificate
                if self
                    .contents
                    .certificate_of(program, setting)
                    .is_none_or(|_| opened.is_new) =>
            {
                let Some(file) =
                    self.contents.certificates[opened.certificates.clone()].first_mut()
                else {
                    return;
                };
                let used = CertificateFile {
                    program: program.into(),
                    setting: setting.into(),
                    ..file.clone()
                };
                if file.program.is_empty() {
                    *file = used
                } else {
                    self.contents.certificates.push(used)
                }
            }
            _ => self.assign(opened, program),
        }
    }
}
