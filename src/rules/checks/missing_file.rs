//! Files that a program's settings name, and that the node is proven to lack.

use foldhash::HashSet;

use crate::cluster::{Node, NodeId};
use crate::contents::Presence;
use crate::input::Place;
use crate::rules::check::{Check, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

pub(in crate::rules) const CHECK: Check = Check {
    about: "Broken when a setting names a file that the node is proven to lack. A layout must list the setting under \
            its program's `reads`.",
    matches: Some("The settings that name the files."),
    other: Some("The setting."),
    ..Check::new("missing-file", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    let node = sink.cluster.node(id);
    let absent = absent_files(node);
    if absent.is_empty() {
        return;
    }
    let mut selected = HashSet::default();
    rule.selectors.each(&node.contents, &mut |value| {
        selected.insert(value.place().identity());
    });
    for (file, named_at) in absent {
        if selected.contains(&named_at.identity()) {
            let finding = Finding::new(rule, State::Broken, Some(id), file.clone());
            sink.report(finding.against(&named_at.field).citing([named_at]));
        }
    }
}

/// Each absent file, with the setting that names it.
fn absent_files(node: &Node) -> Vec<(&Place, Place)> {
    let mut absent = Vec::new();
    let Some(machine) = &node.machine else {
        return absent;
    };
    for file in &node.contents.certificates {
        if let (Presence::Absent, Some(named_at)) = (file.presence, &file.named_at) {
            absent.push((&file.place, named_at.clone()));
        }
    }
    for (file, setting) in &machine.absent {
        if let Some(setting) = setting {
            absent.push((file, setting.place()));
        }
    }
    absent
}
