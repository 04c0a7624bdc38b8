//! Reads a node's static pods.

use std::path::PathBuf;
use std::sync::Arc;

use super::reader::NodeReader;
use super::spec::Format;
use super::{Kind, Machine, Presence, Program, ProgramName};
use crate::input::{Place, Unread};

impl NodeReader<'_> {
    /// Reads the folder as the kubelet does: every file that does not start with a dot, whatever its extension.
    /// Of two that define one pod, the later in byte order wins.
    pub(super) fn static_pods(
        &mut self,
        programs: &mut Vec<Program>,
        machine: &mut Machine,
    ) -> Option<PathBuf> {
        let kubelet = programs
            .iter()
            .find(|program| program.name == ProgramName::Kubelet);
        let named = kubelet
            .and_then(|k| k.get("pod-manifest-path").or(k.get("static-pod-path")))
            .map(|s| &*s.value.text);
        let default = self
            .layouts
            .iter()
            .find_map(|layout| layout.manifests.as_deref());
        let folder =
            PathBuf::from(self.substitute(named.filter(|path| !path.is_empty()).or(default)?));
        let is_copied = named.is_some() && self.root.exists("/etc/kubernetes/pki/ca.crt");
        let listing = self.root.list(&folder);
        let unlisted = folder.join("kdoctor-looks-for-more");
        machine.has_all_manifests =
            listing.is_ok() && self.absence(&unlisted, || is_copied) == Presence::Absent;
        self.missing(
            &unlisted,
            if machine.has_all_manifests {
                Presence::Absent
            } else {
                Presence::NotCollected
            },
        );

        let mut winners: foldhash::HashMap<Option<Arc<str>>, Place> = foldhash::HashMap::default();
        for path in listing
            .unwrap_or_else(|_| vec![folder.clone()])
            .into_iter()
            .rev()
        {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let is_manifest = [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| name.ends_with(end))
                || path == folder;
            let first_program = self.contents.programs.len();
            let Some(file) = (!name.starts_with('.'))
                .then(|| self.open(&path, Format::Yaml, "", is_manifest))
                .flatten()
            else {
                continue;
            };
            let mut found = self.contents.programs.split_off(first_program);
            let pod = self.contents.documents[file.documents]
                .iter()
                .find(|document| {
                    document.kind == Kind::Pod
                        && !document.tree.at(&["spec", "containers"]).items().is_empty()
                });
            let Some(pod) = pod.filter(|_| file.is_new) else {
                if is_manifest
                    && file.is_new
                    && self
                        .unread
                        .last()
                        .is_none_or(|last| last.path != file.source.path)
                {
                    self.unread.push(Unread::new(
                        &*file.source.path,
                        "it holds no Pod with a container, so the kubelet starts nothing from it",
                        true,
                    ));
                }
                continue;
            };
            let place = pod.name_place();
            match winners.get(&pod.label) {
                Some(winner) => {
                    machine.shadowed.push((winner.clone(), place));
                    found
                        .iter_mut()
                        .for_each(|program| program.is_shadowed = true);
                }
                None => drop(winners.insert(pod.label.clone(), place)),
            }
            // A static pod takes the place of a service or delegate of the same name.
            programs.splice(0..0, found);
        }
        Some(folder)
    }
}
