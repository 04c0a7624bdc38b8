//! Words the body of the one-screen report, as pieces for `fit` to choose from.
//!
//! A topic starts with its heading and its gravest effect. Each effect is a sentence and a line of places, and may
//! bring a source line, more places, a risk and a fix. `priority` says which of these go first when room is short.

use super::declared;
use super::fit::{Body, Piece, TopicBlock};
use super::priority::{PieceRole, Priority};
use super::safe_line::SafeLine;
use crate::report::causes::ReportSection;
use crate::report::page::{BOLD, DIM, PLAIN, Page, first_few, level_style, width};
use crate::report::place_names::PlaceList;
use crate::report::topics::{Effect, Topic, TopicKind};
use crate::rules::{Finding, Level, State};

/// More topics, effects or places than this cannot fit on a screen, so they are counted without being worded.
const MOST_THAT_FIT: usize = 20;
/// So many of a topic's effects get a source line.
const SOURCE_LINES: usize = 3;
/// What would stop if a working address changed is a long list, of which the start makes the point.
const EFFECTS_OF_A_PIN: usize = 3;
/// A fleet's nodes all have the same files, so a few of them say all.
const MORE_PLACES_ON_NODES: usize = 2;

/// The closing lines tell the causes of the first `told` topics.
pub(super) fn body(topics: &[Topic], told: usize) -> Body {
    let is_outage = topics.iter().any(Topic::is_fault);
    let mut body = Body::default();
    for (position, topic) in topics.iter().enumerate() {
        let can_wait = match topic.kind {
            TopicKind::Pinned | TopicKind::Declared => !topic.is_fault(),
            TopicKind::Rule => !topic.is_fault() && topic.level() == Level::Note,
            TopicKind::Stale => false,
        };
        // In an outage, nobody asks what else might break one day. The totals still count it.
        if is_outage && can_wait {
            continue;
        }
        body.names.push(short_name(topic));
        if body.blocks.len() < MOST_THAT_FIT {
            let wording = BlockDraft {
                topic,
                position,
                pieces: Vec::new(),
                advice: Vec::new(),
            };
            body.blocks.push(match topic.kind {
                TopicKind::Declared => wording.declarations(),
                _ => wording.effects(position < told),
            });
        }
    }
    body
}

/// What stands for a topic that found no room.
fn short_name(topic: &Topic) -> String {
    let level = topic.level().name();
    match topic.kind {
        TopicKind::Declared => "the declared addresses".into(),
        TopicKind::Rule => format!("{level}[{}]", topic.first().rule.id),
        TopicKind::Stale | TopicKind::Pinned => format!("{level} on {}", addresses(topic, 1)),
    }
}

fn addresses(topic: &Topic, shown: usize) -> String {
    let sections = topic.sections.iter();
    let all: Vec<_> = sections
        .filter_map(|section| section.findings[0].ip())
        .collect();
    first_few(&all, shown)
}

/// One topic's block, while it is being put together.
struct BlockDraft<'a> {
    topic: &'a Topic<'a>,
    position: usize,
    pieces: Vec<Piece>,
    /// The risks and fixes so far. Many rules share one.
    advice: Vec<String>,
}

impl BlockDraft<'_> {
    fn declarations(mut self) -> TopicBlock {
        let mut sections: Vec<&ReportSection> = self.topic.sections.iter().collect();
        // An address that stands in one place is the least trouble to change.
        sections.sort_by_key(|section| section.findings.len() == 1);
        let mut text = self.heading(false);
        let mut previous = None;
        for (index, section) in sections.iter().take(MOST_THAT_FIT).enumerate() {
            declared::write_on_one_line(&mut text, section);
            // These lines are the point of a repository's report, so each ranks as a first sentence does.
            let is_repeated = section.findings.len() > 1;
            let effect = if is_repeated { 0 } else { index };
            previous = Some(self.add(
                std::mem::take(&mut text),
                (effect, PieceRole::Sentence),
                previous,
                1,
            ));
        }
        TopicBlock {
            pieces: self.pieces,
            total: sections.len(),
            noun: "other",
        }
    }

    fn effects(mut self, is_cause_told: bool) -> TopicBlock {
        let mut effects = self.topic.effects();
        if effects
            .iter()
            .any(|effect| self.is_worth_a_sentence(effect))
        {
            effects.retain(|effect| self.is_worth_a_sentence(effect));
        }
        effects.truncate(match self.topic.kind {
            TopicKind::Pinned => EFFECTS_OF_A_PIN,
            _ => MOST_THAT_FIT,
        });

        let mut text = self.heading(is_cause_told);
        let mut previous = None;
        for (index, effect) in effects.iter().enumerate() {
            self.write_sentence(&mut text, effect, index);
            let rule = format!("  [{}]", effect.findings[0].rule.id);
            let named = write_places(&mut text, &effect.findings, &rule);
            let sentence = self.add(
                std::mem::take(&mut text),
                (index, PieceRole::Sentence),
                previous,
                named,
            );
            if self.topic.kind != TopicKind::Pinned {
                self.add_evidence(effect, index, sentence, named);
            }
            self.add_advice(effect, index, sentence);
            previous = Some(sentence);
        }
        TopicBlock {
            pieces: self.pieces,
            total: self.topic.places(),
            noun: "more place",
        }
    }

    /// Notes are only counted. But a stale address in a place that no rule knows may stop anything.
    fn is_worth_a_sentence(&self, effect: &Effect) -> bool {
        let first = effect.findings[0];
        match self.topic.kind {
            TopicKind::Stale => first.level != Level::Note || first.state == State::Unclassified,
            _ => effect.matters(),
        }
    }

    /// Returns the new piece's position.
    fn add(
        &mut self,
        text: Page,
        (effect, part): (usize, PieceRole),
        after: Option<usize>,
        tells: usize,
    ) -> usize {
        let priority = Priority::of(self.topic.level(), self.position, effect, part);
        self.pieces.push(Piece {
            text,
            priority,
            after,
            tells,
        });
        self.pieces.len() - 1
    }

    /// A rule's topic has none, as its first sentence serves.
    fn heading(&self, is_cause_told: bool) -> Page {
        let mut page = Page::default();
        match self.topic.kind {
            TopicKind::Rule => {}
            TopicKind::Stale if is_cause_told => {
                self.write_headline(
                    &mut page,
                    &format!("Because of {}:", addresses(self.topic, 3)),
                );
            }
            _ => self.write_headline(&mut page, &self.topic.causes().join(" ")),
        }
        if self.topic.kind == TopicKind::Pinned && self.topic.first().is_live_pin() {
            page.bold_line("  If the address changes:");
        }
        page
    }

    fn write_headline(&self, page: &mut Page, text: &str) {
        let level = self.topic.level();
        page.styled_paragraph(
            (level_style(level), &format!("{}: ", level.name())),
            (BOLD, text),
        );
    }

    fn write_sentence(&self, page: &mut Page, effect: &Effect, index: usize) {
        let (first, cluster) = (effect.findings[0], effect.cluster);
        let others = effect.elsewhere();
        let sentence = match self.topic.kind {
            TopicKind::Rule if index == 0 => {
                return self.write_headline(page, &(first.message(cluster) + &others));
            }
            TopicKind::Pinned if first.is_live_pin() => first.risk(cluster),
            TopicKind::Stale if first.state == State::Unclassified => {
                "No rule knows these places, so check each.".into()
            }
            _ if first.level != self.topic.level() => {
                format!("{}: {}", first.level.name(), first.message(cluster))
            }
            _ => first.message(cluster),
        };
        page.paragraph("  - ", &format!("{sentence}{others}"));
    }

    /// The source line, and the places beyond the first `named`.
    fn add_evidence(&mut self, effect: &Effect, index: usize, sentence: usize, named: usize) {
        let first = effect.findings[0];
        if index < SOURCE_LINES
            && let Some(text) = source_line(first)
        {
            self.add(text, (index, PieceRole::Source), Some(sentence), 0);
        }
        let is_on_nodes = first.node.is_some() && first.place().source.is_on_node();
        let lines = if is_on_nodes {
            MORE_PLACES_ON_NODES
        } else {
            MOST_THAT_FIT
        };
        let (mut rest, mut previous) = (&effect.findings[named..], sentence);
        for _ in 0..lines {
            if rest.is_empty() {
                break;
            }
            let mut text = Page::default();
            let named = write_places(&mut text, rest, "");
            previous = self.add(text, (index, PieceRole::MorePlaces), Some(previous), named);
            rest = &rest[named..];
        }
    }

    fn add_advice(&mut self, effect: &Effect, index: usize, sentence: usize) {
        let (first, cluster) = (effect.findings[0], effect.cluster);
        // A pin's sentence is its risk, and a rule's own message for a stale address says what stops too.
        let says_what_stops = match self.topic.kind {
            TopicKind::Stale => first.rule.message.is_some(),
            kind => kind == TopicKind::Pinned,
        };
        let mut advice = Vec::new();
        if !says_what_stops && effect.matters() {
            advice.push((PieceRole::Risk, "    Risk: ", first.risk(cluster)));
        }
        advice.push((PieceRole::Fix, "    Fix:  ", first.fix(cluster)));
        for (part, lead, sentences) in advice {
            if !self.advice.contains(&sentences) {
                let mut text = Page::default();
                text.paragraph(lead, &sentences);
                self.add(text, (index, part), Some(sentence), 0);
                self.advice.push(sentences);
            }
        }
    }
}

/// One line of places, with `ending` after them. Returns how many of the findings it names.
fn write_places(page: &mut Page, findings: &[&Finding], ending: &str) -> usize {
    const INDENT: &str = "    ";
    let places = PlaceList::of(
        findings,
        width().saturating_sub(INDENT.len() + ending.len()),
    );
    page.line(&[
        (PLAIN, INDENT),
        (DIM, &places.names.join(", ")),
        (DIM, ending),
    ]);
    places.named
}

/// `None` if no part of the line is safe to show.
fn source_line(finding: &Finding) -> Option<Page> {
    let SafeLine { text, value } = SafeLine::of(finding)?;
    let mut page = Page::default();
    page.line(&[
        (DIM, "    │ "),
        (PLAIN, &text[..value.start]),
        (level_style(finding.level), &text[value.clone()]),
        (PLAIN, &text[value.end..]),
    ]);
    Some(page)
}
