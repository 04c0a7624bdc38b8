//! What `kdoctor repair` says before it begins, while it works, and when it ends.

use anstyle::AnsiColor;

use super::page::{BOLD, PLAIN, Page, printable};
use super::plan::{list, steps};
use crate::repair::{Beginning, Ending, HANDOFF, Job, RepairEvent, Reversal, Stage};

pub(crate) fn job(job: &Job) -> String {
    let mut page = Page::default();
    match job.start {
        Beginning::Afresh => steps(&mut page, &job.stage, "", 0),
        Beginning::Resumed(_) => {
            page.paragraph(
                "",
                "An earlier run of this repair stopped part way. This one finishes it.",
            );
            steps(&mut page, &job.stage, "", 0);
        }
        Beginning::AlreadyDone => page.paragraph(
            "",
            "This node has had this turn already, so nothing is changed.",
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

pub(crate) fn ending(stage: &Stage, ending: &Ending) -> String {
    let (name, position) = (&stage.site.name, &stage.position);
    let mut page = Page::default();
    page.styled_line("");
    list(
        &mut page,
        "The steps are done, but a new scan still finds this broken:",
        &ending.broken,
    );
    page.gap();
    match &position.next {
        Some(next) if position.hands_off => page.paragraph(
            "",
            &format!("{name}'s turn is over, and the cluster is not back yet. Copy {HANDOFF}/ to {next}, and go on there."),
        ),
        Some(next) => page.paragraph("", &format!("{name}'s turn is over. Go on with {next}.")),
        None if ending.broken.is_empty() && ending.is_confirmed => page.line(&[(BOLD, &format!("Done on {name}."))]),
        None if ending.broken.is_empty() => {
            page.paragraph("", &format!("{name} is repaired, but not confirmed. Check from a control plane that it becomes Ready."));
        }
        None => {}
    }
    page.paragraph(
        "",
        &format!(
            "The last backups, which hold keys, are in {}. `kdoctor repair --undo`, or a script's --undo, goes back.",
            ending.backups.join(", ")
        ),
    );
    page.into_text()
}

pub(crate) fn stopped(stage: &Stage) -> String {
    format!(
        "the repair stopped part way. Run the same command again to finish it, or add --undo to go back. The backup is in {}",
        stage.backup()
    )
}

pub(crate) fn reversal(reversal: &Reversal) -> String {
    let mut page = Page::default();
    let data = if reversal.returns_to_older_data() {
        "etcd gets back the data that it had before the repair, and what was written since is only kept beside it. \
         After a restore, undo on every member."
    } else {
        "etcd's data stays, with every write since."
    };
    page.paragraph(
        "",
        &format!(
            "This takes back the repair in {}: its files, and its changes to etcd's member list and the ConfigMaps. {data}",
            reversal.backup()
        ),
    );
    page.into_text()
}
