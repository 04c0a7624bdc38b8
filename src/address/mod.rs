//! Addresses, ranges and host names: parsing them, and finding them in a string.
//!
//! Everything later compares the parsed forms made here, never text, so every spelling of an address is equal.

mod host;
mod interval;
mod search;

pub(crate) use host::{Host, is_public_resolver, is_routable, parse_ip};
pub(crate) use interval::{AddressTable, Interval};
pub(crate) use search::{Mention, addresses_in, has_address, hosts_in, ranges_in};
