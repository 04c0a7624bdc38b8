//! The cluster as the links see it: as its files are, or with some nodes' files rewritten.

use std::net::IpAddr;

use foldhash::HashMap;

use crate::address::{Host, Mention};
use crate::cluster::{Cluster, Node, NodeId};
use crate::contents::Contents;
use crate::input::{BundleInfo, Place};
use crate::select::Selector;

/// What some nodes will hold in place of their present contents.
pub(crate) type Rewritten = HashMap<NodeId, Contents>;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) rewritten: &'a Rewritten,
}

impl<'a> Scene<'a> {
    pub(super) fn node(self, id: NodeId) -> &'a Node {
        self.cluster.node(id)
    }

    pub(super) fn contents(self, id: NodeId) -> &'a Contents {
        self.rewritten.get(&id).unwrap_or(&self.node(id).contents)
    }

    pub(super) fn is_scanned(self, id: NodeId) -> bool {
        self.node(id).machine.is_some()
    }

    /// What the node's kernel said. It says nothing of programs that have yet to start with other settings.
    pub(super) fn kernel(self, id: NodeId) -> Option<&'a BundleInfo> {
        let machine = self.node(id).machine.as_ref()?;
        (!self.rewritten.contains_key(&id)).then_some(&machine.info)
    }

    /// `None` if the kernel was not asked.
    pub(super) fn is_listening(self, id: NodeId, port: u16) -> Option<bool> {
        Some(self.kernel(id)?.listening.as_ref()?.contains(&port))
    }

    /// Whether the node had a connection to the address, at this port or with `None` at any.
    pub(super) fn is_connected(self, id: NodeId, ip: IpAddr, port: Option<u16>) -> bool {
        let machine = self.node(id).machine.as_ref();
        let mut remotes = machine.iter().flat_map(|machine| &machine.info.connected);
        remotes.any(|remote| remote.ip() == ip && port.is_none_or(|port| port == remote.port()))
    }

    /// The hosts that the selectors find in the node's files, without those in a manifest that does not run.
    pub(super) fn hosts(self, id: NodeId, selectors: &[Selector]) -> Vec<(Mention, Place)> {
        let mut found = Vec::new();
        for selector in selectors {
            selector.each(self.contents(id), &mut |value| found.extend(value.hosts()));
        }
        if let Some(machine) = &self.node(id).machine {
            found.retain(|(_, place)| !machine.is_shadowed(&place.source));
        }
        found
    }

    pub(super) fn finds(self, id: NodeId, selectors: &[Selector]) -> bool {
        selectors
            .iter()
            .any(|selector| selector.finds_any(self.contents(id)))
    }

    /// What a file will hold once the node's boot script has run.
    pub(super) fn at_next_boot(self, id: NodeId, host: Host, place: &Place) -> Host {
        let node = self.node(id);
        match host.ip() {
            Some(ip) if node.repairs_at_boot(place, ip) => node.after_repair(&host).unwrap_or(host),
            _ => host,
        }
    }

    /// Whether the node's distribution writes the file anew whenever it starts.
    pub(super) fn is_written_at_start(self, id: NodeId, place: &Place) -> bool {
        self.node(id)
            .generator(place)
            .is_some_and(|generated| generated.at_start)
    }
}
