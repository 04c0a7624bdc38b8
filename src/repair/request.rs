//! What the operator asks of a repair. It is the first record of the journal, so that the same request resumes and no
//! other silently stands in for it.

use serde::{Deserialize, Serialize};

use super::hosts::{Endpoint, San};
use crate::cluster::GivenMove;
use crate::quote;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) moves: Vec<GivenMove>,
    /// Nodes whose host was renamed, and that are no clones.
    pub(crate) renamed: Vec<String>,
    /// The node whose etcd data is to be kept, where the members hold several histories.
    pub(crate) etcd_from: Option<String>,
    /// Control planes that are gone for good, or whose data is.
    pub(crate) without: Vec<String>,
    pub(crate) endpoint: Option<Endpoint>,
    pub(crate) sans: Vec<San>,
    pub(crate) prevents: bool,
    /// The absolute path of a saved cluster, which is to be brought up on this machine.
    #[serde(default)]
    pub(crate) recover: Option<String>,
    /// Nobody watches, so no workload is changed.
    #[serde(skip)]
    pub(crate) is_unattended: bool,
}

impl Request {
    /// As a shell takes them, each after a space. The order in which they were typed does not show.
    pub(crate) fn flags(&self) -> String {
        let mut flags = [
            with_each("--move", &self.moves),
            with_each("--renamed", &self.renamed),
            with_each("--etcd-from", self.etcd_from.as_slice()),
            with_each("--without", &self.without),
            with_each("--endpoint", self.endpoint.as_slice()),
            with_each("--add-san", &self.sans),
            with_each("--recover", self.recover.as_slice()),
        ]
        .concat();
        flags.sort();
        flags.dedup();
        let words = flags
            .iter()
            .map(|(flag, value)| format!(" {flag} {}", quote::word(value)));
        words
            .chain(self.prevents.then(|| " --prevent".to_owned()))
            .collect()
    }

    pub(crate) fn asks_for_change(&self) -> bool {
        self.endpoint.is_some() || !self.sans.is_empty() || self.prevents
    }
}

fn with_each(flag: &'static str, values: &[impl ToString]) -> Vec<(&'static str, String)> {
    let texts = values.iter().map(ToString::to_string);
    texts.map(|text| (flag, text)).collect()
}
