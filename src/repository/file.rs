//! What is kept of a repository's file: each address in it, and what the file says that address is.

use std::net::IpAddr;
use std::sync::Arc;

use compact_str::CompactString;

use crate::address::{Interval, Mention, is_routable};
use crate::input::{Place, Source, Span, folder_part};
use crate::layout::{FileUse, Owner};
use ipnetwork::IpNetwork;

#[derive(Clone, Debug)]
pub(crate) struct RepositoryFile {
    pub(crate) source: Arc<Source>,
    /// Such as `Inventory`, or the kind of the first object in it that declares something.
    pub(crate) kind: CompactString,
    pub(crate) file_use: FileUse,
    /// Each cluster has its own files of this kind.
    pub(crate) is_cluster_file: bool,
    /// It lists all of its cluster's nodes.
    pub(crate) is_node_list: bool,
    /// It creates the machines that it declares, and does not only list them.
    pub(crate) creates_machines: bool,
    /// Many clusters share it, and it is judged with only a few of them.
    pub(crate) is_shared_widely: bool,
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
    /// It is one end of `FIRST-LAST`.
    pub(crate) is_bound: bool,
    /// With `--since`: its line is one that the change adds.
    pub(crate) is_added: bool,
    /// It is in a comment, in prose or in a test's fixture, so nothing that runs reads it.
    pub(crate) is_remark: bool,
    /// The key or flag in front of it; empty if there is none.
    pub(crate) key: CompactString,
    /// The name of the machine whose entry it is in, or of the object that asks for it; empty if none shows.
    pub(crate) name: CompactString,
    /// The key of its cluster, if the file may be a map of several; otherwise empty.
    pub(crate) cluster_key: CompactString,
    pub(crate) declares: Option<Declaration>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Declaration {
    pub(crate) owner: Owner,
    /// The format says so. Any other declaration is a guess from the words of a key.
    pub(crate) is_certain: bool,
}

impl WrittenAddress {
    /// The text at `span` is the address itself, or what it is worked out from.
    pub(super) fn new(mention: &Mention, span: Span) -> Option<Self> {
        Some(Self {
            port: mention.port,
            prefix: mention.prefix,
            is_range: mention.is_range(),
            ..Self::bare(mention.host.ip().filter(|ip| is_routable(*ip))?, span)
        })
    }

    pub(super) fn bare(ip: IpAddr, span: Span) -> Self {
        Self {
            ip,
            span,
            port: None,
            prefix: None,
            is_range: false,
            is_bound: false,
            is_added: false,
            is_remark: false,
            key: "".into(),
            name: "".into(),
            cluster_key: "".into(),
            declares: None,
        }
    }

    /// One that is given without a prefix length is taken to be on a network of the usual size.
    pub(crate) fn network(&self) -> IpNetwork {
        let usual = if self.ip.is_ipv4() { 24 } else { 64 };
        let prefix = self
            .prefix
            .filter(|prefix| *prefix <= usual + 6)
            .unwrap_or(usual);
        let network = IpNetwork::new(self.ip, prefix).map_or(self.ip, |link| link.network());
        IpNetwork::new(network, prefix).unwrap_or(self.ip.into())
    }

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

    pub(crate) fn path(&self) -> &str {
        &self.source.path
    }

    pub(crate) fn folder(&self) -> &str {
        folder_part(&self.source.path)
    }

    pub(crate) fn declarations(&self) -> impl Iterator<Item = (Owner, &WrittenAddress)> {
        self.addresses
            .iter()
            .filter_map(|address| Some((address.owner()?, address)))
    }

    /// The line that holds an address, without its indentation. Of a very long line it is only the part nearby.
    pub(crate) fn line(&self, address: &WrittenAddress) -> &str {
        const REACH: usize = 200;
        let (text, span) = (&self.source.text, address.span.range());
        let start = text.floor_char_boundary(span.start.saturating_sub(REACH));
        let start = text[start..span.start]
            .rfind('\n')
            .map_or(start, |at| start + at);
        let end = text.ceil_char_boundary(span.end + REACH);
        let end = text[span.end..end]
            .find('\n')
            .map_or(end, |at| span.end + at);
        text[start..end].trim()
    }

    /// Where a part of its text holds an address whole.
    pub(super) fn span_of(&self, ip: IpAddr, part: Span) -> Option<Span> {
        let first = self
            .addresses
            .partition_point(|address| address.span.start < part.start);
        let mut inside = self.addresses[first..]
            .iter()
            .take_while(|address| address.span.end <= part.end);
        Some(inside.find(|address| address.ip == ip)?.span)
    }

    /// Takes in addresses that were worked out from a variable or a range.
    pub(super) fn add_computed(&mut self, computed: impl IntoIterator<Item = WrittenAddress>) {
        self.addresses.extend(computed);
        self.addresses
            .sort_by_key(|address| (address.span.start, address.ip));
        self.addresses
            .dedup_by_key(|address| (address.span.start, address.ip));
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
                    Some(prefix) => IpNetwork::new(first.ip, prefix).ok().map(Interval::from),
                    None => Interval::between(first.ip, self.short_end(first).unwrap_or(first.ip)),
                },
            };
            pools.extend(interval.map(|interval| (interval, first)));
        }
        pools
    }

    /// The last address of a range such as `10.0.0.5-9`.
    fn short_end(&self, first: &WrittenAddress) -> Option<IpAddr> {
        let after = self.source.text[first.span.end as usize..].strip_prefix('-')?;
        let last = after
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()?;
        let IpAddr::V4(ip) = first.ip else {
            return None;
        };
        let [a, b, c, _] = ip.octets();
        Some([a, b, c, last].into())
    }

    /// Whether two bounds are written as `FIRST-LAST`, or under keys such as `start` and `stop`.
    fn ends_pool(&self, first: &WrittenAddress, next: &WrittenAddress) -> bool {
        let between = self
            .source
            .text
            .get(first.span.end as usize..next.span.start as usize)
            .unwrap_or("");
        let key = next.key.to_lowercase();
        let is_last_key = ["stop", "end", "last"]
            .iter()
            .any(|word| key.contains(word));
        between.trim_matches(' ') == "-" || (is_last_key && first.key != next.key)
    }
}
