//! The edits in a control plane's manifests that `kubeadm upgrade` will drop.
//!
//! An upgrade writes each manifest anew from the stored configuration and the patches, so whatever was changed only in
//! the manifest is gone. `written` knows what it will write. This compares flags and mounts with that, and then judges
//! the links once more as the upgrade will leave them.

mod written;

use foldhash::HashSet;

use self::written::{COMPONENTS, Fate, Written, may_be_same};
use crate::address::addresses_in;
use crate::cluster::{Cluster, NodeId};
use crate::contents::{KUBEADM_LAYOUT, Kind, KubeadmMap, Program, ProgramName, Setting};
use crate::input::Place;
use crate::layout::Layouts;
use crate::links::{Clock, Link, LinkState, Links, Reason, Rewritten};
use crate::syntax::{Scalar, yaml};

/// What a cluster may not work without, though no link shows it.
const MAY_BE_VITAL: [&str; 13] = [
    "*{tls,ca,cert,key,certfile,keyfile,cafile}{,-file,-key}",
    "advertise-client-urls",
    "allocate-node-cidrs",
    "api-audiences",
    "authorization-{mode,config}",
    "cloud-{provider,config}",
    "cluster-cidr",
    "etcd-{prefix,servers,servers-overrides}",
    "kubeconfig",
    "quota-backend-bytes",
    "service-account-*",
    "service-cluster-ip-range",
    "tls-sni-cert-key",
];
/// The flags that give one end of a link.
const OF_LINKS: [&str; 5] = [
    "bind-address",
    "secure-port",
    "etcd-servers",
    "listen-{client,peer}-urls",
    "*peer-skip-client-san-verification",
];

#[derive(Debug)]
pub(crate) struct Edit {
    pub(crate) node: NodeId,
    pub(crate) program: ProgramName,
    pub(crate) place: Place,
    pub(crate) change: Change,
    pub(crate) harm: Harm,
    /// Where in the ClusterConfiguration the program's settings are, such as `etcd.local`.
    pub(crate) section: String,
    /// Whether `extraArgs` is a list there, and no map.
    pub(crate) is_list: bool,
}

#[derive(Debug)]
pub(crate) enum Change {
    /// `written` is empty if the upgrade leaves the flag out.
    Flag {
        name: String,
        values: Vec<String>,
        written: Vec<String>,
    },
    /// The stored configuration has it, and the manifest does not.
    RemovedFlag {
        name: String,
    },
    Mount {
        inside: String,
        on_host: String,
    },
    DataFolder {
        now: String,
        written: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Harm {
    Little,
    Unknown,
    /// What happens, as the end of a sentence.
    Proven(String),
}

pub(crate) fn dropped_edits(
    cluster: &Cluster,
    layouts: &Layouts,
    clock: Clock,
    links: &Links,
) -> Vec<Edit> {
    let Some(map) = cluster.config_map(KubeadmMap::KubeadmConfig) else {
        return Vec::new();
    };
    let stored = map.tree.at(&["data", "ClusterConfiguration"]).scalar();
    let Some(configuration) =
        stored.and_then(|text| yaml::nested(&map.source.text, text).into_iter().next())
    else {
        return Vec::new();
    };
    let is_list = configuration.get("apiVersion").text() >= "kubeadm.k8s.io/v1beta4";

    let mut edits = Vec::new();
    for (id, node) in cluster
        .control_planes()
        .filter(|(_, node)| node.runs(KUBEADM_LAYOUT))
    {
        for (name, keys) in COMPONENTS {
            let Some(program) = node.contents.program(name) else {
                continue;
            };
            // An external etcd is not kubeadm's, and some installers write the manifests themselves.
            let is_kubeadms = program
                .pod
                .as_ref()
                .is_some_and(|pod| pod.source.is_on_node() && node.generator(pod).is_none());
            if !is_kubeadms
                || (name == ProgramName::Etcd && !configuration.at(&["etcd", "external"]).is_null())
            {
                continue;
            }
            let written = Written {
                configuration: &configuration,
                section: configuration.at(keys),
                program: name,
                node,
            };
            let changes = flags(cluster, program, &written)
                .into_iter()
                .chain(mounts(program, &written));
            edits.extend(changes.map(|(place, change, harm)| Edit {
                node: id,
                program: name,
                place,
                change,
                harm,
                section: keys.join("."),
                is_list,
            }));
        }
    }
    weigh_by_links(cluster, layouts, clock, links, &mut edits);
    edits
}

/// With one spelling for each address, and one for loopback in either family.
fn plainly(value: &str) -> String {
    let (mut text, mut at) = (String::new(), 0);
    for mention in addresses_in(value) {
        text += &value[at..mention.range.start];
        if !mention.host.is_loopback() {
            text += &mention.host.to_string();
        }
        at = mention.range.end;
    }
    (text + &value[at..]).replace(['[', ']'], "")
}

fn is_one_of(patterns: &[&str], flag: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| fast_glob::glob_match(pattern, flag))
}

fn flags(cluster: &Cluster, program: &Program, written: &Written) -> Vec<(Place, Change, Harm)> {
    let mut found = Vec::new();
    let mut seen = HashSet::default();
    // An address that has moved has findings of its own, on whichever side it is.
    let has_moved = |text: &String| {
        addresses_in(text).any(|mention| {
            mention
                .host
                .ip()
                .is_some_and(|ip| cluster.former(ip).is_some())
        })
    };
    // What follows a single dash may be a value, as in `-pSECRET`, and a finding prints the name.
    let is_long =
        |flag: &&Setting| flag.is_flag() && flag.source.text.contains(&format!("--{}", flag.name));
    for flag in program
        .settings
        .iter()
        .filter(is_long)
        .filter(|flag| seen.insert(flag.name.as_str()))
    {
        let values: Vec<String> = program
            .all(&flag.name)
            .map(|setting| setting.value.text.to_string())
            .collect();
        let will_be = match written.fate(&flag.name) {
            Fate::Kept => continue,
            Fate::Dropped => Vec::new(),
            Fate::Values(values) => values,
        };
        // Of a flag that is given twice, most programs take the last.
        let is_same = values.iter().all(|value| {
            will_be
                .iter()
                .any(|other| may_be_same(value, other) || plainly(value) == plainly(other))
        });
        if is_same || values.iter().chain(&will_be).any(has_moved) {
            continue;
        }
        let harm = match flag.name.as_str() {
            "encryption-provider-config" => {
                Harm::Proven("no Secret that it has encrypted can be read".to_owned())
            }
            "wal-dir" => Harm::Proven("etcd no longer finds its log".to_owned()),
            name if is_one_of(&MAY_BE_VITAL, name) => Harm::Unknown,
            _ => Harm::Little,
        };
        let change = Change::Flag {
            name: flag.name.to_string(),
            values,
            written: will_be,
        };
        found.push((flag.place(), change, harm));
    }
    for (name, _) in written.extra_arguments() {
        if let Some(pod) = &program.pod
            && !written.is_patched(&format!("--{name}"))
            && seen.insert(name)
        {
            let place = Place {
                field: format!("--{name}").into(),
                ..pod.clone()
            };
            let name = name.to_owned();
            found.push((place, Change::RemovedFlag { name }, Harm::Little));
        }
    }
    found
}

fn mounts(program: &Program, written: &Written) -> Vec<(Place, Change, Harm)> {
    let data = program
        .get("data-dir")
        .filter(|_| written.program == ProgramName::Etcd);
    let mut found = Vec::new();
    if let Some((setting, will_be)) = data.zip(written.data_folder())
        && let now = program.host_path(setting.value.text.trim_end_matches('/'))
        && now != will_be
        && !written.is_patched(&now)
    {
        let place = host_path_place(program, written, &now).unwrap_or_else(|| setting.place());
        let harm = Harm::Proven("it starts from whatever is there: older data, or none".to_owned());
        let change = Change::DataFolder {
            now,
            written: will_be.to_owned(),
        };
        found.push((place, change, harm));
    }
    for (inside, on_host) in &program.mounts {
        let is_inside =
            |setting: &&Setting| std::path::Path::new(&setting.value.text).starts_with(inside);
        if written.mounts(inside) || data.as_ref().is_some_and(is_inside) {
            continue;
        }
        let mut users = program.settings.iter().filter(is_inside);
        let reader = users.find(|flag| {
            let is_read = is_one_of(&["*{-file,config}"], &flag.name);
            is_read
                && match written.fate(&flag.name) {
                    Fate::Kept => true,
                    Fate::Dropped => false,
                    Fate::Values(paths) => paths
                        .iter()
                        .any(|path| std::path::Path::new(path).starts_with(inside)),
                }
        });
        let harm = reader.map_or(Harm::Little, |flag| {
            Harm::Proven(format!(
                "it does not start, as --{} names a file there",
                flag.name
            ))
        });
        if let Some(place) = host_path_place(program, written, on_host) {
            let change = Change::Mount {
                inside: inside.to_string(),
                on_host: on_host.to_string(),
            };
            found.push((place, change, harm));
        }
    }
    found
}

/// The line of the volume that holds a path.
fn host_path_place(program: &Program, written: &Written, path: &str) -> Option<Place> {
    let mut pods = written.node.contents.of_kind(Kind::Pod);
    let manifest = pods.find(|manifest| {
        program
            .pod
            .as_ref()
            .is_some_and(|pod| pod.source.id == manifest.source.id)
    })?;
    let mut place = None;
    manifest.each("spec.volumes[].hostPath.path", &mut |volume| {
        if std::path::Path::new(path).starts_with(&volume.scalar.text) {
            place = Some(volume.place());
        }
    });
    place
}

/// An edit is vital if a link that works now has no server, or no trust, once such edits are gone.
fn weigh_by_links(
    cluster: &Cluster,
    layouts: &Layouts,
    clock: Clock,
    now: &Links,
    edits: &mut [Edit],
) {
    let mut rewritten = Rewritten::default();
    for edit in edits.iter() {
        if let Change::Flag { name, written, .. } = &edit.change
            && is_one_of(&OF_LINKS, name)
        {
            let contents = rewritten
                .entry(edit.node)
                .or_insert_with(|| cluster.node(edit.node).contents.clone());
            for program in contents
                .programs
                .iter_mut()
                .filter(|program| program.name == edit.program)
            {
                let old = program.get(name).cloned();
                program.settings.retain(|setting| setting.name != name);
                let new = written.iter().zip(old).map(|(value, old)| Setting {
                    value: Scalar::unplaced(value),
                    ..old
                });
                program.settings.extend(new);
            }
        }
    }
    if rewritten.is_empty() {
        return;
    }

    let is_cut = |link: &&Link| {
        link.state() == LinkState::Failed
            || link
                .answers
                .iter()
                .any(|answer| answer.reason == Reason::Unserved)
    };
    let ends = |link: &Link| (link.layout.client.clone(), link.layout.server, link.from);
    let cut_already: HashSet<_> = now.all.iter().filter(is_cut).map(ends).collect();
    let afterwards = Links::with(cluster, layouts, clock, &rewritten);
    for link in afterwards
        .all
        .iter()
        .filter(is_cut)
        .filter(|link| !link.when.is_empty() && !cut_already.contains(&ends(link)))
    {
        let harm = format!(
            "{} cannot reach {}: {}",
            link.caller(cluster),
            link.callee(cluster),
            link.why()
        );
        for edit in edits
            .iter_mut()
            .filter(|edit| !matches!(edit.harm, Harm::Proven(_)))
        {
            if matches!(&edit.change, Change::Flag { name, .. } if shapes(name, edit.program, link))
                && [link.from, link.to]
                    .iter()
                    .any(|end| end.is_none_or(|end| end == edit.node))
            {
                edit.harm = Harm::Proven(harm.clone());
            }
        }
    }
}

/// Whether a program's flag gives one end of the link.
fn shapes(flag: &str, program: ProgramName, link: &Link) -> bool {
    use crate::layout::Service::{Api, Etcd, EtcdPeer};
    match (link.layout.server, program) {
        (Api, ProgramName::ApiServer) => matches!(flag, "bind-address" | "secure-port"),
        (Etcd, _) => matches!(flag, "etcd-servers" | "listen-client-urls"),
        (EtcdPeer, ProgramName::Etcd) => flag.contains("peer") && is_one_of(&OF_LINKS, flag),
        _ => false,
    }
}
