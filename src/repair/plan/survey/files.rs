//! A node's own files, and which program uses each.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::cluster::Node;
use crate::contents::{Document, Kind, ProgramName};
use crate::input::{Source, base_name};
use crate::repair::action::FileReader;
use crate::repair::host::tools::runtime::Container;
use crate::repair::plan::input::FileUser;

const CONTROL_PLANE: [ProgramName; 4] = [
    ProgramName::Etcd,
    ProgramName::ApiServer,
    ProgramName::ControllerManager,
    ProgramName::Scheduler,
];

/// kubeadm names each manifest after its program. Any other file with the same pod is a copy.
pub(super) fn is_kubeadms_manifest(path: &str) -> bool {
    let name = base_name(path).strip_suffix(".yaml");
    CONTROL_PLANE
        .iter()
        .any(|program| name == Some(program.name()))
}

/// The path by which a plan knows a file. A loose file has only the one that it was given by.
pub(super) fn path_of<'a>(node: &Node, source: &'a Source) -> &'a str {
    let is_loose = node
        .machine
        .as_ref()
        .is_none_or(|machine| machine.is_loose || machine.layouts.is_empty());
    if is_loose {
        &source.path
    } else {
        &source.local
    }
}

/// The text files that are the node's own. An export that lies among them is not: editing it changes nothing.
pub(super) fn sources(node: &Node) -> BTreeMap<String, Arc<Source>> {
    let documents = &node.contents.documents;
    let settings = node
        .contents
        .programs
        .iter()
        .flat_map(|program| &program.settings);
    let mut sources = BTreeMap::new();
    for source in documents
        .iter()
        .map(|document| &document.source)
        .chain(settings.map(|setting| &setting.source))
    {
        if source.has_text() {
            sources.insert(path_of(node, source).to_owned(), source.clone());
        }
    }
    for export in documents
        .iter()
        .filter(|document| !document.uid().is_empty())
    {
        sources.remove(path_of(node, &export.source));
    }
    sources
}

/// Whether a file is a kubeconfig that leads to the cluster's endpoint. A control plane's kubelet may dial its own node.
pub(super) fn dials_endpoint(node: &Node, source: &Arc<Source>) -> bool {
    let is_client = |config: &Document| {
        config.program == ProgramName::Kubeadm
            || config.program == ProgramName::Kubelet && !node.is_control_plane
    };
    node.contents
        .of_kind(Kind::Kubeconfig)
        .any(|config| config.source.id == source.id && is_client(config))
}

/// `service` is the distribution's, if one runs all of Kubernetes. Its files have its name in their paths.
pub(super) fn user_of(node: &Node, source: &Arc<Source>, service: Option<&str>) -> FileUser {
    let document = node
        .contents
        .documents
        .iter()
        .find(|document| document.source.id == source.id);
    let is_used_by = |name: ProgramName| {
        let programs = node
            .contents
            .programs
            .iter()
            .filter(|program| program.name == name);
        let mut settings = programs.flat_map(|program| &program.settings);
        document.is_some_and(|document| document.program == name)
            || settings.any(|setting| setting.source.id == source.id)
    };
    let is_a = |kind: Kind| document.is_some_and(|document| document.kind == kind);
    let is_the_services = service.is_some_and(|name| {
        let settings = node
            .contents
            .program_named(name)
            .into_iter()
            .flat_map(|program| &program.settings);
        source.local.contains(name)
            || settings
                .into_iter()
                .any(|setting| setting.source.id == source.id)
    });
    if CONTROL_PLANE.into_iter().any(is_used_by) || (is_the_services && node.is_control_plane) {
        FileUser::ControlPlane
    } else if is_the_services
        || is_used_by(ProgramName::Kubelet)
        || source.local.contains("/kubelet.service")
    {
        FileUser::Kubelet
    } else if let Some(pod) = document.filter(|document| document.kind == Kind::Pod) {
        // A kubelet that cannot reach the API keeps the old pod, and this one may be its way there.
        FileUser::Program(FileReader::StaticPod(containers_of(pod).collect()))
    } else if is_a(Kind::Hosts) {
        FileUser::Resolver
    } else if let Some(containers) = static_pod_mounting(node, &source.local) {
        FileUser::Program(FileReader::StaticPod(containers))
    } else if is_a(Kind::Kubeconfig) {
        FileUser::Person
    } else {
        let balancers = [
            ProgramName::Haproxy,
            ProgramName::Nginx,
            ProgramName::Keepalived,
        ];
        FileUser::Program(match balancers.into_iter().find(|name| is_used_by(*name)) {
            Some(name) => FileReader::Unit(name.name().to_owned()),
            None => FileReader::Unknown(path_of(node, source).to_owned()),
        })
    }
}

/// The containers of the static pods, other than the control plane's, that mount a file.
fn static_pod_mounting(node: &Node, path: &str) -> Option<Vec<Container>> {
    let mut containers = Vec::new();
    for pod in node.contents.of_kind(Kind::Pod) {
        if is_kubeadms_manifest(&pod.source.local) || !mounts(pod, path) {
            continue;
        }
        containers.extend(containers_of(pod));
    }
    (!containers.is_empty()).then_some(containers)
}

fn containers_of(pod: &Document) -> impl Iterator<Item = Container> {
    let namespace = if pod.namespace.is_empty() {
        "default"
    } else {
        &pod.namespace
    };
    let containers = pod.tree.at(&["spec", "containers"]).items().iter();
    containers.map(|container| Container {
        namespace: namespace.to_owned(),
        name: container.get("name").text().to_owned(),
    })
}

fn mounts(pod: &Document, path: &str) -> bool {
    let volumes = pod.tree.at(&["spec", "volumes"]).items().iter();
    let mut folders = volumes.map(|volume| volume.at(&["hostPath", "path"]).text());
    folders.any(|folder| !folder.is_empty() && Path::new(path).starts_with(folder))
}
