//! Finds the known programs that a pod or workload runs, and their settings.

use compact_str::CompactString;
use foldhash::HashMap;

use super::settings::{self, SourcedWord, Variable};
use crate::contents::{Document, Program};
use crate::input::base_name;
use crate::layout::{Layouts, ProgramSpec};
use crate::syntax::{Scalar, Tree, words};

pub(super) fn programs(document: &Document, layouts: &Layouts) -> Vec<Program> {
    let pod = pod_spec(&document.tree);
    let mut programs = Vec::new();
    for list in ["containers", "initContainers"] {
        for container in pod.get(list).items() {
            programs.extend(program(document, pod, container, layouts));
        }
    }
    programs
}

/// The pod's spec, in a Pod or in a workload's template.
fn pod_spec(tree: &Tree) -> &Tree {
    let template = tree.at(&["spec", "template", "spec"]);
    if template.is_null() {
        tree.get("spec")
    } else {
        template
    }
}

fn program(
    document: &Document,
    pod: &Tree,
    container: &Tree,
    layouts: &Layouts,
) -> Option<Program> {
    let command = command_line(&document.source.text, container);
    let spec = recognise(&command, container, layouts)?;
    if spec.static_only && !document.may_be_static_pod() {
        return None;
    }
    let mut program = Program {
        pod: Some(document.name_place()),
        image: container.get("image").text().into(),
        mounts: host_mounts(pod, container),
        ..Program::named(&spec.name)
    };
    let object = document.label.as_ref();
    let command = SourcedWord::all_of(&command, &document.source);
    program.apply(
        spec,
        settings::from_variables(spec, &variables(document, container), object),
    );
    program.apply(spec, settings::from_flags(&command, object));
    Some(program)
}

/// The container's command and arguments; for `sh -c SCRIPT`, the words of the script.
pub(crate) fn command_line(source: &str, container: &Tree) -> Vec<Scalar> {
    let arguments = container.get("args").scalars();
    let command: Vec<Scalar> = container
        .get("command")
        .scalars()
        .chain(arguments)
        .cloned()
        .collect();
    let [shell, option, script, ..] = &command[..] else {
        return command;
    };
    let is_shell = matches!(base_name(&shell.text), "sh" | "bash");
    let takes_script = option.text.starts_with('-') && option.text.ends_with('c');
    if !is_shell || !takes_script {
        return command;
    }
    let mut words = words::split(source, script);
    words.retain(|word| word.text != "exec");
    words
}

fn variables(document: &Document, container: &Tree) -> Vec<Variable> {
    let mut variables = Vec::new();
    for entry in container.get("env").items() {
        if let Some(value) = entry.get("value").scalar() {
            let value = SourcedWord::new(value.clone(), &document.source);
            variables.push((entry.get("name").text().into(), value));
        }
    }
    variables
}

/// Each folder in the container that is one of the host's, with its path on the host.
fn host_mounts(pod: &Tree, container: &Tree) -> Vec<(CompactString, CompactString)> {
    let mut host_paths = HashMap::default();
    for volume in pod.get("volumes").items() {
        let path = volume.at(&["hostPath", "path"]).text();
        if !path.is_empty() {
            host_paths.insert(volume.get("name").text(), path.trim_end_matches('/'));
        }
    }
    let mut mounts = Vec::new();
    for mount in container.get("volumeMounts").items() {
        let Some(&volume) = host_paths.get(mount.get("name").text()) else {
            continue;
        };
        let on_host = match mount.get("subPath").text() {
            "" => volume.into(),
            below => format!("{volume}/{below}").into(),
        };
        let inside = mount.get("mountPath").text().trim_end_matches('/');
        mounts.push((inside.into(), on_host));
    }
    mounts
}

/// Which known program a container runs.
fn recognise<'a>(
    command: &[Scalar],
    container: &Tree,
    layouts: &'a Layouts,
) -> Option<&'a ProgramSpec> {
    // The executable is the first word, or the second after a wrapper such as `go-runner`.
    for word in command.iter().take(2) {
        if word.text.starts_with('-') {
            break;
        }
        if let Some(spec) = layouts.program(base_name(&word.text)) {
            return Some(spec);
        }
    }
    let name = container.get("name").text();
    let by_image = layouts.program(image_name(container.get("image").text()));
    if container.get("command").is_null() {
        return by_image.or_else(|| layouts.program(name));
    }
    // A backup job runs `etcdctl` from etcd's image, so with a command of its own the image alone proves nothing.
    by_image.filter(|spec| spec.name == name)
}

/// `etcd` for `registry.k8s.io/etcd:3.6.4-0`.
fn image_name(image: &str) -> &str {
    let name = base_name(image);
    name.split_once([':', '@']).map_or(name, |(name, _)| name)
}
