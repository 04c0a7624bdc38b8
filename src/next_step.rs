//! The one command to run after a scan, with the flags that the user gave the scan.

use crate::audit::{Audit, Judged};
use crate::fix;
use crate::links::LinkState;
use crate::repair::{Plan, Request, stranded_endpoint, survey};
use crate::rules::Level;

/// How the scan was called.
#[derive(Default)]
pub(crate) struct Invocation {
    /// The arguments that make `plan` and `repair` read the same input, each after a space.
    pub(crate) arguments: String,
    /// It read the machines themselves, and no copy, so `repair` can reach them in the same way.
    pub(crate) is_live: bool,
    /// It read the machine that it runs on, which takes root.
    pub(crate) needs_root: bool,
}

impl Invocation {
    /// Another of kdoctor's commands on the same input, in backticks.
    pub(crate) fn command(&self, name: &str) -> String {
        let sudo = if self.needs_root { "sudo " } else { "" };
        format!("`{sudo}kdoctor {name}{}`", self.arguments)
    }
}

/// The one most useful thing to do now. `None` if there is nothing to do.
pub(crate) fn next_step(audit: &Audit, invocation: &Invocation) -> Option<String> {
    if fix::has_edits(audit) {
        let edits = format!("{} edits the files.", invocation.command("fix"));
        return Some(match fix::doubts(audit).next() {
            Some((cluster, doubt)) => {
                format!("{edits} Before you apply them: {}", doubt.message(cluster))
            }
            None => edits,
        });
    }
    // Half way through a repair the files no longer tell the whole story, and its journal does.
    if let Some((cluster, mark)) = audit
        .findings()
        .find(|(_, finding)| finding.rule.id == "repair-unfinished")
    {
        let command = if invocation.is_live {
            invocation.command("repair")
        } else {
            "`sudo kdoctor repair` there".to_owned()
        };
        return Some(format!("{} {command} finishes it.", mark.message(cluster)));
    }
    // `plan` and `repair` both refuse an input that was not read whole.
    if audit.has_failed() {
        return Some("see to what was not read, and scan again.".into());
    }
    if audit.is_of_change {
        let new = audit
            .findings()
            .filter(|(_, finding)| finding.level != Level::Note && !audit.is_inherited(finding));
        let (_, gravest) = new.min_by_key(|(_, finding)| finding.level)?;
        return Some(format!("`kdoctor explain {}` says more.", gravest.rule.id));
    }
    // A plan works on a node's files, so it is not offered for an export alone.
    let mut nodes = audit
        .clusters
        .iter()
        .flat_map(|judged| &judged.cluster.nodes);
    let can_plan = nodes.any(|node| node.machine.is_some());

    if can_plan && audit.findings().any(|(_, finding)| finding.is_broken()) {
        if let Some(old) = audit.clusters.iter().find_map(stranded_endpoint) {
            let verb = if invocation.is_live { "repair" } else { "plan" };
            return Some(format!(
                "choose a free address on the nodes' network for the virtual IP, and give it as NEW to {}.",
                invocation.command(&format!("{verb} --move {old}=NEW"))
            ));
        }
        if invocation.is_live && matches!(&audit.clusters[..], [only] if can_repair(only)) {
            return Some(format!(
                "{} shows the repair, and asks before it starts.",
                invocation.command("repair")
            ));
        }
        return Some(format!(
            "{} prints the repair, step by step.",
            invocation.command("plan")
        ));
    }
    if can_plan && audit.clusters.iter().any(has_links_to_test) {
        let command = if invocation.is_live {
            invocation.command("scan --live")
        } else {
            "`sudo kdoctor scan --live` on the nodes".to_owned()
        };
        return Some(format!(
            "{command} tests the links that the files cannot prove."
        ));
    }
    let depends_on_addresses = audit
        .findings()
        .any(|(_, finding)| finding.is_live_pin() && finding.level != Level::Note);
    if can_plan && depends_on_addresses && !fix::is_of_repository(audit) {
        return Some(format!(
            "{} prints how to stop depending on addresses.",
            invocation.command("plan --prevent")
        ));
    }
    let (_, gravest) = audit.findings().min_by_key(|(_, finding)| finding.level)?;
    Some(format!("`kdoctor explain {}` says more.", gravest.rule.id))
}

fn has_links_to_test(judged: &Judged) -> bool {
    let is_untested = |id| {
        judged
            .cluster
            .node(id)
            .machine
            .as_ref()
            .is_some_and(|machine| !machine.is_loose && machine.info.live.is_none())
    };
    let mut links = judged.links.all.iter();
    links.any(|link| {
        !link.when.is_empty()
            && link.state() == LinkState::Unknown
            && link.from.is_some_and(is_untested)
    })
}

/// Whether `repair` has steps that it would run. The planner is asked, so that the two cannot disagree.
fn can_repair(judged: &Judged) -> bool {
    let mut formers = judged
        .cluster
        .nodes
        .iter()
        .flat_map(|node| node.formers.values());
    // A move that `--move` only supposes cannot be repaired before it has happened.
    if formers.any(|former| former.is_planned) {
        return false;
    }
    // A plan that fails has a question for the operator, which `kdoctor plan` then asks.
    let plan = Plan::repair(&survey(judged, &Request::default()), None);
    plan.is_ok_and(|plan| plan.unproven.is_none() && !plan.procedures.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::{self, Config, Options};
    use crate::rules::{Catalogue, Examples};

    #[test]
    fn repair_is_offered_only_where_it_would_run() {
        let catalogue = Catalogue::load(&[], Examples::Skipped).unwrap();
        let invocation = Invocation {
            arguments: " --no-etcd".into(),
            is_live: true,
            needs_root: true,
        };
        for (sample, change, command) in [
            ("kubeadm/stock-moved", None, "repair"),
            ("kubeadm/stock", None, "plan --prevent"),
            ("kubeadm/stock", Some("192.168.64.2=192.168.64.9"), "plan"),
            ("distributions/k3s-moved", None, "repair"),
        ] {
            let options = Options {
                paths: vec![format!("{}/testdata/{sample}", env!("CARGO_MANIFEST_DIR")).into()],
                moves: Vec::from_iter(change.map(|change| change.parse().unwrap())),
                ..Options::default()
            };
            let audit = audit::run(&options, &catalogue, &Config::default()).unwrap();
            let step = next_step(&audit, &invocation).unwrap();
            let expected = format!("`sudo kdoctor {command} --no-etcd`");
            assert!(step.starts_with(&expected), "{sample}: {step}");
        }
    }
}
