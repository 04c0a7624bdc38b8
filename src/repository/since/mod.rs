//! `--since`: compares the things that a repository declares with those of an earlier revision.
//!
//! `renames` pairs the two revisions' files, and `fates` their declarations. `given_up` then says of each thing that has
//! changed whether its address or its name is gone, and `networks` whether all have left a network.

mod fates;
mod given_up;
mod networks;
mod renames;

use std::collections::BTreeMap;
use std::net::IpAddr;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use ipnetwork::IpNetwork;

use self::renames::files_of;
use super::file::{RepositoryFile, WrittenAddress};
use super::roster::Roster;
use crate::address::Interval;
use crate::input::Place;
use crate::layout::Owner;

/// The API, etcd, and the port at which RKE2's nodes join.
const PORTS_OF_CONTROL_PLANES: [u16; 6] = [6443, 2379, 2380, 2381, 9345, 16443];

/// What one cluster's files have given up.
#[derive(Debug, Default)]
pub(crate) struct Change {
    pub(crate) addresses: BTreeMap<IpAddr, Retired>,
    /// The machines' short names that are gone, each with its new one. `--move` adds to these.
    pub(crate) names: BTreeMap<CompactString, Option<CompactString>>,
    /// The networks that every node has left, each with one that they are on now.
    pub(crate) networks: BTreeMap<IpNetwork, IpNetwork>,
    /// The pools that there were.
    pub(crate) old_pools: Vec<Interval>,
    /// Where each thing went, whether it has given up its address or not.
    pub(crate) moved: BTreeMap<IpAddr, IpAddr>,
}

/// An address that a thing had at the earlier revision, and has no longer.
#[derive(Clone, Debug)]
pub(crate) struct Retired {
    /// Whose it was, in words.
    pub(crate) owner: String,
    /// The file that declared it.
    pub(crate) path: String,
    /// What is declared in its place, and where.
    pub(crate) successor: Option<(IpAddr, Place)>,
    /// `None` unless another thing has the address, so that a mention may be that one's.
    shared: Option<Signs>,
}

/// What shows that a mention means the thing which has gone.
#[derive(Clone, Debug)]
struct Signs {
    name: CompactString,
    /// The API was at its address, and what has that now is no control plane.
    took_api_along: bool,
}

impl Change {
    pub(crate) fn is_empty(&self) -> bool {
        self.addresses.is_empty() && self.names.is_empty() && self.networks.is_empty()
    }

    /// What a mention was about, if the change has left it behind.
    pub(crate) fn left(&self, file: &RepositoryFile, address: &WrittenAddress) -> Option<&Retired> {
        let retired = self.addresses.get(&address.ip)?;
        // A pool may well end at an address that something used to have.
        if address.is_added || address.is_range || address.owner() == Some(Owner::Pool) {
            return None;
        }
        let Some(signs) = &retired.shared else {
            return Some(retired);
        };
        let is_for_api = matches!(address.owner(), Some(Owner::Endpoint | Owner::VirtualIp))
            || address
                .port
                .is_some_and(|port| PORTS_OF_CONTROL_PLANES.contains(&port));
        let is_named = !signs.name.is_empty()
            && (short_name(&address.name) == signs.name
                || words_in(file.line(address), &signs.name).next().is_some());
        (is_named || (signs.took_api_along && is_for_api)).then_some(retired)
    }
}

pub(crate) fn short_name(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The offsets at which a name stands as a whole word.
fn words_in<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let starts = text.match_indices(name).map(|(at, _)| at);
    starts.filter(move |at| {
        !text[..*at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name)
    })
}

/// Records in each roster what its files have given up since `before`.
pub(crate) fn compare(before: &[&Roster], rosters: &mut [&mut Roster]) {
    let old_files = files_of(before.iter().copied());
    let renamed = renames::between(
        &old_files,
        &files_of(rosters.iter().map(|roster| &**roster)),
    );
    mark_added(before, &renamed, rosters);

    let now: Vec<&Roster> = rosters.iter().map(|roster| &**roster).collect();
    let new_files = files_of(now.iter().copied());
    let fates = fates::between(before, &now, &renamed);
    let changes: Vec<Change> = now
        .iter()
        .map(|roster| given_up::by(roster, &fates, before, &new_files))
        .collect();
    for (roster, change) in rosters.iter_mut().zip(changes) {
        roster.change = change;
    }
    pass_on_through_shared_files(rosters);
}

/// A widely shared file is not judged with every cluster. So what one of them gives up is looked for in such a file
/// wherever that is judged, and what such a file gives up is looked for in every cluster.
fn pass_on_through_shared_files(rosters: &mut [&mut Roster]) {
    let files = rosters.iter().flat_map(|roster| &roster.files);
    let shared = files.filter(|file| file.is_shared_widely);
    let shared: HashSet<String> = shared.map(|file| file.source.path.clone()).collect();
    let given_up = rosters.iter().flat_map(|roster| &roster.change.addresses);
    let given_up: HashMap<IpAddr, Retired> = given_up
        .map(|(ip, retired)| (*ip, retired.clone()))
        .collect();
    for roster in rosters {
        let mut passed_on = Vec::new();
        for file in &roster.files {
            for address in &file.addresses {
                let is_its_own = || {
                    roster
                        .of(address.ip)
                        .any(|entry| entry.owner.is_of_cluster())
                };
                if let Some(retired) = given_up.get(&address.ip)
                    && (file.is_shared_widely || shared.contains(&retired.path))
                    && !is_its_own()
                {
                    passed_on.push((address.ip, retired));
                }
            }
        }
        for (ip, retired) in passed_on {
            roster
                .change
                .addresses
                .entry(ip)
                .or_insert_with(|| retired.clone());
        }
    }
}

/// A line counts as the same if only its blanks or its quotes differ, as after a formatter.
fn mark_added(before: &[&Roster], renamed: &HashMap<String, String>, rosters: &mut [&mut Roster]) {
    let essence = |file: &RepositoryFile, address: &WrittenAddress| {
        let line = file
            .line(address)
            .replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "");
        (address.ip, line)
    };
    let mut old_lines: HashMap<&str, HashSet<(IpAddr, String)>> = HashMap::default();
    for file in before.iter().flat_map(|roster| &roster.files) {
        let path = renamed.get(&file.source.path).unwrap_or(&file.source.path);
        old_lines
            .entry(path)
            .or_default()
            .extend(file.addresses.iter().map(|address| essence(file, address)));
    }
    for file in rosters.iter_mut().flat_map(|roster| &mut roster.files) {
        let known = old_lines.get(file.source.path.as_str());
        for position in 0..file.addresses.len() {
            let line = essence(file, &file.addresses[position]);
            file.addresses[position].is_added = known.is_none_or(|lines| !lines.contains(&line));
        }
    }
}
