//! What a program must reach directly, against its `NO_PROXY` as Go's HTTP client reads it.

use std::net::IpAddr;

use foldhash::HashMap;
use ipnetwork::IpNetwork;

use super::node_addresses::listed_addresses;
use super::ranges::each_interval;
use crate::address::{AddressTable, Host, Interval, is_routable, parse_ip};
use crate::cluster::{Cluster, Dial, NodeId};
use crate::input::Place;
use crate::layout::{Contents, Selector};
use crate::rules::sink::FindingSink;
use crate::rules::spec::Subject;
use crate::rules::{Finding, Rule, State};

/// The entries of one `NO_PROXY`. Go splits at commas only, resolves nothing, and knows no `10.0.*` or `10.0.0.1-9`.
#[derive(Default)]
struct Exemptions {
    is_everything: bool,
    addresses: Vec<Interval>,
    /// Each domain, and whether it stands for itself as well as for what is below it.
    domains: Vec<(String, bool)>,
}

impl Exemptions {
    /// An entry with a port is taken for its whole host, which errs towards silence.
    fn parse(list: &str) -> Self {
        let mut exemptions = Self::default();
        for entry in list
            .split(',')
            .map(|entry| entry.trim().to_lowercase())
            .filter(|entry| !entry.is_empty())
        {
            let host = entry
                .rsplit_once(':')
                .filter(|_| parse_ip(&entry).is_none())
                .map_or(&*entry, |(host, _)| host);
            let is_network = entry.split_once('/').is_some_and(|(ip, length)| {
                parse_ip(ip).is_some() && length.bytes().all(|byte| byte.is_ascii_digit())
            });
            let network = entry.parse::<IpNetwork>().ok().filter(|_| is_network);
            match network.or(parse_ip(host).map(IpNetwork::from)) {
                _ if entry == "*" => exemptions.is_everything = true,
                Some(network) => exemptions.addresses.push(network.into()),
                None => {
                    let below = host.strip_prefix("*.").or(host.strip_prefix('.'));
                    exemptions
                        .domains
                        .push((below.unwrap_or(host).into(), below.is_none()));
                }
            }
        }
        exemptions
    }

    fn covers(&self, host: &Host) -> bool {
        let is_below = |name: &str, (domain, itself): &(String, bool)| {
            name.strip_suffix(domain)
                .is_some_and(|rest| rest.ends_with('.') || rest.is_empty() && *itself)
        };
        self.is_everything
            || host.is_loopback()
            || match host {
                Host::Ip(ip) => self.addresses.iter().any(|interval| interval.contains(*ip)),
                Host::Name(name) => self.domains.iter().any(|domain| is_below(name, domain)),
            }
    }
}

/// The variables of one program or file that sends HTTPS through a proxy.
struct Environment {
    exemptions: Exemptions,
    /// Its `NO_PROXY`, or if it has none, its proxy.
    place: Place,
    /// The single addresses in it.
    entries: Vec<(IpAddr, Place)>,
}

/// The upper-case spelling wins, unless it is empty. A list that holds a variable cannot be judged.
fn environment(selector: &Selector, contents: &Contents) -> Option<Environment> {
    let (mut proxy, mut lists) = (None, Vec::new());
    selector.each(
        contents,
        &mut |value| match value.field.to_ascii_lowercase() {
            _ if value.scalar.text.is_empty() => {}
            // The place is the host alone, since the URL may hold a password.
            name if name.contains("https_proxy") => {
                proxy = value.hosts().pop().map(|(_, place)| place)
            }
            name if name.contains("no_proxy") => {
                lists.push((
                    value.field.contains("NO_PROXY"),
                    value.scalar.text.clone(),
                    value.place(),
                    value.addresses(),
                ));
            }
            _ => {}
        },
    );
    let Some((_, list, place, entries)) = lists.into_iter().max_by_key(|(is_upper, ..)| *is_upper)
    else {
        return Some(Environment {
            exemptions: Exemptions::default(),
            place: proxy?,
            entries: Vec::new(),
        });
    };
    let singles = entries.into_iter().filter(|(entry, _)| !entry.is_range());
    let entries = singles
        .filter_map(|(entry, place)| Some((entry.host.ip().filter(|ip| is_routable(*ip))?, place)));
    let exemptions = Exemptions::parse(&list);
    (proxy.is_some() && !list.contains('$') && !exemptions.is_everything).then(|| Environment {
        exemptions,
        place,
        entries: entries.collect(),
    })
}

/// Each match selects one program's or file's variables. The rule's subject says what must be exempt: every node,
/// the API where the node's kubelet dials it, or for `external` neither. Its `running` values must
/// be exempt too. A list that is complete but names nodes one by one will not stay so.
pub(super) fn exemptions<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let targets = std::cell::LazyCell::new(|| targets(cluster));
    let dials = std::cell::LazyCell::new(|| {
        let of_kubelets = cluster
            .api
            .dials
            .iter()
            .filter(|dial| dial.client == "kubelet");
        of_kubelets
            .map(|dial| (dial.node_id, dial))
            .collect::<HashMap<Option<NodeId>, &Dial>>()
    });
    for (node_id, contents) in cluster
        .contents()
        .filter(|(node_id, _)| rule.concerns(node_id.map(|id| cluster.node(id))))
    {
        for found in rule
            .selectors
            .iter()
            .filter_map(|selector| environment(selector, contents))
        {
            let finding = |state| Finding::new(rule, state, node_id, found.place.clone());
            let missed = match rule.subject() {
                Subject::Api => dials
                    .get(&node_id)
                    .and_then(|dial| missed_api(cluster, &found, dial, finding)),
                Subject::External => None,
                _ => targets
                    .outside(&found.exemptions.addresses)
                    .next()
                    .map(|(ip, id)| {
                        finding(State::Broken)
                            .about(Host::Ip(*ip))
                            .against(&cluster.node(*id).name)
                    }),
            };
            let missed = missed.map(|mut finding| {
                finding.restate(finding.state.max(rule.if_stale.unwrap_or(State::Broken)));
                finding
            });
            let listed = || {
                let ranges: Vec<_> = found
                    .exemptions
                    .addresses
                    .iter()
                    .filter(|a| !a.is_single())
                    .take(64)
                    .collect();
                let is_needed = |ip: IpAddr| {
                    cluster.book.owner(ip).is_some() && !ranges.iter().any(|r| r.contains(ip))
                };
                let (ip, place) = found.entries.iter().find(|(ip, _)| is_needed(*ip))?;
                Some(
                    Finding::new(rule, State::Fragile, node_id, place.clone())
                        .about(Host::Ip(*ip))
                        .in_case("listed"),
                )
            };
            missed
                .or_else(listed)
                .into_iter()
                .for_each(|finding| sink.report(finding));
            found
                .entries
                .iter()
                .for_each(|(ip, place)| sink.claim(place, &Host::Ip(*ip)));
            each_interval(&rule.running_values, contents, &mut |range, place| {
                if is_routable(range.first)
                    && !found
                        .exemptions
                        .addresses
                        .iter()
                        .any(|exempt| exempt.covers(range))
                {
                    let missed = finding(State::Fragile)
                        .about(Host::Ip(range.first))
                        .against(&place.field);
                    sink.report(missed.in_case("range").citing([place]));
                }
            });
        }
    }
}

fn targets(cluster: &Cluster) -> AddressTable<NodeId> {
    let nodes = cluster
        .each_node()
        .filter(|(_, node)| node.has_kubelet() || node.is_control_plane);
    nodes
        .filter_map(|(id, node)| Some((*listed_addresses(cluster, node).first()?, id)))
        .collect()
}

/// An endpoint that is not known to be the cluster's own may be meant to be reached through the proxy.
fn missed_api<'r>(
    cluster: &Cluster,
    found: &Environment,
    dial: &Dial,
    finding: impl Fn(State) -> Finding<'r>,
) -> Option<Finding<'r>> {
    let is_own = dial
        .host
        .ip()
        .is_some_and(|ip| cluster.book.owner(ip).is_some() || cluster.book.is_virtual(ip));
    let finding = if is_own {
        finding(State::Broken)
    } else {
        finding(State::Fragile).in_case("name")
    };
    let finding = finding
        .about(dial.host.clone())
        .against(&dial.place.source.local)
        .citing([dial.place.clone()]);
    (!found.exemptions.covers(&dial.host)).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_go_does() {
        let covers =
            |list: &str, host: &str| Exemptions::parse(list).covers(&Host::parse(host).unwrap());
        for (list, host) in [
            ("a, 10.0.0.0/24", "10.0.0.5"),
            ("10.0.0.9/24", "10.0.0.5"),
            ("10.0.0.5:6443", "10.0.0.5"),
            ("[FD00::5]:6443", "fd00::5"),
            ("fd00::5", "fd00::5"),
            ("fd00::/64", "fd00::5"),
            ("Example.test", "api.example.test"),
            ("example.test", "example.test"),
            ("*.example.test", "api.example.test"),
            ("*", "10.0.0.5"),
            ("", "127.0.0.1"),
        ] {
            assert!(covers(list, host), "{list} {host}");
        }
        for (list, host) in [
            ("10.0.0.*", "10.0.0.5"),
            ("10.0.0.1-10.0.0.9", "10.0.0.5"),
            ("10.0.0.4 10.0.0.5", "10.0.0.5"),
            ("10.0.0.0/255.0.0.0", "10.0.0.5"),
            (".example.test", "example.test"),
            ("ample.test", "example.test"),
            ("10.0.0.0/8", "api.example.test"),
        ] {
            assert!(!covers(list, host), "{list} {host}");
        }
    }
}
