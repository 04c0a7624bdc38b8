//! Reads a node's static pods as the kubelet does: every file in its folder that does not start with a dot, whatever
//! its extension. Of two files that define one pod, the later in byte order runs.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::reader::{NodeReader, OpenAs};
use crate::contents::{Document, Kind, Presence, Program, ProgramName};
use crate::input::{Place, Unread};
use crate::layout::FileFormat;

/// One file's pod.
struct StaticPod {
    label: Option<Arc<str>>,
    place: Place,
    programs: Vec<Program>,
}

impl NodeReader<'_> {
    /// Adds the pods' programs to those of the node's services, and returns the folder.
    pub(super) fn static_pods(&mut self, programs: &mut Vec<Program>) -> Option<PathBuf> {
        let named = folder_named_by_kubelet(programs);
        let default = self
            .layouts
            .iter()
            .find_map(|layout| layout.manifests.as_deref());
        let written = named.filter(|path| !path.is_empty()).or(default)?;
        let folder = PathBuf::from(self.substitute(written));
        let paths = match self.root.list(&folder) {
            Ok(paths) => {
                self.machine.has_all_manifests = self.is_listed_in_full(&folder, named.is_some());
                paths
            }
            // Reading the folder as a file reports why it cannot be listed.
            Err(_) => vec![folder.clone()],
        };

        let mut running: HashMap<Option<Arc<str>>, Place> = HashMap::default();
        for path in paths.iter().rev() {
            let Some(mut pod) = self.static_pod(path, &folder) else {
                continue;
            };
            match running.entry(pod.label) {
                Entry::Vacant(entry) => {
                    entry.insert(pod.place);
                }
                Entry::Occupied(winner) => {
                    self.machine
                        .shadowed
                        .push((winner.get().clone(), pod.place));
                    for program in &mut pod.programs {
                        program.is_shadowed = true;
                    }
                }
            }
            // The first program of a name counts, so a static pod takes the place of a service of the same name.
            programs.splice(0..0, pod.programs);
        }
        Some(folder)
    }

    /// Whether the input would show any further manifest. It does if a made-up name in the folder is proven absent.
    fn is_listed_in_full(&mut self, folder: &Path, is_named_by_kubelet: bool) -> bool {
        let mut signs = self
            .reading
            .layouts
            .all
            .iter()
            .filter_map(|layout| layout.copied_with.as_ref());
        let is_copied = is_named_by_kubelet && signs.any(|path| self.root.exists(path));
        let made_up = folder.join("kdoctor-looks-for-more");
        let presence = self.presence(&made_up, || is_copied);
        // This makes a bundle list the folder too.
        self.unopened(&made_up, presence);
        presence == Presence::Absent
    }

    fn static_pod(&mut self, path: &Path, folder: &Path) -> Option<StaticPod> {
        let name = path.file_name()?.to_string_lossy();
        if name.starts_with('.') {
            return None;
        }
        // The kubelet also tries a README, but nobody expects a pod from that.
        let is_meant_as_manifest = path == folder
            || [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| name.ends_with(end));
        let first_program = self.contents.programs.len();
        let file = self.open(
            path,
            OpenAs::needed(FileFormat::Yaml).needed_if(is_meant_as_manifest),
        )?;
        let programs = self.contents.programs.split_off(first_program);
        if !file.is_new {
            return None;
        }
        let pod = self
            .documents_of(&file)
            .iter()
            .find(|document| is_runnable_pod(document));
        let refusal = match pod {
            Some(pod) => why_refused(pod),
            None => Some("it holds no Pod with a container"),
        };
        let pod = pod.map(|pod| StaticPod {
            label: pod.label.clone(),
            place: pod.name_place(),
            programs,
        });
        if let Some(refusal) = refusal
            && is_meant_as_manifest
            && !file.has_failed
        {
            let reason = format!("{refusal}, so the kubelet starts nothing from it");
            self.unread
                .push(Unread::malformed(&*file.source.path, reason));
        }
        pod
    }
}

/// A manifest that is cut short is often sound YAML still. If a program wrote it, it then lacks what the kubelet
/// requires of every Pod, since a container's name follows its command, and the volumes come last.
fn why_refused(pod: &Document) -> Option<&'static str> {
    // An excerpt that someone typed to ask a question has only the lines that matter, and no labels.
    if pod.tree.get("apiVersion").is_null() || pod.tree.at(&["metadata", "labels"]).is_null() {
        return None;
    }
    let spec = pod.tree.get("spec");
    let volumes: HashSet<&str> = spec
        .get("volumes")
        .items()
        .iter()
        .map(|volume| volume.get("name").text())
        .collect();
    for container in spec.get("containers").items() {
        if container.get("name").is_null() {
            return Some("it looks cut short: a container lacks its name");
        }
        let mut mounts = container.get("volumeMounts").items().iter();
        if mounts.any(|mount| !volumes.contains(mount.get("name").text())) {
            return Some("it looks cut short: a container mounts a volume that it does not define");
        }
    }
    None
}

fn folder_named_by_kubelet(programs: &[Program]) -> Option<&str> {
    let kubelet = programs
        .iter()
        .find(|program| program.name == ProgramName::Kubelet)?;
    let setting = kubelet
        .get("pod-manifest-path")
        .or(kubelet.get("static-pod-path"))?;
    Some(&setting.value.text)
}

fn is_runnable_pod(document: &Document) -> bool {
    document.kind == Kind::Pod && !document.tree.at(&["spec", "containers"]).items().is_empty()
}
