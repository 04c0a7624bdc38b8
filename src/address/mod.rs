//! Addresses, ranges and host names: parsing them, and finding them in a string.
//!
//! One address has many spellings, such as `fd00::2` and `[FD00:0:0::0002]`. Rules compare the parsed forms made here
//! and not text, so that all spellings are equal. Nothing here resolves a name or touches the network.
//!
//! There are two searches. `free_text` finds IP addresses in any text, and must tell them from versions and
//! fingerprints. `host_lists` reads a value that is known to name hosts, and so can find DNS names too.

mod free_text;
mod host;
mod host_lists;
mod interval;
mod mention;

pub(crate) use free_text::{addresses_in, has_address, ranges_in};
pub(crate) use host::{Host, is_public, is_public_resolver, is_routable, parse_ip};
pub(crate) use host_lists::hosts_in;
pub(crate) use interval::{AddressTable, Interval};
pub(crate) use mention::{Mention, leading_port};
