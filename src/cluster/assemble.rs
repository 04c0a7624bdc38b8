//! Decides which of a cluster's files belong to which node, and which to the cluster as a whole.
//!
//! A bundle says so itself. Loose files do not: a folder with an etcd manifest and a kubelet.conf is taken for one
//! node, and a folder with three etcd manifests for three.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::copies::keep_newest;
use super::{Cluster, Node};
use crate::contents::{Contents, Document, Kind, Program, ProgramName};
use crate::input::{Source, SourceId};
use crate::read::Machine;
use crate::repository::InputGroup;

/// A loose file of the sort that lives on a node.
struct NodeFile {
    path: String,
    contents: Contents,
}

impl Cluster {
    /// The nodes and objects, before anything is concluded from them.
    pub(crate) fn gather(inputs: Vec<InputGroup>) -> Self {
        let mut cluster = Self {
            name: inputs
                .iter()
                .find_map(|input| input.cluster_name.clone())
                .unwrap_or_else(|| common_path(&inputs)),
            ..Self::default()
        };
        let mut by_folder: BTreeMap<String, Vec<NodeFile>> = BTreeMap::new();
        for input in inputs {
            cluster.roster.files.extend(input.repository);
            if let Some((machine, contents)) = input.machine {
                cluster.add_scanned_node(machine, contents, input.loose);
            } else if is_node_file(&input.loose) {
                let file = NodeFile {
                    path: input.path,
                    contents: input.loose,
                };
                by_folder.entry(input.folder).or_default().push(file);
            } else {
                cluster.shared.absorb(input.loose);
            }
        }
        for (folder, files) in by_folder {
            cluster.add_loose_nodes(folder, files);
        }
        keep_newest(&mut cluster.shared);
        cluster
    }

    /// `beside` holds the files that lie next to the node's root, such as a bundle's exports.
    fn add_scanned_node(&mut self, machine: Machine, mut contents: Contents, mut beside: Contents) {
        // Objects from etcd's data, and an export that was left on the node, are the cluster's.
        let is_api_object =
            |document: &mut Document| !document.uid().is_empty() && document.kind != Kind::Pod;
        self.shared
            .documents
            .extend(contents.documents.extract_if(.., is_api_object));
        // So are the programs that they record. A server's data has every other node's command line too.
        let is_recorded = |program: &mut Program| {
            program
                .pod
                .as_ref()
                .is_some_and(|pod| !pod.source.has_text())
        };
        self.shared
            .programs
            .extend(contents.programs.extract_if(.., is_recorded));
        if machine.layouts.is_empty() && !configures_twice([&beside]) {
            adopt_configuration(&mut contents, &mut beside);
        }
        self.nodes.push(Node {
            machine: Some(machine),
            contents,
            ..Node::default()
        });
        self.shared.absorb(beside);
    }

    fn add_loose_nodes(&mut self, folder: String, files: Vec<NodeFile>) {
        let has_program = files.iter().any(|file| !file.contents.programs.is_empty());
        if has_program && are_one_nodes(&files) {
            let path = if folder.is_empty() {
                files[0].path.clone()
            } else {
                folder
            };
            let mut contents = Contents::default();
            for file in files {
                contents.absorb(file.contents);
            }
            self.add_loose_node(path, contents);
            return;
        }
        // Each program is then a node of its own, and nothing says whose the other files are.
        for file in files {
            if file.contents.programs.is_empty() {
                self.shared.absorb(file.contents);
            } else {
                self.add_loose_node(file.path, file.contents);
            }
        }
    }

    fn add_loose_node(&mut self, path: String, contents: Contents) {
        tracing::debug!(?path, "took loose files for a node");
        let machine = Machine {
            path,
            is_loose: true,
            ..Machine::default()
        };
        self.nodes.push(Node {
            machine: Some(machine),
            contents,
            ..Node::default()
        });
    }

    /// Makes a node of the loose files, because `--address` or `--hostname` says that they are one node's.
    pub(crate) fn assume_node(&mut self) {
        let is_file = |document: &mut Document| {
            let is_manifest = document.kind == Kind::Pod && document.uid().is_empty();
            document.name.is_empty() || is_manifest
        };
        let contents = Contents {
            documents: self.shared.documents.extract_if(.., is_file).collect(),
            certificates: std::mem::take(&mut self.shared.certificates),
            ..Contents::default()
        };
        self.add_loose_node(self.name.clone(), contents);
    }
}

fn is_node_file(contents: &Contents) -> bool {
    let has_service = contents
        .programs
        .iter()
        .any(|program| program.pod.is_none());
    let has_programs_certificate = contents
        .certificates
        .iter()
        .any(|file| !file.program.is_empty());
    has_service || has_programs_certificate || contents.documents.iter().any(is_node_document)
}

fn is_node_document(document: &Document) -> bool {
    if document.kind == Kind::Kubeconfig {
        return document.program != ProgramName::Kubectl;
    }
    let is_manifest =
        document.kind == Kind::Pod && document.uid().is_empty() && !document.is_mirror_pod();
    is_manifest && document.namespace == "kube-system" && !document.program.is_empty()
}

/// One node runs each pod once, and has one configuration file of each kind for each program.
fn are_one_nodes(files: &[NodeFile]) -> bool {
    let mut pods = HashSet::default();
    for program in files.iter().flat_map(|file| &file.contents.programs) {
        if program.pod.is_some() && !pods.insert(&program.name) {
            return false;
        }
    }
    !configures_twice(files.iter().map(|file| &file.contents))
}

/// The documents that are files which a program on the host reads.
fn configuration_files(contents: &Contents) -> impl Iterator<Item = &Document> {
    let on_host = contents
        .programs
        .iter()
        .filter(|program| program.pod.is_none());
    let names: HashSet<&str> = on_host.map(|program| program.name.as_str()).collect();
    let files = contents
        .documents
        .iter()
        .filter(|document| document.uid().is_empty());
    files.filter(move |document| names.contains(document.program.as_str()))
}

/// Whether two files of one kind configure one program, and so are two nodes'.
fn configures_twice<'a>(files: impl IntoIterator<Item = &'a Contents>) -> bool {
    let mut seen = HashSet::default();
    for document in files.into_iter().flat_map(configuration_files) {
        if !seen.insert((&document.program, &document.kind)) {
            return true;
        }
    }
    false
}

/// Gives a bundle that has none of a node's own files the configuration that lies beside it. A system without a shell
/// is scanned that way: its machine configuration, next to a list of its addresses.
fn adopt_configuration(node: &mut Contents, beside: &mut Contents) {
    let files = configuration_files(beside).map(|document| document.source.id);
    let adopted: HashSet<SourceId> = files.collect();
    let is_adopted = |source: &Arc<Source>| adopted.contains(&source.id);

    let programs = beside.programs.extract_if(.., |program| {
        program.pod.is_none()
            && program
                .settings
                .iter()
                .all(|setting| is_adopted(&setting.source))
    });
    node.programs.extend(programs);
    let documents = beside
        .documents
        .extract_if(.., |document| is_adopted(&document.source));
    node.documents.extend(documents);
}

/// The folder that all the inputs are in, which names the cluster. It is empty if they share none.
fn common_path(inputs: &[InputGroup]) -> String {
    let Some(first) = inputs.first() else {
        return String::new();
    };
    let mut common: Vec<&str> = first.path.split('/').collect();
    for input in inputs {
        let pairs = common.iter().zip(input.path.split('/'));
        common.truncate(pairs.take_while(|(a, b)| *a == b).count());
    }
    match common.join("/").as_str() {
        "/" | "." => String::new(),
        path => path.into(),
    }
}
