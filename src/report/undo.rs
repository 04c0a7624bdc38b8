//! What `--undo` and `--abandon` say before they begin, and when they end.

use super::page::Page;
use super::repair::Command;
use crate::coordinator::Reversal;
use crate::repair::Repair;

fn paragraphs<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let mut page = Page::default();
    for text in texts {
        page.prose(text);
    }
    page.into_text()
}

/// Without `is_forced` the refusal names the hazards.
pub(crate) fn reversal(reversal: &Reversal, is_forced: bool) -> String {
    let data = if reversal.returns_to_older_data {
        "etcd gets back the data that it had before the repair, and what was written since is only kept beside it. \
         After a restore, undo on every member."
    } else {
        "etcd's data stays, with every write since."
    };
    let summary = format!(
        "This takes back {}: its files, and its changes to etcd's member list and to objects. {data}",
        reversal.repair.title()
    );
    let hazards: &[String] = if is_forced { &reversal.hazards } else { &[] };
    paragraphs([&summary].into_iter().chain(hazards))
}

pub(crate) fn undone(reversal: &Reversal) -> String {
    let mut page = Page::default();
    page.styled_line("");
    page.bold_line("The repair is undone.");
    if let Some(obstacle) = &reversal.obstacle {
        page.prose(&format!(
            "Whether the cluster serves was not checked, since {obstacle}."
        ));
    }
    page.into_text()
}

pub(crate) fn not_serving(repair: &str) -> String {
    format!(
        "the repair is undone, but the cluster was not seen to serve. `kdoctor scan` says why, and {repair} plans anew"
    )
}

pub(crate) fn stopped(command: Command) -> String {
    format!(
        "the undo stopped part way. Finish it with {}, or close it with {} and plan anew",
        command(" --undo"),
        command(" --abandon")
    )
}

pub(crate) fn abandoning(repair: &Repair) -> String {
    paragraphs([&format!(
        "This closes {}, which is not finished. What it has changed stays, and so does its backup. A kubelet that it \
         stopped is started.",
        repair.title()
    )])
}

pub(crate) fn abandoned(repair: &Repair, command: Command) -> String {
    paragraphs([&format!(
        "The repair is closed. {} plans anew from what is there now, and {} still takes it back.",
        command(&repair.flags()),
        command(" --undo")
    )])
}
