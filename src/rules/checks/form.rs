//! Values that should name a host and do not, as a slip with `sed` leaves them, and names where only an address works.

use crate::address::hosts_in;
use crate::cluster::NodeId;
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

pub(super) fn hosts<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    // In a repository such a value may be a placeholder, and a hidden manifest does not run.
    let Some(machine) = node.machine.as_ref().filter(|machine| !machine.is_loose) else {
        return;
    };
    rule.each(&node.contents, &mut |value| {
        let text = value.scalar.text.trim();
        // A program's settings may hold variables. Nothing expands those in a kubeconfig.
        let has_variable = value.document.is_none() && text.contains(['$', '%', '{']);
        if has_variable
            || machine.is_shadowed(value.source)
            || text.is_empty() && value.document.is_none()
        {
            return;
        }
        let finding = |place| {
            Finding::new(
                rule,
                rule.if_stale.unwrap_or(State::Broken),
                Some(id),
                place,
            )
        };
        let is_malformed =
            |item: &str| !item.trim().starts_with("unix") && hosts_in(item).is_empty();
        if text.trim_end_matches(',').split(',').any(is_malformed) {
            return sink.report(finding(value.place()).in_case("malformed"));
        }
        let mut names = value
            .hosts()
            .into_iter()
            .filter(|(mention, _)| mention.host.ip().is_none() && !mention.host.is_loopback());
        if let Some((name, place)) = names.next().filter(|_| rule.names == Some(false)) {
            sink.report(finding(place).about(name.host));
        }
    });
}
