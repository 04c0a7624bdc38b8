//! The subject alternative names (SANs) of certificates, indexed for many lookups.

use compact_str::CompactString;
use foldhash::HashSet;

use crate::address::Host;

#[derive(Debug, Default)]
pub(crate) struct Sans {
    exact: HashSet<Host>,
    /// `example.test` for the SAN `*.example.test`.
    wildcard_domains: HashSet<CompactString>,
}

impl Sans {
    pub(crate) fn of(names: &[Host]) -> Self {
        let mut sans = Self::default();
        sans.add(names);
        sans
    }

    pub(super) fn add(&mut self, names: &[Host]) {
        for host in names {
            if let Host::Name(name) = host
                && let Some(domain) = name.strip_prefix("*.")
            {
                self.wildcard_domains.insert(domain.into());
            } else {
                self.exact.insert(host.clone());
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wildcard_domains.is_empty()
    }

    /// Whether a client that dials the host accepts them. A wildcard stands for one label.
    pub(crate) fn cover(&self, host: &Host) -> bool {
        if let Host::Name(name) = host
            && let Some((_, domain)) = name.split_once('.')
            && self.wildcard_domains.contains(domain)
        {
            return true;
        }
        self.exact.contains(host)
    }
}
