//! Finds the few of a configuration's ignores that could name a finding, so that thousands cost no more than they must.
//!
//! Each ignore is filed under one thing that every finding which it hides must have: a name in its path, or its address.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashMap;
use ipnetwork::IpNetwork;

use super::config::{Config, Ignore, IgnoredValue};
use crate::address::Host;
use crate::rules::Finding;

#[derive(Clone, PartialEq, Eq, Hash)]
enum IndexKey {
    /// A folder's or a file's name.
    PathName(String),
    Range(IpNetwork),
    HostName(Host),
    Rule(String),
    /// The ignore is all wildcards.
    Anything,
}

#[derive(Default)]
pub(super) struct IgnoreIndex {
    /// Positions in the configuration's list.
    by_key: HashMap<IndexKey, Vec<usize>>,
    /// The lengths of the ignored ranges.
    prefixes: BTreeSet<u8>,
}

impl IgnoreIndex {
    pub(super) fn of(ignores: &[Ignore]) -> Self {
        let mut uses: HashMap<IndexKey, usize> = HashMap::default();
        for key in ignores.iter().flat_map(keys_of) {
            *uses.entry(key).or_insert(0) += 1;
        }
        let mut index = Self::default();
        for (position, ignore) in ignores.iter().enumerate() {
            // In `apps/shop/values.yaml` it is `shop` that tells this ignore from the others.
            let rarest = keys_of(ignore).into_iter().min_by_key(|key| uses[key]);
            let key = rarest.unwrap_or(IndexKey::Anything);
            if let IndexKey::Range(range) = &key {
                index.prefixes.insert(range.prefix());
            }
            index.by_key.entry(key).or_default().push(position);
        }
        index
    }

    /// The positions of all ignores that match the finding, and perhaps of others.
    pub(super) fn candidates(&self, finding: &Finding, config: &Config) -> Vec<usize> {
        if self.by_key.is_empty() {
            return Vec::new();
        }
        let source = &finding.place().source;
        let mut keys = vec![IndexKey::Anything, IndexKey::Rule(finding.rule.id.clone())];
        let whole = config.absolute(&source.path);
        for name in whole.iter().chain(Path::new(&source.local)) {
            keys.push(IndexKey::PathName(name.to_string_lossy().into_owned()));
        }
        match &finding.value {
            Some(Host::Ip(ip)) => {
                let ranges = self
                    .prefixes
                    .iter()
                    .flat_map(|prefix| IpNetwork::new(*ip, *prefix));
                keys.extend(ranges.map(range_key));
            }
            Some(name) => keys.push(IndexKey::HostName(name.clone())),
            None => {}
        }
        let positions = keys.iter().filter_map(|key| self.by_key.get(key));
        positions.flatten().copied().collect()
    }
}

fn keys_of(ignore: &Ignore) -> Vec<IndexKey> {
    let mut keys = Vec::from_iter(ignore.rule.clone().map(IndexKey::Rule));
    match &ignore.value {
        Some(IgnoredValue::Range(range)) => keys.push(range_key(*range)),
        Some(IgnoredValue::Name(name)) => keys.push(IndexKey::HostName(name.clone())),
        None => {}
    }
    // A `{a/b,c}` may hide slashes, and a `!` turns the pattern round, so only what comes before them is certain.
    let pattern = ignore.path.as_deref().unwrap_or("");
    let certain = match pattern.find(['{', '[', '!', '\\']) {
        Some(at) => pattern[..at]
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders),
        None => pattern,
    };
    for name in certain.split('/') {
        if !matches!(name, "" | "." | "..") && !name.contains(['*', '?']) {
            keys.push(IndexKey::PathName(name.into()));
        }
    }
    keys
}

/// `10.0.0.5/8` and `10.0.0.0/8` are one range.
fn range_key(range: IpNetwork) -> IndexKey {
    IndexKey::Range(IpNetwork::new(range.network(), range.prefix()).unwrap_or(range))
}
