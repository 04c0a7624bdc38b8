//! What `kdoctor repair` says before it begins, while it works, and when it ends.

use anstyle::AnsiColor;

use super::page::{PLAIN, Page, printable};
use super::plan::{self, afterwards, list, steps};
use crate::coordinator::{Finished, Prepared, Reach, Stopped};
use crate::repair::{Beginning, HANDOFF, NodePart, Repair, RepairEvent};

/// Gives the command that reaches the same nodes, with some flags.
pub(crate) type Command<'a> = &'a dyn Fn(&str) -> String;

/// With `--node` that is the whole plan. On one node it is that node's steps, as its own scan has them.
pub(crate) fn prepared(prepared: &Prepared, reach: &Reach) -> String {
    let (procedure, beginning) = &prepared.first;
    let (mut text, mut page) = (String::new(), Page::default());
    match (&prepared.plan, reach) {
        (Some(plan), Reach::Nodes(_)) => return plan::whole(plan),
        (Some(plan), _) => text = plan::overview(plan) + &plan::by_hand(plan),
        (None, _) if *beginning == Beginning::AlreadyDone => {
            return "This node has done its part already, so nothing is changed.\n".to_owned();
        }
        (None, _) => {
            let order: Vec<&str> = prepared.due.iter().map(NodePart::node_name).collect();
            page.prose(&format!(
                "An earlier run began {}. This one goes on with it, on {}.",
                prepared.repair.title(),
                order.join(", ")
            ));
        }
    }
    steps(&mut page, procedure, 0);
    // Several of a node's parts may follow each other.
    for later in prepared.plan.iter().flat_map(|plan| &plan.procedures) {
        if prepared.due[1..]
            .iter()
            .any(|part| part.position.number == later.position.number)
        {
            steps(&mut page, later, 0);
        }
    }
    text + &page.into_text()
}

pub(crate) fn question_for(prepared: &Prepared) -> String {
    match &prepared.due[..] {
        [first, rest @ ..]
            if rest
                .iter()
                .all(|part| part.node_name() == first.node_name()) =>
        {
            format!("Repair {}?", first.node_name())
        }
        _ => "Repair these nodes?".to_owned(),
    }
}

pub(crate) fn question(text: &str) -> String {
    format!(
        "\nEvery check has passed, and nothing has changed yet. {} [y/N] ",
        printable(text)
    )
}

pub(crate) fn progress(progress: &RepairEvent) -> String {
    let mut page = Page::default();
    match progress {
        RepairEvent::Heading(text) => {
            page.styled_line("");
            page.bold_line(text);
        }
        RepairEvent::Step {
            number,
            total,
            title,
        } => {
            page.styled_line("");
            page.bold_line(&format!("[{number}/{total}] {title}"));
        }
        RepairEvent::Did(text) => page.line(&[(PLAIN, "    "), (PLAIN, text)]),
        RepairEvent::Caution(text) => page.line(&[
            (AnsiColor::Yellow.on_default(), "    note: "),
            (PLAIN, text),
        ]),
    }
    page.into_text()
}

pub(crate) fn ending(
    repair: &Repair,
    finished: &Finished,
    reach: &Reach,
    command: Command,
) -> String {
    let mut page = Page::default();
    page.styled_line("");
    list(
        &mut page,
        "These objects were not patched:",
        &finished.unpatched,
    );
    list(
        &mut page,
        "The steps are done, but a new scan still finds this broken:",
        &finished.broken,
    );
    page.gap();
    let Some(last) = finished.procedures.last() else {
        return page.into_text();
    };
    let name = &last.info.name;
    match &last.position.next {
        Some(next) if last.position.hands_off => page.prose(&format!(
            "{name}'s part is over, and the cluster is not back yet. Copy {HANDOFF}/ to {next}, and go on there. In a restore it holds \
             every Secret, so remove it from each node when the cluster is back."
        )),
        Some(next) => page.prose(&format!("{name}'s part is over. Go on with {next}.")),
        None => {
            verdict(&mut page, repair, finished, reach, command);
            reminders(&mut page, repair, finished);
        }
    }
    let backups = match reach {
        Reach::Nodes(_) => format!(
            "Each repaired node has its backup, which holds keys, in {}.",
            last.backup()
        ),
        _ => format!(
            "The last backups, which hold keys, are in {}.",
            finished.backups.join(", ")
        ),
    };
    page.prose(&format!(
        "{backups} The same command with --undo goes back."
    ));
    afterwards(&mut page, &finished.procedures);
    page.into_text()
}

fn verdict(page: &mut Page, repair: &Repair, finished: &Finished, reach: &Reach, command: Command) {
    if !finished.unpatched.is_empty() {
        let (again, abandon) = (command(&repair.flags()), command(" --abandon"));
        page.prose(&format!("All other steps are done. {again} tries those objects again, and {abandon} leaves them to you."));
    } else if finished.leaves_steps_by_hand() {
        page.prose("kdoctor's part is over. The other steps of the plan are yours.");
    } else if !finished.down.is_empty() {
        let doubts = finished.down.join("; ");
        page.prose(&format!(
            "The steps are done, but {doubts}. `kdoctor scan --live` tests the links again."
        ));
    } else if !finished.unconfirmed.is_empty() {
        page.prose(&format!(
            "Repaired, but not confirmed: {}. Check from a control plane that the API answers and each node becomes Ready.",
            finished.unconfirmed.join(", ")
        ));
    } else if finished.broken.is_empty() {
        let done = match (reach, finished.procedures.last()) {
            (Reach::Nodes(_), _) if finished.unreached.is_empty() => {
                "Done. A new scan of every node is clean.".to_owned()
            }
            (Reach::Nodes(_), _) | (_, None) => {
                "Done. A new scan of the nodes that were reached is clean.".to_owned()
            }
            (_, Some(last)) => format!("Done on {}.", last.info.name),
        };
        page.bold_line(&done);
    }
}

/// What a repair cannot see: the other nodes, and the kubeconfigs on other machines.
fn reminders(page: &mut Page, repair: &Repair, finished: &Finished) {
    let moves: String = repair
        .lasting_moves()
        .iter()
        .map(|change| format!(" --move {change}"))
        .collect();
    if repair
        .request
        .as_ref()
        .is_some_and(|request| request.recover.is_some())
    {
        page.prose(&format!(
            "The workers' Nodes are as the snapshot has them. On each worker that still runs, run `kdoctor repair{moves}`, and \
             delete the Node of each that is gone. A new worker joins by the command that `kubeadm token create \
             --print-join-command` prints here. A control plane adds --control-plane to that, and --certificate-key with \
             the key from `kubeadm init phase upload-certs --upload-certs`."
        ));
    }
    if !finished.unreached.is_empty() {
        let cure = if moves.is_empty() {
            String::new()
        } else {
            format!(" They may still hold an old address: run `kdoctor repair{moves}` on each.")
        };
        page.prose(&format!(
            "Not reached, and so not checked: {}.{cure}",
            finished.unreached.join(", ")
        ));
    }
    if let Some(endpoint) = &repair.new_endpoint {
        page.prose(&format!(
            "Each kubeconfig on another machine, such as your own or a pipeline's, needs {endpoint} in its `server` now."
        ));
    }
}

/// Why it stopped, the state of each node that has more to do, and the ways on. A line each.
pub(crate) fn stopped(stopped: &Stopped, flags: &str, command: Command) -> Vec<String> {
    let mut lines = vec![stopped.reason.clone()];
    for (name, last) in &stopped.nodes {
        let Some(last) = last else {
            lines.push(format!(
                "{name} cannot be asked. If its part had begun, it finishes that by itself"
            ));
            continue;
        };
        let step = match &last.next_step {
            Some(title) => format!("{name} stopped at the step \"{title}\""),
            None => format!("{name} has not begun its next part"),
        };
        let kubelet = if last.has_left_kubelet_stopped {
            ", and its kubelet is stopped"
        } else {
            ""
        };
        lines.push(format!("{step}{kubelet}"));
    }
    lines.push(if stopped.nodes.is_empty() {
        format!("the steps are done, but the cluster could not be confirmed. `kdoctor scan` says what is left, and {} takes the repair back", command(" --undo"))
    } else {
        format!(
            "the repair stopped part way. Finish it with {}, take it back with {}, or close it with {}",
            command(flags), command(" --undo"), command(" --abandon")
        )
    });
    lines
}
