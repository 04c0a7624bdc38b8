//! What `--live` is to dial from each node: exactly that node's own links.

use super::Links;
use super::answer::Reason;
use super::calls::{self, Call, MOST_SERVERS};
use super::clock::Clock;
use super::judge::Judge;
use super::scene::{Rewritten, Scene};
use super::servers::Servers;
use super::trust::Demand;
use crate::cluster::{Cluster, NodeId};
use crate::contents::Kind;
use crate::layout::{Layouts, Service};
use crate::live::{Credentials, Probe, Probes, Silent};

impl Links<'_> {
    /// One list for each scanned node.
    pub(crate) fn probes(
        cluster: &Cluster,
        layouts: &Layouts,
        clock: Clock,
    ) -> Vec<(NodeId, Probes)> {
        let scene = Scene {
            cluster,
            rewritten: &Rewritten::default(),
        };
        let servers = Servers::find(scene, layouts);
        let calls = calls::find(scene, layouts, &servers);
        let judge = Judge::new(scene, &servers, &calls, clock);

        let mut all = Vec::new();
        for (id, _) in cluster.each_node().filter(|(id, _)| scene.is_scanned(*id)) {
            let own = calls.iter().filter(|call| call.from == Some(id));
            let down = servers
                .on(id)
                .filter(|server| !server.layout.relays && server.is_down(scene));
            let silent = down.map(|server| Silent {
                program: server.layout.program.clone(),
                units: server.layout.units.clone(),
            });
            all.push((
                id,
                Probes {
                    links: own.filter_map(|call| judge.probe(call)).collect(),
                    silent: silent.collect(),
                },
            ));
        }
        all
    }
}

impl Call<'_, '_> {
    /// What a node's results are filed under, here and in a bundle.
    pub(super) fn name(&self) -> String {
        let target = &self.targets[0];
        let file = if self.layout.when.is_empty() {
            &target.place.source.local
        } else {
            ""
        };
        format!(
            "{} to {} {file}",
            self.layout.client,
            target.host.with_port(target.port)
        )
        .trim_end()
        .to_owned()
    }
}

impl Judge<'_, '_> {
    fn probe(&self, call: &Call) -> Option<Probe> {
        let (layout, target) = (call.layout, &call.targets[0]);
        let node = self.scene.node(call.from?);
        // An overlay is no TCP, and a person's kubeconfig is none of the node's components.
        if layout.server == Service::Pods || layout.when.is_empty() {
            return None;
        }
        // An address that has moved may be a stranger's by now.
        if self
            .link(call)
            .answers
            .iter()
            .any(|answer| answer.reason == Reason::Stale)
        {
            return None;
        }
        let credentials = match target.document {
            Some(file) if file.kind == Kind::Kubeconfig => {
                Credentials::Kubeconfig(file.source.local.clone())
            }
            _ => Credentials::Files {
                ca: if layout.ca.is_some() {
                    self.path_in(call, &layout.ca)
                } else {
                    node.machine.as_ref()?.ca_file.clone()
                },
                identity: self
                    .path_in(call, &layout.certificate)
                    .zip(self.path_in(call, &layout.key)),
            },
        };
        let demand = self.demand(call, target);
        let targets = call.targets.iter().take(MOST_SERVERS);
        Some(Probe {
            name: call.name(),
            targets: targets
                .map(|target| (target.host.to_string(), target.port))
                .collect(),
            is_plain: target.is_plain == Some(true),
            verifies: !matches!(demand, Demand::Nothing),
            server_name: match demand {
                Demand::Name(name) if name != target.host => Some(name.to_string()),
                Demand::Validity => Some("kubernetes".to_owned()),
                _ => None,
            },
            credentials,
            hangs_up_on_strangers: layout.server == Service::EtcdPeer,
        })
    }
}
