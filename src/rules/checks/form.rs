//! Values that should name a host and do not, as a slip with `sed` leaves them, and names where only an address works.

use super::{Check, RuleKey, Run};
use crate::address::hosts_in;
use crate::cluster::NodeId;
use crate::layout::Selected;
use crate::rules::selectors::hosts_of;
use crate::rules::sink::FindingSink;
use crate::rules::{Case, Finding, Rule};

pub(super) const CHECK: Check = Check {
    about: "Broken when a value on a node is no host or URL, or with `names = false`, when it is a name.",
    matches: Some("The values, each a host, a URL or a list of them."),
    reads: &[RuleKey::IfStale],
    cases: &[(
        Case::Malformed,
        "The value is neither an address nor a name.",
    )],
    ..Check::new("host-form", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let Some(machine) = &node.machine else { return };
    // In a repository, such a value may be a placeholder.
    if machine.is_loose {
        return;
    }
    rule.selectors.each(&node.contents, &mut |value| {
        if is_filled_in_later(&value) || machine.is_shadowed(value.source) {
            return;
        }
        let finding = |place| Finding::new(rule, rule.state_if_stale(), Some(id), place);
        if is_malformed(&value.scalar.text) {
            sink.report(finding(value.place()).in_case(Case::Malformed));
        } else if rule.names == Some(false)
            && let Some((name, place)) =
                hosts_of(&value).find(|(host, _)| host.ip().is_none() && !host.is_loopback())
        {
            sink.report(finding(place).about(name));
        }
    });
}

/// A program's setting may hold a variable, or be empty for its default. Nothing expands those in a kubeconfig.
fn is_filled_in_later(value: &Selected) -> bool {
    let text = value.scalar.text.trim();
    let is_setting = value.document.is_none();
    is_setting && (text.is_empty() || text.contains(['$', '%', '{']))
}

fn is_malformed(list: &str) -> bool {
    list.trim().trim_end_matches(',').split(',').any(|item| {
        let is_socket = item.trim().starts_with("unix");
        !is_socket && hosts_in(item).is_empty()
    })
}
