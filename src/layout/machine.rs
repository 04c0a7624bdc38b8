//! Reads one node: its services, its static pods, the files that they name, and the rest of its layouts' files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;

use super::boot::BootRepair;
use super::network::{self, Assignment};
use super::reader::NodeReader;
use super::spec::{FileSpec, Format};
use super::{Contents, Generated, Kind, Layouts, Program, ProgramName, Setting, kubeconfig};
use crate::input::{BundleInfo, Content, Interface, NodeInput, Place, Source, Unread};
use crate::syntax::etcd::EtcdData;
use crate::syntax::x509::Thumbprint;

/// How to read.
pub(crate) struct Reading<'a> {
    pub(crate) layouts: &'a Layouts,
    pub(crate) etcd: bool,
    /// Whether to keep what was read, for a bundle.
    pub(crate) keeps_files: bool,
    pub(crate) excluded: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
}

/// Only `Absent` proves anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    Absent,
    #[default]
    NotCollected,
}

/// A file that the scan looked at, by its path on the node.
#[derive(Debug)]
pub(crate) enum ReadFile {
    Text(PathBuf, Arc<Source>),
    Der(PathBuf, Content),
    Etcd(PathBuf, EtcdData),
    /// Another name for a file that was read.
    Alias(PathBuf, PathBuf),
    /// Nothing in it is of use to a scan.
    Unused(PathBuf),
    Absent(PathBuf),
    Failed(PathBuf, Unread),
}

/// A node whose files were read.
#[derive(Debug, Default)]
pub(crate) struct Machine {
    /// As reports give it.
    pub(crate) path: String,
    pub(crate) folder: String,
    /// Put together from loose files, so nothing is known of what it lacks.
    pub(crate) is_loose: bool,
    /// The distribution first, then what it is built on.
    pub(crate) layouts: Vec<String>,
    pub(crate) info: BundleInfo,
    pub(crate) interfaces: Option<Vec<Interface>>,
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) cas: Vec<Thumbprint>,
    /// Each key that the API server accepts tokens from. `None` is one whose id is unknown.
    pub(crate) signing_keys: Vec<Option<String>>,
    pub(crate) boot_repair: Option<BootRepair>,
    /// Whether every static pod is in the input.
    pub(crate) has_all_manifests: bool,
    /// Each static pod file that another hides, after the one that wins.
    pub(crate) shadowed: Vec<(Place, Place)>,
    /// Files that a layout expects or a setting names, and that the node is proven to lack.
    pub(crate) absent: Vec<(Place, Option<Setting>)>,
    pub(crate) files: Vec<ReadFile>,
    /// The settings that decide how its distribution starts were not among its files.
    pub(crate) lacks_settings: bool,
    pub(crate) generated: Vec<Generated>,
}

impl Machine {
    /// Whether the file is a manifest that another one hides, and so does not run.
    pub(crate) fn is_shadowed(&self, source: &Arc<Source>) -> bool {
        self.shadowed
            .iter()
            .any(|(_, hidden)| Arc::ptr_eq(&hidden.source, source))
    }
}

pub(crate) fn read_machine(
    input: &mut NodeInput,
    reading: &Reading,
) -> (Machine, Contents, Vec<Unread>) {
    let mut reader = NodeReader::new(&input.root, &input.info, reading);
    let mut machine = Machine {
        path: input.path.clone(),
        folder: input.folder.clone(),
        layouts: reader
            .layouts
            .iter()
            .filter(|l| !l.detect.is_empty())
            .map(|layout| layout.name.clone())
            .collect(),
        info: input.info.clone(),
        interfaces: input.interfaces.take(),
        ..Machine::default()
    };
    let mut programs: Vec<Program> = Vec::new();
    for service in reader
        .layouts
        .clone()
        .into_iter()
        .flat_map(|layout| &layout.service)
    {
        let spec = reading
            .layouts
            .program(&service.program)
            .filter(|spec| programs.iter().all(|known| known.name != spec.name));
        let Some((spec, mut program)) =
            spec.and_then(|spec| Some((spec, reader.service(service, spec)?)))
        else {
            continue;
        };
        reader.read_own_config(&mut program, spec);
        let delegates = program.delegates(spec);
        programs.push(program);
        programs.extend(delegates);
    }
    let manifests = reader.static_pods(&mut programs, &mut machine);
    for program in programs.iter_mut().filter(|program| !program.is_shadowed) {
        let Some(spec) = reading.layouts.program(&program.name) else {
            continue;
        };
        if program.pod.is_some() {
            reader.read_own_config(program, spec);
        }
        spec.reads
            .iter()
            .for_each(|reference| reader.follow(program, spec, reference, &mut machine));
    }
    for file in reader
        .layouts
        .clone()
        .into_iter()
        .flat_map(|layout| &layout.file)
    {
        reader.layout_file(file, manifests.as_deref(), &mut machine);
    }
    reader.kubeconfigs(&mut machine);
    machine.boot_repair = reader.boot_repair();
    machine.assignments = network::assignments(&reader.contents);
    // Static pods' programs were set aside above, so any that is left comes from a file that nothing runs.
    reader.contents.programs.retain(|program| {
        program
            .pod
            .as_ref()
            .is_some_and(|pod| pod.source.text.is_empty())
    });
    reader.contents.programs.extend(programs);
    machine.generated = reader
        .layouts
        .iter()
        .flat_map(|layout| layout.generated.clone())
        .collect();
    let mut essentials = reader
        .layouts
        .iter()
        .map(|layout| &layout.essential_settings)
        .filter(|any| !any.is_empty());
    machine.lacks_settings = essentials.any(|any| {
        !any.iter()
            .any(|selector| selector.finds_any(&reader.contents))
    });
    machine.files = reader.files;
    (machine, reader.contents, reader.unread)
}

impl NodeReader<'_> {
    fn layout_file(&mut self, file: &FileSpec, manifests: Option<&Path>, machine: &mut Machine) {
        let (program, setting) = (
            file.program.as_deref().unwrap_or_default(),
            file.setting.as_deref().unwrap_or_default(),
        );
        // A default certificate counts only while no setting names another.
        let is_named =
            !setting.is_empty() && self.contents.certificate_of(program, setting).is_some();
        for pattern in file.path.iter().filter(|_| !is_named) {
            if file.secret {
                if self.absence(Path::new(pattern), || false) == Presence::Absent {
                    machine.absent.push((
                        Place::file(&self.missing(Path::new(pattern), Presence::Absent)),
                        None,
                    ));
                }
                continue;
            }
            let paths = self.root.expand(pattern);
            if paths.is_empty() && file.expected {
                let path = Path::new(pattern);
                if self.absence(path, || {
                    path.parent().is_some_and(|folder| self.root.exists(folder))
                }) == Presence::Absent
                {
                    machine
                        .absent
                        .push((Place::file(&self.missing(path, Presence::Absent)), None));
                }
            }
            for path in paths {
                let is_inert = |pattern: &String| {
                    fast_glob::glob_match(pattern, path.as_os_str().as_encoded_bytes())
                };
                let is_skipped = pattern.contains('*')
                    && (manifests.is_some_and(|folder| path.starts_with(folder))
                        || self
                            .layouts
                            .iter()
                            .flat_map(|layout| &layout.inert)
                            .any(is_inert));
                if is_skipped {
                    continue;
                }
                let kind = file.kind.as_deref().unwrap_or_default();
                if let Some(opened) = self.open(&path, file.reader, kind, !file.optional) {
                    self.used_by(&opened, program, setting, file.reader, machine);
                    // The kubelet runs only what is in its folder.
                    let documents = self.contents.documents[opened.documents.clone()].iter_mut();
                    for pod in documents.filter(|pod| {
                        pod.kind == Kind::Pod && opened.is_new && file.reader == Format::Auto
                    }) {
                        pod.kind = if kind.is_empty() { "InertPod" } else { kind }.into();
                    }
                    if let Some(word) = file.collect_lines.as_ref().filter(|_| opened.is_new) {
                        self.collect_only_lines_with(word);
                    }
                }
            }
        }
    }

    /// Finds the node's authority, sets other clusters' kubeconfigs aside, and reads the kubelet's client certificate.
    fn kubeconfigs(&mut self, machine: &mut Machine) {
        let mut own: Vec<_> = self
            .contents
            .of_kind(Kind::Kubeconfig)
            .filter(|config| !config.cas.is_empty())
            .collect();
        own.sort_by_key(|config| {
            (
                config.program != ProgramName::Kubelet,
                matches!(&*config.program, "" | "kubectl"),
            )
        });
        if let Some(config) = own
            .first()
            .filter(|config| machine.cas.is_empty() || config.program == ProgramName::Kubelet)
        {
            machine.cas.extend(&config.cas);
        }
        let mut client: Option<CompactString> = None;
        for config in self
            .contents
            .documents
            .iter_mut()
            .filter(|document| document.kind == Kind::Kubeconfig)
        {
            let is_foreign =
                !config.cas.is_empty() && !config.cas.iter().any(|ca| machine.cas.contains(ca));
            if is_foreign && matches!(&*config.program, "" | "kubectl") {
                kubeconfig::set_aside(config);
            } else if config.program == ProgramName::Kubelet && client.is_none() {
                client = config
                    .tree
                    .get("client-certificate")
                    .scalar()
                    .map(|path| path.text.clone());
            }
        }
        let path = client
            .map(|path| PathBuf::from(self.substitute(&path)))
            .filter(|path| path.is_absolute());
        if let Some(opened) = path.and_then(|path| self.open(&path, Format::Certificate, "", true))
        {
            self.used_by(
                &opened,
                "kubelet",
                "client-certificate",
                Format::Certificate,
                machine,
            );
        }
    }
}
