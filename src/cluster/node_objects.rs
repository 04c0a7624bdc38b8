//! Joins what the API says of the nodes to what their own files say: Node objects and exported static pods.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Cluster, Node, NodeId};
use crate::address::parse_ip;
use crate::contents::{Document, Kind, KubeadmMap, ProgramName};
use crate::input::Interface;

/// What becomes of a program that was read from an exported object.
#[derive(Clone, Copy)]
enum Destination {
    /// The export is all that shows this program on this node.
    Node(NodeId),
    /// The node's own files show the program, and they say what will run.
    Dropped,
}

/// By the label of the object that the program was read from.
type Destinations = HashMap<Option<Arc<str>>, Destination>;

impl Cluster {
    /// Gives each Node object and exported static pod to its node, and adds the nodes that were not scanned.
    pub(super) fn attach_objects(&mut self) {
        for (index, node) in self.nodes.iter().enumerate() {
            self.by_name
                .entry(node.name.clone())
                .or_insert(NodeId(index));
        }
        let mut destinations = Destinations::default();
        self.attach_pods(&mut destinations);
        self.attach_recorded_programs(&mut destinations);
        for program in std::mem::take(&mut self.shared.programs) {
            match program
                .pod
                .as_ref()
                .and_then(|pod| destinations.get(&pod.object))
            {
                Some(Destination::Node(id)) => self.nodes[id.0].contents.programs.push(program),
                Some(Destination::Dropped) => {}
                None => self.shared.programs.push(program),
            }
        }
        for position in self.node_object_positions() {
            self.attach_node_object(position);
        }
    }

    fn find_or_add(&mut self, name: &str) -> NodeId {
        if let Some(id) = self.named(name) {
            return id;
        }
        let id = NodeId(self.nodes.len());
        self.nodes.push(Node {
            name: name.into(),
            ..Node::default()
        });
        self.by_name.insert(name.into(), id);
        id
    }

    fn node_object_positions(&self) -> Vec<usize> {
        let documents = &self.shared.documents;
        (0..documents.len())
            .filter(|at| documents[*at].kind == Kind::Node)
            .collect()
    }

    fn attach_pods(&mut self, destinations: &mut Destinations) {
        let exported = self
            .shared
            .documents
            .extract_if(.., |pod| is_exported_static_pod(pod));
        for pod in exported.collect::<Vec<_>>() {
            let id = self.find_or_add(node_name(&pod));
            let node = &mut self.nodes[id.0];
            let has_manifest = node
                .contents
                .of_kind(Kind::Pod)
                .any(|manifest| pod.name == format!("{}-{}", manifest.name, node.name));
            if has_manifest {
                destinations.insert(pod.label.clone(), Destination::Dropped);
                node.mirrors.push(pod);
            } else {
                destinations.insert(pod.label.clone(), Destination::Node(id));
                node.contents.documents.push(pod);
            }
        }
    }

    /// Some distributions record their command line in the Node's annotations.
    fn attach_recorded_programs(&mut self, destinations: &mut Destinations) {
        for position in self.node_object_positions() {
            let object = &self.shared.documents[position];
            if object.program.is_empty() {
                continue;
            }
            let (name, label) = (object.name.clone(), object.label.clone());
            let program = object.program.clone();
            let id = self.find_or_add(&name);
            let destination = match self.node(id).contents.program_named(&program) {
                Some(_) => Destination::Dropped,
                None => Destination::Node(id),
            };
            destinations.insert(label, destination);
        }
    }

    fn attach_node_object(&mut self, position: usize) {
        let name = self.shared.documents[position].name.clone();
        let id = self.find_or_add(&name);
        let object = &self.shared.documents[position].tree;
        let node = &mut self.nodes[id.0];
        node.object = Some(position);
        for (label, _) in object.at(&["metadata", "labels"]).entries() {
            node.is_control_plane |= self.conventions.is_control_plane_label(&label.text);
        }
        for condition in object.at(&["status", "conditions"]).items() {
            if condition.get("type").text() == "Ready" {
                node.is_ready = Some(condition.get("status").text() == "True");
            }
        }
        // An export may be old, so it gives a node's addresses only when the node's own list is missing.
        if node.is_complete {
            return;
        }
        for entry in object.at(&["status", "addresses"]).items() {
            if entry.get("type").text() == "InternalIP"
                && let Some(ip) = parse_ip(entry.get("address").text())
            {
                node.addresses.push(Interface::unnamed(ip));
            }
        }
    }

    pub(super) fn index_kubeadm_maps(&mut self) {
        for (position, document) in self.shared.documents.iter().enumerate() {
            // A manifest in a repository often leaves its namespace to the command line.
            let is_system = matches!(&*document.namespace, "" | "kube-system" | "kube-public");
            if is_system && let Some(which) = kubeadm_map(document) {
                self.kubeadm_maps.entry(which).or_default().push(position);
            }
        }
    }
}

/// Which of kubeadm's ConfigMaps the document is, if any.
pub(super) fn kubeadm_map(document: &Document) -> Option<KubeadmMap> {
    if document.kind == Kind::ConfigMap {
        KubeadmMap::named(&document.name)
    } else {
        None
    }
}

fn node_name(pod: &Document) -> &str {
    pod.tree.at(&["spec", "nodeName"]).text()
}

fn is_exported_static_pod(pod: &Document) -> bool {
    // People trim an export by hand, and the mirror annotation may have gone with the rest.
    let is_api_server = pod.kind == Kind::Pod
        && pod.program == ProgramName::ApiServer
        && pod.namespace == "kube-system";
    (pod.is_mirror_pod() || is_api_server) && !node_name(pod).is_empty()
}
