//! Reads every input, in parallel, and sorts what it holds into clusters.

use rayon::prelude::*;
use tracing::debug;

use super::blame::InputPaths;
use super::config::Config;
use super::loose::read_loose;
use super::options::{AuditError, Options};
use crate::address::has_address;
use crate::cluster::{Cluster, group, group_as_named};
use crate::contents::{Contents, Document, Kind};
use crate::input::{Inputs, LooseFile, NodeInput, Task, Unread};
use crate::read::{Reading, read_machine};
use crate::repository::InputGroup;

/// All the inputs, read and grouped.
pub(super) struct Gathered {
    pub(super) clusters: Vec<Cluster>,
    /// Which inputs went into which cluster.
    pub(super) paths: InputPaths,
    pub(super) unread: Vec<Unread>,
    /// Whether any input was Kubernetes configuration.
    pub(super) is_recognised: bool,
}

/// One node with the files beside it, or one loose file.
struct ReadInput {
    group: InputGroup,
    is_recognised: bool,
    unread: Vec<Unread>,
}

pub(super) fn gather(inputs: Inputs, reading: &Reading, config: &Config) -> Gathered {
    let mut unread = inputs.unread;
    let mut is_recognised = false;
    let mut groups = Vec::new();
    for input in read_all(inputs.nodes, inputs.files, reading) {
        is_recognised |= input.is_recognised;
        if input.matters() {
            groups.push(input.group);
        } else {
            debug!(
                path = input.group.path,
                "left out: it holds nothing to judge"
            );
        }
        unread.extend(input.unread);
    }

    let by_cluster = if config.clusters.is_empty() {
        group(groups, &mut unread)
    } else {
        let names: Vec<&str> = config
            .clusters
            .iter()
            .map(|cluster| &*cluster.name)
            .collect();
        group_as_named(groups, &names, |path| config.clusters_of(path), &mut unread)
    };
    unread.sort();
    unread.dedup();
    for file in &unread {
        debug!(path = file.path, cause = ?file.cause, needed = file.needed, "not read: {}", file.reason);
    }

    let paths = if unread.is_empty() {
        InputPaths::default()
    } else {
        InputPaths::of(&by_cluster)
    };
    let mut clusters: Vec<Cluster> = by_cluster.into_par_iter().map(Cluster::gather).collect();
    // The report needs a cluster to say that its verdicts are unknown.
    if clusters.is_empty() && !unread.is_empty() {
        clusters.push(Cluster::default());
    }
    Gathered {
        clusters,
        paths,
        unread,
        is_recognised,
    }
}

fn read_all(nodes: Vec<NodeInput>, files: Vec<LooseFile>, reading: &Reading) -> Vec<ReadInput> {
    let advance = reading
        .progress
        .begin(Task::Inputs, (nodes.len() + files.len()) as u64);
    let nodes = nodes.into_par_iter().map(|node| read_node(node, reading));
    let files = files.into_par_iter().map(|file| read_file(file, reading));
    nodes.chain(files).inspect(|_| advance(1)).collect()
}

fn read_node(mut input: NodeInput, reading: &Reading) -> ReadInput {
    let attached = std::mem::take(&mut input.attached);
    let ((machine, contents, mut unread), beside) = rayon::join(
        move || read_machine(&input, reading),
        || Vec::from_iter(attached.iter().map(|file| read_loose(file, reading))),
    );
    let has_layout = !machine.layouts.is_empty();
    let mut is_recognised = has_layout;
    let mut loose = Contents::default();
    let mut repository = Vec::new();
    for file in beside {
        repository.extend(file.repository);
        is_recognised |= file.recognised;
        unread.extend(file.unread);
        loose.absorb(file.contents);
    }
    // With --kubectl, the machine that runs the scan need not be a node.
    let is_node = has_layout || machine.path != "/";
    let group = InputGroup {
        path: machine.path.clone(),
        folder: machine.folder.clone(),
        machine: is_node.then_some((machine, contents)),
        loose,
        repository,
        cluster_name: None,
    };
    ReadInput {
        group,
        is_recognised,
        unread,
    }
}

fn read_file(file: LooseFile, reading: &Reading) -> ReadInput {
    let loose = read_loose(&file, reading);
    ReadInput {
        group: InputGroup {
            path: file.path,
            folder: file.folder,
            machine: None,
            loose: loose.contents,
            repository: Vec::from_iter(loose.repository),
            cluster_name: None,
        },
        is_recognised: loose.recognised,
        unread: loose.unread,
    }
}

impl ReadInput {
    /// False for a file such as a README, which would otherwise make its folder a cluster.
    fn matters(&self) -> bool {
        let loose = &self.group.loose;
        self.is_recognised
            || self.group.machine.is_some()
            || !self.group.repository.is_empty()
            || !loose.certificates.is_empty()
            || !loose.documents.iter().all(is_text_without_address)
            || self.unread.iter().any(|unread| unread.needed)
    }
}

fn is_text_without_address(document: &Document) -> bool {
    document.kind == Kind::Text && !has_address(&document.source.text)
}

/// Applies `--address` and `--hostname`, which describe the one node that was read.
pub(super) fn describe_node(clusters: &mut [Cluster], options: &Options) -> Result<(), AuditError> {
    if options.addresses.is_empty() && options.hostname.is_none() {
        return Ok(());
    }
    if let [only] = clusters
        && only.nodes.is_empty()
    {
        only.assume_node();
    }
    let nodes = clusters.iter_mut().flat_map(|cluster| &mut cluster.nodes);
    let mut machines: Vec<_> = nodes.filter_map(|node| node.machine.as_mut()).collect();
    let [machine] = &mut machines[..] else {
        return Err(AuditError::NotOneNode(machines.len()));
    };
    if !options.addresses.is_empty() {
        machine.interfaces = Some(options.addresses.clone());
    }
    if let Some(hostname) = &options.hostname {
        machine.info.hostname = Some(hostname.clone());
    }
    Ok(())
}
