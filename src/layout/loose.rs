//! Reads a file that is not part of a node's root: an export, a manifest in a repository, a snapshot.

use super::content::Job;
use super::program::{Word, config_settings, flag_settings, variable_settings};
use super::spec::{FileSpec, Format, ServiceSpec};
use super::{Contents, Kind, Layouts, Program, Reading, recorded, service};
use crate::input::{LooseFile, Unread};
use crate::syntax::{matches, words};

#[derive(Debug)]
pub(crate) struct Loose {
    pub(crate) path: String,
    pub(crate) folder: String,
    pub(crate) contents: Contents,
    /// Whether it was Kubernetes configuration of any kind.
    pub(crate) recognised: bool,
    pub(crate) unread: Vec<Unread>,
}

pub(crate) fn read_loose(file: &LooseFile, reading: &Reading) -> Loose {
    let layouts = reading.layouts;
    let is_named = |pattern: &String| {
        let name = pattern.rsplit('/').next().unwrap_or_default();
        matches(name, file.local.rsplit('/').next().unwrap_or_default())
    };
    let mut specs = layouts.all.iter().flat_map(|layout| &layout.file);
    let spec = specs
        .find(|spec| spec.loose && spec.path.iter().any(is_named))
        .cloned()
        .unwrap_or_default();
    let FileSpec {
        reader,
        kind,
        program,
        setting,
        ..
    } = spec;
    let mut services = layouts.all.iter().flat_map(|layout| &layout.service);
    let service = services.find(|service| {
        service
            .env_files
            .iter()
            .any(|path| path.ends_with(".env") && is_named(path))
    });

    let format = if service.is_some() {
        Format::Env
    } else {
        reader
    };
    let kind = kind.as_deref().unwrap_or_default();
    let job = Job {
        path: file.path.clone(),
        local: file.local.clone(),
        format,
        kind,
        needed: file.needed,
        layouts,
    };
    let mut parsed = job.read(&file.content);
    let contents = &mut parsed.contents;
    for document in contents
        .documents
        .iter_mut()
        .filter(|document| document.program.is_empty())
    {
        let reader = program
            .as_deref()
            .or((document.kind == Kind::Kubeconfig).then_some("kubectl"));
        document.program = reader.unwrap_or_default().into();
    }
    for certificate in contents.certificates.iter_mut().take(1) {
        certificate.program = program.as_deref().unwrap_or_default().into();
        if let Some(setting) = &setting {
            certificate.setting = setting.into();
        }
    }
    let programs = programs(contents, service, layouts);
    contents.programs.extend(programs);
    recorded::in_loose_files(contents, layouts);
    Loose {
        path: file.path.clone(),
        folder: file.folder.clone(),
        contents: parsed.contents,
        recognised: parsed.recognised,
        unread: parsed.unread,
    }
}

/// The program that a lone environment or configuration file is for.
fn programs(contents: &Contents, service: Option<&ServiceSpec>, layouts: &Layouts) -> Vec<Program> {
    let mut found = Vec::new();
    for document in &contents.documents {
        if document.kind == Kind::Unit {
            let mut services = layouts.all.iter().flat_map(|layout| &layout.service);
            let started = services.find(|known| {
                known
                    .units
                    .iter()
                    .any(|unit| unit == document.source.file_name())
            });
            if let Some(spec) = started.and_then(|started| layouts.program(&started.program)) {
                let program = service::from_unit(document, spec);
                found.extend(program.delegates(spec));
                found.push(program);
            }
        }
        let name = match (&*document.kind, service) {
            ("Environment", Some(service)) => &service.program,
            ("KubeletConfiguration", _) => "kubelet",
            _ => continue,
        };
        let Some(spec) = layouts.program(name) else {
            continue;
        };
        let mut program = Program::named(name);
        let word = |scalar| Word {
            scalar,
            source: document.source.clone(),
        };
        if let Some(service) = service {
            let entries = document.tree.entries().iter().filter_map(|(name, value)| {
                Some((name.text.clone(), word(value.scalar()?.clone())))
            });
            let variables: Vec<_> = entries.collect();
            let holders = variables.iter().filter(|(name, _)| {
                service
                    .flag_variables
                    .as_ref()
                    .is_some_and(|p| matches(p, name))
            });
            let command: Vec<Word> = holders
                .flat_map(|(_, value)| words::split(&document.source.text, &value.scalar))
                .map(word)
                .collect();
            program.apply(spec, variable_settings(spec, &variables, None));
            program.apply(spec, flag_settings(&command, None));
        } else {
            program.apply(spec, config_settings(document));
        }
        found.push(program);
    }
    found
}
