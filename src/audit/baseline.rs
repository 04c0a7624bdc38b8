//! Findings that a team already knows.

use std::path::Path;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Audit;
use super::fingerprint::Identity;
use crate::input::Content;
use crate::rules::State;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// Says what kind of file this is, to a reader and to a later scan of the same folder.
    kdoctor: String,
    format: u32,
    findings: Vec<Known>,
}

/// Only the fingerprint and the state are read back; the rest is for whoever reviews the file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Known {
    #[serde(flatten)]
    identity: Identity,
    state: State,
    fingerprint: CompactString,
}

impl Baseline {
    pub(crate) fn of(audit: &Audit) -> Self {
        let known = audit.findings().map(|(cluster, finding)| Known {
            identity: Identity::of(cluster, finding, &audit.repository),
            state: finding.state,
            fingerprint: finding.fingerprint.clone(),
        });
        let mut findings: Vec<Known> = known.collect();
        findings.sort();
        Self {
            kdoctor: "baseline".into(),
            format: FORMAT,
            findings,
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let name = path.display();
        let text = Content::named(path.into()).and_then(|file| file.text());
        let text = text.map_err(|fault| format!("cannot read the baseline {name}: {fault}"))?;
        let invalid = |error: serde_json::Error| {
            format!(
                "{name}:{}: not a baseline; write one with --write-baseline",
                error.line()
            )
        };
        match serde_json::from_str::<Head>(&text).map_err(invalid)?.format {
            ..=FORMAT => serde_json::from_str(&text).map_err(invalid),
            newer => Err(format!(
                "{name}: baseline format {newer} is newer than this kdoctor reads; upgrade kdoctor"
            )),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.findings.len()
    }

    /// Hides each known finding, unless it has turned broken since.
    pub(crate) fn apply(&self, audit: &mut Audit) {
        let known: foldhash::HashMap<&str, State> = self
            .findings
            .iter()
            .map(|known| (&*known.fingerprint, known.state))
            .collect();
        for judged in &mut audit.clusters {
            let before = judged.findings.len();
            judged.findings.retain(|finding| {
                known
                    .get(&*finding.fingerprint)
                    .is_none_or(|was| finding.state == State::Broken && *was != State::Broken)
            });
            audit.hidden.baselined += before - judged.findings.len();
        }
    }
}
