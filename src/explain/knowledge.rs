//! The known errors and causes of `diagnoses/`, and the symptoms of the rules, and how a line is looked up in them.
//!
//! The first known error that fits a line is its diagnosis. A user's own rule with a symptom in the line comes before
//! that error's causes, since its author knows the site. The symptoms of built-in rules serve where no error fits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;
use serde::Deserialize;

use super::conditions::Conditions;
use super::phrase::{Phrase, normalised};
use super::vocabulary::VOCABULARY;
use super::{Clues, Distribution};
use crate::rules::{Catalogue, Rule};

/// The errors that come closest to a cause are first. That is the order of look-up, and of a log's troubles.
const ERROR_FILES: [&str; 6] = [
    include_str!("../../diagnoses/errors/listening.toml"),
    include_str!("../../diagnoses/errors/certificates.toml"),
    include_str!("../../diagnoses/errors/cluster-messages.toml"),
    include_str!("../../diagnoses/errors/network-messages.toml"),
    include_str!("../../diagnoses/errors/dialling.toml"),
    include_str!("../../diagnoses/errors/consequences.toml"),
];
const CAUSE_FILES: [&str; 5] = [
    include_str!("../../diagnoses/causes/api.toml"),
    include_str!("../../diagnoses/causes/certificates.toml"),
    include_str!("../../diagnoses/causes/datastore.toml"),
    include_str!("../../diagnoses/causes/network.toml"),
    include_str!("../../diagnoses/causes/node.toml"),
];

const RIVALS: &str = include_str!("../../diagnoses/rivals.toml");

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ErrorFile {
    error: Vec<KnownError>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KnownError {
    when: Conditions,
    /// What the line says, in plain words.
    pub(super) means: String,
    /// The likeliest first.
    pub(super) causes: Vec<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the tests look it up"))]
    pub(super) example: String,
    /// The position of its file in [`ERROR_FILES`].
    #[serde(skip)]
    distance: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KnownCause {
    /// It is left out for a line that this does not hold for.
    #[serde(default)]
    when: Conditions,
    pub(crate) text: String,
    pub(crate) cure: String,
    /// What the cure is in each distribution.
    #[serde(default)]
    on: BTreeMap<Distribution, String>,
    /// The rules whose findings show it, the nearest first. It has none if files cannot show it, as for a busy host.
    #[serde(default)]
    pub(crate) rules: Vec<String>,
}

impl KnownCause {
    /// Whether the other is one way for this to happen, as etcd's old address is for an API server that is down.
    pub(super) fn takes_in(&self, other: &Self) -> bool {
        other
            .rules
            .first()
            .is_some_and(|rule| self.rules.contains(rule))
    }

    /// The cure of one distribution, or if that is unknown, of each.
    pub(crate) fn cures_on(&self, wanted: Distribution) -> Vec<(Distribution, &str)> {
        let mut cures: Vec<_> = self
            .on
            .iter()
            .map(|(name, cure)| (*name, cure.as_str()))
            .collect();
        if wanted == Distribution::Unknown {
            // Most clusters are kubeadm's.
            cures.sort_by_key(|(name, _)| *name != Distribution::Kubeadm);
        } else if wanted.is_built_on_kubeadm() && !self.on.contains_key(&wanted) {
            cures.retain(|(name, _)| *name == Distribution::Kubeadm);
        } else {
            cures.retain(|(name, _)| *name == wanted);
        }
        cures
    }
}

/// A cause that is no address, and that gives the same words as many errors that are.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rival {
    when: Conditions,
    text: String,
}

/// A rule that has symptoms, as a cause.
#[derive(Debug)]
struct RuleCause {
    symptoms: Vec<Phrase>,
    is_built_in: bool,
    heading: String,
    cause: KnownCause,
}

impl RuleCause {
    fn of(rule: &Rule) -> Self {
        let is_built_in = rule.component.is_some();
        // A built-in rule's texts are written for a finding, and read badly without the values that only a scan has.
        let (text, cure) = if is_built_in {
            let cure = format!("`kdoctor explain {}` prints it.", rule.id);
            (format!("{}.", rule.title), cure)
        } else {
            (rule.general_risk(), rule.general_fix())
        };
        Self {
            symptoms: rule.symptom.iter().cloned().map(Phrase::from).collect(),
            is_built_in,
            heading: format!("{}: {}", rule.id, rule.title),
            cause: KnownCause {
                when: Conditions::default(),
                text,
                cure,
                on: BTreeMap::new(),
                rules: vec![rule.id.clone()],
            },
        }
    }
}

/// What one line means, and what may have caused it. The texts still have their placeholders.
#[derive(Debug)]
pub(crate) struct Diagnosis<'k> {
    pub(crate) clues: Clues,
    pub(crate) means: &'k str,
    /// The likeliest first. There is at least one.
    pub(crate) causes: Vec<&'k KnownCause>,
    /// What fits the line as well as an address does.
    pub(crate) rivals: Vec<&'k str>,
    /// How far such a line is from its cause. A failed bind is the fault itself, and a timeout only follows from one.
    pub(super) distance: usize,
}

#[derive(Debug)]
pub(crate) struct Knowledge {
    pub(super) errors: Vec<KnownError>,
    pub(super) causes: BTreeMap<String, KnownCause>,
    rules: Vec<RuleCause>,
    rivals: BTreeMap<String, Rival>,
    /// Most lines of a log are no error, and one search for these spares them all the others.
    telltales: AhoCorasick,
}

impl Knowledge {
    /// The files are part of the binary, and the tests load them. A mistake in one is a bug, not bad input.
    pub(crate) fn load(catalogue: &Catalogue) -> Self {
        let mut errors = Vec::new();
        for (distance, text) in ERROR_FILES.into_iter().enumerate() {
            let file: ErrorFile = toml::from_str(text).expect("diagnoses/errors is valid");
            for error in file.error {
                errors.push(KnownError { distance, ..error });
            }
        }
        let rules: Vec<RuleCause> = catalogue.rules.iter().map(RuleCause::of).collect();
        Self {
            telltales: telltales(&errors, &rules),
            errors,
            causes: toml::from_str(&CAUSE_FILES.concat()).expect("diagnoses/causes is valid"),
            rivals: toml::from_str(RIVALS).expect("diagnoses/rivals.toml is valid"),
            rules,
        }
    }

    pub(super) fn diagnose(&self, text: &str) -> Option<Diagnosis<'_>> {
        let line = normalised(text);
        if !self.telltales.is_match(&line) {
            return None;
        }
        let clues = Clues::read(line);
        let known = self
            .errors
            .iter()
            .find(|error| error.when.hold_for(&clues) && !self.causes_of(error, &clues).is_empty());
        let rules = self.rules_with_symptom_in(&clues.line, known.is_none());
        let mut causes: Vec<&KnownCause> = rules.iter().map(|rule| &rule.cause).collect();
        if let Some(known) = known {
            causes.extend(self.causes_of(known, &clues));
        }
        let (means, distance) = match (rules.first(), known) {
            (Some(rule), _) if rule.is_built_in => (&rule.heading, ERROR_FILES.len()),
            (Some(rule), _) => (&rule.heading, 0),
            (None, Some(known)) => (&known.means, known.distance),
            (None, None) => return None,
        };
        let rivals = self
            .rivals
            .values()
            .filter(|rival| rival.when.hold_for(&clues));
        Some(Diagnosis {
            rivals: rivals.map(|rival| rival.text.as_str()).collect(),
            clues,
            means,
            causes,
            distance,
        })
    }

    fn causes_of(&self, error: &KnownError, clues: &Clues) -> Vec<&KnownCause> {
        let listed = error.causes.iter().map(|id| &self.causes[id]);
        listed.filter(|cause| cause.when.hold_for(clues)).collect()
    }

    /// The user's rules come first. A longer symptom says more, so then its rule does.
    fn rules_with_symptom_in(&self, line: &str, with_built_in: bool) -> Vec<&RuleCause> {
        let mut found = Vec::new();
        for rule in &self.rules {
            if rule.is_built_in && !with_built_in {
                continue;
            }
            let seen = rule
                .symptoms
                .iter()
                .filter(|symptom| symptom.occurs_in(line));
            if let Some(length) = seen.map(Phrase::length).max() {
                found.push((length, rule));
            }
        }
        found.sort_by_key(|(length, rule)| (rule.is_built_in, Reverse(*length)));
        found.into_iter().map(|(_, rule)| rule).collect()
    }
}

/// Each known error asks for a phrase of its own or for a kind of failure, so its lines hold one of these.
fn telltales(errors: &[KnownError], rules: &[RuleCause]) -> AhoCorasick {
    let mut phrases: Vec<&Phrase> = Vec::new();
    phrases.extend(VOCABULARY.failures.iter().flat_map(|term| &term.says));
    phrases.extend(errors.iter().flat_map(|error| error.when.telling_phrases()));
    phrases.extend(rules.iter().flat_map(|rule| &rule.symptoms));
    AhoCorasick::new(phrases.into_iter().map(Phrase::longest_part))
        .expect("only gigabytes of phrases are too many")
}
