//! A repair that is neither finished, undone nor closed.

use crate::cluster::NodeId;
use crate::rules::check::{Check, Run};
use crate::rules::sink::FindingSink;
use crate::rules::{Finding, Rule, State};

pub(in crate::rules) const CHECK: Check = Check {
    about: "A warning for a node on which a repair or an undo has stopped part way.",
    detail: Some("When the repair began."),
    ..Check::new("unfinished-repair", Run::OnEachNode(run))
};

fn run<'r>(sink: &mut FindingSink<'_, 'r>, rule: &'r Rule, id: NodeId) {
    if let Some((mark, place)) = sink.cluster.node(id).repair_mark()
        && let Some(date) = mark.began
    {
        sink.report(Finding::new(rule, State::Fragile, Some(id), place).with_detail(date));
    }
}
