//! Every place that holds a declared address: the declaration, each repetition, and what a change has left behind.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::finding;
use crate::cluster::Cluster;
use crate::layout::Owner;
use crate::repository::{RepositoryFile, WrittenAddress};
use crate::rules::case::Case;
use crate::rules::check::{Check, Run};
use crate::rules::finding::{Finding, Level};
use crate::rules::freshness::{Freshness, Why, abandoned};
use crate::rules::pin::PinId;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;

pub(in crate::rules) const DECLARED: Check = Check {
    variant: Some("declared"),
    about: "Each place that declares an address, and that no other rule took. It is a note, and broken once the \
            address moves. Another rule's warning that such a place holds an address becomes a note too.",
    detail: Some("Whose the address is."),
    ..Check::new("written-address", Run::OnRepository(declared))
};

pub(in crate::rules) const REPEATED: Check = Check {
    variant: Some("repeated"),
    about: "Each other place, in any text, that holds a declared or a moved address, and that no other rule took. \
            Once a declared address moves, the place is broken.",
    cases: &[(Case::Unknown, "The address moves, and nothing declares it.")],
    detail: Some("Whose the address is."),
    ..Check::new("written-address", Run::OnRepository(repeated))
};

pub(in crate::rules) const LEFT_BEHIND: Check = Check {
    variant: Some("left-behind"),
    about: "With `--since`, each line that the change did not add, and that holds an address which its thing has given up. It is broken, \
            or harmless in a comment, in prose or in a fixture.",
    other: Some("The file that declared it."),
    detail: Some("Whose the address was."),
    ..Check::new("written-address", Run::OnRepository(left_behind))
};

fn each_address(cluster: &Cluster) -> impl Iterator<Item = (&RepositoryFile, &WrittenAddress)> {
    let files = cluster.roster.files.iter();
    files.flat_map(|file| file.addresses.iter().map(move |address| (file, address)))
}

fn pin_of(file: &RepositoryFile, address: &WrittenAddress) -> PinId {
    PinId::new(&file.place(address), Some(address.ip))
}

/// The pins that a rule has given a meaning.
fn explained(sink: &FindingSink) -> HashSet<PinId> {
    let findings = sink
        .findings
        .iter()
        .filter(|finding| !finding.is_known_to_no_rule());
    findings.flat_map(Finding::pin_ids).collect()
}

fn declared<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    make_notes_of_declarations(sink);
    let explained = explained(sink);
    for entry in cluster.roster.entries() {
        let (file, address) = (entry.file, entry.address);
        if explained.contains(&pin_of(file, address)) {
            continue;
        }
        let stale = abandoned(cluster, address.ip).stale();
        // A pool goes on working when one of its addresses is given up.
        let state = State::broken_if(stale.is_some() && entry.owner != Owner::Pool);
        let found = finding(rule, state, file, address)
            .with_detail(entry.describe())
            .stale_by(stale);
        sink.report(found.only_a_note_if(stale.is_none()));
    }
}

/// A machine's address has to be written somewhere, so a gate must not fail on the place that is meant for it.
fn make_notes_of_declarations(sink: &mut FindingSink) {
    let entries = sink
        .cluster
        .roster
        .entries()
        .filter(|entry| entry.owner.is_of_cluster());
    let declared: HashSet<PinId> = entries
        .map(|entry| pin_of(entry.file, entry.address))
        .collect();
    for finding in &mut sink.findings {
        if finding.rule.component.is_some()
            && finding.is_live_pin()
            && declared.contains(&finding.pin_id())
        {
            finding.level = Level::Note;
        }
    }
}

fn repeated<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let explained = explained(sink);
    let mut owners: HashMap<IpAddr, Option<String>> = HashMap::default();
    for (file, address) in each_address(cluster).filter(|(_, address)| address.declares.is_none()) {
        let stale = abandoned(cluster, address.ip).stale();
        let owner = owners
            .entry(address.ip)
            .or_insert_with(|| owner_of(cluster, address.ip));
        let is_pin = owner.is_some() && !address.is_remark && !address.is_range;
        if (!is_pin && stale.is_none()) || explained.contains(&pin_of(file, address)) {
            continue;
        }
        let found = match (stale, is_pin) {
            (None, _) => finding(rule, State::Fragile, file, address).only_a_note(),
            (Some(_), true) => finding(rule, State::Broken, file, address),
            (Some(_), false) if address.is_remark => finding(rule, State::Harmless, file, address),
            (Some(_), false) => finding(rule, State::Fragile, file, address).in_case(Case::Unknown),
        };
        sink.report(
            found
                .stale_by(stale)
                .with_detail(owner.as_deref().unwrap_or("")),
        );
    }
}

/// `None` unless a file declares the address, or a node's own files or its Node show it.
fn owner_of(cluster: &Cluster, ip: IpAddr) -> Option<String> {
    if let Some(entry) = cluster.roster.owner(ip) {
        return Some(entry.describe());
    }
    let node = cluster.book.owner(ip).or_else(|| cluster.former(ip)?.0)?;
    Some(format!("node {}", cluster.node(node).name))
}

fn left_behind<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let mut readers: HashMap<PinId, &Rule> = HashMap::default();
    for known in sink
        .findings
        .iter()
        .filter(|known| !known.is_in_unknown_place())
    {
        for pin in known.pin_ids() {
            readers.insert(pin, known.rule);
        }
    }
    for (file, address) in each_address(cluster) {
        let Some(retired) = cluster.roster.change.left(file, address) else {
            continue;
        };
        let (current, evidence) = retired.successor.clone().unzip();
        let state = if address.is_remark {
            State::Harmless
        } else {
            State::Broken
        };
        let mut found = finding(rule, state, file, address)
            .stale_by(Freshness::stale_because(Why::Undeclared, None, current).stale())
            .with_detail(&retired.owner)
            .against(&retired.path)
            .citing(evidence);
        // An image or a token issuer depends on the old text, and only its own rule knows that.
        found.repaired_as = readers.get(&found.pin_id()).unwrap_or(&rule);
        sink.report(found);
    }
}
