//! A change of address that the user gives with `--move`.

use std::net::IpAddr;
use std::str::FromStr;

use crate::address::parse_ip;

/// One address that changes to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub(crate) old: IpAddr,
    pub(crate) new: IpAddr,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidMove {
    #[error("expected OLD=NEW, two IP addresses")]
    NotTwoAddresses,
    #[error("the two addresses are the same")]
    SameAddress,
}

impl FromStr for Move {
    type Err = InvalidMove;

    fn from_str(text: &str) -> Result<Self, InvalidMove> {
        let (old, new) = text.split_once('=').ok_or(InvalidMove::NotTwoAddresses)?;
        let (Some(old), Some(new)) = (parse_ip(old), parse_ip(new)) else {
            return Err(InvalidMove::NotTwoAddresses);
        };
        if old == new {
            return Err(InvalidMove::SameAddress);
        }
        Ok(Self { old, new })
    }
}
