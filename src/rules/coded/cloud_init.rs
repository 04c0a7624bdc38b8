//! `cloud-init`: something that the cluster depends on, and that cloud-init writes again at boot.

use std::cell::LazyCell;

use foldhash::HashSet;

use super::hosts::{DialledNames, is_own_name};
use super::node_name::has_kubelet_flags;
use crate::address::Host;
use crate::cluster::{Node, NodeId};
use crate::contents::Kind;
use crate::input::Place;
use crate::rules::check::{Check, Run};
use crate::rules::finding::Finding;
use crate::rules::rule::Rule;
use crate::rules::sink::FindingSink;
use crate::rules::spec::State;
use crate::syntax::hosts;

const NAME: &str = "cloud-init";

/// The place of a setting, if cloud-init is on and the setting's last value is one of these.
fn setting_is(node: &Node, key: &str, values: &[&str]) -> Option<Place> {
    if node
        .contents
        .of_kind(Kind::CloudInitDisabled)
        .next()
        .is_some()
    {
        return None;
    }
    let files = node.contents.of_kind(Kind::CloudInit);
    let file = files
        .filter(|file| file.tree.get(key).scalar().is_some())
        .last()?;
    let value = file.tree.get(key);
    let is_one_of_them = values
        .iter()
        .any(|known| value.text().eq_ignore_ascii_case(known));
    is_one_of_them.then(|| file.place(value, key))
}

pub(in crate::rules) const HOSTS: Check = Check {
    variant: Some("hosts"),
    about: "A dialled name in `/etc/hosts` that cloud-init's template for that file lacks. Files cannot show whether \
            DNS knows the name too, so this is a warning.",
    ..Check::new(NAME, Run::OnCluster(hosts_file))
};

fn hosts_file<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule) {
    let cluster = sink.cluster;
    let dialled = LazyCell::new(|| DialledNames::of(cluster));
    for (id, node) in cluster.each_node() {
        let Some(setting) =
            setting_is(node, "manage_etc_hosts", &["true", "yes", "on", "template"])
        else {
            continue;
        };
        let in_template = names_in_template(node);
        for line in node.hosts_lines() {
            // The template has a variable for the node's own name.
            if let Some(name) = dialled.on_line(id, &line)
                && !is_own_name(node, &name)
                && !in_template.contains(&name)
            {
                let finding = Finding::new(rule, State::Fragile, Some(id), line.place());
                sink.report(finding.about(name).citing([setting.clone()]));
            }
        }
    }
}

fn names_in_template(node: &Node) -> HashSet<Host> {
    let templates = node.contents.of_kind(Kind::HostsTemplate);
    let words = templates
        .flat_map(|template| hosts::rows(&template.source.text))
        .flatten();
    words.filter_map(|word| Host::parse(&word.text)).collect()
}

pub(in crate::rules) const HOSTNAME: Check = Check {
    variant: Some("hostname"),
    about: "A kubelet that goes by a host name which cloud-init may set again. It does so only for a new instance or \
            new metadata, so this is a note.",
    ..Check::new(NAME, Run::OnEachNode(hostname))
};

fn hostname<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    if let Some(setting) = setting_is(node, "preserve_hostname", &["false", "no", "off"])
        && node.name_override.is_none()
        && has_kubelet_flags(node)
    {
        let finding = Finding::new(rule, State::Fragile, Some(id), setting);
        sink.report(finding.about(Host::name(&node.name)).only_a_note());
    }
}
