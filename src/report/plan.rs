//! A plan as text: what happened, then each node's steps with their reasons, diffs and commands.
//!
//! Commands alone are indented by eight spaces. They carry no prompt or colour, so that they can be pasted.

use anstyle::AnsiColor;

use super::page::{BOLD, PLAIN, Page, printable};
use crate::repair::{Detail, HANDOFF, Leftover, Plan, Procedure};

/// What the operator does after reading a plan.
#[derive(Clone, Copy)]
pub(crate) enum NextStep<'a> {
    /// With the arguments that would make this plan again.
    Repair(&'a str),
    /// The same, where those arguments name the nodes.
    RepairFromHere(&'a str),
}

pub(crate) fn repair(plan: &Plan, next_step: NextStep) -> String {
    if plan.procedures.is_empty() {
        return nothing_here(plan);
    }
    let mut page = with_steps(plan);
    page.gap();
    page.prose(&closing(plan, next_step));
    page.into_text()
}

/// Every node's steps, for a repair that is about to run them or must leave them to the operator.
pub(crate) fn whole(plan: &Plan) -> String {
    with_steps(plan).into_text()
}

/// The steps that kdoctor only prints.
pub(crate) fn by_hand(plan: &Plan) -> String {
    let mut page = Page::default();
    steps_by_hand(&mut page, plan, 0);
    page.into_text()
}

fn steps_by_hand(page: &mut Page, plan: &Plan, mut numbered: usize) {
    let (run, printed) = plan.run_and_printed();
    if !run.is_empty() && !printed.is_empty() {
        page.gap();
        page.bold_line(
            "kdoctor has not proven these steps on a real cluster, and leaves them to you:",
        );
    }
    for procedure in printed {
        steps(page, procedure, numbered);
        numbered += procedure.steps.len();
    }
}

fn with_steps(plan: &Plan) -> Page {
    let mut page = heading(plan);
    let mut numbered = 0;
    for procedure in plan.run_and_printed().0 {
        steps(&mut page, procedure, numbered);
        numbered += procedure.steps.len();
    }
    steps_by_hand(&mut page, plan, numbered);
    left_for_you(&mut page, &plan.leftovers);
    afterwards(&mut page, &plan.procedures);
    page
}

/// All of a plan but its steps, for `kdoctor repair`, which shows only those of its own node.
pub(crate) fn overview(plan: &Plan) -> String {
    let mut page = heading(plan);
    if plan.is_prevention && plan.procedures.is_empty() {
        page.gap();
        page.prose("There is nothing for kdoctor to change.");
    } else if plan
        .procedures
        .iter()
        .any(|other| other.info.name != plan.procedures[0].info.name)
    {
        page.gap();
        page.paragraph(
            "  ",
            &format!("The nodes do their parts in this order: {}.", order(plan)),
        );
    }
    left_for_you(&mut page, &plan.leftovers);
    page.gap();
    page.into_text()
}

pub(crate) fn nothing_here(plan: &Plan) -> String {
    if !plan.procedures.is_empty() {
        return format!(
            "This node needs no repair. These do, in this order: {}.\n",
            printable(&order(plan))
        );
    }
    if !plan.leftovers.is_empty() || plan.is_prevention {
        return overview(plan);
    }
    let mut page = Page::default();
    page.bold_line(&format!("Nothing to repair in {}.", plan.cluster));
    for note in &plan.notes {
        page.prose(note);
    }
    page.prose("To plan a change of address, add --move OLD=NEW.");
    page.into_text()
}

fn heading(plan: &Plan) -> Page {
    let mut page = Page::default();
    let title = if plan.is_prevention {
        format!("How {} can stop depending on addresses", plan.cluster)
    } else {
        format!("Repair plan for {}", plan.cluster)
    };
    page.bold_line(&title);
    page.gap();
    for change in &plan.changes {
        page.paragraph("  ", change);
    }
    for note in &plan.notes {
        page.gap();
        page.paragraph("  ", note);
    }
    page
}

fn order(plan: &Plan) -> String {
    let nodes: Vec<&str> = plan
        .procedures
        .iter()
        .map(|procedure| procedure.info.name.as_str())
        .collect();
    nodes.join(", ")
}

/// `numbered` steps have come before these.
pub(super) fn steps(page: &mut Page, procedure: &Procedure, numbered: usize) {
    page.gap();
    page.bold_line(&format!("On {}, as root:", procedure.info.name));
    for (number, step) in (numbered + 1..).zip(&procedure.steps) {
        page.gap();
        page.bold_line(&format!("{number:3}. {}", step.title));
        page.paragraph("     ", &step.reason);
        for detail in procedure.details(step) {
            match detail {
                Detail::Note(text) => page.paragraph("       ", &text),
                Detail::Removed(text) => {
                    page.line(&[(AnsiColor::Red.on_default(), &format!("       - {text}"))])
                }
                Detail::Added(text) => {
                    page.line(&[(AnsiColor::Green.on_default(), &format!("       + {text}"))])
                }
                // A page cuts a long line short, and half a command is worse than a long one.
                Detail::Command(command) => {
                    for line in command.lines() {
                        page.styled_line(&format!("        {}", printable(line)));
                    }
                }
            }
        }
    }
}

fn left_for_you(page: &mut Page, leftovers: &[Leftover]) {
    list(page, "Left for you, as no step repairs it:", leftovers);
}

pub(super) fn list(page: &mut Page, title: &str, leftovers: &[Leftover]) {
    if !leftovers.is_empty() {
        page.gap();
        page.bold_line(title);
    }
    for in_one_place in leftovers.chunk_by(|one, other| one.place == other.place) {
        page.gap();
        page.line(&[(PLAIN, "  "), (BOLD, &in_one_place[0].place)]);
        let mut texts: Vec<String> = in_one_place
            .iter()
            .map(|leftover| format!("{} {}", leftover.problem, leftover.advice))
            .collect();
        texts.dedup();
        for text in texts {
            page.paragraph("    ", &text);
        }
        for line in in_one_place.iter().flat_map(|leftover| &leftover.commands) {
            page.styled_line(&format!("        {}", printable(line)));
        }
    }
}

pub(super) fn afterwards(page: &mut Page, procedures: &[Procedure]) {
    let mut changes: Vec<Leftover> = procedures
        .iter()
        .flat_map(|procedure| procedure.afterwards.clone())
        .collect();
    changes.sort();
    changes.dedup();
    list(page, "So that the repair lasts, change this too:", &changes);
}

fn closing(plan: &Plan, next_step: NextStep) -> String {
    let handoff = if plan
        .procedures
        .iter()
        .any(|procedure| procedure.position.hands_off)
    {
        format!(" After each control plane's part, copy {HANDOFF}/ to the next.")
    } else {
        String::new()
    };
    match (&plan.unproven, next_step) {
        (Some(reason), _) if !plan.run_and_printed().0.is_empty() => {
            format!(
                "`kdoctor repair` does only the first part: {reason}. Check each other step before you do it."
            )
        }
        (None, NextStep::RepairFromHere(arguments)) => {
            format!(
                "`kdoctor repair{arguments}` does all of this from here. It checks first, and can run again."
            )
        }
        (Some(reason), _) => {
            format!(
                "`kdoctor repair` does not run this: {reason}. Check each step before you do it."
            )
        }
        (None, NextStep::Repair(arguments)) => format!(
            "`sudo kdoctor repair{arguments}` on {} does this. It checks first, can run again and can be undone.{handoff}",
            if plan.procedures.len() == 1 {
                "the node"
            } else {
                "each node in turn"
            }
        ),
    }
}
