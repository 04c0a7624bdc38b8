//! Ranges against the nodes' addresses: pools that must leave them out, and filters that must let them in.

use std::net::IpAddr;

use foldhash::HashSet;

use super::node_addresses::listed_addresses;
use crate::address::{AddressTable, Host, Interval};
use crate::cluster::{Cluster, Node, NodeId};
use crate::input::Place;
use crate::layout::{Contents, Selected, Selector};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Level, Rule, State};

/// Each `A-B`, network or single address that is selected. A field named `start` runs to the `stop` beside it.
pub(super) fn each_interval(
    selectors: &[Selector],
    contents: &Contents,
    visit: &mut dyn FnMut(Interval, Place),
) {
    // One end of a range that is written as two fields, which may come in either order.
    let mut open: Option<(IpAddr, Place, bool)> = None;
    let mut found = Vec::new();
    let single = |(ip, place, _): (IpAddr, Place, bool)| {
        (
            Interval {
                first: ip,
                last: ip,
            },
            place,
        )
    };
    for selector in selectors {
        selector.each(contents, &mut |value| {
            let is_start = value.field.ends_with(".start");
            if !is_start && !value.field.ends_with(".stop") {
                return found.extend(intervals(&value));
            }
            let Some((ip, place)) = value
                .addresses()
                .pop()
                .and_then(|(end, place)| Some((end.host.ip()?, place)))
            else {
                return;
            };
            match open.take() {
                Some((other, at, was_start))
                    if was_start != is_start && at.object == place.object =>
                {
                    let (first, last, place) = if is_start {
                        (ip, other, place)
                    } else {
                        (other, ip, at)
                    };
                    found.extend(Interval::between(first, last).map(|interval| (interval, place)));
                }
                earlier => {
                    found.extend(earlier.map(single));
                    open = Some((ip, place, is_start));
                }
            }
        });
    }
    found
        .into_iter()
        .chain(open.map(single))
        .for_each(|(interval, place)| visit(interval, place));
}

fn intervals(value: &Selected) -> Vec<(Interval, Place)> {
    let (text, mut found) = (&value.scalar.text, Vec::new());
    let mut mentions = value.addresses().into_iter().peekable();
    while let Some((first, place)) = mentions.next() {
        let last =
            mentions.next_if(|(next, _)| text[first.range.end..next.range.start].trim() == "-");
        let interval = match last {
            Some((last, _)) => first
                .host
                .ip()
                .zip(last.host.ip())
                .and_then(|(a, b)| Interval::between(a, b)),
            None => Interval::of(&first),
        };
        found.extend(interval.map(|interval| (interval, place)));
    }
    found
}

fn node_table(cluster: &Cluster) -> AddressTable<NodeId> {
    let nodes = cluster.each_node().filter(|(_, node)| node.has_kubelet());
    let addresses = nodes.flat_map(|(id, node)| node.own_addresses().map(move |own| (own.ip, id)));
    addresses
        .filter(|(ip, _)| !cluster.book.is_virtual(*ip))
        .collect()
}

/// A pool that holds a node's address. Some give a lone node's address out on purpose, so it is broken only when one
/// of the rule's `running` values shows that a wider pool gave it to a Service, for which another node may answer.
pub(super) fn pool_overlap<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let nodes = std::cell::LazyCell::new(|| {
        // An announcer may put a pool's address on an interface, so only those by which a node is known count.
        let known = cluster.each_node().flat_map(|(id, node)| {
            listed_addresses(cluster, node)
                .into_iter()
                .map(move |ip| (ip, id))
        });
        known.collect::<AddressTable<NodeId>>()
    });
    let taken = std::cell::LazyCell::new(|| {
        let mut taken = Vec::new();
        each_interval(
            &rule.running_values,
            &cluster.shared,
            &mut |given, place| taken.push((given.first, place)),
        );
        taken.retain(|(ip, _)| {
            !nodes
                .inside(Interval {
                    first: *ip,
                    last: *ip,
                })
                .is_empty()
        });
        taken.into_iter().collect::<AddressTable<Place>>()
    });
    for (node_id, contents) in cluster.contents() {
        each_interval(&rule.selectors, contents, &mut |pool, place| {
            let Some(first) = nodes.inside(pool).first() else {
                return;
            };
            let clash = taken
                .inside(pool)
                .first()
                .filter(|_| !pool.is_single() && cluster.nodes.len() > 1);
            let given = clash.and_then(|(ip, _)| {
                nodes
                    .inside(Interval {
                        first: *ip,
                        last: *ip,
                    })
                    .first()
            });
            let (ip, id) = given.unwrap_or(first);
            let state = if given.is_some() {
                State::Broken
            } else {
                State::Fragile
            };
            let finding = Finding::new(rule, state, node_id, place)
                .about(Host::Ip(*ip))
                .against(&cluster.node(*id).name);
            sink.report(finding.citing(clash.map(|(_, place)| place.clone())));
        });
    }
}

/// Networks from which a node must pick its address. A node's own filter is held to that node, another to all.
pub(super) fn address_filter<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let table = std::cell::LazyCell::new(|| node_table(cluster));
    for (node_id, contents) in cluster.contents() {
        for (networks, place) in filters(rule, contents) {
            let admits = |ip: IpAddr| networks.iter().any(|network| network.contains(ip));
            let refuses = |node: &Node| !node.addresses.iter().any(|address| admits(address.ip));
            let mut planned = Vec::new();
            if node_id.is_some() {
                let mut note = |value: Selected| {
                    planned.extend(value.addresses().iter().filter_map(|(m, _)| m.host.ip()))
                };
                rule.running_values
                    .iter()
                    .for_each(|selector| selector.each(contents, &mut note));
            }
            if planned.iter().any(|ip| admits(*ip)) {
                continue;
            }
            let own = node_id
                .map(|id| cluster.node(id))
                .filter(|node| !node.addresses.is_empty() || !planned.is_empty());
            let is_used = || {
                networks
                    .iter()
                    .any(|network| !table.inside(*network).is_empty())
            };
            let node = match own {
                Some(node) => Some(node).filter(|node| refuses(node)),
                // A file that names no node may be meant for some of them only.
                None if node_id.is_some() && is_used() => None,
                None => table
                    .outside(&networks)
                    .map(|(_, id)| cluster.node(*id))
                    .take(256)
                    .find(|node| refuses(node)),
            };
            let Some(node) = node else { continue };
            let present = node.own_addresses().next().map(|address| address.ip);
            let is_meant = own.is_some() || node_id.is_none();
            // A Node lists one network only, so it proves nothing unless the static configuration agrees.
            let is_proven =
                is_meant && (node.is_complete || present.is_some_and(|ip| planned.contains(&ip)));
            let state = if is_proven {
                rule.if_stale.unwrap_or(State::Broken)
            } else {
                State::Fragile
            };
            let mut finding = Finding::new(rule, state, node_id, place).against(&node.name);
            finding.detail = present
                .or(planned.first().copied())
                .map(|ip| ip.to_string())
                .unwrap_or_default();
            if !is_proven && node_id.is_none() && !is_used() {
                finding.level = Level::Note;
            }
            sink.report(finding);
        }
    }
}

/// The networks of each list, with the place of its first. An entry after `!` excludes, and is left out.
fn filters(rule: &Rule, contents: &Contents) -> Vec<(Vec<Interval>, Place)> {
    let mut lists: Vec<(Vec<Interval>, Place)> = Vec::new();
    rule.each(contents, &mut |value| {
        for (network, place) in intervals(&value)
            .into_iter()
            .filter(|_| !value.scalar.text.starts_with('!'))
        {
            match lists.last_mut() {
                Some((list, first))
                    if (first.source.path == place.source.path)
                        && (&first.object, &first.field) == (&place.object, &place.field) =>
                {
                    list.push(network)
                }
                _ => lists.push((vec![network], place)),
            }
        }
    });
    lists
}

/// The pod ranges that the Nodes were given, against the ranges that their allocator now starts with, in order.
pub(super) fn node_ranges<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let given = std::cell::LazyCell::new(|| {
        let mut given: Vec<(usize, Interval, Place)> = Vec::new();
        each_interval(
            &rule.running_values,
            &cluster.shared,
            &mut |range, place| {
                let before = given
                    .last()
                    .filter(|(.., last)| last.object == place.object);
                given.push((
                    before.map_or(0, |(position, ..)| position + 1),
                    range,
                    place,
                ));
            },
        );
        given
    });
    let mut sound: HashSet<Vec<(IpAddr, IpAddr)>> = HashSet::default();
    for (id, node) in cluster
        .each_node()
        .filter(|(_, node)| node.is_control_plane)
    {
        let mut ranges = Vec::new();
        each_interval(&rule.selectors, &node.contents, &mut |range, place| {
            ranges.push((range, place))
        });
        let ends: Vec<_> = ranges
            .iter()
            .map(|(range, _)| (range.first, range.last))
            .collect();
        let Some((_, place)) = ranges.first().filter(|_| !sound.contains(&ends)) else {
            continue;
        };
        let fits = |position: usize, own: Interval| {
            ranges
                .get(position)
                .is_some_and(|(range, _)| range.overlaps(own))
        };
        match given
            .iter()
            .find(|(position, own, _)| !fits(*position, *own))
        {
            Some((_, own, evidence)) => {
                let finding =
                    Finding::new(rule, State::Broken, Some(id), place.clone()).against(own.first);
                let detail = evidence.object.as_deref().unwrap_or_default().into();
                sink.report(Finding {
                    detail,
                    ..finding.citing([evidence.clone()])
                });
            }
            None => drop(sound.insert(ends)),
        }
    }
}
