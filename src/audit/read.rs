//! Reads every input, in parallel, and sorts what it holds into clusters.

use rayon::prelude::*;

use super::{Audit, Config, Judged, Options};
use crate::cluster::{Cluster, InputGroup, group};
use crate::input::{Inputs, LooseFile, NodeInput, Unread, progress_bar};
use crate::layout::{Contents, Kind, Layouts, Reading, read_loose, read_machine};

struct Read {
    unit: InputGroup,
    is_recognised: bool,
    unread: Vec<Unread>,
}

pub(super) fn clusters(
    inputs: Inputs,
    options: &Options,
    layouts: &Layouts,
    config: &Config,
    audit: &mut Audit,
) -> Result<Vec<Cluster>, String> {
    let excluded = |path: &str| config.excludes(path);
    let excluded = config.has_excludes().then_some(&excluded as _);
    let reading = Reading {
        layouts,
        etcd: !options.skips_etcd,
        keeps_files: false,
        excluded,
    };
    let progress = progress_bar(
        "reading",
        (inputs.nodes.len() + inputs.files.len()) as u64,
        200,
    );
    let nodes = inputs
        .nodes
        .into_par_iter()
        .map(|input| node(input, &reading));
    let files = inputs
        .files
        .into_par_iter()
        .map(|file| loose(&file, &reading));
    let all: Vec<Read> = nodes.chain(files).inspect(|_| progress.inc(1)).collect();
    drop(progress);

    (audit.unread, audit.hidden.excluded) = (inputs.unread, inputs.excluded);
    let mut units = Vec::with_capacity(all.len());
    for read in all {
        audit.is_recognised |= read.is_recognised;
        let is_empty = read.unit.machine.is_none()
            && read.unit.loose.documents.iter().all(is_blank)
            && read.unit.loose.certificates.is_empty();
        if read.is_recognised || !is_empty || read.unread.iter().any(|unread| unread.needed) {
            units.push(read.unit);
        }
        audit.unread.extend(read.unread);
    }
    audit.unread.sort();
    audit.unread.dedup();
    let mut clusters: Vec<Cluster> = group(units).into_par_iter().map(Cluster::gather).collect();
    if clusters.is_empty() && !audit.unread.is_empty() {
        clusters.push(Cluster::default());
    }
    if !options.addresses.is_empty() || options.hostname.is_some() {
        describe_node(&mut clusters, options)?;
    }
    Ok(clusters)
}

fn is_blank(document: &crate::layout::Document) -> bool {
    document.kind == Kind::Text && !crate::address::has_address(&document.source.text)
}

fn node(mut input: NodeInput, reading: &Reading) -> Read {
    let attached = std::mem::take(&mut input.attached);
    let own = move || read_machine(&mut input, reading);
    let beside = || {
        attached
            .iter()
            .map(|file| read_loose(file, reading))
            .collect::<Vec<_>>()
    };
    let ((machine, contents, mut unread), beside) = rayon::join(own, beside);
    unread.extend(undecoded(&contents));
    let is_node = !machine.layouts.is_empty();
    let (mut loose, mut is_recognised) = (Contents::default(), is_node);
    for file in beside {
        is_recognised |= file.recognised;
        unread.extend(file.unread.into_iter().chain(undecoded(&file.contents)));
        loose.absorb(file.contents);
    }
    // With --kubectl, the machine that runs the scan need not be a node.
    let is_node = is_node || machine.path != "/";
    let unit = InputGroup {
        path: machine.path.clone(),
        folder: machine.folder.clone(),
        machine: is_node.then_some((machine, contents)),
        loose,
    };
    Read {
        unit,
        is_recognised,
        unread,
    }
}

fn loose(file: &LooseFile, reading: &Reading) -> Read {
    let mut file = read_loose(file, reading);
    file.unread.extend(undecoded(&file.contents));
    let unit = InputGroup {
        path: file.path,
        folder: file.folder,
        machine: None,
        loose: file.contents,
    };
    Read {
        unit,
        is_recognised: file.recognised,
        unread: file.unread,
    }
}

/// The objects in etcd's data that could not be decoded. Encrypted Secrets are usual, and leave only tokens unchecked.
fn undecoded(contents: &Contents) -> Vec<Unread> {
    let mut found = Vec::new();
    for data in contents
        .of_kind(Kind::EtcdMembers)
        .chain(contents.of_kind(Kind::EtcdSnapshot))
    {
        let reasons = data
            .tree
            .get("unreadable")
            .scalars()
            .filter(|reason| !reason.text.starts_with("Secret"));
        found.extend(reasons.map(|reason| {
            Unread::new(
                &*data.source.path,
                format!("{}; add --kubectl or an export", reason.text),
                false,
            )
        }));
    }
    found
}

/// Applies `--address` and `--hostname`.
fn describe_node(clusters: &mut [Cluster], options: &Options) -> Result<(), String> {
    if let [only] = clusters
        && only.nodes.is_empty()
    {
        only.assume_node();
    }
    let mut machines: Vec<_> = clusters
        .iter_mut()
        .flat_map(|cluster| &mut cluster.nodes)
        .flat_map(|node| &mut node.machine)
        .collect();
    let [machine] = &mut machines[..] else {
        return Err(format!(
            "--address and --hostname describe one node, and the input holds {}",
            machines.len()
        ));
    };
    if !options.addresses.is_empty() {
        machine.interfaces = Some(options.addresses.clone());
    }
    machine.info.hostname = options.hostname.clone().or(machine.info.hostname.take());
    Ok(())
}

/// A cluster goes by the path that its inputs share, or else by its first node. No two get the same name.
pub(super) fn name_clusters(clusters: &mut [Judged]) {
    let mut taken = foldhash::HashMap::default();
    for Judged { cluster, .. } in clusters {
        if cluster.name.is_empty() {
            let first = cluster
                .nodes
                .iter()
                .map(|node| &*node.name)
                .find(|name| !matches!(*name, "" | "/" | "."));
            cluster.name = first.unwrap_or("cluster").into();
        }
        let count = taken
            .entry(cluster.name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if *count > 1 {
            cluster.name = format!("{} ({count})", cluster.name);
        }
    }
}
