//! The findings in Markdown: a list for each topic, which is folded away unless something in it is broken.

use std::io::{self, Write};

use super::escape::{code, prose};
use super::limit;
use crate::report::page::count;
use crate::report::place_names::PlaceList;
use crate::report::topics::{Effect, Topic, TopicKind, risk};
use crate::rules::Finding;

const TOPICS_SHOWN: usize = 20;
const ADDRESSES_SHOWN: usize = 30;
/// An effect's places are named while they take no more characters than this.
const PLACES_WIDTH: usize = 400;

pub(super) fn write(out: &mut dyn Write, topics: &[Topic], is_verbose: bool) -> io::Result<()> {
    if topics.is_empty() {
        return Ok(());
    }
    let topics_shown = limit(TOPICS_SHOWN, is_verbose);
    let places_width = limit(PLACES_WIDTH, is_verbose);
    writeln!(out, "\n### Findings")?;
    for topic in topics.iter().take(topics_shown) {
        let heading = match topic.kind {
            // The cause of a rule's topic is its first finding's own sentence, which the list has.
            TopicKind::Rule => format!("{}.", topic.first().rule.title),
            _ => topic.causes().join(" "),
        };
        writeln!(out, "\n**{}:** {}\n", topic.level().name(), prose(&heading))?;
        if !topic.is_fault() {
            let places = count(topic.places(), "place");
            writeln!(out, "<details><summary>{places}</summary>\n")?;
        }
        if topic.kind == TopicKind::Declared && !is_verbose {
            write_declared(out, topic)?;
        } else {
            for effect in topic.effects() {
                write_effect(out, &effect, places_width)?;
            }
        }
        if !topic.is_fault() {
            writeln!(out, "\n</details>")?;
        }
    }
    if topics.len() > topics_shown {
        let more = count(topics.len() - topics_shown, "more cause");
        writeln!(out, "\nNot shown: {more}; `--verbose` shows them.")?;
    }
    Ok(())
}

fn write_effect(out: &mut dyn Write, effect: &Effect, places_width: usize) -> io::Result<()> {
    let (first, cluster) = (effect.findings[0], effect.cluster);
    let (level, rule) = (first.level.name(), code(&first.rule.id));
    let sentence = prose(&(first.message(cluster) + &effect.elsewhere()));
    writeln!(out, "- {level} {rule}: {sentence}")?;
    writeln!(out, "  - At {}", places(&effect.findings, places_width))?;
    writeln!(out, "  - Risk: {}", prose(&risk(first, cluster)))?;
    writeln!(out, "  - Fix: {}", prose(&first.fix(cluster)))
}

/// What matters of a repository's sound addresses is where each stands, and not which rule saw it there.
fn write_declared(out: &mut dyn Write, topic: &Topic) -> io::Result<()> {
    for section in topic.sections.iter().take(ADDRESSES_SHOWN) {
        let places = places(&section.findings, PLACES_WIDTH);
        writeln!(out, "- {}: {places}", prose(&section.subject()))?;
    }
    if topic.sections.len() > ADDRESSES_SHOWN {
        let others = count(topic.sections.len() - ADDRESSES_SHOWN, "other");
        writeln!(out, "- and {others}")?;
    }
    Ok(())
}

fn places(findings: &[&Finding], width: usize) -> String {
    let places = PlaceList::of(findings, width);
    let names: Vec<String> = places.names.iter().map(|name| code(name)).collect();
    match findings.len() - places.named {
        0 => names.join(", "),
        more => format!("{} and {}", names.join(", "), count(more, "more place")),
    }
}
