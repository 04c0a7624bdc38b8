//! The `when` of a known error or of a cause: which lines it is about.

use serde::Deserialize;

use super::Clues;
use super::phrase::{Phrase, any_occurs_in};
use super::target::node_in;
use super::vocabulary::{Distribution, Failure, HostKind, PortUse, Speaker};

/// Every list that is given must hold, and a list holds if one of its entries does.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Conditions {
    says: Vec<Phrase>,
    also_says: Vec<Phrase>,
    never_says: Vec<Phrase>,
    /// The line asks for a Node by its name.
    names_node: bool,
    failure: Vec<Failure>,
    port: Vec<PortUse>,
    host: Vec<HostKind>,
    not_host: Vec<HostKind>,
    speaker: Vec<Speaker>,
    distribution: Vec<Distribution>,
    not_distribution: Vec<Distribution>,
}

impl Conditions {
    pub(super) fn hold_for(&self, clues: &Clues) -> bool {
        self.terms_fit(clues) && self.host_fits(clues) && self.words_fit(&clues.line)
    }

    /// The phrases of which a line must hold one, unless a kind of failure already tells such lines from others.
    pub(super) fn telling_phrases(&self) -> &[Phrase] {
        if self.failure.is_empty() {
            &self.says
        } else {
            &[]
        }
    }

    fn terms_fit(&self, clues: &Clues) -> bool {
        allows(&self.failure, &clues.failure)
            && allows(&self.port, &clues.port_use)
            && allows(&self.speaker, &clues.speaker)
            && allows(&self.distribution, &clues.distribution)
            && !self.not_distribution.contains(&clues.distribution)
    }

    fn host_fits(&self, clues: &Clues) -> bool {
        let is_one_of =
            |kinds: &[HostKind]| kinds.iter().any(|kind| clues.host_kinds.contains(kind));
        (self.host.is_empty() || is_one_of(&self.host)) && !is_one_of(&self.not_host)
    }

    fn words_fit(&self, line: &str) -> bool {
        (self.says.is_empty() || any_occurs_in(&self.says, line))
            && (self.also_says.is_empty() || any_occurs_in(&self.also_says, line))
            && !any_occurs_in(&self.never_says, line)
            && (!self.names_node || node_in(line).is_some())
    }
}

fn allows<T: PartialEq>(list: &[T], value: &T) -> bool {
    list.is_empty() || list.contains(value)
}
