//! Finds the known programs that a pod or workload runs.

use compact_str::CompactString;

use super::program::{Word, flag_settings, variable_settings};
use super::spec::ProgramSpec;
use super::{Document, Layouts, Program};
use crate::syntax::{Scalar, Tree, words};

/// The pod's spec, in a Pod or in a workload's template.
fn pod_spec(tree: &Tree) -> &Tree {
    let template = tree.at(&["spec", "template", "spec"]);
    if template.is_null() {
        tree.get("spec")
    } else {
        template
    }
}

pub(super) fn programs(document: &Document, layouts: &Layouts) -> Vec<Program> {
    let spec = pod_spec(&document.tree);
    let containers = spec
        .get("containers")
        .items()
        .iter()
        .chain(spec.get("initContainers").items());
    containers
        .filter_map(|container| program(document, spec, container, layouts))
        .collect()
}

fn program(
    document: &Document,
    pod: &Tree,
    container: &Tree,
    layouts: &Layouts,
) -> Option<Program> {
    let mut command: Vec<Scalar> = container
        .get("command")
        .scalars()
        .chain(container.get("args").scalars())
        .cloned()
        .collect();
    if let [shell, option, script, ..] = &command[..]
        && matches!(base_name(&shell.text), "sh" | "bash")
        && option.text.starts_with('-')
        && option.text.ends_with('c')
    {
        command = words::split(&document.source.text, script);
        command.retain(|word| word.text != "exec");
    }
    let spec = recognise(&command, container, layouts)
        .filter(|spec| !spec.static_only || document.may_be_static_pod())?;
    let word = |scalar: &Scalar| Word {
        scalar: scalar.clone(),
        source: document.source.clone(),
    };
    let variable = |entry: &Tree| {
        Some((
            entry.get("name").text().into(),
            word(entry.get("value").scalar()?),
        ))
    };
    let variables: Vec<(CompactString, Word)> = container
        .get("env")
        .items()
        .iter()
        .filter_map(variable)
        .collect();

    let host_paths: foldhash::HashMap<&str, &str> = pod
        .get("volumes")
        .items()
        .iter()
        .map(|v| (v.get("name").text(), v.at(&["hostPath", "path"]).text()))
        .collect();
    let mount = |mount: &Tree| {
        let host = host_paths
            .get(mount.get("name").text())
            .filter(|path| !path.is_empty())?
            .trim_end_matches('/');
        let host = match mount.get("subPath").text() {
            "" => host.into(),
            below => format!("{host}/{below}").into(),
        };
        Some((
            mount.get("mountPath").text().trim_end_matches('/').into(),
            host,
        ))
    };
    let mut program = Program {
        pod: Some(document.name_place()),
        image: container.get("image").text().into(),
        mounts: container
            .get("volumeMounts")
            .items()
            .iter()
            .filter_map(mount)
            .collect(),
        ..Program::named(&spec.name)
    };
    program.apply(
        spec,
        variable_settings(spec, &variables, document.label.as_ref()),
    );
    program.apply(
        spec,
        flag_settings(
            &command.iter().map(word).collect::<Vec<_>>(),
            document.label.as_ref(),
        ),
    );
    Some(program)
}

/// By its executable; by its image or name only when the command does not show another program, as a backup job that
/// runs `etcdctl` from etcd's image does.
fn recognise<'a>(
    command: &[Scalar],
    container: &Tree,
    layouts: &'a Layouts,
) -> Option<&'a ProgramSpec> {
    let mut executables = command
        .iter()
        .take_while(|word| !word.text.starts_with('-'))
        .take(2);
    let image = base_name(container.get("image").text())
        .split([':', '@'])
        .next()
        .unwrap_or_default();
    let name = container.get("name").text();
    executables
        .find_map(|word| layouts.program(base_name(&word.text)))
        .or_else(|| {
            let by_image = layouts.program(image);
            let is_default_command = container.get("command").is_null();
            by_image
                .filter(|spec| is_default_command || name == spec.name)
                .or(layouts.program(name).filter(|_| is_default_command))
        })
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
