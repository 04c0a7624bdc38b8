//! Finds the clusters of a repository or a dump, whose files name no CA.
//!
//! They are one cluster unless files of which each cluster has its own show more: two inventories, two endpoints, two
//! lists of Nodes. Each such file, with those that agree with it, declares a cluster. Any other file goes to the one that
//! its path or its addresses point at, and is shared by all if they point at none.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::file::RepositoryFile;
use super::input_group::InputGroup;
use super::{terraform, variables};
use crate::address::parse_ip;
use crate::contents::Kind;
use crate::input::{Unread, UnreadCause, folder_part};
use crate::layout::Owner;

/// Each file is compared with each cluster, which would be too slow with more.
const MAX_CLUSTERS: usize = 2000;
/// Among more clusters than this, a shared file that can say nothing of any is not judged with each.
const MANY_CLUSTERS: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct DeclaredCluster {
    /// The positions of its cluster files among the inputs.
    inputs: Vec<usize>,
    /// The paths of those files.
    paths: Vec<String>,
    folders: BTreeSet<String>,
    endpoints: BTreeSet<IpAddr>,
    machines: BTreeSet<IpAddr>,
    /// It lists all of its nodes, and some control plane among them.
    is_whole: bool,
    /// It gives its endpoint in a file that stands for all of the cluster, and not for one node.
    has_own_endpoint: bool,
}

/// Makes an input of each cluster in a file that is a map of several. That takes a control plane in each, and a sign
/// that its keys are no groups of one cluster's machines: a folder for each, or the word `clusters` in the file.
pub(crate) fn split_maps(inputs: Vec<InputGroup>) -> Vec<InputGroup> {
    let folders: HashSet<String> = inputs
        .iter()
        .flat_map(|input| folder_part(&input.path).split('/'))
        .map(str::to_owned)
        .collect();
    let mut split = Vec::new();
    for input in inputs {
        let declarations = input
            .repository
            .iter()
            .flat_map(RepositoryFile::declarations);
        let control_planes = declarations.filter(|(owner, _)| *owner == Owner::ControlPlane);
        let keys: BTreeSet<&str> = control_planes
            .map(|(_, address)| address.cluster_key.as_str())
            .collect();
        let says_so = || {
            input
                .repository
                .iter()
                .any(|file| file.source.text.contains("clusters"))
        };
        if keys.len() < 2
            || keys.contains("")
            || !(keys.iter().all(|key| folders.contains(*key)) || says_so())
        {
            split.push(input);
            continue;
        }
        for key in &keys {
            let mut part = input.copy_of_files();
            part.path = format!("{}/{key}", input.path);
            for file in &mut part.repository {
                (file.is_cluster_file, file.is_node_list) = (true, true);
                file.addresses.retain(|address| {
                    address.cluster_key == *key || !keys.contains(address.cluster_key.as_str())
                });
            }
            split.push(part);
        }
    }
    split
}

/// The clusters that the inputs show, by the kind of file that shows the most.
pub(crate) fn find(inputs: &[InputGroup]) -> Result<Vec<DeclaredCluster>, Unread> {
    let mut by_kind: BTreeMap<&str, Vec<DeclaredCluster>> = BTreeMap::new();
    for (position, input) in inputs.iter().enumerate() {
        let declared = input
            .repository
            .iter()
            .filter_map(|file| Some((&*file.kind, DeclaredCluster::declared_by(file)?)));
        let exported =
            DeclaredCluster::exported_in(input).map(|cluster| (Kind::Node.name(), cluster));
        for (kind, mut cluster) in declared.chain(exported) {
            cluster.inputs.push(position);
            cluster.paths.push(input.path.clone());
            cluster.folders.insert(folder_part(&input.path).to_owned());
            by_kind.entry(kind).or_default().push(cluster);
        }
    }
    let merged: Vec<_> = by_kind.into_values().map(merge).collect::<Result<_, _>>()?;
    Ok(merged.into_iter().max_by_key(Vec::len).unwrap_or_default())
}

fn merge(files: Vec<DeclaredCluster>) -> Result<Vec<DeclaredCluster>, Unread> {
    let mut clusters: Vec<DeclaredCluster> = Vec::new();
    for mut cluster in files {
        let same: Vec<DeclaredCluster> = clusters
            .extract_if(.., |known| known.is_same_cluster(&cluster))
            .collect();
        for known in same {
            cluster.absorb(known);
        }
        if clusters.len() == MAX_CLUSTERS {
            let reason = format!(
                "the files before it declare {MAX_CLUSTERS} clusters, which is the limit; scan fewer folders at once"
            );
            return Err(Unread::new(
                cluster.first_path(),
                UnreadCause::Limit,
                reason,
                true,
            ));
        }
        clusters.push(cluster);
    }
    Ok(clusters)
}

impl DeclaredCluster {
    fn declared_by(file: &RepositoryFile) -> Option<Self> {
        if !file.is_cluster_file {
            return None;
        }
        let mut cluster = Self::default();
        for (owner, address) in file.declarations() {
            match owner {
                Owner::Endpoint | Owner::VirtualIp => cluster.endpoints.insert(address.ip),
                Owner::ControlPlane | Owner::Node | Owner::Machine => {
                    cluster.machines.insert(address.ip)
                }
                _ => continue,
            };
            cluster.is_whole |= file.is_node_list && owner == Owner::ControlPlane;
        }
        cluster.has_own_endpoint = file.is_node_list && !cluster.endpoints.is_empty();
        (cluster.is_whole || !cluster.endpoints.is_empty()).then_some(cluster)
    }

    fn exported_in(input: &InputGroup) -> Option<Self> {
        let mut cluster = Self::default();
        for node in input.loose.of_kind(Kind::Node) {
            let addresses = node.tree.at(&["status", "addresses"]).items();
            cluster.machines.extend(
                addresses
                    .iter()
                    .filter_map(|entry| parse_ip(entry.get("address").text())),
            );
        }
        (!cluster.machines.is_empty()).then_some(cluster)
    }

    fn is_same_cluster(&self, other: &Self) -> bool {
        let shared_machines = self.machines.intersection(&other.machines).count();
        // Labs often give their first machine the same address, so one address in common shows nothing.
        if !self.endpoints.is_disjoint(&other.endpoints) || shared_machines > 1 {
            return true;
        }
        let are_both_whole =
            (self.is_whole && other.is_whole) || (self.has_own_endpoint && other.has_own_endpoint);
        let are_rivals = are_both_whole && shared_machines == 0;
        !are_rivals && !self.folders.is_disjoint(&other.folders)
    }

    fn absorb(&mut self, mut other: Self) {
        // A cluster may have a file for each of thousands of nodes, so the smaller side is the one that is copied.
        if other.paths.len() > self.paths.len() {
            std::mem::swap(self, &mut other);
        }
        self.folders.extend(other.folders);
        self.inputs.extend(other.inputs);
        self.paths.extend(other.paths);
        self.endpoints.extend(other.endpoints);
        self.machines.extend(other.machines);
        self.is_whole |= other.is_whole;
        self.has_own_endpoint |= other.has_own_endpoint;
    }

    fn first_path(&self) -> &str {
        self.paths.iter().min().map_or("", String::as_str)
    }

    /// The names of its folders and files, without extensions.
    fn names(&self) -> BTreeSet<&str> {
        self.paths.iter().flat_map(|path| names_in(path)).collect()
    }
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('/')
        .map(|name| name.split_once('.').map_or(name, |(stem, _)| stem))
}

/// How many folders two paths have in common at their start.
pub(crate) fn shared_folders(one: &str, other: &str) -> usize {
    let pairs = one.split('/').zip(other.split('/'));
    pairs.take_while(|(a, b)| a == b).count()
}

/// The inputs of each cluster, with a copy in each of what they share.
pub(crate) fn share_out(
    inputs: Vec<InputGroup>,
    clusters: &[DeclaredCluster],
) -> Vec<Vec<InputGroup>> {
    let own_names = own_names(clusters);
    let mut homes: Vec<Vec<usize>> = vec![Vec::new(); inputs.len()];
    for (home, cluster) in clusters.iter().enumerate() {
        for position in &cluster.inputs {
            homes[*position] = vec![home];
        }
    }
    // The clusters whose own files name each address.
    let mut named_by: HashMap<IpAddr, BTreeSet<usize>> = HashMap::default();
    for (input, homes) in inputs.iter().zip(&mut homes) {
        if homes.is_empty() {
            *homes = homes_of(input, clusters, &own_names);
        }
        if homes.len() <= MANY_CLUSTERS {
            for ip in input.addresses() {
                named_by.entry(ip).or_default().extend(&*homes);
            }
        }
    }
    let mut groups: Vec<Vec<InputGroup>> = clusters.iter().map(|_| Vec::new()).collect();
    for (mut input, mut homes) in inputs.into_iter().zip(homes) {
        if homes.len() > MANY_CLUSTERS && input.repository.iter().all(only_uses_addresses) {
            let users = input.addresses().filter_map(|ip| named_by.get(&ip));
            let users: BTreeSet<usize> = users.flatten().copied().chain([homes[0]]).collect();
            homes.retain(|home| users.contains(home));
            for file in &mut input.repository {
                file.is_shared_widely = true;
            }
        }
        give(input, &homes, &mut groups);
    }
    let folders = Vec::from_iter(
        clusters
            .iter()
            .map(|cluster| folder_part(cluster.first_path())),
    );
    for (cluster, group) in clusters.iter().zip(&mut groups) {
        let folder = folder_part(cluster.first_path());
        let shares_folder = folders.iter().filter(|other| **other == folder).count() > 1;
        let name = if shares_folder || folder.is_empty() {
            cluster.first_path()
        } else {
            folder
        };
        for input in group {
            input.cluster_name = Some(name.into());
        }
    }
    groups
}

/// Whether it is a plain file or object that declares at most a storage server, and has no part in any variable.
fn only_uses_addresses(file: &RepositoryFile) -> bool {
    let text = &file.source.text;
    let may_define_variables = file.kind == Kind::InventoryVariables
        || terraform::is_one(&file.source)
        || ["ConfigMap", "ExternalSecret", "substitute"]
            .iter()
            .any(|word| text.contains(word));
    !may_define_variables
        && !variables::may_use_one(&file.source)
        && file
            .declarations()
            .all(|(owner, _)| owner == Owner::Storage)
}

/// Gives the input to each of its homes. One that holds no address is judged alike in all, so one of them is enough.
pub(crate) fn give(input: InputGroup, homes: &[usize], groups: &mut [Vec<InputGroup>]) {
    let Some((first, others)) = homes.split_first() else {
        return;
    };
    if !input.repository.is_empty() {
        for home in others {
            groups[*home].push(input.copy_of_files());
        }
    }
    groups[*first].push(input);
}

/// For each cluster, the names in its paths that are in no other's, such as `staging`.
fn own_names(clusters: &[DeclaredCluster]) -> Vec<BTreeSet<&str>> {
    let names: Vec<BTreeSet<&str>> = clusters.iter().map(DeclaredCluster::names).collect();
    let mut uses: HashMap<&str, usize> = HashMap::default();
    for name in names.iter().flatten() {
        *uses.entry(name).or_default() += 1;
    }
    let is_unique = |name: &&str| uses[name] == 1;
    names
        .iter()
        .map(|own| own.iter().copied().filter(is_unique).collect())
        .collect()
}

/// The clusters that an input belongs to. Each sign narrows down what the ones before it left.
fn homes_of(
    input: &InputGroup,
    clusters: &[DeclaredCluster],
    own_names: &[BTreeSet<&str>],
) -> Vec<usize> {
    let nearness =
        |home: usize| shared_folders(folder_part(clusters[home].first_path()), &input.path);
    let names: Vec<&str> = names_in(&input.path).collect();
    let shared_names = |home: usize| {
        names
            .iter()
            .filter(|name| own_names[home].contains(*name))
            .count()
    };
    let shared_addresses = |home: usize| {
        let cluster = &clusters[home];
        let is_its_own = |ip| cluster.machines.contains(&ip) || cluster.endpoints.contains(&ip);
        usize::from(input.addresses().any(is_its_own))
    };
    let mut homes: Vec<usize> = (0..clusters.len()).collect();
    let signs: [&dyn Fn(usize) -> usize; 3] = [&shared_names, &nearness, &shared_addresses];
    for sign in signs {
        let strengths: Vec<usize> = homes.iter().map(|home| sign(*home)).collect();
        let most = strengths.iter().max();
        let mut strengths = strengths.iter();
        homes.retain(|_| strengths.next() == most);
    }
    homes
}
