//! A control plane's files on a machine that they were not made for, as after a restore by hand.

use crate::cluster::NodeId;
use crate::contents::ProgramName;
use crate::rules::check::{Check, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A control plane whose member and certificate have another machine's name, with no sign of a kubelet that is \
            set up. That is broken where the node was listed in full, and otherwise a warning.",
    other: Some("That machine."),
    ..Check::new("copied-node", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let name = node
        .contents
        .program(ProgramName::Etcd)
        .and_then(|etcd| etcd.get("name"));
    if let Some((original, name)) = node.copied_from().zip(name) {
        let is_listed = node
            .machine
            .as_ref()
            .is_some_and(|machine| machine.info.listed == ["/"]);
        let state = State::broken_if(is_listed);
        sink.report(Finding::new(rule, state, Some(id), name.place()).against(original));
    }
}
