//! Reads a file that is not part of a node's root: an export, a manifest in a repository, a snapshot.
//!
//! Such a file has no telling path, so the layouts are asked about its name alone: a lone `kubelet.conf` is read as
//! the kubelet's kubeconfig, and a lone `k3s.service` gives k3s its settings.

use std::sync::Arc;

use tracing::debug;

use crate::contents::{Contents, Document, Kind, Program, ProgramName};
use crate::input::{
    Fault, FileOrigin, LARGEST_SEARCHED, LooseFile, Source, SourceForm, Unread, UnreadCause,
    base_name,
};
use crate::layout::{FileFormat, FileSpec, Layouts, ServiceSpec};
use crate::read::{FileToRead, Launch, Reading, recorded, settings};
use crate::repository::{
    MAX_LABELLED, RepositoryFile, is_export, is_installer, read_written, terraform, unwrap_objects,
};
use crate::syntax::matches;

/// What a loose file holds.
#[derive(Debug, Default)]
pub(crate) struct Loose {
    pub(crate) contents: Contents,
    /// Whether it was Kubernetes configuration of any kind.
    pub(crate) recognised: bool,
    pub(crate) unread: Vec<Unread>,
    /// `None` for an export, and for a file that holds no address.
    pub(crate) repository: Option<RepositoryFile>,
}

pub(crate) fn read_loose(file: &LooseFile, reading: &Reading) -> Loose {
    let layouts = reading.layouts;
    if file.origin == FileOrigin::Other {
        return search(file, layouts);
    }
    let name = base_name(&file.local);
    let spec = layouts
        .files()
        .find(|spec| spec.loose && spec.path.iter().any(|path| ends_in(path, name)));
    let service = services(layouts).find(|service| has_env_file_named(service, name));
    let format = match (service, spec) {
        (Some(_), _) => FileFormat::Env,
        (None, Some(spec)) => spec.reader,
        (None, None) => FileFormat::Auto,
    };
    let to_read = FileToRead {
        path: file.path.clone(),
        local: file.local.clone(),
        format,
        kind: spec.and_then(|spec| spec.kind.as_deref()),
        needed: file.needed,
        has_whole_lists: file.has_whole_lists,
        reading,
    };
    let parsed = to_read.read(&file.content);
    parsed.log();
    let mut contents = parsed.contents;
    name_users(&mut contents, spec);
    for document in &contents.documents {
        contents
            .programs
            .extend(programs_of(document, service, layouts));
    }
    recorded::in_loose_files(&mut contents, layouts);
    let mut loose = Loose {
        contents,
        recognised: parsed.recognised,
        unread: parsed.unread,
        repository: None,
    };
    let source = &parsed.source;
    let is_written = file.origin == FileOrigin::Configuration
        && !is_export(&loose.contents, file.is_in_repository);
    if is_written && source.form == SourceForm::Text {
        if source.text.len() as u64 <= LARGEST_SEARCHED {
            loose.add_repository_file(source, layouts);
        } else {
            loose.note_bulk(
                &file.path,
                "it is over 8 MiB, so only its objects were judged",
            );
        }
    }
    loose
}

/// Reads a file that no rule reads, such as a script, for the addresses that it declares or repeats.
fn search(file: &LooseFile, layouts: &Layouts) -> Loose {
    let mut loose = Loose::default();
    match file.content.text_up_to(LARGEST_SEARCHED) {
        Ok(text) => {
            let source = Source::new(
                file.path.clone(),
                file.local.clone(),
                SourceForm::Text,
                text,
            );
            loose.add_repository_file(&source, layouts);
            if terraform::is_one(&source) {
                loose.unread.extend(terraform::fault(&source));
            }
        }
        Err(Fault::TooLarge) if file.content.head().is_ok_and(|head| !head.contains(&0)) => {
            loose.note_bulk(&file.path, "it is over 8 MiB, so it was not searched");
        }
        Err(Fault::Binary | Fault::TooLarge) => debug!(path = file.path, "skipped: it is binary"),
        Err(fault) => loose
            .unread
            .push(Unread::of_fault(&*file.path, &fault, false)),
    }
    loose
}

impl Loose {
    fn add_repository_file(&mut self, source: &Arc<Source>, layouts: &Layouts) {
        let wrapped = unwrap_objects(&self.contents, layouts);
        self.contents.absorb(wrapped);
        self.repository = read_written(source, &self.contents, layouts);
        self.recognised = self.recognised || is_installer(source, layouts);
        let addresses = self
            .repository
            .as_ref()
            .map_or(0, |file| file.addresses.len());
        if addresses > MAX_LABELLED {
            let reason = format!(
                "its {addresses} addresses were taken for data, and none for a declaration"
            );
            self.note_bulk(&source.path, &reason);
        }
    }

    fn note_bulk(&mut self, path: &str, reason: &str) {
        self.unread
            .push(Unread::new(path, UnreadCause::Bulk, reason, false));
    }
}

fn services(layouts: &Layouts) -> impl Iterator<Item = &ServiceSpec> {
    layouts.all.iter().flat_map(|layout| &layout.service)
}

fn ends_in(pattern: &str, file_name: &str) -> bool {
    matches(base_name(pattern), file_name)
}

/// Only a name that ends in `.env` counts. `/etc/default/kubelet` would claim any file called `kubelet`.
fn has_env_file_named(service: &ServiceSpec, name: &str) -> bool {
    service
        .env_files
        .iter()
        .any(|path| path.ends_with(".env") && ends_in(path, name))
}

/// Says which program uses the file. A kubeconfig that no layout knows is taken for a person's own.
fn name_users(contents: &mut Contents, spec: Option<&FileSpec>) {
    let program = spec.and_then(|spec| spec.program.as_deref());
    for document in &mut contents.documents {
        if !document.program.is_empty() {
            continue;
        }
        if let Some(program) = program {
            document.program = program.into();
        } else if document.kind == Kind::Kubeconfig {
            document.program = ProgramName::Kubectl.name().into();
        }
    }
    if let (Some(program), Some(certificate)) = (program, contents.certificates.first_mut()) {
        certificate.program = program.into();
        if let Some(setting) = spec.and_then(|spec| spec.setting.as_deref()) {
            certificate.setting = setting.into();
        }
    }
}

/// The programs that a lone unit, environment file or kubelet configuration is for.
fn programs_of(
    document: &Document,
    env_file_of: Option<&ServiceSpec>,
    layouts: &Layouts,
) -> Vec<Program> {
    if document.kind == Kind::Unit {
        from_unit(document, layouts)
    } else if document.kind == Kind::KubeletConfiguration {
        Vec::from_iter(from_kubelet_config(document, layouts))
    } else if document.kind == Kind::Environment
        && let Some(service) = env_file_of
    {
        Vec::from_iter(from_env_file(document, service, layouts))
    } else {
        Vec::new()
    }
}

/// The program that a unit starts, as far as that one file shows, after those that it starts in turn.
fn from_unit(unit: &Document, layouts: &Layouts) -> Vec<Program> {
    let name = unit.source.file_name();
    let service = services(layouts).find(|service| service.units.iter().any(|unit| unit == name));
    let mut launch = Launch::default();
    launch.read_unit(name, unit);
    let command = launch.words(None);
    // A repository may call the file anything, such as `etcd-a.service`.
    let executable = command.first().map(|word| base_name(&word.scalar.text));
    let program_name = service
        .map(|service| service.program.as_str())
        .or(executable);
    let Some(spec) = program_name.and_then(|name| layouts.program(name)) else {
        return Vec::new();
    };
    let mut program = Program::named(&spec.name);
    program.apply(
        spec,
        settings::from_variables(spec, &launch.variables, None),
    );
    program.apply(spec, settings::from_flags(&command, None));
    program
        .settings
        .extend(settings::subcommand(command.get(1)));
    let mut programs = program.delegates(spec);
    programs.push(program);
    programs
}

fn from_env_file(file: &Document, service: &ServiceSpec, layouts: &Layouts) -> Option<Program> {
    let spec = layouts.program(&service.program)?;
    let launch = Launch {
        variables: settings::variables_in(&file.tree, &file.source),
        ..Launch::default()
    };
    let command = launch.words(service.flag_variables.as_deref());
    let mut program = Program::named(&spec.name);
    program.apply(
        spec,
        settings::from_variables(spec, &launch.variables, None),
    );
    program.apply(spec, settings::from_flags(&command, None));
    Some(program)
}

fn from_kubelet_config(config: &Document, layouts: &Layouts) -> Option<Program> {
    let spec = layouts.program(ProgramName::Kubelet.name())?;
    let mut program = Program::named(&spec.name);
    program.apply(spec, settings::from_config(config));
    Some(program)
}
