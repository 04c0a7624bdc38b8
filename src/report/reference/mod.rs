//! Rules as pages: for `explain` and `rules list`, for SARIF's help, and for the rule reference in docs/.

mod checks;

use serde_json::{Value, json};

pub(crate) use checks::checks;

use super::page::{BOLD, PLAIN, Page};
use crate::rules::{Case, Catalogue, Rule};

fn events(rule: &Rule) -> String {
    let names: Vec<&str> = rule.when.iter().map(|when| when.name()).collect();
    names.join(", ")
}

/// When the rule matters, and whether a name may stand in its place.
fn events_and_names(rule: &Rule) -> String {
    let names = match rule.names {
        Some(true) => " A DNS name is accepted here.",
        Some(false) => " Only an IP address is accepted here.",
        None => "",
    };
    format!("{}.{names}", events(rule))
}

/// Each fix after the case that it is for, the gravest first. One that several cases share comes once.
fn fixes(rule: &Rule) -> Vec<(Case, String)> {
    let mut all: Vec<_> = rule.fix.all().collect();
    all.sort_by_key(|(case, _)| match case {
        Case::Broken => 0,
        Case::Fragile => 2,
        _ => 1,
    });
    let mut fixes: Vec<(Case, String)> = Vec::new();
    for (case, template) in all {
        let text = rule.in_general(template);
        if fixes.iter().all(|(_, known)| *known != text) {
            fixes.push((case, text));
        }
    }
    fixes
}

fn symptoms(rule: &Rule) -> impl Iterator<Item = String> {
    rule.symptom.iter().map(|symptom| symptom.replace('*', "…"))
}

/// One rule for a terminal.
pub(crate) fn explain(rule: &Rule) -> String {
    let mut page = Page::default();
    page.line(&[(BOLD, &rule.id), (PLAIN, ": "), (BOLD, &rule.title)]);
    page.dim_line(&format!("Matters at: {}", events_and_names(rule)));
    page.gap();
    page.paragraph("Risk: ", &rule.general_risk());
    for (case, text) in fixes(rule) {
        page.gap();
        match case {
            Case::Usual => page.paragraph("Fix:  ", &text),
            case => page.paragraph(&format!("Fix ({}): ", case.name()), &text),
        }
    }
    if !rule.symptom.is_empty() {
        page.gap();
        page.bold_line("Seen in logs as:");
        for symptom in symptoms(rule) {
            page.line(&[(PLAIN, "  "), (PLAIN, &symptom)]);
        }
    }
    page.into_text()
}

pub(crate) fn list(catalogue: &Catalogue) -> String {
    let row = |rule: &Rule| vec![rule.id.clone(), events(rule), rule.title.clone()];
    let mut page = Page::default();
    page.table(
        &["Rule", "Matters at", "Finds"],
        catalogue.rules.iter().map(row),
    );
    page.into_text()
}

pub(crate) fn json(catalogue: &Catalogue) -> Value {
    let describe = |rule: &Rule| {
        json!({
            "id": rule.id,
            "title": rule.title,
            "component": rule.component,
            "role": rule.role,
            "when": rule.when,
            "names": rule.names,
            "risk": rule.general_risk(),
            "fix": rule.general_fix(),
            "symptoms": *rule.symptom,
        })
    };
    catalogue.rules.iter().map(describe).collect()
}

/// One rule in Markdown, without a heading.
pub(super) fn section(rule: &Rule) -> String {
    let mut text = format!("{}. {}\n\n", rule.title, rule.general_risk());
    text += &format!("- **Matters at:** {}\n", events_and_names(rule));
    for (case, fix) in fixes(rule) {
        text += &match case {
            Case::Usual => format!("- **Fix:** {fix}\n"),
            case => format!("- **Fix ({}):** {fix}\n", case.name()),
        };
    }
    if !rule.symptom.is_empty() {
        let quoted: Vec<String> = symptoms(rule)
            .map(|symptom| format!("`{symptom}`"))
            .collect();
        text += &format!("- **Seen in logs as:** {}\n", quoted.join(", "));
    }
    text
}

pub(crate) fn markdown(catalogue: &Catalogue) -> String {
    let mut rules: Vec<&Rule> = catalogue.rules.iter().collect();
    // A user's rules have no component, and come last.
    rules.sort_by_key(|rule| (rule.component.is_none(), rule.component));
    let mut text = String::from(
        "# Rules\n\nGenerated from `rules/` by `kdoctor rules list --format markdown`. \
         `kdoctor explain RULE` prints one rule.\n",
    );
    for of_component in rules.chunk_by(|a, b| a.component == b.component) {
        text += &format!(
            "\n## {}\n",
            of_component[0].component.unwrap_or("your rules")
        );
        for rule in of_component {
            text += &format!("\n### {}\n\n{}", rule.id, section(rule));
        }
    }
    text
}
