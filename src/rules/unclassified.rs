//! The catch-all: notes each address that no rule has claimed, so that an unknown place never passes in silence.

use super::freshness::{Why, abandoned};
use super::pin::{Claims, Pin, PinId};
use super::sink::FindingSink;
use super::{Finding, Rule, State};
use crate::address::{Host, has_address};
use crate::cluster::NodeId;
use crate::contents::{Contents, Document, ProgramName, Selected};
use crate::layout::Layouts;
use crate::syntax::{TreePath, secrets};

pub(super) fn in_document<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    document: &Document,
    layouts: &Layouts,
    earlier: &[&Claims],
) {
    let cluster = sink.cluster;
    let is_stored = !document.source.has_text();
    if is_stored && document.uid().is_empty() {
        return;
    }
    for quiet in layouts
        .quiet
        .iter()
        .filter(|quiet| quiet.applies_to(document))
    {
        if quiet.paths.is_empty() {
            return;
        }
        quiet.each_in(document, &mut |value| {
            for (mention, place) in value.addresses() {
                sink.claim(&place, &mention.host);
            }
        });
    }
    document.select(&TreePath::default(), &mut |value| {
        if !may_hold_a_pin(&value) {
            return;
        }
        for (mention, place) in value.addresses() {
            let has_moved = mention
                .network()
                .is_some_and(|range| cluster.has_moved_whole(range));
            // etcd's data has no lines to point at, so an address there is worth a note only once it has moved.
            let is_worth_a_note = !is_stored
                || mention
                    .host
                    .ip()
                    .is_some_and(|ip| cluster.former(ip).is_some());
            if (!mention.is_range() || has_moved) && is_worth_a_note {
                note(sink, rule, Pin::new(mention.host, place, node_id), earlier);
            }
        }
    });
}

/// The checks judge the certificates that a cluster's programs serve. This notes the addresses in all others.
pub(super) fn in_certificates<'r>(
    sink: &mut FindingSink<'_, 'r>,
    rule: &'r Rule,
    node_id: Option<NodeId>,
    contents: &Contents,
    earlier: &[&Claims],
) {
    for file in &contents.certificates {
        let is_served = !file.program.is_empty() && file.program != ProgramName::Kubectl;
        if !is_served && let Some(certificate) = &file.certificate {
            for name in &certificate.names {
                note(
                    sink,
                    rule,
                    Pin::new(name.clone(), file.place.clone(), node_id),
                    earlier,
                );
            }
        }
    }
}

fn note<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, pin: Pin, earlier: &[&Claims]) {
    let cluster = sink.cluster;
    let Some(ip) = pin.host.ip() else { return };
    if cluster.is_unremarkable(ip) || sink.is_claimed(&PinId::new(&pin.place, Some(ip)), earlier) {
        return;
    }
    let stale = abandoned(cluster, ip).stale();
    // Nothing shows what reads it, but an object that names an address which has moved is suspect.
    let has_moved =
        stale.is_some_and(|stale| stale.why == Why::Former) && cluster.is_surely_former(ip);
    let is_in_an_object = pin.place.object.is_some() && pin.node_id.is_none();
    let state = if has_moved && is_in_an_object {
        State::Fragile
    } else {
        State::Unclassified
    };
    let finding = Finding::new(rule, state, pin.node_id, pin.place);
    sink.report(finding.about(Host::Ip(ip)).stale_by(stale));
}

fn may_hold_a_pin(value: &Selected) -> bool {
    let text = &value.scalar.text;
    if !has_address(text) {
        return false;
    }
    let key = after_last(value.field, &['.', '[']);
    key != "description" && !secrets::is_secret_name(key) && !is_version(key, text)
}

/// A version such as `1.2.3.4` looks like an address, and only its key tells the two apart.
fn is_version(key: &str, value: &str) -> bool {
    let key = after_last(key.trim_end_matches(['"', ']']), &['/']).to_lowercase();
    if key == "image" {
        // In `10.0.0.5:5000/shop:1.2.3.4` the registry really is an address.
        let has_registry_address = value
            .split_once('/')
            .is_some_and(|(registry, _)| has_address(registry));
        return !has_registry_address;
    }
    let endings = ["version", "tag", "chart", "release", "revision"];
    let is_url = value.contains("://");
    endings.iter().any(|ending| key.ends_with(ending)) && !is_url
}

fn after_last<'a>(text: &'a str, separators: &[char]) -> &'a str {
    text.rsplit_once(separators).map_or(text, |(_, rest)| rest)
}
