//! Comparisons between sources, which a selector cannot express. A rule names one, and supplies all of its words.
//!
//! Each check is a constant that describes it, with the function that runs it below. To add one, write both and list
//! the constant in [`ALL`]; docs/architecture.md has an example.

mod address_filter;
mod boot;
mod certificates;
mod clones;
mod cloud_init;
mod definition;
mod endpoint;
mod endpoint_provider;
mod etcd_peers;
mod families;
mod form;
mod hosts;
mod intervals;
mod leftovers;
mod links;
mod listeners;
mod manifests;
mod missing_file;
mod moved_ranges;
mod no_proxy;
mod node_addresses;
mod node_name;
mod paired;
mod picked;
mod pod_ranges;
mod pools;
mod proxy;
mod recorded;
mod repository;
mod routes;
mod service_address;
mod shared_arguments;
mod static_pod_references;
mod tied_names;
mod tokens;
mod version;

pub(crate) use definition::{Check, Parameter, RuleKey, Run};

const CATCH_ALL: Check = Check {
    about: "Notes each address that no other rule took, unless a layout calls its place quiet.",
    ..Check::new("catch-all", Run::Last)
};

/// By name, with the variants of one check together.
pub(crate) static ALL: &[Check] = &[
    hosts::ADDED,
    families::ORDER,
    families::COVERAGE,
    address_filter::CHECK,
    boot::CHECK,
    CATCH_ALL,
    certificates::api::CLIENTS,
    certificates::api::CONFIGURED,
    certificates::outsiders::CHECK,
    certificates::etcd::CLIENTS,
    certificates::etcd::PEERS,
    certificates::node::CHECK,
    cloud_init::HOSTS,
    cloud_init::HOSTNAME,
    repository::clashes::TWO_NODES,
    repository::clashes::VIRTUAL_IP,
    repository::clashes::TWO_ADDRESSES,
    repository::pools::CHECK,
    endpoint::AGREEMENT,
    endpoint_provider::CHECK,
    endpoint::UNSET,
    etcd_peers::STANDALONE,
    etcd_peers::EMBEDDED,
    etcd_peers::SNAPSHOT,
    form::CHECK,
    hosts::ENTRIES,
    leftovers::ADDRESS,
    leftovers::MEMBERS,
    leftovers::KUBECONFIG,
    leftovers::NODE,
    listeners::API,
    listeners::ETCD,
    proxy::CHAIN,
    manifests::HIDDEN_FILE,
    manifests::MIRROR_POD,
    missing_file::CHECK,
    moved_ranges::CHECK,
    tied_names::NAMED_AFTER_ADDRESS,
    links::NAMED_INTERFACE,
    tied_names::NAMED_NODES,
    node_name::KUBELET,
    node_name::DISTRIBUTION,
    node_name::UPGRADE,
    pod_ranges::CHECK,
    links::OFF_LINK,
    clones::CHECK,
    paired::CHECK,
    picked::CHECK,
    pools::CHECK,
    no_proxy::CHECK,
    proxy::UPSTREAMS,
    recorded::RECORDED,
    service_address::CHECK,
    shared_arguments::CHECK,
    links::SINGLE_ADDRESS,
    static_pod_references::CHECK,
    tokens::CHECK,
    repository::dials::ENDPOINT,
    repository::dials::SCRAPED,
    node_addresses::VIRTUAL,
    listeners::WILDCARD,
    repository::written::DECLARED,
    repository::written::REPEATED,
    repository::written::LEFT_BEHIND,
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_described_and_listed_once_in_order() {
        assert!(ALL.is_sorted_by_key(|check| check.name));
        let mut seen = std::collections::HashSet::new();
        for check in ALL {
            assert!(!check.about.is_empty(), "{} has no `about`", check.name);
            assert!(
                seen.insert((check.name, check.variant)),
                "{} is listed twice",
                check.name
            );
        }
    }
}
