//! Turns a log into its few troubles.
//!
//! One moved node fills a journal with thousands of lines from every program. They are merged if they share a cause or
//! an address, and the line that is closest to the cause speaks for them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use indexmap::IndexMap;
use rayon::prelude::*;
use regex::Regex;

use super::{Diagnosis, Knowledge, KnownCause};

/// One error that a terminal or a mail has wrapped takes at most this many lines.
const LONGEST_WRAPPED_ERROR: usize = 6;

/// A time of day, and the process id that klog writes after it.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?: +[0-9]+ )?").expect("it is valid")
});

/// The lines that have one cause.
#[derive(Debug)]
pub(crate) struct Trouble<'k> {
    /// That of the line which is closest to the cause.
    pub(crate) diagnosis: Diagnosis<'k>,
    /// Where that line first stands, from 1.
    pub(crate) line_number: usize,
    pub(crate) line_count: usize,
    /// Every machine's address that failed in these lines.
    pub(crate) addresses: BTreeSet<IpAddr>,
    /// The likeliest cause of each of these lines.
    likeliest: Vec<&'k KnownCause>,
}

impl<'k> Trouble<'k> {
    /// Whether a line that is no closer to its cause can be put down to this trouble.
    fn accounts_for(&self, other: &Diagnosis) -> bool {
        let own = &self.diagnosis;
        let is_further = other.distance > own.distance;
        let address = own.clues.machine_address();
        // A certificate that lacks this address needs a cure of its own. A timeout at this address needs none.
        let fails_at_same_address = other.clues.failure.is_of_a_connection()
            && address.is_some()
            && address == other.clues.machine_address();
        if is_further && fails_at_same_address {
            return true;
        }
        for cause in &other.causes {
            if self.has_as_likeliest(cause) || (is_further && cause.takes_in(own.causes[0])) {
                return true;
            }
        }
        false
    }

    fn has_as_likeliest(&self, cause: &KnownCause) -> bool {
        let mut likeliest = self.likeliest.iter();
        likeliest.any(|known| std::ptr::eq(*known, cause))
    }

    fn absorb(&mut self, other: Self) {
        self.line_count += other.line_count;
        self.addresses.extend(other.addresses);
        let cause = other.diagnosis.causes[0];
        if !self.has_as_likeliest(cause) {
            self.likeliest.push(cause);
        }
    }
}

/// The troubles in an error or a log, the one that is closest to a cause first.
pub(crate) fn troubles_in<'k>(text: &str, knowledge: &'k Knowledge) -> Vec<Trouble<'k>> {
    let mut found: Vec<Trouble> = distinct_lines(text, knowledge)
        .into_par_iter()
        .filter_map(|line| {
            let diagnosis = knowledge.diagnose(line.text)?;
            Some(Trouble {
                addresses: diagnosis.clues.machine_address().into_iter().collect(),
                likeliest: vec![diagnosis.causes[0]],
                diagnosis,
                line_number: line.number,
                line_count: line.count,
            })
        })
        .collect();
    found.sort_by_key(|trouble| (trouble.diagnosis.distance, Reverse(trouble.line_count)));

    let mut troubles: Vec<Trouble> = Vec::new();
    for next in found {
        match troubles
            .iter_mut()
            .find(|known| known.accounts_for(&next.diagnosis))
        {
            Some(known) => known.absorb(next),
            None => troubles.push(next),
        }
    }
    troubles.sort_by_key(|trouble| (trouble.diagnosis.distance, Reverse(trouble.line_count)));
    troubles
}

/// A line with its repeats, which differ only in their time.
struct DistinctLine<'t> {
    text: &'t str,
    number: usize,
    count: usize,
}

fn distinct_lines<'t>(text: &'t str, knowledge: &Knowledge) -> Vec<DistinctLine<'t>> {
    if is_one_error(text, knowledge) {
        return vec![DistinctLine {
            text,
            number: 1,
            count: 1,
        }];
    }
    let mut lines = IndexMap::new();
    for (index, text) in text.lines().enumerate() {
        let first = DistinctLine {
            text,
            number: index + 1,
            count: 0,
        };
        lines
            .entry(TIME.replace_all(text, ""))
            .or_insert(first)
            .count += 1;
    }
    lines.into_values().collect()
}

/// A few lines are one wrapped error, unless a later one has a time of its own, or two are known errors by themselves.
fn is_one_error(text: &str, knowledge: &Knowledge) -> bool {
    let lines: Vec<&str> = text
        .trim()
        .lines()
        .take(LONGEST_WRAPPED_ERROR + 1)
        .collect();
    let has_later_entry = lines.iter().skip(1).any(|line| TIME.is_match(line));
    if lines.len() > LONGEST_WRAPPED_ERROR || has_later_entry {
        return false;
    }
    let known = lines.iter().filter_map(|line| knowledge.diagnose(line));
    known.count() <= 1
}
