//! Rules as pages: for `explain`, for SARIF's help, and for the rule reference.

use serde_json::{Value, json};

use super::page::{BOLD, DIM, PLAIN, Page};
use crate::rules::{Catalogue, Rule, generic};

fn events(rule: &Rule) -> String {
    rule.when
        .iter()
        .map(|when| when.name())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Each fix after the case that it is for, the gravest first. One that several cases share comes once.
fn fixes(rule: &Rule) -> Vec<(&str, String)> {
    let mut fixes: Vec<(&str, String)> = Vec::new();
    let mut all: Vec<_> = rule.fix.all().collect();
    all.sort_by_key(|(case, _)| (*case != "broken", *case == "fragile"));
    for (case, text) in all.into_iter().map(|(case, text)| (case, generic(text))) {
        if fixes.iter().all(|(_, known)| *known != text) {
            fixes.push((case, text));
        }
    }
    fixes
}

fn names(rule: &Rule) -> Option<&'static str> {
    rule.names.map(|is_accepted| {
        if is_accepted {
            "A DNS name is accepted here."
        } else {
            "Only an IP address is accepted here."
        }
    })
}

/// For a terminal.
pub(crate) fn explain(rule: &Rule, others: &[&Rule]) -> String {
    let mut page = Page::default();
    page.line(&[(BOLD, &rule.id), (PLAIN, ": "), (BOLD, &rule.title)]);
    page.line(&[(
        DIM,
        format!(
            "Matters at: {}. {}",
            events(rule),
            names(rule).unwrap_or_default()
        )
        .trim_end(),
    )]);
    page.gap();
    page.paragraph("Risk: ", &generic(rule.risk.best(&["broken"])));
    for (case, text) in fixes(rule) {
        page.gap();
        page.paragraph(
            &if case.is_empty() {
                "Fix:  ".into()
            } else {
                format!("Fix ({case}): ")
            },
            &text,
        );
    }
    if !rule.symptom.is_empty() {
        page.gap();
        page.line(&[(BOLD, "Seen in logs as:")]);
        rule.symptom
            .iter()
            .for_each(|symptom| page.line(&[(PLAIN, "  "), (PLAIN, &symptom.replace('*', "…"))]));
    }
    if !others.is_empty() {
        page.gap();
        page.line(&[(
            BOLD,
            "The same error can come from these too; `kdoctor scan` on the node tells which it is:",
        )]);
        others
            .iter()
            .for_each(|other| page.line(&[(PLAIN, &format!("  {}: {}", other.id, other.title))]));
    }
    page.0
}

pub(crate) fn list(catalogue: &Catalogue) -> String {
    let mut page = Page::default();
    page.table(
        &["Rule", "Matters at", "Finds"],
        catalogue
            .rules
            .iter()
            .map(|rule| vec![rule.id.clone(), events(rule), rule.title.clone()]),
    );
    page.0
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
            "risk": generic(rule.risk.best(&["broken"])),
            "fix": generic(rule.fix.best(&["broken", "fragile"])),
            "symptoms": *rule.symptom,
        })
    };
    catalogue.rules.iter().map(describe).collect()
}

/// One rule in Markdown, without a heading.
pub(super) fn section(rule: &Rule) -> String {
    let mut text = format!(
        "{}. {}\n\n",
        rule.title,
        generic(rule.risk.best(&["broken"]))
    );
    text += format!(
        "- **Matters at:** {}. {}",
        events(rule),
        names(rule).unwrap_or_default()
    )
    .trim_end();
    for (case, fix) in fixes(rule) {
        text += &if case.is_empty() {
            format!("\n- **Fix:** {fix}")
        } else {
            format!("\n- **Fix ({case}):** {fix}")
        };
    }
    if !rule.symptom.is_empty() {
        let symptoms: Vec<String> = rule
            .symptom
            .iter()
            .map(|symptom| format!("`{}`", symptom.replace('*', "…")))
            .collect();
        text += &format!("\n- **Seen in logs as:** {}", symptoms.join(", "));
    }
    text + "\n"
}

pub(crate) fn markdown(catalogue: &Catalogue) -> String {
    let mut rules: Vec<&Rule> = catalogue.rules.iter().collect();
    rules.sort_by_key(|rule| (rule.component.is_none(), rule.component));
    let mut text = String::from(
        "# Rules\n\nGenerated from `rules/` by `kdoctor rules list --format markdown`. `kdoctor explain RULE` prints one rule.\n",
    );
    for component in rules.chunk_by(|a, b| a.component == b.component) {
        text += &format!("\n## {}\n", component[0].component.unwrap_or("your rules"));
        component
            .iter()
            .for_each(|rule| text += &format!("\n### {}\n\n{}", rule.id, section(rule)));
    }
    text
}
