//! Comparisons between sources, which a selector cannot express. A rule names one, and supplies all of its words.

mod api_certificate;
mod boot;
mod certificates;
mod embedded;
mod endpoint;
mod families;
mod form;
mod hosts;
mod identity;
mod links;
mod loopback;
mod manifests;
mod members;
mod no_proxy;
mod node_addresses;
mod node_names;
mod paired;
mod proxy;
mod ranges;
mod tokens;

use super::Rule;
use super::sink::FindingSink;
use crate::cluster::NodeId;

#[derive(Clone, Copy, Debug)]
pub(super) enum Run {
    Cluster(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule)),
    /// Once for each node, in parallel.
    Node(for<'r> fn(&mut FindingSink<'_, 'r>, &'r Rule, NodeId)),
    /// After every other rule.
    Last,
}

#[derive(Debug)]
pub(super) struct Check {
    pub(super) name: &'static str,
    /// The cases that its rule may word, beyond the states.
    pub(super) cases: &'static [&'static str],
    pub(super) run: Run,
}

const fn check(name: &'static str, run: Run, cases: &'static [&'static str]) -> Check {
    Check { name, cases, run }
}

pub(super) static ALL: &[Check] = &[
    check(
        "api-certificate",
        Run::Cluster(api_certificate::dialled),
        &["lacks"],
    ),
    check(
        "configured-names",
        Run::Cluster(api_certificate::configured),
        &[],
    ),
    check(
        "etcd-server-certificate",
        Run::Node(certificates::etcd_server),
        &["lacks"],
    ),
    check(
        "etcd-peer-certificate",
        Run::Node(certificates::etcd_peer),
        &["lacks", "alone"],
    ),
    check("missing-file", Run::Node(certificates::missing_file), &[]),
    check("boot-repair", Run::Node(boot::reissue), &["lacks"]),
    check("host-form", Run::Node(form::hosts), &["malformed"]),
    check("loopback-clients", Run::Cluster(loopback::api_clients), &[]),
    check("stacked-etcd", Run::Node(loopback::stacked_etcd), &[]),
    check("endpoint-agreement", Run::Cluster(endpoint::agreement), &[]),
    check("endpoint-unset", Run::Cluster(endpoint::unset), &[]),
    check(
        "shared-arguments",
        Run::Cluster(endpoint::shared_arguments),
        &["several"],
    ),
    check("hosts-entries", Run::Cluster(hosts::entries), &[]),
    check("hosts-rewritten", Run::Cluster(hosts::rewritten), &[]),
    check(
        "kubelet-name",
        Run::Node(identity::kubelet_name),
        &["override", "saved", "registered"],
    ),
    check("upgrade-name", Run::Node(identity::upgrade_name), &[]),
    check(
        "named-after-address",
        Run::Node(identity::named_after_address),
        &[],
    ),
    check(
        "hostname-managed",
        Run::Node(identity::hostname_managed),
        &[],
    ),
    check("shadowed-manifest", Run::Node(manifests::shadowed), &[]),
    check("mirror-differs", Run::Node(manifests::mirror_differs), &[]),
    check(
        "static-pod-references",
        Run::Node(manifests::api_references),
        &["account"],
    ),
    check(
        "stored-peers",
        Run::Cluster(members::stored_peers),
        &["alone", "serving"],
    ),
    check("snapshot-peers", Run::Cluster(members::snapshot_peers), &[]),
    check(
        "wildcard-listener",
        Run::Node(members::wildcard_listener),
        &[],
    ),
    check(
        "local-proxy",
        Run::Node(proxy::chain),
        &["single", "unserved", "isolated", "unknown"],
    ),
    check("proxy-upstreams", Run::Node(proxy::upstreams), &[]),
    check("token-keys", Run::Cluster(tokens::signing_keys), &[]),
    check("embedded-peers", Run::Cluster(embedded::peers), &[]),
    check("family-order", Run::Node(families::order), &[]),
    check("family-coverage", Run::Node(families::coverage), &[]),
    check("named-interface", Run::Node(links::named_interface), &[]),
    check("off-link", Run::Cluster(links::off_link), &[]),
    check(
        "proxy-exemptions",
        Run::Cluster(no_proxy::exemptions),
        &["listed", "name", "range"],
    ),
    check(
        "virtual-address",
        Run::Cluster(node_addresses::virtual_address),
        &["uncertified", "elsewhere"],
    ),
    check(
        "recorded-address",
        Run::Cluster(node_addresses::recorded),
        &[],
    ),
    check(
        "serving-certificate",
        Run::Node(node_addresses::serving_certificate),
        &[],
    ),
    check(
        "named-nodes",
        Run::Cluster(node_names::named),
        &["missing", "unlisted"],
    ),
    check("added-hosts", Run::Cluster(node_names::added_hosts), &[]),
    check("renamed-node", Run::Node(node_names::renamed), &[]),
    check("paired-addresses", Run::Cluster(paired::addresses), &[]),
    check("pool-overlap", Run::Cluster(ranges::pool_overlap), &[]),
    check("address-filter", Run::Cluster(ranges::address_filter), &[]),
    check("node-ranges", Run::Cluster(ranges::node_ranges), &[]),
    check(super::pins::CATCH_ALL, Run::Last, &[]),
];
