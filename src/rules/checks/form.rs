//! Values that should name a host and do not, as a slip with `sed` leaves them, and names where only an address works.

use crate::address::hosts_in;
use crate::cluster::{Node, NodeId};
use crate::contents::{Document, Kind, Selected};
use crate::rules::check::{Check, RuleKey, Run};
use crate::rules::selectors::hosts_of;
use crate::rules::sink::FindingSink;
use crate::rules::{Case, Finding, MissingInput, Rule, State};

pub(in crate::rules) const CHECK: Check = Check {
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
        if machine.is_shadowed(value.source) {
            return;
        }
        let finding = |place| Finding::new(rule, rule.state_if_stale(), Some(id), place);
        let text = value.scalar.text.trim();
        // A program's setting may be empty for its default, or hold a variable. Neither works in a kubeconfig.
        let is_setting = value.document.is_none();
        if is_setting && (text.is_empty() || may_be_expanded(&value, node)) {
            return;
        }
        if is_malformed(text) {
            sink.report(finding(value.place()).in_case(Case::Malformed));
            // A program that goes on without the value uses some address, and nothing says which.
            if rule.state_if_stale() != State::Broken {
                sink.lacks(rule, MissingInput::ValidAddress);
            }
        } else if rule.names == Some(false)
            && let Some((name, place)) =
                hosts_of(&value).find(|(host, _)| host.ip().is_none() && !host.is_loopback())
        {
            sink.report(finding(place).about(name));
        }
    });
}

/// Whether the value holds a variable that something fills in before the program sees it.
fn may_be_expanded(value: &Selected, node: &Node) -> bool {
    let text = &value.scalar.text;
    if !text.contains(['$', '%', '{']) {
        return false;
    }
    let mut documents = node.contents.documents.iter();
    let Some(file) = documents.find(|document| document.source.id == value.source.id) else {
        return true;
    };
    if file.kind == Kind::Pod {
        // The kubelet fills in `$(NAME)`, and only a shell fills in `$NAME`.
        return text.contains("$(") || runs_shell(file);
    }
    // A program reads its YAML as it is, and systemd expands nothing within an environment file.
    let is_literal = file.kind == Kind::Environment
        || file.kind == Kind::Settings
        || file.kind == Kind::KubeletConfiguration;
    !is_literal
}

fn runs_shell(pod: &Document) -> bool {
    let containers = pod.tree.at(&["spec", "containers"]).items();
    containers.iter().any(|container| {
        let executable = container.get("command").scalars().next();
        executable.is_some_and(|word| word.text.ends_with("sh"))
    })
}

fn is_malformed(list: &str) -> bool {
    list.trim().trim_end_matches(',').split(',').any(|item| {
        let is_socket = item.trim().starts_with("unix");
        !is_socket && (hosts_in(item).is_empty() || item.contains(['$', '{', '<']))
    })
}
