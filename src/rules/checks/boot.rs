//! A boot script that deletes the API server's certificate, and cannot issue a sound one in its place.

use crate::address::Host;
use crate::cluster::NodeId;
use crate::layout::Presence;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, MissingInput, Rule, State};

/// The rule's matches select the names that the script's file gives the new certificate.
pub(super) fn reissue<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let (cluster, node) = (sink.cluster, sink.cluster.node(id));
    let Some(repair) = node
        .machine
        .as_ref()
        .and_then(|machine| machine.boot_repair.as_ref())
    else {
        return;
    };
    if repair.is_assumed {
        sink.need(rule, MissingInput::BootScript);
    }
    let Some(certificate) = repair.reissues.as_ref().filter(|_| node.is_control_plane) else {
        return;
    };
    let state = if node.will_repair_at_boot() && !repair.is_assumed {
        State::Broken
    } else {
        State::Fragile
    };
    let finding = Finding::new(rule, state, Some(id), repair.needs.clone()).against(certificate);
    if repair.has_needed != Presence::Present {
        if repair.has_needed == Presence::Absent {
            sink.report(finding);
        }
        return;
    }
    let mut kept = vec![Host::name(&node.name)];
    rule.each(&node.contents, &mut |value| {
        if value.source.local == repair.needs.source.local {
            kept.extend(value.hosts().into_iter().map(|(mention, _)| mention.host));
        }
    });
    let is_kept = |host: &Host| match host {
        Host::Ip(ip) if !ip.is_loopback() => true,
        _ => {
            kept.iter().any(|name| name.is_san_for(host))
                || host.to_string().starts_with("kubernetes")
        }
    };
    let dials = cluster.api.dials.iter().take(256).filter(|dial| {
        dial.node_id.is_none_or(|node_id| node_id == id) && dial.client != "kubectl"
    });
    if let Some((dial, host)) = dials
        .filter_map(|dial| Some((dial, dial.expects.as_ref()?)))
        .find(|(_, host)| !is_kept(host))
    {
        sink.report(
            finding
                .about(host.clone())
                .in_case("lacks")
                .citing([dial.place.clone()]),
        );
    }
}
