//! What is kept of a repository's file: each address in it, and what the file says that address is.

use std::net::IpAddr;
use std::sync::Arc;

use compact_str::CompactString;

use crate::address::Interval;
use crate::input::{Place, Source, Span, folder_part};
use crate::layout::Owner;

#[derive(Clone, Debug)]
pub(crate) struct RepositoryFile {
    pub(crate) source: Arc<Source>,
    /// Such as `Inventory`, or the kind of the first object in it that declares something.
    pub(crate) kind: CompactString,
    /// Each cluster has its own files of this kind.
    pub(crate) is_cluster_file: bool,
    /// It lists all of its cluster's nodes.
    pub(crate) is_node_list: bool,
    /// In the order of the text.
    pub(crate) addresses: Vec<WrittenAddress>,
}

/// One occurrence of an address.
#[derive(Clone, Debug)]
pub(crate) struct WrittenAddress {
    pub(crate) ip: IpAddr,
    pub(crate) span: Span,
    pub(crate) port: Option<u16>,
    pub(crate) prefix: Option<u8>,
    /// It names a network, as `10.0.0.0/8` does.
    pub(crate) is_range: bool,
    /// It is in a comment, in prose or in a test's fixture, so nothing that runs reads it.
    pub(crate) is_remark: bool,
    /// The key or flag in front of it; empty if there is none.
    pub(crate) key: CompactString,
    /// The name of the machine whose entry it is in; empty if none shows.
    pub(crate) name: CompactString,
    pub(crate) declares: Option<Declaration>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Declaration {
    pub(crate) owner: Owner,
    /// The format says so. Any other declaration is a guess from the words of a key.
    pub(crate) is_certain: bool,
}

impl WrittenAddress {
    pub(crate) fn owner(&self) -> Option<Owner> {
        self.declares.map(|declaration| declaration.owner)
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.declares
            .is_some_and(|declaration| declaration.is_certain)
    }
}

impl RepositoryFile {
    pub(crate) fn place(&self, address: &WrittenAddress) -> Place {
        Place {
            span: address.span,
            field: address.key.clone(),
            ..Place::file(&self.source)
        }
    }

    pub(crate) fn folder(&self) -> &str {
        folder_part(&self.source.path)
    }

    pub(crate) fn declarations(&self) -> impl Iterator<Item = (Owner, &WrittenAddress)> {
        self.addresses
            .iter()
            .filter_map(|address| Some((address.owner()?, address)))
    }

    /// The position among [`Self::addresses`] of the one that starts at this offset.
    pub(crate) fn position_at(&self, offset: u32) -> Option<usize> {
        self.addresses
            .binary_search_by_key(&offset, |address| address.span.start)
            .ok()
    }

    /// Each pool that it declares, with its first bound.
    pub(crate) fn pools(&self) -> Vec<(Interval, &WrittenAddress)> {
        let bounds = self
            .declarations()
            .filter(|(owner, _)| *owner == Owner::Pool);
        let mut bounds = bounds.map(|(_, address)| address).peekable();
        let mut pools = Vec::new();
        while let Some(first) = bounds.next() {
            let interval = match bounds.next_if(|next| self.ends_pool(first, next)) {
                Some(last) => Interval::between(first.ip, last.ip),
                None => match first.prefix {
                    Some(prefix) => ipnetwork::IpNetwork::new(first.ip, prefix)
                        .ok()
                        .map(Interval::from),
                    None => Interval::between(first.ip, first.ip),
                },
            };
            pools.extend(interval.map(|interval| (interval, first)));
        }
        pools
    }

    /// Whether two bounds are written as `FIRST-LAST`, or under keys such as `start` and `stop`.
    fn ends_pool(&self, first: &WrittenAddress, next: &WrittenAddress) -> bool {
        let between = &self.source.text[first.span.end as usize..next.span.start as usize];
        let key = next.key.to_lowercase();
        let is_last_key = ["stop", "end", "last"]
            .iter()
            .any(|word| key.contains(word));
        between.trim_matches(' ') == "-" || (is_last_key && first.key != next.key)
    }
}
