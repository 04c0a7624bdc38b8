//! The questions that an operator came with, each answered with yes, no or unknown.
//!
//! A question takes one line however many clusters there are. Where their answers differ, it names the clusters.

use std::collections::BTreeMap;

use super::page::first_few;
use crate::audit::{Answer, Audit, Judged};
use crate::links::Quorum;

/// Prometheus labels each with its name, which the JSON report has too.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Question {
    Restart,
    Upgrade,
    AddressChange,
    Quorum,
}

impl Question {
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Restart => "Comes back after a restart:",
            Self::Upgrade => "Gets through an upgrade or join:",
            Self::AddressChange => "Survives an address change:",
            Self::Quorum => "etcd keeps quorum:",
        }
    }

    /// `None` if the question does not arise. An etcd of one member has no quorum to speak of: it is up or it is not.
    pub(super) fn answer(self, judged: &Judged) -> Option<Answer> {
        match self {
            Self::Restart => Some(judged.verdict.restart),
            Self::Upgrade => Some(judged.verdict.upgrade),
            Self::AddressChange => Some(judged.verdict.address_change),
            Self::Quorum if !judged.cluster.etcd.is_shared() => None,
            Self::Quorum => Some(match judged.verdict.quorum? {
                Quorum::Kept => Answer::Yes,
                Quorum::Lost => Answer::No,
                Quorum::Unknown => Answer::Unknown,
            }),
        }
    }

    /// Each answer that some cluster gives, the worst first. Each names at most `names_shown` of its clusters.
    pub(super) fn replies(self, audit: &Audit, names_shown: usize) -> Vec<Reply> {
        // A repository does not show what its nodes run, so it answers none of these.
        if audit.is_of_files_alone() {
            return Vec::new();
        }
        let mut clusters: BTreeMap<Answer, Vec<&str>> = BTreeMap::new();
        for judged in &audit.clusters {
            if let Some(answer) = self.answer(judged) {
                clusters
                    .entry(answer)
                    .or_default()
                    .push(&judged.cluster.name);
            }
        }
        let mut replies = Vec::new();
        for answer in [Answer::No, Answer::Unknown, Answer::Yes] {
            let Some(names) = clusters.get(&answer) else {
                continue;
            };
            let whose = match audit.clusters.len() {
                1 => String::new(),
                all if all == names.len() => format!(" for all {all} clusters"),
                _ => format!(" for {}", first_few(names, names_shown)),
            };
            let word = match answer {
                Answer::No if self == Self::Quorum => "no, quorum is lost",
                _ => answer_name(answer),
            };
            replies.push(Reply {
                answer,
                word,
                whose,
            });
        }
        replies
    }
}

pub(super) struct Reply {
    pub(super) answer: Answer,
    pub(super) word: &'static str,
    /// Such as ` for prod, staging`. It is empty if there is only one cluster.
    pub(super) whose: String,
}

pub(super) fn answer_name(answer: Answer) -> &'static str {
    match answer {
        Answer::Yes => "yes",
        Answer::No => "no",
        Answer::Unknown => "unknown",
    }
}
