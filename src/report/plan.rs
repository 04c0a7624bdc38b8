//! A plan as text: what happened, then each node's steps with their reasons and commands.
//!
//! Commands are indented by eight spaces and carry no prompt or colour, so that they can be pasted.

use std::path::Path;

use super::page::{BOLD, PLAIN, Page, count, printable};
use crate::plan::Plan;

#[derive(Clone, Copy)]
pub(crate) enum Scripts<'a> {
    Written(&'a Path),
    /// With the arguments that would make this plan again.
    Offered(&'a str),
}

pub(crate) fn repair(plan: &Plan, scripts: Scripts) -> String {
    let mut page = Page::default();
    if plan.stages.is_empty() && plan.leftovers.is_empty() {
        page.line(&[(BOLD, &format!("Nothing to repair in {}.", plan.cluster))]);
        plan.notes.iter().for_each(|note| page.paragraph("", note));
        page.paragraph("", "To plan a change of address, add --move OLD=NEW.");
        return page.0;
    }
    page.line(&[(BOLD, &format!("Repair plan for {}", plan.cluster))]);
    page.gap();
    plan.changes
        .iter()
        .for_each(|change| page.paragraph("  ", change));
    let names = if matches!(scripts, Scripts::Written(_)) {
        plan.script_names()
    } else {
        Vec::new()
    };
    notes_and_stages(&mut page, plan, &names);

    if !plan.leftovers.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Left for you, as no step repairs it:")]);
    }
    for leftover in &plan.leftovers {
        page.gap();
        page.line(&[(PLAIN, "  "), (BOLD, &leftover.place)]);
        page.paragraph("    ", &format!("{} {}", leftover.problem, leftover.fix));
    }
    if !plan.stages.is_empty() {
        page.gap();
        page.paragraph("", &closing(plan, scripts));
    }
    page.0
}

fn closing(plan: &Plan, scripts: Scripts) -> String {
    match (&plan.unproven, scripts) {
        (Some(reason), _) => {
            format!("There is no script for this: {reason}. Check each step before you run it.")
        }
        (None, Scripts::Written(folder)) => format!(
            "Wrote {} to {}. Run them in name order, each to its end, as root on the node that it names.",
            count(plan.stages.len(), "script"),
            folder.display()
        ),
        (None, Scripts::Offered(arguments)) => format!(
            "`kdoctor plan{arguments} --scripts DIR` writes these steps as scripts that check first, can run again \
             and can be undone."
        ),
    }
}

pub(crate) fn prevention(plan: &Plan) -> String {
    let mut page = Page::default();
    page.line(&[(
        BOLD,
        &format!("How {} can stop depending on addresses", plan.cluster),
    )]);
    notes_and_stages(&mut page, plan, &[]);
    page.0
}

fn notes_and_stages(page: &mut Page, plan: &Plan, scripts: &[String]) {
    for note in &plan.notes {
        page.gap();
        page.paragraph("  ", note);
    }
    let mut number = 0;
    for (index, stage) in plan.stages.iter().enumerate() {
        let script = scripts
            .get(index)
            .map(|name| format!(" ({name})"))
            .unwrap_or_default();
        page.gap();
        page.line(&[(BOLD, &format!("On {}{script}, as root:", stage.node))]);
        for step in &stage.steps {
            number += 1;
            page.gap();
            page.line(&[(BOLD, &format!("{number:3}. {}", step.title))]);
            page.paragraph("     ", &step.reason);
            // A page cuts a long line short, and half a command is worse than a long one.
            for line in plan
                .commands(step)
                .iter()
                .flat_map(|command| command.lines())
            {
                page.0.extend(["        ", &printable(line), "\n"]);
            }
        }
    }
}
