//! A model of etcd: each member's data is a file on its node, and a majority that is in touch shares the newest.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::scene::{PKI, sans_in};
use super::stand_in::{ETCD_MANIFEST, Machine, World};
use crate::syntax::etcd::written;

pub(super) const OLD_CLUSTER: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    /// Empty until it has started.
    pub(super) name: String,
    pub(super) peer_url: String,
    pub(super) client_url: String,
    pub(super) is_learner: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Data {
    pub(super) cluster: u64,
    pub(super) own_id: u64,
    pub(super) term: u64,
    pub(super) index: u64,
    pub(super) members: BTreeMap<u64, Member>,
    /// By kubectl's name for each, such as `configmap/kube-proxy`.
    pub(super) objects: BTreeMap<String, Value>,
}

impl Data {
    /// What a bundle has in place of the database.
    pub(super) fn extract(&self, is_encrypted: bool) -> Value {
        let listed = |(id, member): (&u64, &Member)| json!({"ID": id, "name": member.name, "peerURLs": [member.peer_url], "isLearner": member.is_learner});
        let (mut workloads, objects): (Vec<&Value>, Vec<&Value>) = self
            .objects
            .values()
            .partition(|object| object["kind"] == "Endpoints");
        workloads.retain(|_| !is_encrypted);
        json!({
            "revision": self.index, "members": Vec::from_iter(self.members.iter().map(listed)), "exact": true,
            "own_id": self.own_id, "cluster_id": self.cluster, "objects": objects, "workloads": workloads,
            "unreadable": Vec::from_iter(is_encrypted.then_some("Workload objects are encrypted at rest")),
        })
    }

    fn majority(&self) -> usize {
        self.members
            .values()
            .filter(|member| !member.is_learner)
            .count()
            / 2
            + 1
    }
}

impl Machine {
    fn manifest(&self) -> String {
        fs::read_to_string(self.at(ETCD_MANIFEST)).unwrap_or_default()
    }

    fn data_folder(&self) -> &'static str {
        if self.manifest().contains("path: /var/lib/live") {
            "/var/lib/live"
        } else {
            "/var/lib/etcd"
        }
    }

    pub(super) fn database(&self) -> String {
        format!("{}/member/snap/db", self.data_folder())
    }

    pub(super) fn log(&self) -> PathBuf {
        let below = if self.manifest().contains("--wal-dir") {
            "log"
        } else {
            "member/wal"
        };
        self.at(&format!("{}/{below}/0-0.wal", self.data_folder()))
    }

    pub(super) fn data(&self) -> Option<Data> {
        serde_json::from_slice(&fs::read(self.at(&self.database())).ok()?).ok()
    }

    pub(super) fn store(&self, data: &Data) {
        self.write(&self.database(), json!(data).to_string());
        fs::create_dir_all(self.log().parent().unwrap()).unwrap();
        fs::write(
            self.log(),
            written::log(data.cluster, &vec![data.term; data.index as usize]),
        )
        .unwrap();
    }

    /// The address on which its etcd runs, if it does.
    pub(super) fn etcd_address(&self) -> Option<String> {
        let manifest = self.manifest();
        let listens = |address: &&String| {
            manifest.contains(&format!("--listen-peer-urls=https://{address}:"))
        };
        let address = self.addresses.borrow().iter().find(listens).cloned();
        address.filter(|_| self.runs("etcd"))
    }

    /// Members turn a peer away that comes from any other address.
    fn is_certified_for(&self, address: &str) -> bool {
        let certificate = fs::read_to_string(self.at(&format!("{PKI}/etcd/peer.crt")));
        certificate.is_ok_and(|pem| sans_in(&pem).split(' ').any(|san| san == address))
    }

    pub(super) fn is_told_to_join(&self) -> bool {
        self.manifest().contains("--initial-cluster-state=existing")
    }
}

impl World {
    /// The machines whose member is in touch with this one's, which comes first.
    fn in_touch_with<'w>(&'w self, machine: &'w Machine) -> Vec<(&'w Machine, Data)> {
        let running = |other: &'w Machine| Some((other, other.etcd_address()?, other.data()?));
        let Some((_, address, data)) = running(machine) else {
            return Vec::new();
        };
        let can_be_dialled = |list: &Data, id, address: &str| {
            list.members
                .get(&id)
                .is_some_and(|member| member.peer_url == format!("https://{address}:2380"))
        };
        let mut found = vec![(machine, data.clone())];
        for (other, other_address, other_data) in
            self.machines.iter().filter_map(|other| running(other))
        {
            let are_members = data.members.contains_key(&other_data.own_id)
                && other_data.members.contains_key(&data.own_id);
            let is_dialled = can_be_dialled(&data, other_data.own_id, &other_address)
                || can_be_dialled(&other_data, data.own_id, &address);
            if other_data.cluster == data.cluster
                && other_data.own_id != data.own_id
                && are_members
                && is_dialled
                && machine.is_certified_for(&address)
                && other.is_certified_for(&other_address)
            {
                found.push((other, other_data));
            }
        }
        found
    }

    /// The leader's data and the machines that follow it, if this machine is one of them. They get that data.
    fn side_of<'w>(&'w self, machine: &Machine) -> Option<(Data, Vec<&'w Machine>)> {
        for leader in &self.machines {
            let side = self.in_touch_with(leader);
            let Some((_, data)) = side.first() else {
                continue;
            };
            let votes = |own: &Data| {
                data.members
                    .get(&own.own_id)
                    .is_some_and(|member| !member.is_learner)
            };
            let voters = side
                .iter()
                .filter(|(_, own)| votes(own) && (own.term, own.index) <= (data.term, data.index));
            if !votes(data)
                || voters.count() < data.majority()
                || side
                    .iter()
                    .any(|(_, own)| (own.term, own.index) > (data.term, data.index))
            {
                continue;
            }
            let mut data = Data {
                term: data.term.max(2),
                ..data.clone()
            };
            let mut followers: Vec<&Machine> = side.iter().map(|(follower, _)| *follower).collect();
            self.admit_new_members(&mut data, &mut followers);
            for follower in &followers {
                if let (Some(own), Some(address)) = (follower.data(), follower.etcd_address())
                    && let Some(member) = data.members.get_mut(&own.own_id)
                {
                    member.client_url = format!("https://{address}:2379");
                }
            }
            share(&data, &followers);
            if followers
                .iter()
                .any(|follower| follower.folder == machine.folder)
            {
                return Some((data, followers));
            }
        }
        None
    }

    fn admit_new_members<'w>(&'w self, data: &mut Data, followers: &mut Vec<&'w Machine>) {
        for machine in self
            .machines
            .iter()
            .filter(|machine| machine.is_told_to_join() && machine.data().is_none())
        {
            let url = machine
                .etcd_address()
                .map(|address| format!("https://{address}:2380"));
            let mut expected = data.members.iter_mut();
            if let Some((id, member)) = expected.find(|(_, member)| {
                member.name.is_empty() && Some(&member.peer_url) == url.as_ref()
            }) {
                member.name = machine.read("/etc/hostname");
                let own_id = *id;
                machine.store(&Data {
                    own_id,
                    ..data.clone()
                });
                followers.push(machine);
            }
        }
    }

    /// What a read at this machine's member gives.
    pub(super) fn served_at(&self, machine: &Machine) -> Option<Data> {
        let (data, _) = self.side_of(machine)?;
        let own = data.members.get(&machine.data()?.own_id)?;
        (!own.is_learner).then_some(data)
    }

    /// Commits a change through this machine's member, unless `change` refuses.
    pub(super) fn commit(
        &self,
        machine: &Machine,
        change: impl FnOnce(&mut Data) -> Option<()>,
    ) -> Option<()> {
        let (mut data, followers) = self.side_of(machine)?;
        change(&mut data)?;
        data.index += 1;
        share(&data, &followers);
        Some(())
    }

    pub(super) fn let_members_meet(&self) {
        for machine in &self.machines {
            self.side_of(machine);
        }
    }
}

fn share(data: &Data, followers: &[&Machine]) {
    for follower in followers {
        let own = follower.data().unwrap();
        let shared = Data {
            own_id: own.own_id,
            ..data.clone()
        };
        if own != shared {
            follower.store(&shared);
        }
    }
}
