//! Builds a cluster from its units: its nodes, and what belongs to each.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::copies::keep_newest;
use super::{Cluster, InputGroup, Node};
use crate::input::{Interface, Source};
use crate::layout::{Contents, Document, Kind, Machine, Program, ProgramName};

impl Cluster {
    /// The nodes and objects, before anything is concluded from them.
    pub(crate) fn gather(units: Vec<InputGroup>) -> Self {
        let mut cluster = Self {
            name: common_path(&units),
            ..Self::default()
        };
        let mut loose_nodes: BTreeMap<String, Vec<(String, Contents)>> = BTreeMap::new();
        for mut unit in units {
            if let Some((machine, mut contents)) = unit.machine {
                // Objects from etcd's data, or an export left on the node, are the cluster's.
                cluster
                    .shared
                    .documents
                    .extend(contents.documents.extract_if(.., |document| {
                        !document.uid().is_empty() && document.kind != Kind::Pod
                    }));
                if machine.layouts.is_empty() && !configures_twice([&unit.loose]) {
                    adopt_configuration(&mut contents, &mut unit.loose);
                }
                cluster.nodes.push(Node {
                    machine: Some(machine),
                    contents,
                    ..Node::default()
                });
                cluster.shared.absorb(unit.loose);
            } else if is_node_file(&unit.loose) {
                loose_nodes
                    .entry(unit.folder)
                    .or_default()
                    .push((unit.path, std::mem::take(&mut unit.loose)));
            } else {
                cluster.shared.absorb(unit.loose);
            }
        }
        for (folder, files) in loose_nodes {
            cluster.add_loose_nodes(folder, files);
        }
        keep_newest(&mut cluster.shared);
        cluster
    }

    /// Loose files in one folder are one node's, unless a pod among them comes twice.
    fn add_loose_nodes(&mut self, folder: String, files: Vec<(String, Contents)>) {
        let mut seen = HashSet::default();
        let mut pods = files
            .iter()
            .flat_map(|(_, contents)| &contents.programs)
            .filter(|program| program.pod.is_some());
        let is_one_node = pods.all(|program| seen.insert(program.name.clone()))
            && !configures_twice(files.iter().map(|(_, contents)| contents));
        let has_program = files
            .iter()
            .any(|(_, contents)| !contents.programs.is_empty());
        let node = |path: String| Node {
            machine: Some(Machine {
                path,
                is_loose: true,
                ..Machine::default()
            }),
            ..Node::default()
        };
        if has_program && is_one_node {
            self.nodes.push(node(if folder.is_empty() {
                files[0].0.clone()
            } else {
                folder
            }));
        }
        for (path, contents) in files {
            if has_program && !is_one_node && !contents.programs.is_empty() {
                self.nodes.push(node(path));
            }
            match self
                .nodes
                .last_mut()
                .filter(|_| has_program && (is_one_node || !contents.programs.is_empty()))
            {
                Some(node) => node.contents.absorb(contents),
                None => self.shared.absorb(contents),
            }
        }
    }

    /// Makes a node of loose files that the user says are one node's.
    pub(crate) fn assume_node(&mut self) {
        let is_file = |document: &mut Document| {
            document.name.is_empty() || document.kind == Kind::Pod && document.uid().is_empty()
        };
        let documents = self.shared.documents.extract_if(.., is_file).collect();
        let contents = Contents {
            documents,
            certificates: std::mem::take(&mut self.shared.certificates),
            ..Contents::default()
        };
        let machine = Machine {
            path: self.name.clone(),
            is_loose: true,
            ..Machine::default()
        };
        self.nodes.push(Node {
            machine: Some(machine),
            contents,
            ..Node::default()
        });
    }

    /// Gives each Node object and exported pod to its node, adding the nodes that were not scanned.
    pub(super) fn attach_objects(&mut self) {
        let mut by_name: HashMap<CompactString, usize> = HashMap::default();
        for (index, node) in self.nodes.iter().enumerate() {
            by_name.entry(node.name.clone()).or_insert(index);
        }
        let mut find = |nodes: &mut Vec<Node>, name: &str| {
            *by_name.entry(name.into()).or_insert_with(|| {
                nodes.push(Node {
                    name: name.into(),
                    ..Node::default()
                });
                nodes.len() - 1
            })
        };
        let node_name =
            |pod: &Document| CompactString::from(pod.tree.at(&["spec", "nodeName"]).text());
        let is_control_plane_pod = |pod: &mut Document| {
            (pod.is_mirror_pod()
                || pod.kind == Kind::Pod
                    && pod.program == ProgramName::ApiServer
                    && pod.namespace == "kube-system")
                && !node_name(pod).is_empty()
        };
        let pods: Vec<Document> = self
            .shared
            .documents
            .extract_if(.., is_control_plane_pod)
            .collect();
        let mut homes: HashMap<Option<Arc<str>>, Option<usize>> = HashMap::default();
        for pod in pods {
            let index = find(&mut self.nodes, &node_name(&pod));
            let node = &mut self.nodes[index];
            let has_manifest = node
                .contents
                .of_kind(Kind::Pod)
                .any(|manifest| pod.name == format!("{}-{}", manifest.name, node.name));
            homes.insert(pod.label.clone(), (!has_manifest).then_some(index));
            if has_manifest {
                node.mirrors.push(pod)
            } else {
                node.contents.documents.push(pod)
            }
        }
        // A Node's record of a program counts only while the node's own files do not show that program.
        for object in self
            .shared
            .of_kind(Kind::Node)
            .filter(|object| !object.program.is_empty())
        {
            let index = find(&mut self.nodes, &object.name);
            let is_known = self.nodes[index]
                .contents
                .program_named(&object.program)
                .is_some();
            homes.insert(object.label.clone(), (!is_known).then_some(index));
        }
        for program in std::mem::take(&mut self.shared.programs) {
            match program.pod.as_ref().and_then(|pod| homes.get(&pod.object)) {
                Some(Some(index)) => self.nodes[*index].contents.programs.push(program),
                Some(None) => {}
                None => self.shared.programs.push(program),
            }
        }
        for (position, object) in self
            .shared
            .documents
            .iter()
            .enumerate()
            .filter(|(_, object)| object.kind == Kind::Node)
        {
            let index = find(&mut self.nodes, &object.name);
            let node = &mut self.nodes[index];
            node.object = Some(position);
            let is_role = |label: &str| self.conventions.is_control_plane_label(label);
            node.is_control_plane |= object
                .tree
                .at(&["metadata", "labels"])
                .entries()
                .iter()
                .any(|(label, _)| is_role(&label.text));
            if !node.is_complete {
                let listed = object.tree.at(&["status", "addresses"]).items().iter();
                let internal = listed.filter(|entry| entry.get("type").text() == "InternalIP");
                node.addresses.extend(
                    internal.filter_map(|entry| Interface::parse(entry.get("address").text()).ok()),
                );
            }
        }
        self.by_name = by_name;
    }
}

/// Whether a loose file is of the kind that lives on a node.
fn is_node_file(contents: &Contents) -> bool {
    let is_static_pod = |document: &Document| {
        document.kind == Kind::Pod
            && document.uid().is_empty()
            && !document.is_mirror_pod()
            && document.namespace == "kube-system"
    };
    contents
        .programs
        .iter()
        .any(|program| program.pod.is_none())
        || contents
            .certificates
            .iter()
            .any(|file| !file.program.is_empty())
        || contents.documents.iter().any(|d| {
            is_static_pod(d) && !d.program.is_empty()
                || d.kind == Kind::Kubeconfig && d.program != ProgramName::Kubectl
        })
}

/// Whether the document is a file that a program on the host reads.
fn is_configuration(document: &Document, programs: &[Program]) -> bool {
    let is_reader = |program: &Program| program.pod.is_none() && program.name == document.program;
    document.uid().is_empty()
        && !document.program.is_empty()
        && programs.iter().take(64).any(is_reader)
}

/// Whether two files of one kind configure one program, and so are two nodes'.
fn configures_twice<'a>(files: impl IntoIterator<Item = &'a Contents>) -> bool {
    let mut seen = HashSet::default();
    files.into_iter().any(|contents| {
        let mut found = contents
            .documents
            .iter()
            .filter(|document| is_configuration(document, &contents.programs));
        found.any(|document| !seen.insert((&document.program, &document.kind)))
    })
}

/// A bundle that has none of a node's own files takes the configuration that lies beside them for its node's.
fn adopt_configuration(node: &mut Contents, beside: &mut Contents) {
    let files = beside
        .documents
        .iter()
        .filter(|document| is_configuration(document, &beside.programs));
    let files: HashSet<*const Source> = files
        .map(|document| Arc::as_ptr(&document.source))
        .collect();
    let is_adopted = |source: &Arc<Source>| files.contains(&Arc::as_ptr(source));
    let is_own = |program: &mut Program| {
        program.pod.is_none()
            && program
                .settings
                .iter()
                .all(|setting| is_adopted(&setting.source))
    };
    node.programs.extend(beside.programs.extract_if(.., is_own));
    node.documents.extend(
        beside
            .documents
            .extract_if(.., |document| is_adopted(&document.source)),
    );
}

fn common_path(units: &[InputGroup]) -> String {
    let mut common: Vec<&str> = units
        .first()
        .map(|unit| unit.path.split('/').collect())
        .unwrap_or_default();
    for unit in units {
        common.truncate(
            common
                .iter()
                .zip(unit.path.split('/'))
                .take_while(|(a, b)| *a == b)
                .count(),
        );
    }
    match common.join("/").as_str() {
        "" | "/" | "." => String::new(),
        path => path.into(),
    }
}
