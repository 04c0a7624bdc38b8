//! Findings that a team already knows.
//!
//! A baseline lets a gate fail only on what is new. It records fingerprints, so it still holds when lines move.

use std::path::Path;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::fingerprint::Identity;
use super::outcome::Audit;
use crate::input::{Content, Fault};
use crate::rules::State;

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("cannot read the baseline {name}: {fault}")]
    Unreadable { name: String, fault: Fault },
    #[error("{name}:{line}: not a baseline; write one with --write-baseline")]
    Invalid { name: String, line: usize },
    #[error("{name}: baseline format {format} is newer than this kdoctor reads; upgrade kdoctor")]
    Newer { name: String, format: u32 },
}

/// What every format has. It is read first, since the rest of a newer one may not parse.
#[derive(Deserialize)]
struct BaselineHead {
    format: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// Says what kind of file this is, to a reader and to a later scan of the same folder.
    kdoctor: String,
    format: u32,
    findings: Vec<KnownFinding>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct KnownFinding {
    #[serde(flatten)]
    identity: Identity,
    state: State,
    fingerprint: CompactString,
}

impl Baseline {
    pub(crate) fn of(audit: &Audit) -> Self {
        let known = audit.findings().map(|(cluster, finding)| KnownFinding {
            identity: Identity::of(cluster, finding, &audit.repository),
            state: finding.state,
            fingerprint: finding.fingerprint.clone(),
        });
        let mut findings: Vec<KnownFinding> = known.collect();
        findings.sort();
        Self {
            kdoctor: "baseline".into(),
            format: FORMAT,
            findings,
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, BaselineError> {
        let name = path.display().to_string();
        let text = match Content::named(path.into()).and_then(|file| file.text()) {
            Ok(text) => text,
            Err(fault) => return Err(BaselineError::Unreadable { name, fault }),
        };
        if let Ok(BaselineHead { format }) = serde_json::from_str(&text)
            && format > FORMAT
        {
            return Err(BaselineError::Newer { name, format });
        }
        serde_json::from_str(&text).map_err(|error| BaselineError::Invalid {
            name,
            line: error.line(),
        })
    }

    /// Whether a text starts as a baseline does. One that is cut short, or holds a merge conflict, still counts.
    pub(crate) fn is_start_of_one(text: &str) -> bool {
        let compact: String = text.split_whitespace().collect();
        compact.starts_with(['{', '<']) && compact.contains(r#""kdoctor":"baseline""#)
    }

    pub(crate) fn len(&self) -> usize {
        self.findings.len()
    }

    /// Hides each known finding, unless it has turned broken since. One that is no longer in its file may be in another.
    pub(crate) fn apply(&self, audit: &mut Audit) {
        let known: HashMap<&str, State> = self
            .findings
            .iter()
            .map(|known| (&*known.fingerprint, known.state))
            .collect();
        let present: HashSet<&str> = audit
            .findings()
            .map(|(_, finding)| &*finding.fingerprint)
            .collect();
        let mut astray: HashMap<Identity, Vec<State>> = HashMap::default();
        for known in self
            .findings
            .iter()
            .filter(|known| !present.contains(&*known.fingerprint))
        {
            astray
                .entry(known.identity.clone().in_any_file())
                .or_default()
                .push(known.state);
        }
        for judged in &mut audit.clusters {
            let before = judged.findings.len();
            judged.findings.retain(|finding| {
                let moved = || {
                    let identity = Identity::of(&judged.cluster, finding, &audit.repository);
                    astray.get_mut(&identity.in_any_file())?.pop()
                };
                match known.get(&*finding.fingerprint).copied().or_else(moved) {
                    Some(was) => finding.state == State::Broken && was != State::Broken,
                    None => true,
                }
            });
            audit.hidden.baselined += before - judged.findings.len();
        }
    }
}
