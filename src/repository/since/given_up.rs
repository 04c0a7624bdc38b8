//! Says of each declaration that has changed whether its thing has given up an address or a name.

use foldhash::HashSet;

use super::fates::{Fate, name_of, sort_of};
use super::renames::Files;
use super::{Change, Retired, Signs, networks, short_name, words_in};
use crate::layout::Owner;
use crate::repository::comments::Comments;
use crate::repository::read::is_ansibles;
use crate::repository::text_labels::HOSTS_LINE;
use crate::repository::{RepositoryFile, Roster, RosterEntry};

struct Comparison<'a> {
    roster: &'a Roster,
    before: &'a [&'a Roster],
    /// Every cluster's.
    files: &'a Files<'a>,
    fates: Vec<Fate<'a>>,
}

pub(super) fn by<'a>(
    roster: &'a Roster,
    fates: &[Fate<'a>],
    before: &'a [&'a Roster],
    files: &'a Files<'a>,
) -> Change {
    let own: HashSet<&str> = roster.files.iter().map(RepositoryFile::path).collect();
    let is_own = |fate: &&Fate| match fate.new {
        Some(new) => roster
            .of(new.address.ip)
            .any(|entry| entry.file.source.id == new.file.source.id),
        // A file that is gone may have been any cluster's.
        None => own.contains(fate.path) || !files.contains_key(fate.path),
    };
    let comparison = Comparison {
        roster,
        before,
        files,
        fates: fates.iter().filter(is_own).copied().collect(),
    };
    let names: HashSet<&str> = roster
        .entries()
        .map(|entry| short_name(entry.machine_name()))
        .collect();

    let mut change = Change::default();
    for fate in &comparison.fates {
        let ip = fate.old.address.ip;
        let successor = fate.new.filter(|new| new.address.ip != ip);
        let is_removed = fate.new.is_none() && comparison.is_removed(fate);
        change
            .moved
            .extend(successor.map(|new| (ip, new.address.ip)));

        let name = short_name(fate.old.machine_name());
        let is_renamed = fate
            .new
            .is_some_and(|new| !name_of(&new).is_empty() && !comparison.still_names(fate, name));
        if (is_removed || is_renamed) && !name.is_empty() && !names.contains(name) {
            change
                .names
                .insert(name.into(), fate.new.map(|new| new.machine_name().into()));
        }

        let is_known_better = change
            .addresses
            .get(&ip)
            .is_some_and(|known| known.successor.is_some() || successor.is_none());
        if !is_known_better
            && (successor.is_some() || is_removed)
            && comparison.gives_up_address(fate)
        {
            let retired = Retired {
                owner: fate.old.describe(),
                path: fate.path.into(),
                successor: successor.map(|new| (new.address.ip, new.place())),
                shared: comparison.signs_if_shared(fate.old),
            };
            change.addresses.insert(ip, retired);
        }
    }
    change.networks = networks::left(roster, &comparison.fates, &change);
    let old_files = before.iter().flat_map(|roster| &roster.files);
    let pools = old_files
        .filter(|file| own.contains(file.path()))
        .flat_map(RepositoryFile::pools);
    change.old_pools = pools
        .filter(|(_, first)| first.is_certain())
        .map(|(pool, _)| pool)
        .collect();
    change
}

/// How often a word stands in a file outside its comments.
fn live_count(file: &RepositoryFile, word: &str) -> usize {
    let comments = Comments::of(&file.source.local, &file.source.text);
    words_in(&file.source.text, word)
        .filter(|at| !comments.cover(*at))
        .count()
}

impl<'a> Comparison<'a> {
    /// What declares the thing's old address now.
    fn holders(&self, old: RosterEntry) -> impl Iterator<Item = RosterEntry<'a>> + use<'a> {
        self.roster
            .of(old.address.ip)
            .filter(|entry| entry.owner != Owner::Pool)
    }

    fn still_names(&self, fate: &Fate, name: &str) -> bool {
        let file = self.files.get(fate.path);
        !name.is_empty() && file.is_some_and(|file| live_count(file, name) > 0)
    }

    /// Whether a declaration has gone with its thing. It may also have gone with the tool that read it, or now take its
    /// address from somewhere that is not known.
    fn is_removed(&self, fate: &Fate) -> bool {
        let (old, file) = (fate.old, self.files.get(fate.path));
        let has_lost_its_key = || {
            file.is_none_or(|file| {
                live_count(file, &old.address.key) < live_count(old.file, &old.address.key)
            })
        };
        match old.owner {
            // These are declared wherever they are used, and go on existing when one use ends.
            Owner::Storage | Owner::Network | Owner::Pool | Owner::Endpoint => false,
            Owner::Service => old.address.is_certain() && has_lost_its_key(),
            Owner::VirtualIp => old.address.is_certain() && file.is_some() && has_lost_its_key(),
            Owner::ControlPlane | Owner::Node | Owner::Machine => {
                let is_of_its_list = |other: &RepositoryFile| match file {
                    Some(file) => other.source.id == file.source.id,
                    None => {
                        !old.file.is_node_list
                            && other.kind == old.file.kind
                            && other.folder() == old.file.folder()
                    }
                };
                let mut others = self
                    .roster
                    .files
                    .iter()
                    .filter(|other| is_of_its_list(other))
                    .flat_map(RepositoryFile::declarations);
                (old.address.is_certain()
                    || old.file.is_cluster_file
                    || (old.file.creates_machines && !name_of(&old).is_empty()))
                    && others.any(|(owner, _)| owner.is_machine())
                    && !self.still_names(fate, name_of(&old))
            }
        }
    }

    /// For a thing that has another address, or is removed.
    fn gives_up_address(&self, fate: &Fate) -> bool {
        let old = fate.old;
        let mut holders = self.holders(old);
        match (old.owner, fate.new) {
            (Owner::Storage | Owner::Network | Owner::Pool, new) => {
                // One use may turn to another server. The server itself has moved if most of them turn to a new address.
                let to = new.map(|new| new.address.ip);
                let followers = self.fates.iter().filter(|other| {
                    other.old.address.ip == old.address.ip
                        && other.new.map(|new| new.address.ip) == to
                });
                let (stay, go) = (holders.count(), followers.count());
                (stay == 0 || go > stay)
                    && !new.is_some_and(|new| self.was_declared(new))
                    && self
                        .holders(old)
                        .all(|entry| !entry.address.is_added && !entry.address.is_certain())
            }
            // Another Service may have shared the address, or have been in a clash over it. A mere guess, such as a
            // variable that is named after it, is not enough for that.
            (Owner::Service, _) => holders.all(|entry| {
                let is_written_alike = entry.address.key == old.address.key;
                entry.owner == Owner::Service
                    && !entry.address.is_certain()
                    && !entry.address.is_added
                    && !is_written_alike
            }),
            // An endpoint that turns from a node to a virtual IP, or to a name, has moved nothing.
            (Owner::Endpoint, _) => holders.all(|entry| entry.owner == Owner::Endpoint),
            (_, Some(new)) => {
                // `first_master` may now mean another of the same machines.
                let is_listed = |entry: RosterEntry| {
                    !entry.address.name.is_empty() && entry.file.source.path == fate.path
                };
                let is_to_another = self.was_declared(new)
                    || (self.holders(new).any(is_listed) && self.holders(old).any(is_listed));
                if name_of(&old).is_empty() && is_to_another && self.holders(old).next().is_some() {
                    return false;
                }
                // A DNS record looks like a machine's entry, and may turn to any address that is in use. Where nothing
                // but the shape of an entry shows a machine, and no word a role, there is no proof of a thing at all.
                let is_only_a_shape = old.owner == Owner::Machine
                    && !old.file.creates_machines
                    && !old.file.is_cluster_file;
                let is_anothers = |entry: RosterEntry| {
                    !entry.address.is_added
                        && name_of(&entry) != name_of(&old)
                        && !name_of(&entry).is_empty()
                };
                if !old.address.is_certain()
                    && (is_only_a_shape || self.holders(new).any(is_anothers))
                {
                    return false;
                }
                let is_kept = |entry: RosterEntry| {
                    entry.address.is_added
                        && sort_of(&entry) == sort_of(&old)
                        && name_of(&entry) == name_of(&old)
                };
                !holders.any(is_kept)
            }
            (_, None) if old.file.creates_machines => {
                holders.all(|entry| !entry.file.creates_machines && !entry.address.is_added)
            }
            // A machine that has left one list goes on existing while anything else describes it.
            (_, None) => !holders.any(|entry| {
                let describes_machine = !entry.machine_name().is_empty()
                    && !is_ansibles(entry.file)
                    && entry.address.key != HOSTS_LINE;
                entry.owner != Owner::Endpoint
                    && (entry.address.is_certain()
                        || describes_machine
                        || entry.address.is_added
                        || entry.file.is_cluster_file)
            }),
        }
    }

    fn was_declared(&self, entry: RosterEntry) -> bool {
        self.before.iter().any(|roster| {
            roster
                .of(entry.address.ip)
                .any(|known| sort_of(&known) == sort_of(&entry))
        })
    }

    /// `None` unless another thing has the old address: it has taken that, or was in a clash over it.
    fn signs_if_shared(&self, old: RosterEntry) -> Option<Signs> {
        // Two files may call one machine by two names. So another name shows another machine only where files of that
        // sort use the names of the old one's file.
        let names: HashSet<&str> = old
            .file
            .addresses
            .iter()
            .map(|address| address.name.as_str())
            .collect();
        let namesakes = self
            .roster
            .entries()
            .filter(|entry| !name_of(entry).is_empty() && names.contains(name_of(entry)));
        let namesakes: Vec<RosterEntry> = namesakes.chain([old]).collect();
        let is_alike = |entry: &RosterEntry| {
            namesakes.iter().any(|same| {
                entry.file.kind == same.file.kind
                    && entry.address.key == same.address.key
                    && entry.file.folder() == same.file.folder()
            })
        };
        let has_other_name = |entry: &RosterEntry| {
            !name_of(entry).is_empty()
                && !name_of(&old).is_empty()
                && name_of(entry) != name_of(&old)
        };
        let is_other = |entry: &RosterEntry| {
            (entry.address.is_added && entry.owner != Owner::Endpoint)
                || (is_alike(entry) && has_other_name(entry))
                || (old.owner == Owner::VirtualIp
                    && entry.owner.is_node()
                    && entry.address.is_certain())
        };
        let others: Vec<RosterEntry> = self.holders(old).filter(is_other).collect();
        let is_worker =
            |entry: &RosterEntry| entry.owner == Owner::Node && entry.address.is_certain();
        (!others.is_empty()).then(|| Signs {
            name: short_name(name_of(&old)).into(),
            took_api_along: matches!(old.owner, Owner::ControlPlane | Owner::VirtualIp)
                && others.iter().all(is_worker),
        })
    }
}
