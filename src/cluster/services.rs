//! The addresses that the cluster's Services have, so that one which none of them has can be told.

use std::net::IpAddr;

use foldhash::HashSet;

use super::{Cluster, Ranges};
use crate::address::parse_ip;
use crate::contents::Kind;

#[derive(Debug, Default)]
pub(crate) struct Services {
    addresses: HashSet<IpAddr>,
    /// The service ranges in use. It is empty unless the input seems to list the Services of every namespace.
    ranges: Ranges,
    /// Whether the input is proven to list them all.
    pub(crate) are_all_known: bool,
}

impl Services {
    pub(super) fn read(cluster: &Cluster) -> Self {
        let mut services = Self::default();
        let (mut has_api_service, mut has_other_namespace) = (false, false);
        // A manifest that was never applied has no uid, and says nothing about the cluster's Services.
        let applied = cluster.shared.of_kind(Kind::Service);
        for service in applied.filter(|service| !service.uid().is_empty()) {
            let is_in_default = service.namespace == "default";
            has_api_service |= is_in_default && service.name == "kubernetes";
            has_other_namespace |= !is_in_default;
            services.are_all_known |= service.source.has_whole_lists();
            for key in ["clusterIP", "clusterIPs"] {
                let values = service.tree.at(&["spec", key]).scalars();
                services
                    .addresses
                    .extend(values.filter_map(|value| parse_ip(&value.text)));
            }
        }
        if has_api_service && has_other_namespace {
            for ip in &services.addresses {
                if let Some(range) = cluster.book.services.around(*ip) {
                    services.ranges.insert(range);
                }
            }
        }
        services
    }

    pub(crate) fn have(&self, ip: IpAddr) -> bool {
        self.addresses.contains(&ip)
    }
}

impl Cluster {
    /// Whether the address is in the service range and no Service has it, as when its Service was made again.
    pub(crate) fn is_unassigned_service_address(&self, ip: IpAddr) -> bool {
        let Some(range) = self.services.ranges.around(ip) else {
            return false;
        };
        // The default service range is large, and may take in the site's own network.
        let may_be_something_else = ip == range.network()
            || self.knows(ip)
            || self.book.pods.contains(ip)
            || self.api.is_on_a_servers_link(ip);
        !self.services.have(ip) && !may_be_something_else
    }
}
