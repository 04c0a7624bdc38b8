//! What `kdoctor repair` says before it begins, while it works, and when it ends.

use anstyle::AnsiColor;

use super::page::{BOLD, PLAIN, Page, printable};
use super::plan::{afterwards, list, steps};
use crate::repair::remote::FinishedParts;
use crate::repair::{
    Beginning, CheckedProcedure, Ending, HANDOFF, Leftover, NodePart, Procedure, RepairEvent,
    UndoSummary,
};

pub(crate) const UNDONE: &str = "\nThe repair is undone.\n";
pub(crate) const STOPPED_ON_NODES: &str = "the repair stopped part way. Run the same command again to finish it, or add --undo to go back";
const STILL_BROKEN: &str = "The steps are done, but a new scan still finds this broken:";

pub(crate) fn checked(checked: &CheckedProcedure) -> String {
    let mut page = Page::default();
    match checked.start {
        Beginning::Afresh => steps(&mut page, &checked.procedure, 0),
        Beginning::Resumed(_) => {
            page.paragraph(
                "",
                "An earlier run of this repair stopped part way. This one finishes it.",
            );
            steps(&mut page, &checked.procedure, 0);
        }
        Beginning::AlreadyDone => page.paragraph(
            "",
            "This node has done this part already, so nothing is changed.",
        ),
    }
    page.into_text()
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
        RepairEvent::Step {
            number,
            total,
            title,
        } => {
            page.styled_line("");
            page.line(&[(BOLD, &format!("[{number}/{total}] {title}"))]);
        }
        RepairEvent::Did(text) => page.line(&[(PLAIN, "    "), (PLAIN, text)]),
        RepairEvent::Caution(text) => page.line(&[
            (AnsiColor::Yellow.on_default(), "    note: "),
            (PLAIN, text),
        ]),
    }
    page.into_text()
}

pub(crate) fn ending(procedure: &Procedure, ending: &Ending) -> String {
    let (name, position) = (&procedure.info.name, &procedure.position);
    let mut page = Page::default();
    page.styled_line("");
    list(&mut page, STILL_BROKEN, &ending.broken);
    page.gap();
    match &position.next {
        Some(next) if position.hands_off => page.paragraph(
            "",
            &format!("{name}'s part is over, and the cluster is not back yet. Copy {HANDOFF}/ to {next}, and go on there."),
        ),
        Some(next) => page.paragraph("", &format!("{name}'s part is over. Go on with {next}.")),
        None if ending.broken.is_empty() && ending.is_confirmed => page.line(&[(BOLD, &format!("Done on {name}."))]),
        None if ending.broken.is_empty() => {
            page.paragraph("", &format!("{name} is repaired, but not confirmed. Check from a control plane that it becomes Ready."));
        }
        None => {}
    }
    page.paragraph(
        "",
        &format!(
            "The last backups, which hold keys, are in {}. `kdoctor repair --undo` goes back.",
            ending.backups.join(", ")
        ),
    );
    afterwards(&mut page, std::slice::from_ref(procedure));
    page.into_text()
}

pub(crate) fn heading(text: &str) -> String {
    let mut page = Page::default();
    page.styled_line("");
    page.line(&[(BOLD, text)]);
    page.into_text()
}

pub(crate) fn resumed(parts: &[NodePart]) -> String {
    let order: Vec<&str> = parts.iter().map(NodePart::node_name).collect();
    let mut page = Page::default();
    page.paragraph(
        "",
        &format!(
            "An earlier run stopped part way through its parts on {}. This one finishes them.",
            order.join(", ")
        ),
    );
    page.into_text()
}

/// `has_steps_by_hand` says that the plan was more than these procedures.
pub(crate) fn ending_on_nodes(taken: &FinishedParts, broken: &[Leftover]) -> String {
    let procedures = &taken.procedures;
    let mut page = Page::default();
    page.styled_line("");
    list(&mut page, STILL_BROKEN, broken);
    page.gap();
    if taken.leaves_steps_by_hand() {
        page.paragraph(
            "",
            "kdoctor's part is over. The other steps of the plan are yours.",
        );
    } else if !taken.unconfirmed.is_empty() {
        page.paragraph(
            "",
            &format!(
                "Repaired, but not confirmed: {}. Check from a control plane that the API answers and each node becomes Ready.",
                taken.unconfirmed.join(", ")
            ),
        );
    } else if broken.is_empty() {
        page.line(&[(BOLD, "Done. A new scan of every node is clean.")]);
    }
    if let Some(procedure) = procedures.first() {
        page.paragraph(
            "",
            &format!(
                "Each repaired node has its backup, which holds keys, in {}. --undo goes back.",
                procedure.backup()
            ),
        );
    }
    afterwards(&mut page, procedures);
    page.into_text()
}

pub(crate) fn stopped(procedure: &Procedure) -> String {
    format!(
        "the repair stopped part way. Run the same command again to finish it, or add --undo to go back. The backup is in {}",
        procedure.backup()
    )
}

pub(crate) fn reversal(reversal: &UndoSummary) -> String {
    let mut page = Page::default();
    let data = if reversal.returns_to_older_data {
        "etcd gets back the data that it had before the repair, and what was written since is only kept beside it. \
         After a restore, undo on every member."
    } else {
        "etcd's data stays, with every write since."
    };
    page.paragraph(
        "",
        &format!(
            "This takes back the repair in {}: its files, and its changes to etcd's member list and to objects. {data}",
            reversal.backup
        ),
    );
    page.into_text()
}
